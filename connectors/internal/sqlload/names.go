package sqlload

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Prefix starts the names that a load keeps for itself.
const Prefix = "_lighter_"

// newID returns 16 random hexadecimal digits.
func newID() string {
	var b [8]byte
	_, _ = rand.Read(b[:]) // it never fails
	return hex.EncodeToString(b[:])
}

// digest returns 64 hexadecimal digits that stand for the strings.
func digest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		sum := sha256.Sum256([]byte(part))
		h.Write(sum[:])
	}
	return hex.EncodeToString(h.Sum(nil))
}

// name returns name if the database takes it, and otherwise its stand-in.
func (tr Traits) name(name string, isTable bool) string {
	if name != "" && len(name) <= tr.MaxName && utf8.ValidString(name) && !strings.Contains(name, "\x00") &&
		!strings.HasPrefix(strings.ToLower(name), Prefix) && tr.Legal(name, isTable) {
		return name
	}
	return tr.standIn(name, isTable)
}

// standIn returns as much of name as is safe, then a hash of all of it.
func (tr Traits) standIn(name string, isTable bool) string {
	suffix := "_" + digest(name)[:8]
	stem := strings.Map(func(r rune) rune {
		if r <= 0xFFFF && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return r
		}
		return '_'
	}, name)
	// Without its leading underscore, a name cannot be taken for one of ours.
	if strings.HasPrefix(strings.ToLower(stem+suffix), Prefix) {
		stem = stem[1:]
	}
	if !tr.Legal(stem+suffix, isTable) {
		stem = "_" + stem
	}
	return strings.ToValidUTF8(stem[:min(len(stem), tr.MaxName-len(suffix))], "") + suffix
}

func fold(name string, folds bool) string {
	if folds {
		return strings.ToLower(name)
	}
	return name
}

// columnNames gives each field a column of its own, whatever their order.
// renamed holds the fields that an earlier load gave another name than their
// own; the result is what it should hold next. With adopting, a field also
// takes an existing column that differs only in case.
func (tr Traits) columnNames(fields []string, existing []Column, renamed map[string]string, adopting bool) map[string]string {
	renamed = maps.Collect(maps.All(renamed))
	taken, spoken := map[string]string{}, map[string]bool{}
	for _, c := range existing {
		taken[fold(c.Name, tr.FoldColumns)] = c.Name
	}
	for _, name := range renamed {
		taken[fold(name, tr.FoldColumns)], spoken[name] = name, true
	}
	var pending []string
	for _, f := range fields {
		if _, found := renamed[f]; found {
			continue
		}
		if taken[fold(f, tr.FoldColumns)] == f && !spoken[f] && tr.name(f, false) == f {
			spoken[f] = true
		} else {
			pending = append(pending, f)
		}
	}
	// In reverse order, "id" keeps its name before "Id" can.
	slices.Sort(pending)
	for _, f := range slices.Backward(pending) {
		name := tr.name(f, false)
		for salt := f; ; salt += "_" {
			other, clash := taken[fold(name, tr.FoldColumns)]
			if clash && adopting && !spoken[other] {
				name, clash = other, false
			}
			if !clash {
				break
			}
			name = tr.standIn(salt, false)
		}
		taken[fold(name, tr.FoldColumns)], spoken[name] = name, true
		if name != f {
			renamed[f] = name
		}
	}
	return renamed
}
