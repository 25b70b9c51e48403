package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

var destTraits = sqlload.Traits{
	Quote:   sqlload.QuoteStandard,
	Param:   func(int) string { return "?" },
	MaxName: 1024,
	Legal: func(name string, isTable bool) bool {
		name = strings.ToLower(name)
		if isTable {
			return !strings.HasPrefix(name, "sqlite_")
		}
		return name != "_rowid_"
	},
	FoldTables:       true,
	FoldColumns:      true,
	TransactionalDDL: true,
	TempSchema:       "temp",
	OnConflict:       true,
	Update:           "UPDATE %[1]s AS t SET %[4]s FROM (%[2]s) AS s WHERE %[3]s",
	UpdateFrom:       "UPDATE %[1]s AS t SET %[4]s FROM %[2]s WHERE %[3]s",
	Delete:           "DELETE FROM %[1]s WHERE _rowid_ IN (SELECT t._rowid_ FROM (%[2]s) AS s JOIN %[1]s AS t ON %[3]s)",
	Same:             "%s IS %s",
	Identical:        func(_ sqlload.Column, a, b string) string { return a + " IS " + b + " COLLATE BINARY" },
	Micros:           destMicros,
	Instant:          destInstant,
	KeyNote:          sqlload.TextKeyNote,
	Fingerprint:      destFingerprint,
	AppendText:       destAppendText,
	Limits:           sqlload.Limits{Limits: row.Unlimited, RoundsDecimals: true},
}

// SQLite's date functions stop at milliseconds, so these treat the digits after the second apart.
const (
	destMicros  = `(unixepoch(substr(%[1]s, 1, 19)) * 1000000 + CAST(round(CAST('0' || substr(%[1]s, 20) AS REAL) * 1e6) AS INTEGER))`
	destInstant = `(strftime('%%Y-%%m-%%dT%%H:%%M:%%S', (%[1]s) / 1000000, 'unixepoch') || ` +
		`rtrim(rtrim(format('.%%06d', (%[1]s) %% 1000000), '0'), '.') || '` + destUTC + `')`
)

// destFingerprint spells the values out, since SQLite has no hash function.
// quote gives all digits of a real, but would end a text at its first NUL.
func destFingerprint(values []sqlload.Expression) string {
	const maxArguments = 100
	var groups []string
	for some := range slices.Chunk(values, maxArguments) {
		parts := make([]string, len(some))
		for i, v := range some {
			parts[i] = fmt.Sprintf("iif(typeof(%s) = 'text', 't' || hex(%[1]s), quote(%[1]s))", v.SQL)
		}
		groups = append(groups, "concat_ws(',', "+strings.Join(parts, ", ")+")")
	}
	return "(" + strings.Join(groups, " || ',' || ") + ")"
}

// destDialect is the [sqlload.Dialect] of SQLite.
type destDialect struct {
	Connection
	// db is nil until the file is first used.
	db       *session
	writable bool
	locks    map[string]*session
	calls    destCalls
}

func (*destDialect) Traits() sqlload.Traits { return destTraits }

func (d *destDialect) System(context.Context) (string, error) { return d.system() }

func (*destDialect) Blame(err error) (sqlload.Scope, sqlload.Name) {
	switch destCode(err) & 0xff {
	case sqlite3.SQLITE_OK:
		return sqlload.ScopeUnknown, sqlload.Name{}
	case sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_TOOBIG:
		return sqlload.ScopeTable, sqlload.Name{}
	}
	return sqlload.ScopeServer, sqlload.Name{}
}

func destCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code()
	}
	return 0
}

func (d *destDialect) failure(err error) error {
	if code := destCode(err); code == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY || code == sqlite3.SQLITE_CONSTRAINT_UNIQUE {
		return sqlload.KeyError(d.classify(err))
	}
	return d.classify(err)
}

// open connects if the file exists or is to be created, and reports whether it did.
func (d *destDialect) open(ctx context.Context, create bool) (bool, error) {
	if d.db != nil {
		return true, nil
	}
	if _, err := os.Stat(d.Path); errors.Is(err, fs.ErrNotExist) {
		if !create {
			return false, nil
		}
		if err := os.MkdirAll(filepath.Dir(d.Path), 0o777); err != nil {
			return false, &protocol.Failure{Kind: protocol.ConfigError, Err: err, Hint: `check "path", and the permissions of its folders`}
		}
	}
	withCalls, err := d.calls.driver()
	if err != nil {
		return false, err
	}
	// Under legacy_alter_table, renaming a table leaves the views that name it alone.
	// Under secure_delete, a checkpoint that is replaced leaves nothing in its page.
	d.db, err = d.connectWith(ctx, withCalls, "rwc", "synchronous(FULL)", "legacy_alter_table(ON)", "cache_size(-1024)", "secure_delete(FAST)")
	return err == nil, err
}

