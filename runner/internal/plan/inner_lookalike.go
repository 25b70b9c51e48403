package plan

import (
	"slices"
	"strings"
	"unicode"
)

// minSharedName is the length from which one name inside another is taken as a sign, and not as chance.
const minSharedName = 3

// setLookalikesAside notes those of an object's new fields that are named like a protected one
// which it lacks, and returns the others. The order of the records says nothing about these.
func (o *watchedObject) setLookalikesAside(path string, unknown, protected []string) (others []string) {
	for _, field := range unknown {
		isAlike := func(other string) bool { return areNamedAlike(field[len(path):], other[len(path):]) }
		i := slices.IndexFunc(o.protectable, isAlike)
		switch {
		case i < 0, slices.ContainsFunc(protected, isAlike):
			others = append(others, field)
		case len(o.lookalikes) < maxSeenFields:
			o.lookalikes[field] = o.protectable[i]
		}
	}
	return others
}

// areNamedAlike reports whether one name has the other in it, as "e_mail", "mail" and "emailAddress" and "email" do.
func areNamedAlike(a, b string) bool {
	a, b = lettersOf(a), lettersOf(b)
	return min(len(a), len(b)) >= minSharedName && (strings.Contains(a, b) || strings.Contains(b, a))
}

func lettersOf(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	return strings.Join(words, "")
}
