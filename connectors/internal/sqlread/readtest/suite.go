package readtest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

// events makes the table events, with rows given as SQL, and the view of it, recent.
func (db Database) events(rows string) {
	db.T.Helper()
	db.Must("CREATE TABLE events (id integer NOT NULL PRIMARY KEY, at " + db.Timestamp + ", note varchar(100))")
	db.Must("CREATE VIEW recent AS SELECT * FROM events")
	db.insert(rows)
}

func (db Database) insert(rows string) {
	db.T.Helper()
	db.Must("INSERT INTO events (id, at) VALUES " + rows)
}

// each returns a sync of events as a table, a view and a user's statement.
func (db Database) each(cursor string) []*Sync {
	return []*Sync{
		db.Sync("events", cursor), db.Sync("recent", cursor),
		db.Sync("custom", cursor, protocol.Query{Name: "custom", SQL: "SELECT * FROM events -- all of them\n;\n"}),
	}
}

func expect(t testing.TB, syncs []*Sync, ids ...int64) {
	t.Helper()
	for _, s := range syncs {
		assert.ElementsMatch(t, ids, IDs(s.Run()), "%s by %s", s.Stream.Name, s.CursorField)
	}
}

func refused(t testing.TB, s *Sync, text string) {
	t.Helper()
	f := s.Try()
	require.NotNil(t, f, text)
	assert.Equal(t, protocol.ConfigError, f.Kind, f.Message)
	assert.Contains(t, f.Message, text)
	assert.Empty(t, s.Output.Records(s.Stream.Name))
}

// Q1 checks rows that tie with the saved cursor.
func Q1(db Database) {
	db.events("(2, '2024-07-01 10:00:00.123456')")
	syncs := db.each("at")
	expect(db.T, syncs, 2)
	db.insert("(1, '2024-07-01 10:00:00.123456'), (3, '2024-07-01 10:00:00.123456')")
	expect(db.T, syncs, 1, 3)
	expect(db.T, syncs)
	db.Must("UPDATE events SET at = '2024-07-01 10:00:00.123457' WHERE id = 2")
	expect(db.T, syncs, 2)
	expect(db.T, syncs)
}

// Q2 checks a late commit under a timestamp and under a serial id.
func Q2(db Database) {
	db.events("(1, '2024-07-01 09:00:00')")
	syncs := append(db.each("at"), db.each("id")...)
	expect(db.T, syncs, 1)
	db.insert("(3, '2024-07-01 10:00:05')")
	commit := db.Begin("INSERT INTO events (id, at) VALUES (2, '2024-07-01 10:00:00')")
	expect(db.T, syncs, 3)
	expect(db.T, syncs)
	commit()
	expect(db.T, syncs, 2)
	expect(db.T, syncs)
}

// Q3 checks rows with no cursor value.
func Q3(db Database) {
	db.events("(1, '2024-07-01 09:00:00'), (2, NULL), (3, '2024-07-02 09:00:00')")
	syncs := db.each("at")
	expect(db.T, syncs, 1, 2, 3)
	expect(db.T, syncs)
}

// S6 checks a backfill.
func S6(db Database) {
	db.events(`(1, '2024-02-29 23:59:59.999'), (2, '2024-03-01 00:00:00'), (3, '2024-03-31 23:59:59.999999'), (4, '2024-04-01 00:00:00'), (5, NULL)`)
	for span, ids := range map[protocol.Range][]int64{
		{From: "2024-03-01", To: "2024-03-31"}:                         {2, 3},
		{From: "2024-03-01T02:00:00+02:00", To: "2024-04-01 00:00:00"}: {2, 3, 4},
		{From: "2", To: "4"}:                                           {2, 3, 4},
	} {
		s := db.Sync("events", "at")
		if span.From == "2" {
			s.CursorField = []string{"id"}
		}
		s.Run()
		s.Lighter.Range = &span
		assert.Equal(db.T, ids, IDs(s.Run()), span)
		assert.Empty(db.T, s.Output.States())
		s.Lighter.Range.To = "1' OR '1"
		refused(db.T, s, "is not a")
	}
}

