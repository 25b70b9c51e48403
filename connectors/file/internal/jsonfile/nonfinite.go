package jsonfile

// Python and others write NaN, Infinity and -Infinity as bare words, which JSON does not have. A record has them as strings.

// appendRepaired appends the value that data starts with, with those words replaced, and returns its
// length in data. It checks nothing else. If data ends first, it leaves out a last word that may be cut.
func appendRepaired(to, data []byte, asZero bool) (repaired []byte, length int, isWhole bool) {
	depth := 0
	for length < len(data) {
		token := nextToken(data[length:])
		length += len(token)
		switch {
		case isInWord(token[0]) && length == len(data):
			return to, length, false
		case !isNonFinite(token):
			to = append(to, token...)
		case asZero:
			to = append(to, "0.0"...)
		default:
			to = append(append(append(to, '"'), token...), '"')
		}
		switch token[0] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if depth <= 0 {
			return to, length, true
		}
	}
	return to, length, false
}

// nextToken returns the string, the word or the other byte that data starts with.
func nextToken(data []byte) []byte {
	end := 1
	switch {
	case data[0] == '"':
		for end < len(data) && data[end] != '"' {
			if data[end] == '\\' {
				end++
			}
			end++
		}
		end++
	case isInWord(data[0]):
		for end < len(data) && isInWord(data[end]) {
			end++
		}
	}
	return data[:min(end, len(data))]
}

// isInWord is true of the bytes of numbers and of words such as null.
func isInWord(c byte) bool {
	return c-'0' <= 9 || (c|0x20)-'a' < 26 || c == '-' || c == '+' || c == '.'
}

func isNonFinite(word []byte) bool {
	return string(word) == "NaN" || string(word) == "Infinity" || string(word) == "-Infinity"
}
