package file

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
)

// An append cannot take back a row. These checks stop it before it sends one a second time.

// checkEdits fails if the rows that are about to be appended include some of a sent file that no change goes on from.
func (m *matching) checkEdits(ctx context.Context) error {
	if !slices.ContainsFunc(m.changes, func(c *change) bool { return c.continues == nil || c.rows > c.sentRows() }) {
		return nil
	}
	if part := m.replacedPart(); part != "" {
		return m.refuseEdit("the connection that writes these files has reloaded them or %s was edited, so their rows would be appended again", part)
	}
	if err := m.checkUnhashed(); err != nil {
		return err
	}
	stems := map[string]bool{}
	for _, c := range m.changes {
		stems[stemOf(c.name)] = true
	}
	suspects := map[uint64][]*sentFile{}
	for _, sent := range m.sent {
		mayBeEdited := sent.heir == nil && sent.Sample != "" &&
			(sent.presence == justLost || sent.presence == absent && stems[stemOf(sent.Name)])
		if !mayBeEdited {
			continue
		}
		for _, row := range sent.sample() {
			suspects[row] = append(suspects[row], sent)
		}
	}
	for _, c := range m.changes {
		if err := m.checkChange(ctx, c, suspects); err != nil {
			return err
		}
	}
	return nil
}

// checkUnhashed fails at a file that may be one whose hashes were forgotten, since neither its name nor its time shows what it holds.
func (m *matching) checkUnhashed() error {
	unhashed := m.unhashedByStem()
	for _, c := range m.changes {
		stem := stemOf(c.name)
		for _, sent := range unhashed[stem] {
			mayBeSent := c.Written.UnixMicro() == sent.Time || c.mayBe(sent, stem, parseSeriesPath(c.name))
			if c.continues == nil && sent.heir == nil && mayBeSent {
				return m.refuseEdit("%s may have the %s that %s appended from %s, which was away when a column was hidden and so cannot be compared",
					m.urlOf(c.input), plural.Count(sent.Rows, "row"), plural.Word(sent.Rows, "was", "were"), sent.Name)
			}
		}
	}
	return nil
}

func (s *sentFile) sample() []uint64 {
	rows, _ := seen.Unpack([]byte(s.Sample)) // a damaged one is empty
	return rows
}

// replacedPart returns the name of a sent part that destination-file's manifest no longer has as it was, or "".
func (m *matching) replacedPart() string {
	i := slices.IndexFunc(m.sent, m.isReplacedPart())
	if i < 0 {
		return ""
	}
	return m.sent[i].Name
}

func (m *matching) isReplacedPart() func(*sentFile) bool {
	isAppendedTo := !m.set.whole && !slices.ContainsFunc(m.set.files, func(f *input) bool { return f.origin == "" })
	expired := map[string]bool{}
	for _, name := range m.set.expired {
		expired[name] = true
	}
	return func(sent *sentFile) bool { return isAppendedTo && sent.heir == nil && !expired[sent.Name] }
}

func (m *matching) checkChange(ctx context.Context, c *change, suspects map[uint64][]*sentFile) error {
	url := m.urlOf(c.input)
	own := m.latest[c.name]
	if own != nil && own.heir == nil && own.presence == justLost && own.Sample == "" && c.continues == nil && c.rows > 0 {
		return m.refuseEdit("%s no longer starts with the %s that %s appended from it", url, plural.Count(own.Rows, "row"), plural.Word(own.Rows, "was", "were"))
	}
	if own != nil && own.heir == nil && c.continues == nil && c.origin == "" {
		if err := m.checkNamesake(ctx, c, own); err != nil {
			return err
		}
	}
	if len(suspects) == 0 || c.origin != "" && !m.set.whole || c.continues != nil && c.rows == c.sentRows() {
		return nil
	}
	var shared map[*sentFile]int
	err := m.withRows(ctx, c.input, m.text, func(rows rowReader) (err error) {
		shared, err = m.countShared(c, rows, suspects)
		return err
	})
	if err != nil {
		return m.about(c.input, err)
	}
	series := parseSeriesPath(c.name)
	for sent, count := range shared {
		sent.parseName()
		switch {
		case sent.Name == c.name:
			return m.refuseEdited(c, sent)
		case series.isSiblingOf(sent.series): // the exports of two days may well share rows
		case 2*count >= len(sent.sample()):
			return m.refuseEdit("%s has rows that were appended from %s, so they would be repeated", url, sent.Name)
		}
	}
	return nil
}

