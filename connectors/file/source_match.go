package file

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/seen"
)

// A file that has changed or is new may start with rows that have been sent: it has grown, or was
// moved, compressed or rotated, or is back after an absence. So files are matched with the state by their rows.

// A presence says what is known of a sent file before any rows are compared.
type presence int

const (
	// justLost: the last run had it, and its name is now gone or has another version.
	justLost presence = iota
	// absent: an earlier run lost it.
	absent
	// superseded: it is absent, and another file has had its name since.
	superseded
)

// A sentFile is a file of the saved state that is not there as it was.
type sentFile struct {
	goneFile
	presence presence
	parsedName
	// heir is the file that has its rows now, or nil.
	heir *input
}

// A prefix stands for the first rows of a file, under one scheme.
type prefix struct {
	scheme string
	rows   int64
	hash   string
}

// A change is a file that the state does not have at this version.
type change struct {
	*input
	parsedName
	// prefixes are those of sent files that it starts with, the longest first.
	prefixes []prefix
	// rows counts those that were compared, and one more if there is one.
	rows int64
	// continues is the sent file that it goes on from, or nil.
	continues *sentFile
}

// sentRows returns how many of the file's rows have been sent.
func (c *change) sentRows() int64 {
	if c.continues == nil {
		return 0
	}
	return c.continues.Rows
}

// maySend is false for a file that has only rows which were sent.
func (c *change) maySend() bool { return c.continues == nil || c.rows > c.sentRows() }

// A matching pairs the changes of one read with the sent files.
type matching struct {
	*reading
	changes []*change
	// sent is in the order in which the files were lost.
	sent []*sentFile
	// lost holds those that are justLost, by name.
	lost map[string]*sentFile
	// namesakes holds them all, by [uncompressedName].
	namesakes map[string][]*sentFile
	// newColumns are those that no sent file had.
	newColumns map[string]bool
	// digesters holds those of the sent files' schemes, by id.
	digesters map[string]*seen.Digester

	byPrefix map[prefix][]*sentFile
	// lengths holds the sent files' numbers of rows in order, by their scheme and head. An old state has no heads.
	lengths map[[2]string][]int64
}

// match finds what each of the changed files goes on from.
func (r *reading) match(ctx context.Context, last *state, changed []*input) (*matching, error) {
	m := &matching{reading: r, lost: map[string]*sentFile{}, digesters: map[string]*seen.Digester{}}
	if err := m.gather(last); err != nil {
		return nil, err
	}
	m.index()
	m.newColumns = last.lacks(r.set.columns)
	for _, f := range changed {
		c := &change{input: f}
		m.changes = append(m.changes, c)
		if len(m.byPrefix) == 0 {
			continue
		}
		err := r.withRows(ctx, f, r.text, func(rows rowReader) error { return m.compare(c, rows) })
		if err != nil {
			return nil, r.about(f, err)
		}
	}
	// The surest kind of match takes its files first.
	m.pair(func(name string) string { return name })
	m.pair(stemOf)
	m.pair(func(string) string { return "" })
	return m, nil
}

// unhashedByStem returns the sent files whose hashes were forgotten.
func (m *matching) unhashedByStem() map[string][]*sentFile {
	unhashed := slices.DeleteFunc(slices.Clone(m.sent), func(sent *sentFile) bool { return sent.Hash != "" })
	return groupBy(unhashed, func(sent *sentFile) string { return stemOf(sent.Name) })
}

func (m *matching) gather(last *state) error {
	if !m.req.Dedup { // an upsert reads a file again when it comes back
		for _, gone := range last.Gone {
			_ = m.add(gone, gone.presence(), last) // it needs no key until it comes back
		}
	}
	listed := map[string]*input{}
	for _, f := range m.set.files {
		listed[f.name] = f
	}
	for _, name := range slices.Sorted(maps.Keys(last.Files)) {
		saved, f := last.Files[name], listed[name]
		if f != nil && f.isVersion(saved.Version) {
			continue
		}
		err := m.add(goneFile{Name: name, fileState: saved}, justLost, last)
		if err != nil && f != nil {
			return err
		}
	}
	return nil
}

func (g goneFile) presence() presence {
	if g.Superseded {
		return superseded
	}
	return absent
}

// add fails if the file was hashed under another key. It has then added the file without its hashes.
func (m *matching) add(saved goneFile, p presence, last *state) error {
	if saved.Rows == 0 {
		return nil
	}
	if m.digesters[saved.Digest] == nil {
		digester, err := m.digester.Earlier(last.Digests[saved.Digest], m.set.id, m.req)
		if err != nil {
			_ = m.add(saved.unhashed(), p, last) // that has no scheme, and needs no key
			return err
		}
		m.digesters[saved.Digest] = digester
	}
	sent := &sentFile{goneFile: saved, presence: p}
	if p == justLost {
		m.lost[sent.Name] = sent
	}
	m.sent = append(m.sent, sent)
	return nil
}

