package relay

import (
	"io"

	"github.com/lighterdata/lighter/protocol/row"
)

// An outputColumn says how a column of a reshaped batch is made.
type outputColumn struct {
	// from is its place in the source's rows.
	from   int
	hashed bool
	digest []byte
}

// writeBatch is [reshaper.writeRecord] for a frame of rows.
func (r *reshaper) writeBatch(w io.Writer, in *row.Batch) error {
	if !r.reshaped {
		in.Stream = r.stream.Dest
		return in.WriteFrame(w)
	}
	out := &r.batch
	out.Reset()
	out.Stream = r.stream.Dest
	var columns []outputColumn
	out.Columns, columns = r.outputColumns(in.Columns)
	values := make([]row.Value, len(columns))
	err := in.Each(func(source []row.Value) error {
		for i := range columns {
			values[i] = r.value(&columns[i], source)
		}
		out.Add(values)
		return nil
	})
	if err != nil {
		return err
	}
	return out.WriteFrame(w)
}

// outputColumns returns those of a frame's columns that pass, with their new names.
func (r *reshaper) outputColumns(source []string) (names []string, columns []outputColumn) {
	for from, name := range source {
		i, declared := r.byName[name]
		switch {
		case declared && r.fields[i].key != nil:
			names = append(names, r.fields[i].As)
			columns = append(columns, outputColumn{from: from, hashed: r.fields[i].Hash})
		case !declared && r.admitUndeclared(name):
			names = append(names, name)
			columns = append(columns, outputColumn{from: from})
		}
	}
	return names, columns
}

func (r *reshaper) value(c *outputColumn, source []row.Value) row.Value {
	v := source[c.from]
	if !c.hashed || v.Kind == row.Null {
		return v
	}
	r.text = v.AppendJSON(r.text[:0])
	c.digest = r.appendHash(c.digest[:0], r.text)
	return row.Value{Kind: row.String, Text: c.digest}
}
