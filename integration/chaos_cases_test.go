package integration

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/internal/testenv"
)

// A chaosCase is one way of syncing the table "items".
type chaosCase struct {
	mode, source, dest string
	// workers, unless it is 0, is how many share the table's splits.
	workers int
	// withImages has the case run with images too.
	withImages bool
}

var chaosCases = []chaosCase{
	{"upsert", "postgres", "postgres", 0, true},
	{"append", "postgres", "postgres", 0, true},
	{"overwrite", "postgres", "postgres", 0, true},
	{"full-append", "postgres", "postgres", 0, false},
	{"cdc", "postgres", "postgres", 0, true},
	{"cdc", "postgres", "sqlite", 0, true},
	{"upsert", "postgres", "mysql", 0, false},
	{"append", "postgres", "sqlite", 0, false},
	{"append", "postgres", "file", 0, false},
	{"overwrite", "postgres", "postgres", 3, true},
	{"full-append", "postgres", "postgres", 3, false},
	{"append", "postgres", "postgres", 3, false},
	{"overwrite", "postgres", "mysql", 3, false},
	{"append", "postgres", "mysql", 3, false},
	{"overwrite", "postgres", "sqlite", 1, false},
	{"overwrite", "postgres", "file", 3, false},
	{"overwrite", "mysql", "postgres", 3, false},
	{"full-append", "mysql", "mysql", 3, false},
	{"full-append", "mysql", "file", 3, false},
	{historyByLog, "postgres", "postgres", 0, false},
	{historyByCursor, "postgres", "sqlite", 0, false},
	{historyByComparing, "postgres", "mysql", 3, false},
	{"cdc", mariaDBLog, "postgres", 0, false},
	{"cdc", mysqlLog, "mysql", 0, false},
	{"upsert", "postgres", "iceberg", 0, true},
	{"append", "postgres", "iceberg", 0, false},
	{"overwrite", "postgres", "iceberg", 3, false},
	{"cdc", mariaDBLog, "iceberg", 0, false},
}

func (c chaosCase) String() string {
	name := fmt.Sprintf("%s %s to %s", c.mode, c.source, c.dest)
	if c.workers > 0 {
		name += " in splits"
	}
	return name
}

// An item is a row. Every transaction leaves the sum of all amounts at zero.
type item struct{ id, version, amount int }

// wholeCopies requires that the destination has only whole states of the table, and counts them.
func (e *episode) wholeCopies() int {
	var sum, initial, copies int
	for _, it := range e.dst.items() {
		sum += it.amount
		if it.id <= initialItems {
			initial++
		}
		if it.id == 1 {
			copies++
		}
	}
	require.Zero(e.t, sum, "the table mixes states of the source")
	require.Equal(e.t, copies*initialItems, initial, "the table holds part of a load")
	return copies
}

// survived holds after every run, however it ended.
func (e *episode) survived() {
	switch e.mode {
	case "overwrite", historyByComparing:
		copies := e.wholeCopies()
		require.True(e.t, copies == 1 || copies == 0 && e.copies == 0 && !e.succeeded, "%d copies, after %d", copies, e.copies)
		e.copies = copies
	case "full-append":
		copies := e.wholeCopies()
		require.True(e.t, copies == e.copies+1 || copies == e.copies && !e.succeeded, "%d copies, after %d", copies, e.copies)
		e.copies = copies
	}
}

// settled holds after the last run, which nothing disturbed.
func (e *episode) settled() {
	if e.mode == "cdc" {
		e.compareCaptured()
		return
	}
	copied := e.dst.items()
	latest, versions := map[int]item{}, map[[2]int]bool{}
	for _, it := range copied {
		versions[[2]int{it.id, it.version}] = true
		if old, seen := latest[it.id]; !seen || it.version > old.version {
			latest[it.id] = it
		}
	}
	want := e.src.items()
	require.Equal(e.t, len(want), len(latest), "rows were lost")
	for _, it := range want {
		require.Equal(e.t, it, latest[it.id])
	}
	switch e.mode {
	case "append":
		require.Equal(e.t, len(versions), len(copied), "rows were repeated")
	case "upsert", "overwrite":
		require.Equal(e.t, len(want), len(copied), "rows were repeated")
	case historyByLog, historyByCursor, historyByComparing:
		e.hasEachVersionOnce()
	}
	require.Empty(e.t, e.dst.leftovers(), "the crashes left a stage behind")
}

const (
	insertPairs = `INSERT INTO items (amount) SELECT sign * n FROM generate_series(1, %d) n, unnest('{1,-1}'::int[]) sign`
	// now() is when the transaction began, so a slow one commits behind the cursor.
	updateSome = `UPDATE items SET version = version + 1, updated_at = greatest(now(), updated_at + interval '1 microsecond')
		WHERE id IN (SELECT id FROM items WHERE id % 97 = $1 FOR UPDATE SKIP LOCKED)`
)

