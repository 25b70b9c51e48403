package sqlread

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestASketchGivesExactlyTheNewRowsOrSaysThatItCannot(t *testing.T) {
	const limit = 2000
	testenv.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		gone, come := rapid.IntRange(0, limit/2).Draw(t, "gone"), rapid.IntRange(0, limit/2).Draw(t, "come")
		var saved RowSet
		var rows IDs
		for range limit + 1 {
			rows = append(rows, random.Uint64())
			saved.add(rows[len(rows)-1], limit)
		}
		text, err := json.Marshal(saved)
		require.NoError(t, err)
		require.Less(t, len(text), 11*limit)
		var loaded RowSet
		require.NoError(t, json.Unmarshal(text, &loaded))

		for range come {
			rows = append(rows, random.Uint64())
		}
		for _, digest := range rows[gone:] {
			loaded.Sketch.add(digest, -1)
		}
		added, complete := loaded.Sketch.drain()
		require.True(t, complete || gone+come > limit/4)
		if complete {
			require.Equal(t, newMultiset(rows[limit+1:]), added)
		}
	})
}
