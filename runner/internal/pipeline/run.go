package pipeline

import (
	"context"
	"fmt"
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
}

// RunAll returns a result for each connection, in their order. The failure of
// one stops only those that need it.
func (r *Runner) RunAll(ctx context.Context, connections []*Connection) []*engine.Result {
	type outcome struct {
		done   chan struct{}
		result *engine.Result
	}
	outcomes := map[string]*outcome{}
	for _, c := range connections {
		outcomes[c.Name] = &outcome{done: make(chan struct{})}
	}
	slots := make(chan struct{}, max(1, r.Concurrency))
	run := func(c *Connection, queued func()) *engine.Result {
		defer queued()
		for _, need := range c.Needs {
			if o := outcomes[need]; o != nil {
				queued()
				<-o.done
				if o.result.Status != store.Succeeded && ctx.Err() == nil {
					return notRun(c, store.Failed, fmt.Sprintf("it needs %s, which did not succeed", need))
				}
			}
		}
		slots <- struct{}{}
		defer func() { <-slots }()
		queued()
		if ctx.Err() != nil {
			return notRun(c, store.Cancelled, "the run was stopped before its turn")
		}
		return r.Run(ctx, c)
	}
	results := make([]*engine.Result, len(connections))
	var running sync.WaitGroup
	for i, c := range connections {
		queued := make(chan struct{})
		running.Go(func() {
			o := outcomes[c.Name]
			o.result = run(c, sync.OnceFunc(func() { close(queued) }))
			results[i] = o.result
			close(o.done)
			if r.Finished != nil {
				r.Finished(o.result)
			}
			if !r.DryRun {
				c.Announce(ctx, o.result, r.Link)
			}
		})
		<-queued // so that they start in the file's order
	}
	running.Wait()
	return results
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
