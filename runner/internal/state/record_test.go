package state_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/state"
)

// These must open for good.
const (
	// checkpointV1 is what a destination holds, with version 1 of a load record.
	checkpointV1 = `{"version":1,"memo":{"version":1,"generation":2,"stream":{"name":"users"},"dest":{"name":"people"},` +
		`"from":{"address":"file:///in/users.jsonl"},"to":{"address":"postgres://localhost:5432/copy","instance":"7725409039733243304/16389/public"},` +
		`"mode":"upsert","key":[["id"]],"columns":[{"name":"id","as":"id"}],"job":"SEFUVPZQTDGLXACWL3GRR6M6DI"},` +
		`"state":{"type":"STREAM","stream":{"stream_descriptor":{"name":"people"},"stream_state":{"id":7}}},"complete":true}`
	recordV2 = `{"version":2,"generation":3,"stream":{"name":"a"},"dest":{"name":"a"},"mode":"append","filter":"hidden","settings":"0123456789abcdef",` +
		`"due":"merge","rows":5,"dropped":true,"left_out":[{"name":"b"}],"job":"J"}`
)

func TestVersion1OfACheckpointOpens(t *testing.T) {
	s, err := state.FromCheckpoint(protocol.Checkpoint{Body: []byte(checkpointV1)})
	require.NoError(t, err)
	assert.Equal(t, protocol.NewStreamState(protocol.StreamID{Name: "users"}, []byte(`{"id":7}`)), s.State)
	assert.True(t, s.Complete)
	assert.Contains(t, checkpointV1, strings.TrimPrefix(string(s.Record.Encode()), `{"version":2`), "no part of the record is lost")

	_, err = state.FromCheckpoint(protocol.Checkpoint{Body: []byte(strings.Replace(checkpointV1, `"version":1`, `"version":2`, 1))})
	assert.ErrorContains(t, err, "saved by a newer Lighter")
}

func TestVersion2OfALoadRecordOpens(t *testing.T) {
	record, err := state.DecodeRecord([]byte(recordV2))
	require.NoError(t, err)
	assert.JSONEq(t, recordV2, string(record.Encode()))

	_, err = state.DecodeRecord([]byte(`{"version":3}`))
	assert.ErrorContains(t, err, "saved by a newer Lighter")
}

func TestG8ARecordDoesNotDependOnAFilterThatMayQuoteAProtectedValue(t *testing.T) {
	record := func(where string) string {
		w := newWorld(t, plan.Upsert)
		w.a().Hash, w.a().Where = []string{"email"}, where
		return string(w.run(state.Choices{}).Loads[0].Record.Encode())
	}
	assert.Equal(t, record("email <> 'ann@example.com'"), record("email <> 'bob@example.com'"))
}
