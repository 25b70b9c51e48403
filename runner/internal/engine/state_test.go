package engine_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

func TestS1OnlyConfirmedStateIsSaved(t *testing.T) {
	r := newRig(t, "a")
	r.source.says(0, record("a", 1), state("a", 1), record("a", 2), state("a", 2), record("a", 3), state("a", 3))
	r.dest.handle = func(c *invocation, _ *protocol.Message, line string) int {
		if strings.Contains(line, `"stream_state":{"id":1}`) {
			c.say(line)
		}
		return strings.Count(line, `"stream_state":{"id":3}`)
	}
	result := r.fails("destination exec:dest", "exited with code 1")
	assert.Equal(t, `a={"id":1}`, r.saved())
	assert.EqualValues(t, 1, result.RecordsCommitted)

	r.dest.handle = nil
	r.succeeds()
	assert.Equal(t, `a={"id":1}`, r.resumedFrom())
	assert.Equal(t, `a={"id":3}`, r.saved())
}

func TestS2StreamsWithNoNewStateKeepTheirOld(t *testing.T) {
	r := newRig(t, "a", "b")
	r.source.says(0, state("a", 1), state("b", 2))
	r.succeeds()

	r.source.says(0)
	r.succeeds()
	assert.Equal(t, `a={"id":1} b={"id":2}`, r.saved(), "after a run with no rows")

	r.source.says(1, record("a", 5))
	r.fails()
	assert.Equal(t, `a={"id":1} b={"id":2}`, r.saved(), "after a failure before any state")

	r.conn.Streams.Rules = []plan.Rule{{Pattern: "a"}}
	r.source.says(0, state("a", 7))
	r.succeeds()
	assert.Equal(t, `a={"id":7} b={"id":2}`, r.saved(), "after selecting only a")
}

func global(shared int, streams ...string) string {
	var states []string
	for _, name := range streams {
		states = append(states, fmt.Sprintf(`{"stream_descriptor":{"name":%q},"stream_state":{"at":%d}}`, name, shared))
	}
	return fmt.Sprintf(`{"type":"STATE","state":{"type":"GLOBAL","global":{"shared_state":{"lsn":%d},"stream_states":[%s]},"data":{"stray":1}}}`,
		shared, strings.Join(states, ","))
}

func TestS2GlobalStateKeepsStreamsThatItLeavesOut(t *testing.T) {
	r := newRig(t, "a", "b")
	r.source.says(0, record("a", 1), record("b", 1), counted(global(1, "a", "b"), 2))
	assert.EqualValues(t, 2, r.succeeds().RecordsCommitted)
	assert.NotContains(t, r.dest.got("GLOBAL")[0], "stray")

	r.source.says(0, global(2, "a"))
	r.succeeds()
	assert.Equal(t, `shared={"lsn":2} a={"at":2} b={"at":1}`, r.saved())

	r.options.Refresh = []string{"b"}
	r.source.says(0, record("b", 1), global(3, "a", "b"))
	r.succeeds()
	assert.Equal(t, `shared={"lsn":2} a={"at":2}`, r.resumedFrom())

	r.options.Refresh = []string{"*"}
	r.source.says(1, record("b", 1), global(4, "a", "b"))
	r.fails()
	assert.Empty(t, r.resumedFrom(), "without any stream's state the shared state goes too")
	assert.Equal(t, `shared={"lsn":3} a={"at":3} b={"at":3}`, r.saved(), "a failed refresh keeps the old cursor")
}

func TestLegacyStateIsWrappedInTransitAndMayBecomeStreamState(t *testing.T) {
	r := newRig(t, "a", "b")
	r.source.says(0, record("a", 1), `{"type":"STATE","state":{"data":{"n":9007199254740993}}}`)
	r.succeeds()
	assert.Contains(t, r.dest.got("STATE")[0], `"type":"GLOBAL","global":{"shared_state":{"n":9007199254740993},"stream_states":[]}`)

	r.options.Refresh = []string{"a"}
	r.fails("one of them cannot be reloaded alone")

	r.source.says(0, state("a", 2))
	r.succeeds()
	assert.JSONEq(t, `{"n":9007199254740993}`, r.source.lastRead().file("state"))
	r.succeeds()
	assert.Equal(t, `a={"id":2}`, r.resumedFrom())

	r.source.says(0, global(1, "a"))
	r.fails("now sends GLOBAL state", "--refresh")
	r.source.says(0, state("a", 3), global(1, "a"))
	r.fails("sent both STREAM and GLOBAL")
}

