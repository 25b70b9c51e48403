package sqlread

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestAStateKeepsAnyValuesAndIDs(t *testing.T) {
	testenv.Check(t, func(rt *rapid.T) {
		saved := sentRows{position: position{After: []Value{Value(rapid.SliceOf(rapid.Byte()).Draw(rt, "value"))}}, Seen: rapid.SliceOf(rapid.Uint64()).Draw(rt, "ids")}
		blob, err := json.Marshal(saved)
		require.NoError(rt, err)
		var loaded sentRows
		require.NoError(rt, json.Unmarshal(blob, &loaded))
		require.Equal(rt, saved.After, loaded.After)
		require.ElementsMatch(rt, saved.Seen, loaded.Seen)
	})
}

func TestSerialIDsPackSmall(t *testing.T) {
	var ids IDs
	for id := range uint64(20000) {
		ids = append(ids, 5e9+id)
	}
	text, err := ids.MarshalText()
	require.NoError(t, err)
	require.Less(t, len(text), 200)
}

func FuzzIDs(f *testing.F) {
	f.Add([]byte("AAoA9f+47sG8h9rei9gBAQAA//8="))
	f.Fuzz(func(t *testing.T, text []byte) {
		var ids IDs
		if ids.UnmarshalText(text) == nil {
			require.LessOrEqual(t, len(ids), MaxIDs)
		}
	})
}
