package postgres

import (
	"context"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
)

const namePattern = `("(?:[^"]|"")+"|[\pL\pN_$]+)`

// textOrName matches a string or a comment, which hold no names, or else a name with the one before it.
var textOrName = regexp.MustCompile(`'[^']*'|--.*|/\*(?s:.*?)\*/|(?:` + namePattern + `\s*\.\s*)?` + namePattern)

// namedViewsSQL finds the views among the names $2, each in the schema of $1 or else on the search path.
const namedViewsSQL = `
SELECT c.oid FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS given(schema, name, place)
JOIN pg_catalog.pg_class c ON c.relname = given.name::name AND c.relkind IN ('v', 'm')
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = given.schema OR given.schema = '' AND pg_catalog.pg_table_is_visible(c.oid)
ORDER BY given.place`

// viewSQL gives the definition of the view $1, and the views that it reads.
const viewSQL = `
SELECT coalesce(pg_catalog.pg_get_viewdef($1::oid), ''), ARRAY(
	SELECT c.oid FROM pg_catalog.pg_rewrite r
	JOIN pg_catalog.pg_depend d ON d.classid = 'pg_catalog.pg_rewrite'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_catalog.pg_class'::regclass
	JOIN pg_catalog.pg_class c ON c.oid = d.refobjid AND c.relkind IN ('v', 'm')
	WHERE r.ev_class = $1::oid ORDER BY c.oid::regclass::text COLLATE "C")`

// viewsBehind returns [sqlread.Table.View] for what follows FROM.
func (s *source) viewsBehind(ctx context.Context, from string) (string, error) {
	var schemas, names []string
	for _, match := range textOrName.FindAllStringSubmatch(from, -1) {
		if match[2] != "" {
			schemas, names = append(schemas, catalogName(match[1])), append(names, catalogName(match[2]))
		}
	}
	rows, err := s.conn.Query(ctx, namedViewsSQL, schemas, names)
	if err != nil {
		return "", err
	}
	views, err := pgx.CollectRows(rows, pgx.RowTo[uint32])
	if err != nil {
		return "", err
	}
	return sqlread.ViewsBehind(views, func(view uint32) (text string, reads []uint32, err error) {
		err = s.conn.QueryRow(ctx, viewSQL, view).Scan(&text, &reads)
		return text, reads, err
	})
}

// catalogName returns a name of a statement as the catalog spells it.
func catalogName(written string) string {
	if strings.HasPrefix(written, `"`) {
		return strings.ReplaceAll(written[1:len(written)-1], `""`, `"`)
	}
	return strings.ToLower(written)
}
