package sdk

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lighterdata/lighter/protocol"
)

// feedback is what the runner tells a source during a read.
type feedback struct {
	// confirmed counts the GLOBAL states that are safe. changed gets a value when it rises.
	confirmed atomic.Int64
	changed   chan struct{}
	// finishing is closed by finish.
	finishing chan struct{}
	finish    func()
}

func newFeedback() *feedback {
	f := &feedback{changed: make(chan struct{}, 1), finishing: make(chan struct{})}
	f.finish = sync.OnceFunc(func() { close(f.finishing) })
	return f
}

// listen takes requests until the input ends, or has a line that is none.
func (f *feedback) listen(in *protocol.LineReader) {
	for {
		var req protocol.Request
		line, err := in.Next()
		if err != nil || json.Unmarshal(line, &req) != nil {
			return
		}
		switch req.Command {
		case protocol.CommandConfirm:
			f.confirmed.Store(req.Confirmed)
			select {
			case f.changed <- struct{}{}:
			default:
			}
		case protocol.CommandFinish:
			f.finish()
		default:
		}
	}
}

// Sent returns how many checkpoints the read has made.
func (g *GlobalRead) Sent() int64 { return g.run.sent }

// Confirmed returns how many of those are safe, so that the log before them may be dropped.
// It rises only for a source that lists [protocol.FeatureFollow].
func (g *GlobalRead) Confirmed() int64 { return g.run.feedback.confirmed.Load() }

// HasUnsaved reports whether a record has been sent since the last checkpoint.
func (g *GlobalRead) HasUnsaved() bool { return g.run.uncounted > 0 }

// Finishing is closed when a read under [protocol.CatalogOptions.Follow] is to make its last checkpoint and return.
func (g *GlobalRead) Finishing() <-chan struct{} { return g.run.feedback.finishing }

// confirmPatience is the longest wait for a confirmation. What it would have freed, the next read frees.
const confirmPatience = time.Minute

// AwaitConfirmed reports whether all checkpoints so far are confirmed. It waits for that if the destination answers promptly.
func (g *GlobalRead) AwaitConfirmed(ctx context.Context) bool {
	options := g.run.catalog.Lighter
	if options == nil || options.Confirms != protocol.ConfirmsPromptly {
		return g.Confirmed() >= g.Sent()
	}
	ctx, cancel := context.WithTimeout(ctx, confirmPatience)
	defer cancel()
	for g.Confirmed() < g.Sent() {
		select {
		case <-ctx.Done():
			return false
		case <-g.run.feedback.changed:
		case <-time.After(flushInterval): // it is not the source that is idle
			Notify(ctx, protocol.Notice{Kind: protocol.NoticeAlive})
		}
	}
	return true
}
