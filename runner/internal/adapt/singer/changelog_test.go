package singer

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// A slotModel is a database that only inserts, a tap that reads it through one slot, and a destination.
type slotModel struct {
	// log has the table of each insert. An insert's place in it is its LSN and its id.
	log     []string
	slot    int
	version int

	loaded map[string]map[int]bool
	shared []byte
	parts  map[string]protocol.StreamState
}

type slotBookmark struct {
	LSN     int `json:"lsn"`
	Version int `json:"version"`
}

// tap returns what the tap prints. Like pipelinewise-tap-postgres, it takes the snapshots first,
// and then frees the slot up to the oldest bookmark and drops those of the other streams.
func (m *slotModel) tap(streams []*stream, state []byte) (lines []string) {
	given := decode[map[string]slotBookmark](parseObject(state).get("bookmarks"))
	bookmarks := map[string]slotBookmark{}
	maps.Copy(bookmarks, given)
	sendState := func() { lines = append(lines, `{"type":"STATE","value":{"bookmarks":`+string(encode(bookmarks))+`}}`) }
	sendRows := func(table string, from int) {
		for id := from; id < len(m.log); id++ {
			if m.log[id] == table {
				lines = append(lines, fmt.Sprintf(`{"type":"RECORD","stream":%q,"version":%d,"record":{"id":%d}}`, table, bookmarks[table].Version, id))
			}
		}
	}
	start := len(m.log)
	for _, s := range streams {
		lines = append(lines, fmt.Sprintf(`{"type":"SCHEMA","stream":%q,"schema":{}}`, s.tapID))
		if bookmark, ok := given[s.tapID]; ok {
			start = min(start, bookmark.LSN)
			continue
		}
		m.version++
		bookmarks[s.tapID] = slotBookmark{len(m.log), m.version}
		sendState()
		sendRows(s.tapID, 0)
		lines = append(lines, fmt.Sprintf(`{"type":"ACTIVATE_VERSION","stream":%q,"version":%d}`, s.tapID, m.version))
		sendState()
	}
	if len(given) == 0 {
		return lines
	}
	m.slot, bookmarks = max(m.slot, start), given
	for _, table := range slices.Sorted(maps.Keys(given)) {
		sendRows(table, m.slot)
		bookmarks[table] = slotBookmark{len(m.log), given[table].Version}
	}
	sendState()
	return lines
}

// sync runs one read, and loads it as the runner and a destination would.
func (m *slotModel) sync(t *rapid.T, s *session, c *catalog, tables []string) {
	var choices []string
	for _, table := range tables {
		choices = append(choices, table+"=upsert")
	}
	configured := configure(c, choices...)
	configured.Lighter = &protocol.CatalogOptions{DestinationFeatures: []protocol.Feature{protocol.FeatureUnchanged}}
	s.cmd.Files = nil
	if m.shared != nil {
		global := &protocol.GlobalState{Shared: m.shared, Streams: slices.Collect(maps.Values(m.parts))}
		s.cmd.Files = []launch.File{{Name: "state.json", Data: encode([]protocol.State{{Type: protocol.StateGlobal, Global: global}})}}
	}
	s.stdout.r, s.stdout.w = io.Pipe()
	r, err := newReader(s, c, configured)
	require.NoError(t, err)
	defer r.dropSpools()
	lines := m.tap(r.streams, tapState(r.shared, r.streams))
	go func() {
		err := r.translate(strings.NewReader(strings.Join(lines, "\n")))
		if err == nil {
			err = r.finish(true)
		}
		s.stdout.w.CloseWithError(err)
	}()
	out, err := io.ReadAll(s.stdout.r)
	require.NoError(t, err)
	for line := range strings.Lines(string(out)) {
		message, err := protocol.Decode([]byte(line))
		require.NoError(t, err)
		m.load(message)
	}
}

func (m *slotModel) load(message *protocol.Message) {
	switch record := message.Record; {
	case record != nil && record.Meta != nil && record.Meta.Truncate:
		clear(m.loaded[record.Stream])
	case record != nil:
		m.loaded[record.Stream][decode[int](parseObject(record.Data).get("id"))] = true
	case message.State != nil:
		m.shared = message.State.Global.Shared
		for _, part := range message.State.Global.Streams {
			m.parts[part.Descriptor.ID().Name] = part
		}
	}
}

func TestP7AnyChoiceOfStreamsLosesNoChange(t *testing.T) {
	const log = `{"replication-method":"LOG_BASED"}`
	c := catalogOf(t, withMeta("a", log), withMeta("b", log), withMeta("c", log))
	table := rapid.SampledFrom([]string{"a", "b", "c"})
	s := idleSession(t)
	s.stderr.r.Close()
	testenv.Check(t, func(t *rapid.T) {
		m := &slotModel{loaded: map[string]map[int]bool{"a": {}, "b": {}, "c": {}}, parts: map[string]protocol.StreamState{}}
		for range 8 {
			m.log = append(m.log, rapid.SliceOfN(table, 0, 3).Draw(t, "inserts")...)
			tables := rapid.SliceOfNDistinct(table, 1, 3, rapid.ID).Draw(t, "streams")
			m.sync(t, s, c, tables)
			for id, name := range m.log {
				require.True(t, m.loaded[name][id] || !slices.Contains(tables, name), "row %d of %s is lost", id, name)
			}
		}
	})
}
