package sqlite

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/protocol"
)

// This file makes the changes that ALTER TABLE cannot, by copying the rows into a new table.

// A destFunction is Go code that a statement calls.
type destFunction func(args []driver.Value) (driver.Value, error)

// destCalls has the functions of the statement in hand. A connection gets its
// functions when it opens, so it has one, destCall, that calls these by their places.
type destCalls []destFunction

const destCall = sqlload.Prefix + "call"

// driver returns one whose connections have destCall.
func (c *destCalls) driver() (*sqlite.Driver, error) {
	d := &sqlite.Driver{}
	return d, d.RegisterScalarFunction(destCall, -1, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		return (*c)[args[0].(int64)](args[1:])
	})
}

// add returns the expression that calls f.
func (c *destCalls) add(f destFunction, args ...string) string {
	*c = append(*c, f)
	return fmt.Sprintf("%s(%d, %s)", destCall, len(*c)-1, strings.Join(args, ", "))
}

func (c *destCalls) reset() { *c = nil }

// WouldRound implements [sqlload.Rounder].
func (d *destDialect) WouldRound(ctx context.Context, t *sqlload.Table, change sqlload.Retyping) (bool, error) {
	defer d.calls.reset()
	isRounded := d.calls.add(func(args []driver.Value) (driver.Value, error) {
		converted, changes := destConvert(&change, args[0])
		return changes && sqlload.IsRounded(&converted), nil
	}, destTraits.Quote(change.From.Name))
	rows, err := d.Query(ctx, "SELECT 1 FROM "+destTraits.Ref(t.Name)+" WHERE "+isRounded+" LIMIT 1")
	return len(rows) > 0, err
}

// A destSchema is the statements that made a table.
type destSchema struct {
	table string
	// others made its indexes and triggers.
	others []string
}

func (d *destDialect) schemaOf(ctx context.Context, name sqlload.Name) (destSchema, error) {
	rows, err := d.Query(ctx, "SELECT type, sql FROM "+destTraits.Ref(sqlload.Name{Schema: name.Schema, Table: "sqlite_schema"})+
		" WHERE tbl_name = ? COLLATE NOCASE AND sql IS NOT NULL", name.Table)
	var schema destSchema
	for _, row := range rows {
		if row[0] == "table" {
			schema.table = row[1]
		} else {
			schema.others = append(schema.others, row[1])
		}
	}
	return schema, err
}

const destRenameHint = "rename the table, which keeps its rows, and the next run loads a new one"

func (d *destDialect) CheckChange(ctx context.Context, t, planned *sqlload.Table) error {
	schema, err := d.schemaOf(ctx, t.Name)
	if err != nil {
		return err
	}
	isPrimary := func(k sqlload.Key) bool { return k.Kind == sqlload.KeyPrimary }
	losesPrimary := slices.ContainsFunc(t.Keys, isPrimary) && !slices.ContainsFunc(planned.Keys, isPrimary)
	if losesPrimary && destHasConstraints(schema.table) {
		return destCannotDropKey(t.Name)
	}
	definition := destParseDefinition(schema.table)
	for _, c := range t.Retyped(planned) {
		if !definition.declares(c) {
			return protocol.CodeTableInTheWay.Refusef("column %q of table %q cannot be changed from %s to %s, since the table is STRICT or virtual, or quotes that type",
				c.Name, t.Name, c.SQL, planned.Column(c.Name).SQL).WithHint("make the change yourself; or " + destRenameHint)
		}
	}
	return nil
}

func destCannotDropKey(name sqlload.Name) error {
	return protocol.CodeTableInTheWay.Refusef("SQLite can drop a primary key only by rebuilding table %q, which would lose its constraints and defaults", name).
		WithHint("make the table again with no primary key, and with its rows and indexes; or " + destRenameHint)
}

