package file

import (
	"context"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
)

// An append cannot take back a row. These checks stop it before it sends one a second time.

// checkEdits fails if the rows that are about to be appended include some of a sent file that no change goes on from.
func (m *matching) checkEdits(ctx context.Context, last *state) error {
	if !slices.ContainsFunc(m.changes, (*change).maySend) {
		return nil
	}
	if part := m.replacedPart(); part != "" {
		return m.refuseEdit("the connection that writes these files has reloaded them or %s was edited, so their rows would be appended again", part)
	}
	if err := m.checkUnhashed(); err != nil {
		return err
	}
	if m.set.isAppendedTo() { // each part is written once
		return nil
	}
	index := newRowIndex(m.sent)
	for _, c := range m.changes {
		if err := m.checkOverlaps(ctx, c, index); err != nil {
			return err
		}
		if err := m.checkReplacement(ctx, c); err != nil {
			return err
		}
	}
	return m.checkForgotten(ctx, last)
}

// checkUnhashed fails at a file that may be one whose hashes were forgotten, since neither its name nor its time shows what it holds.
func (m *matching) checkUnhashed() error {
	unhashed := m.unhashedByStem()
	for _, c := range m.changes {
		for _, sent := range unhashed[stemOf(c.name)] {
			mayBeSent := c.Written.UnixMicro() == sent.Time || c.mayBe(sent)
			if c.continues == nil && sent.heir == nil && mayBeSent {
				return m.refuseEdit("%s may have the %s that %s appended from %s, which was away when a column was hidden and so cannot be compared",
					m.urlOf(c.input), plural.Count(sent.Rows, "row"), plural.Word(sent.Rows, "was", "were"), sent.Name)
			}
		}
	}
	return nil
}

// replacedPart returns the name of a sent part that destination-file's manifest no longer has as it was, or "".
func (m *matching) replacedPart() string {
	i := slices.IndexFunc(m.sent, m.isReplacedPart())
	if i < 0 {
		return ""
	}
	return m.sent[i].Name
}

// isAppendedTo reports whether all files are parts that destination-file has appended.
func (set *fileSet) isAppendedTo() bool {
	return !set.whole && !slices.ContainsFunc(set.files, func(f *input) bool { return f.origin == "" })
}

func (m *matching) isReplacedPart() func(*sentFile) bool {
	isAppendedTo := m.set.isAppendedTo()
	expired := map[string]bool{}
	for _, name := range m.set.expired {
		expired[name] = true
	}
	return func(sent *sentFile) bool { return isAppendedTo && sent.heir == nil && !expired[sent.Name] }
}

// A kinship is what their names say of a change and a sent file.
type kinship int

const (
	// sameFile: one name, perhaps in another folder or with other extensions. They may share no row.
	sameFile kinship = iota
	// sameSeries: the exports of two days, which may well share rows.
	sameSeries
	// unrelated: only the number of shared rows can show that one was made from the other.
	unrelated
)

func (c *change) kinshipWith(sent *sentFile) kinship {
	c.parse(c.name)
	sent.parse(sent.Name)
	switch {
	case c.continues != nil && isRotated(sent.Name): // it may have been rotated into the place of the oldest log
		return unrelated
	case uncompressedName(c.name) == uncompressedName(sent.Name):
		return sameFile
	case c.series.isSiblingOf(sent.series), c.series.folder.isSiblingOf(sent.series.folder):
		return sameSeries
	case c.stem != sent.stem, c.contradicts(sent.Name), isRotated(c.name), isRotated(sent.Name):
		return unrelated
	}
	return sameFile
}

// isBeyondChance reports whether the overlap is half of either file. One row is enough only if the sent file has just gone.
func (o overlap) isBeyondChance() bool {
	isHalfOfSent := 2*o.shared >= o.known
	if o.shared == 1 {
		return isHalfOfSent && o.sent.presence == justLost
	}
	isHalfOfChange := 2*o.shared >= o.rows && !isRotated(o.sent.Name) // each log may start with the same lines
	return isHalfOfSent || isHalfOfChange
}

// checkOverlaps fails if the change would send rows of a sent file that it was made from.
func (m *matching) checkOverlaps(ctx context.Context, c *change, index *rowIndex) error {
	overlaps := m.wholeOverlaps(c)
	mayBeOrigin := func(sent *sentFile) bool { return c.kinshipWith(sent) != sameSeries }
	if c.maySend() && slices.ContainsFunc(index.files, mayBeOrigin) {
		found, err := m.findOverlaps(ctx, c, index)
		if err != nil {
			return err
		}
		overlaps = append(overlaps, found...)
	}
	for _, o := range overlaps {
		kinship := c.kinshipWith(o.sent)
		switch {
		case kinship == sameFile && o.sent.Name == c.name:
			return m.refuseEdited(c, o.sent)
		case kinship == sameFile, kinship == unrelated && o.isBeyondChance():
			return m.refuseEdit("%s has rows that were appended from %s, so they would be repeated", m.urlOf(c.input), o.sent.Name)
		}
	}
	return nil
}

// checkReplacement fails if the change has taken a sent file's name, and may have rows of it that checkOverlaps cannot find.
func (m *matching) checkReplacement(ctx context.Context, c *change) error {
	if c.continues != nil || c.rows == 0 {
		return nil
	}
	for _, sent := range m.namesakes[uncompressedName(c.name)] {
		if sent.heir != nil || sent.presence == superseded {
			continue
		}
		isReformatted, err := m.sharesTopColumn(ctx, c, sent)
		if err != nil {
			return m.about(c.input, err)
		}
		// The name of a rotated log passes from one file to the next, so it is no sign of an edit.
		canCompare := sent.hasAllRows() || isRotated(sent.Name) && sent.RowHashes != ""
		switch {
		case isReformatted:
			return m.refuseReplaced(c, sent, "one column starts with the same values as before")
		case !canCompare:
			return m.refuseReplaced(c, sent, "the state does not have all of those to compare")
		case sent.Header != c.header(m.digesters[sent.Digest], m.newColumns):
			return m.refuseReplaced(c, sent, "its columns have changed")
		}
	}
	return nil
}

// refuseReplaced is for a file whose rows may well be new. So its hint starts with the way on that erases nothing.
func (m *matching) refuseReplaced(c *change, sent *sentFile, obstacle string) error {
	return protocol.CodeFileEdited.Refusef("%s no longer starts with the %s that %s appended from it, and %s, so some may be repeated",
		m.urlOf(c.input), plural.Count(sent.Rows, "row"), plural.Word(sent.Rows, "was", "were"), obstacle).
		WithHint(`if its rows are new, set "on_edit" to "append"; otherwise undo the change, or %s`, m.reloadHint())
}

func (m *matching) refuseEdited(c *change, sent *sentFile) error {
	return m.refuseEdit("%s was edited after its %s %s appended, so some would be repeated",
		m.urlOf(c.input), plural.Count(sent.Rows, "row"), plural.Word(sent.Rows, "was", "were"))
}

func (m *matching) refuseEdit(format string, args ...any) error {
	return protocol.CodeFileEdited.Refusef(format, args...).
		WithHint(`%s; or undo the change; or set "on_edit" to "append" to keep the old rows and append these all the same`, m.reloadHint())
}

func (m *matching) reloadHint() string {
	return fmt.Sprintf("add %s %s to load the files as they are now, which erases the rows that they no longer have",
		protocol.StreamFlag("--refresh", m.set.id), protocol.StreamFlag("--discard-history", m.set.id))
}
