package cdctest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/sqlread/readtest"
	"github.com/lighterdata/lighter/protocol"
)

// A Suite is the tests, with what differs between the databases.
type Suite struct {
	// Open returns an empty database whose source has replication: cdc.
	Open func(t *testing.T) readtest.Database
	// DocsTable makes docs (id int PRIMARY KEY, n int, body text), and ends in a semicolon.
	DocsTable string
	// LogWholeRows, if that is needed, has the log give all of the old rows of docs. It ends in a semicolon.
	LogWholeRows string
}

// Run runs each test as a subtest.
func (s Suite) Run(t *testing.T) {
	t.Run("changes arrive in order", s.changesArriveInOrder)
	t.Run("a table with no key is appended", s.aTableWithNoKeyIsAppended)
	t.Run("a row that takes the key of another is not lost", s.aRowThatTakesTheKeyOfAnotherIsNotLost)
	t.Run("a truncate is never passed over", s.aTruncateIsNeverPassedOver)
	t.Run("an appended filter reports rows that leave it", s.anAppendedFilterReportsRowsThatLeaveIt)
	t.Run("a column that is selected later is copied", s.aColumnThatIsSelectedLaterIsCopied)
	t.Run("a change from before a rename keeps its value", s.aChangeFromBeforeARenameKeepsItsValue)
	t.Run("checkpoints fall between transactions", s.checkpointsFallBetweenTransactions)
	t.Run("a snapshot resumes only where that repeats nothing", s.aSnapshotResumesOnlyWhereThatRepeatsNothing)
	t.Run("the log goes on exactly where a snapshot ends", func(t *testing.T) { Handover(s.docs(t, s.LogWholeRows)) })
	t.Run("cut reads end equal to the source", s.cutReadsEndEqualToTheSource)
	t.Run("a failed copy leaves the snapshot to the others", s.aFailedCopyLeavesTheSnapshotToTheOthers)
	t.Run("tables that stop at random get each change once", s.tablesThatStopAtRandomGetEachChangeOnce)
}

func (s Suite) docs(t *testing.T, more string) readtest.Database {
	db := s.Open(t)
	db.Must(s.DocsTable + more)
	return db
}

func (s Suite) changesArriveInOrder(t *testing.T) {
	db := s.docs(t, "INSERT INTO docs "+values(1, 2))
	read := Sync(db, "docs", protocol.AppendDedup)
	records := read.Run()
	db.Must("INSERT INTO docs VALUES (3, 0, ''); UPDATE docs SET n = 1 WHERE id = 1; UPDATE docs SET id = 4 WHERE id = 2; DELETE FROM docs WHERE id = 3")
	db.Must("BEGIN; INSERT INTO docs VALUES (5, 0, 'a'); SAVEPOINT s; DELETE FROM docs; ROLLBACK TO SAVEPOINT s; COMMIT")
	db.Must("BEGIN; DELETE FROM docs; ROLLBACK")
	docs := DecodeDocs(t, append(records, read.Run()...))
	assert.Equal(t, "[1:0:null 2:0:null 3:0:0 1:1:null -2 4:0:null -3 5:0:1]", fmt.Sprint(docs))
	for i := 2; i < len(docs); i++ {
		assert.Greater(t, docs[i].LSN, docs[i-1].LSN)
	}
	assert.Empty(t, read.Run())
}

func (s Suite) aTableWithNoKeyIsAppended(t *testing.T) {
	db := s.Open(t)
	db.Must("CREATE TABLE docs (id int, n int);" + s.LogWholeRows + "INSERT INTO docs VALUES (1, 0), (1, 0)")
	read := Sync(db, "docs", protocol.Append)
	assert.Equal(t, "[1:0:null 1:0:null]", RunDocs(read))
	db.Must("UPDATE docs SET n = 1")
	assert.Equal(t, "[-1 1:1:null -1 1:1:null]", RunDocs(read))
}

func (s Suite) aRowThatTakesTheKeyOfAnotherIsNotLost(t *testing.T) {
	db := s.docs(t, s.LogWholeRows+"INSERT INTO docs (id, n) VALUES (1, 1), (2, 2)")
	read := Sync(db, "docs", protocol.AppendDedup)
	read.PrimaryKey = [][]string{{"n"}}
	read.Run()
	db.Must("UPDATE docs SET n = n + 1")
	assert.Equal(t, "[-1 1:2:null -2 2:3:null 1:2:null 2:3:null]", RunDocs(read))
	db.Must("INSERT INTO docs (id, n) VALUES (9, 9)")
	db.Must("DELETE FROM docs WHERE id = 9")
	assert.Equal(t, "[9:9:null -9]", RunDocs(read), "a key that is given up in a later transaction calls for no copy")
}

