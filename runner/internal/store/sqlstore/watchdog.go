package sqlstore

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// How long a call may go without an answer from Postgres.
const (
	usualPatience    = 12 * time.Second
	stoppingPatience = 3 * time.Second
	doubtfulPatience = time.Second
)

const (
	// doubtLasts outlasts the stopping of a run. It ends, so that a link that is only slow can recover.
	doubtLasts = 30 * time.Second
	// downLasts is the pause between two tries at a link that is down.
	downLasts  = 2 * time.Second
	checkEvery = 100 * time.Millisecond
)

// A linkState is what is believed of the link to the server. A call that gets no
// answer moves it one step down this list, and any call that succeeds makes it linkUp.
type linkState int

const (
	linkUp linkState = iota
	// linkDoubtful gives a new connection a short try, since only the old ones may be dead.
	linkDoubtful
	// linkDown fails each call at once.
	linkDown
)

// A watchdog ends the calls that a silent link would block for ever, whatever their
// contexts. It lets a runner wait out the silence once, and not for each of its last calls.
// A nil watchdog, as SQLite has, ends nothing.
type watchdog struct {
	// stopping is closed once the process has been told to stop.
	stopping <-chan struct{}
	// dropIdle closes the pool's idle connections.
	dropIdle func()

	mu                       sync.Mutex
	doubtfulUntil, downUntil time.Time
}

func (w *watchdog) state() linkState {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch now := time.Now(); {
	case now.Before(w.downUntil):
		return linkDown
	case now.Before(w.doubtfulUntil):
		return linkDoubtful
	}
	return linkUp
}

func (w *watchdog) patience() time.Duration {
	if w.state() != linkUp {
		return doubtfulPatience
	}
	select {
	case <-w.stopping:
		return stoppingPatience
	default:
		return usualPatience
	}
}

func (w *watchdog) answered() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.doubtfulUntil, w.downUntil = time.Time{}, time.Time{}
}

// unanswered notes the silence that a call met. before is the state in which the call began.
func (w *watchdog) unanswered(before linkState) {
	w.dropIdle()
	w.mu.Lock()
	defer w.mu.Unlock()
	if before == linkUp {
		w.doubtfulUntil = time.Now().Add(doubtLasts)
	} else {
		w.downUntil = time.Now().Add(downLasts)
	}
}

// run calls f with a context that ends when the server has been silent for too long.
// An f with many steps calls [progress] after each.
func (w *watchdog) run(ctx context.Context, f func(context.Context) error) error {
	if w == nil {
		return f(ctx)
	}
	if w.state() == linkDown {
		return silence()
	}
	return w.runWith(ctx, w.patience, f)
}

// runWith is run with a patience of the caller's, which may change during the call.
func (w *watchdog) runWith(ctx context.Context, patience func() time.Duration, f func(context.Context) error) error {
	before := w.state()
	heard := &atomic.Pointer[time.Time]{}
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, heardKey{}, heard))
	defer cancel(nil)
	progress(ctx)
	go func() {
		for time.Since(*heard.Load()) < patience() {
			select {
			case <-ctx.Done():
				return
			case <-time.After(checkEvery):
			}
		}
		cancel(store.ErrSilent)
	}()

	err := f(ctx)
	switch {
	case err == nil:
		w.answered()
	case errors.Is(context.Cause(ctx), store.ErrSilent):
		w.unanswered(before)
		return silence()
	}
	return err
}

type heardKey struct{}

// progress tells the watchdog of ctx, if it has one, that the server has just answered.
func progress(ctx context.Context) {
	if heard, ok := ctx.Value(heardKey{}).(*atomic.Pointer[time.Time]); ok {
		heard.Store(new(time.Now()))
	}
}

func silence() error {
	return &protocol.Failure{
		Kind: protocol.TransientError, Err: store.ErrSilent,
		Hint: "check the network to the store's server, and that no other client has locked its tables",
	}
}
