package mysql

import (
	"context"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/mysql/binlog"
	"github.com/lighterdata/lighter/connectors/mysql/sqltext"
)

// A record has the columns that its table has now. So a row that was logged before a column was renamed needs the new name,
// which only a later part of the log gives. That part also shows whether a column still has the type that a statement gave it.
// And where the log does not show a table's columns, they may be the present ones, less what later statements have done.

// A lookahead is the [binlog.Handler] that fills [captured.coming].
type lookahead struct {
	*capture
	*audience
	ctx context.Context
	end binlog.Position
	// alters has those of each table that has been altered under its present name.
	alters map[binlog.Name][]sqltext.Statement
}

// A comingStatement is one that may change a table's columns.
type comingStatement struct {
	sqltext.Statement
	// shadowAlters are those of the table to which it gives the name.
	shadowAlters []sqltext.Statement
}

// lookAhead reads the log's statements up to end.
func (c *capture) lookAhead(ctx context.Context, tables []*captured, end binlog.Position) error {
	reader, err := c.openLog(ctx, tables[0].state.Position)
	if err != nil {
		return err
	}
	defer reader.Close()
	l := &lookahead{capture: c, ctx: ctx, end: end, alters: map[binlog.Name][]sqltext.Statement{}}
	l.audience = c.newAudience(tables, func(*captured, string) {})
	err = reader.Read(ctx, l)
	if errorNumber(err) == errLogUnreadable { // the read that follows says what that means
		return nil
	}
	if err != nil {
		return err
	}
	for _, t := range tables {
		t.hasLookedAhead = true
		t.recoverColumns()
	}
	return nil
}

// needsLookahead reports whether the table's rows cannot be read without knowing the statements that follow them.
func (t *captured) needsLookahead() bool {
	if t.reading() != sending {
		return t.reading() == awaitingColumns
	}
	isDeclared := func(c loggedColumn) bool { return c.Declared != "" }
	isPresent := func(was, is loggedColumn) bool { return was.Name == is.Name && was.hasTypeOf(is) }
	hasChanged := !slices.EqualFunc(t.state.Columns, t.presentColumns(), isPresent)
	return slices.ContainsFunc(t.state.Columns, isDeclared) || hasChanged && t.KeepsEachChange() // an upsert's rows are copied again
}

// changesColumns reports whether a statement may leave its tables with other columns.
func changesColumns(s sqltext.Statement) bool {
	return listsChanges(s) || s.Kind == sqltext.Replaces || s.Kind == sqltext.DropsDatabase
}

// listsChanges reports whether all that a statement does to the columns is known.
func listsChanges(s sqltext.Statement) bool {
	return s.Kind == sqltext.Alters || s.Kind == sqltext.Refills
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
	if !changesColumns(statement) {
		return nil
	}
	for _, t := range tables {
		t.coming = append(t.coming, comingStatement{statement, l.shadowAlters(t, statement.Moves)})
	}
	if listsChanges(statement) {
		name := l.fold(statement.Tables[0])
		l.alters[name] = append(l.alters[name], statement)
	}
	for _, move := range statement.Moves {
		delete(l.alters, l.fold(move.From))
	}
	return nil
}

// shadowAlters returns those of the table that the moves give t's name, if any.
func (l *lookahead) shadowAlters(t *captured, moves []sqltext.Move) []sqltext.Statement {
	for _, move := range moves {
		if l.byName[l.fold(move.To)] == t {
			return l.alters[l.fold(move.From)]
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

// recoverColumns lets a history that awaits its columns read on, if the coming statements can be undone on the present ones.
func (t *captured) recoverColumns() {
	if t.reading() != awaitingColumns || !t.hasLookedAhead {
		return
	}
	recovered := &shape{t.presentColumns(), t.Charset}
	for _, statement := range slices.Backward(t.coming) {
		var isUndone bool
		recovered.Columns, isUndone = undo(statement.Statement, recovered.Columns)
		if !isUndone {
			return
		}
		if statement.Charset != "" {
			recovered.Charset = ""
		}
	}
	t.adopt(recovered)
}

// undo returns the columns from before a statement, if that has only added and renamed some.
func undo(statement sqltext.Statement, after []loggedColumn) (before []loggedColumn, isUndone bool) {
	isFinal := func(change sqltext.ColumnChange) bool {
		return change.IsOptional || change.From != "" && (change.To == "" || change.Type != "")
	}
	if !listsChanges(statement) || statement.Converts || slices.ContainsFunc(statement.Changes, isFinal) {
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

// asNamedLater returns a column with the name that the coming statements give it, which is
// empty if they drop it. It also reports whether they are known to leave its type as it is.
func (t *captured) asNamedLater(c loggedColumn) (_ loggedColumn, keepsType bool) {
	keepsType = t.hasLookedAhead
	follow := func(alter sqltext.Statement) {
		if i := findChange(alter.Changes, c.Name); i >= 0 && c.Name != "" {
			c = c.renamed(alter.Changes[i].To, t.protects)
			keepsType = keepsType && alter.Changes[i].Type == ""
		}
	}
	for _, statement := range t.coming {
		switch {
		case listsChanges(statement.Statement):
			follow(statement.Statement)
			keepsType = keepsType && !statement.Converts
		case statement.Moves != nil: // the successor's column of that name is taken for the same
			for _, alter := range statement.shadowAlters {
				follow(alter)
			}
			keepsType = false
		default:
			return c, false
		}
	}
	return c, keepsType
}
