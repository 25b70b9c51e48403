package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/adapt/airbyte"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/relay"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/work"
)

// A worker is one source and one destination. It loads the streams that are assigned
// to it, and then helps with the splits of the others'.
type worker struct {
	*job
	pre   *preflight
	index int
	loads []*state.Load
	// reader and writer start their connectors when they are first used.
	reader, writer *connector.Client

	queue *work.Queue
	// owners are the workers of the job that have an assignment.
	owners []int
	saver  *stateSaver
	// stagedSplits counts the splits that each of its streams had in the stage when it was left.
	stagedSplits map[protocol.StreamID]int
}

func (j *job) newWorker(p *preflight, index int, loads []*state.Load, queue *work.Queue, owners []int) *worker {
	return &worker{
		job:          j,
		pre:          p,
		index:        index,
		loads:        loads,
		reader:       p.source,
		writer:       p.dest,
		queue:        queue,
		owners:       owners,
		stagedSplits: map[protocol.StreamID]int{},
	}
}

func (w *worker) run(ctx context.Context) error {
	w.saver = newStateSaver(ctx, w.job, w.loads, w.startOf(w.loads), w.pre.Shared)
	whole, err := w.loadLargeStreams(ctx)
	// Workers in other processes outlast this attempt, so after a failure they wait for the next one.
	if err == nil || w.remote == nil {
		err = errors.Join(err, w.queue.Leave(context.WithoutCancel(ctx)))
	}
	if len(whole) > 0 {
		err = errors.Join(err, w.loadWhole(ctx, whole))
	}
	w.disconnect()
	if err == nil {
		w.help(ctx)
	}
	return err
}

// disconnect ends both connectors.
func (w *worker) disconnect() { closeAll(w.reader, w.writer) }

func anyIncremental(loads []*state.Load) bool {
	return slices.ContainsFunc(loads, func(l *state.Load) bool { return l.Mode.Incremental() })
}

// startOf returns where a read of the loads resumes.
func (w *worker) startOf(loads []*state.Load) state.Position {
	if anyIncremental(loads) || w.pre.request.MovesLog {
		return w.pre.Position
	}
	return state.Position{}
}

// loadWhole reads the streams with one read, and writes them with one write.
func (w *worker) loadWhole(ctx context.Context, loads []*state.Load) error {
	r := w.newRelay(loads...)
	var sourceErr, destErr error
	var starting sync.WaitGroup
	if !w.options.DryRun {
		if err := w.clear(ctx, loads); err != nil {
			return err
		}
		r.Saver = w.saver
		starting.Go(func() { r.Dest, destErr = w.writer.Write(ctx, w.destCatalog(loads...)) })
	}
	catalog := w.sourceCatalog(loads...)
	if confirms := w.confirms(loads); confirms != "" {
		w.askForFeedback(catalog.Lighter, confirms)
		r.Confirms, r.Finish = true, w.finishing
	}
	r.Source, sourceErr = w.reader.Read(ctx, catalog, w.startOf(loads).States())
	starting.Wait()
	if err := errors.Join(sourceErr, destErr); err != nil {
		return err
	}
	return r.Run(ctx)
}

// newRelay returns a relay of the loads that has no connectors yet.
func (w *worker) newRelay(loads ...*state.Load) *relay.Relay {
	r := &relay.Relay{HashKey: []byte(w.hashKey()), Frames: w.usesFrames(), IdleTimeout: w.conn.IdleTimeout, Warn: w.warn}
	if !w.source.Capabilities().Literal {
		r.SourceAdapter = airbyte.Source{}
	}
	if !w.dest.Spec.Has(protocol.FeatureStreamStatus) {
		r.DestAdapter = airbyte.Destination{}
	}
	for _, l := range loads {
		r.Streams = append(r.Streams, relay.Stream{Stream: l.Stream, Staged: l.Staged(), Replaces: l.Supersedes(), Frozen: l.Frozen, Counters: w.countersOf(l)})
	}
	return r
}

// countersOf returns where a stream's records are counted. Those of a stream that another
// process owns are not counted here, but there, from the results that this one hands in.
func (w *worker) countersOf(load *state.Load) *relay.Counters {
	if !w.owns(load.ID()) {
		return &relay.Counters{}
	}
	return &w.tally.stream(load.Stream).Counters
}

// clear empties the streams that are written by [state.ClearThenAdd].
func (w *worker) clear(ctx context.Context, loads []*state.Load) error {
	catalog := &protocol.ConfiguredCatalog{}
	for _, l := range loads {
		if l.Write == state.ClearThenAdd {
			catalog.Streams = append(catalog.Streams, w.withSyncID(l.ForClearing()))
		}
	}
	if len(catalog.Streams) == 0 {
		return nil
	}
	client := w.client(w.dest)
	defer client.Close()
	return client.WriteNothing(ctx, catalog)
}
