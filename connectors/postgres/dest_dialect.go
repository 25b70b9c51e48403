package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lighterdata/lighter/connectors/internal/dbconn"
	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

var destTraits = sqlload.Traits{
	Schema:  "public",
	Quote:   sqlload.QuoteStandard,
	Param:   func(n int) string { return "$" + strconv.Itoa(n) },
	MaxName: 63,
	Legal: func(name string, isTable bool) bool {
		return isTable || !slices.Contains([]string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}, name)
	},
	TransactionalDDL: true,
	TempSchema:       "pg_temp",
	Freezes:          true,
	DistinctOn:       true,
	OnConflict:       true,
	Update:           "UPDATE %[1]s AS t SET %[4]s FROM (%[2]s) AS s WHERE %[3]s",
	UpdateFrom:       "UPDATE %[1]s AS t SET %[4]s FROM %[2]s WHERE %[3]s",
	Delete:           "DELETE FROM %s AS t USING (%s) AS s WHERE %s",
	Same:             "ARRAY[%s::text] = ARRAY[%s::text]", // unlike IS NOT DISTINCT FROM, this can be joined by hashing
	Identical:        destIdentical,
	Micros:           "(extract(epoch FROM %s) * 1000000)::bigint",
	Instant:          "(timestamptz 'epoch' + (%s) * interval '1 microsecond')",
	KeyNote:          "coalesce(%s ->> 'key', '')",
	Fingerprint:      destFingerprint,
	StartBulk:        "SET LOCAL enable_nestloop = off",
	EndBulk:          "RESET enable_nestloop",
	UseSchema:        "SET LOCAL search_path = %s, public",
	ShareLock:        " FOR SHARE",
	LazyCommit:       "SET LOCAL synchronous_commit = off",
	NewArrayParser:   newDestArrayParser,
	Limits: sqlload.Limits{
		Limits: destLimits,
		MaxKey: 2400, // an index entry has at most 2704 bytes
	},
}

var destLimits = row.Limits{
	MinTime:       time.Date(-4713, 11, 24, 0, 0, 0, 0, time.UTC).Unix(),
	MaxTime:       time.Date(294276, 12, 31, 23, 59, 59, 0, time.UTC).Unix(),
	MaxDate:       time.Date(5874897, 12, 31, 0, 0, 0, 0, time.UTC).Unix(),
	InfiniteTimes: true,
	NaN:           true,
}

// destFingerprint hashes the values' text, which every type has. 1.0 and 1.00 are one number.
func destFingerprint(values []sqlload.Expression) string {
	parts := make([]string, len(values))
	for i, v := range values {
		parts[i] = v.SQL
		if v.Type.Kind == protocol.KindDecimal {
			parts[i] = "trim_scale(" + v.SQL + ")"
		}
	}
	return "encode(sha256(convert_to(ROW(" + strings.Join(parts, ", ") + ")::text, getdatabaseencoding())), 'hex')"
}

// destIdentical compares by their text the types that have no equality, or one that takes different values for the same.
func destIdentical(c sqlload.Column, a, b string) string {
	if c.Type.Kind == protocol.KindString || c.Type.Kind == protocol.KindArray || c.Type.Native != "" {
		return fmt.Sprintf(`%s::text COLLATE "C" IS NOT DISTINCT FROM %s::text COLLATE "C"`, a, b)
	}
	return a + " IS NOT DISTINCT FROM " + b
}

// destDialect is the [sqlload.Dialect] of Postgres.
type destDialect struct {
	config Connection
	conn   *pgx.Conn
	tr     sqlload.Traits
}

func (d *destDialect) Traits() sqlload.Traits { return d.tr }

func (d *destDialect) System(ctx context.Context) (string, error) { return system(ctx, d.conn) }

// destServerClasses are the classes of SQLSTATE that concern the session, the
// transaction or the server. A trigger may raise any other.
var destServerClasses = []string{"08", "25", "28", "3D", "40", "53", "57", "58", "F0", "XX"}

func (*destDialect) Blame(err error) (sqlload.Scope, sqlload.Name) {
	e, fromServer := errors.AsType[*pgconn.PgError](err)
	switch {
	case !fromServer:
		return sqlload.ScopeUnknown, sqlload.Name{}
	case slices.Contains(destServerClasses, e.Code[:min(2, len(e.Code))]):
		return sqlload.ScopeServer, sqlload.Name{}
	}
	return sqlload.ScopeTable, sqlload.Name{Schema: e.SchemaName, Table: e.TableName}
}

