package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/protocol"
)

// A relation is a table or a view, or with no oid, a user's statement.
type relation struct {
	sqlread.Table
	oid uint32
	// view is set for a materialized one too.
	view bool
	// types has the oid of each column's type, if that is not one of the server's own.
	types map[string]uint32
	// family is loaded only for change data capture.
	family []*member
}

// columnIDs returns [protocol.Stream.ColumnIDs]. A statement has none.
func (rel *relation) columnIDs() map[string]string {
	if rel.oid == 0 {
		return nil
	}
	ids := map[string]string{}
	for _, c := range rel.Columns {
		ids[c.Name] = fmt.Sprint(rel.oid, ".", c.Number)
	}
	return ids
}

// An attribute is a column as the server describes it.
type attribute struct {
	name string
	typeRef
	notNull bool
	// number is its place in its table. A column that is dropped keeps its own.
	number int
}

func typesOf(attributes []attribute) map[string]uint32 {
	types := map[string]uint32{}
	for _, a := range attributes {
		if a.oid >= firstUserOID {
			types[a.name] = a.oid
		}
	}
	return types
}

// A user who may read some of a table's columns is offered those. One who may
// read none is offered all, so that reading fails and the table is not passed over.
const relationsSQL = `
SELECT c.oid, n.nspname::text, c.relname::text, a.names, a.types, a.modifiers, a.not_null, a.numbers, c.relkind IN ('v', 'm'),
	c.relkind = 'r' AND c.relhassubclass AND has_table_privilege(c.oid, 'SELECT'),
	ARRAY(SELECT attname::text FROM pg_catalog.pg_constraint k, unnest(k.conkey) WITH ORDINALITY u(num, place), pg_catalog.pg_attribute
		WHERE k.conrelid = c.oid AND k.contype = 'p' AND attrelid = c.oid AND attnum = u.num ORDER BY u.place),
	CASE c.relkind WHEN 'p' THEN (SELECT coalesce(sum(p.reltuples), 0) FROM pg_catalog.pg_inherits i
		JOIN pg_catalog.pg_class p ON p.oid = i.inhrelid WHERE i.inhparent = c.oid) ELSE c.reltuples END::int8
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace,
LATERAL (
	SELECT array_agg(attname::text ORDER BY attnum), array_agg(atttypid ORDER BY attnum),
		array_agg(atttypmod ORDER BY attnum), array_agg(attnotnull AND c.relkind <> 'f' ORDER BY attnum), array_agg(attnum ORDER BY attnum)
	FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
		AND (has_column_privilege(c.oid, attnum, 'SELECT') OR NOT has_any_column_privilege(c.oid, 'SELECT'))
) a(names, types, modifiers, not_null, numbers)
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND a.names IS NOT NULL
	AND CASE WHEN cardinality($1::text[]) > 0 THEN n.nspname = ANY($1)
		ELSE n.nspname !~ '^(pg_|information_schema$|_timescaledb_)' AND has_schema_privilege(n.oid, 'USAGE') END
	AND c.oid NOT IN (SELECT objid FROM pg_catalog.pg_depend WHERE classid = 'pg_catalog.pg_class'::regclass AND deptype = 'e')
ORDER BY n.nspname, c.relname`

// relations lists what there is to read, in two queries.
func (s *source) relations(ctx context.Context) ([]*relation, error) {
	var (
		relations  []*relation
		attributes []attribute
		widths     []int

		rel       relation
		names     []string
		types     []uint32
		modifiers []int32
		notNull   []bool
		numbers   []int
	)
	rows, _ := s.conn.Query(ctx, relationsSQL, s.config.Schemas) // ForEachRow reports it
	_, err := pgx.ForEachRow(rows, []any{
		&rel.oid, &rel.ID.Namespace, &rel.ID.Name, &names, &types, &modifiers, &notNull, &numbers, &rel.view, &rel.SharesKeys, &rel.Key, &rel.Rows,
	}, func() error {
		if sqlread.Bookkeeping(rel.ID.Name) {
			return nil
		}
		for i, name := range names {
			attributes = append(attributes, attribute{name, typeRef{types[i], modifiers[i]}, notNull[i], numbers[i]})
		}
		rel.types = typesOf(attributes[len(attributes)-len(names):])
		rel.From = pgx.Identifier{rel.ID.Namespace, rel.ID.Name}.Sanitize()
		relations, widths = append(relations, new(rel)), append(widths, len(names))
		return nil
	})
	if err != nil {
		return nil, err
	}
	columns, err := s.columns(ctx, attributes)
	if err != nil {
		return nil, err
	}
	for i, rel := range relations {
		rel.Columns, columns = columns[:widths[i]:widths[i]], columns[widths[i]:]
		rel.CheckKey()
	}
	return relations, nil
}

// typesSQL looks through domains and arrays to the type at the bottom.
const typesSQL = `
WITH RECURSIVE walk(asked, asked_modifier, type, modifier, arrays, steps) AS (
	SELECT type, modifier, type, modifier, 0, 0 FROM unnest($1::oid[], $2::int4[]) u(type, modifier)
	UNION ALL
	SELECT asked, asked_modifier, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
		CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END, arrays + (typtype <> 'd')::int, steps + 1
	FROM walk JOIN pg_catalog.pg_type t ON t.oid = type WHERE typtype = 'd' OR typinput = 'pg_catalog.array_in'::regproc
)
SELECT DISTINCT ON (asked, asked_modifier) asked, asked_modifier, type, modifier, arrays, typdelim::text,
	CASE WHEN typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm') AND typname !~ '^(reg|pg_(?!lsn)|aclitem)'
		THEN format_type(type, modifier) ELSE '' END
FROM walk JOIN pg_catalog.pg_type t ON t.oid = type
ORDER BY asked, asked_modifier, steps DESC`

// columns returns how to read each attribute from the server's text, in one
// query. The session that printed the text must have [sessionSettings].
func (s *source) columns(ctx context.Context, attributes []attribute) ([]sqlread.Column, error) {
	byType := map[typeRef]sqlread.Column{}
	var oids []uint32
	var modifiers []int32
	for _, a := range attributes {
		if _, ok := byType[a.typeRef]; !ok {
			byType[a.typeRef] = baseType{}.column(s.moneyScale)
			oids, modifiers = append(oids, a.oid), append(modifiers, a.modifier)
		}
	}
	var asked typeRef
	var base baseType
	rows, _ := s.conn.Query(ctx, typesSQL, oids, modifiers) // ForEachRow reports it
	_, err := pgx.ForEachRow(rows, []any{&asked.oid, &asked.modifier, &base.oid, &base.modifier, &base.arrays, &base.delimiter, &base.native}, func() error {
		byType[asked] = base.column(s.moneyScale)
		return nil
	})
	columns := make([]sqlread.Column, len(attributes))
	for i, a := range attributes {
		c := byType[a.typeRef]
		c.Name, c.SQL, c.Nullable = a.name, pgx.Identifier{a.name}.Sanitize(), !a.notNull
		c.Number = a.number
		c.NotNull = a.notNull && c.Type.Kind != protocol.KindJSON
		if s.rawText { // only COPY can send text that the server has not checked
			c.Binary, c.Decode = nil, nil
		}
		columns[i] = c
	}
	return columns, err
}
