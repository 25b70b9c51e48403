package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/mysql/sqltext"
	"github.com/lighterdata/lighter/protocol"
)

// errAltered ends a read whose catalog is out of date. The next attempt has a new one.
var errAltered = &protocol.Failure{Kind: protocol.TransientError, Message: "a table was altered while it was being read"}

// A definition is what SHOW CREATE TABLE gives. That alone shows a reader the foreign keys and all columns.
type definition struct {
	sqltext.Definition
	// sql is empty if the table has gone, or the user may not see all of it.
	sql string
}

var nextID = regexp.MustCompile(` AUTO_INCREMENT=\d+`)

// define waits for an ALTER TABLE that is in the log, and is yet to end.
func (s *source) define(ctx context.Context, database, table string) (d definition, err error) {
	err = s.Scan(ctx, "SHOW CREATE TABLE "+backquote(database)+"."+backquote(table), func(row [][]byte) error {
		d.sql = nextID.ReplaceAllString(string(row[1]), "")
		return nil
	})
	if number := errorNumber(err); number == errTableDenied || number == errNoSuchTable {
		return d, nil
	}
	d.Definition = sqltext.ParseDefinition(d.sql, database)
	return d, err
}

// findObstacles works out which relations can be captured.
func (s *source) findObstacles(ctx context.Context, relations []*relation) error {
	settings, err := s.logSettings(ctx)
	if err != nil {
		return err
	}
	if err := s.exec(ctx, "SET sql_quote_show_create = 1"); err != nil {
		return err
	}
	known := map[sqltext.Name]definition{}
	define := func(name sqltext.Name) (d definition, err error) {
		d, isKnown := known[name]
		if !isKnown {
			d, err = s.define(ctx, name.Database, name.Table)
			known[name] = d
		}
		return d, err
	}
	for _, rel := range relations {
		rel.obstacle = rel.obstacleOfKind()
		if rel.obstacle != "" {
			continue
		}
		rel.definition, err = define(sqltext.Name{Database: rel.ID.Namespace, Table: rel.ID.Name})
		if err != nil {
			return err
		}
		rel.obstacle = rel.obstacleOfColumns()
		if rel.obstacle != "" {
			continue
		}
		if err := rel.findParents(settings, define); err != nil {
			return err
		}
	}
	return nil
}

func (rel *relation) obstacleOfKind() string {
	switch {
	case rel.kind == "SYSTEM VERSIONED":
		return "it is system-versioned, so the log mixes its history with its rows"
	case rel.kind != "BASE TABLE":
		return "it is not a table"
	case rel.engine != "InnoDB":
		return fmt.Sprintf("its engine is %s, whose snapshots do not match a place in the log. Run ALTER TABLE %s ENGINE = InnoDB;", rel.engine, rel.From)
	}
	return ""
}

func (rel *relation) obstacleOfColumns() string {
	if rel.sql == "" || len(rel.declared) < len(rel.Definition.Columns) {
		return "the log would show columns that the user may not read. Run GRANT SELECT ON " + rel.From + " to the user"
	}
	for _, c := range rel.declared {
		switch {
		case classOf(c.dataType, false) == 0:
			return fmt.Sprintf("column %q has the type %s, which cannot be read from the log", c.name, c.dataType)
		case strings.Contains(c.native, ") /* mariadb-5.3 */"):
			return fmt.Sprintf("column %q has an old format, whose size is not in the log. Run ALTER TABLE %s FORCE;", c.name, rel.From)
		}
	}
	return cdc.NameClash(&rel.Table)
}

// Inspect implements [cdc.Log]. The tables must still be as they were discovered,
// so that a read up to the present meets all ALTERs that made them so, and no others.
func (c *capture) Inspect(ctx context.Context) error {
	for _, t := range c.Tables {
		if err := c.checkUnaltered(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

func (c *capture) checkUnaltered(ctx context.Context, t *captured) error {
	now, err := c.define(ctx, t.ID.Namespace, t.ID.Name)
	if err == nil && now.sql != t.sql {
		return errAltered
	}
	return err
}

// hasColumnsOf reports whether two descriptions of a table agree.
func (rel *relation) hasColumnsOf(other *relation) bool {
	return slices.Equal(rel.declared, other.declared) && slices.Equal(rel.Key, other.Key)
}
