package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// destMaxKey is the most bytes in an InnoDB index entry.
const destMaxKey = 3072

// destTraits has no TempSchema, since MySQL cannot read a temporary table twice in one statement.
var destTraits = sqlload.Traits{
	Quote:   backquote,
	Param:   func(int) string { return "?" },
	MaxName: 64,
	Legal: func(name string, isTable bool) bool {
		upper := strings.ToUpper(name)
		return strings.TrimRight(name, " \t\n\v\f\r") == name && !strings.ContainsFunc(name, func(r rune) bool { return r > 0xFFFF }) &&
			(isTable || !slices.Contains([]string{"DB_ROW_ID", "DB_TRX_ID", "DB_ROLL_PTR", "FTS_DOC_ID"}, upper))
	},
	PrefersHome:     true,
	FoldColumns:     true,
	OnDuplicateKey:  true,
	TableOptions:    " ENGINE = InnoDB ROW_FORMAT = DYNAMIC DEFAULT CHARSET = utf8mb4",
	Update:          "UPDATE %s AS t JOIN (%s) AS s ON %s SET %s",
	UpdateFrom:      "UPDATE %s AS t STRAIGHT_JOIN (%s) ON %s SET %s",
	UpdateQualifier: "t.",
	Delete:          "DELETE t FROM %s AS t JOIN (%s) AS s ON %s",
	Same:            "%s <=> %s",
	Identical:       destIdentical,
	Micros:          "timestampdiff(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', %s)",
	Instant:         "timestampadd(MICROSECOND, %s, TIMESTAMP '1970-01-01 00:00:00.000000')",
	KeyNote:         sqlload.TextKeyNote,
	Fingerprint:     destFingerprint,
	Widened:         destWidened,
	IsJSON:          "JSON_VALID(%s)",
	Unquoted:        "JSON_UNQUOTE(%s)",
	ShareLock:       " LOCK IN SHARE MODE",
	UseSchema:       "USE %s",
	Limits: sqlload.Limits{
		Limits: row.Limits{
			MinTime: time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC).Unix(),
			MaxTime: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC).Unix(),
			MaxDate: time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC).Unix(),
			NUL:     true,
		},
		MaxKey: destMaxKey,
	},
}

// destFingerprint hashes each value apart, since joining long ones could exceed max_allowed_packet.
func destFingerprint(values []sqlload.Expression) string {
	parts := make([]string, len(values))
	for i, v := range values {
		parts[i] = "coalesce(sha2(" + v.SQL + ", 256), '-')"
	}
	return "convert(sha2(concat(" + strings.Join(parts, ", ") + "), 256) USING ascii)"
}

// destIdentical compares the bytes of a text that does not have a load's own collation.
func destIdentical(c sqlload.Column, a, b string) string {
	if c.Unmanaged && c.Type.Kind == protocol.KindString {
		return fmt.Sprintf("CAST(%s AS BINARY) <=> CAST(%s AS BINARY)", a, b)
	}
	return a + " <=> " + b
}

// destDialect is the [sqlload.Dialect] of MySQL and MariaDB.
type destDialect struct {
	db *session
	tr sqlload.Traits
	// collation compares bytes, trailing spaces included.
	collation string
	// infile says that the server allows LOAD DATA LOCAL.
	infile    bool
	maxPacket int
	// needsKeys says that every table must have a primary key.
	needsKeys bool
	// references holds the server's foreign keys, once they are needed.
	references [][]string
}

func (d *destDialect) Traits() sqlload.Traits { return d.tr }

func (d *destDialect) System(ctx context.Context) (string, error) { return d.db.system(ctx) }

// destServerErrors are those of a server that is read-only, or is out of space or memory.
var destServerErrors = []uint16{3, 1021, 1030, 1037, 1038, 1041, 1114, 1197, 1206, 1290, 1792, 1836}

func (*destDialect) Blame(err error) (sqlload.Scope, sqlload.Name) {
	switch number := errorNumber(err); {
	case number == 0:
		return sqlload.ScopeUnknown, sqlload.Name{}
	case slices.Contains(destServerErrors, number), protocol.AsFailure(err).Kind == protocol.TransientError:
		return sqlload.ScopeServer, sqlload.Name{}
	}
	return sqlload.ScopeTable, sqlload.Name{}
}

func (d *destDialect) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	result, err := d.db.ExecContext(ctx, sql, args...)
	if lacksPrimaryKey(err) && strings.HasPrefix(sql, "ALTER TABLE ") { // the table is older than the server's rule
		result, err = d.db.ExecContext(ctx, sql+", ADD COLUMN "+rowKeyDefinition, args...)
	}
	if err != nil {
		return 0, destError(err)
	}
	return result.RowsAffected()
}

// destError adds to [classify] what only a load needs to know.
func destError(err error) error {
	switch errorNumber(err) {
	case 1062:
		return sqlload.KeyError(classify(err))
	case 1213:
		return fmt.Errorf("%w: %w", sqlload.ErrDeadlock, classify(err))
	}
	return classify(err)
}

func (d *destDialect) run(ctx context.Context, sql string) error {
	_, err := d.Exec(ctx, sql)
	return err
}

func (d *destDialect) alter(ctx context.Context, t *sqlload.Table, actions string) error {
	return d.run(ctx, "ALTER TABLE "+d.tr.Ref(t.Name)+" "+actions)
}

func (d *destDialect) Query(ctx context.Context, sql string, args ...any) ([][]string, error) {
	rows, err := sqlload.ReadRows(d.db.QueryContext(ctx, sql, args...))
	return rows, destError(err)
}

func (d *destDialect) Begin(ctx context.Context) error { return d.run(ctx, "START TRANSACTION") }

