package postgres

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/cdc/cdctest"
	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func TestQ8AnyDestinationGetsUnchangedValues(t *testing.T) {
	db := captureDB(t, docsTable+"INSERT INTO docs VALUES (1, 0, repeat('x', 1000000)), (2, 0, repeat('x', 5000))")
	s := cdctest.Sync(db, "docs", protocol.Append)
	s.Run()
	db.Must("UPDATE docs SET n = 1 WHERE id = 1; INSERT INTO docs VALUES (3, 0, ''); UPDATE docs SET n = 1 WHERE id = 2; DELETE FROM docs WHERE id = 2")
	assert.Equal(t, "[1:1:1000000 3:0:0 2:1:null -2]", cdctest.RunDocs(s))
	assert.Equal(t, []protocol.Change{{Field: "body", Change: protocol.ChangeNulled, Reason: protocol.ReasonSourceRetrieval}}, s.Meta()[2].Changes)
}

func TestQ8AnAppendedRecordNeverHasANewerLargeValue(t *testing.T) {
	db := captureDB(t, docsTable+"INSERT INTO docs SELECT id, 0, repeat('x', 5000) FROM generate_series(1, 5) id")
	s := cdctest.Sync(db, "docs", protocol.Append)
	s.Run()
	for _, statement := range []string{
		"UPDATE docs SET n = 1",
		"UPDATE docs SET body = repeat('y', 6000) WHERE id = 2",
		"DELETE FROM docs WHERE id = 3; INSERT INTO docs VALUES (3, 0, repeat('y', 7000))",
		"UPDATE docs SET id = 6 WHERE id = 4; UPDATE docs SET id = 4 WHERE id = 2",
		"ALTER TABLE docs RENAME body TO content; UPDATE docs SET content = 'short' WHERE id = 5; ALTER TABLE docs RENAME content TO body",
		"UPDATE docs SET n = 2 WHERE id = 1",
	} {
		db.Must(statement)
	}
	assert.Equal(t, "[1:1:5000 2:1:null 3:1:null 4:1:null 5:1:null 2:1:6000 -3 3:0:7000 -4 6:1:5000 -2 4:1:6000 5:1:5 1:2:5000]", cdctest.RunDocs(s))
	assert.Equal(t, "body", s.Meta()[1].Changes[0].Field)
}

// Each value has a length of its own. There are enough changes for several lookups, and a copy follows every other time.
func TestAnAppendedLargeValueIsExactWheneverTheTableStillHasIt(t *testing.T) {
	const rows, seed = 40, 7
	random := rand.New(rand.NewPCG(seed, seed))
	db := captureDB(t, docsTable+fmt.Sprintf("INSERT INTO docs SELECT id, 0, repeat('x', 3000 + id) FROM generate_series(0, %d) id", rows-1))
	s := cdctest.Sync(db, "docs", protocol.Append)
	s.Run()
	var lengths [rows]int
	for id := range lengths {
		lengths[id] = 3000 + id
	}
	nextLength := 3000 + rows
	for round := range 2 {
		type record struct {
			id, length int
			isLogged   bool
		}
		var want []record
		var statements string
		for range 3000 {
			id, rewrites := random.IntN(rows), random.IntN(10) == 0
			if rewrites {
				lengths[id], nextLength = nextLength, nextLength+1
				statements += fmt.Sprintf("UPDATE docs SET body = repeat('x', %d) WHERE id = %d; COMMIT;", lengths[id], id)
			} else {
				statements += fmt.Sprintf("UPDATE docs SET n = n + 1 WHERE id = %d;", id)
			}
			want = append(want, record{id, lengths[id], rewrites})
		}
		db.Must("DO $$ BEGIN " + statements + " END $$")
		if round == 1 {
			cdctest.Alter(s, db, "ALTER TABLE docs ADD more int DEFAULT 1")
		}
		docs := cdctest.DecodeDocs(t, s.Run())
		require.Len(t, docs, len(want)+round*rows)
		for i, w := range want {
			require.Equal(t, w.id, docs[i].ID)
			if w.isLogged || lengths[w.id] == w.length {
				require.NotNil(t, docs[i].Body, "record %d", i)
				require.Len(t, *docs[i].Body, w.length, "record %d", i)
			} else {
				require.Nil(t, docs[i].Body, "record %d", i)
			}
		}
	}
}

