package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/protocol"
)

// destDependentsSQL lists the views, rules, triggers and policies that use a column.
const destDependentsSQL = `
SELECT DISTINCT coalesce(
	(SELECT pg_describe_object('pg_class'::regclass, ev_class, 0) FROM pg_rewrite
		WHERE d.classid = 'pg_rewrite'::regclass AND oid = d.objid AND rulename = '_RETURN'),
	pg_describe_object(d.classid, d.objid, 0))
FROM pg_depend d JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid
JOIN pg_class c ON c.oid = a.attrelid JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE d.refclassid = 'pg_class'::regclass AND n.nspname = $1 AND c.relname = $2 AND a.attname = $3
	AND d.classid IN ('pg_rewrite'::regclass, 'pg_trigger'::regclass, 'pg_policy'::regclass)
ORDER BY 1`

func (d *destDialect) CheckChange(ctx context.Context, t, planned *sqlload.Table) error {
	for _, c := range t.Retyped(planned) {
		dependents, err := d.Query(ctx, destDependentsSQL, t.Schema, t.Table, c.Name)
		if err != nil {
			return err
		}
		if len(dependents) > 0 {
			return protocol.CodeTableInTheWay.Refusef("column %q of table %q cannot be widened from %s to %s while it is used by %s",
				c.Name, t.Name, c.SQL, planned.Column(c.Name).SQL, strings.Join(slices.Concat(dependents...), ", ")).WithHint(destDependentsHint)
		}
	}
	return nil
}

func (d *destDialect) Retype(ctx context.Context, t *sqlload.Table, changes []sqlload.Retyping) error {
	return d.script(ctx, "%s", d.alterTypes(t.Name, changes, destConverted))
}

// alterTypes returns the statement that makes the changes. value gives each column's new values.
func (d *destDialect) alterTypes(table sqlload.Name, changes []sqlload.Retyping, value func(sqlload.Retyping) string) string {
	actions := make([]string, len(changes))
	for i, c := range changes {
		actions[i] = fmt.Sprintf("ALTER COLUMN %s TYPE %s USING %s", d.tr.Quote(c.From.Name), c.To.SQL, value(c))
	}
	return "ALTER TABLE " + d.tr.Ref(table) + " " + strings.Join(actions, ", ")
}

// destTexts has formats for a value as a record spells it, where a cast to text gives another spelling.
var destTexts = map[protocol.Kind]string{
	protocol.KindBinary:      `translate(encode(%s, 'base64'), E'\n', '')`,
	protocol.KindTimestamp:   `to_json(%s) #>> '{}'`,
	protocol.KindTimestampTZ: `replace(to_json(%s) #>> '{}', '+00:00', 'Z')`, // the session is in UTC
	protocol.KindTimeTZ:      `regexp_replace(%s::text, '([+-]\d\d)$', '\1:00')`,
	protocol.KindArray:       `to_json(%s)::text`,
	protocol.KindJSON: `CASE jsonb_typeof(%s) WHEN 'string' THEN %[1]s #>> '{}'
		ELSE regexp_replace(%[1]s::text, '("(?:[^"\\]|\\.)*")| ', '\1', 'g') END`,
}

// destJSONText is the format for the type json, which has kept its spelling.
const destJSONText = `CASE json_typeof(%s) WHEN 'string' THEN %[1]s #>> '{}' ELSE %[1]s::text END`

// destConverted returns the expression for a column's values in its new type.
func destConverted(c sqlload.Retyping) string {
	name, from, to := sqlload.QuoteStandard(c.From.Name), c.From.Type, c.To.Type
	switch {
	case to.Kind == protocol.KindString && c.From.SQL == "json":
		return fmt.Sprintf(destJSONText, name)
	case to.Kind == protocol.KindString && destTexts[from.Kind] != "":
		return fmt.Sprintf(destTexts[from.Kind], name)
	case from.Kind == to.Kind && from.Kind != protocol.KindFloat && from.Elem == nil && from.Native == "":
		return name // which may spare the server a rewrite
	}
	return name + "::text::" + c.To.SQL // a direct cast of a float would round it
}