// checkNamesake fails if a file shares a row of the wide sample, or a column of its top rows, with the one that had its name.
func (m *matching) checkNamesake(ctx context.Context, c *change, sent *sentFile) error {
	sample, _ := seen.Unpack([]byte(sent.WideSample)) // a damaged one is empty
	columns, _ := seen.Unpack([]byte(sent.TopColumns))
	if len(sample) == 0 && len(columns) == 0 {
		return nil
	}
	hash := newRowsHash(m.digesters[sent.Digest])
	var top topRows
	sharesRow := false
	err := m.withRows(ctx, c.input, m.text, func(rows rowReader) error {
		for n := int64(0); !sharesRow && (len(sample) > 0 || n < topRowCount); n++ {
			raw, err := c.next(rows)
			if err != nil {
				return ignoreEOF(err)
			}
			if n < sent.Rows {
				top.add(hash, rows, raw)
			}
			_, sharesRow = slices.BinarySearch(sample, hash.ofRow(rows, raw))
		}
		return nil
	})
	if err != nil {
		return m.about(c.input, err)
	}
	wasSent := func(column uint64) bool { return slices.Contains(columns, column) }
	if sharesRow || slices.ContainsFunc(top.allHashes(hash.digester), wasSent) {
		return m.refuseEdited(c, sent)
	}
	return nil
}

func (m *matching) refuseEdited(c *change, sent *sentFile) error {
	return m.refuseEdit("%s was edited after its %s %s appended, so some would be repeated",
		m.urlOf(c.input), plural.Count(sent.Rows, "row"), plural.Word(sent.Rows, "was", "were"))
}

// countShared returns, for each suspect, how many rows of its sample are among those that the change would send.
func (m *matching) countShared(c *change, rows rowReader, suspects map[uint64][]*sentFile) (map[*sentFile]int, error) {
	var hashes []*rowsHash
	for _, digester := range m.digesters {
		hashes = append(hashes, newRowsHash(digester))
	}
	shared, counted := map[*sentFile]int{}, map[uint64]bool{}
	for n := int64(0); ; n++ {
		raw, err := c.next(rows)
		if err != nil {
			return shared, ignoreEOF(err)
		}
		if n < c.sentRows() {
			continue
		}
		for _, hash := range hashes {
			row := hash.ofRow(rows, raw)
			if suspects[row] == nil || counted[row] {
				continue
			}
			counted[row] = true
			for _, sent := range suspects[row] {
				shared[sent]++
			}
		}
	}
}

func (m *matching) refuseEdit(format string, args ...any) error {
	reload := fmt.Sprintf("%s %s", protocol.StreamFlag("--refresh", m.set.id), protocol.StreamFlag("--discard-history", m.set.id))
	return protocol.CodeFileEdited.Refusef(format, args...).
		WithHint("add %s to load the files as they are now, which erases the rows that they no longer have; "+
			`or undo the change; or set "on_edit" to "append" to keep the old rows and append these all the same`, reload)
}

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
			head, err := m.head(ctx, c.input)
			if err != nil {
				return nil, m.about(c.input, err)
			}
			isRotated := m.latest[original.name] != nil && m.latest[original.name].heir != original
			if head == last.Files[original.name].Head && !isRotated {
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
func (m *matching) head(ctx context.Context, f *input) (head string, err error) {
	err = m.withRows(ctx, f, m.text, func(rows rowReader) error {
		raw, err := f.next(rows)
		if err == nil {
			head = headOf(newRowsHash(m.digester).ofRow(rows, raw))
		}
		return ignoreEOF(err)
	})
	return head, err
}