func (m *matching) index() {
	m.namesakes = groupBy(m.sent, func(sent *sentFile) string { return uncompressedName(sent.Name) })
	m.byPrefix, m.lengths = map[prefix][]*sentFile{}, map[[2]string][]int64{}
	for _, sent := range slices.Backward(m.sent) {
		rows, head := prefix{sent.Digest, sent.Rows, sent.Hash}, [2]string{sent.Digest, sent.Head}
		m.byPrefix[rows] = append(m.byPrefix[rows], sent)
		m.lengths[head] = append(m.lengths[head], sent.Rows)
	}
	for head, lengths := range m.lengths {
		slices.Sort(lengths)
		m.lengths[head] = slices.Compact(lengths)
	}
}

// A comparison follows a file's rows under one scheme.
type comparison struct {
	scheme string
	hash   *rowsHash
	// lengths are those at which a sent file may still end.
	lengths []int64
}

// compare sets the change's prefixes. It reads no further than a sent file can reach.
func (m *matching) compare(c *change, rows rowReader) error {
	var open []*comparison
	for {
		raw, err := c.next(rows)
		if err != nil {
			return ignoreEOF(err)
		}
		c.rows++
		if c.rows == 1 {
			open = m.comparisons(rows, raw)
		}
		open = slices.DeleteFunc(open, func(o *comparison) bool { return len(o.lengths) == 0 })
		if len(open) == 0 {
			return nil
		}
		for _, o := range open {
			o.hash.add(rows, raw)
			if o.lengths[0] != c.rows {
				continue
			}
			o.lengths = o.lengths[1:]
			found := prefix{o.scheme, c.rows, o.hash.String()}
			if m.byPrefix[found] != nil {
				c.prefixes = slices.Insert(c.prefixes, 0, found)
			}
		}
	}
}

// comparisons begins those that a file's first row calls for.
func (m *matching) comparisons(rows rowReader, raw []byte) (open []*comparison) {
	for scheme, digester := range m.digesters {
		hash := newRowsHash(digester)
		head := hash.head(rows, raw)
		lengths := slices.Concat(m.lengths[[2]string{scheme, head}], m.lengths[[2]string{scheme, ""}])
		slices.Sort(lengths)
		open = append(open, &comparison{scheme, hash, slices.Compact(lengths)})
	}
	return open
}

// next is [rowReader.Next], except that a fresh file ends before a row that is cut too short to be read.
func (f *input) next(rows rowReader) ([]byte, error) {
	raw, err := rows.Next()
	if err != nil && f.mayEndInsideRow() && isUnended(rows) {
		return nil, io.EOF
	}
	return raw, err
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// pair gives each change that has none yet a sent file whose rows it starts with, and whose name has the same key.
func (m *matching) pair(key func(name string) string) {
	free := map[prefix]map[string][]*sentFile{}
	for _, c := range m.changes {
		for _, rows := range c.prefixes {
			if c.continues != nil {
				break
			}
			if free[rows] == nil {
				free[rows] = groupBy(m.byPrefix[rows], func(sent *sentFile) string { return key(sent.Name) })
			}
			free[rows][key(c.name)] = c.takeFrom(free[rows][key(c.name)])
		}
	}
}

// takeFrom pairs the change with the first candidate that it may be, and returns those that may still be free.
func (c *change) takeFrom(candidates []*sentFile) []*sentFile {
	for len(candidates) > 0 && candidates[0].heir != nil {
		candidates = candidates[1:]
	}
	for _, sent := range candidates {
		if sent.heir == nil && c.mayBe(sent) {
			c.continues, sent.heir = sent, c.input
			break
		}
	}
	return candidates
}

// mayBe tells the sent file from another that happens to start with the same rows.
func (c *change) mayBe(sent *sentFile) bool {
	c.parse(c.name)
	sent.parse(sent.Name)
	switch {
	case c.origin != "": // destination-file moves no part
		return c.name == sent.Name
	case c.contradicts(sent.Name): // its rows have another value in that column
		return false
	case c.Inode != "" && c.Written.UnixMicro() == sent.Time: // a local file keeps its time when it is moved
		return true
	case sent.presence == superseded:
		return false
	case c.series.isSiblingOf(sent.series): // the next day's export may well be the same
		return sent.presence == justLost && (c.rows > sent.Rows || c.compressed != isCompressedName(sent.Name))
	}
	return sent.presence == justLost || c.stem == sent.stem
}