const destDependentsHint = "save the definition of what depends on it, drop that, run again, and then create it anew"

// destError adds to [classify] what only a load needs to know.
func destError(err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok:
	case e.Code == "23505":
		return sqlload.KeyError(classify(err))
	case e.Code == "53200" && strings.Contains(e.Hint, "max_locks_per_transaction"):
		return &protocol.Failure{
			Kind: protocol.ConfigError,
			Err:  dbconn.Reword(err, "the server has no room for the locks of all the tables that must commit together"),
			Hint: "raise its max_locks_per_transaction, or split the streams among connections",
		}
	case (e.Code == "0A000" || e.Code == "2BP01") && strings.Contains(e.Detail, "depends on"): // it names objects, not values
		return protocol.Configf("%s: %s", e.Message, strings.ReplaceAll(e.Detail, "\n", "; ")).
			WithHint(destDependentsHint)
	}
	return classify(err)
}

func (d *destDialect) run(ctx context.Context, sql string, args []any) *pgconn.Result {
	params := make([][]byte, len(args))
	for i, arg := range args {
		params[i] = fmt.Append([]byte{}, arg)
	}
	return d.conn.PgConn().ExecParams(ctx, sql, params, nil, nil, nil).Read()
}

// script runs any number of statements.
func (d *destDialect) script(ctx context.Context, format string, args ...any) error {
	_, err := d.Exec(ctx, fmt.Sprintf(format, args...))
	return err
}

func (d *destDialect) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	if len(args) == 0 {
		tag, err := d.conn.Exec(ctx, sql)
		return tag.RowsAffected(), destError(err)
	}
	result := d.run(ctx, sql, args)
	return result.CommandTag.RowsAffected(), destError(result.Err)
}

func (d *destDialect) Query(ctx context.Context, sql string, args ...any) ([][]string, error) {
	result := d.run(ctx, sql, args)
	rows := make([][]string, len(result.Rows))
	for i, row := range result.Rows {
		for _, value := range row {
			rows[i] = append(rows[i], string(value))
		}
	}
	return rows, destError(result.Err)
}

