package file

import (
	"bytes"
	"io"
	"strings"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

type jsonlEncoder struct{ grid }

func (*jsonlEncoder) appendHeader(b []byte) []byte { return b }

func (e *jsonlEncoder) appendRow(b []byte, r *sdk.Record) ([]byte, error) {
	if len(r.Undeclared) > 0 {
		_, _ = e.layAdded(r) // past the limit a field is still written, though the schema lacks it
	}
	if r.Meta == nil || len(r.Meta.Changes) == 0 {
		return append(r.AppendData(b), '\n'), nil
	}
	values, err := e.note(nil, r, nil)
	return append(appendField(b, r.AppendData(nil), e.meta, values[e.added[e.meta]]), '\n'), err
}

// appendField appends the JSON object with one more field.
func appendField(b, object []byte, name string, value []byte) []byte {
	fields := bytes.TrimSpace(object[1 : len(object)-1])
	b = append(append(b, '{'), fields...)
	if len(fields) > 0 {
		b = append(b, ',')
	}
	return append(append(append(protocol.AppendString(b, name), ':'), value...), '}')
}

func (*jsonlEncoder) spoolIsFinal() bool { return true }

func (*jsonlEncoder) finish(part io.Writer, spool io.Reader) error {
	_, err := io.Copy(part, spool)
	return err
}

// A jsonArrayEncoder writes one array, with an element on each line.
type jsonArrayEncoder struct {
	jsonlEncoder
	hasRows bool
}

func (*jsonArrayEncoder) appendHeader(b []byte) []byte { return append(b, '[') }

func (e *jsonArrayEncoder) appendRow(b []byte, r *sdk.Record) ([]byte, error) {
	if e.hasRows {
		b = append(b, ',')
	}
	e.hasRows = true
	b, err := e.jsonlEncoder.appendRow(append(b, '\n'), r)
	return bytes.TrimSuffix(b, []byte("\n")), err
}

func (*jsonArrayEncoder) spoolIsFinal() bool { return false }

func (*jsonArrayEncoder) finish(part io.Writer, spool io.Reader) error {
	_, err := io.Copy(part, io.MultiReader(spool, strings.NewReader("\n]\n")))
	return err
}
