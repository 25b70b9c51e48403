package config

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
)

var schema, _ = configspec.Compile([]byte(`{"type":"object","additionalProperties":false,"properties":{
	"text":{"type":"string"}, "port":{"type":"integer"}, "ratio":{"type":"number"}, "tls":{"type":"boolean"}, "any":{},
	"mode":{"enum":["a","b"],"default":"a"}, "either":{"type":["string","integer"]},
	"auth":{"oneOf":[{"properties":{"v":{"const":1},"pin":{"type":"integer"}}},{"required":["pin"],"properties":{"v":{"const":2},"pin":{"type":"string"}}}]},
	"list":{"type":"array","items":{"type":"integer"}}}}`))

func env(name string) (string, bool) {
	value, ok := map[string]string{"PORT": "5432", "EMPTY": "", "YES": "true", "SHAPE": "a\", \"b\": ${PORT}\nc: [d"}[name]
	return value, ok
}

func coerced(file, text string) string {
	v, err := Parse(file, []byte(text), env)
	if err == nil {
		_, _, err = v.Check(schema, true)
	}
	if err != nil {
		return strings.TrimPrefix(err.Error(), "invalid config: ")
	}
	return string(v.Coerced(schema))
}

func TestScalarsFollowTheSchema(t *testing.T) {
	for text, want := range map[string]string{
		"port: ${PORT}":                          `{"port":5432}`,
		`{"port": "${PORT}", "tls": "${YES}"}`:   `{"port":5432,"tls":true}`,
		"text: ${PORT}":                          `{"text":"5432"}`,
		"any: ${PORT}":                           `{"any":"5432"}`,
		"text: ${EMPTY}":                         `{"text":""}`,
		"text: 007":                              `{"text":"007"}`,
		"text: 1.10":                             `{"text":"1.10"}`,
		"text: 2024-01-01":                       `{"text":"2024-01-01"}`,
		"text: True":                             `{"text":"True"}`,
		"either: 1.10":                           `{"either":"1.10"}`,
		"any: [no, 007, 1.10, true, ~, 1e999]":   `{"any":["no","007",1.10,true,null,1e999]}`,
		"tls: no":                                `{"tls":false}`,
		"port: 010":                              `{"port":10}`,
		"port: 1_000":                            `{"port":1000}`,
		"port: 123456789012345678901234567890":   `{"port":123456789012345678901234567890}`,
		"ratio: .1000000000000000000001":         `{"ratio":0.1000000000000000000001}`,
		"auth: {v: 2, pin: 0042}":                `{"auth":{"pin":"0042","v":2}}`,
		"auth: {v: 1, pin: 0042}":                `{"auth":{"pin":42,"v":1}}`,
		"text: ${SHAPE}":                         `{"text":"a\", \"b\": ${PORT}\nc: [d"}`,
		"text: $${PORT} $5 $$ ${PORT}":           `{"text":"${PORT} $5 $$ 5432"}`,
		"{\n\t\"text\": \"\\ud83c\\udfa9\\/\"}":  `{"text":"🎩/"}`,
		"any: [&a {x: 1, y: 2}, {<<: *a, x: 3}]": `{"any":[{"x":1,"y":2},{"x":3,"y":2}]}`,
		"---\n# nothing\n":                       `{}`,
		"---\nport: 1\n---\n":                    `{"port":1}`,
	} {
		assert.Equal(t, want, coerced("c.yaml", text), text)
	}
}