func TestANullStateDeletesTheEntry(t *testing.T) {
	r := newRig(t, "a")
	r.source.says(0, state("a", 1), `{"type":"STATE","state":{"type":"STREAM","stream":{"stream_descriptor":{"name":"a"},"stream_state":null}}}`)
	r.succeeds()
	assert.Empty(t, r.saved())
}

func TestR6BrokenOutput(t *testing.T) {
	ninetyNine := strings.TrimSpace(strings.Repeat(record("a", 2)+"\n", 99))
	for name, tt := range map[string]struct{ line, failure string }{
		"a banner":           {"Welcome to the connector!", ""},
		"a dict":             {"{'debug': True}", ""},
		"a JSON log":         {`{"level":30,"msg":"hello"}`, ""},
		"a cut-off record":   {`{"type":"RECORD","record":{"stream":"a","data":{"secret":"hunter`, "cut off or malformed"},
		"a cut-off start":    {`{"type":"REC`, "cut off or malformed"},
		"text before":        {`loading...` + record("a", 2), "cut off or malformed"},
		"two on a line":      {record("a", 2) + record("a", 3), "cut off or malformed"},
		"NaN":                {recordOf("a", `{"id":NaN}`), "cut off or malformed"},
		"no data":            {`{"type":"RECORD","record":{"stream":"a","emitted_at":1}}`, "cut off or malformed"},
		"a wrong count":      {ninetyNine + "\n" + counted(state("a", 2), 100), "counts 100 records since the previous one, but 99 arrived"},
		"an unknown stream":  {record("z", 1), "stream z, which it was not asked to read"},
		"a key that is null": {recordOf("a", `{"id":null,"x":1}`), "no value in its key"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "a")
			r.source.says(0, record("a", 1), state("a", 1), tt.line, record("a", 3), state("a", 3))
			if tt.failure == "" {
				assert.EqualValues(t, 2, r.succeeds().RecordsCommitted)
				assert.Contains(t, r.log.String(), tt.line)
				return
			}
			r.fails(tt.failure)
			assert.Equal(t, `a={"id":1}`, r.saved())
			assert.Empty(t, r.dest.got("COMPLETE"))
			assert.NotContains(t, r.log.String(), "hunter")
		})
	}
}

func TestTheDestinationIsSentWhatAirbyteWouldSend(t *testing.T) {
	r := newRig(t, "a", "quiet", "empty").mode(plan.FullAppend)
	r.source.says(0, status("a", protocol.StatusStarted), record("a", 1), recordOf("a", `{ }`), counted(state("a", 1), 2),
		`{"type":"LOG","log":{"level":"INFO","message":"hi"}}`, status("a", protocol.StatusComplete), record("quiet", 1))
	r.succeeds()

	var sent []string
	for _, line := range r.dest.lines {
		switch m, _ := protocol.Decode([]byte(line)); {
		case m.Record != nil:
			sent = append(sent, "record "+m.Record.Stream)
		case m.State != nil:
			sent = append(sent, fmt.Sprintf("state %s id=%s count=%d", m.State.Stream.Descriptor.Name, m.State.ID, *m.State.SourceStats.RecordCount))
		default:
			sent = append(sent, fmt.Sprint(m.Trace.StreamStatus.Status, " ", m.Trace.StreamStatus.Stream.Name))
		}
	}
	assert.Equal(t, []string{
		"record a", "state a id=1 count=1", "record quiet",
		"COMPLETE a", "state quiet id=2 count=1", "COMPLETE quiet", "state empty id=3 count=0", "COMPLETE empty",
	}, sent)
	assert.Empty(t, r.saved(), "the state of a full refresh is never kept")
	assert.NotContains(t, r.dest.writes[0].file("catalog"), "lighter")
	assert.NotContains(t, r.source.lastRead().file("catalog"), "lighter")
	assert.Contains(t, r.dest.writes[0].file("catalog"), `"cursor_field":[]`)
}

