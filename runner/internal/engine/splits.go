package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/work"
)

// loadLargeStreams loads those of the worker's streams that the source divides into splits.
// It returns the others, which are still to be loaded even if there is an error.
func (w *worker) loadLargeStreams(ctx context.Context) (whole []*state.Load, err error) {
	if w.options.DryRun {
		return w.loads, nil
	}
	var failures []error
	for _, load := range w.loads {
		wasSplit, err := w.loadIfLarge(ctx, load)
		switch {
		case err != nil && (ctx.Err() != nil || !namesStream(err)):
			return nil, errors.Join(append(failures, err)...)
		case err != nil:
			failures = append(failures, err)
			w.disconnect() // which also ends its plan
		case !wasSplit:
			whole = append(whole, load)
		}
	}
	return whole, errors.Join(failures...)
}

func namesStream(err error) bool {
	failure, ok := errors.AsType[*connector.Error](err)
	return ok && failure.Stream.Name != ""
}

// loadIfLarge loads a stream in splits, or removes the stage that it no longer needs.
func (w *worker) loadIfLarge(ctx context.Context, load *state.Load) (wasSplit bool, err error) {
	earlier, hasStage := w.pre.stages[load.Dest]
	splittable, plan, err := w.planSplits(ctx, load)
	switch {
	case err != nil:
		return false, err
	case plan != nil:
		return true, w.newSplitLoad(splittable, plan).run(ctx, earlier)
	case hasStage && load.Read != state.Span:
		return false, w.dropStage(ctx, w.writer, load.Dest)
	}
	return false, nil
}

// planSplits returns the load as it is made in splits, and those. Both are nil if it is to be made whole.
func (w *worker) planSplits(ctx context.Context, load *state.Load) (*state.Load, *protocol.SplitPlan, error) {
	load = w.inSplits(load)
	if load == nil {
		return nil, nil, nil
	}
	request := protocol.Request{Command: protocol.CommandPlanSplits, Catalog: w.sourceCatalog(load), Workers: w.mostPerStream()}
	if earlier := w.pre.stages[load.Dest]; earlier.Signature == load.Signature() {
		request.Splits = earlier.Splits
	}
	reply, err := w.reader.Do(ctx, request)
	if err != nil || reply.Plan == nil || len(reply.Plan.Splits) == 0 {
		return nil, nil, err
	}
	return load, reply.Plan, nil
}

// inSplits returns the load as it would be made in splits, or nil if it must not be.
func (w *worker) inSplits(load *state.Load) *state.Load {
	found := w.pre.request.Found[load.Dest]
	switch {
	case found != nil && found.OneFile:
		return nil
	case !w.canSplit(), load.Mode.Incremental() && w.pre.sharesState:
		return nil
	case load.Splittable():
		return load
	}
	// By default a first incremental load is read whole. It then commits as it goes, and so
	// keeps its progress even on a table that is too busy for any split to stay unchanged.
	_, hasStage := w.pre.stages[load.Dest]
	if hasStage || w.conn.Parallelism > 1 && w.mostPerStream() > 1 {
		return load.AsReplacement()
	}
	return nil
}

// listStages asks the destination what earlier loads have left unpublished.
func (j *job) listStages(ctx context.Context, p *preflight) error {
	if !j.dest.Spec.Has(protocol.FeatureSplits) {
		return nil
	}
	reply, err := p.dest.Do(ctx, protocol.Request{Command: protocol.CommandStages, Connection: j.owner})
	p.stages = map[protocol.StreamID]protocol.Stage{}
	for _, stage := range reply.Stages {
		p.stages[stage.Stream] = stage
	}
	return err
}

// dropAbandonedStages removes the stages of streams that the connection no longer has.
func (j *job) dropAbandonedStages(ctx context.Context, p *preflight) error {
	if j.remote != nil && j.remote.Index > 0 {
		return nil
	}
	for _, dest := range state.SortedIDs(p.stages) {
		if slices.ContainsFunc(p.request.Plan.Streams, func(s *plan.Stream) bool { return s.Dest == dest }) {
			continue
		}
		if err := j.dropStage(ctx, p.dest, dest); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) dropStage(ctx context.Context, dest *connector.Client, stream protocol.StreamID) error {
	_, err := dest.Do(ctx, protocol.Request{Command: protocol.CommandDropStage, Connection: j.owner, Stage: &protocol.Stage{Stream: stream}})
	return err
}

// copySplit reads one split and adds it to the stage.
func (w *worker) copySplit(ctx context.Context, load *state.Load, task work.Task) (result work.Result, err error) {
	r := w.newRelay(load)
	read := protocol.Request{Command: protocol.CommandReadSplit, Catalog: w.sourceCatalog(load), Split: &task.Split, Snapshot: task.Snapshot}
	write := protocol.Request{Command: protocol.CommandWriteSplit, Catalog: w.destCatalog(load), Split: &task.Split, Stage: &task.Stage}
	var sourceErr, destErr error
	var starting sync.WaitGroup
	starting.Go(func() { r.Dest, destErr = w.writer.Start(ctx, write) })
	r.Source, sourceErr = w.reader.Start(ctx, read)
	starting.Wait()
	if err := errors.Join(sourceErr, destErr); err != nil {
		return result, err
	}
	result.Split, err = r.RunSplit(ctx)
	result.Bytes = r.Streams[0].Bytes.Load()
	return result, err
}

// mostFailuresToHelp is how often a worker may fail at others' splits before it stops taking any.
const mostFailuresToHelp = 3

// help reads splits that other workers offer, until they have no more. Nothing
// that goes wrong here fails the job, since a split's owner reads it if this worker does not.
func (w *worker) help(ctx context.Context) {
	if w.options.DryRun || w.mostPerStream() == 1 {
		return
	}
	defer w.disconnect()
	var failedRounds []string
	able := func(offered work.Load) bool {
		return w.loadFor(offered) != nil && !slices.Contains(failedRounds, offered.Stage.Round)
	}
	for len(failedRounds) < mostFailuresToHelp {
		task, err := w.queue.Take(ctx, w.owners, able)
		if task == nil || err != nil {
			return
		}
		var handedIn *work.Result
		result, err := w.copySplit(ctx, w.loadFor(task.Load), *task)
		if err == nil {
			handedIn = &result
		}
		if w.queue.Finish(context.WithoutCancel(ctx), task, handedIn) != nil || ctx.Err() != nil {
			return
		}
		if err != nil {
			w.log.Warn().Msgf("stream %s: worker %d leaves it to the others: %v", task.Stream, w.index+1, err)
			w.disconnect()
			failedRounds = append(failedRounds, task.Stage.Round)
		}
	}
}

// loadFor returns this process's own load of an offered stream, or nil if it has decided on another.
func (w *worker) loadFor(offered work.Load) *state.Load {
	load := w.pre.allLoads[offered.Stream]
	if load != nil && !load.Splittable() {
		load = load.AsReplacement()
	}
	if load == nil || load.Dest != offered.Stage.Stream || load.Signature() != offered.Stage.Signature {
		return nil
	}
	return load
}