func (d *destDialect) TryLock(ctx context.Context, name string) (bool, error) {
	rows, err := d.Query(ctx, "SELECT GET_LOCK(?, 0)", sqlload.Prefix+name)
	return err == nil && rows[0][0] == "1", err
}

func (d *destDialect) Unlock(ctx context.Context, name string) error {
	_, err := d.Query(ctx, "SELECT RELEASE_LOCK(?)", sqlload.Prefix+name)
	return err
}

// CreateSchema looks first, since IF NOT EXISTS needs the privilege even if the database exists.
func (d *destDialect) CreateSchema(ctx context.Context, schema string) error {
	rows, err := d.Query(ctx, "SELECT schema_name FROM information_schema.schemata WHERE schema_name = ?", schema)
	if err != nil || slices.ContainsFunc(rows, func(row []string) bool { return d.fold(row[0]) == d.fold(schema) }) {
		return err
	}
	if err = d.run(ctx, "CREATE DATABASE IF NOT EXISTS "+d.tr.Quote(schema)+" CHARACTER SET utf8mb4"); errorNumber(err) == 1044 {
		return protocol.Configf("the user may not create database %q", schema).WithHint(`create it, or set "schema" to a database that exists`)
	}
	return err
}

const destIDPrefix = "Notes on the row. Keep this comment: lighter:"

func (d *destDialect) Create(ctx context.Context, t *sqlload.Table) error {
	commented := *t
	commented.Columns = slices.Clone(t.Columns)
	if t.ID != "" {
		commented.Column(sqlload.MetaColumn).SQL += " COMMENT '" + destIDPrefix + t.ID + "'"
	}
	definition := d.tr.Definition(&commented, "bigint AUTO_INCREMENT PRIMARY KEY")
	hasKey := t.Serial || slices.ContainsFunc(t.Keys, func(k sqlload.Key) bool { return k.Kind == sqlload.KeyPrimary })
	if d.needsKeys && !hasKey {
		definition += ", " + rowKeyDefinition
	}
	return d.run(ctx, "CREATE TABLE "+definition+")"+d.tr.TableOptions)
}

func (d *destDialect) SetID(ctx context.Context, t *sqlload.Table, id string) error {
	return d.alter(ctx, t, fmt.Sprintf("MODIFY %s %s COMMENT '%s%s'", sqlload.MetaColumn, t.Column(sqlload.MetaColumn).SQL, destIDPrefix, id))
}

// AddKey indexes only the start of a long column, so that cannot be in a unique key.
func (d *destDialect) AddKey(ctx context.Context, t *sqlload.Table, k sqlload.Key) error {
	var parts []string
	for _, name := range k.Columns {
		part, c := d.tr.Quote(name), t.Column(name).Type
		prefix := destMaxKey / 4 / len(k.Columns)
		if (c.Kind == protocol.KindString || c.Kind == protocol.KindBinary) && (c.Length == 0 || c.Length > prefix) {
			if k.Kind == sqlload.KeyIndex {
				part += fmt.Sprintf("(%d)", prefix)
			} else if c.Length == 0 {
				return sqlload.ErrKey
			}
		}
		parts = append(parts, part)
	}
	what := map[sqlload.KeyKind]string{
		sqlload.KeyPrimary: "PRIMARY KEY", sqlload.KeyUnique: "UNIQUE INDEX " + d.tr.Quote(k.Name), sqlload.KeyIndex: "INDEX " + d.tr.Quote(k.Name),
	}[k.Kind]
	actions := "ADD " + what + " (" + strings.Join(parts, ", ") + ")"
	if k.Kind == sqlload.KeyPrimary {
		drop, err := d.dropRowKey(ctx, t)
		if err != nil {
			return err
		}
		actions = drop + actions
	}
	err := d.alter(ctx, t, actions)
	switch errorNumber(err) {
	case 1138, 1265, 1071, 1170, 1070: // a NULL, a key too long, too many columns
		return sqlload.KeyError(err)
	}
	return err
}

func (d *destDialect) DropKey(ctx context.Context, t *sqlload.Table, k sqlload.Key) error {
	if k.Kind != sqlload.KeyPrimary {
		return d.alter(ctx, t, "DROP INDEX "+d.tr.Quote(k.Name))
	}
	actions := "DROP PRIMARY KEY"
	for _, name := range k.Columns {
		actions += ", MODIFY " + d.tr.Quote(name) + " " + t.Column(name).SQL + " NULL"
	}
	if d.needsKeys {
		actions += ", ADD COLUMN " + rowKeyDefinition
	}
	return d.alter(ctx, t, actions)
}

// TryLockTable leaves the waiting to Swap, since no lock outlasts the commit that comes before it.
func (*destDialect) TryLockTable(context.Context, *sqlload.Table) (bool, error) { return true, nil }

func (*destDialect) Analyze(context.Context, *sqlload.Table, []string, bool) error { return nil }

func (d *destDialect) Swap(ctx context.Context, replacement *sqlload.Table, name sqlload.Name, exists bool) error {
	renames, retired := d.tr.Ref(replacement.Name)+" TO "+d.tr.Ref(name), d.tr.Ref(sqlload.Retired(replacement))
	if !exists {
		return d.run(ctx, "RENAME TABLE "+renames)
	}
	if err := d.run(ctx, "SET lock_wait_timeout = 1"); err != nil {
		return err
	}
	err := sqlload.Persist(ctx, name, func() (bool, error) {
		if err := d.run(ctx, "RENAME TABLE "+d.tr.Ref(name)+" TO "+retired+", "+renames); errorNumber(err) != 1205 {
			return true, err
		}
		return false, nil
	})
	if err != nil {
		return err
	}
	if err := d.run(ctx, "SET lock_wait_timeout = DEFAULT"); err != nil {
		return err
	}
	return d.run(ctx, "DROP TABLE "+retired)
}
