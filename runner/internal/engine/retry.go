package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/store"
)

const (
	maxAttempts = 100
	maxBackoff  = 5 * time.Minute
)

// retry makes attempts until one succeeds. An attempt that moved the state or
// completed a stream does not count against the retries.
//
// One stream's trouble is its own. A stream that retrying cannot help, or that
// has used up the retries, is given up, and the others go on without it.
func (j *job) retry(ctx context.Context) error {
	backoff := cmp.Or(j.Backoff, DefaultBackoff)
	stalled, wait := 0, backoff
	j.countAttempt()
	for {
		a := j.attempt(ctx)
		isOrdinary := j.options.kind() == "sync" && !j.options.DryRun
		if a.err == nil && ctx.Err() == nil && isOrdinary && j.mustReadAgain.Swap(false) {
			j.log.Info().Msg("a column has turned to text, so its earlier rows are read again for their spelling")
			continue
		}
		if a.err == nil || ctx.Err() != nil {
			j.settleRetryCause(a)
			return j.failures(a, split(a.err))
		}
		if a.progressed {
			stalled, wait = 0, backoff
		} else {
			stalled++
		}
		givenUpBefore := len(j.givenUp)
		causes := j.giveUp(a, split(a.err), protocol.ConfigError)
		mayRetry := j.conn.Retries > 0 && stalled <= j.conn.Retries && j.attempts < maxAttempts
		if !mayRetry || !slices.ContainsFunc(causes, retryable) {
			causes = j.giveUp(a, causes, protocol.SystemError)
			if len(j.givenUp) == givenUpBefore || !j.hasOthers(a) {
				return j.failures(a, causes)
			}
			j.log.Warn().Msgf("going on with the other streams: %v", a.err)
			stalled, wait = 0, backoff
			continue
		}
		j.log.Warn().Msgf("attempt %d failed, trying again in %s: %v", j.attempts, wait, a.err)
		cause := Describe(a.err, j.Masker)
		j.tally.update(func(r *Result) { r.RetryCause = cause })
		select {
		case <-ctx.Done():
			return j.failures(a, causes)
		case <-time.After(wait):
		}
		wait = min(3*wait, maxBackoff)
		j.countAttempt()
	}
}

// settleRetryCause leaves only a failure that the last attempt has not got over.
func (j *job) settleRetryCause(last attempt) {
	var cause *Problem
	switch {
	case len(j.givenUp) > 0:
		cause = Describe(j.failures(attempt{}, nil), j.Masker)
	case last.err != nil && !last.progressed:
		return
	}
	j.tally.update(func(r *Result) { r.RetryCause = cause })
}

func (j *job) countAttempt() {
	j.attempts++
	j.tally.update(func(r *Result) { r.Attempts = j.attempts })
}

func retryable(cause error) bool {
	return !errors.Is(cause, store.ErrBusy) && protocol.AsFailure(cause).Kind != protocol.ConfigError
}

// giveUp takes the streams that failed with the kind of error out of the job, and returns the other causes.
func (j *job) giveUp(a attempt, causes []error, kind protocol.FailureKind) (others []error) {
	for _, cause := range causes {
		failure, ok := errors.AsType[*connector.Error](cause)
		isOwn := ok && slices.Contains(j.planned, failure.Stream) && !slices.Contains(a.inseparable, failure.Stream)
		switch {
		case !isOwn || protocol.AsFailure(cause).Kind != kind:
			others = append(others, cause)
		case j.givenUp[failure.Stream] == nil:
			j.givenUp[failure.Stream] = cause
		}
	}
	return others
}

// hasOthers reports whether the attempt left a stream unfinished that has not been given up.
func (j *job) hasOthers(a attempt) bool {
	return slices.ContainsFunc(a.unfinished, func(id protocol.StreamID) bool { return j.givenUp[id] == nil })
}

// failures returns all that keeps the job from being a success, after its last attempt.
func (j *job) failures(last attempt, causes []error) error {
	for _, id := range state.SortedIDs(j.givenUp) {
		causes = append(causes, j.givenUp[id])
	}
	return errors.Join(append(causes, last.unavailable)...)
}
