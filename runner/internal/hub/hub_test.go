package hub_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/runner/internal/hub"
)

// parse reads an entry of tap-shop that has the further fields.
func parse(t *testing.T, fields string) *hub.Plugin {
	t.Helper()
	p, err := hub.Parse([]byte(`{"name": "tap-shop", "variant": "acme", ` + fields + `}`))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestAnEntryGivesOnlyPrintableText(t *testing.T) {
	p := parse(t, `"label": "Shop\u001b[2J", "docs": "javascript:alert(1)", "repo": "https://example.com/shop"`)
	if p.Label != "Shop[2J" || p.Docs != "" || p.Repo != "https://example.com/shop" || p.Executable != "tap-shop" || p.Role != protocol.RoleSource {
		t.Errorf("got %+v", p)
	}
}

func TestAnEntryThatCannotBeUsedIsRefused(t *testing.T) {
	for entry, want := range map[string]string{
		`<html>`:                               "invalid character",
		`{}`:                                   `its name "" is not a plain name`,
		`{"name": "tap-a", "variant": "../b"}`: "its variant",
		`{"name": "tap-a", "variant": "b", "executable": "/bin/sh"}`:                                     "its executable",
		`{"name": "tap-a", "variant": "b", "executable": "tap-a\nRUN x"}`:                                "its executable",
		`{"name": "tap-a", "variant": "b", "settings": [{"name": "` + strings.Repeat("a.", 12) + `a"}]}`: "nested more than 12 deep",
		strings.Repeat(" ", hub.MaxDefinition+1):                                                         "larger than 1 MiB",
	} {
		if _, err := hub.Parse([]byte(entry)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", entry, err, want)
		}
	}
}

func TestRequirementsAreOnlyPackages(t *testing.T) {
	const git = "git+https://example.com/a/tap-shop.git@v1#subdirectory=tap"
	for pipURL, want := range map[string][]string{
		"tap-shop":                    {"tap-shop"},
		"tap-shop[s3]>=1,<2 attrs==1": {"tap-shop[s3]>=1,<2", "attrs==1"},
		"-e " + git + "\n":            {git},
		"'tap-shop @ " + git + "'":    {"tap-shop@" + git},

		"": nil, ".": nil, "../tap": nil, "/srv/tap": nil, "tap.whl": nil, "-e .": nil, "-r list.txt": nil,
		"--index-url https://example.com tap-shop": nil, "file:///srv/tap": nil, "tap@file:///srv/tap": nil,
		"git+ssh://example.com/tap": nil, "http://example.com/tap.zip": nil, "tap; true": nil, "https://example.com/${HOME}": nil,
	} {
		got, err := parse(t, fmt.Sprintf(`"pip_url": %q`, pipURL)).Requirements()
		if !slices.Equal(got, want) || (err == nil) != (want != nil) {
			t.Errorf("%q: got %q, %v; want %q", pipURL, got, err, want)
		}
	}
}

func TestPythonIsOneThatTheEntryLists(t *testing.T) {
	for fields, want := range map[string]string{
		`"supported_python_versions": []`:                       "3.11",
		`"supported_python_versions": ["3.10", "3.11", "3.12"]`: "3.11",
		`"supported_python_versions": ["3.14", "3.13"]`:         "3.13",
		`"supported_python_versions": ["3.9", "3.10"]`:          "3.10",
		`"python": "python3.12"`:                                "3.12",
		`"python": "/usr/bin/perl"`:                             "3.11",
	} {
		if got := parse(t, fields).Python(); got != want {
			t.Errorf("%s: got %s, want %s", fields, got, want)
		}
	}
}

func TestSettingsBecomeASchema(t *testing.T) {
	p := parse(t, `"settings": [
		{"name": "host", "kind": "string"},
		{"name": "port", "kind": "integer", "value": 5432},
		{"name": "pause", "kind": "integer", "value": 0.5},
		{"name": "ssl", "kind": "boolean", "value": false, "value_post_processor": "stringify"},
		{"name": "region", "kind": "options", "options": [{"value": "eu"}, {"value": "us"}]},
		{"name": "schema", "value": "$MELTANO_EXTRACT__LOAD_SCHEMA"},
		{"name": "login.user"},
		{"name": "login.pin", "sensitive": true},
		{"name": "retry.times", "kind": "integer", "value": 3},
		{"name": "ticket", "kind": "password"}
	], "settings_group_validation": [["host", "login.user", "login.pin", "gone"], ["host", "login.user", "ticket", "gone"]]`)
	schema, err := configspec.Compile(p.ConfigSchema())
	if err != nil {
		t.Fatal(err)
	}
	config := json.RawMessage(`{"host": "h", "login": {"user": "u", "pin": "1234"}, "ticket": "abcd"}`)
	got, err := schema.Apply(config)
	want := `{"host":"h","login":{"pin":"1234","user":"u"},"pause":0.5,"port":5432,"retry":{"times":3},"ssl":"false","ticket":"abcd"}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	if secrets := schema.Secrets(config); len(secrets) != 2 {
		t.Errorf("secrets = %v, want the pin and the ticket", secrets)
	}
	for config, want := range map[string]string{
		`{"login": {"user": "u"}}`:                              "host: is required",
		`{"host": "h", "login": {}}`:                            "login.user: is required",
		`{"host": "h", "login": {"user": "u"}, "region": "uk"}`: "region: must be",
		`{"host": "h", "login": {"user": "u"}, "port": "x"}`:    "port: must be",
	} {
		if _, err := schema.Apply(json.RawMessage(config)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", config, err, want)
		}
	}
}
