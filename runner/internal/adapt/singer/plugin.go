package singer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// Capabilities, as Meltano names them. Upsert is ours.
const (
	canDiscover     = "discover"
	takesCatalog    = "catalog"
	takesProperties = "properties"
	takesState      = "state"
	canActivate     = "activate-version"
	canUpsert       = "upsert"
	// hasTargetSchema marks the SDK's SQL targets. The SDK only inserts, and leaves it to each of them to merge by key.
	hasTargetSchema = "target-schema"
)

// mergingTargets are the SDK's SQL targets that are known to merge by key, by the names that they give themselves.
var mergingTargets = []string{"target-postgres", "target-snowflake"}

// Settings of a target that is built on Meltano's SDK.
const (
	settingMetadata = "add_record_metadata"
	settingActivate = "process_activate_version_messages"
	settingDelete   = "hard_delete"
	settingMethod   = "load_method"
)

// Limits on an answer to --about or --help.
const (
	maxProbeBytes = 4 << 20
	probeTimeout  = 2 * time.Minute
)

// A plugin is all that is known of a tap or target, whatever its config.
type plugin struct {
	*descriptor
	role         protocol.Role // empty if nothing shows it
	capabilities []string
	settings     object
}

func (p *plugin) can(capability string) bool { return slices.Contains(p.capabilities, capability) }

func (p *plugin) hasSetting(key string) bool { return p.settings.child("properties").has(key) }

// probe asks the program what its descriptor does not say.
func (s *session) probe() (*plugin, error) {
	d := s.descriptor
	p := &plugin{descriptor: d, capabilities: d.Capabilities, settings: d.Settings}
	about := d.carried
	if about == nil && (p.capabilities == nil || p.settings == nil) {
		out, _, err := s.ask("--about", "--format=json")
		if err != nil {
			return nil, err
		}
		about = findDocument(out, "capabilities")
	}
	if p.settings == nil {
		p.settings = about.child("settings")
	}
	if p.capabilities == nil && !protocol.IsNull(about.get("capabilities")) {
		p.capabilities = append([]string{}, about.texts("capabilities")...)
		if p.can(hasTargetSchema) && slices.Contains(mergingTargets, about.text("name")) {
			p.capabilities = append(p.capabilities, canUpsert)
		}
	}
	p.role = cmp.Or(roleByName(d.Kind+"-"), roleByName(about.text("kind")+"-"), p.roleByCapabilities(), roleByName(about.text("name")), roleByName(d.name), roleByName(d.program.Name()))
	if d.Settings == nil && p.role == protocol.RoleSource && about.has("sdk_version") {
		p.settings = withBatchConfig(p.settings)
	}
	if p.capabilities == nil && p.role != protocol.RoleDestination {
		out, errOut, err := s.ask("--help")
		if err != nil {
			return nil, err
		}
		p.capabilities = capabilitiesInHelp(append(out, errOut...))
	}
	return p, nil
}

// withBatchConfig adds the setting that every tap on Meltano's SDK obeys, though only those that list the capability declare it.
func withBatchConfig(settings object) object {
	const key = "batch_config"
	properties := settings.child("properties")
	if properties == nil || properties.has(key) {
		return settings
	}
	setting := json.RawMessage(`{"type":["object","null"],"description":"Has the tap write its rows to files, and name them in BATCH messages."}`)
	return settings.with("properties", properties.with(key, setting))
}

var roleInName = regexp.MustCompile(`(?i)(?:^|[-_])(tap|target)[-_]`)

func roleByName(name string) protocol.Role {
	match := roleInName.FindStringSubmatch(name)
	if match == nil {
		return ""
	}
	return map[string]protocol.Role{"tap": protocol.RoleSource, "target": protocol.RoleDestination}[strings.ToLower(match[1])]
}

func (p *plugin) roleByCapabilities() protocol.Role {
	switch {
	case p.can(canDiscover) || p.can(takesCatalog) || p.can(takesProperties):
		return protocol.RoleSource
	case p.can(canUpsert) || p.can(hasTargetSchema) || p.can("validate-records"):
		return protocol.RoleDestination
	}
	return ""
}

var tapFlag = regexp.MustCompile(`--(discover|catalog|properties|state)\b`)

