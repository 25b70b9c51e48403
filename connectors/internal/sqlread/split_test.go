package sqlread

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
)

func TestDivideHoldsEachPositionOnceWhateverIsStaged(t *testing.T) {
	position := rapid.Int64Range(-1, 20)
	span := rapid.Custom(func(t *rapid.T) Span { return Span{position.Draw(t, "from"), position.Draw(t, "to")} })
	testenv.Check(t, func(t *rapid.T) {
		bounds := slices.Sorted(slices.Values(rapid.SliceOf(position).Draw(t, "bounds")))
		spans := Divide(bounds, rapid.SliceOf(span).Draw(t, "staged"))
		var next int64
		for _, s := range spans[:len(spans)-1] {
			require.Equal(t, next, s.From)
			require.Less(t, s.From, s.To)
			next = s.To
		}
		require.Equal(t, Span{From: next}, spans[len(spans)-1])
	})
}

func TestDivideFillsTheGapsAroundStagedSpans(t *testing.T) {
	bounds := []int64{10, 20, 30, 40}
	assert.Equal(t, []Span{{0, 8}, {8, 24}, {24, 30}, {30, 35}, {35, 0}}, Divide(bounds, []Span{{35, 0}, {8, 24}}))
	assert.Equal(t, []Span{{0, 10}, {10, 20}, {20, 30}, {30, 40}, {40, 0}}, Divide(bounds, []Span{{5, 0}}), "the table outgrew its last span")
}
