package postgres

import (
	"context"
	"encoding/json"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/protocol"
)

// destDescribeSQL gives a [destTable] for each name in a JSON list.
const destDescribeSQL = `
SELECT json_build_object(
	'Schema', n.nspname, 'Table', c.relname, 'IsTable', c.relkind IN ('r', 'p'),
	'OID', c.oid::text,
	'Comment', (SELECT col_description(c.oid, attnum) FROM pg_attribute WHERE attrelid = c.oid AND attname = $2),
	'Columns', (SELECT json_agg(json_build_object('Name', attname, 'SQL', format_type(atttypid, atttypmod),
			'Folds', coalesce((SELECT NOT collisdeterministic FROM pg_collation WHERE oid = attcollation), false)) ORDER BY attnum)
		FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
	'Keys', (SELECT json_agg(json_build_object(
			'Name', (SELECT relname FROM pg_class WHERE oid = indexrelid),
			'Kind', 1 + (indisunique AND indimmediate)::int + (indisprimary AND indimmediate)::int,
			'Columns', (SELECT json_agg(attname ORDER BY place) FROM unnest(indkey) WITH ORDINALITY AS part (number, place)
				JOIN pg_attribute ON attrelid = c.oid AND attnum = number
				WHERE place <= indnkeyatts AND indisvalid AND indpred IS NULL AND indexprs IS NULL)))
		FROM pg_index WHERE indrelid = c.oid),
	'Cascade', (SELECT min(k.conrelid::regclass::text) FROM pg_depend d JOIN pg_constraint k ON k.oid = d.objid
		WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = c.oid AND d.classid = 'pg_constraint'::regclass
			AND k.confrelid = c.oid AND k.conrelid <> c.oid AND k.confdeltype IN ('c', 'n', 'd')),
	'Customized', c.relkind <> 'r' OR c.relpersistence <> 'p' OR c.relrowsecurity OR c.relreplident <> 'd' OR c.reltablespace <> 0
		OR c.reloptions IS NOT NULL OR c.relacl IS NOT NULL OR pg_get_userbyid(c.relowner) <> current_user
		OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)
		OR EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_type'::regclass AND refobjid = c.reltype AND deptype <> 'i')
		OR EXISTS (SELECT FROM pg_depend d WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid AND deptype <> 'i'
			AND NOT (classid = 'pg_class'::regclass AND EXISTS (SELECT FROM pg_index WHERE indexrelid = d.objid))
			AND NOT (classid = 'pg_constraint'::regclass AND EXISTS (SELECT FROM pg_constraint WHERE oid = d.objid AND contype IN ('p', 'n'))))
		OR obj_description(c.oid, 'pg_class') IS NOT NULL
		OR EXISTS (SELECT FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND (
			attacl IS NOT NULL OR attname <> $2 AND col_description(c.oid, attnum) IS NOT NULL
			OR attcollation <> (SELECT typcollation FROM pg_type WHERE oid = atttypid)
			OR attnotnull AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND attnum = ANY (indkey)))))
FROM (SELECT DISTINCT * FROM json_to_recordset($1) AS w ("Schema" name, "Table" name)) AS wanted
JOIN pg_namespace n ON n.nspname = wanted."Schema"
JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = wanted."Table"`

type destTable struct {
	sqlload.Table
	IsTable      bool
	OID, Comment string
}

func (d *destDialect) Describe(ctx context.Context, names []sqlload.Name) (map[sqlload.Name]*sqlload.Table, error) {
	list, err := protocol.Marshal(protocol.List[sqlload.Name](names))
	if err != nil {
		return nil, err
	}
	rows, err := d.Query(ctx, destDescribeSQL, string(list), sqlload.MetaColumn)
	tables := map[sqlload.Name]*sqlload.Table{}
	for _, row := range rows {
		var found destTable
		if err := json.Unmarshal([]byte(row[0]), &found); err != nil {
			return nil, err
		}
		t := &found.Table
		if m := destIDComment.FindStringSubmatch(found.Comment); m != nil {
			t.ID, t.Copied = m[1], m[2] != found.OID
		}
		if !found.IsTable {
			t.Unusable = "is not a table"
		}
		for i, c := range t.Columns {
			var known bool
			t.Columns[i].Type, known = destParseType(c.SQL)
			t.Columns[i].Unmanaged = !known
		}
		tables[t.Name] = t
	}
	return tables, err
}

func (d *destDialect) List(ctx context.Context, prefix string) ([]sqlload.Name, error) {
	rows, err := d.Query(ctx, `SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE relname >= $1::name AND relname < ($1::name || '~')::name AND relkind = 'r' AND relpersistence <> 't'`, prefix)
	return sqlload.NamesOf(rows), err
}
