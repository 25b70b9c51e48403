package sdk_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// oldRows is what each stream has in the destination, and in its checkpoint, before a load.
const oldRows = 2

// A script is a catalog and what a source sends for it. Each state counts, by
// stream, the rows that the destination must have for it to be true.
type script struct {
	*rand.Rand
	global, ordered bool
	catalog         *protocol.ConfiguredCatalog
	messages        []*protocol.Message
	sent, claimed   map[string]int
	failed          map[string]bool
}

func newScript(seed uint64) *script {
	s := &script{Rand: rand.New(rand.NewPCG(seed, 0)), sent: map[string]int{}, claimed: map[string]int{}, failed: map[string]bool{}}
	s.global, s.ordered = s.IntN(2) == 0, s.IntN(2) == 0
	s.catalog = &protocol.ConfiguredCatalog{Lighter: &protocol.CatalogOptions{Ordered: s.ordered, Checkpoint: &protocol.DestinationCheckpoint{Seq: 7}}}
	var full, incremental []string
	for i := range 1 + s.IntN(4) {
		name := string(rune('a' + i))
		c := sdktest.Configure(protocol.Stream{Name: name}, protocol.Incremental, protocol.Append)
		c.Lighter = &protocol.StreamOptions{Checkpoint: &protocol.DestinationCheckpoint{Seq: 7}}
		if s.IntN(4) == 0 {
			c.SyncMode, full = protocol.FullRefresh, append(full, name)
		} else {
			incremental = append(incremental, name)
		}
		if s.IntN(4) == 0 {
			c.GenerationID, c.MinimumGenerationID = 2, 2
		} else {
			s.sent[name] = oldRows
			if c.SyncMode == protocol.Incremental && !s.global {
				c.Lighter.Checkpoint.State = s.state(name)
			}
		}
		if c.SyncMode == protocol.Incremental {
			s.claimed[name] = s.sent[name]
		}
		s.catalog.Streams = append(s.catalog.Streams, c)
	}
	names := append(full, incremental...)
	alone := len(names)
	if !s.ordered {
		alone = 0
	} else if s.global {
		alone = len(full) + s.IntN(len(incremental)+1)
	}
	for _, name := range names[:alone] {
		s.read([]string{name})
	}
	s.read(names[alone:])
	return s
}

func (s *script) state(name string) *protocol.State {
	if !s.global {
		return protocol.NewStreamState(protocol.StreamID{Name: name}, fmt.Appendf(nil, `{%q:%d}`, name, s.sent[name]))
	}
	for name := range s.claimed {
		// Only an ordered source promises that later states leave out what a failed stream sent last.
		if !s.failed[name] || !s.ordered {
			s.claimed[name] = s.sent[name]
		}
	}
	blob, _ := json.Marshal(s.claimed)
	return &protocol.State{Type: protocol.StateGlobal, Global: &protocol.GlobalState{Shared: blob}}
}

// read interleaves the streams until each has ended.
func (s *script) read(open []string) {
	pending := false
	for open = slices.Clone(open); len(open) > 0; {
		i := s.IntN(len(open))
		name, id := open[i], protocol.StreamID{Name: open[i]}
		_, incremental := s.claimed[name]
		checkpoint := func() {
			if incremental || !s.ordered {
				s.messages = append(s.messages, &protocol.Message{Type: protocol.TypeState, State: s.state(name)})
				pending = pending && !s.global
			}
		}
		switch n := s.IntN(20); {
		case n < 10:
			s.sent[name]++
			s.messages, pending = append(s.messages, sdktest.Record(id, `{}`)), true
		case n < 14:
			checkpoint()
		case n < 15:
			s.failed[name] = true
			s.messages, open = append(s.messages, protocol.StatusMessage(id, protocol.StatusIncomplete)), slices.Delete(open, i, i+1)
		default:
			if pending {
				checkpoint()
			}
			s.messages, open = append(s.messages, sdktest.Complete(id)), slices.Delete(open, i, i+1)
		}
	}
}

// A model is a destination that checks the guarantees at each step. It is also
// its own stdout, so that it sees an echo at the moment of sending.
type model struct {
	t                      *testing.T
	script                 *script
	load                   *sdk.Load
	pending, visible, held map[string]int
	seq                    map[string]int64
	swapped, completed     map[string]bool
	echoes, commitsLeft    int
	inputEnded             bool
}

func claims(state *protocol.State) (counts map[string]int) {
	if state != nil && state.Global != nil {
		_ = json.Unmarshal(state.Global.Shared, &counts)
	} else if state != nil {
		_ = json.Unmarshal(state.Stream.State, &counts)
	}
	return counts
}