func TestErrorsGiveThePlaceAndNoContent(t *testing.T) {
	for _, tt := range []struct{ file, text, want string }{
		{"c.yaml", "text: a\nport: XX", "c.yaml:2:7: port: must be an integer"},
		{"c.yaml", `port: "1"`, "c.yaml:1:7: port: must be an integer, written without quotes"},
		{"c.yaml", "text:", "text: must be a string, but is empty or null"},
		{"c.yaml", "text:\u00a0XX\nport: 1", "is not valid YAML (line 1 has a no-break space)"},
		{"c.json", "```json\n{}\n```", "is not valid JSON (line 1 has a Markdown fence)"},
		{"c.yaml", "list:\n  - 1\n  - XX", "c.yaml:3:5: list.1: must be an integer"},
		{"c.yaml", "auth:\n  v: 2", "c.yaml:2:3: auth.pin: is required: a string"},
		{"c.yaml", "prot: 1\nmode: XX", "2 problems:\n  c.yaml:1:1: prot: unknown key (did you mean \"port\"?)\n  c.yaml:2:7: mode: must be one of \"a\", \"b\""},
		{"c.json", "{\"text\": \"é\",\r\n \"any\": \"é\", \"port\": \"XX\"}", "c.json:2:22: port: must be an integer"},
		{"c.json", `{"text": 5}`, "c.json:1:10: text: must be a string"},
		{"c.json", "{\n\"text\": XX}", "c.json:2:9: is not valid JSON"},
		{"c.json", `{"text":"XX","text":"XX"}`, "c.json:1:14: text: is given twice (first on line 1)"},
		{"c.yaml", "text: XX\ntext: XX", "c.yaml:2:1: text: is given twice"},
		{"c.yaml", "text: ${A}\nany: XX${B}", "c.yaml:2:6: the variable B is not set"},
		{"c.yaml", "text: ${XX XX", "c.yaml:1:7: ${ must start"},
		{"c.yaml", "text: *XX", "starts with * names no anchor"},
		{"c.yaml", "text: !XX", "c.yaml:1:7: YAML tags"},
		{"c.yaml", "any: 1\ntext: XX: XX", "c.yaml:2: is not valid YAML"},
		{"c.yaml", "{text:XX}", "text…: unknown key"},
		{"c.yaml", "text: {{ XX }}", "a key must be text"},
		{"c.yaml", "text: XX\n---\ntext: XX", "c.yaml:3:1: is a second YAML document"},
		{"c.yaml", "text=XX", "c.yaml:1:1: config: must be an object"},
		{"c.yaml", "text: XX\xe9", "c.yaml is not UTF-8"},
	} {
		got := coerced(tt.file, tt.text)
		assert.Contains(t, got, tt.want)
		assert.NotContains(t, got, "XX")
	}
}

func TestLimits(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := range 25 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, want := range map[string]string{
		laughs:                          "limit of 200000 values",
		"a: &a [*a]":                    "limit of 64 levels",
		strings.Repeat("#", MaxBytes+1): "limit of 4 MiB",
		strings.Repeat("[", 99) + strings.Repeat("]", 99):               "limit of 64 levels",
		"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [*a, *a, *a, *a]": "limit of 4 MiB once expanded",
	} {
		assert.Contains(t, coerced("c.yaml", text), want)
	}
}

func TestEncodings(t *testing.T) {
	for _, text := range []string{"text: |\r\n  Zoë\r\nport: 1\r\n", "{\"text\": \"Zoë\\n\",\r\n\"port\": 1}\r\n"} {
		little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
		for _, saved := range []string{text, "\uFEFF" + text, little, big} {
			assert.Equal(t, `{"port":1,"text":"Zoë\n"}`, coerced("c", saved))
		}
	}
}

func TestSecretsFromFiles(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "c.yaml")
	require.NoError(t, os.WriteFile(path, []byte("a: ${file:pw}\nb: ${PORT}"), 0o600))
	_, err := Load(path, env)
	assert.ErrorContains(t, err, "c.yaml:1:4: cannot read "+filepath.Join(dir, "pw"))
	assert.Equal(t, protocol.ConfigError, protocol.AsFailure(err).Kind)

	require.NoError(t, os.WriteFile(filepath.Join(dir, "pw"), []byte("${PORT}\n\r\n"), 0o600))
	v, err := Load(path, env)
	require.NoError(t, err)
	assert.Equal(t, `{"a":"${PORT}\n","b":"5432"}`, string(v.JSON()))
	port, _ := v.Get("b").Int()
	assert.EqualValues(t, 5432, port)

	v, err = Load(path, nil)
	require.NoError(t, err)
	assert.Equal(t, `{"a":"${file:pw}","b":"${PORT}"}`, string(v.JSON()), "a nil Lookup expands nothing")
}

