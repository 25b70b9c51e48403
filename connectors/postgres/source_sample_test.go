package postgres

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASampleKeepsEveryBitInAState(t *testing.T) {
	taken := sample{Versions: versionList{{Xmin: math.MaxUint32, Key: math.MinInt64, Row: math.MaxInt64}, {Xmin: 3}}}
	saved, err := json.Marshal(taken)
	require.NoError(t, err)
	var read sample
	require.NoError(t, json.Unmarshal(saved, &read))
	assert.Equal(t, taken, read)
	assert.ErrorContains(t, json.Unmarshal([]byte(`{"versions":"AAAA"}`), &read), "damaged")
}
