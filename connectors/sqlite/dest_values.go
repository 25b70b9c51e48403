package sqlite

import (
	"bytes"
	"database/sql/driver"
	"encoding/binary"
	"math"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// destUTC ends a timestamp with a zone. Unlike Z it sorts before the point and before
// every digit, so timestamps sort in order however many digits their seconds have.
const destUTC = "+00:00"

// destAppendText is [row.Value.AppendText] as a column of the value's own type has it.
func destAppendText(b []byte, v *row.Value) []byte {
	start := len(b)
	b = v.AppendText(b)
	hasPlainYear := v.Kind == row.TimestampTZ && b[start+len("2024")] == '-' && b[len(b)-1] == 'Z'
	if hasPlainYear {
		return append(b[:len(b)-1], destUTC...)
	}
	return b
}

// destAppendValue adds a value to a batch.
func destAppendValue(b []byte, v *row.Value) []byte {
	le := binary.LittleEndian
	switch {
	case v.Kind == row.Null:
		return append(b, destNull)
	case v.Kind == row.Integer, v.Kind == row.Boolean:
		return destAppendInteger(b, v.Int)
	case v.Kind == row.Decimal:
		nearest := sqlload.NearestNumber(v)
		return destAppendValue(b, &nearest)
	case v.Kind == row.Float64 && !math.IsNaN(v.Float): // SQLite would store NaN as NULL
		return le.AppendUint64(append(b, destReal), math.Float64bits(v.Float))
	case v.Kind == row.Binary:
		return append(le.AppendUint64(append(b, destBlob), uint64(len(v.Text))), v.Text...)
	default:
		b = le.AppendUint64(append(b, destText), 0)
		start := len(b)
		b = destAppendText(b, v)
		le.PutUint64(b[start-8:], uint64(len(b)-start))
		return b
	}
}

// destValueOf returns what a load stored in a column of type t. It returns false for
// a value that no load would have stored there, as an adopted table may have.
func destValueOf(t protocol.Type, stored driver.Value) (row.Value, bool) {
	var v row.Value
	switch stored := stored.(type) {
	case int64:
		v = row.Int(stored)
	case float64:
		v = row.Float(stored)
	case []byte:
		return row.Value{Kind: row.Binary, Text: stored}, t.Kind == protocol.KindBinary
	case string:
		v = row.Text(stored)
		if t.Kind == protocol.KindJSON {
			return row.Raw(bytes.TrimSpace(v.Text)), sqlread.ValidJSON(v.Text) && stored != "null"
		}
	default:
		return v, false
	}
	var typed row.Value
	parser, anySize := row.Parser{Limits: row.Unlimited}, row.ColumnType(t)
	if parser.Convert(&anySize, &v, &typed) != row.Fits {
		return v, false
	}
	if typed.Kind == row.Decimal && typed.Finite() {
		typed.Text = destPadded(typed.Text, t.Scale)
	}
	if typed.Kind == row.TimestampTZ && v.Kind == row.String { // in another zone, it says more than the instant
		return typed, bytes.Equal(v.Text, typed.AppendText(nil)) || bytes.Equal(v.Text, destAppendText(nil, &typed))
	}
	return typed, true
}

// destPadded gives a decimal the digits after the point that its column declares, and SQLite does not keep.
func destPadded(digits []byte, scale int) []byte {
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	if len(fraction) >= scale {
		return digits
	}
	return slices.Concat(whole, []byte("."), fraction, bytes.Repeat([]byte("0"), scale-len(fraction)))
}

// destConvert returns the value that a stored one is to become. It returns false if it is to stay as it is.
func destConvert(c *sqlload.Retyping, stored driver.Value) (row.Value, bool) {
	old, isOurs := destValueOf(c.From.Type, stored)
	if !isOurs {
		return old, false
	}
	var converted row.Value
	parser, anySize := row.Parser{Limits: row.Unlimited}, row.ColumnType(c.To.Type)
	outcome := parser.Convert(&anySize, &old, &converted)
	return converted, outcome == row.Fits
}

// destConvertNoted converts a value together with its row's notes. A number that is
// rounded leaves its original there, and one that becomes text takes its original back.
func destConvertNoted(c *sqlload.Retyping, stored driver.Value, notes string) (driver.Value, string, error) {
	converted, changes := destConvert(c, stored)
	if !changes {
		return stored, notes, nil
	}
	var err error
	switch {
	case sqlload.IsRounded(&converted):
		notes, err = c.Notes.WithRounding(notes, converted.Text)
	case c.From.Type.Kind == protocol.KindDecimal && converted.Kind == row.String && notes != "":
		var original string
		notes, original, err = c.Notes.TakeRounding(notes)
		if original != "" {
			converted = row.Text(original)
		}
	}
	value, _ := destNext(destAppendValue(nil, &converted))
	return value, notes, err
}
