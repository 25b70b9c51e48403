package configspec

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

const database = `{
	"$schema": "https://json-schema.org/draft-07/schema#", "title": "A <b>database</b>", "type": "object",
	"required": ["host", "port", "host"], "additionalProperties": false,
	"properties": {
		"port": {"type": "integer", "minimum": 1, "maximum": 65535, "default": 5432, "order": 1},
		"host": {"type": "string", "order": 0, "examples": "db.internal", "tittle": "Host"},
		"password": {"type": ["string", "null"], "airbyte_secret": "true", "minLength": 4},
		"since": {"type": "string", "format": "date-time", "pattern": "^(?!x)"},
		"day": {"type": "string", "pattern": "^[0-9-]{10}$", "pattern_descriptor": "YYYY-MM-DD"},
		"offset": {"type": "integer", "maximum": 9007199254740993},
		"ca": {"type": "string", "lighter_path": "read", "default": "/etc/ssl"},
		"files": {"type": "array", "lighter_path": "write", "items": {"type": "string"}},
		"tunnel": {"type": "object", "default": "NONE", "oneOf": [
			{"title": "None", "required": ["method"], "properties": {"method": {"const": "none"}}},
			{"title": "SSH", "required": ["method", "key"], "properties": {"method": {"enum": ["ssh"]},
				"key": {"type": "string", "airbyte_secret": true}, "port": {"type": "integer", "default": 22}}}]}}}`

func mustCompile(t testing.TB, schema string) *Schema {
	t.Helper()
	s, err := Compile([]byte(schema))
	require.NoError(t, err)
	return s
}

func TestApplyFillsDefaultsAndKeepsDigits(t *testing.T) {
	got, err := mustCompile(t, database).Apply([]byte(`{"host":"h","since":"","offset":9007199254740993,"tunnel":{"method":"ssh","key":"<k>"}}`))
	require.NoError(t, err)
	assert.Equal(t, `{"ca":"/etc/ssl","host":"h","offset":9007199254740993,"port":5432,"since":"","tunnel":{"key":"<k>","method":"ssh","port":22}}`, string(got))

	got, err = mustCompile(t, database).Apply([]byte(`{"host":"h","port":1e3}`))
	require.NoError(t, err)
	assert.Equal(t, `{"ca":"/etc/ssl","host":"h","port":1000}`, string(got), "a broken default is skipped")
}

func TestApplyListsEveryProblemWithoutValues(t *testing.T) {
	_, err := mustCompile(t, database).Apply([]byte(`{"hots":"XX","port":99999,"password":"XX","day":"XX","offset":9007199254740994,
		"files":["a",1],"tunnel":{"method":"ssh","port":"XX"},"token:XX":null}`))
	require.Error(t, err)
	assert.Equal(t, protocol.ConfigError, protocol.AsFailure(err).Kind)
	assert.Equal(t, `invalid config: 10 problems:
  host: is required: a string
  port: must be an integer from 1 to 65535
  password: must have a length of at least 4
  day: must be a string (YYYY-MM-DD)
  offset: must be an integer of at most 9007199254740993
  files.1: must be a string
  tunnel.key: is required: a string
  tunnel.port: must be an integer
  hots: unknown key (did you mean "host"?)
  token…: unknown key (the keys are host, port, password, since, day, offset, ca, files, tunnel)`, err.Error())
}

