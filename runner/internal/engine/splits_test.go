package engine_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/store"
)

var errCut = errors.New("the connection was cut")

// cutAt has the read of the split that starts at an id fail.
func (t *splitTable) cutAt(id int) {
	t.beforeSplit = func(first int, _ bool) error {
		if first == id {
			return errCut
		}
		return nil
	}
}

// awaitWorkers holds up the first n reads until all of them have begun, so that n workers must take part.
func (t *splitTable) awaitWorkers(n int32) {
	var begun atomic.Int32
	all := make(chan struct{})
	t.beforeSplit = func(int, bool) error {
		if begun.Add(1) == n {
			close(all)
		}
		<-all
		return nil
	}
}

func TestWorkersShareOneStream(t *testing.T) {
	r := newRig(t).mode(plan.Overwrite)
	source, dest := r.withSplits()
	r.conn.Parallelism = 4
	preview := r.Preview(t.Context(), r.conn, r.options)
	assert.Equal(t, []int{4, 24}, []int{preview.Streams[0].Workers, preview.Streams[0].Splits})
	assert.Nil(t, source.planned, "a preview fixes no state")

	source.awaitWorkers(4)
	result := r.succeeds()
	assert.Equal(t, source.values, dest.published)
	assert.Equal(t, []int64{tableRows, tableRows}, []int64{result.RecordsRead, result.RecordsCommitted})
	assert.Nil(t, dest.stage)
}

func TestByDefaultWorkersShareAStreamUnlessItsVersionsAreCostly(t *testing.T) {
	r := newRig(t).mode(plan.Overwrite)
	source, _ := r.withSplits()
	workers := func() int { return r.Preview(t.Context(), r.conn, r.options).Streams[0].Workers }
	assert.Equal(t, min(runtime.GOMAXPROCS(0), 4), workers())
	source.costlyVersions = true
	assert.Equal(t, 1, workers())
	r.conn.Parallelism = 3
	assert.Equal(t, 3, workers())
}

func TestWorkersInSeveralProcessesShareOneStream(t *testing.T) {
	r := sharedRig(t, 3)
	source, dest := r.withSplits()
	source.awaitWorkers(3)
	result := r.dispatch(nil, func(worker engine.RemoteWorker) {
		var running sync.WaitGroup
		for index := range 3 {
			running.Go(func() { r.part(t.Context(), worker, index) })
		}
		running.Wait()
	})
	require.Equal(t, store.Succeeded, result.Status, result.Error)
	assert.Equal(t, source.values, dest.published)
	require.Len(t, result.Streams, 1)
	assert.Equal(t, []int64{tableRows, tableRows}, []int64{result.RecordsRead, result.RecordsCommitted})
}

func TestALoadThatWasCutReadsOnlyWhatIsMissingOrChanged(t *testing.T) {
	r := newRig(t).mode(plan.Overwrite)
	source, dest := r.withSplits()
	r.conn.Parallelism = 1
	source.cutAt(100)
	r.fails("the connection was cut")
	assert.Nil(t, dest.published)

	elsewhere := newRig(t).mode(plan.Overwrite)
	elsewhere.Launcher = r.programs
	source.beforeSplit = nil
	source.change(35)
	result := elsewhere.succeeds()
	assert.Equal(t, source.values, dest.published)
	assert.Equal(t, []int64{3 * splitRows, tableRows}, []int64{result.RecordsRead, result.RecordsCommitted})
	assert.Contains(t, elsewhere.log.String(), "9 of its 10 staged splits are unchanged")
}

