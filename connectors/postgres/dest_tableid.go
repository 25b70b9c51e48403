package postgres

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/protocol"
)

// destIDComment finds the id and the table's OID in a comment. The database's OID is between them.
var destIDComment = regexp.MustCompile(`lighter:([0-9a-z]+):\d+:(\d+)`)

// SetID comments on the meta column, which users have no reason to touch and a
// dump keeps. The table's OID tells it from one that is restored, or made with LIKE.
func (d *destDialect) SetID(ctx context.Context, t *sqlload.Table, id string) error {
	rows, err := d.Query(ctx, "SELECT oid, $1::regclass::oid FROM pg_catalog.pg_database WHERE datname = current_database()", d.tr.Ref(t.Name))
	if err != nil {
		return err
	}
	return d.script(ctx, "COMMENT ON COLUMN %s.%s IS 'Notes on the row. Keep this comment: lighter:%s:%s:%s'",
		d.tr.Ref(t.Name), sqlload.MetaColumn, id, rows[0][0], rows[0][1])
}

// destLoneCopiesSQL is a format for a query of the ledgers' rows. It compares the
// transaction that wrote each with the one that created the table, which also wrote
// the dependency of the table's row type: a row of the catalog that never changes.
const destLoneCopiesSQL = `
SELECT DISTINCT n.nspname, c.relname
FROM json_to_recordset($1) AS copied ("Schema" name, "Table" name, "ID" text)
JOIN pg_namespace n ON n.nspname = copied."Schema"
JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = copied."Table"
JOIN pg_depend created ON created.classid = 'pg_type'::regclass AND created.objid = c.reltype
	AND created.refclassid = 'pg_class'::regclass AND created.refobjid = c.oid
JOIN (%s) AS ledger ON ledger.mark = copied."ID"
WHERE age(ledger.written) > age(created.xmin)`

// LoneCopies relies on the order of a restore, which creates all tables before it loads any rows.
func (d *destDialect) LoneCopies(ctx context.Context, copies []*sqlload.Table, ledgers []sqlload.Name) ([]sqlload.Name, error) {
	type copied struct{ Schema, Table, ID string }
	var wanted []copied
	for _, t := range copies {
		wanted = append(wanted, copied{t.Schema, t.Table, t.ID})
	}
	list, err := protocol.Marshal(wanted)
	if err != nil {
		return nil, err
	}
	var reads []string
	for _, name := range ledgers {
		reads = append(reads, "SELECT mark, xmin AS written FROM "+d.tr.Ref(name))
	}
	rows, err := d.Query(ctx, fmt.Sprintf(destLoneCopiesSQL, strings.Join(reads, " UNION ALL ")), string(list))
	return sqlload.NamesOf(rows), err
}

// RenewID spares later loads the comparison of transaction ids, which wrap
// around in time. Only a table's owner may comment on it.
func (d *destDialect) RenewID(ctx context.Context, t *sqlload.Table) error {
	owns, err := d.Query(ctx, "SELECT 1 FROM pg_catalog.pg_class WHERE oid = $1::regclass AND pg_has_role(relowner, 'USAGE')", d.tr.Ref(t.Name))
	if err != nil || len(owns) == 0 {
		return err
	}
	return d.SetID(ctx, t, t.ID)
}