// scribble inserts and updates all over a Postgres table, in transactions that stay open for a while, until ctx ends.
func (e *episode) scribble(ctx context.Context, random *rand.Rand) {
	background := context.WithoutCancel(ctx)
	conn, err := pgx.Connect(background, e.src.url+"?application_name=scribbler")
	if !assert.NoError(e.t, err) {
		return
	}
	defer conn.Close(background)
	for ctx.Err() == nil {
		assert.NoError(e.t, pgx.BeginFunc(background, conn, func(tx pgx.Tx) error {
			_, err := tx.Exec(background, fmt.Sprintf(insertPairs, 1+random.IntN(10)))
			if err == nil {
				_, err = tx.Exec(background, updateSome, random.IntN(97))
			}
			time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
			return err
		}))
	}
}

// transfer moves an amount between two rows that are far apart, until ctx ends. It
// leaves most splits as they are, and a load that mixes two states does not sum to zero.
func (e *episode) transfer(ctx context.Context, random *rand.Rand) {
	e.transferEvery(ctx, random, 400*time.Millisecond)
}

func (e *episode) transferEvery(ctx context.Context, random *rand.Rand, meanPause time.Duration) {
	for ctx.Err() == nil {
		from := 1 + random.IntN(initialItems/2)
		e.src.must(fmt.Sprintf(`UPDATE items SET amount = amount + CASE id WHEN %d THEN -1 ELSE 1 END, version = version + 1,
			updated_at = now() WHERE id IN (%[1]d, %d)`, from, from+initialItems/2))
		time.Sleep(time.Duration(random.Int64N(2 * int64(meanPause))))
	}
}

// churn adds deletes and changes of keys to pgbench's own transaction.
const churn = `\set id random(1, 3000)
BEGIN;
DELETE FROM pgbench_accounts WHERE aid = :id;
INSERT INTO pgbench_accounts VALUES (:id + 1, 1, :id, '') ON CONFLICT DO NOTHING;
UPDATE pgbench_accounts SET aid = -nextval('moved') WHERE aid = :id + 2;
END;
`

// capture has the episode follow the log while pgbench writes. Its history has no key, so it is appended and shows any repeat.
func (e *episode) capture() {
	pgbench := func(ctx context.Context, args ...string) *exec.Cmd {
		return exec.CommandContext(ctx, testenv.Program(e.t, "pgbench", "/usr/lib/postgresql/*/bin"), append(args, e.src.url+"?application_name=scribbler")...)
	}
	out, err := pgbench(e.t.Context(), "--initialize", "--init-steps=dtp").CombinedOutput()
	require.NoError(e.t, err, "%s", out)
	e.src.must(`INSERT INTO pgbench_accounts SELECT generate_series(1, 3000), 1, 0, ''; INSERT INTO pgbench_tellers SELECT generate_series(1, 10), 1, 0;
		INSERT INTO pgbench_branches VALUES (1, 0); ALTER TABLE pgbench_history REPLICA IDENTITY FULL; CREATE SEQUENCE moved`)
	e.sourceOptions = "replication: cdc"
	e.sync = with(e.sync, "--stream", "pgbench_*")
	e.compareCaptured = e.comparePgbench
	e.writers = append(e.writers, func(ctx context.Context, _ *rand.Rand) {
		script := e.path(e.write("churn.sql", churn))
		out, _ := pgbench(ctx, "--no-vacuum", "--client=2", "--rate=100", "--time=3600", "--max-tries=10", "--builtin=tpcb-like", "--file="+script).CombinedOutput()
		assert.Error(e.t, ctx.Err(), "pgbench ended by itself:\n%s", out)
	})
}

func (e *episode) sameChecksums(queries ...string) {
	checksum := func(rows []string) string {
		return fmt.Sprintf("%d rows, %x", len(rows), sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(rows)), "\n"))))
	}
	for _, query := range queries {
		require.NotEmpty(e.t, e.src.rows(query))
		require.Equal(e.t, checksum(e.src.rows(query)), checksum(e.dst.rows(query)), query)
	}
}

func (e *episode) comparePgbench() {
	e.sameChecksums(
		"SELECT id, version, amount FROM items",
		"SELECT aid, bid, abalance FROM pgbench_accounts",
		"SELECT tid, tbalance FROM pgbench_tellers",
		"SELECT bid, bbalance FROM pgbench_branches",
		"SELECT tid, aid, delta FROM pgbench_history",
	)
	e.ok("release", "chaos")
	require.Empty(e.t, e.src.rows("SELECT slot_name"+ownSlots), "the crashes left a slot behind")
}
