package engine_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// A table stands in for what a third party's destination keeps of stream a.
type table struct {
	ids        []string
	generation int64
}

// inWarehouse makes the destination treat the table as Airbyte's warehouses do. They
// replace it at the end, unless its generation is at least the minimum.
func (r *rig) inWarehouse(kept *table) {
	var staged []string
	r.dest.handle = func(c *invocation, m *protocol.Message, line string) int {
		stream := c.catalog().Streams[0]
		switch {
		case m.Record != nil:
			staged = append(staged, string(m.Record.Data))
		case m.State != nil:
			c.say(line)
		default:
			if kept.generation < stream.MinimumGenerationID {
				kept.ids = nil
			}
			kept.ids, kept.generation, staged = append(kept.ids, staged...), stream.GenerationID, nil
		}
		return 0
	}
}

// ignoringGenerations makes it treat the table as most of Airbyte's other destinations
// do. They empty it as an overwrite starts, and look at nothing but the mode.
func (r *rig) ignoringGenerations(kept *table) {
	r.programs["dest"] = func(c *invocation) int {
		if c.Args[0] == "write" && c.catalog().Streams[0].DestinationMode == protocol.Overwrite {
			kept.ids = nil
		}
		return r.dest.run(c)
	}
	r.dest.handle = func(c *invocation, m *protocol.Message, line string) int {
		switch {
		case m.State != nil:
			c.say(line)
		case m.Record == nil:
		case c.catalog().Streams[0].DestinationMode != protocol.AppendDedup || !slices.Contains(kept.ids, string(m.Record.Data)):
			kept.ids = append(kept.ids, string(m.Record.Data))
		}
		return 0
	}
}

func TestP1AnOverwriteFromANewStoreReplacesAWarehousesTable(t *testing.T) {
	kept := &table{ids: []string{"from Airbyte"}, generation: 412}
	for range 3 {
		r := newRig(t, "a").mode(plan.Overwrite)
		r.inWarehouse(kept)
		r.source.says(0, record("a", 1), record("a", 2))
		r.succeeds()
		assert.Equal(t, []string{`{"id":1}`, `{"id":2}`}, kept.ids)
	}
}

func TestP2AReloadReplacesTheRowsOfADestinationThatIgnoresGenerations(t *testing.T) {
	for _, modes := range [][2]plan.Mode{{plan.Append, plan.Append}, {plan.Upsert, plan.Upsert}, {plan.Overwrite, plan.Append}, {plan.Overwrite, plan.Upsert}} {
		kept := &table{}
		r := newRig(t, "a").mode(modes[0])
		r.ignoringGenerations(kept)
		r.source.says(0, record("a", 1), record("a", 2), state("a", 2))
		r.succeeds()

		if modes[0] == modes[1] {
			r.options.Refresh, r.options.History = []string{"*"}, "discard"
		}
		r.source.says(0, record("a", 2), record("a", 3), state("a", 3))
		if modes[1] == plan.Upsert {
			r.source.says(0, record("a", 2), record("a", 2), record("a", 3), state("a", 3))
		}
		r.mode(modes[1]).succeeds()
		assert.Equal(t, []string{`{"id":2}`, `{"id":3}`}, kept.ids, modes)

		r.source.says(0, record("a", 4), state("a", 4))
		r.succeeds()
		assert.Equal(t, []string{`{"id":2}`, `{"id":3}`, `{"id":4}`}, kept.ids, modes)
	}
}

func TestP2AReloadThatEmptiedTheTableAndFailedIsFinishedByTheNextRun(t *testing.T) {
	kept := &table{}
	r := newRig(t, "a").mode(plan.Append)
	r.ignoringGenerations(kept)
	r.source.says(0, record("a", 1), record("a", 2), state("a", 2))
	r.succeeds()

	r.options.Refresh, r.options.History = []string{"*"}, "discard"
	r.source.says(1, record("a", 1), state("a", 1))
	r.fails()

	r.source.says(0, record("a", 1), record("a", 2), state("a", 2))
	r.succeeds()
	assert.Empty(t, r.resumedFrom(), "the old cursor lies past rows that are gone")
	assert.Equal(t, []string{`{"id":1}`, `{"id":2}`}, kept.ids)
}

const changeLogColumns = `{"id":{},"_ab_cdc_lsn":{},"_ab_cdc_deleted_at":{}}`

func TestP3NoReadWithoutStateMovesAThirdPartysSlot(t *testing.T) {
	r := newRig(t, "a", "b").mode(plan.Upsert)
	r.source.columns, r.conn.Parallelism = changeLogColumns, 2
	r.conn.Streams.Rules = []plan.Rule{{Pattern: "b", Adjusts: true, Options: plan.Options{Mode: plan.Overwrite}}}
	r.source.says(0, record("a", 1), record("b", 1), global(1, "a"))

	r.options.DryRun = true
	assert.True(t, r.fails("replication slot").Error.Refused)
	assert.Nil(t, r.Preview(t.Context(), r.conn, engine.Options{}).Error)
	require.Empty(t, r.source.reads)

	r.succeeds()
	r.succeeds()
	assert.Len(t, r.source.reads, 2, "the overwritten stream gets no worker of its own")

	r.conn.Streams.Rules[0].Adjusts = false
	r.source.says(0, record("b", 1))
	r.succeeds()
	assert.Equal(t, `shared={"lsn":1} a={"at":1}`, r.resumedFrom(), "a run of the overwritten stream alone")
}

