package disksort_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/runner/internal/verify/internal/disksort"
)

func TestItemsComeInOrderHoweverManyRunsTheyFill(t *testing.T) {
	items := rapid.SliceOf(rapid.StringMatching(`[ab]{8}[a-c\x00]{0,20}`))
	testenv.Check(t, func(t *rapid.T) {
		sorter := &disksort.Sorter{RunSize: rapid.IntRange(1, 500).Draw(t, "run size")}
		defer sorter.Close()
		var added []string
		for range 3 {
			for _, item := range items.Draw(t, "items") {
				require.NoError(t, sorter.Add([]byte(item)))
				added = append(added, item)
			}
			var got []string
			require.NoError(t, sorter.Each(func(item []byte) error {
				got = append(got, string(item))
				return nil
			}))
			require.Equal(t, slices.Sorted(slices.Values(added)), got)
		}
	})
}
