package file

import (
	"context"
	"slices"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// takeParts makes the parts of a stage the output's, in the order given.
//
// One writer gives all rows of a part the same columns, and a later part never has fewer or
// narrower ones. The writer of a split has seen only its own rows. So a part is written
// again if its rows would have had other columns, as when another split has a flagged row.
func (w *writer) takeParts(ctx context.Context, o *output, parts []manifest.Part) error {
	for len(parts) > 0 {
		together := parts[:countWithin(parts, w.cfg.PartSizeMB<<20)]
		parts = parts[len(together):]
		for _, p := range together {
			o.encoder.widenTo(p.Shape)
		}
		for _, p := range together {
			if w.cfg.Format == formatJSONL || p.Shape.Equal(o.encoder.shape()) { // a JSON line names its own fields
				o.parts = append(o.parts, p)
			} else if err := w.reshape(ctx, o, p); err != nil {
				return err
			}
		}
	}
	return nil
}

// countWithin returns how many of the first parts one writer could have made as one.
func countWithin(parts []manifest.Part, size int64) int {
	for i, p := range parts {
		size -= p.RowBytes
		if size < 0 {
			return max(i, 1)
		}
	}
	return len(parts)
}

// reshape adds the rows of a staged part to the output, with the columns that its encoder has now.
func (w *writer) reshape(ctx context.Context, o *output, p manifest.Part) error {
	sdk.Notify(ctx, protocol.Notice{Kind: protocol.NoticeAlive})
	object, err := w.store.Stat(ctx, w.root.Key(p.Staged))
	if err != nil {
		return err
	}
	reader := &source{place: w.place, schemas: map[string]*layout{}}
	f := &input{Object: object, format: w.cfg.Format, root: w.root, schema: p.Schema}
	if err := reader.examine(ctx, f); err != nil {
		return err
	}
	splitter := newFieldSplitter(o.Target)
	newlyWidened := slices.DeleteFunc(o.encoder.shape().Widened, func(i int) bool { return slices.Contains(p.Shape.Widened, i) })
	err = reader.eachRecord(ctx, f, func(object []byte) error {
		record, err := splitter.split(object)
		if err != nil {
			return err
		}
		trimDecimals(record, newlyWidened)
		return w.Write(ctx, record)
	})
	if err != nil {
		return reader.about(f, err)
	}
	return w.seal(ctx, o)
}

// trimDecimals removes the zeros that a column's fixed scale has put after numbers which now become text.
func trimDecimals(r *sdk.Record, columns []int) {
	for _, i := range columns {
		if r.Stream.Columns[i].Type.Kind == protocol.KindDecimal {
			r.Values[i] = row.ShortestDecimal(r.Values[i])
		}
	}
}

// A fieldSplitter makes records of JSON objects.
type fieldSplitter struct {
	positions map[string]int
	record    sdk.Record
	decoder   jx.Decoder
}

func newFieldSplitter(t *sdk.Target) *fieldSplitter {
	s := &fieldSplitter{positions: map[string]int{}, record: sdk.Record{Stream: t, Values: make([][]byte, len(t.Columns))}}
	for i, c := range t.Columns {
		s.positions[c.Name] = i
	}
	return s
}

// split returns a record that is valid until the next call.
func (s *fieldSplitter) split(object []byte) (*sdk.Record, error) {
	r := &s.record
	r.Data = object
	r.Undeclared = r.Undeclared[:0]
	clear(r.Values)
	s.decoder.ResetBytes(object)
	err := s.decoder.ObjBytes(func(d *jx.Decoder, name []byte) error {
		d.Next() // leaves the white space out of the value
		value, err := d.Raw()
		if err != nil || value[0] == 'n' {
			return err
		}
		if i, declared := s.positions[string(name)]; declared {
			r.Values[i] = value
		} else {
			r.Undeclared = append(r.Undeclared, protocol.Field{Name: slices.Clone(name), Value: value})
		}
		return nil
	})
	return r, err
}
