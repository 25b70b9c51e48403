package file

import (
	"io"

	"github.com/lighterdata/lighter/connectors/file/internal/csvfile"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol/row"
)

type csvEncoder struct {
	grid
	csv *csvfile.Encoder
	// The open part's header, in columns and in bytes.
	width, headerSize int
}

func (e *csvEncoder) appendHeader(b []byte) []byte {
	longer := e.csv.AppendHeader(b, e.list)
	e.width, e.headerSize = len(e.list), len(longer)-len(b)
	return longer
}

func (e *csvEncoder) appendRow(b []byte, r *sdk.Record) ([]byte, error) {
	added, err := e.layAdded(r)
	if err == nil && r.Meta != nil {
		added, err = e.note(added, r, nil)
	}
	if err != nil {
		return b, err
	}
	declared := e.declared
	for i := range e.list {
		if i > 0 {
			b = append(b, e.csv.Delimiter())
		}
		var value *row.Value
		if i < declared {
			value = r.Field(i)
		} else {
			value = new(row.Raw(added[i-declared]))
		}
		b, err = e.csv.AppendValue(b, &e.list[i].Type, value)
		if err != nil {
			return b, err
		}
	}
	return append(b, '\n'), nil
}

func (e *csvEncoder) spoolIsFinal() bool { return e.width == len(e.list) }

func (e *csvEncoder) finish(part io.Writer, spool io.Reader) error {
	if e.spoolIsFinal() {
		_, err := io.Copy(part, spool)
		return err
	}
	if _, err := io.CopyN(io.Discard, spool, int64(e.headerSize)); err != nil {
		return err
	}
	return e.csv.Widen(part, spool, e.list)
}
