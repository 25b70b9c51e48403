// Package sqlloadtest is the one test suite of every SQL destination.
package sqlloadtest

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper/keepertest"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// A System is a kind of database.
type System string

// The systems.
const (
	Postgres System = "postgres"
	SQLite   System = "sqlite"
	MySQL    System = "mysql"
)

// A DB is an empty database and the destination that writes to it.
type DB struct {
	System    System
	Connector *sdk.Connector
	Config    map[string]any
	// Must runs statements, and Rows returns a query's rows with "|" between
	// columns and NULL spelt out. Both take identifiers in double quotes.
	Must func(sql string, args ...any)
	Rows func(sql string) []string
	// TablesSQL lists the tables. ColumnsSQL and PrimaryKeySQL are formats that
	// list, in order, those columns of a table.
	TablesSQL, ColumnsSQL, PrimaryKeySQL string

	t *testing.T
	// frames says that records are sent in the binary codec.
	frames bool
}

// Run runs the suite, each test on a database of its own.
func Run(t *testing.T, open func(testing.TB) *DB) {
	groups := []map[string]func(*testing.T, *DB){
		modeTests, upsertTests, logTests, mergeVersionTests, inspectTests, safetyTests, parallelTests, schemaTests, evolveTests, typeTests, valueTests, sizeTests,
		spanTests, spanSchemaTests, restoreTests, stageTests, stagedResultTests, inBinaryCodec(valueTests), inBinaryCodec(stagedResultTests),
	}
	for _, tests := range groups {
		runTests(t, open, tests)
	}
	keepertest.Run(t, func(t *testing.T) keepertest.Destination {
		db := open(t)
		db.t = t
		return keepertest.Destination{
			Harness: db.harness(),
			Count:   func(table string) int { return len(db.Rows("SELECT id FROM " + table)) },
			Plant: func(table string) {
				db.Must("CREATE TABLE " + table + " (id bigint)")
				db.Must("INSERT INTO " + table + " VALUES (1)")
			},
			Remove:      func(table string) { db.Must("DROP TABLE " + table) },
			RaiseFormat: func(string) { db.Must("UPDATE _lighter_tables SET version = 2") },
		}
	})
}

func runTests(t *testing.T, open func(testing.TB) *DB, tests map[string]func(*testing.T, *DB)) {
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		t.Run(name, func(t *testing.T) {
			db := open(t)
			db.t = t
			tests[name](t, db)
			require.Empty(t, db.scratch(), "scratch tables were left behind")
		})
	}
}

// inBinaryCodec returns the same tests with their records in frames.
func inBinaryCodec(tests map[string]func(*testing.T, *DB)) map[string]func(*testing.T, *DB) {
	framed := map[string]func(*testing.T, *DB){}
	for name, test := range tests {
		framed[name+"InFrames"] = func(t *testing.T, db *DB) {
			db.frames = true
			test(t, db)
		}
	}
	return framed
}

// with returns the same database under a config with one more key.
func (db *DB) with(key string, value any) *DB {
	other := *db
	other.Config = maps.Clone(db.Config)
	other.Config[key] = value
	return &other
}

// unbatched returns the database under a config that sends each row at once.
func (db *DB) unbatched() *DB { return db.with("batch_bytes", 1) }

func (db *DB) harness() *sdktest.Harness { return sdktest.New(db.t, db.Connector, db.Config) }

func (db *DB) tables() []string { return slices.Sorted(slices.Values(db.Rows(db.TablesSQL))) }

func (db *DB) scratch() []string {
	return slices.DeleteFunc(db.tables(), func(name string) bool { return !strings.HasPrefix(name, "_lighter_load_") })
}

func (db *DB) columns(table string) []string    { return db.Rows(fmt.Sprintf(db.ColumnsSQL, table)) }
func (db *DB) primaryKey(table string) []string { return db.Rows(fmt.Sprintf(db.PrimaryKeySQL, table)) }

// has requires the query to give these rows, in any order.
func (db *DB) has(sql string, want ...string) {
	db.t.Helper()
	require.ElementsMatch(db.t, want, db.Rows(sql), sql)
}

// pick returns what is expected of this system.
func pick[T any](db *DB, postgres, sqlite, mysql T) T {
	return map[System]T{Postgres: postgres, SQLite: sqlite, MySQL: mysql}[db.System]
}

// A stream is a configured stream that makes its own messages.
type stream struct{ protocol.ConfiguredStream }

// newStream takes a mode as the CLI names it, and columns like "id:integer*" where * marks the key.
func newStream(name, mode string, columns ...string) stream {
	var typed []protocol.Column
	var key []string
	for _, c := range columns {
		c, isKey := strings.CutSuffix(c, "*")
		i := strings.LastIndex(c, ":")
		if typed = append(typed, protocol.Column{Name: c[:i], Type: protocol.Type{Kind: protocol.Kind(c[i+1:])}}); isKey {
			key = append(key, c[:i])
		}
	}
	return typedStream(name, mode, typed, key...)
}

