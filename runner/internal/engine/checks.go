package engine

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/state"
)

// One of Airbyte's connectors takes a start of its own to be checked, and reports no identity. A run that
// has loaded with the same config before puts that check off, and makes it only if its outcome leaves a doubt.

func checkCanWait(c *connector.Connector) bool { return c.Spec.Lighter == nil }

// checkUnproven checks those of the connectors that [identify] did not, unless the check is put off.
func (j *job) checkUnproven(ctx context.Context, p *preflight) error {
	r := p.request
	isOrdinary := j.attempts == 1 && j.options.kind() == "sync" && !j.options.DryRun
	j.checksPutOff = isOrdinary && r.State.HasLoaded(r.Source.Identity, r.Dest.Identity)
	if j.checksPutOff {
		return nil
	}
	return checkThoseThatWait(ctx, p.source, p.dest)
}

func checkThoseThatWait(ctx context.Context, clients ...*connector.Client) error {
	checks, ctx := errgroup.WithContext(ctx)
	for _, c := range clients {
		if checkCanWait(c.Connector) {
			checks.Go(func() error {
				_, err := c.Check(ctx)
				return err
			})
		}
	}
	return checks.Wait()
}

// checkAfterwards makes the checks that were put off, if the attempt failed or showed nothing. A check
// says best what is wrong, and some sources answer a bad password by skipping every stream.
func (j *job) checkAfterwards(ctx context.Context, a *attempt) {
	wasPutOff := j.checksPutOff
	j.checksPutOff = false
	if !wasPutOff || ctx.Err() != nil || a.err == nil && a.reachedSource {
		return
	}
	source, dest := j.client(j.source), j.client(j.dest)
	defer closeAll(source, dest)
	if err := checkThoseThatWait(ctx, source, dest); err != nil {
		a.err = err
	}
}

// reachedSource reports whether the source sent a record of one of the loads, or said that it is complete.
func (j *job) reachedSource(loads []*state.Load) bool {
	return slices.ContainsFunc(loads, func(l *state.Load) bool {
		tally := j.tally.stream(l.Stream)
		return tally.readInAttempt() > 0 || tally.SourceComplete.Load()
	})
}
