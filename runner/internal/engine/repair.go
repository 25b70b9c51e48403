package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/verify"
)

// Repair is [Engine.Verify] as a job, which also mends the rows that are wrong. It then
// compares those streams again, so that its verdict is on the copy as it is now.
func (e *Engine) Repair(ctx context.Context, conn Connection, options Options) *Verification {
	options.Choices = state.Choices{Only: orAll(options.Only), Repair: true, MostRemoved: options.MostRemoved}
	j, jobCtx := e.newJob(ctx, conn, options)
	defer j.cancel(nil)
	var streams []StreamVerification
	status, err := j.monitored(jobCtx, func(ctx context.Context) (err error) {
		streams, err = j.repair(ctx)
		return err
	})
	j.finish(context.WithoutCancel(ctx), status, err)

	options.Only = nil
	for _, s := range streams {
		if s.Repaired != nil {
			options.Only = append(options.Only, s.ID().Pattern())
		}
	}
	if options.Only == nil || ctx.Err() != nil {
		return j.verification(streams, err)
	}
	after := e.Verify(ctx, conn, options)
	for _, now := range after.Streams {
		if i := slices.IndexFunc(streams, func(s StreamVerification) bool { return s.ID() == now.ID() }); i >= 0 {
			now.Repaired = streams[i].Repaired
			streams[i] = now
		}
	}
	v := j.verification(streams, err)
	if after.Error != nil {
		v.Status, v.Error = NotCompared, v.Error.with(after.Error)
	}
	return v
}

func (j *job) repair(ctx context.Context) ([]StreamVerification, error) {
	if err := j.claim(ctx); err != nil {
		return nil, err
	}
	p, err := j.preflightToCompare(ctx, j.options.Choices)
	if err != nil {
		return nil, err
	}
	streams, toLoad, err := j.mendAll(ctx, p, wholeRows)
	p.close()
	err = errors.Join(err, p.unavailable)
	if len(toLoad) > 0 && ctx.Err() == nil {
		j.options.Only = toLoad
		err = errors.Join(err, j.retry(ctx))
	}
	for i := range streams {
		if j.loaded[streams[i].ID()] {
			streams[i].Repaired = new(streams[i].Counts)
		}
	}
	if err == nil && slices.ContainsFunc(streams, func(s StreamVerification) bool { return s.Repaired != nil }) {
		err = j.runHooks(ctx)
	}
	return streams, err
}

// mendAll compares the streams, and mends the wrong rows. It also returns patterns of those that only a whole load can mend.
func (j *job) mendAll(ctx context.Context, p *preflight, extent extent) (streams []StreamVerification, toLoad []string, err error) {
	var failures []error
	err = j.compareLoads(ctx, p, extent, func(load *state.Load, s StreamVerification) {
		cannotUpsert := !load.Mode.Incremental() && s.RepeatsKeys
		switch {
		case s.Status == NotCompared:
			failures = append(failures, s.Err)
		case s.Status == Equal:
		case j.removesTooMuch(&s): // it stays different, with its new counts
			j.warn("stream %s was not repaired, since it now has more extra rows than were shown", s.ID())
		case load.Mend == state.MendByLoad || cannotUpsert:
			toLoad = append(toLoad, load.ID().Pattern())
		case s.Mends != nil:
			if err := j.mend(ctx, load, s.Mends); err != nil {
				failures = append(failures, err)
			} else {
				s.Repaired = new(s.Counts)
			}
		}
		streams = append(streams, s)
	})
	return streams, toLoad, errors.Join(append(failures, err)...)
}

func (j *job) removesTooMuch(s *StreamVerification) bool {
	most := j.options.MostRemoved
	return most != nil && !s.KeepsExtra && s.Extra > most[s.ID().Pattern()]
}

func (j *job) mend(ctx context.Context, load *state.Load, mends *verify.Mends) error {
	j.tally.setActivity(func() string { return fmt.Sprintf("mending stream %s", load.ID()) })
	client := j.client(j.dest)
	defer client.Close()
	err := client.WriteRecords(ctx, &protocol.ConfiguredCatalog{
		Streams: []protocol.ConfiguredStream{load.ForMending()},
		Lighter: &protocol.CatalogOptions{Connection: j.owner},
	}, mends.Records)
	if failure, ok := errors.AsType[*connector.Error](err); ok {
		failure.Stream = load.ID()
	}
	if err != nil {
		return err
	}
	tally := j.tally.stream(load.Stream)
	tally.Read.Add(mends.Rows)
	tally.Committed.Add(mends.Rows)
	tally.deleted.Add(mends.Deletes)
	return nil
}

// compareKeys mends the streams that detect deletes or admitted rows, once an attempt has loaded them.
// A key that only the source has is mended for both: it may be that of a row which was deleted and has come back as it was.
func (j *job) compareKeys(ctx context.Context, a *attempt, workers []*worker) {
	var ids []protocol.StreamID
	choices := state.Choices{Repair: true}
	for _, w := range workers {
		for _, load := range w.loads {
			if load.NeedsComparison() && w.saver.progress[load.ID()] == completed {
				ids = append(ids, load.ID())
				choices.Only = append(choices.Only, load.ID().Pattern())
			}
		}
	}
	if len(ids) == 0 || j.options.DryRun || ctx.Err() != nil {
		return
	}
	p, err := j.preflightToCompare(ctx, choices)
	if err == nil {
		_, _, err = j.mendAll(ctx, p, keysOnly)
		p.close()
		if len(p.Stopped) > 0 {
			a.unavailable = errors.Join(a.unavailable, stoppedStreams{p.Stopped})
		}
	}
	if err != nil {
		a.err = errors.Join(a.err, err)
		a.unfinished = append(a.unfinished, ids...)
	}
}
