package sqlload

import (
	"fmt"
	"strings"
)

// The columns of the table of changes. It also has, as [SerialColumn], the incoming row.
const (
	// changePlace counts a key's changes from 1. It is 0 for a row that only amends the current version.
	changePlace = Prefix + "place"
	// changeStart is when the change took effect, and changeEnd when the key's next one did. Both are in Unix microseconds.
	changeStart = Prefix + "start"
	changeEnd   = Prefix + "end"
)

// What an incoming row means to its key.
const (
	verdictSame   = "0"
	verdictAmends = "1"
	verdictChange = "2"
)

// A group is the incoming rows that some statements apply. Keys with a NULL part go apart, as they do in a merge.
type group struct {
	*versioner
	where    string
	nullKeys bool
}

func (v *versioner) groups(where string) []group {
	if !v.needs.nullKeys {
		return []group{{v, where, false}}
	}
	return []group{{v, where + " AND NOT " + v.hasNullKey("s"), false}, {v, where + " AND " + v.hasNullKey("s"), true}}
}

func (v *versioner) hasNullKey(alias string) string {
	return "(" + join(v.key, " OR ", func(name string) string { return alias + "." + v.tr.Quote(name) + " IS NULL" }) + ")"
}

func (v *versioner) incomingAs(alias string) string {
	return v.tr.Ref(v.incoming.Name) + " AS " + alias
}

// byNote reports whether rows with one key are told apart by the "key" in their notes.
func (g group) byNote() bool { return g.nullKeys || g.tr.RoundsDecimals }

func (g group) keyNote(alias string) string { return fmt.Sprintf(g.tr.KeyNote, alias+"."+MetaColumn) }

// identity returns the list of what tells the key of s from others.
func (g group) identity() string {
	list := join(g.key, ", ", func(name string) string { return "s." + g.tr.Quote(name) })
	if g.byNote() {
		list += ", " + g.keyNote("s")
	}
	return list
}

// match returns the condition that s has the key of the row with another alias.
func (g group) match(other string) string {
	format := "%s = %s"
	var parts []string
	if g.nullKeys {
		format, parts = g.tr.Same, []string{g.hasNullKey(other)}
	}
	for _, name := range g.key {
		parts = append(parts, fmt.Sprintf(format, other+"."+g.tr.Quote(name), "s."+g.tr.Quote(name)))
	}
	if g.byNote() {
		parts = append(parts, g.keyNote(other)+" = "+g.keyNote("s"))
	}
	return strings.Join(parts, " AND ")
}

// isCurrent returns the condition that a row of the table is the current version of the key of s.
func (g group) isCurrent(alias string) string {
	return g.match(alias) + " AND " + alias + "." + validTo + " IS NULL"
}

// hasOp returns the condition that an incoming row has one of the ops.
func hasOp(alias string, ops ...string) string {
	return fmt.Sprintf("(coalesce(%s.%s, '') IN ('%s'))", alias, opColumn, strings.Join(ops, "', '"))
}

func isDelete(alias string) string { return hasOp(alias, opDelete, opDeleteInNewRun) }

// setIncoming returns the statement that sets a column of some incoming rows. The query gives their serial numbers and, as kept, the values.
func (v *versioner) setIncoming(column, query string) string {
	return fmt.Sprintf(v.tr.Update, v.tr.Ref(v.incoming.Name), query, "t."+SerialColumn+" = s."+SerialColumn, column+" = s.kept")
}

// candidates returns a query for the incoming rows that may be versions: the serial number of each, that
// of the one before it with its key, and an id for that key.
//
// In a log those are all rows, but for a delete whose key is back at that very time. Elsewhere it is the last of each key,
// since rows that share a key would otherwise take turns as its version whenever they are read again.
func (g group) candidates() string {
	if !g.Logged {
		return fmt.Sprintf("SELECT max(s.%s) AS %[1]s FROM %s WHERE %s GROUP BY %s", SerialColumn, g.incomingAs("s"), g.where, g.identity())
	}
	all := fmt.Sprintf(`SELECT s.%s, s.%s, s.%s, dense_rank() OVER (ORDER BY %s) AS id,
		lead(s.%[3]s) OVER (PARTITION BY %[4]s ORDER BY s.%[1]s) AS next_time FROM %[5]s WHERE %[6]s`,
		SerialColumn, opColumn, timeColumn, g.identity(), g.incomingAs("s"), g.where)
	return fmt.Sprintf(`SELECT %s, id, lag(%[1]s) OVER (PARTITION BY id ORDER BY %[1]s) AS previous FROM (%s) AS a
		WHERE NOT (%s) OR next_time IS NULL OR next_time > %s`, SerialColumn, all, isDelete("a"), timeColumn)
}

