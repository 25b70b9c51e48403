package sqlload

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

// The values of the opColumn.
const (
	opDelete   = "D"
	opTruncate = "T"
	// opCopy is a row of a history that is [protocol.RecordMeta.Copied].
	opCopy = "C"
	// opMoved is one that has got another key. The row before it deletes the old key.
	opMoved = "M"
	// opDeleteInNewRun is such a delete, with which a [run] starts.
	opDeleteInNewRun = "R"
	// opBeforeDrop is a row of a history that has values for dropped columns.
	opBeforeDrop = "B"
)

// merge applies an upserted stream's incoming rows, with the outcome of applying them one by one.
func (s *stream) merge(ctx context.Context) error {
	w := s.w
	if s.incoming == nil {
		return nil
	}
	if err := w.begin(ctx); err != nil {
		return err
	}
	if err := w.Analyze(ctx, s.incoming, append(slices.Clip(s.key), opColumn), s.needs.keeps != nil); err != nil {
		return err
	}
	var truncates [][]string
	if s.needs.truncates {
		var err error
		truncates, err = w.Query(ctx, fmt.Sprintf("SELECT %s FROM %s WHERE %s = '%s' ORDER BY 1", SerialColumn, w.tr.Ref(s.incoming.Name), opColumn, opTruncate))
		if err != nil {
			return err
		}
	}
	table := w.tr.Ref(s.into().Name)
	var statements []string
	span := "1 = 1"
	for _, row := range truncates {
		if s.soft() {
			deletedAt := w.tr.Quote(s.columns[s.deletedAt()].Name)
			statements = append(statements, s.mergeSpan(span+" AND "+SerialColumn+" < "+row[0])...)
			statements = append(statements, fmt.Sprintf("UPDATE %s SET %s = (SELECT s.%[2]s FROM %s AS s WHERE %s = %s) WHERE %[2]s IS NULL",
				table, deletedAt, w.tr.Ref(s.incoming.Name), SerialColumn, row[0]))
		} else {
			statements = []string{"DELETE FROM " + table}
		}
		span = SerialColumn + " > " + row[0]
	}
	for _, statement := range append(statements, s.mergeSpan(span)...) {
		if err := w.exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// soft reports whether a delete only marks its row. A table that is overwritten keeps no deleted rows, and a history closes them.
func (s *stream) soft() bool {
	return !s.Versions && (s.w.options.Deletes == deletesSoft && s.Incremental || s.KeepHistory)
}

// deletedAt returns the position of the field that marks a deleted row, or -1.
func (s *stream) deletedAt() int {
	return slices.IndexFunc(s.Columns, func(c protocol.Column) bool { return c.Name == protocol.FieldCDCDeletedAt })
}

// mergeSpan returns the statements that apply the incoming rows for which span holds.
// Keys with a NULL part go apart, since no unique index and no = sees them as equal.
func (s *stream) mergeSpan(span string) []string {
	if !s.needs.nullKeys {
		return merger{s, s.w.tr, span, false}.statements()
	}
	hasNull := s.keyHasNull()
	return append(
		merger{s, s.w.tr, span + " AND NOT " + hasNull, false}.statements(),
		merger{s, s.w.tr, span + " AND " + hasNull, true}.statements()...)
}

// keyHasNull returns the condition that a part of a row's key is NULL.
func (s *stream) keyHasNull() string {
	return "(" + join(s.key, " OR ", func(name string) string { return s.w.tr.Quote(name) + " IS NULL" }) + ")"
}

// A merger writes the SQL that applies some rows of an incoming table. In it, t is the
// table and s has the last row of each key, with its columns named by position.
type merger struct {
	*stream
	tr       Traits
	where    string
	nullKeys bool
}

func valueAlias(i int) string { return Prefix + strconv.Itoa(i) }

// sourceAlias names the serial number of the last row that gave column i a value.
func sourceAlias(i int) string { return Prefix + "from_" + strconv.Itoa(i) }

func (m merger) keeps(i int) bool { return m.needs.keeps != nil && m.needs.keeps[i] }

func (m merger) isKey(i int) bool { return slices.Contains(m.key, m.columns[i].Name) }

// byNote reports whether rows with one key are told apart by the "key" in their notes.
func (m merger) byNote() bool {
	return m.nullKeys || m.tr.RoundsDecimals && !m.into().unique(m.key)
}

// identifies reports whether [merger.match] needs the column.
func (m merger) identifies(i int) bool {
	return m.isKey(i) || m.byNote() && m.columns[i].Name == MetaColumn
}

func (m merger) statements() (statements []string) {
	table, upserts := m.tr.Ref(m.into().Name), m.last(opColumn+" IS NULL", true)
	unique := m.into().unique(m.key)
	var values, assignments, excluded []string
	for i, c := range m.columns {
		name, value := m.tr.Quote(c.Name), "s."+valueAlias(i)
		values = append(values, value)
		if m.keeps(i) {
			value = fmt.Sprintf("CASE WHEN s.%s IS NULL THEN t.%s ELSE %s END", sourceAlias(i), name, value)
		}
		if !m.isKey(i) {
			assignments, excluded = append(assignments, name+" = "+value), append(excluded, name+" = excluded."+name)
		}
	}
	insert := fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM (%s) AS s WHERE ", table, m.tr.List(Names(m.columns)), strings.Join(values, ", "), upserts)

	if !unique && m.needs.keeps == nil { // the table may hold a key many times, and is left with it once
		statements = append(statements, fmt.Sprintf(m.tr.Delete, table, m.repeated(), m.match()))
	}
	if m.needs.deletes {
		statements = append(statements, fmt.Sprintf(m.tr.Delete, table, m.last(opColumn+" = '"+opDelete+"'", false), m.match()))
	}
	if unique && m.tr.OnConflict && !m.nullKeys && m.needs.keeps == nil {
		return append(statements, insert+"1 = 1 ON CONFLICT ("+m.tr.List(m.key)+") DO UPDATE SET "+strings.Join(excluded, ", "))
	}
	if m.updatesOnDuplicateKey() {
		return append(statements, insert+"1 = 1 ON DUPLICATE KEY UPDATE "+strings.Join(append(m.keyGuards(), assignments...), ", "))
	}
	insert += "NOT EXISTS (SELECT 1 FROM " + table + " AS t WHERE " + m.match() + ")"
	if m.tr.DistinctOn { // the sort ends the search before the first insert, which a plan for an empty table would scan again for each row
		insert += " ORDER BY s." + SerialColumn
	}
	return append(statements, fmt.Sprintf(m.tr.Update, table, upserts, m.match(), strings.Join(assignments, ", ")), insert)
}

// updatesOnDuplicateKey reports whether one statement can do for an update and an insert.
func (m merger) updatesOnDuplicateKey() bool {
	key := m.into().key(m.key)
	return m.tr.OnDuplicateKey && key != nil && key.Kind == KeyPrimary && !m.nullKeys && m.needs.keeps == nil && !m.into().customized()
}

// keyGuards returns assignments that fail where a row is a duplicate in another key, as in one that was added during the load.
func (m merger) keyGuards() (guards []string) {
	for i, c := range m.columns {
		if m.isKey(i) {
			guards = append(guards, fmt.Sprintf("%s = CASE WHEN %[1]s = s.%s THEN %[1]s END", m.tr.Quote(c.Name), valueAlias(i)))
		}
	}
	return guards
}

// repeated returns a query for the incoming keys that the table holds more than once.
func (m merger) repeated() string {
	var identity []string
	for i := range m.columns {
		if m.identifies(i) {
			identity = append(identity, "s."+valueAlias(i))
		}
	}
	return fmt.Sprintf("SELECT %s FROM (%s) AS s JOIN %s AS t ON %s GROUP BY %[1]s HAVING count(*) > 1",
		strings.Join(identity, ", "), m.last("1 = 1", false), m.tr.Ref(m.into().Name), m.match())
}

// last returns a query for each key's last row, if the condition holds for it.
// Unless whole is set, it has only the columns that identify the row.
func (m merger) last(condition string, whole bool) string {
	incoming := m.tr.Ref(m.incoming.Name)
	group := m.tr.List(m.key)
	if m.byNote() {
		group += ", " + fmt.Sprintf(m.tr.KeyNote, MetaColumn)
	}
	outer := []string{"r." + SerialColumn}
	inner := []string{fmt.Sprintf("max(%s) AS %[1]s", SerialColumn)}
	for i, c := range m.columns {
		name := m.tr.Quote(c.Name)
		switch from := sourceAlias(i); {
		case whole && m.keeps(i):
			inner = append(inner, fmt.Sprintf("max(CASE WHEN %s IS NULL OR substr(%[1]s, %d, 1) = '0' THEN %s END) AS %s", keepColumn, i+1, SerialColumn, from))
			outer = append(outer, "p."+from, fmt.Sprintf(
				"CASE WHEN p.%s IS NULL OR p.%[1]s = p.%s THEN r.%s ELSE (SELECT e.%[3]s FROM %s AS e WHERE e.%[2]s = p.%[1]s) END AS %[5]s",
				from, SerialColumn, name, incoming, valueAlias(i)))
		case whole || m.identifies(i):
			outer = append(outer, "r."+name+" AS "+valueAlias(i))
		}
	}
	rows := fmt.Sprintf("(SELECT %s FROM %s WHERE %s GROUP BY %s) AS p JOIN %[2]s AS r ON r.%[5]s = p.%[5]s",
		strings.Join(inner, ", "), incoming, m.where, group, SerialColumn)
	if m.tr.DistinctOn && len(inner) == 1 {
		rows = fmt.Sprintf("(SELECT DISTINCT ON (%s) * FROM %s WHERE %s ORDER BY %[1]s, %[4]s DESC) AS r", group, incoming, m.where, SerialColumn)
	} else if m.tr.DistinctOn {
		condition += " ORDER BY " + m.tr.List(m.key)
	}
	return "SELECT " + strings.Join(outer, ", ") + " FROM " + rows + " WHERE " + condition
}

// match returns the condition that t and s have the same key.
func (m merger) match() string {
	var parts, nulls []string
	for i, c := range m.columns {
		if !m.isKey(i) {
			continue
		}
		t, s := "t."+m.tr.Quote(c.Name), "s."+valueAlias(i)
		nulls = append(nulls, t+" IS NULL")
		if m.nullKeys {
			parts = append(parts, fmt.Sprintf(m.tr.Same, t, s))
		} else {
			parts = append(parts, t+" = "+s)
		}
	}
	if m.nullKeys {
		parts = append(parts, "("+strings.Join(nulls, " OR ")+")")
	}
	if m.byNote() {
		parts = append(parts, fmt.Sprintf(m.tr.KeyNote, "t."+MetaColumn)+" = "+fmt.Sprintf(m.tr.KeyNote, "s."+valueAlias(len(m.columns)-1)))
	}
	return strings.Join(parts, " AND ")
}
