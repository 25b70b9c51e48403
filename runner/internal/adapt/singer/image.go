package singer

import (
	"encoding/json"
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// An image may carry its descriptor, in the label [protocol.LabelSinger]. It has the form of an
// answer to --about, and takes its place. It cannot say what to run: that is the image itself.

// imageDescriptor is what the label holds. Capabilities that are nil are taken from --help.
type imageDescriptor struct {
	// Name is the one that the program gives itself, if any.
	Name string `json:"name,omitempty"`
	// SDKVersion is set for a program on Meltano's SDK.
	SDKVersion   string   `json:"sdk_version,omitempty"`
	Kind         string   `json:"kind"`
	Capabilities []string `json:"capabilities"`
	Settings     object   `json:"settings"`
}

// DescribeImage returns the descriptor for an image of a tap or target. capabilities and settings
// are what a list of connectors says of it, and about is what it printed for --about, if anything.
// Its own words win, since they are those of the installed version. A secret of either stays one.
func DescribeImage(role protocol.Role, capabilities []string, settings json.RawMessage, about []byte) []byte {
	d := imageDescriptor{Kind: "tap", Capabilities: capabilities, Settings: parseObject(settings)}
	if role == protocol.RoleDestination {
		d.Kind = "target"
	}
	own := findDocument(about, "capabilities")
	if own != nil {
		d.Name, d.SDKVersion, d.Capabilities = own.text("name"), own.text("sdk_version"), own.texts("capabilities")
	}
	if own.child("settings").has("properties") {
		d.Settings = withSecretsOf(own.child("settings"), d.Settings)
	}
	if role == protocol.RoleSource && !slices.Contains(d.Capabilities, canDiscover) {
		d.Capabilities = nil // no stream could be found, so the list is more likely incomplete
	}
	return encode(d)
}

// withSecretsOf marks in a schema the settings that another one marks as secrets.
func withSecretsOf(schema, other object) object {
	if other.is(protocol.KeywordSecret, "true") {
		schema = schema.with(protocol.KeywordSecret, true)
	}
	properties, others := schema.child("properties"), other.child("properties")
	if properties == nil {
		return schema
	}
	for i, m := range properties {
		setting := parseObject(m.value)
		if setting != nil {
			properties[i].value = withSecretsOf(setting, others.child(m.key)).raw()
		}
	}
	return schema.with("properties", properties)
}

// readLabel returns the descriptor that an image carries, or nil if it has none.
func readLabel(label string) (object, error) {
	if label == "" {
		return nil, nil
	}
	const hint = "build the image again with `runner connector build`"
	carried := parseObject([]byte(label))
	if carried == nil {
		return nil, protocol.Configf("the image's label %s is not a JSON object", protocol.LabelSinger).WithHint(hint)
	}
	if carried.has("use") {
		return nil, protocol.Configf("the image's label %s has `use`, but a descriptor inside an image can name no program", protocol.LabelSinger).WithHint(hint)
	}
	return carried, nil
}