// verdicts returns a query for what each candidate means. It also has free, the first time that no stored span of its key needs.
func (g group) verdicts(hasRows bool) string {
	from := fmt.Sprintf("(%s) AS b JOIN %s ON s.%s = b.%[3]s", g.candidates(), g.incomingAs("s"), SerialColumn)
	id, at := "s."+SerialColumn, "s."+timeColumn
	var cases []string
	if g.Logged {
		from += fmt.Sprintf(" LEFT JOIN %s ON p.%s = b.previous", g.incomingAs("p"), SerialColumn)
		id, at = "b.id", "s."+earliestColumn
		cases = append(cases, fmt.Sprintf("WHEN b.previous IS NOT NULL THEN CASE WHEN %s AND %s OR NOT (%[1]s) AND NOT (%[2]s) AND %s THEN %s ELSE %s END",
			isDelete("s"), isDelete("p"), g.equals("p"), verdictSame, verdictChange))
	}
	if !hasRows {
		cases = append(cases, "WHEN "+isDelete("s")+" THEN "+verdictSame)
		return fmt.Sprintf("SELECT s.%s, %s AS id, %s AS said, 0 AS free, CASE %s ELSE %s END AS verdict FROM %s",
			SerialColumn, id, at, strings.Join(cases, " "), verdictChange, from)
	}
	from += fmt.Sprintf(" LEFT JOIN %s AS t ON %s", g.target, g.isCurrent("t"))
	cases = append(cases,
		fmt.Sprintf("WHEN t.%s IS NULL THEN CASE WHEN %s THEN %s ELSE %s END", validFrom, isDelete("s"), verdictSame, verdictChange),
		"WHEN "+isDelete("s")+" THEN "+verdictChange,
		"WHEN "+g.equals("t")+" THEN "+verdictSame,
		"WHEN "+g.amends()+" THEN "+verdictAmends)
	lastEnd := fmt.Sprintf("(SELECT %s FROM %s AS u WHERE %s AND u.%s IS NOT NULL ORDER BY u.%[4]s DESC LIMIT 1)", g.micros("u."+validTo), g.target, g.match("u"), validTo)
	free := fmt.Sprintf("coalesce(%s + 1, %s, 0)", g.micros("t."+validFrom), lastEnd)
	// Should someone have given a key two current versions, a new one takes the place of both.
	return fmt.Sprintf(`SELECT s.%s, max(%s) AS id, max(%s) AS said, max(%s) AS free,
		CASE WHEN count(*) > 1 THEN %s ELSE max(CASE %s ELSE %[5]s END) END AS verdict FROM %[7]s GROUP BY s.%[1]s`,
		SerialColumn, id, at, free, verdictChange, strings.Join(cases, " "), from)
}

// findChanges returns the statement that fills the table of changes.
//
// A log's time is raised as far as the key's earlier spans need. A cursor's is taken only if it is past those and
// not in the future. Otherwise the cursor says nothing of this change, which is dated by the commit that found it.
func (g group) findChanges(hasRows bool) string {
	insert := fmt.Sprintf("INSERT INTO %s (%s) SELECT %s, ", g.tr.Ref(g.changes.Name), g.tr.List(Names(g.changes.Columns)), SerialColumn)
	verdicts := fmt.Sprintf("(%s) AS d WHERE verdict <> %s", g.verdicts(hasRows), verdictSame)
	if !g.Logged {
		return insert + fmt.Sprintf("CASE verdict WHEN %s THEN 0 ELSE 1 END, CASE WHEN said BETWEEN free AND %s THEN said ELSE %s END, NULL FROM %s",
			verdictAmends, g.now, greater(g.now, "free"), verdicts)
	}
	const inTurn = "OVER (PARTITION BY id, verdict ORDER BY " + SerialColumn + ")"
	placed := fmt.Sprintf("SELECT d.*, row_number() %s AS place FROM %s", inTurn, verdicts)
	start := greater("said", "free + place - 1")
	return insert + fmt.Sprintf("CASE verdict WHEN %s THEN 0 ELSE place END, %s, lead(%[2]s) %s FROM (%s) AS e", verdictAmends, start, inTurn, placed)
}

// changed returns the incoming rows, each joined to its change, and a WHERE clause to which more can be added.
func (g group) changed() string {
	return fmt.Sprintf("%s AS c JOIN %s ON s.%s = c.%[3]s WHERE %s", g.tr.Ref(g.changes.Name), g.incomingAs("s"), SerialColumn, g.where)
}

// updateCurrent returns the statements that amend or close the current versions.
func (g group) updateCurrent() (statements []string) {
	update := func(place int, assignments string) string {
		rows := fmt.Sprintf("SELECT s.*, c.%s FROM %s AND c.%s = %d", changeStart, g.changed(), changePlace, place)
		return fmt.Sprintf(g.tr.Update, g.target, rows, g.isCurrent("t"), assignments)
	}
	if g.amendable() != nil {
		statements = append(statements, update(0, g.amendment()))
	}
	return append(statements, update(1, validTo+" = "+g.instant("s."+changeStart)))
}

func (g group) insertVersions() string {
	values := join(g.columns, ", ", func(c Column) string { return "s." + g.tr.Quote(c.Name) })
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %s, %s, %s FROM %s AND c.%s > 0 AND NOT (%s)", g.target, g.tr.List(Names(g.filled())),
		values, g.instant("c."+changeStart), g.instant("c."+changeEnd), g.changed(), changePlace, isDelete("s"))
}

// greater is for two values that are not NULL. SQLite has no greatest.
func greater(a, b string) string {
	return fmt.Sprintf("CASE WHEN %s > %s THEN %[1]s ELSE %[2]s END", a, b)
}
