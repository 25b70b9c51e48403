package mysql

import (
	"github.com/lighterdata/lighter/connectors/mysql/binlog"
	"github.com/lighterdata/lighter/connectors/mysql/sqltext"
)

// This file is what a [follower] does with a statement in the log.

// Statement implements [binlog.Handler].
func (f *follower) Statement(logged *binlog.Statement) error {
	statement, tables := f.parse(logged)
	if f.namesParent(statement) {
		f.altered = "a table that another refers to was altered"
	}
	if tables == nil {
		return nil
	}
	if err := f.flush(); err != nil {
		return err
	}
	for _, t := range tables {
		if err := f.apply(t, statement, logged); err != nil {
			return err
		}
		if changesColumns(statement) {
			t.passStatement()
		}
		if t.lacksColumns() {
			f.altered, f.lacksColumns = "table "+t.ID.String()+" was replaced", true
		}
		f.wantsLookahead = f.wantsLookahead || t.needsLookahead()
	}
	return nil
}

// apply takes a statement that concerns the table.
func (f *follower) apply(t *captured, statement sqltext.Statement, logged *binlog.Statement) error {
	switch {
	case !t.takesChanges():
		t.followRenames(statement.Renames)
	case statement.Kind == sqltext.Truncates:
		f.Count(f.ctx)
		f.floor = f.floorAt(f.reader.Reached())
		return f.StopOn(f.ctx, t, t.Truncate(f.ctx, f.stamp()))
	case statement.Kind == sqltext.Alters:
		f.altered = "table " + t.ID.String() + " was altered"
		t.alter(statement, logged.Strict)
	case changesColumns(statement):
		t.loseColumns(statement.What)
		t.followRenames(statement.Renames)
	default:
		t.lose("%s", statement.What)
	}
	return nil
}
