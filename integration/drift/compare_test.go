package drift

import (
	"fmt"
	"slices"
)

// compare holds the destination to this rule. It has what a fresh load would give, apart from the history
// that the mode keeps, and what no cursor can show: deletes, and a write that is behind the lookback.
func (c *comparison) compare() {
	for _, got := range c.got {
		_, isKnown := c.versions[got.version()]
		if !isKnown && !got.isDeleted() {
			fail(extraRow, "the source never committed %s", got)
		}
	}
	if c.last.keepsHistory && !c.load.discardsHistory && !c.isFirstLoad() {
		c.checkHistoryIsKept()
	}
	startsAfresh := c.isFirstLoad() || c.load.replaces()
	switch {
	case keepsVersions(c.mode):
		c.checkHistory(startsAfresh)
	case c.mode == overwrite, startsAfresh && !c.load.overtaken:
		c.checkCopyIsAdded(nil)
	case c.mode == fullAppend:
		c.checkFullAppend()
	case c.mode == upsert:
		c.checkUpsert()
	case c.mode == appendMode:
		c.checkAppend()
	default:
		fail(harnessError, "mode %s has no check", c.mode)
	}
}

// checkCopyIsAdded requires the earlier records, and one of each row of a fresh load.
func (c *comparison) checkCopyIsAdded(earlier []record) {
	expected := countVersions(earlier)
	for _, r := range c.want {
		c.requireRow(r, c.difference)
		expected[r.version]++
	}
	found := countVersions(c.got)
	for _, version := range sortedKeys(expected) {
		if found[version] < expected[version] {
			fail(missingRow, "version %d is there %d times, and should be %d times", version, found[version], expected[version])
		}
	}
	for _, got := range live(c.got) {
		switch version := got.version(); {
		case expected[version] == 0:
			fail(extraRow, "a fresh load would not give %s", got)
		case found[version] > expected[version]:
			fail(repeatedRow, "%s is there %d times", got, found[version])
		}
	}
}

func (c *comparison) checkFullAppend() {
	// Where there was no history to keep, a reload may replace the rows whatever its flags.
	if c.load.reloads && !c.last.keepsHistory && len(c.got) == len(c.want) {
		c.checkCopyIsAdded(nil)
		return
	}
	c.checkCopyIsAdded(c.last.records)
}

func (c *comparison) checkUpsert() {
	key := c.keyColumn()
	byKey := map[string][]record{}
	for _, got := range live(c.got) {
		value := canonical(got[key.name], key.kind)
		byKey[value] = append(byKey[value], got)
	}
	for _, r := range c.want {
		found := byKey[c.value(r, key)]
		delete(byKey, c.value(r, key))
		switch {
		case len(found) > 1:
			fail(repeatedRow, "one key has the rows %s", found)
		case c.mayBeMissed(r):
		case len(found) == 0:
			fail(missingRow, "%s", c.describe(r))
		case c.difference(r, found[0]) != "":
			fail(wrongValue, "%s, in %s", c.difference(r, found[0]), found[0])
		}
	}
	for _, value := range sortedKeys(byKey) {
		for _, got := range byKey[value] {
			if !c.mayStay(got, value) {
				fail(extraRow, "a fresh load would not give %s", got)
			}
		}
	}
}

// mayStay reports whether an upsert may keep a record whose key a fresh load would not give.
func (c *comparison) mayStay(got record, key string) bool {
	switch {
	case c.load.span != nil:
		return true
	case c.source.logged, c.detectDeletes, c.load.repairs, c.mode == fullHistory, c.mode == history && c.load.reloads:
		return false
	}
	i := slices.IndexFunc(c.source.rows, func(r row) bool {
		return c.value(r, c.keyColumn()) == key && r.origin == c.versions[got.version()].origin
	})
	isDeleted := i < 0
	return isDeleted || c.mayBeMissed(c.source.rows[i])
}

func (c *comparison) checkAppend() {
	before, found, wanted := countVersions(c.last.records), countVersions(c.got), map[int]int{}
	for _, r := range c.want {
		wanted[r.version]++
		switch {
		case c.mayBeMissed(r), c.sharesCursorWithLoadedVersion(r):
		case found[r.version] < wanted[r.version]:
			fail(missingRow, "%s", c.describe(r))
		case c.load.reloads, before[r.version] == 0, c.source.logged:
			c.requireRow(r, c.difference)
		default:
			c.requireRow(r, c.differenceAsWritten)
		}
	}
	for _, got := range live(c.got) {
		version := got.version()
		// A change log has the versions between two runs too.
		wasCurrent := (c.source.logged || c.load.overtaken) && c.passes(c.versions[version])
		if before[version] == 0 && wanted[version] == 0 && !wasCurrent {
			fail(extraRow, "a fresh load would not give %s", got)
		}
		most := max(before[version], wanted[version], 1)
		if c.hasNewForm(c.versions[version]) {
			most++
		}
		if c.source.logged && c.mayBeLoggedAgain(version) {
			most++
		}
		if found[version] > max(most, max(before[version], 1)+c.load.alterations) {
			fail(repeatedRow, "%s is there %d times", got, found[version])
		}
	}
}

