package conformance

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
)

const fixSpec = `print one SPEC message whose connectionSpecification is a draft-07 JSON Schema of "type": "object", and exit 0`

// testSpec reports whether the spec command works.
func (k *kit) testSpec(ctx context.Context) bool {
	m := k.ask(ctx, checkSpec, fixSpec, protocol.CommandSpec, protocol.TypeSpec)
	if m == nil {
		return false
	}
	schema, _ := decode(m.Spec.ConnectionSpecification)
	if _, err := compile(m.Spec.ConnectionSpecification); err != nil {
		k.report.fail(checkSpec, fixSpec, "connectionSpecification is not a valid schema: %v", err)
	} else if schema.(map[string]any)["type"] != "object" {
		k.report.fail(checkSpec, fixSpec, "connectionSpecification is not of type object")
	}
	if known, _ := decode(k.connector.Spec.ConnectionSpecification); !reflect.DeepEqual(known, schema) {
		k.report.fail(checkSpec, "print the same spec each time, and build an image with `runner connector build`, which labels it",
			"spec prints another schema than the image's label holds, or than it did before")
	}
	if k.Role == protocol.RoleDestination && len(m.Spec.DestinationModes) == 0 {
		k.report.fail(checkSpec, "list append, overwrite or append_dedup under supported_destination_sync_modes", "the destination declares no mode")
	}
	k.testSecretsMarked(schema)
	return true
}

// testCheck reports whether the config is good.
func (k *kit) testCheck(ctx context.Context) bool {
	const fix = "give a config that works with --config; check must then print one CONNECTION_STATUS of SUCCEEDED, and exit 0"
	m := k.ask(ctx, checkGoodConfig, fix, protocol.CommandCheck, protocol.TypeConnectionStatus)
	if m == nil {
		return false
	}
	if status := m.ConnectionStatus; status.Status != protocol.CheckSucceeded {
		k.report.fail(checkGoodConfig, fix, "the status is %s: %s", status.Status, status.Message)
		return false
	}
	if key, config := k.mistypedConfig(ctx); config != nil {
		k.testBadConfig(ctx, "a value of the wrong type for "+key, config, func(name string) bool { return name == key })
	} else if k.BadConfig == nil {
		k.report.note(checkBadConfig, "the spec has no key to get wrong; give a config that must fail with --bad-config")
	}
	if k.BadConfig != nil {
		config := k.BadConfig.Coerced(k.connector.Schema)
		k.watchSecrets(config)
		k.testBadConfig(ctx, "the config of --bad-config", config, func(string) bool { return true })
	}
	if len(k.secrets) == 0 {
		k.report.note(checkNoSecrets, "the config holds no secret to look for")
	}
	return true
}

// mistypedConfig returns the config with one value spoilt, and that value's
// key. It takes the key that the connector can least do without, and never a
// secret, which is to stay in for the error to leak.
func (k *kit) mistypedConfig(ctx context.Context) (string, json.RawMessage) {
	written := k.connector.Endpoint.Config
	var current json.RawMessage
	current, k.err = k.connector.CurrentConfig(ctx)
	tree, _ := decode(current)
	config, _ := tree.(map[string]any)
	fields := slices.DeleteFunc(slices.Clone(k.connector.Schema.Root.Fields), func(f *configspec.Field) bool {
		return len(f.Types) == 0 || f.Is("array") && f.Is("boolean")
	})
	if config == nil || len(fields) == 0 {
		return "", nil
	}
	rank := func(f *configspec.Field) int {
		return slices.Index([]bool{f.Required && !f.Secret, written.Get(f.Name) != nil && !f.Secret, f.Required, !f.Secret, true}, true)
	}
	f := slices.MinFunc(fields, func(a, b *configspec.Field) int { return rank(a) - rank(b) })
	config[f.Name] = []any{true}
	if f.Is("array") {
		config[f.Name] = true
	}
	raw, _ := protocol.Marshal(config) // it was decoded from JSON
	return f.Name, raw
}

// testBadConfig runs check on a config whose bad keys are those that spoilt accepts.
func (k *kit) testBadConfig(ctx context.Context, what string, config json.RawMessage, spoilt func(key string) bool) {
	k.spoilt = spoilt
	defer func() { k.spoilt = nil }()
	const fix = "catch the error, print a CONNECTION_STATUS of FAILED whose message says what is wrong, and exit 0"
	answers, end := k.collect(ctx, protocol.Request{Command: protocol.CommandCheck, Config: config}, protocol.TypeConnectionStatus)
	k.report.tried(checkBadConfig)
	switch {
	case len(answers) == 0 && end.err == nil:
		k.report.fail(checkBadConfig, fix, "given %s, check printed no status", what)
	case len(answers) == 0 && protocol.AsFailure(end.err).Kind != protocol.ConfigError, end.timedOut():
		k.report.fail(checkBadConfig, fix, "given %s, check %v", what, end.err)
	case len(answers) == 0: // a trace of config_error says as much
	case answers[0].ConnectionStatus.Status != protocol.CheckFailed:
		k.report.fail(checkBadConfig, "validate the config, and try it against the real system", "given %s, check succeeded", what)
	case answers[0].ConnectionStatus.Message == "":
		k.report.fail(checkBadConfig, fix, "given %s, check failed without a message", what)
	}
}

// withoutSpoilt returns a CONTROL line less the keys that must not reach the saved
// config. A connector that rotates a token often sends its whole config back.
func (k *kit) withoutSpoilt(line []byte) []byte {
	m, err := protocol.Decode(line)
	var keys map[string]json.RawMessage
	if k.spoilt == nil || err != nil || m.Control == nil || m.Control.ConnectorConfig == nil || json.Unmarshal(m.Control.ConnectorConfig.Config, &keys) != nil {
		return line
	}
	maps.DeleteFunc(keys, func(key string, _ json.RawMessage) bool { return k.spoilt(key) })
	if m.Control.ConnectorConfig.Config, _ = protocol.Marshal(keys); len(keys) == 0 { // all was decoded from JSON
		m.Control.ConnectorConfig = nil
	}
	line, _ = protocol.Marshal(m)
	return line
}
