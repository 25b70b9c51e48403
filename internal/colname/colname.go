// Package colname compares the names of columns as a person reads them.
package colname

import (
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Fold returns what all spellings of a name have in common. Spellings differ in
// letter case, in Unicode normal form, and in spaces or invisible marks around the name.
func Fold(name string) string {
	folded := norm.NFKC.String(cases.Fold().String(norm.NFKC.String(name)))
	return strings.TrimFunc(folded, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

// Same reports whether a and b are spellings of one name.
func Same(a, b string) bool { return a == b || Fold(a) == Fold(b) }
