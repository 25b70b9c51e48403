package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/store"
)

const (
	// The wait after a failure doubles from firstBackoff to maxBackoff. An attached job that commits a record, or lasts that long, resets it.
	firstBackoff = time.Second
	maxBackoff   = 30 * time.Second
	// turnPoll is the time between two tries at a connection that another job has, or at a place among those that load.
	turnPoll = 500 * time.Millisecond
	// With no schedule, the time between two loads is restFactor times as long as the last took, within these bounds.
	minRest, maxRest = time.Minute, time.Hour
	restFactor       = 10
	// mostQuietFailures is how many attached jobs in a row fail soon, though the loads between them succeed, before that is announced.
	mostQuietFailures = 3
	// mostFruitlessLoads is how many loads in a row may fail for a cause that is not known to pass, and commit nothing of the log.
	mostFruitlessLoads = 5
	// maxAttached ends a job now and then, so that its warnings are sent and its log can be pruned.
	maxAttached = 24 * time.Hour
)

// A Follower keeps one connection attached to its source's change log. It takes turns between the jobs that [engine.Follow] describes.
type Follower struct {
	Connection *Connection
	// Options are those of every job. Their choices, but for the streams, hold only until the first load is through.
	Options engine.Options
	// Run runs one job.
	Run func(context.Context, engine.Options) *engine.Result
	// TakeTurn returns false if too many connections are loading. Otherwise release is called after a load of all streams.
	TakeTurn func() (release func(), ok bool)
	// Finished gets the result of each job, and Link returns its address for notifications.
	Finished func(*engine.Result)
	Link     func(*engine.Result) string
	// Loaded, if set, gets the result of each load that succeeds.
	Loaded func(*engine.Result)
	// Served says that a server runs the connection's schedule, and that another server may be following it.
	Served bool
	// MayLackLog says that [engine.ErrNoLog] is no failure, and is only returned.
	MayLackLog bool

	// last is the result that stands for all so far.
	last *engine.Result
	// hasLoaded says that a load of all streams has been through.
	hasLoaded bool
	// due is when the next one is. It is zero if none is needed.
	due time.Time
	// fresh has the streams outside the log that have been loaded since the last one began.
	fresh   []protocol.StreamID
	backoff time.Duration
	// failedAttaches counts the attached jobs in a row that have failed soon.
	failedAttaches int
	// fruitlessLoads counts towards [mostFruitlessLoads].
	fruitlessLoads int
	// trouble is the [troubleOf] the last result that was announced.
	trouble string
}

