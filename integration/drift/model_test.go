package drift

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"math"
	"slices"
	"strconv"
)

// contents is what a source holds at one moment.
type contents struct {
	columns []column
	// rows are in the order in which they count: of several with one key, the last wins.
	rows []row
	// lookback is nil if a read must find every write.
	lookback *lookback
	// logged says that a read finds deletes too.
	logged bool
	// untyped says that a reader sees only values, and must infer the columns' types.
	untyped bool
}

// A lookback is how far back a read by cursor must find writes.
type lookback struct {
	// scale names what positions are measured in. Those of two scales cannot be compared.
	scale string
	// floor is the lowest position that must be found after a read of these contents.
	floor int64
	// hidesNulls says that the source leaves a row with no cursor value out of every read but the first.
	hidesNulls bool
}

// position returns a cursor's value as a number: itself, or the milliseconds of a time.
func position(value cell) (int64, bool) {
	moment, isTime := parseTime(value.text)
	switch {
	case isTime:
		return moment.UnixMilli(), true
	case value.text == "infinity":
		return math.MaxInt64, true
	case value.text == "-infinity", value.text == zeroDate:
		return 0, true
	}
	number, err := strconv.ParseInt(value.text, 10, 64)
	return number, err == nil
}

// A model says what a connection's destination may hold. It never asks the runner.
type model struct {
	// versions has every version that the source has committed, in its latest form.
	versions map[int]row
	last     memory
}

// A memory is what was so at the last comparison. It is never changed in place, so a backup can keep it.
type memory struct {
	// settings is zero if nothing is loaded.
	settings settings
	// records is what the destination held, and key the name of its key column.
	records []record
	key     string
	// keepsHistory says that those records may be more than the source can give again.
	keepsHistory bool
	columns      []column
	lookback     *lookback
	// known has the versions that a read had found, or would have but for "where".
	known map[int]bool
	// shadowed has those that had lost to a later row with their key.
	shadowed map[int]bool
}

func (m *model) learn(source contents) {
	for _, r := range source.rows {
		r.rewrites = max(r.rewrites, m.versions[r.version].rewrites)
		m.versions[r.version] = r
	}
}

// A load is what the user asked of the command that succeeded.
type load struct {
	reloads, keepsHistory, discardsHistory bool
	repairs                                bool
	adopts                                 bool
	// span is set for a backfill: the lowest and highest position.
	span *[2]int64
	// overtaken says that the source changed during the run, and that another run followed.
	overtaken bool
	// alterations counts the changes of the table's definition during a follow. Each may have had a load of its own.
	alterations int
}

func (l load) replaces() bool { return l.discardsHistory || l.reloads && !l.keepsHistory }

// A comparison holds a destination against the model, after one load.
type comparison struct {
	*model
	settings
	load   load
	source contents
	soft   bool
	// columns and want are what a fresh load would give.
	columns  []column
	want     []row
	shadowed map[int]bool
	got      []record
}

// check fails unless the records are a right copy of the source, and remembers them.
func (m *model) check(s settings, soft bool, l load, source contents, got []record) {
	m.learn(source)
	c := &comparison{model: m, settings: s, load: l, source: source, soft: soft, got: got, columns: s.output(source.columns)}
	c.want, c.shadowed = c.freshLoad()
	c.compare()
	m.last = c.remember()
}

func (c *comparison) freshLoad() (rows []row, shadowed map[int]bool) {
	shadowed = map[int]bool{}
	winners := map[string]int{}
	for _, r := range c.source.rows {
		winners[r.cells[c.key].text] = r.version
	}
	for _, r := range c.source.rows {
		switch {
		case isByKey(c.mode) && winners[r.cells[c.key].text] != r.version:
			shadowed[r.version] = true
		case c.passes(r):
			rows = append(rows, r)
		}
	}
	return rows, shadowed
}

// value returns what a fresh load would give for one column of a row.
func (c *comparison) value(r row, col column) string {
	value := r.cells[col.id].text
	if col.id == emailColumn && c.email == hashed && value != "" {
		digest := hmac.New(sha256.New, []byte(hashKey))
		digest.Write([]byte(value))
		return hex.EncodeToString(digest.Sum(nil))
	}
	return canonical(value, col.kind)
}

// mayBeMissed reports whether a version is one that no cursor can show, and that no earlier read has found.
func (c *comparison) mayBeMissed(r row) bool {
	if span := c.load.span; span != nil {
		at, hasPosition := position(r.cells[c.cursor])
		return !hasPosition || at < span[0] || at > span[1] || r.cells[c.cursor].mayNotFit
	}
	switch {
	case c.load.reloads, c.load.repairs, c.isFirstLoad(), c.mode == fullHistory:
		return false
	case c.last.shadowed[r.version]: // only a delete can have brought it back
		return true
	case c.last.known[r.version] && !c.hasLookalikeColumn():
		return false
	}
	return c.isBehindLookback(r)
}

func (c *comparison) isBehindLookback(r row) bool {
	was, is := c.last.lookback, c.source.lookback
	if was == nil || is == nil || was.scale != is.scale {
		return false
	}
	at, hasPosition := position(r.cells[c.cursor])
	if !hasPosition {
		return is.hidesNulls
	}
	return at < was.floor
}

// hasLookalikeColumn reports whether a column has taken the place of one with the same name
// and type. To a reader, that is a write to every row.
func (c *comparison) hasLookalikeColumn() bool {
	return slices.ContainsFunc(c.source.columns, func(is column) bool {
		return slices.ContainsFunc(c.last.columns, func(was column) bool {
			hasSameType := was.kind == is.kind || c.source.untyped && was.id != is.id
			return was.name == is.name && hasSameType && was != is
		})
	})
}

// isFirstLoad reports whether the load had nothing to go on from.
func (c *comparison) isFirstLoad() bool {
	leavesOverwrite := c.last.settings.mode == overwrite && (isIncremental(c.mode) || c.mode == fullHistory)
	return c.last.settings.table != c.table || leavesOverwrite
}

func (c *comparison) remember() memory {
	next := memory{settings: c.settings, columns: c.source.columns, lookback: c.nextLookback(), known: map[int]bool{}, shadowed: c.shadowed}
	if c.load.span != nil { // a backfill moves no cursor
		next = c.last
		next.known = maps.Clone(c.last.known)
	}
	next.records, next.key = c.got, c.keyColumn().name
	next.keepsHistory = c.mode == appendMode || c.mode == fullAppend || keepsVersions(c.mode) || c.mode == upsert && c.soft
	for _, r := range c.source.rows {
		hasArrived := slices.ContainsFunc(c.got, func(got record) bool { return !got.isClosed() && c.difference(r, got) == "" })
		switch {
		case c.shadowed[r.version]:
		case hasArrived, !c.mayBeMissed(r):
			next.known[r.version] = true
		case c.last.shadowed[r.version]:
			next.shadowed[r.version] = true
		}
	}
	return next
}

// nextLookback keeps the floor from falling when the newest rows are deleted.
func (c *comparison) nextLookback() *lookback {
	was, is := c.last.lookback, c.source.lookback
	if was == nil || is == nil || was.scale != is.scale || c.load.reloads || c.isFirstLoad() {
		return is
	}
	next := *is
	next.floor = max(was.floor, is.floor)
	return &next
}

func (c *comparison) keyColumn() column {
	key, _ := findColumn(c.columns, c.key)
	return key
}
