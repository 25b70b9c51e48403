package protocol_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func TestOddLinesAreReadAsEncodingJSONReadsThem(t *testing.T) {
	for name, tt := range map[string]struct{ body, want string }{
		"the last duplicate wins":  {`{"id":1,"x":1,"id":2,"x":{"a":1,"a":2}}`, `{"id":2,"x":{"a":1,"a":2}}`},
		"another letter case":      {`{"id":1,"ID":2}`, `{"id":2,"ID":2}`},
		"another delimiter":        {`{"source_stats":{}}`, `{"source_stats":{}}`},
		"a number in quotes":       {`{"id":"18446744073709551616"}`, `{"id":18446744073709551616}`},
		"a number beyond a float":  {`{"x":1e999}`, `{"x":1e999}`},
		"a key named as the field": {`{"Extra":1}`, `{"Extra":1}`},
		"raw values":               {"{\"data\": [\"\xff\u2028\\ud800\"],\"x\":\"\xff<\"}", "{\"data\":[\"\xff\u2028\\ud800\"],\"x\":\"\xff<\"}"},
		"invalid UTF-8 in a name":  {"{\"stream\":{\"stream_descriptor\":{\"name\":\"a\xff\u2028\"}}}", "{\"stream\":{\"stream_descriptor\":{\"name\":\"a\ufffd\\u2028\"}}}"},
	} {
		t.Run(name, func(t *testing.T) {
			m, err := protocol.Decode([]byte(`{"type":"STATE","state":` + tt.body + `}`))
			require.NoError(t, err)
			again, err := protocol.Marshal(m.State)
			require.NoError(t, err)
			assert.Equal(t, tt.want, string(again))
		})
	}
}

func TestDecodeLimitsNesting(t *testing.T) {
	decode := func(depth int) error {
		lists := depth - 2 // the message and its state are two levels
		_, err := protocol.Decode([]byte(`{"type":"STATE","state":{"x":` + strings.Repeat("[", lists) + strings.Repeat("]", lists) + `}}`))
		return err
	}
	assert.NoError(t, decode(10_000))
	assert.Error(t, decode(10_001))
}

func TestUnknownFieldsSurviveEncodingJSON(t *testing.T) {
	for _, v := range []any{
		&protocol.Message{}, &protocol.Spec{}, &protocol.State{}, &protocol.Catalog{}, &protocol.Stream{}, &protocol.ConfiguredCatalog{},
		&protocol.ConfiguredStream{}, &protocol.RecordMeta{}, &protocol.Change{}, &protocol.ErrorTrace{},
	} {
		require.NoError(t, json.Unmarshal([]byte(`{"later":9007199254740993}`), v))
		again, err := json.Marshal(v)
		require.NoError(t, err)
		assert.Contains(t, string(again), `"later":9007199254740993}`, "%T", v)
		assert.NotContains(t, string(again), `"Extra"`, "%T", v)
	}
}

// Session types have no methods of their own, and go through encoding/json.
func TestSessionTypesHoldOnlyPartsThatSurviveEncodingJSON(t *testing.T) {
	var check func(reflect.Type)
	check = func(typ reflect.Type) {
		switch {
		case typ.Implements(reflect.TypeFor[json.Marshaler]()):
		case typ.Kind() == reflect.Pointer || typ.Kind() == reflect.Slice || typ.Kind() == reflect.Map:
			check(typ.Elem())
		case typ.Kind() == reflect.Struct:
			for field := range typ.Fields() {
				assert.NotEqual(t, reflect.TypeFor[protocol.Extra](), field.Type, "%s needs JSON methods", typ)
				check(field.Type)
			}
		}
	}
	for _, v := range []any{protocol.Request{}, protocol.Reply{}, protocol.CheckpointBody{}, protocol.CatalogOptions{}, protocol.StreamOptions{}} {
		check(reflect.TypeOf(v))
	}
}

func TestMarshalKeepsUnknownFieldsOfAnyPart(t *testing.T) {
	const text = `{"parts":[{"name":"a","later":1.10},{"name":"b"}]}`
	var v struct {
		Parts []protocol.Descriptor `json:"parts"`
	}
	require.NoError(t, protocol.Unmarshal([]byte(text), &v))
	again, err := protocol.Marshal(v)
	require.NoError(t, err)
	assert.Equal(t, text, string(again))
}

// Stored hashes are taken of what Marshal writes.
func TestMarshalWritesWhatEncodingJSONDoes(t *testing.T) {
	type sample struct {
		Text   string          `json:"text,omitempty"`
		Number json.Number     `json:"number"`
		Float  float64         `json:"float,omitzero"`
		Bytes  []byte          `json:"bytes"`
		Raw    json.RawMessage `json:"raw,omitempty"`
		Map    map[string]any  `json:"map"`
	}
	text := rapid.Custom(func(t *rapid.T) string {
		pieces := rapid.SampledFrom([]string{"a", "B", "é", "😀", "<&>", "\"", "\\", "\x00", "\b", "\x7f", "\xff", "\xe2\x80", "\u2028", "\u2029", "\ufffd"})
		return strings.Join(rapid.SliceOfN(pieces, 0, 4).Draw(t, "pieces"), "")
	})
	number := rapid.SampledFrom([]json.Number{"", "1.10", "-0", "1E400", "18446744073709551616"})
	testenv.Check(t, func(t *rapid.T) {
		v := sample{
			Text:   text.Draw(t, "text"),
			Number: number.Draw(t, "number"),
			Float:  rapid.Float64().Draw(t, "float"),
			Bytes:  rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"),
			Raw:    json.RawMessage(rapid.SampledFrom([]string{"", "null", "{ \"b\": 1.0,\n\"b\": \"\xff\u2028\\u0041<\" }"}).Draw(t, "raw")),
			Map:    rapid.MapOf(text, rapid.OneOf(text.AsAny(), number.AsAny())).Draw(t, "map"),
		}
		var want bytes.Buffer
		standard := json.NewEncoder(&want)
		standard.SetEscapeHTML(false)
		require.NoError(t, standard.Encode(v))
		got, err := protocol.Marshal(v)
		require.NoError(t, err)
		assert.Equal(t, want.String(), string(got)+"\n")
	})
}
