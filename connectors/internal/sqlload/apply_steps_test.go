package sqlload

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAStepHasItsRowsByKeyAndEachKeysRowsByArrival(t *testing.T) {
	tests := map[string]struct{ arrived, applied string }{
		"numbers": {`100=z 99=a 100=y 7=a`, `7=a 99=a 100=z 100=y`},
		"texts":   {`"b"=z "ab"=a "b"=y "a"=a`, `"a"=a "ab"=a "b"=z "b"=y`},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			var list changeList
			var data []byte
			for change := range strings.FieldsSeq(tt.arrived) {
				key, _, _ := strings.Cut(change, "=")
				start := len(data)
				data = append(data, change+" "...)
				list.add([]byte(key), actionUpsert, start, len(data))
			}
			var steps []string
			require.NoError(t, list.eachStep(data, func(_ action, rows []byte, _ int) error {
				steps = append(steps, strings.TrimSpace(string(rows)))
				return nil
			}))
			assert.Equal(t, []string{tt.applied}, steps)
		})
	}
}
