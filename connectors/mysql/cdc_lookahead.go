package mysql

import (
	"context"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/mysql/binlog"
	"github.com/lighterdata/lighter/connectors/mysql/sqltext"
)

// A record has the columns that its table has now. So a row that was logged before a column was renamed
// needs the new name, which only a later part of the log gives.

// A lookahead is the [binlog.Handler] that fills [captured.comingAlters].
type lookahead struct {
	*capture
	*audience
	ctx context.Context
	end binlog.Position
}

// lookAhead reads the log's statements up to end, if one of the tables needs that.
func (c *capture) lookAhead(ctx context.Context, tables []*captured, end binlog.Position) error {
	if !slices.ContainsFunc(tables, (*captured).needsLookahead) {
		return nil
	}
	reader, err := c.openLog(ctx, tables[0].state.Position)
	if err != nil {
		return err
	}
	defer reader.Close()
	err = reader.Read(ctx, &lookahead{capture: c, audience: c.newAudience(tables, func(*captured, string) {}), ctx: ctx, end: end})
	if errorNumber(err) == errLogUnreadable { // the read that follows says what that means
		return nil
	}
	return err
}

// needsLookahead reports whether a column may have been renamed, and the destination keeps the rows of before. An upsert's are copied again.
func (t *captured) needsLookahead() bool {
	was, is := t.state.Columns, t.presentColumns()
	sameName := func(a, b loggedColumn) bool { return a.Name == b.Name }
	hasOnlyGrown := len(was) <= len(is) && slices.EqualFunc(was, is[:len(was)], sameName)
	return !hasOnlyGrown && (t.Request.Versions || !t.Request.Dedup)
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
		if statement.Kind != sqltext.Truncates {
			t.comingAlters = append(t.comingAlters, statement)
		}
	}
	return nil
}

// passAlter notes that the read has reached the next of the coming ALTERs.
func (t *captured) passAlter() {
	if len(t.comingAlters) > 0 {
		t.comingAlters = t.comingAlters[1:]
	}
}

// asNamedLater returns a column with the name that the coming ALTERs give it, which is empty if they drop it.
func (t *captured) asNamedLater(c loggedColumn) loggedColumn {
	for _, statement := range t.comingAlters {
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