// Follow returns when ctx ends, a job is cancelled, or no stream can go on without help. It never gives up on a fault that is known to pass.
func (f *Follower) Follow(ctx context.Context) *engine.Result {
	f.last = notRun(f.Connection, store.Cancelled, "it was stopped before its turn")
	for ctx.Err() == nil {
		wait, goesOn := f.cycle(ctx)
		if !goesOn {
			break
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	return f.last
}

// cycle loads and then attaches. It returns how long to wait before the next.
func (f *Follower) cycle(ctx context.Context) (wait time.Duration, goesOn bool) {
	started := time.Now()
	load := f.load(ctx)
	switch {
	case load == nil:
		return turnPoll, true
	case ctx.Err() != nil || load.Status == store.Cancelled || load.Detached == engine.DetachedByCancel:
		return 0, false
	case !canAttach(load):
		if f.needsDecision(load) || f.isStuck() {
			return 0, false
		}
		return f.backOff(ctx), true
	}
	if f.Loaded != nil && load.Status == store.Succeeded {
		f.Loaded(load)
	}
	attached := f.run(ctx, &engine.Follow{Phase: engine.Attach, Fresh: f.fresh, Load: load, Until: f.attachedUntil(load)})
	switch {
	case attached == nil:
		return turnPoll, true
	case ctx.Err() != nil || attached.Detached == engine.DetachedByCancel:
		return 0, false
	case attached.Detached != "":
		f.backoff, f.failedAttaches = 0, 0
		f.announceNews(ctx, attached)
		return firstBackoff - time.Since(started), true
	case attached.Seconds > maxBackoff.Seconds():
		f.backoff, f.failedAttaches = 0, 0
	case attached.RecordsCommitted > 0:
		f.backoff = 0
	}
	// The next load tells a fault that lasts from one that has passed. But it cannot see one that only an attached job meets.
	f.failedAttaches++
	if f.failedAttaches >= mostQuietFailures {
		f.announce(ctx, attached)
	}
	f.announceNews(ctx, attached)
	return f.backOff(ctx), true
}

// load runs the job that comes before an attached one. It returns nil if that has to wait.
func (f *Follower) load(ctx context.Context) *engine.Result {
	follow := &engine.Follow{Phase: engine.CatchUp, Fresh: f.fresh}
	if !f.hasLoaded || !f.due.IsZero() && !time.Now().Before(f.due) {
		release, ok := f.TakeTurn()
		switch {
		case ok:
			defer release()
			follow = &engine.Follow{Phase: engine.LoadAll}
		case !f.hasLoaded:
			return nil
		default:
			f.due = time.Now().Add(minRest)
		}
	}
	r := f.run(ctx, follow)
	if r == nil {
		return nil
	}
	if canAttach(r) {
		f.noteLoaded(follow.Phase, r)
	}
	if isFruitless(r) {
		f.fruitlessLoads++
	} else {
		f.fruitlessLoads = 0
	}
	// While attached jobs keep failing, a load that succeeds does not show that all is well.
	isInDoubt := r.Status == store.Succeeded && f.failedAttaches >= mostQuietFailures && len(r.SchemaChanges) == 0
	if !isInDoubt && !f.isExcused(r) && (r.Status != store.Cancelled || !f.hasLoaded) {
		f.announce(ctx, r)
	}
	return r
}

// run returns nil if another job has the connection.
func (f *Follower) run(ctx context.Context, follow *engine.Follow) *engine.Result {
	options := f.Options
	options.Trigger, options.Follow = engine.TriggerFollow, follow
	if f.hasLoaded {
		options.Choices = state.Choices{Streams: options.Streams, MayMatchNothing: options.MayMatchNothing}
	}
	r := f.Run(ctx, options)
	if errors.Is(r.Err(), store.ErrBusy) && !f.isSecond(r) {
		return nil
	}
	// Being stopped is how following ends, and takes nothing from what is loaded.
	if r.Status != store.Cancelled || !f.hasLoaded {
		f.last = r
	}
	if !f.isExcused(r) {
		f.Finished(r)
	}
	return r
}

func (f *Follower) isExcused(r *engine.Result) bool {
	return f.MayLackLog && errors.Is(r.Err(), engine.ErrNoLog)
}

// isSecond reports whether the user has started to follow what is followed already.
func (f *Follower) isSecond(r *engine.Result) bool {
	return !f.Served && !f.hasLoaded && errors.Is(r.Err(), engine.ErrFollowed)
}

func canAttach(load *engine.Result) bool {
	return slices.ContainsFunc(load.Streams, func(s engine.StreamResult) bool { return s.Logged && s.Status == engine.StreamComplete })
}

func (f *Follower) needsDecision(load *engine.Result) bool {
	if load.Err() == nil {
		return false
	}
	failure := protocol.AsFailure(load.Err())
	mayBeOutage := failure.MayPass && f.hasLoaded
	return f.isSecond(load) || failure.Kind == protocol.ConfigError && !mayBeOutage
}

func isFruitless(load *engine.Result) bool {
	hasCommitted := func(s engine.StreamResult) bool { return s.Logged && s.RecordsCommitted > 0 }
	return load.Error != nil && load.Error.Kind == protocol.SystemError && !canAttach(load) && !slices.ContainsFunc(load.Streams, hasCommitted)
}

// isStuck reports whether a command is to end with a failure that keeps coming back. A server shows it, and keeps trying.
func (f *Follower) isStuck() bool { return !f.Served && f.fruitlessLoads >= mostFruitlessLoads }

func (f *Follower) backOff(ctx context.Context) time.Duration {
	f.backoff = min(max(2*f.backoff, firstBackoff), maxBackoff)
	zerolog.Ctx(ctx).Info().Msgf("connection %s is not attached to its log; trying again in %s", f.Connection.Name, f.backoff)
	return f.backoff
}

// noteLoaded works out when the streams outside the log, and the hooks, are due again.
func (f *Follower) noteLoaded(phase engine.FollowPhase, r *engine.Result) {
	if phase == engine.LoadAll {
		f.hasLoaded, f.fresh, f.due = true, nil, time.Time{}
	}
	for _, s := range r.Streams {
		if !s.Logged && s.Status == engine.StreamComplete {
			f.fresh = append(f.fresh, s.ID())
		}
	}
	c := f.Connection
	switch {
	case !f.due.IsZero(), c.Schedule != "" && f.Served:
	case c.Schedule != "":
		schedule, _ := ParseSchedule(c.Schedule, c.Timezone) // checked when it was read
		f.due = schedule.Next(time.Now())
	case len(f.fresh) > 0 || len(c.Hooks) > 0 || len(c.After) > 0:
		f.due = time.Now().Add(restAfter(r))
	}
}

func restAfter(load *engine.Result) time.Duration {
	took := time.Duration(load.Seconds * float64(time.Second))
	return min(max(restFactor*took, minRest), maxRest)
}

// attachedUntil returns when the next load is due, which also tries again the streams that have failed,
// and finds the rows that the log cannot show.
func (f *Follower) attachedUntil(load *engine.Result) time.Time {
	limit := maxAttached
	needsComparing := func(s engine.StreamResult) bool { return s.Logged && s.Compared }
	if load.Status != store.Succeeded || slices.ContainsFunc(load.Streams, needsComparing) {
		limit = restAfter(load)
	}
	if !f.due.IsZero() {
		limit = min(limit, time.Until(f.due))
	}
	return time.Now().Add(limit)
}

// announce sends a result's notifications, unless it has only the trouble that was sent last.
func (f *Follower) announce(ctx context.Context, r *engine.Result) {
	trouble := troubleOf(r)
	if trouble == "" || trouble != f.trouble || len(r.SchemaChanges) > 0 {
		f.Connection.Announce(ctx, r, f.Link(r))
	}
	f.trouble = trouble
}

// announceNews is for an attached job, whose end is no event in itself.
func (f *Follower) announceNews(ctx context.Context, r *engine.Result) {
	hasWarnings := r.Status == store.Succeeded && len(r.Warnings) > 0
	if hasWarnings || r.RecordsFlagged > 0 || len(r.SchemaChanges) > 0 {
		f.Connection.Announce(ctx, r, f.Link(r))
	}
}

// troubleOf tells one failure from another, whatever their words. It is empty for a success.
func troubleOf(r *engine.Result) string {
	if r.Error == nil {
		return ""
	}
	var failed []string
	for _, s := range r.Streams {
		if s.Status == engine.StreamFailed {
			failed = append(failed, s.ID().String())
		}
	}
	slices.Sort(failed)
	return fmt.Sprint(r.Error.Kind == protocol.ConfigError, failed, r.FailedHook)
}
