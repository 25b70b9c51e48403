package conformance

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
)

func TestARecordMayWidenOnlyALearntType(t *testing.T) {
	for _, learnt := range []bool{true, false} {
		s, err := newStream(protocol.Stream{JSONSchema: protocol.Schema([]protocol.Column{
			{Name: "n", Type: protocol.Type{Kind: protocol.KindInteger, Learnt: learnt}},
			{Name: "day", Type: protocol.Type{Kind: protocol.KindDate, Learnt: learnt}},
		})})
		require.NoError(t, err)
		for _, record := range []map[string]any{{"n": 10.5}, {"n": "spam"}, {"day": "never"}} {
			assert.Equal(t, learnt, s.mismatch(record) == "", record)
		}
	}
}
