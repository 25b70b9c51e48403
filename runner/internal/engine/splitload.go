package engine

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/work"
)

// A splitLoad is one stream on its way through a stage, as its owner sees it.
//
// What is published must be one state of the stream: the one that the source fixed for the
// plan. So a split counts as staged only if it was read in that state, or is shown to be the same there.
type splitLoad struct {
	*worker
	load    *state.Load
	plan    *protocol.SplitPlan
	figures *streamTally
	// stage is the current round, with no splits.
	stage protocol.Stage
	// staged has the splits that count, by their ranges.
	staged map[string]protocol.Split
}

func (w *worker) newSplitLoad(load *state.Load, plan *protocol.SplitPlan) *splitLoad {
	return &splitLoad{
		worker:  w,
		load:    load,
		plan:    plan,
		figures: w.tally.stream(load.Stream),
		stage:   protocol.Stage{Stream: load.Dest, Signature: load.Signature()},
		staged:  map[string]protocol.Split{},
	}
}

// run loads the stream. earlier is the stage that a load which was cut has left, or zero.
func (l *splitLoad) run(ctx context.Context, earlier protocol.Stage) error {
	defer func() { l.stagedSplits[l.load.ID()] = len(l.staged) }()
	l.figures.Started.Store(true)
	if err := l.keepUnchanged(ctx, earlier); err != nil {
		return err
	}
	if err := l.openStage(ctx); err != nil {
		return err
	}
	l.announce(earlier)
	if err := l.share(ctx); err != nil {
		return err
	}
	if err := l.readMissing(ctx); err != nil {
		return err
	}
	// A snapshot that is still open would keep a destination in the same database from swapping its table.
	if _, err := l.reader.Do(ctx, protocol.Request{Command: protocol.CommandEndSplits}); err != nil {
		return err
	}
	l.figures.SourceComplete.Store(true)
	return l.publish(ctx)
}

func (l *splitLoad) keepUnchanged(ctx context.Context, earlier protocol.Stage) error {
	if earlier.Signature != l.stage.Signature {
		return nil
	}
	for _, split := range earlier.Splits {
		isPlanned := slices.ContainsFunc(l.plan.Splits, func(planned protocol.Split) bool { return bytes.Equal(planned.Range, split.Range) })
		if !isPlanned {
			continue
		}
		if err := l.keepIfUnchanged(ctx, split); err != nil {
			return err
		}
	}
	return nil
}

// keepIfUnchanged counts a split that was read in some other state of the stream, if it is the same in the plan's.
func (l *splitLoad) keepIfUnchanged(ctx context.Context, split protocol.Split) error {
	request := protocol.Request{Command: protocol.CommandSplitVersion, Catalog: l.sourceCatalog(l.load), Split: &protocol.Split{Range: split.Range}}
	reply, err := l.reader.Do(ctx, request)
	if err == nil && reply.Split != nil && reply.Split.Version == split.Version {
		l.keep(split)
	}
	return err
}

func (l *splitLoad) keep(split protocol.Split) { l.staged[string(split.Range)] = split }

// stagedInOrder returns the splits that count, in the plan's order.
func (l *splitLoad) stagedInOrder() []protocol.Split {
	var splits []protocol.Split
	for _, planned := range l.plan.Splits {
		if split, found := l.staged[string(planned.Range)]; found {
			splits = append(splits, split)
		}
	}
	return splits
}

// missing returns the splits that are still to be read, with ids that the stage does not have.
func (l *splitLoad) missing() []protocol.Split {
	var lastID int
	for _, split := range l.staged {
		lastID = max(lastID, split.ID)
	}
	var splits []protocol.Split
	for _, planned := range l.plan.Splits {
		if _, found := l.staged[string(planned.Range)]; !found {
			lastID++
			splits = append(splits, protocol.Split{ID: lastID, Range: planned.Range})
		}
	}
	return splits
}

// askDestination sends a request about the stage, with the splits that count.
func (l *splitLoad) askDestination(ctx context.Context, request protocol.Request) (protocol.Reply, error) {
	stage := l.stage
	stage.Splits = l.stagedInOrder()
	request.Catalog, request.Stage = l.destCatalog(l.load), &stage
	reply, err := l.writer.Do(ctx, request)
	if failure, ok := errors.AsType[*connector.Error](err); ok && failure.Stream == l.load.Dest {
		failure.Stream = l.load.ID()
	}
	return reply, err
}

