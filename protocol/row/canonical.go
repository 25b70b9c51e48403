package row

import (
	"maps"
	"slices"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/protocol"
)

// AppendCanonical appends JSON that two values share only if they mean the same,
// whichever system they came from and however it spells them.
//
// Numbers of every kind are compared by their digits, so 1, 1.0 and 1e0 are equal. A
// timestamp with no zone is taken to be in UTC. Inside JSON, white space, escapes and the
// order of keys do not count, and of repeated keys the last does.
func (v *Value) AppendCanonical(b []byte) []byte {
	switch v.Kind {
	case Float32, Float64:
		bare := Value{Kind: v.Kind, Float: v.Float}
		if !bare.Finite() {
			return bare.AppendJSON(b)
		}
		return appendCanonicalNumber(b, bare.AppendText(nil))
	case Decimal:
		if !v.Finite() {
			return v.AppendJSON(b)
		}
		return append(b, ShortestDecimal(v.Text)...)
	case Timestamp:
		zoned := *v
		zoned.Kind = TimestampTZ
		return zoned.AppendJSON(b)
	case JSON:
		return appendCanonicalJSON(b, v.Text)
	default:
		return v.AppendJSON(b)
	}
}

// appendCanonicalNumber leaves a number as it is if it is too long to write out.
func appendCanonicalNumber(b, text []byte) []byte {
	var n number
	if !n.scanAll(text) || !n.inRange() {
		return append(b, text...)
	}
	return append(b, ShortestDecimal(n.appendPlain(nil))...)
}

// appendCanonicalJSON takes valid JSON, so the decoder never fails.
func appendCanonicalJSON(b, raw []byte) []byte {
	d := jx.DecodeBytes(raw)
	switch d.Next() {
	case jx.Number:
		return appendCanonicalNumber(b, raw)
	case jx.String:
		text, _ := d.StrBytes()
		return protocol.AppendString(b, text)
	case jx.Array:
		return appendCanonicalArray(b, d)
	case jx.Object:
		return appendCanonicalObject(b, d)
	default:
		return append(b, raw...)
	}
}

func nextRaw(d *jx.Decoder) ([]byte, error) {
	d.Next() // leaves the white space out of the value
	return d.Raw()
}

func appendCanonicalArray(b []byte, d *jx.Decoder) []byte {
	b = append(b, '[')
	start := len(b)
	_ = d.Arr(func(d *jx.Decoder) error {
		if len(b) > start {
			b = append(b, ',')
		}
		element, err := nextRaw(d)
		b = appendCanonicalJSON(b, element)
		return err
	})
	return append(b, ']')
}

func appendCanonicalObject(b []byte, d *jx.Decoder) []byte {
	members := map[string][]byte{}
	_ = d.Obj(func(d *jx.Decoder, key string) (err error) {
		members[key], err = nextRaw(d)
		return err
	})
	b = append(b, '{')
	for i, key := range slices.Sorted(maps.Keys(members)) {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(protocol.AppendString(b, key), ':')
		b = appendCanonicalJSON(b, members[key])
	}
	return append(b, '}')
}