func (d *destDialect) dropPrimaryKey(ctx context.Context, t *sqlload.Table) error {
	schema, err := d.schemaOf(ctx, t.Name)
	if err != nil {
		return err
	}
	if destHasConstraints(schema.table) {
		return destCannotDropKey(t.Name)
	}
	schema.table = destCreate(&sqlload.Table{Name: t.Name, Columns: t.Columns})
	return d.rebuild(ctx, t.Name, schema, nil)
}

// Retype keeps the table's constraints, since it changes only the types in its statement.
func (d *destDialect) Retype(ctx context.Context, t *sqlload.Table, changes []sqlload.Retyping) error {
	schema, err := d.schemaOf(ctx, t.Name)
	if err != nil {
		return err
	}
	schema.table = "CREATE TABLE " + destTraits.Ref(t.Name) + destParseDefinition(schema.table).retyped(changes)
	defer d.calls.reset()
	err = d.rebuild(ctx, t.Name, schema, destConversions(&d.calls, changes))
	if destCode(err)&0xff == sqlite3.SQLITE_CONSTRAINT {
		return protocol.CodeTableInTheWay.Refusef("the converted values would break a constraint: %v", protocol.AsFailure(err).Err).
			WithHint("correct the rows, or drop that constraint or index; or " + destRenameHint)
	}
	return err
}

// destConversions returns the new value of each column that the changes touch.
func destConversions(calls *destCalls, changes []sqlload.Retyping) map[string]string {
	values := map[string]string{}
	notes := sqlload.MetaColumn
	for _, c := range changes {
		convert := func(args []driver.Value) (driver.Value, string, error) {
			stored, _ := args[1].(string)
			return destConvertNoted(&c, args[0], stored)
		}
		column := destTraits.Quote(c.From.Name)
		values[c.From.Name] = calls.add(func(args []driver.Value) (driver.Value, error) {
			value, _, err := convert(args)
			return value, err
		}, column, sqlload.MetaColumn)
		if c.From.Type.Kind != protocol.KindDecimal {
			continue
		}
		notes = calls.add(func(args []driver.Value) (driver.Value, error) {
			_, edited, err := convert(args)
			if edited == "" {
				return nil, err
			}
			return edited, err
		}, column, notes)
		values[sqlload.MetaColumn] = notes
	}
	return values
}

// destCopiedSQL lists the columns of a table (1) in a schema (2) that take values.
// The rowid is one, unless a column stands for it, which is a primary key that needs no index.
const destCopiedSQL = `SELECT name FROM pragma_table_info(?1, ?2)
	UNION ALL SELECT '_rowid_' WHERE NOT EXISTS (SELECT 1 FROM pragma_table_info(?1, ?2) WHERE pk > 0)
		OR EXISTS (SELECT 1 FROM pragma_index_list(?1, ?2) WHERE origin = 'pk')`

// rebuild replaces a table by that of the schema. A column gets its old values, unless values has an expression for it.
// Views and foreign keys name the table, and so are left with the new one. No trigger fires.
func (d *destDialect) rebuild(ctx context.Context, name sqlload.Name, schema destSchema, values map[string]string) error {
	tr := destTraits
	old := sqlload.Name{Schema: name.Schema, Table: sqlload.Prefix + "rebuilt"}
	if err := d.run(ctx, "ALTER TABLE "+tr.Ref(name)+" RENAME TO "+tr.Quote(old.Table), schema.table); err != nil {
		return err
	}
	rows, err := d.Query(ctx, destCopiedSQL, name.Table, cmp.Or(name.Schema, "main"))
	if err != nil {
		return err
	}
	columns := slices.Concat(rows...)
	selected := make([]string, len(columns))
	for i, column := range columns {
		selected[i] = cmp.Or(values[column], tr.Quote(column))
	}
	// OR ABORT overrules a constraint that would drop a row.
	copyRows := fmt.Sprintf("INSERT OR ABORT INTO %s (%s) SELECT %s FROM %s", tr.Ref(name), tr.List(columns), strings.Join(selected, ", "), tr.Ref(old))
	return d.run(ctx, append([]string{copyRows, "DROP TABLE " + tr.Ref(old)}, schema.others...)...)
}