func TestSchemaShapes(t *testing.T) {
	const tree = `{"definitions":{"n":{"properties":{"v":{"type":"integer","default":1},"next":{"$ref":"#/definitions/n"}}}},"$ref":"#/definitions/n"}`
	const either = `{"oneOf":[{"required":["url"]},{"required":["host"]}],"properties":{"url":{},"host":{}}}`
	const optionalTags = `{"oneOf":[{"properties":{"m":{"const":"off","default":"off"}}},{"properties":{"m":{"const":"on","default":"on"},"ca":{}}}]}`
	for _, tt := range []struct{ schema, config, want string }{
		{database, `{"host":"h","tunnel":{"method":"vpn"}}`, `tunnel.method: must be one of "none", "ssh"`},
		{database, `{"host":"h","tunnel":{}}`, `tunnel.method: is required: one of "none", "ssh"`},
		{database, `{"host":"h","tunnel":"ssh"}`, `tunnel: must be an object whose method is one of "none", "ssh"`},
		{database, `{"host":"h","port":1e99999999}`, `port: is too large a number`},
		{database, `[]`, `config: must be an object of keys and values`},
		{optionalTags, `{}`, `m: is required: one of "off", "on"`},
		{optionalTags, `{"ca":"x"}`, `{"ca":"x","m":"on"}`},
		{either, `{"url":"u"}`, `{"url":"u"}`},
		{either, `{"url":"u","host":"h"}`, `config: fits several alternatives, and must fit exactly one`},
		{tree, `{"next":{"next":{}}}`, `{"next":{"next":{"v":1},"v":1},"v":1}`},
		{tree, `{"next":{"next":{"v":"x"}}}`, `next.next.v: must be an integer`},
		{`{"oneOf":[{"$ref":"#"},{"required":["a"]}],"$ref":"#"}`, `{}`, `a: is required: any value`},
		{`{"properties":{"e":{"allOf":[{"$ref":"#/definitions/E"}]}},"definitions":{"E":{"enum":["a","b"]}}}`, `{"e":"c"}`, `e: must be one of "a", "b"`},
		{`{"properties":{"n":{"anyOf":[{"type":"integer"},{"type":"boolean"}]}}}`, `{"n":"x"}`, `n: must be an integer or true or false`},
		{`{"additionalProperties":{"type":"string"}}`, `{"a":[1]}`, `a: must be a string`},
		{`{"additionalProperties":{"type":"string"}}`, `{"a":1.10,"b":true}`, `{"a":"1.10","b":"true"}`},
		{`{"if":{"required":["a"]},"then":{"required":["b"]}}`, `{"a":1}`, `config: must keep to the rule for a value that fits {"required":["a"]}`},
		{`{"properties":{"a":{}}}`, `{"b":1}`, `{"b":1}`},
		{``, ``, `{}`},
	} {
		got, err := mustCompile(t, tt.schema).Apply([]byte(tt.config))
		if err != nil {
			got = []byte(strings.TrimPrefix(err.Error(), "invalid config: "))
		}
		assert.Equal(t, tt.want, string(got), tt.config)
	}
}

func TestNothingOutsideTheSchemaIsRead(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a URL was fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "any.json")
	require.NoError(t, os.WriteFile(file, []byte(`{"type":"integer"}`), 0o600))
	for _, ref := range []string{server.URL, "file://" + file, file} {
		schema := fmt.Sprintf(`{"$schema":%q,"properties":{"a":{"$ref":%[1]q},"b":{"not":{"$ref":%[1]q}}}}`, ref)
		_, err := mustCompile(t, schema).Apply([]byte(`{"a":"x","b":1}`))
		assert.NoError(t, err)
	}
}

func TestASchemaThatExpandsWithoutBoundIsRefused(t *testing.T) {
	var definitions []string
	for i := range 40 {
		definitions = append(definitions, fmt.Sprintf(`"d%d":{"properties":{"a":{"$ref":"#/d%d"},"b":{"$ref":"#/d%[2]d"}}}`, i, i+1))
	}
	_, err := Compile([]byte(`{"$ref":"#/d0",` + strings.Join(definitions, ",") + `}`))
	assert.ErrorContains(t, err, "over 50000 fields")
}

