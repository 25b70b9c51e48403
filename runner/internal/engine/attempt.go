package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/adapt/airbyte"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// An attempt is how one try at all that is left went.
type attempt struct {
	// err is what failed, and unavailable why some streams were not tried.
	err, unavailable error
	// progressed says that a state moved, a stage grew, or a stream was loaded for the first time in this job.
	progressed bool
	// reachedSource says that the source showed that it could read.
	reachedSource bool
	// unfinished names the streams that may have more to load.
	unfinished []protocol.StreamID
	// inseparable names those that must not be left out while the others go on.
	inseparable []protocol.StreamID
}

// attempt tries once to sync all that is left, from the last checkpoint.
func (j *job) attempt(ctx context.Context) attempt {
	a := j.loadAll(ctx)
	j.checkAfterwards(ctx, &a)
	return a
}

func (j *job) loadAll(ctx context.Context) attempt {
	p, err := j.preflight(ctx, j.options.Choices)
	if err != nil {
		return attempt{err: err, unfinished: j.planned}
	}
	defer p.close()
	a := attempt{unavailable: p.unavailable}
	j.announce(p)
	a.err = j.begin(ctx, p)
	if a.err != nil {
		return a
	}

	workers := j.workers(ctx, p)
	errs := make([]error, len(workers))
	var running sync.WaitGroup
	for i, w := range workers {
		running.Go(func() { errs[i] = w.run(ctx) })
	}
	running.Wait()
	a.err = errors.Join(append(errs, j.finishCommits(ctx, p))...)
	for _, w := range workers {
		a.progressed = a.progressed || w.saver.moved
		for _, load := range w.loads {
			j.account(&a, w, load)
		}
	}
	a.reachedSource = j.reachedSource(p.Loads)
	j.compareKeys(ctx, &a, workers)
	return a
}

// account adds what became of one load to the attempt and the job.
func (j *job) account(a *attempt, w *worker, load *state.Load) {
	id := load.ID()
	tally := j.tally.stream(load.Stream)
	switch {
	case w.saver.progress[id] == completed:
		a.progressed = a.progressed || !j.loaded[id]
		j.loaded[id] = true
		j.reportSize(load)
	case load.Staged() || !tally.caughtUp():
		a.unfinished = append(a.unfinished, id)
	}
	if w.stagedSplits[id] > j.mostStaged[id] {
		j.mostStaged[id] = w.stagedSplits[id]
		a.progressed = true
	}
	if w.pre.request.MovesLog && load.Mode.Incremental() {
		a.inseparable = append(a.inseparable, id)
	}
}

// maxAnnounced is the most streams whose mode is shown one by one; the rest are in the summary.
const maxAnnounced = 20

// announce starts each stream's figures, and reports what has changed since the last run.
func (j *job) announce(p *preflight) {
	for _, stream := range p.request.Plan.Streams {
		isStopped := slices.ContainsFunc(p.Stopped, func(q *state.Question) bool { return q.Stream == stream.ID() })
		if isStopped {
			j.tally.stream(stream)
		}
	}
	for i, load := range p.Loads {
		j.tally.startLoad(load.Stream)
		if !j.announced && load.Chosen && load.New && i < maxAnnounced {
			j.log.Info().Msgf("stream %s: %s", load.ID(), explainMode(load.Stream))
		}
		j.reportTypes(load)
		for _, change := range load.Changes {
			text := "stream " + load.ID().String() + ": " + change.Text
			if change.AtSource {
				j.notices.noteReported(load.Dest, change.Column)
				j.schemaChange(text)
			} else if !j.announced {
				j.log.Info().Msg(text)
			}
		}
	}
	if !j.announced && j.options.Backfill == nil {
		j.reportStreams(p.New, p.Dropped)
	}
	j.announced = true
}

func explainMode(s *plan.Stream) string {
	switch s.Mode {
	case plan.Upsert:
		if s.FollowsLog() {
			return "auto chose upsert, since it has a change log and a key"
		}
		return "auto chose upsert, since it has a cursor and a key"
	case plan.Append:
		if len(s.Key) == 0 {
			return "auto chose append, since it can be read incrementally and has no key"
		}
		return "auto chose append, since it has a cursor, and the destination is not known to upsert"
	default:
		return "auto chose overwrite, since it has no cursor"
	}
}

// begin saves what must outlive even an attempt that loads nothing.
func (j *job) begin(ctx context.Context, p *preflight) error {
	if j.options.DryRun {
		if p.request.MovesLog {
			return airbyte.CannotPreview(j.source)
		}
		return nil
	}
	if len(p.Loads) == 0 {
		return nil
	}
	if err := j.saveDefinition(ctx, j.conn); err != nil {
		return err
	}
	if err := j.dropAbandonedStages(ctx, p); err != nil {
		return err
	}
	var entries []store.Entry
	stored := p.request.State.Stored
	save := func(id protocol.StreamID, record state.Record) {
		entries = append(entries, store.Entry{Stream: id, State: stored[id].State, LoadRecord: record.Encode()})
	}
	for _, load := range p.Loads {
		if record, changed := load.Begun(stored[load.ID()].Record); changed {
			save(load.ID(), record)
		}
	}
	for _, id := range p.Dropped {
		if record := stored[id].Record; record.Loaded() && j.options.Backfill == nil {
			record.Dropped = true
			save(id, record)
		}
	}
	// With its link saved, even a first run that fails can be released.
	shared := stored[state.Shared].Record
	if shared.Link == "" && slices.ContainsFunc(p.Loads, (*state.Load).SharesState) {
		shared.Link = p.Shared.Link
		save(state.Shared, shared)
	}
	if len(entries) == 0 {
		return nil
	}
	return j.Store.SaveEntries(ctx, j.conn.Name, entries)
}