func TestGenerations(t *testing.T) {
	// describe says how the last write's generation stands to that of the write before it.
	describe := func(r *rig) string {
		var before int64
		if n := len(r.dest.writes); n > 1 {
			before = r.dest.writes[n-2].catalog().Streams[0].GenerationID
		}
		c := r.dest.writes[len(r.dest.writes)-1].catalog().Streams[0]
		require.GreaterOrEqual(t, c.GenerationID, before)
		require.Contains(t, []int64{0, c.GenerationID}, c.MinimumGenerationID)
		return fmt.Sprintf("%s new=%t minimum=%t sync=%d", c.DestinationMode, c.GenerationID > before, c.MinimumGenerationID > 0, c.SyncID)
	}
	for mode, want := range map[plan.Mode][]string{
		plan.Append: {
			"append new=false minimum=false sync=1", "append new=false minimum=false sync=2",
			"overwrite new=true minimum=true sync=3", "append new=false minimum=false sync=4",
		},
		plan.FullAppend: {
			"append new=true minimum=false sync=1", "append new=true minimum=false sync=2",
			"overwrite new=true minimum=true sync=3", "append new=true minimum=false sync=4",
		},
		plan.Overwrite: {
			"overwrite new=true minimum=true sync=1", "overwrite new=true minimum=true sync=2",
			"overwrite new=true minimum=true sync=3", "overwrite new=true minimum=true sync=4",
		},
	} {
		r := newRig(t, "a").mode(mode)
		r.source.says(0, record("a", 1), state("a", 1))
		for i := range want {
			if i == 2 {
				r.options.Refresh, r.options.History = []string{"a"}, "discard"
			}
			r.succeeds()
			assert.Equal(t, want[i], describe(r))
		}
	}

	r := newRig(t, "a").mode(plan.Overwrite)
	r.conn.Retries = 1
	r.source.says(1, record("a", 1), state("a", 1))
	r.fails()
	assert.Equal(t, "overwrite new=true minimum=true sync=1", describe(r), "each attempt stages afresh")
	assert.Empty(t, r.resumedFrom())
}

func TestD1AStreamIsCompleteOnlyWhenItsSourceSaysOrShowsSo(t *testing.T) {
	for name, tt := range map[string]struct {
		code    int
		lines   []string
		failure string
	}{
		"a crash":             {1, []string{record("a", 1)}, "exited with code 1"},
		"an error and exit 0": {0, []string{record("a", 1), traceError("", "", "lost the server")}, "lost the server"},
		"INCOMPLETE":          {0, []string{status("a", protocol.StatusIncomplete)}, "marked it incomplete"},
		"started only":        {0, []string{status("a", protocol.StatusStarted), record("a", 1)}, "without completing it"},
		"only rubbish":        {0, []string{"usage: tap [options]"}, "without a record, state or status"},
		"COMPLETE, then dies": {2, []string{record("a", 1), status("a", protocol.StatusComplete)}, "exited with code 2"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "a").mode(plan.Overwrite)
			r.source.says(tt.code, tt.lines...)
			assert.Zero(t, r.fails("source exec:source", tt.failure).RecordsCommitted)
			assert.Empty(t, r.dest.got("COMPLETE"))
		})
	}
}

