package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/protocol"
)

// wholeRecordField is where one CDK repeats a record inside itself.
const wholeRecordField = "__faros_data"

// CheckSelect refuses a list that both allows and denies.
func CheckSelect(list []string) *protocol.Failure {
	for _, entry := range list {
		if strings.HasPrefix(entry, "-") != strings.HasPrefix(list[0], "-") {
			return protocol.Configf("select both lists columns to keep and columns to leave out").
				WithHint(`write either [id, name] or ["-password"]`)
		}
	}
	return nil
}

// SameColumn reports whether two names differ at most in letter case, Unicode
// normal form and the spaces around them.
func SameColumn(a, b string) bool { return colname.Same(a, b) }

// chooseColumns applies select, hash and rename. The most exact allow list
// counts, but denials and hashes add up: a narrower rule never lets out a
// column that a wider one protects.
func (b *builder) chooseColumns() {
	var allowed map[string]bool
	denied, hashed, renamed := map[string]bool{}, map[string]bool{}, map[string]string{}
	for _, r := range b.rules {
		if f := CheckSelect(r.Select); f != nil {
			b.problems.Add(r.Origin, f)
		}
		for i, entry := range r.Select {
			if name, deny := strings.CutPrefix(entry, "-"); deny {
				denied[name] = b.has(r, name)
				b.Restricted = true
				continue
			}
			if i == 0 {
				allowed = map[string]bool{}
			}
			allowed[entry] = r.SchemaOnly || b.has(r, entry)
			b.Restricted = b.Restricted || !r.SchemaOnly
		}
		for _, name := range r.Hash {
			hashed[name] = b.has(r, name)
			b.Restricted = true
		}
		for _, name := range slices.Sorted(maps.Keys(r.Rename)) {
			if b.has(r, name) {
				renamed[name] = r.Rename[name]
			}
		}
	}
	b.Restricted = b.Restricted || allowed != nil && slices.ContainsFunc(b.names, func(name string) bool { return !allowed[name] })
	b.Listed = allowed != nil
	for _, name := range slices.Concat(slices.Collect(maps.Keys(denied)), slices.Collect(maps.Keys(hashed))) {
		if !slices.ContainsFunc(b.names, func(column string) bool { return SameColumn(column, name) }) {
			b.Absent = append(b.Absent, name)
		}
	}
	b.Absent = slices.Compact(slices.Sorted(slices.Values(b.Absent)))
	denied[wholeRecordField] = b.Restricted

	taken := map[string]string{}
	for _, name := range b.names {
		isChangeMark := strings.HasPrefix(name, protocol.FieldCDCPrefix)
		if denied[name] || allowed != nil && !allowed[name] && !isChangeMark {
			b.Withheld = append(b.Withheld, name)
			continue
		}
		c := Column{Name: name, As: name, Hash: hashed[name]}
		if as := renamed[name]; as != "" {
			c.As = as
		}
		if other, ok := taken[c.As]; ok {
			b.fail(nil, protocol.Configf("columns %q and %q would both be named %q", other, name, c.As))
		}
		taken[c.As] = name
		b.Columns = append(b.Columns, c)
	}
	if b.Restricted && len(b.Columns) == 0 {
		b.fail(nil, protocol.Configf("select and hash leave it with no declared column").WithHint("select some, or disable the stream"))
	}
	b.checkNeeded(hashed)
}

// checkNeeded refuses to hide a column that the sync itself works by.
func (b *builder) checkNeeded(hashed map[string]bool) {
	withheld := func(path []string) bool { return len(path) > 0 && slices.Contains(b.Withheld, path[0]) }
	if !b.Mode.Incremental() {
		if slices.ContainsFunc(b.Key, withheld) {
			b.Key = nil
		}
		return
	}
	// Checkpoints hold these values, and checkpoints go to the destination.
	for _, path := range slices.Concat([][]string{b.Cursor}, b.Key, b.Source.SourceDefinedKey) {
		if withheld(path) || len(path) > 0 && hashed[path[0]] {
			b.fail(nil, protocol.Configf("column %q cannot be left out or hashed, because mode %s keeps its values in checkpoints", path[0], b.Mode).
				WithHint("let it through as it is, or use mode overwrite"))
			return
		}
	}
	deletes := protocol.FieldCDCDeletedAt
	if slices.Contains(b.names, deletes) && !slices.Contains(b.Columns, Column{Name: deletes, As: deletes}) {
		b.fail(nil, protocol.Configf("column %q marks deleted rows, and cannot be left out, hashed or renamed", deletes))
	}
}
