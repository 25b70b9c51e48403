package specschemas_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"reflect"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/faker"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	specschemas "github.com/lighterdata/lighter/spec-schemas"
)

// validator returns a function that checks JSON against a part of an embedded file.
func validator(t *testing.T, file, fragment string) func([]byte) error {
	raw, err := specschemas.FS.ReadFile(file)
	require.NoError(t, err)
	c := jsonschema.NewCompiler()
	require.NoError(t, c.AddResource(file, bytes.NewReader(raw)))
	schema, err := c.Compile(file + fragment)
	require.NoError(t, err)
	return func(text []byte) error {
		var v any
		require.NoError(t, json.Unmarshal(text, &v))
		return schema.Validate(v)
	}
}

func TestEveryFileIsAValidSchema(t *testing.T) {
	files, _ := fs.Glob(specschemas.FS, "connectors/*.json")
	require.NotEmpty(t, files)
	for _, file := range files {
		assert.Error(t, validator(t, file, "")([]byte(`[]`)), file)
	}
}

func TestRecordedMessagesAreValid(t *testing.T) {
	message, n := validator(t, "protocol.json", ""), 0
	for _, line := range testenv.AirbyteLines(t) {
		assert.NoError(t, message(line), "%.300s", line)
		n++
	}
	assert.Greater(t, n, 100)
}

func TestRecordedCatalogsAreValid(t *testing.T) {
	for glob, definition := range map[string]string{
		"airbyte/catalogs/catalog-*.json":    "Catalog",
		"airbyte/catalogs/configured-*.json": "ConfiguredCatalog",
		"transcripts/python-*/catalog.json":  "ConfiguredCatalog",
		"airbyte/specs/*.json":               "Spec",
	} {
		valid := validator(t, "protocol.json", "#/definitions/"+definition)
		for file, raw := range testenv.CorpusFiles(t, glob) {
			assert.NoError(t, valid(raw), file)
		}
	}
}

func TestSDKOutputIsValid(t *testing.T) {
	h := sdktest.New(t, faker.Source, map[string]any{"count": 2})
	catalog := sdktest.Catalog(
		sdktest.Configure(h.Discover()[0], protocol.Incremental, protocol.Append),
		sdktest.Configure(protocol.Stream{Name: "missing"}, protocol.FullRefresh, protocol.Overwrite))
	messages := h.Read(catalog).Messages
	for _, command := range []protocol.Command{protocol.CommandSpec, protocol.CommandCheck, protocol.CommandDiscover} {
		out, _ := h.Request(protocol.Request{Command: command})
		messages = append(messages, out.Messages...)
	}
	message := validator(t, "protocol.json", "")
	for _, m := range append(messages, protocol.Notice{Kind: protocol.NoticeAlive}.Trace()) {
		line, err := protocol.Encode(m)
		require.NoError(t, err)
		assert.NoError(t, message(line), "%s", line)
	}
}

func TestBrokenMessagesAreInvalid(t *testing.T) {
	message := validator(t, "protocol.json", "")
	for _, line := range []string{
		`{}`, `{"type":"ROW"}`, `{"type":"RECORD"}`, `{"type":"LOG","log":null}`,
		`{"type":"RECORD","record":{"stream":"a","data":[],"emitted_at":1}}`,
		`{"type":"STATE","state":{"type":"STREAM"}}`, `{"type":"TRACE","trace":{"type":"ERROR","emitted_at":1}}`,
	} {
		assert.Error(t, message([]byte(line)), line)
	}
}

func TestEveryFieldOfTheGoTypesIsDescribed(t *testing.T) {
	raw, err := specschemas.FS.ReadFile("protocol.json")
	require.NoError(t, err)
	var schema struct {
		Definitions map[string]struct{ Properties map[string]any }
	}
	require.NoError(t, json.Unmarshal(raw, &schema))
	schema.Definitions["StreamID"], schema.Definitions["Type"] = schema.Definitions["Descriptor"], schema.Definitions["ColumnType"]
	schema.Definitions["DestinationCheckpoint"] = schema.Definitions["Hold"]
	seen := map[reflect.Type]bool{}
	var visit func(reflect.Type)
	visit = func(typ reflect.Type) {
		for typ.Kind() == reflect.Pointer || typ.Kind() == reflect.Slice {
			typ = typ.Elem()
		}
		if typ.Kind() != reflect.Struct || seen[typ] {
			return
		}
		seen[typ] = true
		for f := range typ.Fields() {
			if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "-" && f.Type != reflect.TypeFor[protocol.Extra]() {
				assert.Contains(t, schema.Definitions[typ.Name()].Properties, name, "add it to %s in protocol.json", typ.Name())
				visit(f.Type)
			}
		}
	}
	for _, v := range []any{protocol.Message{}, protocol.Request{}, protocol.CheckpointBody{}, protocol.Type{}} {
		visit(reflect.TypeOf(v))
	}
}