func TestAnAppendedFilterIsNeverTestedOnANewerLargeValue(t *testing.T) {
	db := captureDB(t, docsTable+"ALTER TABLE docs ADD size int GENERATED ALWAYS AS (length(body)) STORED; INSERT INTO docs VALUES (1, 0, repeat('x', 5000))")
	s := cdctest.Sync(db, "docs", protocol.Append)
	s.Lighter.Where = "size = 5000"
	s.Run()
	db.Must("UPDATE docs SET n = 1")
	assert.Equal(t, "[1:1:5000]", cdctest.RunDocs(s))
	db.Must("UPDATE docs SET n = 2; UPDATE docs SET body = 'short'")
	f := s.Try()
	require.ErrorContains(t, f, "ALTER TABLE public.docs REPLICA IDENTITY FULL")
	assert.Contains(t, f.Hint, "--keep-history")
}

func TestAnAppendedValueIsNeverTakenFromASuccessor(t *testing.T) {
	const table = `CREATE TABLE docs (id numeric PRIMARY KEY, n int, body text) PARTITION BY RANGE (id); ALTER TABLE docs ALTER body SET STORAGE EXTERNAL;
		CREATE TABLE part PARTITION OF docs DEFAULT; INSERT INTO docs VALUES (1, 0, repeat('x', 5000))`
	for name, statements := range map[string]string{
		"column":              "ALTER TABLE docs DROP body, ADD body text",
		"column with default": "ALTER TABLE docs DROP body, ADD body text DEFAULT 'new'",
		"partition": `DROP TABLE part; CREATE TABLE next (LIKE docs INCLUDING ALL); INSERT INTO next VALUES (1, 0, repeat('y', 6000));
			ALTER TABLE docs ATTACH PARTITION next DEFAULT`,
	} {
		t.Run(name, func(t *testing.T) {
			db := captureDB(t, table).With("keep_dropped_partitions", true)
			s := cdctest.Sync(db, "docs", protocol.Append)
			s.Run()
			db.Must("UPDATE docs SET n = 1")
			require.Contains(t, s.Run()[0], "xxx")
			db.Must("UPDATE docs SET n = 2")
			cdctest.Alter(s, db, statements)
			assert.Contains(t, s.Run()[0], `"body":null`)
			assert.Equal(t, []string{"body"}, flaggedFields(s.Meta()[0]))
		})
	}
	t.Run("row with an equal key", func(t *testing.T) {
		db := captureDB(t, docsTable+"ALTER TABLE docs ALTER id TYPE numeric; INSERT INTO docs VALUES (1.0, 0, repeat('x', 5000))")
		s := cdctest.Sync(db, "docs", protocol.Append)
		s.Run()
		db.Must("UPDATE docs SET n = 1; TRUNCATE docs; INSERT INTO docs VALUES (1.00, 0, 'new')")
		assert.Contains(t, s.Run()[0], `"body":null`)
	})
}

func flaggedFields(meta protocol.RecordMeta) (fields []string) {
	for _, change := range meta.Changes {
		fields = append(fields, change.Field)
	}
	return fields
}

// pausingFilter lets [commitDuring] hold a read up at the lookup of row 2. A row of 2 MB has a lookup of its own.
const pausingFilter = "CASE WHEN id = 2 THEN pg_advisory_xact_lock_shared(1)::text = '' ELSE true END"

// commitDuring commits statements in the middle of a read.
func commitDuring(db readtest.Database, read func(), statements ...string) {
	commit := db.Begin("SELECT pg_advisory_xact_lock(1)")
	var reader sync.WaitGroup
	reader.Go(read)
	require.Eventually(db.T, func() (waits bool) {
		err := db.Pool.QueryRow(`SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory')`).Scan(&waits)
		return err == nil && waits
	}, time.Minute, 10*time.Millisecond)
	commit(statements...)
	reader.Wait()
}

func TestAnAlterDuringTheReadLetsNoNewerLargeValueIn(t *testing.T) {
	db := captureDB(t, docsTable+"INSERT INTO docs VALUES (1, 0, repeat('x', 5000))")
	s := cdctest.Sync(db, "docs", protocol.Append)
	s.Lighter.Where = pausingFilter
	s.Run()
	db.Must("INSERT INTO docs VALUES (2, 0, repeat('x', 2000000)); UPDATE docs SET n = 1 WHERE id = 1")
	var f *protocol.Failure
	commitDuring(db, func() { f = s.Try() }, "ALTER TABLE docs ADD more int", "UPDATE docs SET body = repeat('y', 6000) WHERE id = 1")
	require.NotNil(t, f)
	assert.Equal(t, protocol.TransientError, f.Kind)
	s.Stream = s.Discover()[0]
	assert.Equal(t, "[2:0:2000000 1:1:null 1:1:6000]", cdctest.RunDocs(s))
}