func typedStream(name, mode string, columns []protocol.Column, key ...string) stream {
	s := stream{protocol.ConfiguredStream{Stream: protocol.Stream{Name: name, JSONSchema: protocol.Schema(columns)}, Lighter: &protocol.StreamOptions{}}}
	for _, column := range key {
		s.PrimaryKey = append(s.PrimaryKey, []string{column})
	}
	s.SyncMode, s.DestinationMode = protocol.Incremental, protocol.Append
	switch mode {
	case "overwrite":
		s.SyncMode, s.DestinationMode = protocol.FullRefresh, protocol.Overwrite
	case "full-append":
		s.SyncMode = protocol.FullRefresh
	case "upsert":
		s.DestinationMode = protocol.AppendDedup
	case "refresh":
		s.DestinationMode, s.GenerationID, s.MinimumGenerationID = protocol.AppendDedup, 2, 2
	case "history":
		s.DestinationMode, s.Lighter.Versions = protocol.AppendDedup, true
	case "logged-history":
		s.DestinationMode, s.Lighter.Versions, s.Lighter.Logged = protocol.AppendDedup, true, true
	case "full-history":
		s.SyncMode, s.DestinationMode, s.Lighter.Versions = protocol.FullRefresh, protocol.AppendDedup, true
	case "backfill":
		s.DestinationMode, s.Lighter.Backfill = protocol.AppendDedup, true
	}
	return s
}

func users(mode string) stream { return newStream("users", mode, "id:integer*", "name:string") }

// held asks the destination to keep the stream's checkpoint, which stands at seq.
func (s stream) held(seq int64) stream {
	s.Lighter = &protocol.StreamOptions{Checkpoint: &protocol.DestinationCheckpoint{Seq: seq}}
	return s
}

func (s stream) in(namespace string) stream {
	s.Stream.Namespace = namespace
	return s
}

// rows returns the lines of records. Each is its data, and then perhaps " meta " and its meta.
func (s stream) rows(records ...string) string {
	var b []byte
	for _, record := range records {
		data, meta, _ := strings.Cut(record, " meta ")
		b = protocol.AppendRecordEnd(append(append(b, protocol.RecordPrefix(s.Stream.ID())...), data...), []byte("1"), []byte(meta))
	}
	return string(b)
}

// numbered returns the records with ids from to to, and one name.
func (s stream) numbered(from, to int, name string) string {
	var records []string
	for id := from; id <= to; id++ {
		records = append(records, fmt.Sprintf(`{"id":%d,"name":%q}`, id, name))
	}
	return s.rows(records...)
}

func line(m *protocol.Message) string {
	b, _ := protocol.Encode(m)
	return string(b)
}

func (s stream) state(n int) string {
	return line(sdktest.State(s.Stream.ID(), fmt.Sprintf(`{"at":%d}`, n)))
}
func (s stream) complete() string { return line(sdktest.Complete(s.Stream.ID())) }
func (s stream) failed() string {
	return line(protocol.StatusMessage(s.Stream.ID(), protocol.StatusIncomplete))
}

func catalog(streams ...stream) *protocol.ConfiguredCatalog {
	c := &protocol.ConfiguredCatalog{Lighter: &protocol.CatalogOptions{Connection: "main"}}
	for _, s := range streams {
		c.Streams = append(c.Streams, s.ConfiguredStream)
	}
	return c
}

func adopting(streams ...stream) *protocol.ConfiguredCatalog {
	c := catalog(streams...)
	c.Lighter.Adopt = true
	return c
}

func (db *DB) try(c *protocol.ConfiguredCatalog, input ...string) *sdktest.Output {
	db.t.Helper()
	all := strings.Join(input, "")
	if db.frames {
		all = db.inFrames(c, all)
	}
	return db.harness().WriteFrom(c, strings.NewReader(all))
}

func (db *DB) write(c *protocol.ConfiguredCatalog, input ...string) *sdktest.Output {
	db.t.Helper()
	out := db.try(c, input...)
	require.NoError(db.t, out.Err())
	return out
}

// load writes the records and completes the stream.
func (db *DB) load(s stream, records ...string) *sdktest.Output {
	db.t.Helper()
	return db.write(catalog(s), s.rows(records...), s.complete())
}

// refused requires a config error whose message or hint has all the words.
func (db *DB) refused(out *sdktest.Output, words ...string) {
	db.t.Helper()
	require.Error(db.t, out.Err())
	failure := protocol.AsFailure(out.Err())
	require.Equal(db.t, protocol.ConfigError, failure.Kind, failure)
	for _, word := range words {
		require.Contains(db.t, failure.Message+" "+failure.Hint, word)
	}
}

func (db *DB) checkpoints() []protocol.Checkpoint {
	db.t.Helper()
	out, reply := db.harness().Request(protocol.Request{Command: protocol.CommandCheckpoints, Connection: "main"})
	require.NoError(db.t, out.Err())
	return reply.Checkpoints
}

// during runs a load, and calls meanwhile once it has handled all of before and
// is waiting for after. Under an unbatched config, all rows of before but the
// last have then reached the database.
func (db *DB) during(c *protocol.ConfiguredCatalog, before string, meanwhile func(), after string) *sdktest.Output {
	db.t.Helper()
	reached, resume, done := make(chan struct{}), make(chan struct{}), make(chan *sdktest.Output, 1)
	go func() {
		defer close(done)
		done <- db.harness().WriteFrom(c, io.MultiReader(strings.NewReader(before), pause{reached, resume}, strings.NewReader(after)))
	}()
	func() {
		defer close(resume)
		select {
		case <-reached:
			meanwhile()
		case out := <-done:
			require.Fail(db.t, "the load ended early", "%v", out.Err())
		}
	}()
	return <-done
}

type pause struct{ reached, resume chan struct{} }

func (p pause) Read([]byte) (int, error) {
	close(p.reached)
	<-p.resume
	return 0, io.EOF
}

func messages(out *sdktest.Output, kind protocol.NoticeKind) string {
	var b strings.Builder
	for _, n := range out.Notices(kind) {
		b.WriteString(n.Message + "\n")
	}
	return b.String()
}

func flagged(out *sdktest.Output) (n int64) {
	for _, notice := range out.Notices(protocol.NoticeFlagged) {
		n += notice.Value
	}
	return n
}
