package protocol

import (
	"encoding/binary"
	"math/bits"
)

// This file is the scanner's fast path, for records spelt as [RecordPrefix] and
// Airbyte's Python CDK spell them. The general decoder takes three times as long,
// which was over half the CPU time of a sync. The fast path only ever accepts:
// whatever it declines, the decoder judges.
//
// Each function takes the index at which something starts and returns the index
// after it, or declined.

const (
	declined        = -1
	maxCompactDepth = 32
)

func (s *Scanner) scanCompact(b []byte) bool {
	start := skipLiteral(b, 0, `{"type":"RECORD","record":{"stream":"`)
	i := skipPlain(b, start)
	if i <= start {
		return false
	}
	s.Stream = append(s.Stream, b[start:i]...)
	if start = skipLiteral(b, i, `","namespace":"`); start != declined {
		i = skipPlain(b, start)
		s.Namespace = append(s.Namespace, b[start:i]...)
	}
	if start = skipLiteral(b, i, `","data":{`); start == declined {
		return false
	}
	if i = s.skipFields(b, start); i == declined {
		return false
	}
	s.Data = b[start-1 : i]
	if start = skipLiteral(b, i, `,"emitted_at":`); start == declined {
		return false
	}
	if i = skipNumber(b, start); skipLiteral(b, i, "}}") != len(b) {
		return false
	}
	s.EmittedAt, s.IsRecord = b[start:i], true
	return true
}

// skipFields starts after the opening brace of a record's data.
func (s *Scanner) skipFields(b []byte, i int) int {
	for i < len(b) && b[i] == '"' {
		name := i + 1
		if i = skipPlain(b, name); i+2 >= len(b) || b[i] != '"' || b[i+1] != ':' {
			break
		}
		end := skipValue(b, i+2, 0)
		if uint(end) >= uint(len(b)) {
			break
		}
		if s.SplitData {
			s.Fields = append(s.Fields, Field{Name: b[name:i], Value: b[i+2 : end]})
		}
		if b[end] == '}' {
			return end + 1
		} else if b[end] != ',' {
			break
		}
		i = end + 1
	}
	return declined
}

func skipLiteral(b []byte, i int, literal string) int {
	if end := i + len(literal); i != declined && end <= len(b) && string(b[i:end]) == literal {
		return end
	}
	return declined
}

const ones, tops = 0x0101010101010101, 0x8080808080808080

// unplain has its lowest bit in the first of eight bytes that is a quote, a backslash or a control character.
func unplain(w uint64) uint64 {
	// Subtracting sets the top bit of the first byte that is below the subtrahend; &^ w leaves out bytes over 127.
	return ((w - 0x20*ones) | ((w ^ '"'*ones) - ones) | ((w ^ '\\'*ones) - ones)) &^ w & tops
}

// skipPlain stops at a quote, a backslash, a control character or the end. It looks at eight bytes at a time.
func skipPlain(b []byte, i int) int {
	if i == declined {
		return i
	}
	for ; i+8 <= len(b); i += 8 {
		if found := unplain(binary.LittleEndian.Uint64(b[i : i+8])); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(b) && b[i] >= 0x20 && b[i] != '"' && b[i] != '\\' {
		i++
	}
	return i
}

// skipString starts after the opening quote.
func skipString(b []byte, i int) int {
	for {
		switch i = skipPlain(b, i); {
		case i < len(b) && b[i] == '"':
			return i + 1
		case i+5 >= len(b) || b[i] != '\\': // a whole record has more than that after any escape
			return declined
		}
		switch b[i+1] {
		case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
			i += 2
		case 'u':
			for _, c := range b[i+2 : i+6] {
				if c-'0' > 9 && (c|0x20)-'a' > 5 {
					return declined
				}
			}
			i += 6
		default:
			return declined
		}
	}
}

func skipValue(b []byte, i, depth int) int {
	if i >= len(b) {
		return declined
	}
	switch b[i] {
	case '"':
		return skipString(b, i+1)
	case '{':
		return skipNested(b, i+1, depth+1, '}')
	case '[':
		return skipNested(b, i+1, depth+1, ']')
	case 't':
		return skipLiteral(b, i, "true")
	case 'f':
		return skipLiteral(b, i, "false")
	case 'n':
		return skipLiteral(b, i, "null")
	}
	return skipNumber(b, i)
}

// skipNested starts inside an object or an array. It allows a space after a comma or a colon, as Postgres writes.
func skipNested(b []byte, i, depth int, closer byte) int {
	if i < len(b) && b[i] == closer {
		return i + 1
	}
	for depth <= maxCompactDepth {
		if closer == '}' {
			if i >= len(b) || b[i] != '"' {
				break
			}
			if i = skipString(b, i+1); uint(i) >= uint(len(b)) || b[i] != ':' {
				break
			}
			i = skipSpace(b, i+1)
		}
		if i = skipValue(b, i, depth); uint(i) >= uint(len(b)) {
			break
		}
		if b[i] == closer {
			return i + 1
		} else if b[i] != ',' {
			break
		}
		i = skipSpace(b, i+1)
	}
	return declined
}

func skipSpace(b []byte, i int) int {
	if i < len(b) && b[i] == ' ' {
		return i + 1
	}
	return i
}

func skipNumber(b []byte, i int) int {
	if i < len(b) && b[i] == '-' {
		i++
	}
	if i < len(b) && b[i] == '0' {
		i++
	} else if i = skipDigits(b, i); i == declined {
		return i
	}
	if i < len(b) && b[i] == '.' {
		if i = skipDigits(b, i+1); i == declined {
			return i
		}
	}
	if i < len(b) && b[i]|0x20 == 'e' {
		if i++; i < len(b) && (b[i] == '+' || b[i] == '-') {
			i++
		}
		return skipDigits(b, i)
	}
	return i
}

// skipDigits wants at least one.
func skipDigits(b []byte, start int) int {
	i := start
	for i+8 <= len(b) {
		w := binary.LittleEndian.Uint64(b[i:i+8]) ^ '0'*ones
		n := bits.TrailingZeros64((w+(0x80-10)*ones|w)&tops) / 8 // the first byte that is over 9
		i += n
		if n < 8 {
			break
		}
	}
	for i < len(b) && b[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return declined
	}
	return i
}
