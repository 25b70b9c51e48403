package readtest

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// CodecsAgree checks that a first read gives the same records, remarks and checkpoints in frames as in
// JSON lines, and that each record with no remark comes in a frame. Only a float that is not hashed may be spelt otherwise.
func (s *Sync) CodecsAgree() {
	s.T.Helper()
	lines, _ := s.readAs(false)
	frames, framed := s.readAs(true)
	require.Len(s.T, frames, len(lines))
	plain := 0
	for i, line := range lines {
		if line.State != nil {
			assert.Equal(s.T, line.State.SourceStats, frames[i].State.SourceStats)
			assert.Equal(s.T, s.position(line.State), s.position(frames[i].State))
			continue
		}
		if line.Record.Meta == nil {
			plain++
		}
		assert.Equal(s.T, line.Record.Meta, frames[i].Record.Meta)
		require.Equal(s.T, s.fields(line.Record), s.fields(frames[i].Record))
	}
	assert.Equal(s.T, plain, framed)
}

// readAs returns the records and checkpoints of a first read, and how many records came in frames.
func (s *Sync) readAs(typed bool) (messages []*protocol.Message, framed int) {
	catalog := sdktest.Catalog(s.ConfiguredStream)
	catalog.Lighter = &protocol.CatalogOptions{Rows: typed}
	session := s.Session()
	out, _ := session.Request(protocol.Request{Command: protocol.CommandRead, Catalog: catalog})
	require.NoError(s.T, out.Err())
	for _, m := range out.Messages {
		if m.Record != nil || m.State != nil {
			messages = append(messages, m)
		}
	}
	return messages, session.Framed
}

// A position is the parts of a checkpoint that are made from the values of rows.
type position struct {
	After, Seen any
	Toward      struct{ At any }
}

func (s *Sync) position(state *protocol.State) (parts position) {
	require.NoError(s.T, json.Unmarshal(state.Stream.State, &parts))
	return parts
}

// fields returns the JSON of each of a record's fields.
func (s *Sync) fields(record *protocol.Record) map[string]string {
	var raw map[string]json.RawMessage
	require.NoError(s.T, json.Unmarshal(record.Data, &raw))
	fields := map[string]string{}
	for name, value := range raw {
		fields[name] = string(value)
	}
	for _, c := range s.Columns() {
		if c.Type.Kind != protocol.KindFloat || slices.Contains(s.Lighter.Protection.Hashed, c.Name) {
			continue
		}
		if f, err := strconv.ParseFloat(fields[c.Name], c.Type.Bits); err == nil {
			fields[c.Name] = strconv.FormatFloat(f, 'x', -1, 64)
		}
	}
	return fields
}
