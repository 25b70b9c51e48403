package mysql

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lighterdata/lighter/connectors/mysql/binlog"
	"github.com/lighterdata/lighter/connectors/mysql/sqltext"
)

// An audience is the tables for which the log is read. It says which of them an event concerns.
type audience struct {
	tables []*captured
	byName map[binlog.Name]*captured
	// children has, for the name of a parent, the keys by which its changes reach each table.
	children map[binlog.Name]map[*captured][]parentKey
	// lost is told that the log lacks changes of a table.
	lost    func(t *captured, why string)
	nameOf  func(database, table string) binlog.Name
	mariaDB bool
}

func (c *capture) newAudience(tables []*captured, lost func(*captured, string)) *audience {
	a := &audience{tables: tables, lost: lost, nameOf: c.settings.nameOf, mariaDB: c.session.mariaDB}
	a.byName, a.children = map[binlog.Name]*captured{}, map[binlog.Name]map[*captured][]parentKey{}
	for _, t := range tables {
		a.byName[a.nameOf(t.ID.Namespace, t.ID.Name)] = t
		for _, key := range slices.Concat(t.state.Parents, t.parents) { // as they were, and as they are
			parent := a.nameOf(key.Database, key.Table)
			if a.children[parent] == nil {
				a.children[parent] = map[*captured][]parentKey{}
			}
			a.children[parent][t] = append(a.children[parent][t], key)
		}
	}
	return a
}

// eachRow moves through the rows, and calls take at each if their table is captured and wanted. That may return an [unreadable].
func (a *audience) eachRow(rows *binlog.Rows, wants func(*captured) bool, take func(*captured) error) error {
	name := a.nameOf(rows.Table.Database, rows.Table.Table)
	t, children := a.byName[name], a.children[name]
	if !rows.HidesCascades(a.mariaDB) {
		children = nil
	}
	for children != nil || t != nil && wants(t) {
		found, err := rows.Next()
		if !found {
			return err
		}
		for child, keys := range children {
			if cascades(rows, keys) {
				a.lost(child, fmt.Sprintf("a change of %s.%s has cascaded to it through a foreign key", name.Database, name.Table))
			}
		}
		if t == nil || !wants(t) {
			continue
		}
		err = take(t)
		if why, isUnreadable := errors.AsType[unreadable](err); isUnreadable {
			a.lost(t, string(why))
		} else if err != nil {
			return err
		}
	}
	return nil
}

const whyUndone = "a transaction has taken back rows that it had logged"

// Undone implements [binlog.Handler].
func (a *audience) Undone(name binlog.Name) error {
	if t := a.byName[a.nameOf(name.Database, name.Table)]; t != nil {
		a.lost(t, whyUndone)
	}
	return nil
}

// Gap implements [binlog.Handler].
func (a *audience) Gap(why string) error {
	for _, t := range a.tables {
		a.lost(t, why)
	}
	return nil
}

// parse returns what a statement does, and to which of the tables. One that is
// neither a TRUNCATE nor a known ALTER may have done anything to them, and says why in What.
func (a *audience) parse(logged *binlog.Statement) (sqltext.Statement, []*captured) {
	dialect := sqltext.Dialect{ANSIQuotes: logged.ANSIQuotes, NoBackslashEscapes: logged.NoBackslashEscapes, OtherCharset: !logged.IsUTF8}
	s := dialect.Parse(string(logged.SQL), logged.Database)
	if logged.Failed || !utf8.Valid(logged.SQL) && !namesAreASCII(s) {
		s.Creates, s.Moves = nil, nil
	}
	switch s.Kind {
	case sqltext.Keeps, sqltext.AltersDatabase:
		return s, nil
	case sqltext.Writes:
		// Through a view, a trigger or a function, which a reader may not see, it can reach any table.
		isOutsideSystem := func(name sqltext.Name) bool { return name.Database != "mysql" }
		if s.Tables != nil && !slices.ContainsFunc(s.Tables, isOutsideSystem) {
			return s, nil
		}
		s.What = "a session has logged a write as a statement, as with binlog_format = STATEMENT or MIXED"
		return s, a.tables
	case sqltext.DropsDatabase:
		s.What = "its database was dropped"
	case sqltext.Truncates, sqltext.Alters, sqltext.Refills:
		if logged.Failed || logged.UsesTemporary || !utf8.Valid(logged.SQL) && !namesAreASCII(s) {
			s.Kind, s.What = sqltext.Replaces, "the log has a statement that may have altered or emptied it"
		}
	default:
	}
	var tables []*captured
	for _, t := range a.tables {
		if slices.ContainsFunc(s.Tables, func(name sqltext.Name) bool { return a.mayMean(name, t) }) {
			tables = append(tables, t)
		}
	}
	return s, tables
}

// fold returns a name in a statement as the server compares it.
func (a *audience) fold(name sqltext.Name) binlog.Name { return a.nameOf(name.Database, name.Table) }

// mayMean reports whether a name in a statement may be that of the table or, if it has no table, of its database.
func (a *audience) mayMean(name sqltext.Name, t *captured) bool {
	written, own := a.fold(name), a.nameOf(t.ID.Namespace, t.ID.Name)
	matches := func(raw, written, own string) bool {
		return written == own || !utf8.ValidString(raw) && !isASCII(own) // a statement is in its client's character set
	}
	return matches(name.Database, written.Database, own.Database) && (name.Table == "" || matches(name.Table, written.Table, own.Table))
}

// namesParent reports whether a statement may have moved the columns of a table that a captured one refers to.
func (a *audience) namesParent(s sqltext.Statement) bool {
	isParent := func(name sqltext.Name) bool { return a.children[a.fold(name)] != nil }
	return changesColumns(s) && slices.ContainsFunc(s.Tables, isParent)
}

func namesAreASCII(s sqltext.Statement) bool {
	changes := s.Changes
	if s.Creates != nil {
		changes = s.Creates.Columns
	}
	isOther := func(change sqltext.ColumnChange) bool { return !isASCII(change.From + change.To) }
	return isASCII(fmt.Sprint(s.Tables)) && !slices.ContainsFunc(changes, isOther)
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}
