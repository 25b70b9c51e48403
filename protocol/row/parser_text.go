package row

import (
	"bytes"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/lighterdata/lighter/protocol"
)

const replacement = "\uFFFD"

// unquote returns the text of a JSON string, with U+FFFD for what the destination cannot hold.
func (p *Parser) unquote(raw []byte) ([]byte, Outcome) {
	text, outcome := raw[1:len(raw)-1], Fits
	if bytes.IndexByte(text, '\\') >= 0 {
		raw, outcome = replaceEscapes(raw, p.NUL)
		p.unquoted, _ = protocol.AppendUnquoted(reuse(p.unquoted), raw) // it is valid JSON
		text = p.unquoted
	}
	if !utf8.Valid(text) {
		return bytes.ToValidUTF8(text, []byte(replacement)), Altered
	}
	return text, outcome
}

// WellFormed reports whether valid JSON is UTF-8 with no half of a surrogate pair.
func WellFormed(raw []byte) bool {
	_, outcome := replaceEscapes(raw, true)
	return outcome == Fits && utf8.Valid(raw)
}

// ToWellFormed returns valid JSON with U+FFFD for what keeps it from being [WellFormed].
func ToWellFormed(raw []byte) []byte {
	raw, _ = replaceEscapes(raw, true)
	return bytes.ToValidUTF8(raw, []byte(replacement))
}

// replaceEscapes returns JSON with \ufffd for each escape that is half of a
// surrogate pair or, unless allowed, NUL. It copies raw only to change it.
func replaceEscapes(raw []byte, allowNUL bool) ([]byte, Outcome) {
	const escapeLength = len(`\u0000`)
	escapedAt := func(i int) rune {
		if i+escapeLength > len(raw) || raw[i] != '\\' || raw[i+1] != 'u' {
			return -1
		}
		r, _ := strconv.ParseUint(string(raw[i+2:i+escapeLength]), 16, 16) // it is valid JSON
		return rune(r)
	}
	outcome := Fits
	for i := 0; i < len(raw); i += 2 {
		skip := bytes.IndexByte(raw[i:], '\\')
		if skip < 0 {
			break
		}
		i += skip
		r := escapedAt(i)
		switch {
		case utf16.IsSurrogate(r) && utf16.DecodeRune(r, escapedAt(i+escapeLength)) != utf8.RuneError:
			i += escapeLength
		case utf16.IsSurrogate(r), r == 0 && !allowNUL:
			if outcome == Fits {
				raw, outcome = bytes.Clone(raw), Altered
			}
			copy(raw[i+2:], "fffd")
		}
	}
	return raw, outcome
}

// MaxParsedDepth is how deep JSON may nest where the destination parses it.
const MaxParsedDepth = 1000

// parseJSON gives raw as the destination can hold it, which is as text or parsed.
func (p *Parser) parseJSON(t *protocol.Type, raw []byte, v *Value) Outcome {
	outcome := Fits
	if t.Native == "" {
		if !parsable(raw) {
			return Unfit
		}
		raw, outcome = replaceEscapes(raw, false)
	}
	if !utf8.Valid(raw) {
		raw, outcome = bytes.ToValidUTF8(raw, []byte(replacement)), Altered
	}
	v.Kind, v.Text = JSON, raw
	return outcome
}

// parsable reports whether JSON has neither too many levels nor a number that is out of range.
func parsable(raw []byte) bool {
	depth := 0
	for i := 0; i < len(raw); i++ {
		switch c := raw[i]; {
		case c == '"':
			i = closingQuote(raw, i+1)
		case c == '[' || c == '{':
			depth++
			if depth > MaxParsedDepth {
				return false
			}
		case c == ']' || c == '}':
			depth--
		case c-'0' <= 9:
			var n number
			rest, _ := n.scan(raw[i:])
			if !n.inRange() {
				return false
			}
			i = max(i, len(raw)-len(rest)-1)
		}
	}
	return true
}

// closingQuote returns where the string ends that i is in.
func closingQuote(raw []byte, i int) int {
	for ; raw[i] != '"'; i++ {
		if raw[i] == '\\' {
			i++
		}
	}
	return i
}