func (d *destDialect) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	result, err := d.db.ExecContext(ctx, sql, args...)
	if err != nil {
		return 0, d.failure(err)
	}
	return result.RowsAffected()
}

func (d *destDialect) run(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if _, err := d.Exec(ctx, sql); err != nil {
			return err
		}
	}
	return nil
}

func (d *destDialect) Query(ctx context.Context, sql string, args ...any) ([][]string, error) {
	if exists, err := d.open(ctx, false); !exists {
		return nil, err
	}
	rows, err := sqlload.ReadRows(d.db.QueryContext(ctx, sql, args...))
	return rows, d.failure(err)
}

// Begin first turns on the write-ahead log, under which readers go on during a load.
func (d *destDialect) Begin(ctx context.Context) error {
	if _, err := d.open(ctx, true); err != nil {
		return err
	}
	if !d.writable {
		if err := d.inTurn(ctx, "PRAGMA page_size = 16384", "PRAGMA journal_mode = WAL"); err != nil {
			return err
		}
		// Temporary tables can be as large as a stream, and a container's /tmp may be in memory.
		if err := d.run(ctx, "PRAGMA temp_store_directory = '"+strings.ReplaceAll(filepath.Dir(d.Path), "'", "''")+"'"); err != nil {
			return err
		}
		d.writable = true
	}
	return d.inTurn(ctx, "BEGIN IMMEDIATE")
}

// inTurn runs statements that need the write lock, which another load may hold for as
// long as a stream takes. SQLite's own wait cannot be cancelled, so it is kept short.
func (d *destDialect) inTurn(ctx context.Context, statements ...string) error {
	if err := d.run(ctx, "PRAGMA busy_timeout = 250"); err != nil {
		return err
	}
	err := d.run(ctx, statements...)
	for report := time.Now().Add(5 * time.Second); destCode(err)&0xff == sqlite3.SQLITE_BUSY; {
		if time.Now().After(report) {
			sdk.Infof(ctx, "waiting for another writer to finish with %s", d.Path)
			report = time.Now().Add(time.Minute)
		}
		time.Sleep(rand.N(20 * time.Millisecond)) // two connections that switch to WAL at once do not wait for each other
		err = d.run(ctx, statements...)
	}
	if resetErr := d.run(context.WithoutCancel(ctx), "PRAGMA "+busyTimeout); err == nil {
		err = resetErr
	}
	return err
}

const destLockInfix = "-lighter-"

// TryLock holds a transaction on an empty database beside the real one, which works wherever SQLite's own locks do.
func (d *destDialect) TryLock(ctx context.Context, name string) (bool, error) {
	file := Connection{Path: d.Path + destLockInfix + name}
	lock, err := file.connect(ctx, "rwc", "journal_mode(MEMORY)")
	if err != nil {
		return false, err
	}
	if _, err = lock.ExecContext(ctx, "PRAGMA busy_timeout = 0; BEGIN IMMEDIATE"); err == nil {
		d.locks[name] = lock
		return true, nil
	}
	_ = lock.Close()
	if destCode(err) == sqlite3.SQLITE_BUSY {
		return false, nil
	}
	return false, file.classify(err)
}

func (d *destDialect) Unlock(_ context.Context, name string) error {
	err := d.locks[name].Close()
	delete(d.locks, name)
	_ = os.Remove(d.Path + destLockInfix + name) // another load may have done so
	return err
}

// List adds a table that does not exist for each old lock file, so that the
// file of a load that died between two tables is cleared away too.
func (d *destDialect) List(ctx context.Context, prefix string) ([]sqlload.Name, error) {
	rows, err := d.Query(ctx, "SELECT '', name FROM sqlite_schema WHERE type = 'table' AND name GLOB ?", prefix+"*")
	names := sqlload.NamesOf(rows)
	files, _ := os.ReadDir(filepath.Dir(d.Path))
	for _, f := range files {
		if id, found := strings.CutPrefix(f.Name(), filepath.Base(d.Path)+destLockInfix); found {
			if info, err := f.Info(); err == nil && info.Size() == 0 && time.Since(info.ModTime()) > time.Minute {
				names = append(names, sqlload.Name{Table: prefix + id + "_0"})
			}
		}
	}
	return names, err
}

