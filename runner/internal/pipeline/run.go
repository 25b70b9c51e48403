package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// notifyTimeout bounds all of one connection's notifications.
const notifyTimeout = time.Minute

// A Runner runs connections side by side, each after those that it needs.
type Runner struct {
	// Run runs one connection.
	Run         func(context.Context, *Connection) *engine.Result
	Concurrency int
	// DryRun sends no notification.
	DryRun bool
	// Link leads to this run, for notifications. It may be empty.
	Link string
	// Finished, if set, gets each result as it comes, from any goroutine.
	Finished func(*engine.Result)
	// Follower, if set, returns one with its Options and Run for each connection that is to be followed, and nil for the others.
	Follower func(*Connection) *Follower
}

// A batch is one call of [Runner.RunAll].
type batch struct {
	*Runner
	// slots has a value for each connection that is loading.
	slots    chan struct{}
	outcomes map[string]*outcome
}

// An outcome is how a connection went, for those that need it.
type outcome struct {
	once sync.Once
	// done is closed once status is set.
	done   chan struct{}
	status store.Status
}

func (o *outcome) settle(r *engine.Result) {
	o.once.Do(func() {
		o.status = r.Status
		close(o.done)
	})
}

// RunAll returns a result for each connection, in their order. The failure of one stops only those
// that need it. Those that need one which is followed start once a load of it has succeeded.
func (r *Runner) RunAll(ctx context.Context, connections []*Connection) []*engine.Result {
	b := &batch{Runner: r, slots: make(chan struct{}, max(1, r.Concurrency)), outcomes: map[string]*outcome{}}
	for _, c := range connections {
		b.outcomes[c.Name] = &outcome{done: make(chan struct{})}
	}
	results := make([]*engine.Result, len(connections))
	var running sync.WaitGroup
	for i, c := range connections {
		queued := make(chan struct{})
		running.Go(func() { results[i] = b.run(ctx, c, sync.OnceFunc(func() { close(queued) })) })
		<-queued // so that they start in the file's order
	}
	running.Wait()
	return results
}

// run calls queued as soon as the next connection may start.
func (b *batch) run(ctx context.Context, c *Connection, queued func()) *engine.Result {
	result := b.awaitNeeds(ctx, c, queued)
	if result == nil && b.Follower != nil {
		queued()
		if followed := b.follow(ctx, c); followed != nil {
			b.outcomes[c.Name].settle(followed)
			return followed
		}
	}
	if result == nil {
		result = b.runOnce(ctx, c, queued)
	}
	b.outcomes[c.Name].settle(result)
	b.finished(result)
	if !b.DryRun {
		c.Announce(ctx, result, b.Link)
	}
	return result
}

// awaitNeeds returns nil if the connection can run, and otherwise its result.
func (b *batch) awaitNeeds(ctx context.Context, c *Connection, queued func()) *engine.Result {
	for _, need := range c.Needs {
		if o := b.outcomes[need]; o != nil {
			queued()
			<-o.done
			if o.status != store.Succeeded && ctx.Err() == nil {
				return notRun(c, store.Failed, fmt.Sprintf("it needs %s, which did not succeed", need))
			}
		}
	}
	return nil
}

func (b *batch) runOnce(ctx context.Context, c *Connection, queued func()) *engine.Result {
	b.slots <- struct{}{}
	defer func() { <-b.slots }()
	queued()
	if ctx.Err() != nil {
		return notRun(c, store.Cancelled, "the run was stopped before its turn")
	}
	return b.Run(ctx, c)
}

// follow returns nil for a connection that is to run once. So does one that only comes after another, and has no log itself.
func (b *batch) follow(ctx context.Context, c *Connection) *engine.Result {
	f := b.Follower(c)
	if f == nil {
		return nil
	}
	f.MayLackLog = !c.Follow && slices.ContainsFunc(c.Needs, func(need string) bool { return b.outcomes[need] != nil })
	f.TakeTurn, f.Finished = b.takeTurn, b.finished
	f.Link = func(*engine.Result) string { return b.Link }
	f.Loaded = b.outcomes[c.Name].settle
	result := f.Follow(ctx)
	if f.MayLackLog && errors.Is(result.Err(), engine.ErrNoLog) {
		return nil
	}
	return result
}

func (b *batch) takeTurn() (release func(), ok bool) {
	select {
	case b.slots <- struct{}{}:
		return func() { <-b.slots }, true
	default:
		return nil, false
	}
}

func (b *batch) finished(r *engine.Result) {
	if b.Finished != nil {
		b.Finished(r)
	}
}

func notRun(c *Connection, status store.Status, why string) *engine.Result {
	return engine.NotRun(c.Name, status, &engine.Problem{Message: "not run: " + why})
}

// Announce sends the connection's notifications, even if ctx has ended. One that
// fails is logged, and never changes the result.
func (c *Connection) Announce(ctx context.Context, result *engine.Result, link string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), notifyTimeout)
	defer cancel()
	for _, target := range c.Notify {
		if err := target.Send(ctx, result, link); err != nil {
			zerolog.Ctx(ctx).Warn().Msgf("a notification about %s was not delivered: %v", c.Name, err)
		}
	}
}
