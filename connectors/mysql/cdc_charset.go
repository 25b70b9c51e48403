package mysql

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// The log has text in its column's character set. The servers' tables differ from the published
// ones in many characters, so the server is asked what each character is, when it is first met.

const (
	// maxCharacters is how many characters of one set are remembered.
	maxCharacters = 100_000
	// charactersPerQuery stays well within the most columns of a result.
	charactersPerQuery = 256
)

// A charset has the UTF-8 of the characters that have been met.
type charset struct {
	name string
	// width returns how many bytes the first character of some text has.
	width func(text []byte) int
	// single has the characters of one byte, and multiple the others.
	single   [256]string
	multiple map[string]string
}

// textDecoder returns what turns text into UTF-8. It leaves bytes with no character set as they are.
func (c *capture) textDecoder(ctx context.Context, name string) decodeFunc {
	if name == "" || name == "binary" || strings.HasPrefix(name, "utf8") {
		return func(dst, data []byte) ([]byte, error) { return append(dst, data...), nil }
	}
	if name == unknownCharset {
		return appendASCII
	}
	set := c.charsets[name]
	if set == nil {
		set = &charset{name: name, width: widthIn(name), multiple: map[string]string{}}
		c.charsets[name] = set
	}
	return func(dst, text []byte) ([]byte, error) {
		if len(set.multiple) > maxCharacters {
			clear(set.multiple)
		}
		converted, unknown := set.appendKnown(dst, text)
		if unknown == nil {
			return converted, nil
		}
		err := set.learn(ctx, c.source, slices.Collect(maps.Keys(unknown)))
		converted, _ = set.appendKnown(dst, text)
		return converted, err
	}
}

// appendASCII takes only text that means the same in whichever character set it is.
func appendASCII(dst, text []byte) ([]byte, error) {
	if slices.ContainsFunc(text, func(b byte) bool { return b == 0 || b > unicode.MaxASCII }) {
		return dst, errUnknownValue
	}
	return append(dst, text...), nil
}

// appendKnown also returns the characters that it had to leave out.
func (s *charset) appendKnown(dst, text []byte) (_ []byte, unknown map[string]bool) {
	for len(text) > 0 {
		width := min(s.width(text), len(text))
		converted := s.single[text[0]]
		if width > 1 {
			converted = s.multiple[string(text[:width])]
		}
		if converted == "" {
			if unknown == nil {
				unknown = map[string]bool{}
			}
			unknown[string(text[:width])] = true
		}
		dst, text = append(dst, converted...), text[width:]
	}
	return dst, unknown
}

// learn selects the characters, which the server then converts as it does a column's text.
func (s *charset) learn(ctx context.Context, server *source, characters []string) error {
	for chunk := range slices.Chunk(characters, charactersPerQuery) {
		var list []string
		for _, character := range chunk {
			list = append(list, fmt.Sprintf("CONVERT(X'%x' USING %s)", character, backquote(s.name)))
		}
		err := server.Scan(ctx, "SELECT "+strings.Join(list, ", "), func(row [][]byte) error {
			for i, character := range chunk {
				s.remember(character, string(row[i]))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *charset) remember(character, converted string) {
	if converted == "" { // it is not valid, and a SELECT gives this for it
		converted = "?"
	}
	if len(character) == 1 {
		s.single[character[0]] = converted
	} else {
		s.multiple[character] = converted
	}
}

// widthIn returns [charset.width].
func widthIn(name string) func(text []byte) int {
	isSurrogate := func(high byte) bool { return high&0xfc == 0xd8 }
	either := func(long, short int, isLong func(text []byte) bool) func([]byte) int {
		return func(text []byte) int {
			if isLong(text) {
				return long
			}
			return short
		}
	}
	doubleByte := either(2, 1, func(text []byte) bool { return text[0] >= 0x80 })
	switch name {
	case "big5", "euckr", "gb2312", "gbk":
		return doubleByte
	case "sjis", "cp932": // 0xa0 to 0xdf are half-width kana
		return either(2, 1, func(text []byte) bool { return text[0] > 0x80 && (text[0] < 0xa0 || text[0] >= 0xe0) })
	case "ujis", "eucjpms":
		return func(text []byte) int {
			if text[0] == 0x8f {
				return 3
			}
			return doubleByte(text)
		}
	case "gb18030":
		return func(text []byte) int {
			if text[0] >= 0x80 && len(text) > 1 && '0' <= text[1] && text[1] <= '9' {
				return 4
			}
			return doubleByte(text)
		}
	case "utf16":
		return either(4, 2, func(text []byte) bool { return isSurrogate(text[0]) })
	case "utf16le":
		return either(4, 2, func(text []byte) bool { return len(text) > 1 && isSurrogate(text[1]) })
	case "ucs2":
		return func([]byte) int { return 2 }
	case "utf32":
		return func([]byte) int { return 4 }
	}
	return func([]byte) int { return 1 }
}
