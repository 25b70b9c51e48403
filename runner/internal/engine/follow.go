package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/state"
)

// A connection that is followed takes turns between two kinds of job. A load is an ordinary run, with its retries.
// The job after it stays attached to the change log, and ends as soon as anything else is needed, or anything fails.

// Follow makes a run one of those jobs.
type Follow struct {
	Phase FollowPhase
	// Fresh names the streams outside the log that need no load yet.
	Fresh []protocol.StreamID
	// Load is, for [Attach], the result of the job before. The streams that it did not complete are left out.
	Load *Result
	// Until is when an attached job ends at the latest.
	Until time.Time
}

// A FollowPhase is what a job does for a connection that is followed.
type FollowPhase string

// The phases.
const (
	// LoadAll loads every stream, and runs the hooks.
	LoadAll FollowPhase = "load all"
	// CatchUp loads all but the fresh streams, and runs no hooks.
	CatchUp FollowPhase = "catch up"
	// Attach stays attached to the log.
	Attach FollowPhase = "attach"
)

// TriggerFollow is the trigger of all these jobs, and KindFollow the kind of one that is attached.
const (
	TriggerFollow = "follow"
	KindFollow    = "follow"
)

// A Detachment says why an attached job ended, unless a failure ended it.
type Detachment string

// The reasons.
const (
	// DetachedToStop: its context ended.
	DetachedToStop Detachment = "stopped"
	// DetachedByCancel: somebody cancelled the job. The result of a load may have it too.
	DetachedByCancel Detachment = "cancelled"
	// DetachedForOther: another command wants the connection.
	DetachedForOther Detachment = "handed over"
	// DetachedToLoad: a table is new or has changed, or a load is due.
	DetachedToLoad Detachment = "load due"
)

// ErrNoLog is the cause of the refusal to follow a connection that has no change log.
var ErrNoLog = errors.New("it has no change log to follow")

const (
	// stopPatience is how long a job of a followed connection may go on once its context has ended.
	stopPatience = 5 * time.Second
	// lagGrace is how old a report of the lag may be before its age is added.
	lagGrace = 2 * time.Second
)

// The least times between two commits of an attached job.
const (
	quickCommits = 250 * time.Millisecond
	// thirdPartyCommits is for a destination whose commits have an unknown cost.
	thirdPartyCommits = 5 * time.Second
	costlyCommits     = 30 * time.Second
)

func (o *Options) isIn(phase FollowPhase) bool { return o.Follow != nil && o.Follow.Phase == phase }

// runFollowed is [Engine.Run] for a job of a followed connection, which the end of ctx asks to finish.
func (e *Engine) runFollowed(outer context.Context, conn Connection, options Options) *Result {
	if options.isIn(Attach) {
		conn.Timeout = 0
	}
	j, ctx := e.newJob(context.WithoutCancel(outer), conn, options)
	defer j.cancel(nil)
	defer context.AfterFunc(outer, func() {
		j.detach(DetachedToStop)
		select {
		case <-ctx.Done():
		case <-time.After(stopPatience):
			j.cancel(context.Cause(outer))
		}
	})()
	work := j.run
	if options.isIn(Attach) {
		work = j.attach
	}
	status, err := j.monitored(ctx, work)
	ctx = context.WithoutCancel(ctx)
	result := j.finish(ctx, status, err)
	// A request that came too late for this job still ends the following.
	if requested, _ := j.Store.CancelRequested(ctx, result.JobID); requested {
		result.Detached = DetachedByCancel
	}
	return result
}

// attach makes one attempt. After a failure it is for a load to find out what is wrong, and which streams can go on.
func (j *job) attach(ctx context.Context) error {
	if err := j.claim(ctx); err != nil {
		return err
	}
	j.leaveOutFailed(j.options.Follow.Load)
	defer time.AfterFunc(time.Until(j.options.Follow.Until), func() { j.detach(DetachedToLoad) }).Stop()
	j.countAttempt()
	a := j.attempt(ctx)
	if a.err == nil {
		j.detach(DetachedToLoad)
	}
	return j.failures(a, split(a.err))
}

func (j *job) leaveOutFailed(load *Result) {
	for _, s := range load.Streams {
		if s.Status == StreamComplete {
			continue
		}
		failure := protocol.Configf("stream %s is left out until a load of it succeeds", s.ID()).
			WithHint("`runner jobs show %d` says why it failed", load.JobID)
		j.givenUp[s.ID()] = failure
		j.warn("%s", failure.Message)
	}
}

// detach asks the source of an attached job to finish. The first reason is the one that counts.
func (j *job) detach(why Detachment) {
	if !j.options.isIn(Attach) {
		return
	}
	j.detaching.Do(func() {
		j.tally.update(func(r *Result) { r.Detached = why })
		close(j.finishing)
	})
}

// cancelOnRequest lets an attached job commit what it has read.
func (j *job) cancelOnRequest() {
	if !j.options.isIn(Attach) {
		j.cancel(errCancelRequested)
		return
	}
	j.cancelling.Do(func() {
		j.detach(DetachedByCancel)
		time.AfterFunc(stopPatience, func() { j.cancel(errCancelRequested) })
	})
}

