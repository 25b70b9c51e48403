package postgres

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// Loader uses COPY's binary format, unless a column has a type that only the server can parse.
func (d *destDialect) Loader(columns []sqlload.Column) sqlload.Loader {
	c := destCopy{d, columns}
	if slices.ContainsFunc(columns, func(c sqlload.Column) bool {
		return c.Type.Kind == protocol.KindArray || c.Type.Kind == protocol.KindString && c.Type.Native != ""
	}) {
		return &destTextCopy{destCopy: c}
	}
	return &destBinaryCopy{c}
}

type destCopy struct {
	*destDialect
	columns []sqlload.Column
}

// copy may freeze the rows. That spares later readers a rewrite,
// and shows the rows to a transaction that began before the table was swapped in.
func (c destCopy) copy(ctx context.Context, t *sqlload.Table, format string, data io.Reader, freeze bool) error {
	if freeze {
		format += ", FREEZE"
	}
	_, err := c.conn.PgConn().CopyFrom(ctx, data, "COPY "+c.tr.Ref(t.Name)+" ("+c.tr.List(sqlload.Names(c.columns))+") FROM STDIN (FORMAT "+format+")")
	return destError(err)
}

type destTextCopy struct{ destCopy }

func (*destTextCopy) StartRow(b []byte) []byte { return b }

var destCopyEscapes = [256]byte{'\\': '\\', '\n': 'n', '\r': 'r', '\t': 't'}

func (*destTextCopy) Append(b []byte, _ int, v *row.Value) []byte {
	switch v.Kind {
	case row.Null:
		b = append(b, `\N`...)
	case row.String, row.JSON:
		b = sqlload.AppendEscaped(b, v.Text, &destCopyEscapes)
	case row.Binary:
		b = destAppendText(append(b, '\\'), v)
	default:
		b = v.AppendText(b)
	}
	return append(b, '\t')
}

func (*destTextCopy) EndRow(b []byte) []byte { return append(b[:len(b)-1], '\n') }

func (c *destTextCopy) Insert(ctx context.Context, t *sqlload.Table, data []byte, _ int, freeze bool) error {
	return c.copy(ctx, t, "text", bytes.NewReader(data), freeze)
}

type destBinaryCopy struct{ destCopy }

func (c *destBinaryCopy) StartRow(b []byte) []byte {
	return binary.BigEndian.AppendUint16(b, uint16(len(c.columns)))
}

func (*destBinaryCopy) EndRow(b []byte) []byte { return b }

func (c *destBinaryCopy) Insert(ctx context.Context, t *sqlload.Table, data []byte, _ int, freeze bool) error {
	const header, trailer = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00", "\xff\xff"
	return c.copy(ctx, t, "binary", io.MultiReader(strings.NewReader(header), bytes.NewReader(data), strings.NewReader(trailer)), freeze)
}

// destEpoch is 2000-01-01, from which Postgres counts, in Unix seconds.
const destEpoch = 946684800

func (c *destBinaryCopy) Append(b []byte, column int, v *row.Value) []byte {
	be := binary.BigEndian
	b = append(b, 0xff, 0xff, 0xff, 0xff) // the length, which for NULL is -1
	if v.Kind == row.Null {
		return b
	}
	start := len(b)
	switch t := &c.columns[column].Type; t.Kind {
	case protocol.KindBoolean:
		b = append(b, byte(v.Int))
	case protocol.KindInteger:
		b = be.AppendUint64(b, uint64(v.Int)<<(64-t.Bits))[:start+t.Bits/8]
	case protocol.KindFloat:
		if t.Bits == 32 {
			b = be.AppendUint32(b, math.Float32bits(float32(v.Float)))
		} else {
			b = be.AppendUint64(b, math.Float64bits(v.Float))
		}
	case protocol.KindDecimal:
		b = destAppendNumeric(b, v)
	case protocol.KindDate:
		b = be.AppendUint32(b, uint32(destFinite(v, (v.Int-destEpoch)/86400, math.MaxInt32)))
	case protocol.KindTimestamp, protocol.KindTimestampTZ:
		b = be.AppendUint64(b, uint64(destFinite(v, (v.Int-destEpoch)*1e6+int64(v.Nanos/1e3), math.MaxInt64)))
	case protocol.KindTime, protocol.KindTimeTZ:
		b = be.AppendUint64(b, uint64(v.Int*1e6+int64(v.Nanos/1e3)))
		if t.Kind == protocol.KindTimeTZ {
			b = be.AppendUint32(b, uint32(-v.Offset))
		}
	case protocol.KindJSON:
		if t.Native == "" {
			b = append(b, 1) // the version of jsonb's format
		}
		b = append(b, v.Text...)
	default:
		b = append(b, v.Text...)
	}
	be.PutUint32(b[start-4:], uint32(len(b)-start))
	return b
}

// destFinite returns n, or the extreme number that stands for v if it is infinite.
func destFinite(v *row.Value, n, highest int64) int64 {
	switch {
	case v.Float > 0:
		return highest
	case v.Float < 0:
		return -highest - 1
	}
	return n
}

// destAppendNumeric appends a count of digits in base 10000, the power of the
// first, a sign, a count of decimal places, and the digits.
func destAppendNumeric(b []byte, v *row.Value) []byte {
	var sign uint16
	text := v.Text
	switch {
	case math.IsNaN(v.Float):
		sign, text = 0xC000, nil
	case v.Float > 0:
		sign, text = 0xD000, nil
	case v.Float < 0:
		sign, text = 0xF000, nil
	case text[0] == '-':
		sign, text = 0x4000, text[1:]
	}
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	before, after := (len(whole)+3)/4, (len(fraction)+3)/4
	for _, n := range [...]uint16{uint16(before + after), uint16(before - 1), sign, uint16(len(fraction))} {
		b = binary.BigEndian.AppendUint16(b, n)
	}
	group := func(digits []byte, from int) {
		var n uint16
		for i := from; i < from+4; i++ {
			n *= 10
			if i >= 0 && i < len(digits) {
				n += uint16(digits[i] - '0')
			}
		}
		b = binary.BigEndian.AppendUint16(b, n)
	}
	for i := len(whole) - 4*before; i < len(whole); i += 4 {
		group(whole, i)
	}
	for i := 0; i < len(fraction); i += 4 {
		group(fraction, i)
	}
	return b
}
