package mysql

import (
	"slices"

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
	if tables != nil {
		if err := f.flush(); err != nil {
			return err
		}
	}
	for _, t := range f.tables {
		successor := f.followShadows(t, statement)
		isConcerned := slices.Contains(tables, t)
		if isConcerned {
			if err := f.apply(t, statement, logged); err != nil {
				return err
			}
		}
		if successor != nil {
			t.adopt(successor)
			f.altered = "table " + t.ID.String() + " was replaced"
		}
		if isConcerned && changesColumns(statement) {
			t.passStatement()
			f.altered = "table " + t.ID.String() + " was altered"
		}
	}
	return nil
}

// apply takes a statement that concerns the table.
func (f *follower) apply(t *captured, statement sqltext.Statement, logged *binlog.Statement) error {
	switch {
	case statement.Kind == sqltext.Truncates && t.reading() == skipping: // the copy that follows replaces all rows
	case statement.Kind == sqltext.Truncates:
		f.Count(f.ctx)
		f.floor = f.floorAt(f.reader.Reached())
		return f.StopOn(f.ctx, t, t.Truncate(f.ctx, f.stamp()))
	case !t.knowsColumns():
		t.followRenames(statement.Renames)
	case statement.Kind == sqltext.Alters:
		t.alter(statement, logged.Strict)
	case statement.Kind == sqltext.Refills:
		t.lose("%s", statement.What)
		t.alter(statement, logged.Strict)
	case changesColumns(statement):
		t.loseColumns(statement.What)
		t.followRenames(statement.Renames)
	default:
		t.lose("%s", statement.What)
	}
	return nil
}

// Undone implements [binlog.Handler]. A history stops before the rows become versions.
func (f *follower) Undone(name binlog.Name) error {
	t := f.byName[f.nameOf(name.Database, name.Table)]
	if t == nil || !t.Request.Versions || t.reading() != sending {
		return f.audience.Undone(name)
	}
	return f.StopOn(f.ctx, t, t.Missing("%s, and they cannot be told from the others", whyUndone))
}