func TestSecrets(t *testing.T) {
	found := func(schema, config string) (all []string) {
		for _, s := range mustCompile(t, schema).Secrets([]byte(config)) {
			all = append(all, strings.Join(s.Path, ".")+"="+s.Value)
		}
		return all
	}
	assert.Equal(t, []string{"host=p%40ss", "host=p@ss", "pasword=1234", "tunnel.key=k"},
		found(database, `{"host":"pg://u:p%40ss@h/db","pasword":1234,"tunnel":{"method":"none","key":"k"}}`))
	assert.Equal(t, []string{"a=1", "auth.keys.0=3", "headers.X=4", "list.0.b=2"}, found(`{"properties":{
		"a":{"secret":true}, "list":{"items":{"properties":{"b":{"writeOnly":true}}}},
		"auth":{"airbyte_secret":true,"properties":{"type":{"const":"oauth"}}},
		"headers":{"additionalProperties":{"airbyte_secret":true}}}}`,
		`{"a":"1","list":[{"b":"2"}],"auth":{"type":"oauth","keys":["3"]},"headers":{"X":"4"},"plain":"5"}`))

	for text, want := range map[string][]string{
		"postgres://u:a/b#c?@h/db":            {"a/b#c?"},
		"redis://:pw@h":                       {"pw"},
		"mysql://me@corp:a@b@h/db":            {"a@b"},
		"jdbc:mysql://h/db?user=u&password=x": {"x"},
		"https://h:8080/users?email=a@b.c":    nil,
		"https://user@h/a":                    nil,
	} {
		assert.Equal(t, want, URLPasswords(text), text)
	}
}

func TestAKeyThatTheUserChoseIsSecretByItsName(t *testing.T) {
	s := mustCompile(t, `{"properties":{"token":{}, "headers":{"additionalProperties":{"type":"string"}},
		"types":{"additionalProperties":{"enum":["text"]}}, "settings":{"additionalProperties":{"properties":{"title":{}}}}}}`)
	assert.Equal(t, []Secret{{[]string{"headers", "Authorization"}, "Bearer abc"}, {[]string{"headers", "X-Api-Key"}, "def"}}, s.Secrets([]byte(`{
		"token":"the schema has the say", "types":{"password":"text"}, "settings":{"token":{"title":"Token"}},
		"headers":{"Authorization":"Bearer abc", "X-Api-Key":"def", "Accept":"text/csv", "X-Token":"{{ config.token }}"}}`)))
	assert.Len(t, mustCompile(t, `{"properties":{"token_url":{}}}`).Secrets([]byte(`{"token":"abc"}`)), 1, "even if it resembles a plain key")
}

func TestNamesOfSecrets(t *testing.T) {
	for want, names := range map[[2]bool]string{
		{true, true}:   "password db-pass refreshToken APIKey X-Api-Key credentials_json private_key_pem Cookie",
		{true, false}:  "key consumerKey appkey",
		{false, true}:  "token_url password_hash secretId",
		{false, false}: "bypass path primaryKey replication_keys keyword author",
	} {
		for name := range strings.FieldsSeq(names) {
			assert.Equal(t, want, [2]bool{LooksSecret(name), MentionsSecret(name)}, name)
		}
	}
}

func TestPathsAreOnlyThoseWritten(t *testing.T) {
	s := mustCompile(t, database)
	assert.Empty(t, s.Paths([]byte(`{"host":"/h"}`)))
	assert.Equal(t, []Path{{[]string{"ca"}, "ca.pem", protocol.PathRead}, {[]string{"files", "0"}, "out", protocol.PathWrite}},
		s.Paths([]byte(`{"ca":"ca.pem","files":["out"]}`)))
}

func TestStarter(t *testing.T) {
	starter := string(mustCompile(t, database).Starter())
	for _, want := range []string{
		"# A database\n", "\nhost: # such as \"db.internal\"\n\n# Optional: an integer from 1 to 65535.\n# port: 5432\n",
		"\n# password: \"${PASSWORD}\"\n", "\n# tunnel:\n", "\n#   method: \"ssh\"\n", "\n#   key: \"${TUNNEL_KEY}\"\n",
	} {
		assert.Contains(t, starter, want)
	}
}

func FuzzApply(f *testing.F) {
	f.Add(database, `{"host":"h","tunnel":{"method":"ssh","key":"k"}}`)
	f.Add(`{"anyOf":[{"$ref":"#"},{"items":{"$ref":"#/anyOf/0"},"multipleOf":0}],"default":{}}`, `{"a":[1.5]}`)
	f.Fuzz(func(t *testing.T, schema, config string) {
		s, err := Compile([]byte(schema))
		if err != nil {
			return
		}
		s.Starter()
		s.Secrets([]byte(config))
		if applied, err := s.Apply([]byte(config)); err == nil {
			require.True(t, json.Valid(applied))
		}
	})
}