func (s Suite) aTruncateIsNeverPassedOver(t *testing.T) {
	db := s.docs(t, "")
	read := Sync(db, "docs", protocol.AppendDedup)
	read.Run()
	db.Must("TRUNCATE docs")
	f := read.Try()
	require.ErrorContains(t, f, "it was truncated")
	assert.Contains(t, f.Hint, "--refresh="+read.Stream.Namespace+".docs --keep-history")

	read.Features = []protocol.Feature{protocol.FeatureUnchanged}
	require.Nil(t, read.Try())
	assert.Equal(t, []protocol.RecordMeta{{Truncate: true}}, read.Meta())

	read.Features, read.DestinationMode = nil, protocol.Append
	assert.Equal(t, "[-0]", RunDocs(read))
	assert.Contains(t, read.Warnings(), "truncated")
}

func (s Suite) anAppendedFilterReportsRowsThatLeaveIt(t *testing.T) {
	db := s.docs(t, s.LogWholeRows+"INSERT INTO docs (id, n) VALUES (1, 0), (2, 9), (3, 9), (4, 9)")
	read := Sync(db, "docs", protocol.Append)
	read.Lighter.Where = "n < 5"
	assert.Equal(t, "[1:0:null]", RunDocs(read))
	db.Must("UPDATE docs SET n = 8 WHERE id < 3; UPDATE docs SET n = 1 WHERE id = 3; DELETE FROM docs WHERE id > 2; ALTER TABLE docs ADD more int")
	read.Stream = read.Discover()[0]
	assert.Equal(t, "[-1 3:1:null -3]", RunDocs(read))
}

func (s Suite) aColumnThatIsSelectedLaterIsCopied(t *testing.T) {
	db := s.docs(t, "INSERT INTO docs VALUES (1, 0, 'secret'), (2, 0, NULL)")
	read := Sync(db, "docs", protocol.AppendDedup)
	read.Select("id", "n")
	read.Run()
	db.Must("INSERT INTO docs VALUES (3, 0, 'private')")
	assert.Equal(t, "[3:0:null]", RunDocs(read))
	read.Stream = read.Discover()[0]
	assert.Equal(t, "[1:0:6 3:0:7]", RunDocs(read))
}

func (s Suite) aChangeFromBeforeARenameKeepsItsValue(t *testing.T) {
	db := s.docs(t, "ALTER TABLE docs ADD name text")
	read := Sync(db, "docs", protocol.Append)
	read.Run()
	db.Must("INSERT INTO docs (id, name) VALUES (71, 'first'); DELETE FROM docs WHERE id = 71")
	Alter(read, db, "ALTER TABLE docs RENAME COLUMN name TO title")
	db.Must("INSERT INTO docs (id, title) VALUES (72, 'second')")
	records := read.Run()
	assert.Contains(t, records[0], `"title":"first"`)
	assert.Contains(t, records[2], `"title":"second"`)
}

func (s Suite) checkpointsFallBetweenTransactions(t *testing.T) {
	db := s.docs(t, "").With("checkpoint_rows", 1)
	read := Sync(db, "docs", protocol.Append)
	read.Run()
	commit := db.Begin("INSERT INTO docs " + values(9, 9))
	db.Must("INSERT INTO docs " + values(1, 3))
	db.Must("INSERT INTO docs " + values(4, 5))
	assert.Equal(t, []int64{1, 2, 3}, readtest.IDs(read.Cut(func(int) int { return 1 })))
	assert.Equal(t, []int64{4, 5}, readtest.IDs(read.Run()))
	commit()
	assert.Equal(t, []int64{9}, readtest.IDs(read.Run()))
}

func (s Suite) aSnapshotResumesOnlyWhereThatRepeatsNothing(t *testing.T) {
	db := s.docs(t, "INSERT INTO docs "+values(1, 5)).With("checkpoint_rows", 2)
	read := Sync(db, "docs", protocol.AppendDedup)
	assert.Len(t, read.Cut(func(int) int { return 2 }), 2)
	db.Must("DELETE FROM docs WHERE id IN (1, 4)")
	assert.Equal(t, "[-1 -4 3:0:null 5:0:null]", RunDocs(read))

	db = s.docs(t, "INSERT INTO docs "+values(1, 5)).With("checkpoint_rows", 2)
	read = Sync(db, "docs", protocol.Append)
	assert.Empty(t, read.Cut(func(int) int { return 1 }))
	db.Must("DELETE FROM docs WHERE id IN (1, 4); INSERT INTO docs " + values(6, 6))
	assert.Equal(t, "[2:0:null 3:0:null 5:0:null 6:0:null]", RunDocs(read))
	assert.Empty(t, read.Run())
}

// Handover takes snapshots of an empty [Suite.DocsTable] while writers count up in its
// rows. Each version from the snapshot's on must arrive once, and in order.
func Handover(db readtest.Database) {
	const writers, snapshots = 3, 4
	db.Must("INSERT INTO docs " + values(1, writers+1))
	for range snapshots {
		var stop atomic.Bool
		var started, writing sync.WaitGroup
		for id := 1; id <= writers; id++ {
			started.Add(1)
			writing.Go(func() {
				hasStarted := sync.OnceFunc(started.Done)
				for !stop.Load() {
					_, err := db.Pool.Exec(fmt.Sprintf("UPDATE docs SET n = n + 1 WHERE id = %d", id))
					assert.NoError(db.T, err)
					hasStarted()
				}
			})
		}
		s := Sync(db, "docs", protocol.Append)
		s.Lighter.Where = "id <> 2"
		started.Wait()
		records := func() []string {
			defer writing.Wait()
			defer stop.Store(true)
			return s.Run()
		}()
		last := map[int]int{}
		for _, d := range DecodeDocs(db.T, append(records, s.Run()...)) {
			if before, isKnown := last[d.ID]; isKnown {
				require.Equal(db.T, before+1, d.N, "row %d", d.ID)
			}
			last[d.ID] = d.N
		}
		want := map[int]int{}
		for _, d := range DecodeDocs(db.T, db.Sync("docs", "").Run()) {
			want[d.ID] = d.N
		}
		delete(want, 2)
		require.Equal(db.T, want, last)
	}
}

