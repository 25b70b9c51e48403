package row

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"math"
	"unicode/utf8"

	"github.com/lighterdata/lighter/protocol"
)

// An Outcome is what became of a value. A greater one is worse.
type Outcome int

// The outcomes.
const (
	// Fits: the column holds the value exactly.
	Fits Outcome = iota
	// Altered: the column holds something close to it, such as a time with fewer digits.
	Altered
	// Unfit: the column cannot hold it.
	Unfit
)

// Limits say which values a destination holds, beyond what a column's type says.
type Limits struct {
	// MinTime, MaxTime and MaxDate are in Unix seconds. Infinite times are held if InfiniteTimes is set.
	MinTime, MaxTime, MaxDate int64
	InfiniteTimes             bool
	// NaN says that numbers may be NaN or infinite.
	NaN bool
	// NUL says that text may hold U+0000.
	NUL bool
}

// Unlimited admits every value.
var Unlimited = Limits{MinTime: math.MinInt64, MaxTime: math.MaxInt64, MaxDate: math.MaxInt64, InfiniteTimes: true, NaN: true, NUL: true}

// A Parser gives values the types of their columns. It takes every spelling from which nothing is lost.
//
// The type that it is given says exactly what the column holds, so zero does not mean
// unknown there as it does in a stream's schema; [ColumnType] fills that in. An integer and a
// float need Bits. Scale gives a time's digits after the second. Native says of a string that
// the destination parses it, so that it must be exact, and of JSON that it is kept as text.
//
// A value's Text lasts until the parser's next call. Values that fit cost no allocation.
type Parser struct {
	Limits

	rendered, unquoted, decoded []byte
	uuid                        [16]byte
}

// ColumnType returns the type of a column that holds all values of a declared type.
// An integer of unknown width gets 64 bits.
func ColumnType(declared protocol.Type) protocol.Type {
	t := protocol.Type{Kind: declared.Kind}
	switch declared.Kind {
	case protocol.KindInteger:
		if declared.Bits > 64 {
			return protocol.Type{Kind: protocol.KindDecimal}
		}
		t.Bits = 64
	case protocol.KindFloat:
		t.Bits = 64
		if declared.Bits == 32 {
			t.Bits = 32
		}
	case protocol.KindTimestamp, protocol.KindTimestampTZ, protocol.KindTime, protocol.KindTimeTZ:
		t.Scale = 9
	case protocol.KindJSON, protocol.KindObject, protocol.KindArray:
		t.Native = "text"
	default:
	}
	return t
}

// Convert sets out to in as a value of type t. It gives what [Parser.Parse] gives for in's JSON.
func (p *Parser) Convert(t *protocol.Type, in, out *Value) Outcome {
	switch {
	case in.Kind == JSON:
		return p.Parse(t, in.Text, out)
	case p.Holds(t, in):
		*out = *in
		return Fits
	}
	p.rendered = in.AppendJSON(reuse(p.rendered))
	return p.Parse(t, p.rendered, out)
}

// Holds reports whether a column of type t plainly takes v as it is, so that v needs no [Parser.Convert].
func (p *Parser) Holds(t *protocol.Type, v *Value) bool {
	switch v.Kind {
	case Null:
		return true
	case Boolean:
		return t.Kind == protocol.KindBoolean
	case Integer:
		unused := 64 - t.Bits
		return t.Kind == protocol.KindInteger && v.Int<<unused>>unused == v.Int
	case Float32:
		return t.Kind == protocol.KindFloat && t.Bits == 32 && (p.NaN || v.Finite())
	case Float64:
		return t.Kind == protocol.KindFloat && t.Bits == 64 && (p.NaN || v.Finite())
	case Decimal:
		return t.Kind == protocol.KindDecimal && v.Float == 0 && withinDigits(t, v.Text)
	case String:
		return t.Kind == protocol.KindString && withinLength(t, v.Text) && utf8.Valid(v.Text) && (p.NUL || bytes.IndexByte(v.Text, 0) < 0)
	case Binary:
		return t.Kind == protocol.KindBinary && withinLength(t, v.Text)
	case UUID:
		return t.Kind == protocol.KindUUID
	case Date:
		return t.Kind == protocol.KindDate && p.holdsTime(t, v)
	case Timestamp:
		return t.Kind == protocol.KindTimestamp && p.holdsTime(t, v)
	case TimestampTZ:
		return t.Kind == protocol.KindTimestampTZ && p.holdsTime(t, v)
	case JSON:
		return t.Kind == protocol.KindJSON && isPlainJSON(v.Text)
	default:
		return false
	}
}