func TestADestinationThatMiscountsOrDoesNotConfirmFailsTheRun(t *testing.T) {
	echo := func(stats string) func(*invocation, *protocol.Message, string) int {
		return func(c *invocation, m *protocol.Message, line string) int {
			if m.State != nil && stats != "" {
				c.say(strings.Replace(line, `"state":{`, `"state":{"destinationStats":`+stats+`,`, 1))
			}
			return 0
		}
	}
	for stats, failure := range map[string]string{
		`{"recordCount":1.0}`:                           "confirmed 1 record where it was sent 2",
		`{"recordCount":1.0,"rejectedRecordCount":1.0}`: "rejected 1 record",
		"": "without confirming",
	} {
		r := newRig(t, "a")
		r.source.says(0, record("a", 1), record("a", 2), state("a", 2))
		r.dest.handle = echo(stats)
		r.fails("destination", failure)
		assert.Empty(t, r.saved())
	}
}

func TestRenamedStreamsKeepTheirStateUnderTheSourcesName(t *testing.T) {
	r := newRig(t, "a")
	r.conn.Streams.Defaults = plan.Options{As: "raw_{stream}", Namespace: new("lake")}
	r.source.says(0, record("a", 1), state("a", 1))
	r.succeeds()
	assert.Len(t, r.dest.got(`"raw_a"`), 3)
	assert.Len(t, r.dest.got(`"namespace":"lake"`), 3)
	assert.Equal(t, `a={"id":1}`, r.saved())
}

func TestStateCanBeSetAndReset(t *testing.T) {
	r := newRig(t, "a", "b")
	r.source.says(0, state("a", 1), state("b", 2))
	r.succeeds()
	set := func(stream string) error {
		return r.SetState(t.Context(), r.conn, []*protocol.State{protocol.NewStreamState(protocol.StreamID{Name: stream}, json.RawMessage(`{"id":9}`))})
	}
	require.NoError(t, set("a"))
	assert.Equal(t, `a={"id":9} b={"id":2}`, r.saved())
	assert.ErrorContains(t, set("c"), "has not synced a stream c")
	assert.ErrorContains(t, r.ResetState(t.Context(), r.conn, []string{"c"}), "no stream matches")
	require.NoError(t, r.ResetState(t.Context(), r.conn, []string{"b"}))
	assert.Equal(t, `a={"id":9}`, r.saved())
	require.NoError(t, r.ResetState(t.Context(), r.conn, nil))
	assert.Empty(t, r.saved())
}

// Whatever the destination echoes, skips, repeats or re-serialises, and wherever
// either end dies, the saved state is exactly the last one that it echoed.
func TestSavedStateIsTheLastEchoedProperty(t *testing.T) {
	r := newRig(t, "a", "b")
	runs := 0
	testenv.Check(t, func(t *rapid.T) {
		runs++
		r.conn.Name = fmt.Sprint("run", runs)
		var lines []string
		last := map[string]int{}
		for _, step := range rapid.SliceOfN(rapid.IntRange(0, 5), 0, 30).Draw(t, "steps") {
			stream := []string{"a", "b"}[step%2]
			last[stream]++
			if lines = append(lines, record(stream, last[stream])); step < 4 {
				lines = append(lines, state(stream, last[stream]))
			}
		}
		r.source.says(rapid.IntRange(0, 1).Draw(t, "source exit"), lines...)
		manners := rapid.SliceOfN(rapid.SampledFrom([]string{"echo", "echo", "skip", "drop id", "repeat", "die"}), 30, 30).Draw(t, "manners")
		echoed, previous := map[string]*protocol.State{}, ""
		r.dest.handle = func(c *invocation, m *protocol.Message, line string) int {
			if m.State == nil {
				return 0
			}
			manner := manners[0]
			switch manners = manners[1:]; manner {
			case "die":
				return 1
			case "repeat":
				return c.say(previous)
			case "skip":
				return 0
			case "drop id":
				m.State.ID = ""
				encoded, _ := protocol.Marshal(m)
				line = strings.ReplaceAll(string(encoded), `"stream_state":{`, `"stream_state": {"added":null, `)
			}
			echoed[m.State.Stream.Descriptor.Name], previous = m.State, line
			return c.say(line)
		}
		r.run(r.t.Context())
		var want []*protocol.State
		for _, stream := range []string{"a", "b"} {
			if echoed[stream] != nil {
				want = append(want, echoed[stream])
			}
		}
		require.Equal(t, describe(want), r.saved())
	})
}
