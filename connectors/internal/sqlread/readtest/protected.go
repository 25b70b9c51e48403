package readtest

import (
	"encoding/json"
	"fmt"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/internal/seen/seentest"
	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/protocol"
)

func (s *Sync) hashNote(seed byte) {
	s.ConfiguredStream = seentest.Hash(s.ConfiguredStream, "note", seed)
}

func (s *Sync) digests(state *protocol.State) sqlread.IDs {
	var saved struct{ Seen sqlread.IDs }
	require.NoError(s.T, json.Unmarshal(state.Stream.State, &saved))
	return saved.Seen
}

// G8 checks that a state has no unkeyed digest of a row with a hashed column,
// and that no row is lost or repeated on the way there from a state that had.
func G8(db Database) {
	t := db.T
	db.events("(1, '2024-07-01 10:00:00')")
	db.Must("CREATE VIEW notes AS SELECT at, note FROM events")
	add := func(id int, note string) {
		db.Must(fmt.Sprintf("INSERT INTO events VALUES (%d, '2024-07-01 10:00:0%d', '%s')", id, id%3, note))
	}
	add(4, "b")
	add(5, "c")
	keyless, upsert := db.With("checkpoint_rows", 1).Sync("notes", "at"), db.Sync("recent", "at")
	upsert.DestinationMode, upsert.PrimaryKey = protocol.AppendDedup, [][]string{{"id"}}
	both := []*Sync{keyless, upsert}

	for _, s := range both {
		assert.Len(t, s.Run(), 3)
		unkeyed := s.State
		s.hashNote(1)
		assert.Empty(t, s.Run(), "the run that upgrades")
		require.Len(t, s.digests(s.State), 3)
		for _, id := range s.digests(unkeyed) {
			assert.NotContains(t, s.digests(s.State), id)
		}
		if s == keyless {
			s.State = unkeyed
		}
	}

	// The upgrade is cut after its first checkpoint. The new row differs from another only in the hashed column.
	add(3, "a")
	add(7, "a")
	records := keyless.Cut(func(int) int { return 1 })
	records = append(records, keyless.Run()...)
	require.Len(t, records, 2)
	for _, record := range records {
		assert.Contains(t, record, `"note":"a"`)
	}
	expect(t, []*Sync{upsert}, 3, 7)
	db.Must("UPDATE events SET note = 'changed' WHERE id = 4")
	expect(t, []*Sync{upsert}, 4)
	assert.Len(t, keyless.Run(), 1)

	keyless.hashNote(2)
	refused(t, keyless, "another hash key")
	for _, s := range both {
		s.Lighter.Protection = protocol.Protection{Key: seentest.Key(1)}
	}
	assert.Empty(t, keyless.Run(), "no longer hashed")
	upsert.Run()
	for _, s := range both {
		s.Lighter.Protection = protocol.Protection{}
		assert.Empty(t, s.Run(), "the key is no longer needed")
	}
}

// KeyedStates checks a sample of version 2: a state for the view recent, whose
// row 1 has been sent with its note hashed.
func KeyedStates(db Database, v2 string) {
	db.events("(1, '2024-07-01 09:00:00')")
	db.insert("(2, '2024-07-01 08:59:00')")
	s := db.Sync("recent", "at")
	s.hashNote(1)
	s.SetState(v2)
	expect(db.T, []*Sync{s}, 2)
}