func (*destDialect) CreateSchema(context.Context, string) error { return nil }

func (*destDialect) TryLockTable(context.Context, *sqlload.Table) (bool, error) { return true, nil }

func (*destDialect) Analyze(context.Context, *sqlload.Table, []string, bool) error { return nil }

func destCreate(t *sqlload.Table) string {
	return "CREATE TABLE " + destTraits.Definition(t, "INTEGER PRIMARY KEY") + ")"
}

// A table's id is in the name of an index that holds no row.
const destIDPrefix = sqlload.Prefix + "mark_"

func destIDIndex(table, id string) string {
	return fmt.Sprintf("CREATE INDEX %s%s ON %s (%s) WHERE 0", destIDPrefix, id, destTraits.Quote(table), sqlload.MetaColumn)
}

func (d *destDialect) Create(ctx context.Context, t *sqlload.Table) error {
	if t.ID == "" {
		return d.run(ctx, destCreate(t))
	}
	return d.run(ctx, destCreate(t), destIDIndex(t.Table, t.ID))
}

func (d *destDialect) SetID(ctx context.Context, t *sqlload.Table, id string) error {
	// A table that was restored alone has an id that t lacks.
	drops, err := d.Query(ctx, `SELECT format('DROP INDEX "%w"', name) FROM pragma_index_list(?) WHERE name GLOB ?`, t.Table, destIDPrefix+"*")
	if err != nil {
		return err
	}
	return d.run(ctx, append(slices.Concat(drops...), destIDIndex(t.Table, id))...)
}

// destStampPattern finds the stamp in the definition of the index that has a table's id.
var destStampPattern = regexp.MustCompile(`WHERE 0 AND '(\w+)'$`)

// Stamp edits the index's definition in place, since making it again would read the whole table.
// SQLite allows that for a change which leaves the stored data as it is, and the index stays empty.
func (d *destDialect) Stamp(ctx context.Context, t *sqlload.Table, stamp string) error {
	if err := d.run(ctx, "PRAGMA writable_schema = ON"); err != nil {
		return err
	}
	definition := fmt.Sprintf("%s AND '%s'", destIDIndex(t.Table, t.ID), stamp)
	_, err := d.Exec(ctx, "UPDATE sqlite_schema SET sql = ? WHERE type = 'index' AND name = ?", definition, destIDPrefix+t.ID)
	return cmp.Or(err, d.run(ctx, "PRAGMA writable_schema = OFF"))
}

func destIndex(table string, k sqlload.Key) string {
	return destTraits.CreateIndex(&sqlload.Table{Name: sqlload.Name{Table: table}}, k)
}

func (d *destDialect) AddKey(ctx context.Context, t *sqlload.Table, k sqlload.Key) error {
	if k.Kind == sqlload.KeyPrimary { // only CREATE TABLE can make one
		return sqlload.ErrKey
	}
	return d.run(ctx, destIndex(t.Table, k))
}

func (d *destDialect) DropKey(ctx context.Context, t *sqlload.Table, k sqlload.Key) error {
	if k.Kind != sqlload.KeyPrimary {
		return d.run(ctx, "DROP INDEX "+destTraits.Quote(k.Name))
	}
	return d.dropPrimaryKey(ctx, t)
}

// Swap copies a small table, since renaming one parses the whole schema again.
func (d *destDialect) Swap(ctx context.Context, replacement *sqlload.Table, name sqlload.Name, exists bool) error {
	from, to := destTraits.Ref(replacement.Name), destTraits.Ref(name)
	var statements []string
	if exists {
		statements = append(statements, "DROP TABLE "+to)
	}
	large, err := d.Query(ctx, "SELECT 1 FROM "+from+" LIMIT 1 OFFSET 5000")
	if err != nil {
		return err
	}
	if len(large) > 0 {
		return d.run(ctx, append(statements, "ALTER TABLE "+from+" RENAME TO "+to)...)
	}
	statements = append(statements, destCreate(&sqlload.Table{Name: name, Columns: replacement.Columns, Keys: replacement.Keys}),
		"INSERT INTO "+to+" SELECT * FROM "+from, "DROP TABLE "+from, destIDIndex(name.Table, replacement.ID))
	for _, k := range replacement.Keys {
		if k.Kind != sqlload.KeyPrimary {
			statements = append(statements, destIndex(name.Table, k))
		}
	}
	return d.run(ctx, statements...)
}