// The destination here is the worst that the protocol allows: it keeps records
// that it never confirmed, and settles each key by the highest cursor.
func (s Suite) cutReadsEndEqualToTheSource(t *testing.T) {
	for seed, where := range []string{"", "n % 3 > 0"} {
		random := rand.New(rand.NewPCG(uint64(seed), 9))
		db := s.docs(t, "INSERT INTO docs "+values(1, 40)+"; UPDATE docs SET n = id, body = repeat('x', 3000 + id)").With("checkpoint_rows", 4)
		read := Sync(db, "docs", protocol.AppendDedup)
		read.Lighter.Where = where
		loaded := map[int]Doc{}
		keep := func(records []string) {
			for _, d := range DecodeDocs(t, records) {
				if d.LSN >= loaded[d.ID].LSN {
					loaded[d.ID] = d
				}
			}
		}
		for round := range 8 {
			confirmed := read.Cut(func(checkpoints int) int { return random.IntN(min(checkpoints, round+1)) })
			all := read.Output.Records("docs")
			keep(all[:len(confirmed)+random.IntN(len(all)-len(confirmed)+1)])
			for range 12 {
				db.Must(fmt.Sprintf([]string{
					"DELETE FROM docs WHERE id = %[1]d; INSERT INTO docs VALUES (%[1]d, %d, repeat('y', 4000 + %[2]d))",
					"UPDATE docs SET body = repeat('z', 5000 + %[2]d) WHERE id = %[1]d",
					"UPDATE docs SET n = %[2]d WHERE id = %[1]d",
					"DELETE FROM docs WHERE id = %[2]d; UPDATE docs SET id = %[2]d WHERE id = %[1]d",
					"DELETE FROM docs WHERE id IN (%d, -%d)",
				}[random.IntN(5)], 1+random.IntN(50), 1+random.IntN(50)))
			}
		}
		keep(read.Run())
		var got []string
		for _, d := range loaded {
			if d.Deleted == nil {
				got = append(got, d.String())
			}
		}
		full := db.Sync("docs", "")
		full.Lighter.Where = where
		assert.ElementsMatch(t, strings.Fields(strings.Trim(RunDocs(full), "[]")), got, "where %q", where)
	}
}

// failsOnZero is a filter that overflows where n is 0.
const failsOnZero = "exp(1000 / (1 + 100 * n)) > 0"

func (s Suite) aFailedCopyLeavesTheSnapshotToTheOthers(t *testing.T) {
	db := s.Open(t)
	db.Must(TwoTables + "INSERT INTO a " + values(2, 5000) + "; UPDATE a SET n = 5000 - id")
	r := NewRunner(db)
	r.Streams["a"].Lighter.Where = failsOnZero
	failures := r.Attempt()
	require.Len(t, failures, 1)
	assert.Contains(t, failures["a"].Message, "out of range")
	assert.Equal(t, map[string][]int64{"b": {1}}, r.IDs)
}

func (s Suite) tablesThatStopAtRandomGetEachChangeOnce(t *testing.T) {
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 11))
		db := s.Open(t).With("checkpoint_rows", 1+random.IntN(6))
		db.Must(TwoTables + "CREATE TABLE c (id int PRIMARY KEY, n int); INSERT INTO c VALUES (1, 1)")
		r := NewRunner(db)
		require.Empty(t, r.Run())
		names := []string{"a", "b", "c"}
		want, id := map[string][]int64{"a": {1}, "b": {1}, "c": {1}}, int64(1)
		for range 10 {
			for range 3 {
				transaction := ""
				for range 1 + random.IntN(4) {
					name := names[random.IntN(3)]
					id++
					want[name] = append(want[name], id)
					transaction += fmt.Sprintf("INSERT INTO %s VALUES (%d, %d);", name, id, random.IntN(4))
				}
				db.Must("BEGIN;" + transaction + "COMMIT")
			}
			var stopped []string
			for _, name := range names {
				r.Streams[name].Lighter.Where = []string{"", failsOnZero}[random.IntN(2)]
				if random.IntN(4) == 0 {
					stopped = append(stopped, name)
				}
			}
			r.Run(stopped...)
		}
		for _, name := range names {
			r.Streams[name].Lighter.Where = ""
		}
		require.Empty(t, r.Run())
		assert.Equal(t, want, r.IDs, "seed %d", seed)
	}
}