func (d *destDialect) Begin(ctx context.Context) error {
	return d.script(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED")
}

func (d *destDialect) advisory(ctx context.Context, function, name string) (bool, error) {
	rows, err := d.Query(ctx, "SELECT pg_catalog."+function+"(pg_catalog.hashtextextended($1, 0))", sqlload.Prefix+name)
	return err == nil && rows[0][0] == "t", err
}

func (d *destDialect) TryLock(ctx context.Context, name string) (bool, error) {
	return d.advisory(ctx, "pg_try_advisory_lock", name)
}

func (d *destDialect) Unlock(ctx context.Context, name string) error {
	_, err := d.advisory(ctx, "pg_advisory_unlock", name)
	return err
}

// CreateSchema looks first, since IF NOT EXISTS needs the privilege even if the schema exists.
func (d *destDialect) CreateSchema(ctx context.Context, schema string) error {
	if _, err := d.advisory(ctx, "pg_advisory_xact_lock", "create"); err != nil {
		return err
	}
	rows, err := d.Query(ctx, "SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = $1", schema)
	if err != nil || len(rows) > 0 {
		return err
	}
	return d.script(ctx, "CREATE SCHEMA %s", d.tr.Quote(schema))
}

func (d *destDialect) Create(ctx context.Context, t *sqlload.Table) error {
	err := d.script(ctx, "CREATE TABLE %s)", d.tr.Definition(t, "bigint GENERATED ALWAYS AS IDENTITY (CACHE 10000)"))
	if err != nil || t.ID == "" {
		return err
	}
	return d.SetID(ctx, t, t.ID)
}

func (d *destDialect) AddKey(ctx context.Context, t *sqlload.Table, k sqlload.Key) error {
	sql := d.tr.CreateIndex(t, k)
	if k.Kind == sqlload.KeyPrimary {
		sql = fmt.Sprintf("ALTER TABLE %s ADD CONSTRAINT %s PRIMARY KEY (%s)", d.tr.Ref(t.Name), d.tr.Quote(k.Name), d.tr.List(k.Columns))
	}
	_, err := d.Exec(ctx, sql)
	switch sqlState(err) {
	case "23502", "54000", "54011", "42704": // a NULL, a value too long, too many columns, a type with no order
		return sqlload.KeyError(err)
	}
	return err
}

func (d *destDialect) DropKey(ctx context.Context, t *sqlload.Table, k sqlload.Key) error {
	if k.Kind != sqlload.KeyPrimary {
		return d.script(ctx, "DROP INDEX %s", d.tr.Ref(sqlload.Name{Schema: t.Schema, Table: k.Name}))
	}
	actions := "DROP CONSTRAINT " + d.tr.Quote(k.Name)
	for _, column := range k.Columns {
		actions += ", ALTER COLUMN " + d.tr.Quote(column) + " DROP NOT NULL"
	}
	return d.script(ctx, "ALTER TABLE %s %s", d.tr.Ref(t.Name), actions)
}

func (d *destDialect) TryLockTable(ctx context.Context, t *sqlload.Table) (bool, error) {
	err := d.script(ctx, "SAVEPOINT lock_table; SET LOCAL lock_timeout = '1s'; LOCK TABLE %s; SET LOCAL lock_timeout TO DEFAULT; RELEASE lock_table", d.tr.Ref(t.Name))
	if code := sqlState(err); code == "55P03" || code == "42P01" { // it is busy, or it is gone
		return code == "42P01", d.script(ctx, "ROLLBACK TO lock_table; RELEASE lock_table")
	}
	return err == nil, err
}

func (d *destDialect) Swap(ctx context.Context, replacement *sqlload.Table, name sqlload.Name, exists bool) error {
	if exists {
		err := sqlload.Persist(ctx, name, func() (bool, error) { return d.TryLockTable(ctx, &sqlload.Table{Name: name}) })
		if err != nil {
			return err
		}
		if err := d.script(ctx, "DROP TABLE %s", d.tr.Ref(name)); err != nil {
			return err
		}
	}
	return d.script(ctx, "ALTER TABLE %s RENAME TO %s", d.tr.Ref(replacement.Name), d.tr.Quote(name.Table))
}

// Reconcile compares rows by their stored bytes, which every type allows and which tells 1.0 from 1.00.
// What is left after the delete is a subset of the replacement, so equal counts mean that nothing is missing.
func (d *destDialect) Reconcile(ctx context.Context, t, replacement *sqlload.Table, key []string) error {
	of := func(alias string, names []string) string {
		parts := make([]string, len(names))
		for i, name := range names {
			parts[i] = alias + "." + d.tr.Quote(name)
		}
		return strings.Join(parts, ", ")
	}
	columns := sqlload.Names(replacement.Columns)
	match := fmt.Sprintf("(%s) = (%s)", of("t", key), of("f", key))
	return d.script(ctx, `SET LOCAL enable_nestloop = off; SET LOCAL default_statistics_target = 5; ANALYZE %[2]s (%[7]s);
		DELETE FROM %[1]s AS t WHERE NOT EXISTS (SELECT FROM %[2]s AS f WHERE %[3]s AND pg_catalog.record_image_eq(ROW(%[4]s), ROW(%[5]s)));
		INSERT INTO %[1]s (%[6]s) SELECT %[5]s FROM %[2]s AS f
			WHERE (SELECT count(*) FROM %[2]s) > (SELECT count(*) FROM %[1]s) AND NOT EXISTS (SELECT FROM %[1]s AS t WHERE %[3]s);
		RESET enable_nestloop`, d.tr.Ref(t.Name), d.tr.Ref(replacement.Name), match, of("t", columns), of("f", columns), d.tr.List(columns), d.tr.List(key))
}

func (d *destDialect) Analyze(ctx context.Context, incoming *sqlload.Table, columns []string, lookups bool) error {
	if lookups {
		if err := d.script(ctx, "CREATE UNIQUE INDEX ON %s (%s)", d.tr.Ref(incoming.Name), sqlload.SerialColumn); err != nil {
			return err
		}
	}
	return d.script(ctx, "SET LOCAL default_statistics_target = 5; ANALYZE %s (%s, %s)", d.tr.Ref(incoming.Name), d.tr.List(columns), sqlload.SerialColumn)
}
