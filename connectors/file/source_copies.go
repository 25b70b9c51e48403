package file

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/seen"
)

// findCopies returns the fresh files that may be one half of a move, whose other half is the removal of a loaded file.
func (m *matching) findCopies(ctx context.Context, last *state) (map[*input]bool, error) {
	copies := map[*input]bool{}
	var byStem map[string][]*input
	for _, c := range m.changes {
		_, isKnown := last.Files[c.name]
		if !c.fresh || c.continues != nil || isKnown {
			continue
		}
		if byStem == nil {
			loaded := slices.DeleteFunc(slices.Clone(m.set.files), func(f *input) bool { return last.Files[f.name].Head == "" })
			byStem = groupBy(loaded, func(f *input) string { return path.Join(path.Dir(f.name), stemOf(f.name)) })
		}
		for _, original := range originalsOf(c.name, byStem) {
			head, err := m.head(ctx, c.input, m.digester)
			if err != nil {
				return nil, m.about(c.input, err)
			}
			wasRotated := m.lost[original.name] != nil && m.lost[original.name].heir != original
			if head == last.Files[original.name].Head && !wasRotated {
				copies[c.input] = true
			}
		}
	}
	return copies, nil
}

// originalsOf returns the files with the name's stem that are in its folder or in one above.
func originalsOf(name string, byStem map[string][]*input) (originals []*input) {
	folders := strings.Split(name, "/")
	for depth := range folders {
		originals = append(originals, byStem[path.Join(path.Join(folders[:depth]...), stemOf(name))]...)
	}
	return originals
}

// head returns "" for a file with no rows.
func (m *matching) head(ctx context.Context, f *input, d *seen.Digester) (head string, err error) {
	err = m.withRows(ctx, f, m.text, func(rows rowReader) error {
		raw, err := f.next(rows)
		if err == nil {
			head = newRowsHash(d).head(rows, raw)
		}
		return ignoreEOF(err)
	})
	return head, err
}
