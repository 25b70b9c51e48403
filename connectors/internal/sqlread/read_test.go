package sqlread

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestParseTimeTakesOnlyCommonSpellings(t *testing.T) {
	for text, want := range map[string]string{
		"2024-03-01":                   "2024-03-01T00:00:00Z",
		"2024-03-01 12:30":             "2024-03-01T12:30:00Z",
		"2024-03-01T12:30:00.5Z":       "2024-03-01T12:30:00.5Z",
		"2024-03-01 12:30:00+02":       "2024-03-01T10:30:00Z",
		"2024-03-01 12:30:00.0 -02:30": "2024-03-01T15:00:00Z",
	} {
		m, ok := ParseTime([]byte(text))
		assert.True(t, ok, text)
		assert.Equal(t, want, m.Time().Format(time.RFC3339Nano))
	}
	for _, text := range []string{"", "soon", "2024-3-1", "2024-03-1 12:00", "2024-02-30", "12024-03-01", "0044-03-15 BC", "2024-03-01Z", "2024-03-01 24:00", "2024-03-01 12:00 UTC", "2024-03-01 12:00+0200"} {
		_, ok := ParseTime([]byte(text))
		assert.False(t, ok, text)
	}
}
