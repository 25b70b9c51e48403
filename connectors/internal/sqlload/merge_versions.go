package sqlload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// This file merges a stream that is read again into a table that keeps history.
//
// An appended table has no index, and its key may have a type that can get none.
// So each row is known by a fingerprint of the columns that identify it, and the
// incoming rows' fingerprints go into an indexed scratch table, the tally. Each
// statement then reads the user's table once, and looks its rows up in the tally.

// The columns of the tally. It also has, as [SerialColumn], one of the incoming rows.
const (
	tallyID       = Prefix + "id"
	tallyIncoming = Prefix + "incoming"
	tallyStored   = Prefix + "stored"
)

// identity returns the columns that tell a row which is read again from a new one,
// or nil if all rows are new.
func (s *stream) identity() []Column {
	var names []string
	switch {
	case !s.KeepHistory:
	case s.Dedup:
		names = s.key
	case s.Key != nil && s.Cursor != "":
		for _, field := range append(slices.Clip(s.Key), s.Cursor) {
			names = append(names, s.columnOf(field))
		}
	case s.claimsAtCommit():
		// The table may be a copy of the stream's, and only their values tell which rows it has.
		names = slices.DeleteFunc(Names(s.found.Columns), func(name string) bool { return name == MetaColumn })
	}
	var identity []Column
	for _, c := range s.columns {
		if slices.Contains(names, c.Name) {
			identity = append(identity, c)
		}
	}
	return identity
}

// claimsAtCommit reports whether an adopted table becomes the stream's only with
// its rows. Were it so after a failed load, the next would append them all again.
func (s *stream) claimsAtCommit() bool {
	return s.KeepHistory && !s.Dedup && s.found != nil && !s.owned
}

// createTally creates the empty tally, if the commit will need one.
func (s *stream) createTally(ctx context.Context) error {
	if s.incoming == nil || s.identity() == nil {
		return nil
	}
	w := s.w
	id := w.ColumnFor(protocol.Type{Kind: protocol.KindString}, 1)
	id.Name = tallyID
	s.tally = &Table{
		Columns: []Column{id},
		Keys:    []Key{{Name: Prefix + "key_" + newID(), Kind: KeyPrimary, Columns: []string{tallyID}}},
	}
	for _, name := range []string{SerialColumn, tallyIncoming, tallyStored} {
		c := w.ColumnFor(protocol.Type{Kind: protocol.KindInteger, Bits: 64}, 0)
		c.Name = name
		s.tally.Columns = append(s.tally.Columns, c)
	}
	return w.createScratch(ctx, s.tally, s.table.Schema, true)
}

// A versionMerge writes the SQL that compares the incoming rows with the table. In it, t is the
// table, r the incoming table and v the tally.
type versionMerge struct {
	s                      *stream
	tr                     Traits
	table, incoming, tally string
	// absent has the columns of fields that the source no longer sends. A merge neither compares nor clears them.
	absent map[string]bool
}

// newVersionMerge fills the tally from the incoming table.
func (s *stream) newVersionMerge(ctx context.Context) (versionMerge, error) {
	w := s.w
	m := versionMerge{s: s, tr: w.tr, table: w.tr.Ref(s.table.Name), incoming: w.tr.Ref(s.incoming.Name), tally: w.tr.Ref(s.tally.Name)}
	err := w.exec(ctx, fmt.Sprintf(
		"INSERT INTO %s (%s) SELECT %s, max(%s), count(*), 0 FROM (SELECT %s AS %[3]s, r.%[4]s FROM %[6]s AS r) AS s GROUP BY %[3]s",
		m.tally, m.tr.List(Names(s.tally.Columns)), tallyID, SerialColumn, m.id("r"), m.incoming))
	return m, err
}

// id returns the fingerprint of a row's identity. A value that did not fit its
// column is NULL there, so such a row is also known by its notes.
func (m versionMerge) id(alias string) string {
	var values []Expression
	var nulls []string
	for _, c := range m.s.identity() {
		value := alias + "." + m.tr.Quote(c.Name)
		values = append(values, Expression{value, c.Type})
		nulls = append(nulls, "WHEN "+value+" IS NULL THEN 1")
	}
	meta := alias + "." + MetaColumn
	note := fmt.Sprintf(m.tr.KeyNote, meta)
	if m.tr.RoundsDecimals {
		values = append(values, Expression{note, anyText})
	}
	if !m.s.Dedup {
		note = fmt.Sprintf(`CASE WHEN concat(%s, '') LIKE '%%"original"%%' THEN concat(%[1]s, '') END`, meta)
	}
	note = fmt.Sprintf("CASE WHEN CASE %s END = 1 THEN %s END", strings.Join(nulls, " "), note)
	return m.tr.Fingerprint(append(values, Expression{note, anyText}))
}

