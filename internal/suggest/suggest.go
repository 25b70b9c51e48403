// Package suggest finds the name that a user probably meant.
package suggest

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func fold(s string) string { return separators.Replace(strings.ToLower(s)) }

// Closest returns the option that word is most likely a slip for, or "" if none
// is near. Case and separators do not count, and the first of equals wins.
func Closest(word string, options []string) string {
	word = fold(word)
	limit := min(3, max(1, (utf8.RuneCountInString(word)+2)/3))
	best, least := "", limit+2
	for _, option := range options {
		folded := fold(option)
		d := levenshtein.ComputeDistance(word, folded)
		if d > limit || d >= max(utf8.RuneCountInString(word), utf8.RuneCountInString(folded)) {
			// A shortened or lengthened name, such as "user" for "username", ranks last.
			if !extends(word, folded) && !extends(folded, word) {
				continue
			}
			d = limit + 1
		}
		if d < least {
			best, least = option, d
		}
	}
	return best
}

func extends(long, short string) bool {
	return len(short) >= 4 && (strings.HasPrefix(long, short) || strings.HasSuffix(long, short))
}

// DidYouMean returns ` (did you mean "x"?)` for the [Closest] option, or "".
func DidYouMean(word string, options []string) string {
	if closest := Closest(word, options); closest != "" {
		return fmt.Sprintf(" (did you mean %q?)", closest)
	}
	return ""
}

// List joins names for a message, and counts those past the first twenty.
func List(names []string) string {
	const most = 20
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// IsSlip reports whether two names are so alike that one is likely a mistyping of the other: a letter
// more, less or wrong, or two that are swapped. Short names and numbered ones are often that alike on purpose.
func IsSlip(a, b string) bool {
	x, y := []rune(fold(a)), []rune(fold(b))
	if min(len(x), len(y)) < 4 || strings.ContainsAny(a+b, "0123456789") {
		return false
	}
	distance := levenshtein.ComputeDistance(string(x), string(y))
	slices.Sort(x)
	slices.Sort(y)
	return distance <= 1 || distance == 2 && slices.Equal(x, y)
}
