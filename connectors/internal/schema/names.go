// Package schema holds what all destinations with typed tables share: the names of
// columns, how their types widen, and the notes on values that do not fit.
package schema

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// Prefix starts the names that a load keeps for itself.
	Prefix = "_lighter_"
	// MetaColumn has a row's [Notes].
	MetaColumn = Prefix + "meta"
)

// NameRules say which names a destination takes.
type NameRules struct {
	// MaxName is in bytes.
	MaxName int
	// FoldColumns says that columns whose names differ only in case are one.
	FoldColumns bool
	Legal       func(name string, isTable bool) bool
}

// Digest returns 64 hexadecimal digits that stand for the strings.
func Digest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		sum := sha256.Sum256([]byte(part))
		h.Write(sum[:])
	}
	return hex.EncodeToString(h.Sum(nil))
}

// Name returns name if the destination takes it, and otherwise its stand-in.
func (r NameRules) Name(name string, isTable bool) string {
	if name != "" && len(name) <= r.MaxName && utf8.ValidString(name) && !strings.Contains(name, "\x00") &&
		!strings.HasPrefix(strings.ToLower(name), Prefix) && r.Legal(name, isTable) {
		return name
	}
	return r.standIn(name, isTable)
}

// standIn returns as much of name as is safe, then a hash of all of it.
func (r NameRules) standIn(name string, isTable bool) string {
	suffix := "_" + Digest(name)[:8]
	stem := strings.Map(func(c rune) rune {
		if c <= 0xFFFF && (unicode.IsLetter(c) || unicode.IsDigit(c)) {
			return c
		}
		return '_'
	}, name)
	// Without its leading underscore, a name cannot be taken for one of ours.
	if strings.HasPrefix(strings.ToLower(stem+suffix), Prefix) {
		stem = stem[1:]
	}
	if !r.Legal(stem+suffix, isTable) {
		stem = "_" + stem
	}
	return strings.ToValidUTF8(stem[:min(len(stem), r.MaxName-len(suffix))], "") + suffix
}

// Fold returns the name in lower case, if names that differ only in case are one.
func Fold(name string, folds bool) string {
	if folds {
		return strings.ToLower(name)
	}
	return name
}

// ColumnNames gives each field a column of its own, whatever their order.
// renamed holds the fields that an earlier load gave another name than their
// own; the result is what it should hold next. With adopting, a field also
// takes an existing column that differs only in case.
func (r NameRules) ColumnNames(fields, existing []string, renamed map[string]string, adopting bool) map[string]string {
	renamed = maps.Collect(maps.All(renamed))
	taken, spoken := map[string]string{}, map[string]bool{}
	for _, name := range existing {
		taken[Fold(name, r.FoldColumns)] = name
	}
	for _, name := range renamed {
		taken[Fold(name, r.FoldColumns)], spoken[name] = name, true
	}
	var pending []string
	for _, f := range fields {
		if _, found := renamed[f]; found {
			continue
		}
		if taken[Fold(f, r.FoldColumns)] == f && !spoken[f] && r.Name(f, false) == f {
			spoken[f] = true
		} else {
			pending = append(pending, f)
		}
	}
	// In reverse order, "id" keeps its name before "Id" can.
	slices.Sort(pending)
	for _, f := range slices.Backward(pending) {
		name := r.Name(f, false)
		for salt := f; ; salt += "_" {
			other, clash := taken[Fold(name, r.FoldColumns)]
			if clash && adopting && !spoken[other] {
				name, clash = other, false
			}
			if !clash {
				break
			}
			name = r.standIn(salt, false)
		}
		taken[Fold(name, r.FoldColumns)], spoken[name] = name, true
		if name != f {
			renamed[f] = name
		}
	}
	return renamed
}
