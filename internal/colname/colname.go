// Package colname compares the names of columns as a person reads them.
package colname

import (
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Fold returns what all spellings of a name have in common. Spellings differ in
// letter case, in Unicode normal form, and in spaces or invisible marks around the name.
func Fold(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) { // as it is asked for each nested field
		return strings.TrimSpace(strings.ToLower(name))
	}
	folded := norm.NFKC.String(cases.Fold().String(norm.NFKC.String(name)))
	return strings.TrimFunc(folded, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

// Same reports whether a and b are spellings of one name.
func Same(a, b string) bool { return a == b || Fold(a) == Fold(b) }

// copySuffix is what pandas and R put after a repeated header, and SQLite after a column that is selected twice.
// A suffix such as _2 says nothing, since address_2 is the name of many an honest column.
var copySuffix = regexp.MustCompile(`([.:]+\d+)+$`)

// A Set holds the names that a rule protects.
type Set map[string]bool

// NewSet returns the set of those names.
func NewSet(names ...string) Set {
	s := Set{}
	for _, name := range names {
		s[Fold(name)] = true
	}
	return s
}

// Find returns the name in the set that a column stands for, folded: its own, or
// that of which it is a numbered copy, such as Email.1.
func (s Set) Find(column string) (name string, found bool) {
	if len(s) == 0 {
		return "", false
	}
	name = Fold(column)
	if !s[name] {
		name = Fold(copySuffix.ReplaceAllString(name, ""))
	}
	return name, s[name]
}

// Covers reports whether the set has the name of a column. repeats, unless it is
// empty, is the name under which the source found the column.
func (s Set) Covers(column, repeats string) bool {
	_, found := s.Find(column)
	if !found && repeats != "" {
		_, found = s.Find(repeats)
	}
	return found
}
