package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestT4TheQuickstartsPricesAreNumbers(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.connect(`{use: builtin:source-faker}`, destEndpoint("sqlite", "path", "out.db"), "[products]")
	w.ok("run")
	assert.Equal(t, w.sqlite("out.db", "SELECT max(CAST(price AS REAL)) FROM products"), w.sqlite("out.db", "SELECT max(price) FROM products"))
}

func TestT4ReleasedSQLiteTablesAreMigrated(t *testing.T) {
	t.Parallel()
	u, src := newUpgrade(t, "sqlite"), testenv.Postgres(t)
	query := func(sql string) []string { return u.sqlite("out.db", sql) }
	u.connect("postgres", fmt.Sprintf("{url: %q}", src.URL), "sqlite",
		"{keyed: {mode: upsert, cursor: n}, log: {mode: append, cursor: n}, replaced: {mode: overwrite}}")
	src.Must(`CREATE TABLE keyed (k numeric, at timestamptz, n int, price numeric(30,2), PRIMARY KEY (k, at));
		INSERT INTO keyed VALUES (9.4, '2024-07-01 12:00:00Z', 1, 9.4), (35.6, '2024-07-01 12:00:00.5Z', 2, 0),
			(10000000000000000001, '2024-07-01 12:00:00.55Z', 3, 1234567890123456789012345678.9), (10000000000000000002, '2024-07-01 12:00:00.55Z', 4, 35.6);
		CREATE TABLE log AS TABLE keyed; CREATE TABLE replaced AS TABLE keyed; ALTER TABLE replaced ADD PRIMARY KEY (k, at)`)
	u.old.ok("run")
	require.Equal(t, []string{"9.40"}, query("SELECT max(price) FROM log"))
	query(`CREATE INDEX by_price ON keyed (price); CREATE INDEX by_time ON replaced (at); CREATE VIEW prices AS SELECT n, price FROM log;
		ALTER TABLE log ADD COLUMN "my, note" TEXT NOT NULL DEFAULT 'a (b' /* DECIMAL_TEXT, */ CHECK (price <> -1);
		ALTER TABLE log ADD COLUMN twice AS (n * 2); ALTER TABLE log ADD COLUMN old_rule CHECK (at LIKE '%Z');
		CREATE TABLE audit (n); CREATE TRIGGER audited AFTER INSERT ON log BEGIN INSERT INTO audit VALUES (new.n); END;
		UPDATE log SET "my, note" = 'mine', _rowid_ = 70 WHERE n = 1`)
	u.verifies(isEqual, "shop")

	u.run("run").exits(1, "drop that constraint")
	require.Equal(t, []string{"9.40"}, query("SELECT max(price) FROM log"))
	query("ALTER TABLE log DROP COLUMN old_rule")
	src.Must(`UPDATE keyed SET n = n + 10 WHERE n < 4; INSERT INTO log (n) VALUES (5)`)
	u.ok("run")
	u.verifies(isEqual, "shop")
	for _, table := range []string{"keyed", "log", "replaced"} {
		assert.Equal(t, []string{"2", "1", "4", "3"}, query("SELECT n % 10 FROM "+table+" WHERE k > 0 ORDER BY price"), table)
		assert.Equal(t, []string{"1", "2", "3", "4"}, query("SELECT n % 10 FROM "+table+" WHERE k > 0 ORDER BY at, n % 10"), table)
		assert.Equal(t, []string{"1234567890123456789012345678.90"},
			query("SELECT _lighter_meta ->> '$.changes[1].original' FROM "+table+" WHERE n % 10 = 3"), table)
	}
	assert.Equal(t, []string{"2"}, query("SELECT n FROM prices WHERE price = 0"))
	assert.Equal(t, []string{"70|mine|2"}, query(`SELECT _rowid_, "my, note", twice FROM log WHERE n = 1`))
	assert.Equal(t, []string{"5|a (b"}, query(`SELECT n, "my, note" FROM audit JOIN log USING (n)`))
	assert.Equal(t, []string{"2|ok"}, query("SELECT count(*), integrity_check FROM sqlite_schema, pragma_integrity_check WHERE name LIKE 'by%'"))
}
