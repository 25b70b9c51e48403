package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
)

// firstUserOID is the lowest oid of a type that did not come with the server.
const firstUserOID = 16384

// labelsSQL digests each label of the enums within the types $1, and the fields of each composite type.
const labelsSQL = `
WITH RECURSIVE used(oid) AS (
	SELECT unnest($1::oid[])
	UNION
	SELECT part FROM used JOIN pg_catalog.pg_type t USING (oid), LATERAL (
		SELECT typelem UNION ALL SELECT typbasetype
		UNION ALL SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = typrelid AND attnum > 0
		UNION ALL SELECT rngsubtype FROM pg_catalog.pg_range WHERE rngtypid = t.oid
	) parts(part)
)
SELECT ARRAY(SELECT pg_catalog.hashtextextended(label COLLATE "C", 0) & 281474976710655 FROM (
	SELECT oid || ' ' || enumlabel FROM pg_catalog.pg_enum WHERE enumtypid IN (SELECT oid FROM used)
	UNION ALL
	SELECT attrelid || ' ' || array_agg(attnum ORDER BY attnum)::text FROM used JOIN pg_catalog.pg_type USING (oid)
		JOIN pg_catalog.pg_attribute ON attrelid = typrelid AND attnum > 0 AND NOT attisdropped GROUP BY attrelid
) labels(label))`

// labels returns the [sqlread.Table.Labels] for some of a relation's columns.
func (s *source) labels(ctx context.Context, rel *relation, columns []sqlread.Column) (labels sqlread.IDs, err error) {
	var types []uint32
	for _, c := range columns {
		if oid, found := rel.types[c.Name]; found {
			types = append(types, oid)
		}
	}
	if types == nil {
		return nil, nil
	}
	err = s.conn.QueryRow(ctx, labelsSQL, types).Scan((*[]uint64)(&labels))
	return labels, err
}

// loadDefinition gives the relation what can change its rows' values with no write to them.
func (s *source) loadDefinition(ctx context.Context, rel *relation, r *sqlread.Read) (err error) {
	rel.Labels, err = s.labels(ctx, rel, r.Selected())
	if err != nil || !rel.view && rel.Query == "" {
		return err
	}
	definitions, err := s.definitionsBehind(ctx, rel.From)
	rel.View = definitions.String()
	rel.FindClock(definitions)
	return err
}

// preferOwnRows leaves out of an upsert the rows of a child table whose key the parent itself has.
func preferOwnRows(rel *relation, r *sqlread.Read) {
	if !rel.SharesKeys || !r.Request.Dedup || len(r.Request.Key) == 0 {
		return
	}
	var same []string
	for _, name := range r.Request.Key {
		same = append(same, fmt.Sprintf("_lighter_own.%s = %s.%[1]s", pgx.Identifier{name}.Sanitize(), rel.From))
	}
	r.Restrict(fmt.Sprintf("tableoid = %s::regclass OR NOT EXISTS (SELECT FROM ONLY %s _lighter_own WHERE %s)",
		textLiteral([]byte(rel.From)), rel.From, strings.Join(same, " AND ")))
}
