package mysql

import (
	"context"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/mysql/binlog"
	"github.com/lighterdata/lighter/connectors/mysql/sqltext"
)

// A record has the columns that its table has now. So a row that was logged before a column was renamed
// needs the new name, which only a later part of the log gives. Nor does the log show the columns of a table that has
// taken another's place. They are the present ones, less what later statements have done.

// A lookahead is the [binlog.Handler] that fills [captured.coming].
type lookahead struct {
	*capture
	*audience
	ctx context.Context
	end binlog.Position
}

// lookAhead reads the log's statements up to end.
func (c *capture) lookAhead(ctx context.Context, tables []*captured, end binlog.Position) error {
	reader, err := c.openLog(ctx, tables[0].state.Position)
	if err != nil {
		return err
	}
	defer reader.Close()
	err = reader.Read(ctx, &lookahead{capture: c, audience: c.newAudience(tables, func(*captured, string) {}), ctx: ctx, end: end})
	if errorNumber(err) == errLogUnreadable { // the read that follows says what that means
		return nil
	}
	if err != nil {
		return err
	}
	for _, t := range tables {
		t.recoverColumns()
	}
	return nil
}

// needsLookahead reports whether the columns are unknown or may have been renamed, and the destination keeps
// the rows of before. An upsert's are copied again.
func (t *captured) needsLookahead() bool {
	was, is := t.state.Columns, t.presentColumns()
	sameName := func(a, b loggedColumn) bool { return a.Name == b.Name }
	hasOnlyGrown := len(was) <= len(is) && slices.EqualFunc(was, is[:len(was)], sameName)
	return t.lacksColumns() || !hasOnlyGrown && (t.Request.Versions || !t.Request.Dedup)
}

// lacksColumns reports whether a history is passing over changes, since its table's columns are unknown.
func (t *captured) lacksColumns() bool {
	return t.Request.Versions && !t.Stopped && !t.takesChanges()
}

// changesColumns reports whether a statement may leave its tables with other columns.
func changesColumns(s sqltext.Statement) bool {
	return s.Kind == sqltext.Alters || s.Kind == sqltext.Replaces || s.Kind == sqltext.DropsDatabase
}

// Rows implements [binlog.Handler].
func (l *lookahead) Rows(*binlog.Rows) error {
	l.StayAlive(l.ctx)
	return nil
}

// Between implements [binlog.Handler].
func (l *lookahead) Between(r *binlog.Reader) (stop bool, err error) {
	l.StayAlive(l.ctx)
	return r.Reached().Compare(l.end) >= 0, nil
}

// Statement implements [binlog.Handler].
func (l *lookahead) Statement(logged *binlog.Statement) error {
	statement, tables := l.parse(logged)
	for _, t := range tables {
		if changesColumns(statement) {
			t.coming = append(t.coming, statement)
		}
	}
	return nil
}

// passStatement notes that the read has passed the next of the coming statements.
func (t *captured) passStatement() {
	if len(t.coming) > 0 {
		t.coming = t.coming[1:]
		t.recoverColumns()
	}
}

// recoverColumns lets a history that lacks its columns read on, if the coming statements can be undone on the present ones.
func (t *captured) recoverColumns() {
	if !t.lacksColumns() {
		return
	}
	columns := t.presentColumns()
	for _, statement := range slices.Backward(t.coming) {
		var isUndone bool
		columns, isUndone = undo(statement, columns)
		if !isUndone {
			return
		}
	}
	for i, c := range columns {
		if known := findColumn(t.state.Columns, c.Name); known >= 0 {
			columns[i].FormerName = t.state.Columns[known].FormerName
		}
	}
	t.state.Columns, t.state.Charset, t.state.ReadsOn = columns, t.Charset, true
}

// undo returns the columns from before a statement, if that has only added and renamed some.
func undo(statement sqltext.Statement, after []loggedColumn) (before []loggedColumn, isUndone bool) {
	isFinal := func(change sqltext.ColumnChange) bool {
		return change.IsOptional || change.From != "" && (change.To == "" || change.Type != "")
	}
	if statement.Kind != sqltext.Alters || slices.ContainsFunc(statement.Changes, isFinal) {
		return nil, false
	}
	for _, c := range after {
		i := slices.IndexFunc(statement.Changes, func(change sqltext.ColumnChange) bool { return strings.EqualFold(change.To, c.Name) })
		if i >= 0 {
			c.Name = statement.Changes[i].From
		}
		if c.Name != "" {
			before = append(before, c)
		}
	}
	return before, true
}

// asNamedLater returns a column with the name that the coming ALTERs give it, which is empty if they drop it.
func (t *captured) asNamedLater(c loggedColumn) loggedColumn {
	for _, statement := range t.coming {
		if statement.Kind != sqltext.Alters || c.Name == "" { // later ones may be of another table or column
			break
		}
		i := slices.IndexFunc(statement.Changes, func(change sqltext.ColumnChange) bool { return strings.EqualFold(change.From, c.Name) })
		if i < 0 {
			continue
		}
		if t.protects(c.Name) {
			c.FormerName = c.Name
		}
		c.Name = statement.Changes[i].To
	}
	return c
}
