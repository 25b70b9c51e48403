package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// The server changes the type of no column that a view uses. So when a table is refilled, such views
// are dropped and made again in the same transaction, if nothing of them would be lost.
var _ sqlload.EmptyRetyper = (*destDialect)(nil)

// destUsersSQL starts a query with the objects that use some columns ($2) of a table ($1).
const destUsersSQL = `
WITH RECURSIVE users AS (
	SELECT classid, objid FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
	WHERE refclassid = 'pg_class'::regclass AND refobjid = $1::regclass AND attname::text IN (SELECT json_array_elements_text($2)))`

// destRetypableSQL says whether nothing but views, and what LIKE copies, depends on the columns' types.
const destRetypableSQL = destUsersSQL + `
SELECT relkind = 'r' AND NOT relhassubclass AND pg_has_role(relowner, 'USAGE')
	AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)
	AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgdeferrable)
	AND NOT EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_type'::regclass AND refobjid = c.reltype AND deptype <> 'i')
	AND NOT EXISTS (SELECT FROM users
		WHERE classid::regclass::text NOT IN ('pg_rewrite', 'pg_class', 'pg_constraint', 'pg_attrdef', 'pg_statistic_ext')
			OR classid = 'pg_constraint'::regclass AND objid IN (SELECT oid FROM pg_constraint WHERE contype = 'f'))
FROM pg_class c WHERE oid = $1::regclass`

// destViewsSQL gives a [destView] for each view of the columns, and for each view of those, in an order to create them in.
const destViewsSQL = destUsersSQL + `,
rules (rule, depth) AS (
	SELECT objid, 1 FROM users WHERE classid = 'pg_rewrite'::regclass
	UNION SELECT d.objid, depth + 1 FROM rules JOIN pg_rewrite r ON r.oid = rule
		JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = r.ev_class AND d.classid = 'pg_rewrite'::regclass AND d.objid <> rule
		WHERE depth < 100),
views AS (
	SELECT c.*, nspname, rulename, format('%I.%I', nspname, relname) AS ref, depth
	FROM (SELECT rule, max(depth) AS depth FROM rules GROUP BY rule) AS deepest
	JOIN pg_rewrite r ON r.oid = rule JOIN pg_class c ON c.oid = r.ev_class JOIN pg_namespace n ON n.oid = c.relnamespace)
SELECT json_build_object('Schema', nspname, 'Table', relname,
	'Query', pg_get_viewdef(v.oid),
	'Options', ' WITH (' || array_to_string(reloptions, ', ') || ')',
	'Settings', ARRAY(SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', ref, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
			FROM pg_default_acl, aclexplode(defaclacl) WHERE defaclobjtype = 'r' AND pg_get_userbyid(grantee) <> current_user)
		|| format('ALTER VIEW %s OWNER TO %s', ref, relowner::regrole)
		|| ARRAY(SELECT format('GRANT %s ON %s TO %s%s', privilege_type, ref, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'),
			CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END) FROM aclexplode(relacl))
		|| ARRAY(SELECT format('COMMENT ON %s IS %L', coalesce('COLUMN ' || ref || '.' || quote_ident(attname), 'VIEW ' || ref), description)
			FROM pg_description LEFT JOIN pg_attribute ON attrelid = objoid AND attnum = objsubid WHERE classoid = 'pg_class'::regclass AND objoid = v.oid),
	'IsPlain', relkind = 'v' AND relpersistence = 'p' AND rulename = '_RETURN' AND pg_has_role(relowner, 'USAGE')
		AND has_schema_privilege(relnamespace, 'CREATE') AND has_schema_privilege(relowner, relnamespace, 'CREATE')
		AND NOT EXISTS (SELECT FROM aclexplode(relacl) WHERE grantor <> relowner)
		AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = v.oid AND attacl IS NOT NULL)
		AND NOT EXISTS (SELECT FROM pg_seclabel WHERE classoid = 'pg_class'::regclass AND objoid = v.oid)
		AND NOT EXISTS (SELECT FROM pg_depend WHERE deptype <> 'i' AND classid <> 'pg_rewrite'::regclass
			AND (refclassid, refobjid) IN (('pg_class'::regclass, v.oid), ('pg_type'::regclass, v.reltype))))
FROM views v ORDER BY depth`

type destView struct {
	sqlload.Name
	Query, Options string
	// Settings are the statements that give it back its owner, grants and comments.
	Settings []string
	// IsPlain says that it has nothing else, and that the user may make it again.
	IsPlain bool
}