func TestAStageIsNotUsedUnderOtherSettingsAndNotLeftBehind(t *testing.T) {
	for name, edit := range map[string]func(*rig, *splitTable){
		"a column is renamed": func(r *rig, _ *splitTable) { r.conn.Streams.Defaults.Rename = map[string]string{"value": "v"} },
		"the stream is renamed": func(r *rig, source *splitTable) {
			r.conn.Streams.Defaults.As = "u"
			source.small = true
		},
		"the table has shrunk": func(_ *rig, source *splitTable) { source.small = true },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).mode(plan.Overwrite)
			source, dest := r.withSplits()
			source.cutAt(100)
			r.fails("the connection was cut")
			require.NotNil(t, dest.stage)
			source.beforeSplit = nil
			edit(r, source)
			assert.EqualValues(t, tableRows, r.succeeds().RecordsRead)
			assert.Equal(t, source.values, dest.published)
			assert.Nil(t, dest.stage)
		})
	}
}

func TestAFirstIncrementalLoadIsSplitOnlyOnRequest(t *testing.T) {
	for parallelism, want := range map[int]string{0: `t={"by":"read"}`, 2: `t={"by":"plan"}`} {
		r := newRig(t).mode(plan.Upsert)
		source, dest := r.withSplits()
		r.conn.Parallelism = parallelism
		r.succeeds()
		assert.Equal(t, want, r.saved())
		assert.Zero(t, r.succeeds().RecordsRead)
		assert.Equal(t, source.values, dest.published)
	}
}

func TestWhateverFailsOrChangesOneStateIsPublishedOnce(t *testing.T) {
	r := newRig(t)
	r.conn.Retries = 20
	runs := 0
	testenv.Check(t, func(rt *rapid.T) {
		source, dest := r.withSplits()
		runs++
		r.conn.Name = fmt.Sprint("run", runs)
		r.mode(rapid.SampledFrom([]plan.Mode{plan.Overwrite, plan.FullAppend}).Draw(rt, "mode"))
		r.conn.Parallelism = rapid.IntRange(1, 4).Draw(rt, "workers")
		source.sharesSnapshots = rapid.Bool().Draw(rt, "snapshots")
		failedReads := rapid.SliceOfN(rapid.Int32Range(1, 20), 0, 3).Draw(rt, "failed reads")
		lostReplies := rapid.SliceOfN(rapid.Int32Range(1, 16), 0, 2).Draw(rt, "lost replies")
		changes := rapid.SliceOfN(rapid.IntRange(0, tableRows-1), 0, 15).Draw(rt, "changes")

		var reads, commits atomic.Int32
		source.beforeSplit = func(int, bool) error {
			n := reads.Add(1)
			if int(n) <= len(changes) {
				source.change(changes[n-1])
			}
			if slices.Contains(failedReads, n) {
				return errCut
			}
			return nil
		}
		dest.afterCommit = func() error {
			if slices.Contains(lostReplies, commits.Add(1)) {
				return errCut
			}
			return nil
		}
		result := r.run(t.Context())
		require.Nil(rt, result.Error)
		require.Equal(rt, source.planned, dest.published)
		require.EqualValues(rt, tableRows, result.RecordsCommitted)
		require.Nil(rt, dest.stage)
	})
}

// A damager inverts one byte of the first frame that passes, at an offset from the frame's start.
type damager struct {
	io.Writer
	offset int
	done   bool
}

func (d *damager) Write(p []byte) (int, error) {
	if start := bytes.IndexByte(p, 0xF5); start >= 0 && !d.done {
		p = bytes.Clone(p)
		p[start+d.offset] ^= 0xFF
		d.done = true
	}
	return d.Writer.Write(p)
}

func TestADamagedFrameFailsTheRunAndLoadsNothing(t *testing.T) {
	for _, small := range []bool{false, true} {
		for _, offset := range []int{0, 1, 9, 30} {
			r := newRig(t).mode(plan.Overwrite)
			source, dest := r.withSplits()
			source.small = small
			r.conn.Parallelism = 1
			r.programs["source"] = func(c *invocation) int {
				c.stdout = &damager{Writer: c.stdout, offset: offset}
				return source.program(c)
			}
			result := r.fails()
			assert.Regexp(t, "damaged|malformed", result.Error.Message)
			assert.NotEqual(t, protocol.ConfigError, result.Error.Kind)
			assert.Nil(t, dest.published)
		}
	}
}
