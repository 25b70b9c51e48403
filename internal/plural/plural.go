// Package plural writes counts for people to read.
package plural

import (
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Count returns such as "1 row" or "1,200 rows".
func Count[N ~int | ~int64](n N, noun string) string {
	return humanize.Comma(int64(n)) + " " + Word(n, noun, "")
}

// Word returns the form that goes with a count, as of "is" and "are". An empty many is the regular plural of one.
func Word[N ~int | ~int64](n N, one, many string) string {
	return english.PluralWord(int(n), one, many)
}
