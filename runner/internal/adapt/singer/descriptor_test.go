package singer

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

func describeText(t *testing.T, text string) (*descriptor, error) {
	file := filepath.Join(t.TempDir(), "tap.yaml")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	ref, err := launch.ParseRef("singer:" + file)
	require.NoError(t, err)
	return describe(ref, nil)
}

func TestADescriptorIsRefusedAndResolvedAsAnExecutableIs(t *testing.T) {
	for text, want := range map[string]launch.Ref{
		"singer:tap.yaml":          {Kind: launch.Exec, Target: "./tap.yaml", Singer: true},
		"singer:exec:taps/tap.YML": {Kind: launch.Exec, Target: "taps/tap.YML", Singer: true},
		"singer:docker:tap.json":   {Kind: launch.Image, Target: "tap.json", Singer: true},
		"singer:acme/tap:1":        {Kind: launch.Image, Target: "acme/tap:1", Singer: true},
	} {
		ref, err := launch.ParseRef(text)
		require.NoError(t, err)
		assert.Equal(t, want, ref)
		again, err := launch.ParseRef(ref.String())
		require.NoError(t, err)
		assert.Equal(t, want, again)
	}
}

func TestMistakesInADescriptor(t *testing.T) {
	for text, want := range map[string]string{
		"kind: tap":                             "use",
		"use: other.yaml":                       "is not a tap or target",
		"use: t\ncapability: []":                "capabilities",
		"use: t\ncapabilities: [catalogue]":     "must be one of",
		"use: t\nsettings: {host: string}":      "not a JSON Schema",
		"use: t\nhidden: {token: '${TOKEN}'}":   "variables are not expanded",
		"use: t\nmetadata: {'[': {is-view: 1}}": "not a glob",
		"use: t\nderived: {a: '{hots}'}\nsettings: {properties: {host: {}}}": `no setting "hots"`,
	} {
		_, err := describeText(t, text)
		require.ErrorContains(t, err, want, text)
		assert.ErrorContains(t, err, "tap.yaml")
		assert.Equal(t, protocol.ConfigError, protocol.AsFailure(err).Kind)
	}
}

func TestHiddenAndDerivedKeys(t *testing.T) {
	d, err := describeText(t, `
use: acme/tap:1
hidden: {size: 5, kept: no}
derived: {p: "{port}", address: "{host}:{port}/{size}", absent: "{host}/{unset}"}`)
	require.NoError(t, err)
	cfg, err := d.configure([]byte(`{"host":"a\"{port}","port":1,"kept":"mine"}`))
	require.NoError(t, err)
	assert.JSONEq(t, `{"host":"a\"{port}","port":1,"kept":"mine","size":5,"p":1,"address":"a\"{port}:1/5"}`, string(cfg.raw()))
}

func TestKeysThatLookLikeSecretsAreSecret(t *testing.T) {
	const config = `{"api_key":"1","auth":{"clientSecret":"2"},"pin":"3","page_token":"4","user":"5","primary_key":"6","token_url":"7"}`
	for settings, want := range map[string][]string{
		``: {"1", "2", "4"},
		`{"properties":{"api_key":{},"auth":{"properties":{"clientSecret":{}}},"pin":{"secret":true},"page_token":{"secret":false}}}`: {"1", "2", "3"},
	} {
		p := &plugin{descriptor: &descriptor{}, settings: parseObject([]byte(settings))}
		schema, err := configspec.Compile(p.spec().ConnectionSpecification)
		require.NoError(t, err)
		var found []string
		for _, secret := range schema.Secrets([]byte(config)) {
			found = append(found, secret.Value)
		}
		assert.ElementsMatch(t, want, found, settings)
	}
}