// joined returns a table, under an alias, with each row joined to its line of the tally.
func (m versionMerge) joined(table, alias string) string {
	return fmt.Sprintf("%s AS %s JOIN %s AS v ON v.%s = %s", table, alias, m.tally, tallyID, m.id(alias))
}

// values returns the stream's columns of a table, named by position.
func (m versionMerge) values(alias string) string {
	values := make([]string, len(m.s.columns))
	for i, c := range m.s.columns {
		values[i] = alias + "." + m.tr.Quote(c.Name) + " AS " + valueAlias(i)
	}
	return strings.Join(values, ", ")
}

// insert returns the statement that appends some incoming rows in the order of their arrival.
func (m versionMerge) insert(from, condition string) string {
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s WHERE %s ORDER BY r.%s",
		m.table, m.tr.List(Names(m.s.columns)), m.values("r"), from, condition, SerialColumn)
}

// appendVersions adds the incoming versions that the table lacks, and fills the new columns of those that it has.
func (s *stream) appendVersions(ctx context.Context) error {
	return s.w.inBulk(ctx, func() error {
		m, err := s.newVersionMerge(ctx)
		if err != nil {
			return err
		}
		if err := s.w.exec(ctx, m.countStored()); err != nil {
			return err
		}
		if !s.Corrects {
			m.absent, err = m.findAbsent(ctx)
			if err != nil {
				return err
			}
			if err := s.w.exec(ctx, m.discountOthers()); err != nil {
				return err
			}
		}
		steps := []struct{ condition, statement string }{
			{storedOnce, m.update()},
			{repeatedAndStored, m.tallyTwins()},
			{isTwin, m.fillTwins()},
			{repeatedAndStored, m.insertSurplus()},
			{notStored, m.insert(m.joined(m.incoming, "r"), notStored)},
		}
		for _, step := range steps {
			due, err := s.w.Query(ctx, "SELECT 1 FROM "+m.tally+" AS v WHERE "+step.condition+" LIMIT 1")
			if err != nil {
				return err
			}
			if len(due) == 0 {
				continue
			}
			if err := s.w.exec(ctx, step.statement); err != nil {
				return err
			}
		}
		return nil
	})
}

// findAbsent returns the columns in which no incoming row has a value, if the stream's schema is learnt.
// Such a schema keeps a field that has gone, where a declared one would drop it.
func (m versionMerge) findAbsent(ctx context.Context) (map[string]bool, error) {
	if !slices.ContainsFunc(m.s.Columns, func(c protocol.Column) bool { return c.Type.Learnt }) {
		return nil, nil
	}
	columns := m.s.columns[:len(m.s.Columns)]
	counts := make([]string, len(columns))
	for i, c := range columns {
		counts[i] = "count(" + m.tr.Quote(c.Name) + ")"
	}
	rows, err := m.s.w.Query(ctx, "SELECT "+strings.Join(counts, ", ")+" FROM "+m.incoming)
	if err != nil {
		return nil, err
	}
	absent := map[string]bool{}
	for i, c := range columns {
		if rows[0][i] == "0" {
			absent[c.Name] = true
		}
	}
	return absent, nil
}

// What the tally may say of a version.
const (
	notStored         = "v." + tallyStored + " = 0"
	storedOnce        = "v." + tallyStored + " = 1 AND v." + tallyIncoming + " = 1"
	repeatedAndStored = "v." + tallyStored + " > 0 AND v." + tallyStored + " + v." + tallyIncoming + " > 2"
	// isTwin marks the lines that [versionMerge.tallyTwins] adds.
	isTwin = "v." + tallyIncoming + " = 0"
)

// countStored returns the statement that tallies the table's rows.
func (m versionMerge) countStored() string {
	stored := fmt.Sprintf("SELECT v.%s, count(*) AS n FROM %s GROUP BY v.%[1]s", tallyID, m.joined(m.table, "u"))
	return fmt.Sprintf(m.tr.Update, m.tally, stored, "t."+tallyID+" = s."+tallyID, tallyStored+" = s.n")
}