// Pushdown checks selected columns, filters and users' statements.
func Pushdown(db Database) {
	t := db.T
	db.events("(1, '2024-07-01 09:00:00'), (2, '2024-07-02 09:00:00'), (3, '2024-07-03 09:00:00')")
	db.Must("UPDATE events SET note = 'a;b' WHERE id = 2; CREATE TABLE _lighter_state (n integer)")
	var names []string
	for _, s := range db.Harness().Discover() {
		names = append(names, s.Name)
		assert.Empty(t, s.DefaultCursorField)
		assert.False(t, s.SourceDefinedCursor)
	}
	assert.ElementsMatch(t, []string{"events", "recent"}, names)

	for _, s := range db.each("at") {
		s.Select("note")
		s.Lighter.Where = "note = 'a;b' OR id = 3 -- the newest"
		assert.Equal(t, []string{`{"note":"a;b"}`, `{"note":null}`}, s.Run())
		assert.Empty(t, s.Run())
	}
	for _, where := range []string{"nothing = 1", "id = 1) OR (id = 2", "id = 1; DELETE FROM events", "id = 1); DELETE FROM events; SELECT (1"} {
		s := db.Sync("events", "")
		s.Lighter.Where = where
		refused(t, s, "the filter of")
	}
	for _, sql := range []string{
		"DELETE FROM events", "SELECT 1; DELETE FROM events", "SELECT 1) AS q; DELETE FROM events; SELECT * FROM (SELECT 1",
		"WITH gone AS (DELETE FROM events RETURNING id) SELECT * FROM gone", "SELECT nothing",
	} {
		s := db.Sync("events", "")
		s.Lighter.SQL = sql
		refused(t, s, "the SQL of stream events")
	}
	assert.Len(t, db.Sync("events", "").Run(), 3)
}

// States checks what becomes of a state that does not fit. v1 is a state of
// version 1 for the view recent, whose row 1 has been sent.
func States(db Database, v1 string) {
	t := db.T
	db.events("(1, '2024-07-01 09:00:00')")
	for _, s := range db.each("at") {
		s.Run()
		s.CursorField = []string{"id"}
		refused(t, s, `is now "id", but its saved state is for "at"`)
		s.SetState(`{"version":2,"cursor":"id"}`)
		refused(t, s, "newer connector")
		s.SetState(`{"updated_at":"2024-01-01"}`)
		refused(t, s, "not one of this connector's")
		s.CursorField = []string{"nothing"}
		refused(t, s, `has no column "nothing"`)
	}
	db.insert("(2, '2024-07-01 08:59:00')")
	s := db.Sync("recent", "at")
	s.SetState(v1)
	expect(t, []*Sync{s}, 2)
}

// Lookback checks the bounds of the lookback on a stream, which is events or recent.
func Lookback(db Database, stream string) {
	t := db.T
	rows := func(from, to int, at func(id int) string) string {
		var list []string
		for id := from; id <= to; id++ {
			list = append(list, fmt.Sprintf("(%d, '%s')", id, at(id)))
		}
		return strings.Join(list, ", ")
	}
	db.events(rows(1, 2000, func(id int) string { return fmt.Sprintf("2024-07-01 10:00:00.%06d", id) }))
	s := db.With("lookback_rows", 20).Sync(stream, "at")
	s.PrimaryKey = [][]string{{"id"}}
	assert.Len(t, s.Run(), 2000)
	state, err := json.Marshal(s.State)
	require.NoError(t, err)
	assert.Less(t, len(state), 10_000)

	// An append takes the late row, and not the one whose cursor has not moved.
	db.insert("(2002, '2024-07-01 10:00:00.001990')")
	db.Must("UPDATE events SET note = 'changed' WHERE id = 2000")
	expect(t, []*Sync{s}, 2002)

	// An upsert sees a second change within one tick of the cursor.
	upsert := db.Sync(stream, "at")
	upsert.DestinationMode, upsert.PrimaryKey = protocol.AppendDedup, s.PrimaryKey
	upsert.Run()
	db.Must("UPDATE events SET note = 'again' WHERE id = 2000")
	expect(t, []*Sync{upsert}, 2000)

	// A row from the future does not hide those that are written before then.
	db.insert("(2003, '2099-01-01 00:00:00'), (2004, '2099-01-02 00:00:00'), (2005, '2099-01-03 00:00:00')")
	expect(t, []*Sync{s}, 2003, 2004, 2005)
	db.insert("(2006, '2024-07-01 11:00:00')")
	expect(t, []*Sync{s}, 2006)

	// With more ties than the window holds, a new one still arrives alone.
	tie := func(int) string { return "2024-07-02 00:00:00" }
	db.insert(rows(3001, 3050, tie))
	assert.Len(t, s.Run(), 50)
	expect(t, []*Sync{s})
	db.insert(rows(3000, 3000, tie))
	expect(t, []*Sync{s}, 3000)
	expect(t, []*Sync{s})
}
