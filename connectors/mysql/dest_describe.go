package mysql

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/protocol"
)

func (d *destDialect) fold(name string) string {
	if d.tr.FoldTables {
		return strings.ToLower(name)
	}
	return name
}

func (d *destDialect) List(ctx context.Context, prefix string) ([]sqlload.Name, error) {
	rows, err := d.Query(ctx, "SELECT table_schema, table_name FROM information_schema.tables WHERE table_name LIKE ?", strings.ReplaceAll(prefix, "_", `\_`)+"%")
	return sqlload.NamesOf(rows), err
}

func (d *destDialect) Describe(ctx context.Context, names []sqlload.Name) (map[sqlload.Name]*sqlload.Table, error) {
	bySchema := map[string]map[string]sqlload.Name{}
	for _, n := range names {
		if bySchema[n.Schema] == nil {
			bySchema[n.Schema] = map[string]sqlload.Name{}
		}
		bySchema[n.Schema][d.fold(n.Table)] = n
	}
	tables := map[sqlload.Name]*sqlload.Table{}
	for schema, wanted := range bySchema {
		if err := d.describe(ctx, schema, wanted, tables); err != nil {
			return nil, err
		}
	}
	return tables, d.addReferences(ctx, tables)
}

// destAspects read a table from information_schema. Each query gives the table's
// name first, and is a format for the list of the names that are wanted.
var destAspects = []struct {
	sql  string
	read func(d *destDialect, t *sqlload.Table, row []string)
}{
	{`SELECT table_name, table_type, engine, table_comment <> '' OR create_options LIKE '%%partitioned%%', create_time
		FROM information_schema.tables WHERE table_schema = ? AND table_name IN (%s)`, (*destDialect).readTable},
	{`SELECT table_name, column_name, column_type, collation_name, column_comment,
			extra <> '' OR coalesce(column_default, 'NULL') <> 'NULL' OR is_nullable = 'NO' AND column_key <> 'PRI', extra
		FROM information_schema.columns WHERE table_schema = ? AND table_name IN (%s) ORDER BY ordinal_position`, (*destDialect).readColumn},
	{`SELECT table_name, index_name, non_unique = 0, column_name, sub_part IS NOT NULL
		FROM information_schema.statistics WHERE table_schema = ? AND table_name IN (%s) ORDER BY seq_in_index`, (*destDialect).readKeyPart},
	{`SELECT event_object_table FROM information_schema.triggers WHERE event_object_schema = ? AND event_object_table IN (%s)`, (*destDialect).readCustomization},
	{`SELECT table_name FROM information_schema.table_constraints WHERE table_schema = ? AND table_name IN (%s)
		AND constraint_type IN ('CHECK', 'FOREIGN KEY')`, (*destDialect).readCustomization},
}

func (d *destDialect) describe(ctx context.Context, schema string, wanted map[string]sqlload.Name, tables map[sqlload.Name]*sqlload.Table) error {
	args := []any{schema}
	for n := range maps.Values(wanted) {
		args = append(args, n.Table)
	}
	for i, aspect := range destAspects {
		rows, err := d.Query(ctx, fmt.Sprintf(aspect.sql, strings.Repeat(",?", len(wanted))[1:]), args...)
		if err != nil || i == 0 && len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			if n, found := wanted[d.fold(row[0])]; found {
				if tables[n] == nil {
					tables[n] = &sqlload.Table{Name: n}
				}
				aspect.read(d, tables[n], row[1:])
			}
		}
	}
	return nil
}

func (*destDialect) readTable(t *sqlload.Table, row []string) {
	if strings.Contains(row[0], "VIEW") {
		t.Unusable = "is not a table"
	} else if row[1] != "InnoDB" {
		t.Unusable = "has the engine " + row[1] + ", not InnoDB"
	}
	t.Customized = row[0] != "BASE TABLE" || row[2] == "1"
	t.Created = row[3]
}

func (*destDialect) readCustomization(t *sqlload.Table, _ []string) { t.Customized = true }

func (d *destDialect) readColumn(t *sqlload.Table, row []string) {
	if isRowKey(row[0], row[5]) {
		return
	}
	c := d.column(row[1], row[2])
	c.Name = row[0]
	comment := row[3]
	id, hasID := strings.CutPrefix(comment, destIDPrefix)
	due, isDue := strings.CutPrefix(comment, destRespellPrefix)
	switch {
	case hasID && c.Name == sqlload.MetaColumn:
		t.ID = id
	case comment == destJSONComment:
		c = destAsJSON(c)
	case isDue && destSpellings[protocol.Kind(due)].ofRecord != "":
		c.Successor, c.SQL = c.SQL, destCommented(c.SQL, comment)
	case comment != "":
		t.Customized = true
	}
	// MODIFY would drop a default or NOT NULL, so such a column is left as it is.
	c.Unmanaged = c.Unmanaged || row[4] == "1"
	t.Columns = append(t.Columns, c)
}

func (*destDialect) readKeyPart(t *sqlload.Table, row []string) {
	if row[0] == "PRIMARY" && row[2] == rowKeyColumn && t.Column(rowKeyColumn) == nil {
		return
	}
	kind := sqlload.KeyIndex
	isUnique, isOfPrefix := row[1] == "1", row[3] == "1"
	switch {
	case row[0] == "PRIMARY":
		kind = sqlload.KeyPrimary
	case isUnique && isOfPrefix: // it is no key of whole values, but it refuses rows as a constraint does
		t.Customized = true
	case isUnique:
		kind = sqlload.KeyUnique
	}
	t.AddKeyPart(row[0], kind, row[2])
}

// addReferences notes the foreign keys that point at the tables, which would follow a renamed one.
// They are read once, since MariaDB opens every table to list them.
func (d *destDialect) addReferences(ctx context.Context, tables map[sqlload.Name]*sqlload.Table) error {
	for _, t := range tables {
		if strings.HasPrefix(t.Table, sqlload.Prefix) {
			continue
		}
		if d.references == nil {
			rows, err := d.Query(ctx, `SELECT unique_constraint_schema, referenced_table_name, table_name, delete_rule
				FROM information_schema.referential_constraints`)
			if err != nil {
				return err
			}
			d.references = append([][]string{}, rows...)
		}
		for _, row := range d.references {
			if d.fold(row[0]) == d.fold(t.Schema) && d.fold(row[1]) == d.fold(t.Table) {
				t.Customized = true
				if row[2] != row[1] && (row[3] == "CASCADE" || strings.HasPrefix(row[3], "SET")) {
					t.Cascade = row[2]
				}
			}
		}
	}
	return nil
}
