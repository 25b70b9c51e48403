package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/protocol"
)

// overlapsSQL pairs the relations that streams name ($1, $2) with the tables that
// would be written ($3, $4). Reading a relation reads what its definition names
// and the partitions and heirs below it. Writing one reaches those below it too.
const overlapsSQL = `
WITH RECURSIVE edges(above, below) AS (
	SELECT inhparent, inhrelid FROM pg_catalog.pg_inherits
	UNION
	SELECT ev_class, refobjid FROM pg_catalog.pg_rewrite r
	JOIN pg_catalog.pg_depend ON classid = 'pg_catalog.pg_rewrite'::regclass AND objid = r.oid
	WHERE ev_type = '1' AND refclassid = 'pg_catalog.pg_class'::regclass
), read(stream, oid) AS (
	SELECT * FROM unnest($1::int[], $2::oid[])
	UNION
	SELECT stream, below FROM read JOIN edges ON above = oid
), written(schema, name, oid) AS (
	SELECT u.schema, u.name, c.oid FROM unnest($3::text[], $4::text[]) u(schema, name)
	JOIN pg_catalog.pg_namespace n ON nspname = u.schema::name
	JOIN pg_catalog.pg_class c ON relnamespace = n.oid AND relname = u.name::name
	UNION
	SELECT schema, name, below FROM written JOIN edges ON above = oid
)
SELECT DISTINCT stream, schema, name FROM read JOIN written USING (oid) ORDER BY 1, 2, 3`

// Overlaps implements [sdk.Overlapper].
func (s *source) Overlaps(ctx context.Context, streams []protocol.ConfiguredStream, places []protocol.Place) ([]protocol.Overlap, error) {
	if !slices.ContainsFunc(places, func(p protocol.Place) bool { return strings.HasPrefix(p.System, systemScheme) }) {
		return nil, nil
	}
	inSystem, err := sharesData(ctx, s.conn)
	if err != nil {
		return nil, err
	}
	here := sqlread.PlacesIn(places, inSystem, func(table protocol.StreamID) protocol.StreamID { return table })
	if len(here) == 0 {
		return nil, nil
	}
	readers, oids, err := s.relationsRead(ctx, streams)
	if err != nil {
		return nil, classify(err)
	}
	var schemas, names []string
	for table := range here {
		schemas, names = append(schemas, table.Namespace), append(names, table.Name)
	}
	var overlaps []protocol.Overlap
	var reader int
	var table protocol.StreamID
	rows, _ := s.conn.Query(ctx, overlapsSQL, readers, oids, schemas, names) // ForEachRow reports it
	_, err = pgx.ForEachRow(rows, []any{&reader, &table.Namespace, &table.Name}, func() error {
		overlaps = append(overlaps, here.ReadBy(streams[reader].Stream.ID(), table)...)
		return nil
	})
	return overlaps, classify(err)
}

// relationsRead returns pairs of a stream's position and a relation that it reads.
func (s *source) relationsRead(ctx context.Context, streams []protocol.ConfiguredStream) (readers []int, oids []uint32, err error) {
	type named struct {
		oid    uint32
		isView bool
	}
	var schemas, names []string
	for _, c := range streams {
		schemas, names = append(schemas, c.Stream.Namespace), append(names, c.Stream.Name)
	}
	rows, _ := s.conn.Query(ctx, `SELECT coalesce(c.oid, 0), coalesce(relkind = 'v', false)
		FROM unnest($1::text[], $2::text[]) WITH ORDINALITY u(schema, name, place)
		LEFT JOIN pg_catalog.pg_namespace n ON nspname = u.schema::name
		LEFT JOIN pg_catalog.pg_class c ON relnamespace = n.oid AND relname = u.name::name
		ORDER BY place`, schemas, names) // CollectRows reports it
	relations, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (n named, err error) {
		err = row.Scan(&n.oid, &n.isView)
		return n, err
	})
	if err != nil {
		return nil, nil, err
	}
	for i, rel := range relations {
		stream := &streams[i]
		var read []uint32
		if rel.isView || sqlread.HasSQL(stream) || sqlread.HasWhere(stream) {
			read, err = s.relationsLocked(ctx, sqlread.Statement(stream, pgx.Identifier{schemas[i], names[i]}.Sanitize()))
			if err != nil && !ownTrouble(err) { // a statement that cannot be planned reads nothing, and fails its stream
				return nil, nil, err
			}
		}
		if !sqlread.HasSQL(stream) {
			read = append(read, rel.oid)
		}
		for _, oid := range read {
			readers, oids = append(readers, i), append(oids, oid)
		}
	}
	return readers, oids, nil
}

// relationsLocked returns what the server locks in order to plan a statement. Unlike
// the plan, that has the views, and the tables that today's values make needless.
func (s *source) relationsLocked(ctx context.Context, statement string) (oids []uint32, err error) {
	err = s.readOnly(ctx, "BEGIN READ ONLY", func() error {
		// The extended protocol refuses a second statement.
		if _, err := s.conn.PgConn().ExecParams(ctx, "EXPLAIN "+statement, nil, nil, nil, nil).Close(); err != nil {
			return err
		}
		return s.conn.QueryRow(ctx, `SELECT ARRAY(SELECT relation FROM pg_catalog.pg_lock_status()
			WHERE pid = pg_backend_pid() AND locktype = 'relation')`).Scan(&oids)
	})
	return oids, err
}
