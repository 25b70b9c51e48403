package cdc

import (
	"context"
	"slices"
	"time"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// An Attachable is a [Log] that can be followed. Its source lists [protocol.FeatureFollow].
//
// Following copies nothing and settles nothing. When a table changes, the read ends, and the
// runner starts another with a new catalog. So each change of a schema passes the runner's guards.
type Attachable interface {
	// Advance is [Log.Read] up to the server's present position, on a connection that stays open.
	// It also returns between two transactions once it has read for the budget, and
	// before the first transaction that has rows of a table which is no longer as it was inspected.
	Advance(ctx context.Context, budget time.Duration) (Step, error)
	// Review looks at the server's tables. It is called before the first Advance, and then every few seconds.
	Review(ctx context.Context) (Review, error)
}

// A Step is how an [Attachable.Advance] went.
type Step struct {
	// AsOf is a time, by this machine's clock, before which all commits have been sent. It is zero if none is known.
	AsOf time.Time
	// Moved says that the position has changed, if only past what concerns no table of the capture.
	Moved bool
	// Behind says that the budget ran out before the present position.
	Behind bool
	// Changed, if set, says in a few words why the read has to end.
	Changed string
}

// A Review is what an [Attachable.Review] found.
type Review struct {
	// Streams are all that the source would offer now, and did not offer to this read.
	Streams []protocol.StreamID
	// Changed is as in [Step].
	Changed string
}

const (
	// stepEvery is the time between two looks at the log, and stepBudget how long one may read.
	stepEvery  = 100 * time.Millisecond
	stepBudget = 250 * time.Millisecond
	// lastBudget is for the step that follows a request to finish.
	lastBudget = time.Second
	// reviewEvery is the least time between two reviews. They take at most one part in reviewShare of the time.
	reviewEvery = 2 * time.Second
	reviewShare = 20
	// lagEvery is the time between two reports of the lag.
	lagEvery = 500 * time.Millisecond
	// heldBackLimit is how long a destination may keep its confirmation until the read ends, to make it commit.
	heldBackLimit = time.Minute
)

// A following is the part of a [Capture] that stays attached.
type following[T Table, P any] struct {
	*Capture[T, P]
	attached Attachable
	// commitEvery is the least time between two checkpoints that cover records. committedAt is that of the last.
	commitEvery time.Duration
	committedAt time.Time
	// moved says that the position is past the last checkpoint's.
	moved bool

	// sentAsOf and confirmedAsOf are the [Step.AsOf] that has been sent and confirmed. times has those in between.
	sentAsOf, confirmedAsOf time.Time
	times                   awaited[time.Time]

	nextReview, nextLag time.Time
	announced           map[protocol.StreamID]bool
}

// follow stays attached until the runner has had enough, or a table needs another read.
func (c *Capture[T, P]) follow(ctx context.Context, attached Attachable, asOf time.Time) error {
	f := &following[T, P]{
		Capture: c, attached: attached, sentAsOf: asOf, confirmedAsOf: asOf, announced: map[protocol.StreamID]bool{},
		commitEvery: time.Duration(c.Options.Follow.CommitMillis) * time.Millisecond,
	}
	c.maxInterval = max(c.maxInterval, f.commitEvery)
	why, err := f.run(ctx)
	if err != nil {
		return err
	}
	if why != "" {
		sdk.Infof(ctx, "the read ends, since %s", why)
	}
	return c.Checkpoint()
}

// run returns why it has ended by itself, or nothing if it was told to.
func (f *following[T, P]) run(ctx context.Context) (why string, err error) {
	ticker := time.NewTicker(stepEvery)
	defer ticker.Stop()
	for {
		why, err = f.reviewIfDue(ctx)
		if why != "" || err != nil {
			return why, err
		}
		step, err := f.advance(ctx, stepBudget)
		if step.Changed != "" || err != nil {
			return step.Changed, err
		}
		if err := f.checkpointIfDue(); err != nil {
			return "", err
		}
		f.noteConfirmed(ctx)
		if f.isHeldBack() {
			return "the destination commits only when its input ends", nil
		}
		if step.Behind && !f.isFinishing() {
			continue
		}
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-f.Global.Finishing():
			_, err := f.advance(ctx, lastBudget)
			return "", err
		case <-ticker.C:
		}
	}
}

func (f *following[T, P]) isFinishing() bool {
	select {
	case <-f.Global.Finishing():
		return true
	default:
		return false
	}
}

func (f *following[T, P]) advance(ctx context.Context, budget time.Duration) (Step, error) {
	tables := len(f.Tables)
	step, err := f.attached.Advance(ctx, budget)
	f.moved = f.moved || step.Moved
	if step.AsOf.After(f.sentAsOf) {
		f.sentAsOf = step.AsOf
	}
	switch {
	case len(f.Tables) < tables: // the runner reports it once the read has ended
		step.Changed = "a table has stopped"
	case slices.ContainsFunc(f.Tables, isStale):
		step.Changed = "the log lacks some changes of a table"
	}
	return step, err
}

// checkpointIfDue commits at once after a pause, and otherwise in batches that grow while the destination is busy.
func (f *following[T, P]) checkpointIfDue() error {
	isBusy := f.Options.Confirms == protocol.ConfirmsPromptly && f.Global.Confirmed() < f.Global.Sent()
	switch {
	case isBusy:
		return nil
	case f.Global.HasUnsaved() && time.Since(f.committedAt) >= f.commitEvery:
		f.committedAt = time.Now()
	case !f.moved || !f.CheckpointIsDue(): // with no records, a checkpoint only lets the server drop its log
		return nil
	}
	f.moved = false
	return f.Checkpoint()
}

// noteConfirmed passes on what the destination has confirmed, and reports the lag.
func (f *following[T, P]) noteConfirmed(ctx context.Context) {
	f.passOnConfirmed()
	if !f.Global.HasUnsaved() {
		f.times.add(f.Global.Sent(), f.sentAsOf)
	}
	asOf, found := f.times.take(f.Global.Confirmed())
	if found {
		f.confirmedAsOf = asOf
	}
	if time.Now().After(f.nextLag) {
		f.nextLag = time.Now().Add(lagEvery)
		sdk.Notify(ctx, protocol.Notice{Kind: protocol.NoticeLag, Value: time.Since(f.confirmedAsOf).Milliseconds()})
	}
}

func (f *following[T, P]) isHeldBack() bool {
	return f.Options.Confirms != protocol.ConfirmsPromptly && f.sentAsOf.Sub(f.confirmedAsOf) > heldBackLimit
}

// reviewIfDue tells the runner of new streams, and returns [Review.Changed].
func (f *following[T, P]) reviewIfDue(ctx context.Context) (string, error) {
	start := time.Now()
	if start.Before(f.nextReview) {
		return "", nil
	}
	review, err := f.attached.Review(ctx)
	f.nextReview = start.Add(max(reviewEvery, reviewShare*time.Since(start)))
	present := map[protocol.StreamID]bool{}
	for _, id := range review.Streams {
		present[id] = true
		if !f.announced[id] {
			sdk.Notify(ctx, protocol.Notice{Kind: protocol.NoticeNewStream, Stream: id})
		}
	}
	f.announced = present
	return review.Changed, err
}
