package cdk

import (
	"encoding/json"

	"github.com/lighterdata/lighter/protocol"
)

// manifestKey is where the config of source-declarative-manifest holds the connector that it is to run.
const manifestKey = "__injected_declarative_manifest"

// ManifestSchema returns the schema that a manifest inside the config gives for that config, or nil.
// The spec of source-declarative-manifest itself describes only the key that holds the manifest.
func ManifestSchema(config json.RawMessage) json.RawMessage {
	var keys map[string]json.RawMessage
	var manifest struct {
		Spec struct {
			Schema map[string]any `json:"connection_specification"`
		}
	}
	if json.Unmarshal(config, &keys) != nil || json.Unmarshal(keys[manifestKey], &manifest) != nil {
		return nil
	}
	properties, ok := manifest.Spec.Schema["properties"].(map[string]any)
	if !ok {
		return nil
	}
	for _, key := range []string{manifestKey, "__injected_components_py", "__injected_components_py_checksums"} {
		properties[key] = true
	}
	schema, _ := protocol.Marshal(manifest.Spec.Schema) // it was parsed as JSON
	return schema
}
