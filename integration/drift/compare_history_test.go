package drift

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/lighterdata/lighter/protocol"
)

const (
	validFrom = "_lighter_valid_from"
	validTo   = "_lighter_valid_to"
)

// checkHistory requires the current versions of an upsert, sound spans, and no version that is not a change.
func (c *comparison) checkHistory(startsAfresh bool) {
	if startsAfresh && !c.load.overtaken {
		c.checkCopyIsAdded(nil)
	} else {
		c.checkUpsert()
	}
	key := c.keyColumn()
	byKey := map[string][]record{}
	for _, got := range c.got {
		value := canonical(got[key.name], key.kind)
		byKey[value] = append(byKey[value], got)
	}
	for _, value := range sortedKeys(byKey) {
		versions := byKey[value]
		slices.SortFunc(versions, func(a, b record) int { return a.time(validFrom).Compare(b.time(validFrom)) })
		for i, version := range versions {
			if version.isClosed() && !version.time(validTo).After(version.time(validFrom)) {
				fail(wrongSpan, "%s has no length", version)
			}
			if i > 0 {
				c.checkSuccession(versions[i-1], version)
			}
		}
	}
}

func (r record) isClosed() bool { return r[validTo] != "" }

func (r record) time(column string) time.Time {
	moment, isTime := parseTime(r[column])
	if !isTime {
		fail(wrongSpan, "%s has no time in %s", r, column)
	}
	return moment
}

// unknownFields returns those that are flagged because the source could not give their values.
func (r record) unknownFields() (fields []string) {
	var meta protocol.RecordMeta
	_ = json.Unmarshal([]byte(r["_lighter_meta"]), &meta) // a clean row has none
	for _, change := range meta.Changes {
		if change.Reason == protocol.ReasonSourceRetrieval {
			fields = append(fields, change.Field)
		}
	}
	return fields
}

// checkSuccession judges two versions of one key that follow each other.
func (c *comparison) checkSuccession(earlier, later record) {
	if !earlier.isClosed() || earlier.time(validTo).After(later.time(validFrom)) {
		fail(wrongSpan, "%s overlaps %s", earlier, later)
	}
	isNew := !slices.ContainsFunc(c.last.records, func(was record) bool { return c.isSameSpan(was, later) })
	isUnbroken := earlier.time(validTo).Equal(later.time(validFrom))
	if !isNew || !isUnbroken || earlier.version() != later.version() || c.load.repairs {
		return
	}
	isKnownNow := func(field string) bool { return !slices.Contains(later.unknownFields(), field) }
	if slices.ContainsFunc(earlier.unknownFields(), isKnownNow) { // a copy has brought a value that the log lacked
		return
	}
	// With no write, a row changes only where a column that it had gets other values.
	for _, col := range c.columns {
		was, is := canonical(earlier[col.name], col.kind), canonical(later[col.name], col.kind)
		isOldColumn := slices.ContainsFunc(c.last.settings.output(c.last.columns), func(old column) bool { return old.name == col.name })
		// A flagged value is null in both, but its original is spelled by the column's type.
		isRetyped := slices.ContainsFunc(c.last.columns, func(old column) bool { return old.id == col.id && old.kind != col.kind })
		isRespelt := isRetyped && earlier["_lighter_meta"] != later["_lighter_meta"]
		if isRespelt || was != is && (was != "" || isOldColumn) {
			return
		}
	}
	fail(repeatedRow, "%s is no change from %s", later, earlier)
}

func (c *comparison) isSameSpan(a, b record) bool {
	return a.version() == b.version() && a[validFrom] != "" && b[validFrom] != "" && a.time(validFrom).Equal(b.time(validFrom))
}

// checkVersionsAreKept requires each earlier version with its start, and a closed one also with its end and its values.
func (c *comparison) checkVersionsAreKept() {
	for _, was := range c.last.records {
		isKept := slices.ContainsFunc(c.got, func(got record) bool {
			switch {
			case was[validFrom] == "": // it was loaded in another mode
				return was.version() == got.version()
			case !was.isClosed():
				return c.isSameSpan(was, got)
			}
			hasOtherValue := func(col column) bool { return !c.isKeptValue(col, was[col.name], got[col.name]) }
			return c.isSameSpan(was, got) && got[validTo] == was[validTo] && !slices.ContainsFunc(c.columns, hasOtherValue)
		})
		if !isKept {
			fail(lostHistory, "%s is gone or rewritten", was)
		}
	}
}

// isKeptValue compares under the column's earlier type too, since a number that became text loses its padding.
func (c *comparison) isKeptValue(col column, was, is string) bool {
	earlier, _ := findColumn(c.last.columns, col.id)
	return canonical(was, col.kind) == canonical(is, col.kind) || canonical(was, earlier.kind) == canonical(is, earlier.kind)
}
