package mysql

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/mysql/binlog"
	"github.com/lighterdata/lighter/connectors/mysql/sqltext"
)

// Before MySQL 9.6, and in MariaDB, the rows that a foreign key changes are not logged. A table that follows its
// parent's deletes is therefore not captured. One that follows only changes of key, which are rare, is copied again after each.

// A parentKey is a foreign key by which changes of another table reach a captured one.
type parentKey struct {
	Database string `json:"database"`
	Table    string `json:"table"`
	// Width is the number of the parent's columns. Places has those whose updates cascade.
	Width    int   `json:"width"`
	Places   []int `json:"places,omitempty"`
	OnDelete bool  `json:"on_delete,omitempty"`
}

// findParents sets the relation's parents, or else its obstacle.
func (rel *relation) findParents(settings logSettings, define func(sqltext.Name) (definition, error)) error {
	for _, key := range rel.ForeignKeys {
		if key.OnDelete == sqltext.NoAction && key.OnUpdate == sqltext.NoAction {
			continue
		}
		parent, err := define(key.Parent)
		if err != nil {
			return err
		}
		if !settings.logsCascades {
			rel.obstacle = obstacleOfKey(key, parent)
		}
		if rel.obstacle != "" {
			return nil
		}
		found := parentKey{Database: key.Parent.Database, Table: key.Parent.Table, Width: len(parent.Columns), OnDelete: key.OnDelete != sqltext.NoAction}
		for place, name := range parent.Columns {
			if key.OnUpdate != sqltext.NoAction && hasName(key.ParentColumns, name) {
				found.Places = append(found.Places, place)
			}
		}
		rel.parents = append(rel.parents, found)
	}
	return nil
}

func obstacleOfKey(key sqltext.ForeignKey, parent definition) string {
	name := backquote(key.Parent.Database) + "." + backquote(key.Parent.Table)
	changesReferred := func(above sqltext.ForeignKey) bool {
		isReferred := slices.ContainsFunc(above.Columns, func(column string) bool { return hasName(key.ParentColumns, column) })
		return isReferred && (above.OnUpdate != sqltext.NoAction || above.OnDelete == sqltext.SetValue)
	}
	const remedy = "Make the foreign key RESTRICT, or use MySQL 9.6 or later, which logs them"
	switch {
	case key.OnDelete != sqltext.NoAction:
		return fmt.Sprintf("a delete in %s changes its rows through a foreign key, and such changes are not in the log. %s", name, remedy)
	case parent.sql == "":
		return fmt.Sprintf("an update of %s cascades to its rows, and the user may not read that table. Run GRANT SELECT ON %[1]s to the user", name)
	case slices.ContainsFunc(parent.ForeignKeys, changesReferred):
		return fmt.Sprintf("updates cascade to its rows through %s from a third table, and such changes are not in the log. %s", name, remedy)
	}
	return ""
}

func hasName(columns []string, name string) bool {
	return slices.ContainsFunc(columns, func(column string) bool { return strings.EqualFold(column, name) })
}

// cascades reports whether the present row of a parent may have changed rows of a child that has those keys to it.
func cascades(rows *binlog.Rows, keys []parentKey) bool {
	if rows.IsDelete() {
		return slices.ContainsFunc(keys, func(key parentKey) bool { return key.OnDelete })
	}
	changed := func(place int) bool {
		before, after := rows.Before[place], rows.After[place]
		return after.State != binlog.Absent && (before.State != after.State || !bytes.Equal(before.Data, after.Data))
	}
	isKnown := false
	for _, key := range keys {
		if key.Width != len(rows.Before) { // it is from before or after an ALTER
			continue
		}
		isKnown = true
		if slices.ContainsFunc(key.Places, changed) {
			return true
		}
	}
	return !isKnown
}
