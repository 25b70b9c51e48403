package sqlload

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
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

// finishVersions is [stream.finish] for a history.
func (s *stream) finishVersions(ctx context.Context) error {
	if s.incoming != nil {
		if err := s.readyIncomingVersions(ctx); err != nil {
			return err
		}
	}
	if !s.Replace {
		return nil
	}
	if err := s.indexVersions(ctx, s.replacement); err != nil {
		return err
	}
	s.replacedHistory = s.newHistoryRecord()
	return s.newVersioner(s.replacedHistory).apply(ctx)
}

// readyIncomingVersions creates the table of changes, and the index by which [versioner.closeAbsent] looks keys up.
func (s *stream) readyIncomingVersions(ctx context.Context) error {
	w := s.w
	s.changes = &Table{Keys: []Key{{Name: Prefix + "key_" + newID(), Kind: KeyPrimary, Columns: []string{SerialColumn}}}}
	for _, name := range []string{SerialColumn, changePlace, changeStart, changeEnd} {
		s.changes.Columns = append(s.changes.Columns, w.namedColumn(name, bigInteger, 0))
	}
	if err := w.createScratch(ctx, s.changes, s.table.Schema, true); err != nil {
		return err
	}
	closesAbsent := s.needs.truncates || s.isWholeRead() && !s.Replace
	joinsByHash := w.tr.StartBulk != ""
	if !closesAbsent || joinsByHash {
		return nil
	}
	return w.alter(ctx, func() error {
		return w.AddKey(ctx, s.incoming, Key{Name: Prefix + "key_" + newID(), Kind: KeyIndex, Columns: s.key})
	})
}

// takeStagedVersions makes a stage's rows the incoming ones.
func (s *stream) takeStagedVersions(ctx context.Context, stage *Table) (err error) {
	s.needs.nullKeys, err = s.w.anyRow(ctx, []*Table{stage}, s.keyHasNull())
	if err != nil {
		return err
	}
	if err := s.createIncoming(ctx); err != nil {
		return err
	}
	if err := s.w.copyColumns(ctx, stage, s.incoming, s.incoming.Columns); err != nil {
		return err
	}
	return s.advance(intoIncoming)
}

// publishVersions is [stream.publish] for a history that is not replaced.
func (s *stream) publishVersions(ctx context.Context) error {
	v := s.newVersioner(s.advancedHistoryRecord())
	if s.entry.History.Key == nil {
		if err := v.startSpans(ctx); err != nil {
			return err
		}
	}
	if err := v.findGoneFields(ctx); err != nil {
		return err
	}
	if err := v.apply(ctx); err != nil {
		return err
	}
	return s.saveHistoryRecord(ctx, v.record.afterCommit(s))
}

// A versioner writes the SQL of one commit. In it, t is the table, s an incoming row and c that row's change.
// Only [versioner.closeAbsent] reads more of the table than the current versions of the incoming keys.
type versioner struct {
	*stream
	tr     Traits
	record historyRecord
	target string
	// now is the time of the commit, in Unix microseconds.
	now string
}

func (s *stream) newVersioner(record historyRecord) *versioner {
	now := strconv.FormatInt(time.Now().UnixMicro(), 10)
	return &versioner{stream: s, tr: s.w.tr, record: record, target: s.w.tr.Ref(s.into().Name), now: now}
}

func (v *versioner) micros(timestamp string) string { return fmt.Sprintf(v.tr.Micros, timestamp) }
func (v *versioner) instant(micros string) string   { return fmt.Sprintf(v.tr.Instant, micros) }

// greater is for two values that are not NULL. SQLite has no greatest.
func greater(a, b string) string {
	return fmt.Sprintf("CASE WHEN %s > %s THEN %[1]s ELSE %[2]s END", a, b)
}

// apply gives the table the outcome of taking the incoming rows one by one.
func (v *versioner) apply(ctx context.Context) error {
	if err := v.w.begin(ctx); err != nil {
		return err
	}
	if v.incoming == nil && v.isWholeRead() {
		return v.w.exec(ctx, v.closeAll(v.now))
	}
	if v.incoming == nil {
		return nil
	}
	if err := v.w.Analyze(ctx, v.incoming, append(slices.Clip(v.key), opColumn), true); err != nil {
		return err
	}
	// Each run of rows between two truncates is applied by itself.
	var truncates [][]string
	if v.needs.truncates {
		var err error
		truncates, err = v.w.Query(ctx, fmt.Sprintf("SELECT %s, coalesce(%s, %s) FROM %s WHERE %s = '%s' ORDER BY 1",
			SerialColumn, timeColumn, v.now, v.tr.Ref(v.incoming.Name), opColumn, opTruncate))
		if err != nil {
			return err
		}
	}
	next := run{after: "0"}
	for _, truncate := range truncates {
		next.before = truncate[0]
		if err := v.applyRun(ctx, next); err != nil {
			return err
		}
		next = run{after: truncate[0], emptiedAt: truncate[1]}
	}
	if err := v.applyRun(ctx, next); err != nil || !v.isWholeRead() || v.Replace {
		return err
	}
	return v.closeAbsent(ctx, v.now, "1 = 1")
}

