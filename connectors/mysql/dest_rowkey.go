package mysql

import (
	"context"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
)

// Some servers want a primary key on every table, since their replication depends on it. There a table with
// no key of its own gets a row key: an invisible column that numbers its rows. Only this dialect knows of it.

const (
	rowKeyColumn     = sqlload.Prefix + "row_key"
	rowKeyDefinition = rowKeyColumn + " bigint unsigned NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY"
)

// isRowKey takes a column's name and its "extra" from information_schema.
func isRowKey(name, extra string) bool {
	return name == rowKeyColumn && strings.Contains(extra, "auto_increment")
}

// keyRulesSQL lists the settings in force by which MySQL, MariaDB, Group Replication and Percona's cluster refuse or change a table with no key.
const keyRulesSQL = `SHOW VARIABLES WHERE variable_name IN ('sql_require_primary_key', 'sql_generate_invisible_primary_key',
	'innodb_force_primary_key', 'group_replication_group_name', 'pxc_strict_mode') AND value NOT IN ('', 'OFF', 'DISABLED', 'PERMISSIVE')`

func (d *destDialect) requiresPrimaryKeys(ctx context.Context) (bool, error) {
	rules, err := d.Query(ctx, keyRulesSQL)
	return len(rules) > 0, err
}

// lacksPrimaryKey reports whether MySQL or MariaDB refused a statement for that reason.
func lacksPrimaryKey(err error) bool {
	number := errorNumber(err)
	return number == 3750 || number == 1173
}

// dropRowKey returns what an ALTER TABLE must start with in order to give the table another primary key.
func (d *destDialect) dropRowKey(ctx context.Context, t *sqlload.Table) (string, error) {
	columns, err := d.Query(ctx, "SELECT column_name, extra FROM information_schema.columns WHERE table_schema = ? AND table_name = ?", t.Schema, t.Table)
	for _, c := range columns {
		if isRowKey(c[0], c[1]) {
			return "DROP PRIMARY KEY, DROP COLUMN " + rowKeyColumn + ", ", nil
		}
	}
	return "", err
}
