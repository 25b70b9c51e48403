package singer

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

func TestBareNaNBecomesAString(t *testing.T) {
	var m message
	require.NoError(t, m.scan([]byte(`{"type":"Record","record":{"a":NaN,"b":[-Infinity,Infinity,-1],"NaN":"\" NaN \\"}}`)))
	assert.Equal(t, typeRecord, string(m.kind))
	assert.Equal(t, `{"a":"NaN","b":["-Infinity","Infinity",-1],"NaN":"\" NaN \\"}`, string(m.record))
}

func TestTimeExtractedIsEmittedAt(t *testing.T) {
	var s stamper
	assert.Equal(t, "1500", string(s.stamp([]byte("1970-01-01T01:00:01.5+01:00"))))
	assert.Len(t, s.stamp([]byte("yesterday")), len(protocol.Now()))
}

func FuzzMessage(f *testing.F) {
	f.Add(`{"type":"RECORD","stream":"a","record":{"x":NaN,"y":"\\"},"version":1}`)
	f.Add(`{"type":"STATE","value":{"bookmarks":{"a":1}}} x`)
	f.Fuzz(func(t *testing.T, line string) {
		if json.Valid([]byte(line)) {
			require.Equal(t, line, string(quoteNonFinite(nil, []byte(line))))
		}
		var m message
		if m.scan([]byte(line)) != nil {
			return
		}
		for _, part := range [][]byte{m.record, m.schema, m.value, m.version} {
			require.True(t, part == nil || json.Valid(part), "%s", part)
		}
		require.True(t, json.Valid(parseObject(m.record).raw()))
	})
}

// idleSession has no program, and discards its output.
func idleSession(t *testing.T) *session {
	s := newSession(t.Context(), New(nil, nil), launch.Command{}, &descriptor{}, "")
	s.plugin = &plugin{descriptor: s.descriptor}
	stdout := s.stdout
	go func() { _, _ = io.Copy(io.Discard, stdout.r) }()
	t.Cleanup(func() { stdout.w.Close() })
	return s
}

func TestNoAllocationPerRecord(t *testing.T) {
	const records = 2000
	c := catalogOf(t, `{"stream":"a","schema":{},"replication_method":"LOG_BASED"}`, `{"stream":"b","schema":{}}`)
	configured := configure(c, "a=upsert", "b=overwrite")
	var fromTap, toTarget strings.Builder
	for i := range records {
		fmt.Fprintf(&fromTap, `{"type": "RECORD", "stream": "%c", "record": {"id": %d, "_sdc_deleted_at": null}, "version": 7, "time_extracted": "2024-01-01T00:00:00.%06d+00:00"}`+"\n", "ab"[i%2], i, i)
		fmt.Fprintf(&toTarget, `{"type":"RECORD","record":{"stream":"a","data":{"id":%d,"_ab_cdc_deleted_at":null},"emitted_at":%d}}`+"\n", i, 1700000000000+i)
	}
	r, err := newReader(idleSession(t), c, configured)
	require.NoError(t, err)
	assert.Less(t, testing.AllocsPerRun(3, func() { err = r.translate(strings.NewReader(fromTap.String())) }), float64(records/50))
	require.NoError(t, err)

	w, err := newWriter(idleSession(t), configure(c, "a=upsert"))
	require.NoError(t, err)
	assert.Less(t, testing.AllocsPerRun(3, func() { err = w.feed(strings.NewReader(toTarget.String()), io.Discard) }), float64(records/50))
	require.NoError(t, err)
}