// withinDigits reports whether a decimal has no more digits than t, before its point and after it.
func withinDigits(t *protocol.Type, text []byte) bool {
	mostWhole, mostFraction := t.Precision-t.Scale, t.Scale
	if t.Precision == 0 {
		mostWhole, mostFraction = maxWholeDigits, maxFractionDigits
	}
	if text[0] == '-' {
		text = text[1:]
	}
	whole := countDigits(text)
	fraction := max(len(text)-whole-len("."), 0)
	return whole <= mostWhole && fraction <= mostFraction
}

func withinLength(t *protocol.Type, text []byte) bool { return t.Length == 0 || len(text) <= t.Length }

// Parse sets out to raw as a value of type t. raw must be one valid JSON value, with
// no white space around it. Objects and arrays stay JSON. If the outcome is [Unfit], out means nothing.
func (p *Parser) Parse(t *protocol.Type, raw []byte, out *Value) Outcome {
	*out = Value{}
	if raw[0] == 'n' || p.parsePlain(t, raw, out) {
		return Fits
	}
	return p.parseAny(t, raw, out)
}

func (p *Parser) parseAny(t *protocol.Type, raw []byte, v *Value) Outcome {
	switch t.Kind {
	case protocol.KindJSON, protocol.KindObject, protocol.KindArray:
		return p.parseJSON(t, raw, v)
	default:
	}
	text, outcome := raw, Fits
	quoted := raw[0] == '"'
	if quoted {
		text, outcome = p.unquote(raw)
	} else if !utf8.Valid(raw) {
		return Unfit
	}
	switch t.Kind {
	case protocol.KindString:
		v.Kind, v.Text = String, text
		tooLong := !withinLength(t, text) && utf8.RuneCount(text) > t.Length
		if tooLong || t.Native != "" && outcome != Fits {
			return Unfit
		}
		return outcome
	case protocol.KindInteger:
		return outcomeOf(p.parseInteger(t.Bits, text, v))
	case protocol.KindDecimal:
		return outcomeOf(p.parseDecimal(t, text, v))
	case protocol.KindFloat:
		return outcomeOf(p.parseFloat(t.Bits, text, v))
	case protocol.KindBoolean:
		return outcomeOf(parseBoolean(text, v))
	case protocol.KindUUID:
		return outcomeOf(p.parseUUID(text, v))
	case protocol.KindBinary:
		return outcomeOf(quoted && p.parseBinary(text, v) && withinLength(t, v.Text))
	case protocol.KindTime, protocol.KindTimeTZ:
		return parseTimeOfDay(t, text, v)
	default:
		return p.parseDate(t, text, v)
	}
}

func outcomeOf(fits bool) Outcome {
	if fits {
		return Fits
	}
	return Unfit
}

func parseBoolean(text []byte, v *Value) bool {
	switch string(text) {
	case "true", "True", "TRUE", "t", "1", "1.0":
		*v = Bool(true)
	case "false", "False", "FALSE", "f", "0", "0.0":
		*v = Bool(false)
	default:
		return false
	}
	return true
}

func (p *Parser) parseUUID(text []byte, v *Value) bool {
	var digits [32]byte
	switch {
	case len(text) == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-':
		copy(digits[:], text[:8])
		copy(digits[8:], text[9:13])
		copy(digits[12:], text[14:18])
		copy(digits[16:], text[19:23])
		copy(digits[20:], text[24:])
	case len(text) == 32:
		copy(digits[:], text)
	default:
		return false
	}
	_, err := hex.Decode(p.uuid[:], digits[:])
	v.Kind, v.Text = UUID, p.uuid[:]
	return err == nil
}

func (p *Parser) parseBinary(text []byte, v *Value) bool {
	var err error
	p.decoded, err = base64.StdEncoding.AppendDecode(reuse(p.decoded), text)
	v.Kind, v.Text = Binary, p.decoded
	return err == nil
}

// maxKeptBuffer is the largest buffer that is used again, so that one huge value does not hold its room for good.
const maxKeptBuffer = 1 << 20

// reuse returns an empty buffer.
func reuse(buffer []byte) []byte {
	if cap(buffer) > maxKeptBuffer {
		return nil
	}
	return buffer[:0]
}
