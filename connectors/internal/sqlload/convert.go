package sqlload

import (
	"encoding/json"
	"time"
	"unicode/utf8"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// An ArrayParser gives values the types of array columns, for a database that has those.
type ArrayParser interface {
	// Convert is [row.Parser.Convert] for an array of elem. It sets out to the database's own spelling.
	Convert(elem *protocol.Type, in, out *row.Value) row.Outcome
}

// A converter gives values the types of their columns. All streams of a load share one, and so its buffers.
type converter struct {
	parser  row.Parser
	arrays  ArrayParser
	in, out row.Value
}

func newConverter(tr Traits) *converter {
	c := &converter{parser: row.Parser{Limits: tr.Limits.Limits}}
	if tr.NewArrayParser != nil {
		c.arrays = tr.NewArrayParser()
	}
	return c
}

// A reading says how a field's values are read for its column.
type reading struct {
	as protocol.Type
	// inUTC says that the values have zones, and the column holds them in UTC with none.
	inUTC bool
}

// readingOf returns the column's type, with what the field's type adds where a
// database keeps two kinds in one type.
func readingOf(column, field protocol.Type) reading {
	switch {
	case column == anyText && field.Kind.IsJSON():
		return reading{as: protocol.Type{Kind: protocol.KindJSON, Native: "text"}}
	case column.Kind == protocol.KindTimestamp && field.Kind == protocol.KindTimestampTZ:
		column.Kind = field.Kind
		return reading{as: column, inUTC: true}
	}
	return reading{as: column}
}

// convert sets c.out to what a column holds for c.in.
func (c *converter) convert(r *reading) row.Outcome {
	if r.as.Kind == protocol.KindArray && c.in.Kind != row.Null {
		return c.arrays.Convert(r.as.Elem, &c.in, &c.out)
	}
	outcome := c.parser.Convert(&r.as, &c.in, &c.out)
	if r.as.Kind == protocol.KindJSON && r.as.Length > 0 && utf8.RuneCount(c.out.Text) > r.as.Length {
		return row.Unfit
	}
	if r.inUTC && c.out.Kind == row.TimestampTZ {
		c.out.Kind = row.Timestamp
	}
	return outcome
}

// now returns the present time, with no more digits than every database holds.
func now() row.Value { return row.Instant(time.Now().Truncate(time.Microsecond)) }

// AppendEscaped appends text, with a backslash and escapes[c] for each byte c that has one.
func AppendEscaped(b, text []byte, escapes *[256]byte) []byte {
	start := 0
	for i, c := range text {
		if escapes[c] != 0 {
			b = append(b, text[start:i]...)
			b = append(b, '\\', escapes[c])
			start = i + 1
		}
	}
	return append(b, text[start:]...)
}

func validJSON(text string) bool { return json.Valid([]byte(text)) }
