package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/lighterdata/lighter/protocol"
)

// A member is a relation, or one of the partitions or heirs below it.
type member struct {
	oid, file         uint32
	name, kind, owner string
	// attached changes when it is detached and attached again. bounds is the condition for its rows.
	attached, bounds string
	// identity names the columns that the log gives of an old row, unless it is full and gives all.
	identity                            []string
	full, deferrable, generatedIdentity bool
	logged, secured, owned, published   bool
	// readable says that the user may select some of its columns.
	readable bool
	// lastNumber is that of its last column, dropped or not. defaulted names those that were added with a default for its rows.
	lastNumber int16
	defaulted  []string
}

func (m *member) partitioned() bool { return m.kind == "p" }
func (m *member) isTable() bool     { return m.kind == "r" || m.partitioned() }

// familiesSQL reads only catalog tables where it matters, so that it answers as of the transaction's snapshot.
// From version 18, an UPDATE fails if a full identity has a generated column that is not published.
const familiesSQL = `
WITH RECURSIVE tree(root, oid, attached) AS (
	SELECT oid, oid, '' FROM unnest($1::oid[]) oid
	UNION ALL
	SELECT root, inhrelid, i.xmin::text FROM tree JOIN pg_catalog.pg_inherits i ON inhparent = tree.oid
)
SELECT root, c.oid, relfilenode, format('%I.%I', nspname, relname), relkind::text, relowner::regrole::text,
	attached, CASE WHEN relispartition THEN coalesce(pg_get_partition_constraintdef(c.oid), 'true') ELSE '' END,
	k.names, relreplident = 'f',
	EXISTS (SELECT FROM pg_catalog.pg_index WHERE indrelid = c.oid AND indisprimary AND NOT indimmediate),
	coalesce(k.generated, false) OR EXISTS (SELECT FROM pg_catalog.pg_attribute a
		WHERE relreplident = 'f' AND attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped AND (current_setting('server_version_num')::int >= 180000
			OR EXISTS (SELECT FROM pg_catalog.pg_index WHERE indrelid = c.oid AND indisprimary AND attnum = ANY(indkey)))),
	relpersistence = 'p', row_security_active(c.oid), pg_has_role(relowner, 'USAGE'), coalesce(has_any_column_privilege(c.oid, 'SELECT'), false),
	EXISTS (SELECT FROM pg_catalog.pg_publication_rel JOIN pg_catalog.pg_publication p ON p.oid = prpubid WHERE prrelid = c.oid AND starts_with(pubname, $2)),
	relnatts, ARRAY(SELECT attname::text FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND atthasmissing)
FROM tree JOIN pg_catalog.pg_class c USING (oid) JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace,
LATERAL (
	SELECT array_agg(attname::text ORDER BY place), bool_or(attgenerated <> '')
	FROM pg_catalog.pg_index, unnest(indkey::int2[]) WITH ORDINALITY u(num, place), pg_catalog.pg_attribute
	WHERE indrelid = c.oid AND indimmediate AND (indisvalid OR relkind = 'p') AND place <= indnkeyatts AND attrelid = c.oid AND attnum = num
		AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END
) k(names, generated)
ORDER BY c.oid <> root, c.oid`

var errAltered = &protocol.Failure{Kind: protocol.TransientError, Message: "a table was dropped, emptied or rewritten just as it was to be read"}

// loadFamilies gives each relation its family, in which it is itself the first.
func (s *source) loadFamilies(ctx context.Context, relations []*relation) error {
	var oids []uint32
	for _, rel := range relations {
		oids = append(oids, rel.oid)
	}
	families := map[uint32][]*member{}
	var root uint32
	var m member
	rows, _ := s.conn.Query(ctx, familiesSQL, oids, slotPrefix) // ForEachRow reports it
	_, err := pgx.ForEachRow(rows, []any{
		&root, &m.oid, &m.file, &m.name, &m.kind, &m.owner, &m.attached, &m.bounds, &m.identity, &m.full,
		&m.deferrable, &m.generatedIdentity, &m.logged, &m.secured, &m.owned, &m.readable, &m.published, &m.lastNumber, &m.defaulted,
	}, func() error {
		families[root] = append(families[root], new(m))
		return nil
	})
	for _, rel := range relations {
		if rel.family = families[rel.oid]; rel.family == nil && err == nil {
			return errAltered
		}
	}
	return err
}

// A definition is how a column is declared.
type definition struct {
	// identity differs for another column of the same name, and for another type or formula.
	identity string
	number   int16
	of       typeRef
	// version changes with any ALTER of the column.
	version string
	// cast follows text to make a value of the column. formula is set if it is generated.
	cast, formula string
}

const definitionsSQL = `
SELECT attrelid, attname::text, attnum, atttypid, atttypmod, a.xmin::text,
	'::' || format_type(atttypid, atttypmod) || CASE attcollation WHEN 0 THEN '' ELSE ' COLLATE ' || attcollation::regcollation::text END,
	coalesce(pg_get_expr(adbin, adrelid), '')
FROM pg_catalog.pg_attribute a LEFT JOIN pg_catalog.pg_attrdef ON attgenerated <> '' AND adrelid = attrelid AND adnum = attnum
WHERE attrelid = ANY($1::oid[]) AND attnum > 0 AND NOT attisdropped`

// Inspect implements [cdc.Log].
func (c *capture) Inspect(ctx context.Context) error {
	if c.follower != nil {
		c.follower.closeLookahead() // which has read by the definitions so far
	}
	if err := c.loadDefinitions(ctx); err != nil {
		return err
	}
	return c.CheckEach(ctx, func(t *captured) error { return c.checkLogsLargeValues(ctx, t) })
}

// loadDefinitions reads how the tables are declared and stored.
func (c *capture) loadDefinitions(ctx context.Context) error {
	var relations []*relation
	var oids []uint32
	for _, t := range c.Tables {
		relations, oids, t.definitions = append(relations, t.relation), append(oids, t.oid), map[string]definition{}
	}
	if err := c.loadFamilies(ctx, relations); err != nil {
		return err
	}
	var (
		oid  uint32
		name string
		d    definition
	)
	rows, _ := c.conn.Query(ctx, definitionsSQL, oids) // ForEachRow reports it
	_, err := pgx.ForEachRow(rows, []any{&oid, &name, &d.number, &d.of.oid, &d.of.modifier, &d.version, &d.cast, &d.formula}, func() error {
		d.identity = digest(fmt.Sprint(d.number, d.of), d.formula)
		c.byOID[oid].definitions[name] = d
		return nil
	})
	if err != nil {
		return err
	}
	for _, t := range c.Tables {
		t.Labels, err = c.labels(ctx, t.relation, t.Reader.Selected())
		if err != nil {
			return err
		}
		t.evaluates = t.Request.Where != ""
		for i, column := range t.Columns {
			d, found := t.definitions[column.Name]
			if !found || int(d.number) != column.Number {
				return errAltered
			}
			t.evaluates = t.evaluates || d.formula != "" && t.IsSelected(i)
		}
	}
	return nil
}