// discountOthers returns the statement that counts a version as not stored if the one row with its key and
// cursor has a value that it lacks. That row is an earlier version, which an update would erase.
func (m versionMerge) discountOthers() string {
	var stored, incoming []Expression
	for _, c := range m.s.columns {
		u, r := "u."+m.tr.Quote(c.Name), "r."+m.tr.Quote(c.Name)
		if m.absent[c.Name] {
			continue
		}
		compared := u + " IS NOT NULL"
		if c.Name == MetaColumn {
			if len(m.s.kept())+len(m.absent) > 0 { // notes name their fields, so they differ once one is dropped or renamed
				continue
			}
			compared += " AND " + r + " IS NOT NULL" // a value that was flagged may fit its column by now
		}
		stored = append(stored, Expression{fmt.Sprintf("CASE WHEN %s THEN %s END", compared, u), c.Type})
		incoming = append(incoming, Expression{fmt.Sprintf("CASE WHEN %s THEN %s END", compared, r), c.Type})
	}
	others := fmt.Sprintf("SELECT v.%s FROM %s JOIN %s AS r ON r.%s = v.%[4]s WHERE %s AND %s <> %s GROUP BY v.%[1]s",
		tallyID, m.joined(m.table, "u"), m.incoming, SerialColumn, storedOnce, m.tr.Fingerprint(stored), m.tr.Fingerprint(incoming))
	return fmt.Sprintf(m.tr.Update, m.tally, others, "t."+tallyID+" = s."+tallyID, tallyStored+" = 0")
}

// update returns the statement for versions that came once and are stored once.
func (m versionMerge) update() string { return m.updateBy(m.id("t"), storedOnce) }

// updateBy returns the statement that gives a stored row the values of the incoming row on its line of the tally.
// It joins the tally itself, since a subquery would hide its index from MariaDB.
func (m versionMerge) updateBy(id, lines string) string {
	var assignments []string
	for _, c := range m.s.columns {
		if !m.absent[c.Name] {
			assignments = append(assignments, m.tr.UpdateQualifier+m.tr.Quote(c.Name)+" = r."+m.tr.Quote(c.Name))
		}
	}
	tables := fmt.Sprintf("%s AS v JOIN %s AS r ON r.%s = v.%[3]s", m.tally, m.incoming, SerialColumn)
	condition := fmt.Sprintf("v.%s = %s AND %s", tallyID, id, lines)
	return fmt.Sprintf(m.tr.UpdateFrom, m.table, tables, condition, strings.Join(assignments, ", "))
}

// markAbsent marks as deleted the live rows of an upserted table whose keys are not in the incoming table.
func (s *stream) markAbsent(ctx context.Context) error {
	w := s.w
	column := s.table.Column(s.columnOf(protocol.FieldCDCDeletedAt))
	now, err := w.nowAs(column)
	if err != nil {
		return err
	}
	deletedAt := w.tr.Quote(column.Name)
	markLive := fmt.Sprintf("UPDATE %s AS t SET %s = %s WHERE %[2]s IS NULL", w.tr.Ref(s.table.Name), deletedAt, w.tr.Param(1))
	if s.incoming == nil {
		return w.exec(ctx, markLive, now)
	}
	return w.inBulk(ctx, func() error {
		m, err := s.newVersionMerge(ctx)
		if err != nil {
			return err
		}
		isIncoming := fmt.Sprintf("EXISTS (SELECT 1 FROM %s AS v WHERE v.%s = %s)", m.tally, tallyID, m.id("t"))
		return w.exec(ctx, markLive+" AND NOT "+isIncoming, now)
	})
}

// nowAs returns the present time as the text of a value for the column.
func (s *session) nowAs(column *Column) (string, error) {
	c := newConverter(s.tr)
	c.in = now()
	reading := readingOf(column.Type, protocol.Type{Kind: protocol.KindTimestampTZ})
	if c.convert(&reading) == row.Unfit {
		return "", protocol.Configf("column %q has type %s, which cannot hold the time of a delete", column.Name, column.SQL).
			WithHint("rename that column, and the next run adds one that can")
	}
	if s.tr.AppendText != nil {
		return string(s.tr.AppendText(nil, &c.out)), nil
	}
	return string(c.out.AppendText(nil)), nil
}

// checkHistory refuses to upsert into a table whose old versions are to be kept.
func (s *stream) checkHistory(ctx context.Context) error {
	if !s.KeepHistory || !s.Dedup || s.found == nil {
		return nil
	}
	old, err := s.oldVersions(ctx)
	if err != nil || old == 0 {
		return err
	}
	return protocol.CodeHistoryAtRisk.Refusef("table %q has %s beyond the first of each key (%s), which an upsert would remove", s.table.Name, plural.Count(old, "row"), strings.Join(s.key, ", ")).
		WithHint(`to keep them, use mode append, or write to another name with "as"`)
}
