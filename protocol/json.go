package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Extra holds the fields of a message that this package does not know. A struct
// keeps them with a field of this type that is tagged `json:",embed"`.
//
// [Marshal] and [Unmarshal] honour that tag. Package encoding/json does not, so
// give it only the types that have a MarshalJSON method.
type Extra map[string]json.RawMessage

// Marshal is [json.Marshal] without the escaping of <, > and &. It writes the
// fields in each [Extra] beside the known ones.
func Marshal(v any) ([]byte, error) {
	b, err := marshalStandard(v)
	if bytes.Contains(b, []byte(`"Extra":`)) { // v may hold a part of a message that has no JSON methods
		return marshalWithExtra(v)
	}
	return b, err
}

// marshalStandard is the usual way: it is twice as fast as the library for a
// map, and stored hashes depend on how it spells unusual characters.
func marshalStandard(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}

func marshalWithExtra(v any) ([]byte, error) { return jsonv2.Marshal(v, marshalOptions) }

// Unmarshal is [json.Unmarshal], and keeps unknown fields in each [Extra]. A key
// that is a field's name in another letter case sets that field and is kept too,
// since the next reader may take it for a field of its own.
func Unmarshal(data []byte, v any) error {
	// The second pass meets every error that the first does.
	_ = jsonv2.Unmarshal(data, v, unmarshalOptions, jsonv2.MatchCaseInsensitiveNames(false))
	return jsonv2.Unmarshal(data, v, unmarshalOptions)
}

// The options make the library read and write as encoding/json does.
var (
	marshalOptions = jsonv2.JoinOptions(
		jsonv1.DefaultOptionsV1(),
		jsontext.EscapeForHTML(false),
		jsontext.EscapeForJS(false), // it would change raw values too; marshalString does it for the rest
		jsonv2.WithMarshalers(jsonv2.JoinMarshalers(jsonv2.MarshalToFunc(marshalNumber), jsonv2.MarshalToFunc(marshalString))),
	)
	unmarshalOptions = jsonv2.JoinOptions(
		jsonv1.DefaultOptionsV1(),
		jsonv2.WithUnmarshalers(jsonv2.UnmarshalFromFunc(unmarshalNumber)),
	)
)

// The library would take a [json.Number] for a string. It has a Number of its own.

func marshalNumber(enc *jsontext.Encoder, n json.Number) error {
	return jsonv2.MarshalEncode(enc, jsonv1.Number(n))
}

func unmarshalNumber(dec *jsontext.Decoder, n *json.Number) error {
	return jsonv2.UnmarshalDecode(dec, (*jsonv1.Number)(n))
}

// marshalString leaves to encoding/json the strings that the library would spell
// differently: those with invalid UTF-8, U+2028 or U+2029.
func marshalString(enc *jsontext.Encoder, s string) error {
	if !strings.ContainsFunc(s, func(r rune) bool { return r == '\uFFFD' || r == '\u2028' || r == '\u2029' }) {
		return errors.ErrUnsupported // the library goes on as usual
	}
	quoted, err := marshalStandard(s)
	if err != nil {
		return err
	}
	return enc.WriteValue(quoted)
}
