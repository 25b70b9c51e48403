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

// checkBeforeRemoving does not put the source's check off if rows that it fails to send would be removed.
func (j *job) checkBeforeRemoving(ctx context.Context, p *preflight) error {
	mayRemove := func(l *state.Load) bool { return l.Supersedes() || l.DetectDeletes && l.NeedsComparison() }
	if !j.checksPutOff || !slices.ContainsFunc(p.Loads, mayRemove) {
		return nil
	}
	err := checkThoseThatWait(ctx, p.source)
	j.checksPutOff = err == nil // the destination's still is
	return err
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
// says best what is wrong, and some sources answer a bad password with streams that are skipped, or complete and empty.
func (j *job) checkAfterwards(ctx context.Context, a *attempt) {
	wasPutOff := j.checksPutOff
	j.checksPutOff = false
	if !wasPutOff || ctx.Err() != nil || a.err == nil && a.reachedSource {
		return
	}
	clients := []*connector.Client{j.client(j.source)}
	if a.err != nil {
		clients = append(clients, j.client(j.dest))
	}
	defer closeAll(clients...)
	if err := checkThoseThatWait(ctx, clients...); err != nil {
		a.err = err
	}
}

// reachedSource reports whether the source sent a record of one of the loads.
func (j *job) reachedSource(loads []*state.Load) bool {
	return slices.ContainsFunc(loads, func(l *state.Load) bool {
		return j.tally.stream(l.Stream).readInAttempt() > 0
	})
}
