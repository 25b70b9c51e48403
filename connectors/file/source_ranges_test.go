package file

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func TestRangesHoldEachFileOnceWhateverWasStaged(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		var staged []json.RawMessage
		for range 4 {
			names := rapid.SliceOfN(rapid.StringMatching(`[a-e]{1,2}`), 1, 20).Draw(t, "names")
			if rapid.IntRange(0, 3).Draw(t, "order") > 0 {
				slices.Sort(names)
			}
			var files []*input
			for _, name := range names {
				files = append(files, &input{name: name, Object: objstore.Object{Size: rapid.Int64Range(0, 100).Draw(t, "size")}})
			}
			index := newFileIndex(files)
			var held []*input
			for _, r := range index.divide(rapid.IntRange(1, 8).Draw(t, "count"), staged) {
				encoded, err := protocol.Marshal(r)
				require.NoError(t, err)
				own, err := index.filesOf(encoded)
				require.NoError(t, err)
				require.NotEmpty(t, own)
				held = append(held, own...)
				if rapid.Bool().Draw(t, "is staged") {
					staged = append(staged, encoded)
				}
			}
			require.Equal(t, files, held)
		}
	})
}