// mayBeLoggedAgain reports whether a log may gain a version at a new position: in a snapshot,
// with a column that it lacked, or because it has come back with its partition.
func (c *comparison) mayBeLoggedAgain(version int) bool {
	logged := c.last.settings.output(c.last.columns)
	hasNewColumn := slices.ContainsFunc(c.columns, func(col column) bool { return !slices.Contains(logged, col) })
	isBack := !c.last.known[version] && countVersions(c.last.records)[version] > 0
	return c.load.reloads || hasNewColumn || isBack
}

// hasNewForm reports whether a version has got values, with no write, that none of its earlier records has.
func (c *comparison) hasNewForm(r row) bool {
	earlier := where(c.last.records, func(loaded record) bool { return loaded.version() == r.version })
	hasLostField := func(loaded record) bool {
		return slices.ContainsFunc(sortedKeys(loaded), func(name string) bool { return loaded[name] != "" && c.describe(r)[name] == "" })
	}
	// To a repair, a field that an API no longer sends has become null.
	if c.source.untyped && c.load.repairs && slices.ContainsFunc(earlier, hasLostField) {
		return true
	}
	return r.rewrites > 0 && !slices.ContainsFunc(earlier, func(loaded record) bool { return c.difference(r, loaded) == "" })
}

// sharesCursorWithLoadedVersion reports whether a write left a key's cursor as it was. Where only a cursor
// tells versions apart, that is no new version to append. An id that is given out again is.
func (c *comparison) sharesCursorWithLoadedVersion(r row) bool {
	if c.source.lookback == nil || c.load.reloads {
		return false
	}
	cursor, _ := findColumn(c.source.columns, c.cursor)
	return slices.ContainsFunc(c.got, func(got record) bool {
		isOtherForm := got.version() != r.version || r.rewrites > 0
		loaded := c.versions[got.version()]
		isSameRow := loaded.origin == r.origin || cursor.kind.isTime() && c.mergesInto(r, got)
		return isOtherForm && isSameRow && c.cursorOf(loaded) == c.cursorOf(r)
	})
}

// mergesInto reports whether a row has a record's key and cursor value, by which a merge knows a version.
func (c *comparison) mergesInto(r row, loaded record) bool {
	old := c.versions[loaded.version()]
	return c.key != "" && old.cells[c.key].text == r.cells[c.key].text && c.cursorOf(old) == c.cursorOf(r)
}

func (c *comparison) cursorOf(r row) string { return canonical(r.cells[c.cursor].text, timestamp) }

func (c *comparison) checkHistoryIsKept() {
	if keepsVersions(c.mode) || keepsVersions(c.last.settings.mode) {
		c.checkVersionsAreKept()
		return
	}
	if c.mode == upsert {
		c.checkSoftDeletesAreKept()
		return
	}
	found := countVersions(c.got)
	before := countVersions(c.last.records)
	for _, was := range live(c.last.records) {
		isCorrected := c.load.repairs && slices.ContainsFunc(c.want, func(r row) bool { return c.mergesInto(r, was) })
		if found[was.version()] < before[was.version()] && !isCorrected {
			fail(lostHistory, "%s is gone", was)
		}
	}
}

func (c *comparison) checkSoftDeletesAreKept() {
	if !c.soft || c.last.settings.mode != upsert {
		return
	}
	key := c.keyColumn()
	for _, was := range c.last.records {
		value := canonical(was[c.last.key], key.kind)
		isInSource := slices.ContainsFunc(c.source.rows, func(r row) bool { return c.value(r, key) == value })
		isKept := slices.ContainsFunc(c.got, func(got record) bool { return canonical(got[c.last.key], key.kind) == value })
		if !isInSource && !isKept {
			fail(lostHistory, "%s is gone, and should be marked as deleted", was)
		}
	}
}

// requireRow fails unless some record of the row's version has no difference from it.
func (c *comparison) requireRow(r row, difference func(row, record) string) {
	found := where(live(c.got), func(got record) bool { return got.version() == r.version })
	if len(found) == 0 {
		fail(missingRow, "%s", c.describe(r))
	}
	if !slices.ContainsFunc(found, func(got record) bool { return difference(r, got) == "" }) {
		fail(wrongValue, "%s, in %s", difference(r, found[0]), found[0])
	}
}

// difference says how a record differs from a row, or returns "". A column that the stream no longer has is history.
func (c *comparison) difference(r row, got record) string {
	return c.differenceIn(c.columns, r, got)
}

// differenceAsWritten leaves out the columns that came after the version, since an appended row is the history of its time.
func (c *comparison) differenceAsWritten(r row, got record) string {
	return c.differenceIn(where(c.columns, func(col column) bool { return col.since < r.version }), r, got)
}

func (c *comparison) differenceIn(columns []column, r row, got record) string {
	for _, col := range columns {
		if canonical(got[col.name], col.kind) != c.value(r, col) && !r.cells[col.id].mayNotFit {
			return fmt.Sprintf("%s should be %q", col.name, c.value(r, col))
		}
	}
	return ""
}

func (c *comparison) describe(r row) record {
	described := record{}
	for _, col := range c.columns {
		described[col.name] = c.value(r, col)
	}
	return described
}

// live leaves out the records of deletes, and the versions that a history has closed.
func live(records []record) []record {
	return where(records, func(r record) bool { return !r.isDeleted() && !r.isClosed() })
}

func countVersions(records []record) map[int]int {
	counts := map[int]int{}
	for _, r := range live(records) {
		counts[r.version()]++
	}
	return counts
}