// capabilitiesInHelp returns the flags that a tap's help lists, or the standard
// ones if it prints none. singer-python lists both --catalog and --properties
// while each of its taps reads only one of them, so such a tap is given both.
func capabilitiesInHelp(help []byte) []string {
	var found []string
	for _, match := range tapFlag.FindAllSubmatch(help, -1) {
		found = append(found, string(match[1]))
	}
	if found == nil {
		return []string{canDiscover, takesCatalog, takesState}
	}
	return found
}

// ask returns what the program prints for a flag that it may not know. Its exit
// code does not matter, unless it was killed before it could answer.
func (s *session) ask(args ...string) (stdout, stderr []byte, err error) {
	p, err := s.start(launch.Command{Args: args})
	if err != nil {
		return nil, nil, err
	}
	defer p.Close()
	timer := time.AfterFunc(probeTimeout, func() { p.Stop(0) })
	defer timer.Stop()
	capture := func(r io.Reader) []byte {
		b, _ := io.ReadAll(io.LimitReader(r, maxProbeBytes)) // a break shows in Wait
		if len(b) == maxProbeBytes {
			p.Stop(0)
		}
		return b
	}
	captured := make(chan []byte)
	go func() { captured <- capture(p.Stderr()) }()
	stdout, stderr = capture(p.Stdout()), <-captured
	exit, err := p.Wait()
	if err == nil && exit.Code > 128 && exit.Code < 160 {
		err = &protocol.Failure{
			Kind: protocol.SystemError, Message: "it was stopped before it had answered " + args[0],
			Hint: "if it cannot answer that, give its capabilities and settings in a descriptor file",
		}
	}
	return stdout, stderr, errors.Join(err, s.ctx.Err())
}

// findDocument returns the JSON object with the key that starts one of out's
// lines, whatever was printed around it, or nil.
func findDocument(out []byte, key string) object {
	for rest := out; len(rest) > 0; _, rest, _ = bytes.Cut(rest, []byte("\n")) {
		if rest[0] != '{' {
			continue
		}
		if document := parseObject(rest); document.has(key) {
			return document
		}
	}
	return nil
}

func (p *plugin) spec() *protocol.Spec {
	spec := &protocol.Spec{
		ConnectionSpecification: p.configSchema().raw(),
		Lighter:                 &protocol.SpecExtension{Version: protocol.ExtensionVersion, Role: p.role, Features: []protocol.Feature{}},
	}
	if p.role == protocol.RoleSource {
		return spec
	}
	spec.DestinationModes = []protocol.DestinationMode{protocol.Append}
	if p.can(canUpsert) || p.can(hasTargetSchema) {
		spec.DestinationModes = append(spec.DestinationModes, protocol.AppendDedup)
	}
	if p.can(hasTargetSchema) && !p.can(canUpsert) {
		spec.Lighter.Features = append(spec.Lighter.Features, protocol.FeatureUnsureUpsert)
	}
	if p.can(canActivate) {
		spec.DestinationModes = append(spec.DestinationModes, protocol.Overwrite)
	}
	return spec
}

// configSchema returns the settings that the user sees.
func (p *plugin) configSchema() object {
	schema := p.settings.with("type", "object")
	properties := schema.child("properties")
	if properties == nil {
		return schema
	}
	var unseen []string
	for _, m := range slices.Concat(p.Hidden, p.Derived) {
		unseen = append(unseen, m.key)
	}
	if required := schema.texts("required"); required != nil {
		schema = schema.with("required", slices.DeleteFunc(required, func(key string) bool { return slices.Contains(unseen, key) }))
	}
	properties = properties.without(unseen...)
	if p.can(canActivate) && properties.has(settingMetadata) { // without it the SDK stores no version, and activating one removes nothing
		properties = properties.with(settingMetadata, properties.child(settingMetadata).with("default", true))
	}
	return markSecrets(schema.with("properties", properties))
}

// markSecrets marks the settings that are named like secrets, unless the schema says that they are none.
func markSecrets(schema object) object {
	properties := schema.child("properties")
	for i, m := range properties {
		setting := parseObject(m.value)
		if setting == nil {
			continue
		}
		if setting.is("secret", "true") || setting.is("writeOnly", "true") || !setting.has("secret") && configspec.LooksSecret(m.key) {
			setting = setting.with(protocol.KeywordSecret, true)
		}
		properties[i].value = markSecrets(setting).raw()
	}
	if properties == nil {
		return schema
	}
	return schema.with("properties", properties)
}