// askOfColumns runs a query that starts with destUsersSQL.
func (d *destDialect) askOfColumns(ctx context.Context, sql string, t *sqlload.Table, changes []sqlload.Retyping) ([][]string, error) {
	var names protocol.List[string]
	for _, c := range changes {
		names = append(names, c.From.Name)
	}
	list, err := protocol.Marshal(names)
	if err != nil {
		return nil, err
	}
	return d.Query(ctx, sql, d.tr.Ref(t.Name), string(list))
}

func (d *destDialect) viewsOf(ctx context.Context, t *sqlload.Table, changes []sqlload.Retyping) ([]destView, error) {
	rows, err := d.askOfColumns(ctx, destViewsSQL, t, changes)
	views := make([]destView, len(rows))
	for i, row := range rows {
		if err := json.Unmarshal([]byte(row[0]), &views[i]); err != nil {
			return nil, err
		}
	}
	return views, err
}

func destHasMore(v destView) bool { return !v.IsPlain }

func destNoValue(sqlload.Retyping) string { return "NULL" }

func (d *destDialect) CanRetypeEmpty(ctx context.Context, t *sqlload.Table, changes []sqlload.Retyping) (bool, error) {
	rows, err := d.askOfColumns(ctx, destRetypableSQL, t, changes)
	if err != nil || rows[0][0] != "t" {
		return false, err
	}
	views, err := d.viewsOf(ctx, t, changes)
	if err != nil || slices.ContainsFunc(views, destHasMore) {
		return false, err
	}
	begin, undo := "SAVEPOINT rehearsal", "ROLLBACK TO rehearsal; RELEASE rehearsal"
	if d.conn.PgConn().TxStatus() == 'I' {
		begin, undo = "BEGIN", "ROLLBACK"
	}
	if err := d.script(ctx, "%s", begin); err != nil {
		return false, err
	}
	err = d.rehearse(ctx, t, changes, views)
	if scope, _ := d.Blame(err); scope == sqlload.ScopeTable {
		sdk.Debugf(ctx, "table %q cannot take the new types: %v", t.Name, err)
		return false, d.script(ctx, "%s", undo)
	}
	return err == nil, errors.Join(err, d.script(ctx, "%s", undo))
}

// rehearse makes the changes to temporary copies of the table and its views, which hide the real ones.
func (d *destDialect) rehearse(ctx context.Context, t *sqlload.Table, changes []sqlload.Retyping, views []destView) error {
	schemas := []string{t.Schema}
	for _, v := range views {
		schemas = append(schemas, v.Schema)
	}
	if err := d.script(ctx, "SET LOCAL search_path = %s", d.tr.List(schemas)); err != nil {
		return err
	}
	views, err := d.viewsOf(ctx, t, changes) // whose queries now name no schema
	if err != nil {
		return err
	}
	standIn := sqlload.Name{Schema: d.tr.TempSchema, Table: t.Table}
	statements := []string{
		"CREATE TABLE " + d.tr.Ref(standIn) + " (LIKE " + d.tr.Ref(t.Name) + " INCLUDING ALL)",
		d.alterTypes(standIn, changes, destNoValue),
	}
	for _, v := range views {
		statements = append(statements, "CREATE TEMPORARY VIEW "+d.tr.Quote(v.Table)+v.Options+" AS "+v.Query)
	}
	return d.script(ctx, "%s", strings.Join(statements, "; "))
}

func (d *destDialect) RetypeEmpty(ctx context.Context, t *sqlload.Table, changes []sqlload.Retyping) error {
	err := sqlload.Persist(ctx, t.Name, func() (bool, error) { return d.TryLockTable(ctx, t) })
	if err != nil {
		return err
	}
	views, err := d.viewsOf(ctx, t, changes)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(views, destHasMore) { // it came during the load, and the server's refusal names it
		views = nil
	}
	var statements []string
	for _, v := range slices.Backward(views) {
		statements = append(statements, "DROP VIEW "+d.tr.Ref(v.Name))
	}
	statements = append(statements, d.alterTypes(t.Name, changes, destNoValue))
	for _, v := range views {
		statements = append(statements, "CREATE VIEW "+d.tr.Ref(v.Name)+v.Options+" AS "+v.Query)
		statements = append(statements, v.Settings...)
	}
	return d.script(ctx, "%s", strings.Join(statements, "; "))
}
