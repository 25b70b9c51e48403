package postgres

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/internal/testenv"
)

const firstXID = 1 << 20

// useIDsUpTo gives out transaction ids until their lower 32 bits are so far past firstXID.
func useIDsUpTo(db readtest.Database, n int) {
	db.Must(fmt.Sprintf("DO $$BEGIN WHILE txid_current() & 4294967295 < %d LOOP COMMIT; END LOOP; END$$", firstXID+n))
}

// withAncientRows returns a database whose table t has 100 rows with ids that come round after 100 transactions, and 100 after 200.
func withAncientRows(t *testing.T) readtest.Database {
	server := testenv.StartPostgresAt(t, firstXID, "fsync=off", "autovacuum=off")
	url := server.Database(t).URL
	db := sourceAt(t, url)
	db.Must("CREATE TABLE t (id int PRIMARY KEY, at timestamp, n int)")
	for _, first := range []int{100, 200} {
		useIDsUpTo(db, first)
		db.Must(fmt.Sprintf("INSERT INTO t SELECT id, timestamp '2020-01-01' + nullif(id %% 50, 0) * interval '1 day' FROM generate_series(%d, %[1]d + 99) id", first))
	}
	db.Must("VACUUM FREEZE")
	server.RestartAt(t, 1<<32+firstXID)
	return sourceAt(t, url)
}

func TestAnAppendIsExactWhenTransactionIDsComeRound(t *testing.T) {
	db := withAncientRows(t).With("checkpoint_rows", 2)
	listed, sketched := db.Sync("t", "at"), db.With("lookback_rows", 5).Sync("t", "at")
	expect := func(ids ...int64) {
		t.Helper()
		for _, s := range []*readtest.Sync{listed, sketched} {
			assert.ElementsMatch(t, ids, readtest.IDs(s.Run()))
		}
	}
	assert.Len(t, listed.Run(), 200)
	assert.Len(t, sketched.Run(), 200)
	require.NotNil(t, versionsOf(sketched).Ancient.Places.Sketch)

	db.Must("INSERT INTO t VALUES (1, '1999-01-01'); UPDATE t SET n = 1 WHERE id = 101")
	expect(1, 101)

	// The ids of these writes include that of the first hundred rows.
	useIDsUpTo(db, 99)
	for id := 2; id <= 4; id++ {
		db.Must(fmt.Sprintf("INSERT INTO t VALUES (%d, '1999-01-01')", id))
	}
	db.Must("UPDATE t SET n = 1 WHERE id IN (102, 150, 202); DELETE FROM t WHERE id IN (103, 203); INSERT INTO t VALUES (5, '2021-01-01'), (6, NULL)")
	expect(2, 3, 4, 5, 6, 102, 150, 202)

	db.Must("INSERT INTO t SELECT id, '1999-01-01' FROM generate_series(10, 19) id")
	for _, s := range []*readtest.Sync{listed, sketched} {
		assert.Len(t, s.Cut(func(int) int { return 1 }), 2)
	}
	useIDsUpTo(db, 300)
	expect(12, 13, 14, 15, 16, 17, 18, 19)
	expect()
	assert.Nil(t, versionsOf(listed).Ancient)
}

func TestAnAppendStopsWhereItCannotTellAncientRows(t *testing.T) {
	reach := leastReach
	leastReach = 1
	t.Cleanup(func() { leastReach = reach })
	db := withAncientRows(t)
	shortSighted, rewritten, floored := db.With("lookback_rows", 5).Sync("t", "at"), db.Sync("t", "at"), db.Sync("t", "at")
	for _, s := range []*readtest.Sync{shortSighted, rewritten, floored} {
		s.Run()
	}
	editVersions(floored, func(s *versionState) { s.Floor, s.Ancient = new(sqlread.Value("2020-02-01")), nil }) // as release 0.1.0 left it
	useIDsUpTo(db, 150)
	stops := func(s *readtest.Sync, cause string) {
		t.Helper()
		f := s.Try()
		require.NotNil(t, f)
		assert.Contains(t, f.Message, cause)
		assert.Contains(t, f.Hint, "--refresh")
		assert.Contains(t, f.Hint, "trust_cursor")
		assert.Empty(t, s.Output.Records("t"))
	}
	stops(shortSighted, "too many transactions")
	stops(floored, "rows behind the lookback")
	db.Must("VACUUM FULL t")
	stops(rewritten, "has been rewritten")
}