// openStage starts a new round, in which the stage has no rows but those of the splits that count.
func (l *splitLoad) openStage(ctx context.Context) error {
	reply, err := l.askDestination(ctx, protocol.Request{Command: protocol.CommandOpenStage})
	if err != nil {
		return err
	}
	if len(reply.Stages) != 1 {
		return l.dest.Fail(&protocol.Failure{Kind: protocol.SystemError, Message: "did not return the stage that it was to open"})
	}
	opened := reply.Stages[0]
	l.stage.Round = opened.Round
	maps.DeleteFunc(l.staged, func(_ string, split protocol.Split) bool {
		return !slices.ContainsFunc(opened.Splits, func(kept protocol.Split) bool { return kept.ID == split.ID })
	})
	return nil
}

func (l *splitLoad) announce(earlier protocol.Stage) {
	kept, _ := totals(l.stagedInOrder())
	if l.plan.Rows > kept {
		l.figures.Estimate.Store(l.figures.Read.Load() + l.plan.Rows - kept)
	}
	if len(earlier.Splits) > 0 {
		l.log.Info().Msgf("stream %s: resuming an interrupted load: %d of its %s %s unchanged, so %s %s not read again",
			l.load.ID(), len(l.staged), plural.Count(len(earlier.Splits), "staged split"), plural.Word(len(l.staged), "is", "are"),
			plural.Count(kept, "row"), plural.Word(kept, "is", "are"))
	}
	if workers := l.workersFor(l.plan); workers > 1 {
		l.log.Info().Msgf("stream %s: %d workers share its %d splits", l.load.ID(), workers, len(l.plan.Splits))
	}
}

func totals(splits []protocol.Split) (rows, flagged int64) {
	for _, split := range splits {
		rows += split.Rows
		flagged += split.Flagged
	}
	return rows, flagged
}

func (l *splitLoad) offered() work.Load {
	return work.Load{Stream: l.load.ID(), Stage: l.stage, Snapshot: l.plan.Snapshot, Workers: l.workersFor(l.plan)}
}

// share offers the missing splits, and reads those that no other worker takes.
func (l *splitLoad) share(ctx context.Context) error {
	if err := l.queue.Offer(ctx, l.offered(), l.missing()); err != nil {
		return err
	}
	defer func() { _ = l.queue.Withdraw(context.WithoutCancel(ctx)) }() // leaving does it too
	for {
		step, err := l.queue.Next(ctx)
		switch {
		case err != nil:
		case step.Accept != nil:
			err = l.accept(ctx, *step.Accept)
		case step.Read != nil:
			err = l.read(ctx, *step.Read)
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (l *splitLoad) read(ctx context.Context, split protocol.Split) error {
	result, err := l.copySplit(ctx, l.load, work.Task{Load: l.offered(), Split: split})
	if err == nil {
		l.keep(result.Split)
	}
	return err
}

// accept takes the result of another worker.
func (l *splitLoad) accept(ctx context.Context, result work.Result) error {
	if l.remote != nil {
		l.figures.Read.Add(result.Split.Rows)
		l.figures.Bytes.Add(result.Bytes)
	}
	if l.plan.Snapshot == "" {
		return l.keepIfUnchanged(ctx, result.Split)
	}
	l.keep(result.Split)
	return nil
}

// readMissing reads the splits that other workers did not finish, or read in another state of the stream.
func (l *splitLoad) readMissing(ctx context.Context) error {
	if len(l.staged) == len(l.plan.Splits) {
		return nil
	}
	if err := l.openStage(ctx); err != nil {
		return err
	}
	missing := l.missing()
	l.log.Info().Msgf("stream %s: %d of its splits are read again, since they had changed or their worker failed", l.load.ID(), len(missing))
	for _, split := range missing {
		if err := l.read(ctx, split); err != nil {
			return err
		}
	}
	return nil
}

func (l *splitLoad) publish(ctx context.Context) error {
	rows, flagged := totals(l.stagedInOrder())
	l.figures.stagedRows = &rows
	l.log.Info().Msgf("stream %s: publishing %s", l.load.ID(), plural.Count(rows, "row"))
	if _, err := l.askDestination(ctx, protocol.Request{Command: protocol.CommandPublish, State: l.plan.State}); err != nil {
		return err
	}
	l.figures.Committed.Add(rows)
	l.figures.Flagged.Add(flagged)
	return l.saver.published(l.load, l.plan.State)
}
