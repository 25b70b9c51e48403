package registry

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
)

// maxTasks leaves room for the questions of users who wait.
const maxTasks = maxQuestions / 2

// A task is a connection's profile or verification, by the kind of document that it leaves.
type task struct{ kind, connection string }

// background runs the tasks that nobody waits for.
type background struct {
	stopped context.Context
	stop    context.CancelFunc
	turns   chan struct{}
	running sync.WaitGroup
	cancels sync.Map // of context.CancelFunc, by task
}

// start does the work once it has its turn, unless the same task is under way.
func (b *background) start(t task, work func(context.Context)) {
	ctx, cancel := context.WithCancel(b.stopped)
	if _, busy := b.cancels.LoadOrStore(t, cancel); busy {
		cancel()
		return
	}
	b.running.Go(func() {
		defer b.cancels.Delete(t)
		defer cancel()
		select {
		case b.turns <- struct{}{}:
			defer func() { <-b.turns }()
			work(ctx)
		case <-ctx.Done():
		}
	})
}

func (b *background) has(t task) bool {
	_, found := b.cancels.Load(t)
	return found
}

func (b *background) cancel(t task) {
	if cancel, ok := b.cancels.Load(t); ok {
		cancel.(context.CancelFunc)()
	}
}

func (b *background) close() {
	b.stop()
	b.running.Wait()
}

// digest stands for the settings that a task's result is true of. It may cover secrets, and so is never shown.
func digest(settings ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(jsontree.Encode(settings)))
}