// A run is the incoming rows between two serial numbers. before is empty for the last one.
type run struct {
	after, before string
	// emptiedAt is the time of the truncate that it follows, if any.
	emptiedAt string
}

func (r run) condition() string {
	condition := "s." + SerialColumn + " > " + r.after
	if r.before != "" {
		condition += " AND s." + SerialColumn + " < " + r.before
	}
	return condition
}

func (v *versioner) applyRun(ctx context.Context, r run) error {
	if r.emptiedAt != "" {
		// A row that is back at the very time of the truncate was never gone, as when a table is copied again.
		isBack := r.condition()
		if v.Logged {
			isBack += " AND s." + timeColumn + " <= " + r.emptiedAt
		}
		if err := v.closeAbsent(ctx, r.emptiedAt, isBack); err != nil {
			return err
		}
	}
	hasRows, err := v.w.anyRow(ctx, []*Table{v.into()}, "1 = 1")
	if err != nil {
		return err
	}
	var statements []string
	for _, g := range v.groups(r.condition()) {
		statements = append(statements, g.restoreUnchanged()...)
		statements = append(statements, g.findChanges(hasRows))
		if hasRows {
			statements = append(statements, g.updateCurrent()...)
		}
		statements = append(statements, g.insertVersions())
	}
	return v.execAll(ctx, statements, v.isWholeRead())
}

// execAll runs statements. inBulk says that they join whole tables.
func (v *versioner) execAll(ctx context.Context, statements []string, inBulk bool) error {
	execEach := func() error {
		for _, statement := range statements {
			if err := v.w.exec(ctx, statement); err != nil {
				return err
			}
		}
		return nil
	}
	if inBulk {
		return v.w.inBulk(ctx, execEach)
	}
	return execEach()
}

// closeAll returns the statement that closes every current version. More conditions may follow it.
func (v *versioner) closeAll(at string) string {
	end := v.instant(greater(at, v.micros(validFrom)+" + 1"))
	return fmt.Sprintf("UPDATE %s AS t SET %s = %s WHERE %[2]s IS NULL", v.target, validTo, end)
}

// closeAbsent closes the current versions whose keys no incoming row has that meets the condition.
func (v *versioner) closeAbsent(ctx context.Context, at, condition string) error {
	statement := v.closeAll(at)
	for _, g := range v.groups(condition) {
		statement += fmt.Sprintf(" AND NOT EXISTS (SELECT 1 FROM %s WHERE %s AND %s)", g.incomingAs("s"), g.match("t"), g.where)
	}
	return v.execAll(ctx, []string{statement}, true)
}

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

func isDelete(alias string) string {
	return fmt.Sprintf("coalesce(%s.%s, '') = '%s'", alias, opColumn, opDelete)
}

// restoreUnchanged returns the statements that give incoming rows the values which a log has left out.
// Each comes from the key's last incoming row that has it, or else from its current version.
func (g group) restoreUnchanged() (statements []string) {
	var unchanged []string
	for i, c := range g.columns {
		if g.needs.keeps == nil || !g.needs.keeps[i] {
			continue
		}
		name := g.tr.Quote(c.Name)
		value := "u." + name
		if c.Name == MetaColumn { // the last column: notes are carried on for the original of such a value
			value = fmt.Sprintf("CASE WHEN %s THEN %s END", g.hasNoteOn("u", unchanged), value)
		}
		unchanged = append(unchanged, c.Name)
		lacks := fmt.Sprintf("substr(s.%s, %d, 1) = '1'", keepColumn, i+1)
		stored := fmt.Sprintf("SELECT s.%s, %s AS kept FROM %s JOIN %s AS u ON %s WHERE %s AND %s",
			SerialColumn, value, g.incomingAs("s"), g.target, g.isCurrent("u"), g.where, lacks)
		// The rows that lack the value have the count of the last one that has it, which is the first with that count.
		counted := fmt.Sprintf(`SELECT s.%s, dense_rank() OVER (ORDER BY %s) AS id,
			count(CASE WHEN %s THEN NULL ELSE 1 END) OVER (PARTITION BY %[2]s ORDER BY s.%[1]s ROWS UNBOUNDED PRECEDING) AS n FROM %[4]s WHERE %[5]s`,
			SerialColumn, g.identity(), lacks, g.incomingAs("s"), g.where)
		traced := fmt.Sprintf("SELECT %s, first_value(%[1]s) OVER (PARTITION BY id, n ORDER BY %[1]s) AS origin FROM (%s) AS a WHERE n > 0", SerialColumn, counted)
		earlier := fmt.Sprintf("SELECT b.%s, %s AS kept FROM (%s) AS b JOIN %s ON u.%[1]s = b.origin WHERE b.origin <> b.%[1]s",
			SerialColumn, value, traced, g.incomingAs("u"))
		for _, query := range []string{stored, earlier} {
			statements = append(statements, fmt.Sprintf(g.tr.Update, g.tr.Ref(g.incoming.Name), query, "t."+SerialColumn+" = s."+SerialColumn, name+" = s.kept"))
		}
	}
	return statements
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
