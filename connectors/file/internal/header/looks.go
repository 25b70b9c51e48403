package header

import (
	"bytes"
	"regexp"
	"sync"
	"unicode"
)

// looks say what a cell seems to be. They are wider than types, since 00042 and $5 are text but no names.
type looks int

const (
	blank looks = iota
	name
	number
	year
	boolean
	moment
	// code has digits and no letter, or is a UUID.
	code
	email
)

func (l looks) isValue() bool { return l != blank && l != name }

type pattern struct {
	looks looks
	*regexp.Regexp
}

// patterns are compiled when they are first needed, so that they add nothing to the start of every command.
var patterns = sync.OnceValue(func() []pattern {
	return []pattern{
		{year, regexp.MustCompile(`^(1[89]|2[01])\d\d$`)},
		{moment, regexp.MustCompile(`^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([ T]\d.*)?$`)},
		{number, regexp.MustCompile(`^[-−(]?\d[\d.,]*([eE][-+]\d+)?[-)]?$`)},
		{boolean, regexp.MustCompile(`^(?i:true|false)$`)},
		{code, regexp.MustCompile(`^(\PL*\d\PL*|[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12})$`)},
		{email, regexp.MustCompile(`^[^@\s]+@[^@\s]+\.\pL+$`)},
	}
})

func looksOf(text []byte) looks {
	if len(text) == 0 {
		return blank
	}
	isWord := len(text) > len("false") && !bytes.ContainsFunc(text, func(r rune) bool { return r == '@' || unicode.IsDigit(r) })
	if isWord {
		return name
	}
	for _, pattern := range patterns() {
		if pattern.Match(text) {
			return pattern.looks
		}
	}
	return name
}