// checkHasLog refuses to follow before anything is loaded. A source that has no streams yet may get some.
func (j *job) checkHasLog(_ context.Context, p *preflight) error {
	if j.options.Follow == nil {
		return nil
	}
	refusal := &protocol.Failure{Kind: protocol.ConfigError, Code: protocol.CodeCannotFollow, Message: "connection " + j.conn.Name + " cannot be followed", Err: ErrNoLog}
	if !j.source.Spec.Has(protocol.FeatureFollow) {
		return refusal.WithHint("%s does not declare that it can follow one. Run the connection without following, on a schedule if need be", j.source)
	}
	streams := p.request.Plan.Streams
	for _, s := range streams {
		if s.SharesState() && p.request.Includes(s.ID()) {
			return nil
		}
	}
	if len(streams) == 0 {
		return nil
	}
	return refusal.WithHint(`set "replication" to "cdc" in the source's config, and select a table that it can capture, in an incremental mode; ` +
		"`runner plan` shows the streams. Or run the connection without following")
}

// skips reports whether the job's phase leaves a stream to another job.
func (j *job) skips(load *state.Load) bool {
	if load.SharesState() {
		return false
	}
	return j.options.isIn(Attach) || j.options.isIn(CatchUp) && slices.Contains(j.options.Follow.Fresh, load.ID())
}

// detachIfOvertaken ends an attached job whose preflight finds what has come up since the load: a stream
// that has stopped, or a new one outside the log. Only the end of a load reports the one, and loads the other.
func (j *job) detachIfOvertaken(_ context.Context, p *preflight) error {
	if !j.options.isIn(Attach) {
		return nil
	}
	follow := j.options.Follow
	isOvertaken := p.unavailable != nil && follow.Load.Error == nil
	for id, load := range p.allLoads {
		isOvertaken = isOvertaken || j.skips(load) && !slices.Contains(follow.Fresh, id)
	}
	if isOvertaken {
		j.detach(DetachedToLoad)
	}
	return nil
}

// noteNewStream ends an attached job if the connection selects the stream.
func (j *job) noteNewStream(id protocol.StreamID) {
	named, implied := j.conn.Streams.Wanted([]protocol.StreamID{id})
	if len(named)+len(implied) > 0 && j.options.Includes(id) {
		j.log.Info().Msgf("the source has a new stream, %s", id)
		j.detach(DetachedToLoad)
	}
}

// confirms returns how the source of the loads hears of what is safe. While a stream is staged, no shared state is.
func (w *worker) confirms(loads []*state.Load) protocol.Confirms {
	isStaged := func(l *state.Load) bool { return l.Mode.Incremental() && l.Staged() }
	switch {
	case !w.source.Spec.Has(protocol.FeatureFollow), w.options.DryRun, w.options.Backfill != nil:
		return ""
	case !slices.ContainsFunc(loads, (*state.Load).SharesState), slices.ContainsFunc(loads, isStaged):
		return ""
	case w.dest.Capabilities().Literal && !w.writesOneFile():
		return protocol.ConfirmsPromptly
	}
	return protocol.ConfirmsEventually
}

// writesOneFile reports whether the destination is one file or a pipe. A file is committed only when the input ends.
func (w *worker) writesOneFile() bool {
	for _, found := range w.pre.request.Found {
		if found.OneFile {
			return true
		}
	}
	return false
}

// askForFeedback tells the source's catalog what it will hear during the read, and whether to stay attached.
func (w *worker) askForFeedback(options *protocol.CatalogOptions, confirms protocol.Confirms) {
	options.Confirms = confirms
	if !w.options.isIn(Attach) {
		return
	}
	interval := quickCommits
	switch {
	case w.writesOneFile(): // which no checkpoint adds a part to
	case w.dest.Spec.Has(protocol.FeatureCostlyCommits):
		interval = costlyCommits
	case confirms == protocol.ConfirmsEventually:
		interval = thirdPartyCommits
	}
	options.Follow = &protocol.Follow{CommitMillis: interval.Milliseconds()}
	if len(options.Postponed) > 0 {
		w.warn("the streams that --stream leaves out fall behind for as long as this runs. A source that keeps their changes, as Postgres does, frees none of its log")
	}
}

// A lagReport is the source's last word on its lag.
type lagReport struct {
	lag time.Duration
	at  time.Time
}

// seconds returns nil until there is a report. A source that is held up sends none, and its lag grows.
func (r lagReport) seconds() *float64 {
	if r.at.IsZero() {
		return nil
	}
	lag := r.lag
	if age := time.Since(r.at); age > lagGrace {
		lag += age
	}
	return new(float64(lag.Milliseconds()) / 1000)
}

// setLag reports whether this is the first report.
func (t *tally) setLag(lag time.Duration) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	isFirst := t.lag.at.IsZero()
	t.lag = lagReport{lag, time.Now()}
	return isFirst
}

func (j *job) noteLag(lag time.Duration) {
	if j.tally.setLag(lag) {
		j.log.Info().Msg("attached to the change log")
	}
}