func TestUnknownKeysOfAForeignConnector(t *testing.T) {
	config, warnings, err := FromJSON("form", []byte(`{"mode":"b","mood":1}`)).Check(schema, false)
	require.NoError(t, err)
	assert.Equal(t, `{"mode":"b","mood":1}`, string(config))
	assert.Equal(t, []string{`form: mood: unknown key (did you mean "mode"?)`}, warnings)

	_, _, err = FromJSON("form", []byte(`{"mood":"b"}`)).Check(schema, false)
	assert.Error(t, err, "the default would silently take the place of what was meant")
}

func TestNoConfigIsTheDefaults(t *testing.T) {
	var v *Value
	config, _, err := v.Check(schema, true)
	require.NoError(t, err)
	assert.Equal(t, []string{`{"mode":"a"}`, `{}`, `{}`}, []string{string(config), string(v.Coerced(schema)), string(v.JSON())})
}

func TestStartersOfPublishedSpecsParse(t *testing.T) {
	for name, raw := range testenv.PublishedSpecs(t) {
		t.Run(name, func(t *testing.T) {
			var spec protocol.Spec
			require.NoError(t, json.Unmarshal(raw, &spec))
			s, err := configspec.Compile(spec.ConnectionSpecification)
			require.NoError(t, err)
			v, err := Parse(name+".yaml", s.Starter(), func(string) (string, bool) { return "x", true })
			require.NoError(t, err)
			if _, _, err := v.Check(s, true); err != nil {
				assert.NotRegexp(t, regexp.MustCompile(`unknown key|is required`), err.Error(), "only blanks are left to fill in")
			}
		})
	}
}

func TestAnyStringSurvivesJSONAndVariables(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		want := jsontree.Encode(map[string]string{"text": text})
		for _, file := range []string{strings.ReplaceAll(string(want), "${", "$${"), "text: ${X}"} {
			v, err := Parse("c", []byte(file), func(string) (string, bool) { return text, true })
			require.NoError(t, err)
			require.Equal(t, want, v.Coerced(schema))
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add("any: [&a {x: 1}, {<<: *a}]\nport: ${PORT}\nlist: [1, x]")
	f.Add(`{"auth":{"v":2},"list":[1e999999,null]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if v, err := Parse("c", []byte(text), nil); err == nil {
			require.True(t, json.Valid(v.JSON()))
			_, _, _ = v.Check(schema, true)
		}
	})
}

func TestASyntaxErrorNamesTheLineOfTheMistake(t *testing.T) {
	const connection = "  c%d:\n    source: shop\n    dest: copy\n    retries: 1\n    timeout: 1h\n    schedule: \"@daily\"\n"
	const unclosedQuote = "is not closed"
	good := "connections:\n"
	for i := range 40 {
		good += fmt.Sprintf(connection, i)
	}
	for _, tt := range []struct {
		line          int
		text, because string
	}{
		{182, " c30:", "expected key"},
		{184, "   dest: copy", "expected key"},
		{184, "\tdest: copy", ""},
		{184, "    dest copy", "expected ':'"},
		{183, `    source: "shop`, unclosedQuote},
		{183, `    source: 'shop`, unclosedQuote},
		{183, `    source: {a: "b, c: d}`, unclosedQuote},
		{187, `    schedule: "@daily`, unclosedQuote},
		{241, `    schedule: "@daily`, unclosedQuote},
	} {
		lines := strings.Split(good, "\n")
		lines[tt.line-1] = tt.text
		_, err := Parse("p.yaml", []byte(strings.Join(lines, "\n")), nil)
		assert.ErrorContains(t, err, fmt.Sprintf("p.yaml:%d: is not valid YAML", tt.line), tt.text)
		assert.ErrorContains(t, err, tt.because, tt.text)
	}
}