func TestP7AStreamThatWasLeftOutOfAThirdPartysChangeLogDoesNotResume(t *testing.T) {
	r := newRig(t, "a", "b").mode(plan.Upsert)
	r.source.columns = changeLogColumns
	r.source.says(0, global(1, "a", "b"))
	r.succeeds()

	r.conn.Streams.Rules = []plan.Rule{{Pattern: "a"}}
	r.source.says(0, global(2, "a"))
	r.succeeds()

	r.conn.Streams.Rules = nil
	r.fails("stream b", "has missed changes", "--refresh=b")

	r.options.Refresh = []string{"b"}
	r.source.says(0, record("b", 1), global(3, "a", "b"))
	r.succeeds()
	assert.Equal(t, `shared={"lsn":2} a={"at":2}`, r.resumedFrom())
	r.succeeds()
}

func asked(c *invocation, stream string) bool {
	return slices.ContainsFunc(c.catalog().Streams, func(s protocol.ConfiguredStream) bool { return s.Stream.Name == stream })
}

func TestG10AStreamThatIsDeniedDoesNotTakeTheRetriesOfTheOthers(t *testing.T) {
	r := newRig(t, "a", "b")
	r.conn.Retries = 1
	r.source.read = func(c *invocation) int {
		if asked(c, "a") {
			return 1 + c.say(traceError("a", protocol.ConfigError, "permission denied"), traceError("b", protocol.TransientError, "connection reset"))
		}
		return c.say(record("b", 1), state("b", 1))
	}
	result := r.fails()
	assert.Equal(t, "source exec:source: stream a: permission denied", result.Error.Message)
	assert.Equal(t, []engine.StreamStatus{engine.StreamFailed, engine.StreamComplete}, []engine.StreamStatus{result.Streams[0].Status, result.Streams[1].Status})
	assert.Equal(t, `b={"id":1}`, r.saved())
}

func TestG10TheOthersLoadWhenOneStreamEndsTheSourceOrTheDestination(t *testing.T) {
	for _, kind := range []protocol.FailureKind{protocol.ConfigError, protocol.SystemError} {
		for retries := range 2 {
			r := newRig(t, "a", "b", "c")
			r.conn.Retries, r.conn.Streams.Defaults.As = retries, "raw_{stream}"
			r.source.read = func(c *invocation) int {
				if asked(c, "a") {
					return 1 + c.say(traceError("a", kind, "cannot be read"))
				}
				if asked(c, "b") {
					c.say(record("b", 1), state("b", 1))
				}
				return c.say(record("c", 1), state("c", 1))
			}
			r.dest.handle = func(c *invocation, m *protocol.Message, line string) int {
				if m.Record != nil && m.Record.Stream == "raw_b" {
					return 1 + c.say(traceError("raw_b", kind, "cannot be written"))
				}
				if m.State != nil {
					c.say(line)
				}
				return 0
			}
			result := r.fails("stream a: cannot be read", "stream b: cannot be written")
			assert.False(t, result.Error.Refused)
			assert.Equal(t, `c={"id":1}`, r.saved())
		}
	}
}

func TestG13AShrunkenTableAndStreamsThatComeAndGoAreInTheSummary(t *testing.T) {
	r := newRig(t, "a", "b").mode(plan.Overwrite)
	loads := func(rows int, others ...string) *engine.Result {
		r.source.streams = append([]string{"a"}, others...)
		lines := slices.Repeat([]string{record("a", 1)}, rows)
		for _, stream := range r.source.streams {
			lines = append(lines, status(stream, protocol.StatusComplete))
		}
		r.source.says(0, lines...)
		return r.succeeds()
	}
	assert.Empty(t, loads(1000, "b").NewStreams, "in a first run all are")

	result := loads(500, "b", "c")
	assert.Nil(t, result.Streams[0].Shrunk, "half is not more than half")
	assert.Equal(t, []string{"c"}, result.NewStreams)

	result = loads(0, "c")
	assert.Equal(t, &engine.Shrink{From: 500, To: 0}, result.Streams[0].Shrunk)
	assert.Contains(t, result.Warnings, "stream a shrank from 500 rows to 0")
	assert.Equal(t, []string{"b"}, result.DroppedStreams)

	result = loads(0, "c")
	assert.Nil(t, result.Streams[0].Shrunk)
	assert.Empty(t, slices.Concat(result.NewStreams, result.DroppedStreams), "each is reported once")
}
