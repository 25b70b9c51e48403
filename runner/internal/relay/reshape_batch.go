package relay

import (
	"bufio"
	"bytes"

	"github.com/lighterdata/lighter/protocol"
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
func (r *reshaper) writeBatch(w *bufio.Writer, in *row.Batch) error {
	if r.stream.Learns() || len(r.stream.Inner) > 0 {
		return r.writeAsLines(w, in)
	}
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

// writeAsLines writes each row as a JSON line, for a stream whose records may differ in their fields.
func (r *reshaper) writeAsLines(w *bufio.Writer, in *row.Batch) error {
	fields := make([]protocol.Field, len(in.Columns))
	texts := make([][]byte, len(in.Columns))
	for i, name := range in.Columns {
		fields[i].Name = []byte(name)
	}
	now := []byte(protocol.Now())
	return in.Each(func(values []row.Value) error {
		for i := range values {
			texts[i] = values[i].AppendJSON(texts[i][:0])
			fields[i].Value = texts[i]
			if bytes.IndexByte(texts[i], '\n') >= 0 { // in valid JSON it can only be white space
				fields[i].Value = bytes.ReplaceAll(texts[i], []byte("\n"), []byte(" "))
			}
		}
		return r.writeFields(w, fields, now, nil)
	})
}

// outputColumns returns those of a frame's columns that pass, with their new names.
func (r *reshaper) outputColumns(source []string) (names []string, columns []outputColumn) {
	for from, name := range source {
		f := r.fields.find([]byte(name), new(from))
		if f == nil {
			f = r.admit(nil, []byte(name))
		}
		if f != nil && !f.withheld {
			names = append(names, r.nameOf(f))
			columns = append(columns, outputColumn{from: from, hashed: f.hashed})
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
