package postgres

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
)

const namePattern = `("(?:[^"]|"")+"|[\pL\pN_$]+)`

var (
	// textOrName matches a string or a comment, which hold no names, or else a name with the one before it and any parenthesis after it.
	textOrName = regexp.MustCompile(`'[^']*'|--.*|/\*(?s:.*?)\*/|(?:` + namePattern + `\s*\.\s*)?` + namePattern + `(\s*\()?`)
	anyName    = regexp.MustCompile(namePattern)
	// runsText matches a function whose strings may be SQL.
	runsText = regexp.MustCompile(`(?i)\bexecute\b`)
)

// A definable is a view or a function.
type definable struct {
	OID        uint32
	IsFunction bool
}

// isOwnFunctionSQL holds for a function p that came neither with the server nor with an extension.
const isOwnFunctionSQL = `p.oid >= 16384 AND NOT EXISTS (
	SELECT FROM pg_catalog.pg_depend e WHERE e.classid = 'pg_catalog.pg_proc'::regclass AND e.objid = p.oid AND e.deptype = 'e')`

// namedSQL finds the views and functions among the names $2, of which $3 says whether they are called.
// Each is in the schema of $1, or else on the search path or in one of the schemas $4.
const namedSQL = `
SELECT found.oid, found.is_function
FROM unnest($1::text[], $2::text[], $3::bool[]) WITH ORDINALITY AS given(schema, name, is_called, place), LATERAL (
	SELECT c.oid, false, c.relnamespace, pg_catalog.pg_table_is_visible(c.oid), c.oid::regclass::text
	FROM pg_catalog.pg_class c WHERE c.relname = given.name::name AND c.relkind IN ('v', 'm')
	UNION ALL
	SELECT p.oid, true, p.pronamespace, pg_catalog.pg_function_is_visible(p.oid), p.oid::regprocedure::text
	FROM pg_catalog.pg_proc p WHERE p.proname = given.name::name AND given.is_called AND ` + isOwnFunctionSQL + `
) found(oid, is_function, namespace, is_visible, label)
JOIN pg_catalog.pg_namespace n ON n.oid = found.namespace
WHERE n.nspname = given.schema OR given.schema = '' AND (found.is_visible OR n.nspname = ANY($4::text[]))
ORDER BY given.place, found.label COLLATE "C"`

// dependenciesSQL gives the views and functions that the server has recorded for the view $1, or if $2 for that function.
const dependenciesSQL = `
WITH used AS (
	SELECT refclassid, refobjid FROM pg_catalog.pg_depend
	WHERE $2 AND classid = 'pg_catalog.pg_proc'::regclass AND objid = $1::oid
	UNION
	SELECT d.refclassid, d.refobjid FROM pg_catalog.pg_rewrite r
	JOIN pg_catalog.pg_depend d ON d.classid = 'pg_catalog.pg_rewrite'::regclass AND d.objid = r.oid
	WHERE NOT $2 AND r.ev_class = $1::oid
)
SELECT oid, is_function FROM (
	SELECT c.oid, false, c.oid::regclass::text FROM used
	JOIN pg_catalog.pg_class c ON refclassid = 'pg_catalog.pg_class'::regclass AND c.oid = refobjid AND c.relkind IN ('v', 'm')
	UNION
	SELECT p.oid, true, p.oid::regprocedure::text FROM used
	LEFT JOIN pg_catalog.pg_operator o ON refclassid = 'pg_catalog.pg_operator'::regclass AND o.oid = refobjid
	JOIN pg_catalog.pg_proc p ON p.oid = CASE WHEN refclassid = 'pg_catalog.pg_proc'::regclass THEN refobjid ELSE o.oprcode::oid END
	WHERE ` + isOwnFunctionSQL + `
) found(oid, is_function, label)
ORDER BY is_function, label COLLATE "C"`

// functionSQL gives the name of the function $1, what decides its results, its body, and its own search path.
// A body in the standard's form has no source text.
const functionSQL = `
SELECT proname::text, concat_ws(' ', proname, pg_catalog.pg_get_function_arguments(oid), pg_catalog.pg_get_function_result(oid), proisstrict, proconfig),
	CASE WHEN prosrc = '' THEN pg_catalog.pg_get_functiondef(oid) ELSE prosrc END,
	coalesce((SELECT substring(setting FROM '=(.*)') FROM unnest(proconfig) setting WHERE setting LIKE 'search_path=%'), '')
FROM pg_catalog.pg_proc WHERE oid = $1::oid`

// definitionsBehind returns those of the views and functions behind what follows FROM.
func (s *source) definitionsBehind(ctx context.Context, from string) (sqlread.Definitions, error) {
	named, err := s.namedIn(ctx, from, nil)
	if err != nil {
		return nil, err
	}
	return sqlread.ViewsBehind(named, func(d definable) (sqlread.Definition, []definable, error) {
		recorded, err := s.definables(ctx, dependenciesSQL, d.OID, d.IsFunction)
		if err != nil {
			return sqlread.Definition{}, nil, err
		}
		if d.IsFunction {
			function, named, err := s.functionDefinition(ctx, d.OID)
			return function, slices.Concat(recorded, named), err
		}
		var text string
		err = s.conn.QueryRow(ctx, "SELECT coalesce(pg_catalog.pg_get_viewdef($1::oid), '')", d.OID).Scan(&text)
		return sqlread.Definition{Text: text}, recorded, err
	})
}

// functionDefinition also returns what the body names, since the server records nothing for a body that is a string.
func (s *source) functionDefinition(ctx context.Context, oid uint32) (d sqlread.Definition, named []definable, err error) {
	var head, body, searchPath string
	if err := s.conn.QueryRow(ctx, functionSQL, oid).Scan(&d.Function, &head, &body, &searchPath); err != nil {
		return d, nil, err
	}
	var schemas []string
	for _, schema := range anyName.FindAllString(searchPath, -1) {
		schemas = append(schemas, catalogName(schema))
	}
	sql := body
	if runsText.MatchString(body) {
		sql = strings.ReplaceAll(body, "'", " ")
	}
	named, err = s.namedIn(ctx, sql, schemas)
	d.Text = head + "\n" + body
	return d, named, err
}

// namedIn returns what some SQL may name. It looks in searchPath as well as in the session's own.
func (s *source) namedIn(ctx context.Context, sql string, searchPath []string) ([]definable, error) {
	var schemas, names []string
	var areCalled []bool
	for _, match := range textOrName.FindAllStringSubmatch(sql, -1) {
		if match[2] == "" {
			continue
		}
		schemas = append(schemas, catalogName(match[1]))
		names = append(names, catalogName(match[2]))
		areCalled = append(areCalled, match[3] != "")
	}
	return s.definables(ctx, namedSQL, schemas, names, areCalled, searchPath)
}

func (s *source) definables(ctx context.Context, sql string, args ...any) ([]definable, error) {
	rows, err := s.conn.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowToStructByPos[definable])
}

// catalogName returns a name of a statement as the catalog spells it.
func catalogName(written string) string {
	if strings.HasPrefix(written, `"`) {
		return strings.ReplaceAll(written[1:len(written)-1], `""`, `"`)
	}
	return strings.ToLower(written)
}
