package meilisearch

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

const (
	idField, metaField = "_lighter_id", "_lighter_meta"
	maxID              = 511
	// maxDepth is below the nesting at which Meilisearch refuses a whole batch.
	maxDepth = 100
)

func validID(text []byte) bool {
	return len(text) > 0 && len(text) <= maxID && !slices.ContainsFunc(text, func(c byte) bool {
		return (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z') && c != '-' && c != '_'
	})
}

// keyText is the same however a string is escaped, and for a number and its
// digits as a string, so that ids outlast a change of the column's type.
func keyText(raw []byte) []byte {
	if raw[0] != '"' {
		return raw
	}
	text := raw[1 : len(raw)-1]
	if bytes.IndexByte(text, '\\') >= 0 && row.WellFormed(raw) {
		text, _ = protocol.AppendUnquoted(nil, raw) // the line has been checked
	}
	return text
}

// appendID adds a key of one column as it is where Meilisearch allows that, and
// any other as a hash. Ids that start with an underscore are ours.
func (st *stream) appendID(b []byte, r *sdk.Record) ([]byte, error) {
	if i := slices.IndexFunc(st.key, func(column int) bool { return r.Values[column] == nil }); i >= 0 && st.Dedup {
		return nil, protocol.CodeKeyNotUsable.Refusef("a record has no value for the key column %q", st.Key[i]).WithHint("name another key, or use mode append")
	} else if i >= 0 || st.key == nil {
		return b, nil
	}
	if text := keyText(r.Values[st.key[0]]); len(st.key) == 1 && validID(text) && (text[0] != '_' || st.primaryKey != idField) {
		return append(b, text...), nil
	} else if st.primaryKey != idField {
		return nil, protocol.CodeKeyNotUsable.Refusef("a value of %q, the index's primary key, is not an id that Meilisearch allows", st.primaryKey).
			WithHint("correct the value, or %s", st.replaceHint())
	}
	var parts []byte
	for _, column := range st.key {
		text := keyText(r.Values[column])
		parts = append(append(strconv.AppendInt(parts, int64(len(text)), 10), ':'), text...)
	}
	sum := sha256.Sum256(parts)
	return hex.AppendEncode(append(b, '_'), sum[:16]), nil
}

// A fate is what Meilisearch would do with a value.
type fate int

const (
	kept fate = iota
	rounded
	refused
)

func fateOf(raw []byte) fate {
	if !row.WellFormed(raw) {
		return refused
	}
	return fateAt(jx.DecodeBytes(raw), 0)
}

func fateAt(d *jx.Decoder, depth int) (worst fate) {
	var err error
	switch kind := d.Next(); {
	case kind == jx.Number:
		var number jx.Raw
		if number, err = d.Raw(); err == nil {
			worst = fateOfNumber(number)
		}
	case kind == jx.Object && depth < maxDepth:
		err = d.ObjBytes(func(d *jx.Decoder, _ []byte) error {
			worst = max(worst, fateAt(d, depth+1))
			return nil
		})
	case kind == jx.Array && depth < maxDepth:
		err = d.Arr(func(d *jx.Decoder) error {
			worst = max(worst, fateAt(d, depth+1))
			return nil
		})
	default:
		err = d.Skip()
		if kind == jx.Object || kind == jx.Array {
			worst = refused
		}
	}
	if err != nil {
		return refused
	}
	return worst
}

// fateOfNumber follows Meilisearch's parser, which keeps 64-bit integers, and
// can be a bit off for a float unless its digits and its power of ten are both exact doubles.
func fateOfNumber(number []byte) fate {
	const exactDigits, exactPower = 15, 22
	mantissa, exponent := number, 0
	if i := bytes.IndexAny(number, "eE"); i >= 0 {
		n, _ := strconv.ParseInt(string(number[i+1:]), 10, 32) // too large is clamped
		mantissa, exponent = number[:i], int(n)
	} else if len(number) <= exactDigits {
		return kept
	} else if _, err := strconv.ParseInt(string(number), 10, 64); err == nil {
		return kept
	} else if _, err := strconv.ParseUint(string(number), 10, 64); err == nil {
		return kept
	}
	_, fraction, _ := bytes.Cut(mantissa, []byte("."))
	significant := bytes.TrimLeft(mantissa, "-0.")
	if power := exponent - len(fraction); len(significant)-bytes.Count(significant, []byte(".")) <= exactDigits && max(power, -power) <= exactPower {
		return kept
	}
	if f, err := strconv.ParseFloat(string(number), 64); err != nil || max(f, -f) > 1e308 {
		return refused
	}
	return rounded
}

// appendDocument adds the record. A value that Meilisearch would not give back
// exactly is kept as text under _lighter_meta.
func appendDocument(b []byte, r *sdk.Record) []byte {
	var changes []protocol.Change
	if r.Meta != nil {
		changes = r.Meta.Changes
	}
	if len(changes) == 0 && !bytes.Contains(r.Data, []byte(idField)) && fateOf(r.Data) == kept {
		return append(b, r.Data...)
	}
	note := func(name string, value []byte, change string) {
		changes = append(changes, protocol.Change{Field: name, Change: change, Reason: protocol.ReasonDestinationSerialization, Original: asText(value)})
	}
	var meta []byte // a source's own, from an earlier load
	b = append(b, '{')
	_ = jx.DecodeBytes(r.Data).Obj(func(d *jx.Decoder, name string) error { // the line has been checked
		d.Next()
		value, err := d.Raw()
		if err != nil {
			return err
		}
		switch value = withoutPadding(value); {
		case name == metaField && fateOf(value) == kept:
			meta = value
			return nil
		case name == idField, name == metaField, !utf8.ValidString(name):
			note(name, value, protocol.ChangeNulled)
			return nil
		case fateOf(value) == refused:
			note(name, value, protocol.ChangeNulled)
			value = []byte("null")
		case fateOf(value) == rounded:
			note(name, value, protocol.ChangeTruncated)
		}
		b = append(append(append(protocol.AppendString(b, name), ':'), value...), ',')
		return nil
	})
	if len(changes) > 0 {
		if r.Flag(); !protocol.IsNull(meta) {
			note(metaField, meta, protocol.ChangeNulled)
		}
		meta, _ = protocol.Marshal(map[string]any{"changes": changes}) // strings always encode
	}
	if meta != nil {
		b = append(append(b, `"`+metaField+`":`...), meta...)
	}
	return append(bytes.TrimSuffix(b, []byte(",")), '}')
}

// withoutPadding drops the zeros that end a decimal, which count as digits and change nothing.
func withoutPadding(value []byte) []byte {
	isNumber := value[0] == '-' || '0' <= value[0] && value[0] <= '9'
	if !isNumber || bytes.ContainsAny(value, "eE") {
		return value
	}
	return row.ShortestDecimal(value)
}

// asText returns JSON as it was written, with bytes that are not UTF-8 as \xNN.
func asText(raw []byte) string {
	var b []byte
	for len(raw) > 0 {
		r, size := utf8.DecodeRune(raw)
		if r == utf8.RuneError && size == 1 {
			b = hex.AppendEncode(append(b, `\x`...), raw[:1])
		} else {
			b = append(b, raw[:size]...)
		}
		raw = raw[size:]
	}
	return string(b)
}