func TestAGeneratedColumnIsFlaggedOnlyIfItNeedsALostValue(t *testing.T) {
	db := captureDB(t, docsTable+`ALTER TABLE docs ADD twice int GENERATED ALWAYS AS (2 * n) STORED, ADD size int GENERATED ALWAYS AS (length(body)) STORED;
		INSERT INTO docs VALUES (1, 0, repeat('x', 5000))`)
	s := cdctest.Sync(db, "docs", protocol.Append)
	s.Run()
	db.Must("UPDATE docs SET n = 1; DELETE FROM docs")
	assert.Contains(t, s.Run()[0], `"twice":2`)
	assert.Equal(t, []string{"body", "size"}, flaggedFields(s.Meta()[0]))
}

func TestTheAdviceForAFilterOnALargeValueCoversPartitions(t *testing.T) {
	db := captureDB(t, `CREATE TABLE docs (id int PRIMARY KEY, n int, body text) PARTITION BY RANGE (id); ALTER TABLE docs ALTER body SET STORAGE EXTERNAL;
		CREATE TABLE part PARTITION OF docs DEFAULT; INSERT INTO docs VALUES (1, 0, repeat('x', 5000))`)
	s := cdctest.Sync(db, "docs", protocol.Append)
	s.Lighter.Where = "body <> ''"
	s.Run()
	db.Must("UPDATE docs SET n = 1; DELETE FROM docs")
	assert.ErrorContains(t, s.Try(), "ALTER TABLE public.part REPLICA IDENTITY FULL")
}

func TestAHistoryNeverCarriesOnTheLargeValueOfAnotherColumn(t *testing.T) {
	for name, statements := range map[string]string{
		"a new column takes the name":    "ALTER TABLE docs ADD next text; UPDATE docs SET next = body || 'y'; ALTER TABLE docs DROP body; ALTER TABLE docs RENAME next TO body",
		"an old column takes the name":   "ALTER TABLE docs DROP body; ALTER TABLE docs RENAME other TO body",
		"two columns change their names": "ALTER TABLE docs RENAME body TO x; ALTER TABLE docs RENAME other TO body; ALTER TABLE docs RENAME x TO other",
	} {
		t.Run(name, func(t *testing.T) {
			db := captureDB(t, `CREATE TABLE docs (id int PRIMARY KEY, body text, other text, n int);
				INSERT INTO docs SELECT 1, string_agg(md5(i::text), ''), string_agg(md5(i || 'x'), ''), 0 FROM generate_series(1, 500) i`)
			s := cdctest.Sync(db, "docs", protocol.AppendDedup)
			s.Lighter.Versions, s.Features = true, []protocol.Feature{protocol.FeatureUnchanged}
			s.Run()
			cdctest.Alter(s, db, statements+"; UPDATE docs SET n = 1")
			i := slices.IndexFunc(cdctest.DecodeDocs(t, s.Run()), func(d cdctest.Doc) bool { return d.N == 1 })
			assert.NotContains(t, s.Meta()[i].Unchanged, "body")
			assert.Contains(t, flaggedFields(s.Meta()[i]), "body")
		})
	}
}

func TestAnAppendWaitsForTheSlotThatItsLargeValuesNeed(t *testing.T) {
	db := sourceAt(t, testenv.StartPostgres(t, "wal_level=logical", "fsync=off", "max_replication_slots=2").Database(t).URL).With("replication", "cdc")
	db.Must(docsTable + "INSERT INTO docs VALUES (1, 0, repeat('x', 5000))")
	s := cdctest.Sync(db, "docs", protocol.Append)
	s.Run()
	db.Must("SELECT pg_create_physical_replication_slot('other'); UPDATE docs SET n = 1")
	assert.Contains(t, s.Try().Hint, "raise max_replication_slots")
	db.Must("SELECT pg_drop_replication_slot('other')")
	assert.Equal(t, "[1:1:5000]", cdctest.RunDocs(s))
}

func TestAReplacementIsNeverForgotten(t *testing.T) {
	const values = maxReplacements + 1000
	r := newReplacements()
	for id := range rowID(values) {
		r.watch(valueID{row: id})
		r.replace(valueID{row: id}, 2)
	}
	assert.Len(t, r.last, maxReplacements)
	for id := range rowID(values) {
		if !r.isReplacedAfter(valueID{row: id}, 1) {
			t.Fatalf("value %d", id)
		}
	}
	assert.False(t, r.isReplacedAfter(valueID{row: 0}, 3))
}
