package csvfile

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/connectors/file/internal/window"
	"github.com/lighterdata/lighter/protocol"
)

// A Spelling is how a column writes its values. It holds, for each aspect in which two texts of one value
// can differ, the choice that the column has made. While it keeps to those, different texts have different values.
//
// It holds nothing of the values but their lengths, their punctuation and their time zone.
type Spelling map[string]string

// CheckSpelling fails if the current row spells the column's value otherwise than earlier rows did.
// It adds to the spelling, unless the column is read as text.
func (r *Reader) CheckSpelling(column string, s Spelling) error {
	for i := range r.fields {
		f := &r.fields[i]
		if r.layout.Columns[i].Name != column {
			continue
		}
		c := r.table.cells[f.position]
		if f.convert == nil || r.table.exact || r.table.null(c) || c.blank() || s.add(c.text, f) {
			return nil
		}
		return window.Errorf(r.table.line, "the key column %q spells this %s otherwise than earlier ones, so two different texts could become one key", column, f.kind).
			WithCode(protocol.CodeKeyNotUsable).
			WithHint(`set "types" to {%q: %q} to compare keys by their values; or to {%q: "string"} to compare their texts, and reload the stream if it has run`, column, f.kind, column)
	}
	return nil
}

// add reports whether the text keeps to the spelling.
func (s Spelling) add(text []byte, f *field) bool {
	switch f.kind {
	case protocol.KindBoolean:
		return s.choose(strings.ToLower(string(bytes.Trim(text, " "))), text)
	case protocol.KindInteger, protocol.KindDecimal:
		return s.addNumber(text, f.mark)
	default:
		return s.addMoment(text)
	}
}

func (s Spelling) choose(aspect string, choice []byte) bool {
	chosen, isMade := s[aspect]
	if !isMade {
		s[strings.Clone(aspect)] = string(choice) // the clone lets callers keep the aspect on their stack
		return true
	}
	return chosen == string(choice)
}

// addNumber takes numbers with one sign and as many digits that count as one aspect.
func (s Spelling) addNumber(text []byte, mark byte) bool {
	var form [48]byte
	trimmed := bytes.Trim(text, " ")
	value := appendNumber(form[:0], trimmed, mark, numberShape(trimmed, mark))
	if bytes.ContainsAny(value, "eE") {
		return false // 1e+3 is also 10e+2
	}
	whole, fraction, _ := bytes.Cut(value, []byte("."))
	fraction = bytes.TrimRight(fraction, "0")
	digits := bytes.TrimPrefix(whole, []byte("-"))
	aspect := make([]byte, 0, 16)
	if len(digits) < len(whole) && (string(digits) != "0" || len(fraction) > 0) {
		aspect = append(aspect, '-')
	}
	if string(digits) != "0" {
		aspect = strconv.AppendInt(aspect, int64(len(digits)), 10)
	}
	aspect = strconv.AppendInt(append(aspect, '.'), int64(len(fraction)), 10)
	choice := form[:0]
	for _, c := range text {
		if c-'0' <= 9 {
			c = '9'
		}
		choice = append(choice, c)
	}
	return s.choose(string(aspect), choice)
}

// addMoment takes as aspects the punctuation with the zone, the padding of each part, and the length of the fraction.
func (s Spelling) addMoment(text []byte) bool {
	const dateParts, allParts = 3, 6
	var form []byte
	var fraction []byte
	for part := 0; len(text) > 0; {
		n := countDigits(text)
		switch {
		case part > dateParts && (text[0] == '+' || text[0] == '-'): // the zone
			form, text = append(form, text...), nil
		case part == allParts && text[0] == '.':
			fraction = text[1 : 1+countDigits(text[1:])]
			text = text[1+len(fraction):]
		case n == 0:
			form, text = append(form, text[0]), text[1:]
		default:
			mayBePadded := n == 1 || n == 2 && text[0] == '0'
			if mayBePadded && !s.choose("part "+strconv.Itoa(part), []byte{'0' + byte(n)}) {
				return false
			}
			if n == len("2024") {
				form = append(form, 'Y')
			}
			text = text[n:]
			part++
		}
	}
	form = bytes.Replace(form, []byte("PM"), []byte("AM"), 1)
	counting := len(bytes.TrimRight(fraction, "0"))
	return s.choose("form", form) && s.choose("fraction "+strconv.Itoa(counting), []byte(strconv.Itoa(len(fraction))))
}