func (m *model) Begin(_ context.Context, load *sdk.Load) (sdk.Writer, error) {
	m.load = load
	for _, t := range load.Streams {
		m.visible[t.ID.Name], m.held[t.ID.Name] = oldRows, oldRows
	}
	return m, nil
}

func (m *model) Write(_ context.Context, r *sdk.Record) error {
	m.pending[r.Stream.ID.Name]++
	return nil
}

func (m *model) Commit(_ context.Context, c *sdk.Commit) error {
	assert.False(m.t, m.inputEnded, "nothing commits at EOF")
	if m.commitsLeft--; m.commitsLeft == 0 {
		return assert.AnError
	}
	for _, t := range c.Streams {
		name := t.ID.Name
		if t.Replace {
			m.visible[name], m.held[name] = 0, 0 // a source that sends no state for a reload has none
		}
		m.visible[name] += m.pending[name]
		if t.Staged {
			assert.False(m.t, m.swapped[name] || m.script.failed[name], "%s commits once, when complete", name)
			assert.Equal(m.t, m.script.sent[name], m.visible[name], "%s commits whole", name)
			m.swapped[name] = true
		}
	}
	m.settle(c.Streams)
	for _, k := range c.Checkpoints {
		m.seq[k.Stream.Name]++
		assert.Equal(m.t, 7+m.seq[k.Stream.Name], k.Seq)
		var body protocol.CheckpointBody
		assert.NoError(m.t, json.Unmarshal(k.Body, &body))
		maps.Copy(m.held, claims(body.State))
	}
	for name := range m.script.claimed {
		assert.Equal(m.t, m.visible[name], m.held[name], "the held checkpoint of %s matches its rows", name)
	}
	return nil
}

func (m *model) Discard(_ context.Context, streams []*sdk.Target) error {
	m.settle(streams)
	return nil
}

func (m *model) settle(streams []*sdk.Target) {
	for _, t := range streams {
		m.pending[t.ID.Name] = 0
	}
	for _, t := range m.load.Streams {
		assert.False(m.t, m.load.Ordered && !t.Staged && m.pending[t.ID.Name] > 0, "an ordered step leaves out %s", t.ID)
	}
}

func (*model) Close(context.Context) error { return nil }

func (m *model) printed(line []byte) (int, error) {
	message, err := protocol.Decode(line)
	if err != nil {
		return 0, err
	}
	if message.State != nil {
		m.echoes++
		for name, rows := range claims(message.State) {
			assert.LessOrEqual(m.t, rows, m.visible[name], "a state of %s is echoed after its rows", name)
			assert.True(m.t, m.swapped[name] || !m.load.Streams[name[0]-'a'].Staged, "%s is echoed while staged", name)
		}
	} else if status := message.Trace.StreamStatus; status != nil {
		name := status.Stream.Name
		assert.False(m.t, m.completed[name], "%s is confirmed once", name)
		assert.Equal(m.t, m.script.sent[name], m.visible[name], "%s is confirmed whole", name)
		m.completed[name] = true
	}
	return len(line), nil
}

type ioFunc func([]byte) (int, error)

func (f ioFunc) Read(p []byte) (int, error)  { return f(p) }
func (f ioFunc) Write(p []byte) (int, error) { return f(p) }

func TestS1CommitsAndEchoesKeepToTheModel(t *testing.T) {
	for seed := range uint64(4000) {
		s := newScript(seed)
		m := &model{
			t: t, script: s, pending: map[string]int{}, visible: map[string]int{}, held: map[string]int{},
			seq: map[string]int64{}, swapped: map[string]bool{}, completed: map[string]bool{},
		}
		smooth := len(s.failed) == 0
		switch s.IntN(4) {
		case 0:
			s.messages, smooth = s.messages[:s.IntN(len(s.messages))], false
		case 1:
			m.commitsLeft, smooth = 1+s.IntN(4), false
		}
		input, states := lines(t, protocol.Request{Command: protocol.CommandWrite, Catalog: s.catalog}), 0
		for _, message := range s.messages {
			input = append(input, lines(t, message)...)
			if message.State != nil {
				states++
			}
		}
		eof := ioFunc(func([]byte) (int, error) { m.inputEnded = true; return 0, io.EOF })
		connector := sdk.NewDestination(sdk.Info{Modes: allModes}, func(context.Context, struct{}) (*model, error) { return m, nil })
		code := connector.Run(t.Context(), []string{"session"}, io.MultiReader(bytes.NewReader(input), eof), ioFunc(m.printed))

		if smooth {
			assert.Equal(t, []int{0, states, len(s.catalog.Streams)}, []int{code, m.echoes, len(m.completed)}, "all is confirmed")
		}
		for name, rows := range m.pending {
			assert.False(t, code == 0 && rows > 0, "success leaves rows of %s behind", name)
		}
		require.False(t, t.Failed(), "seed %d:\n%s", seed, input)
	}
}
