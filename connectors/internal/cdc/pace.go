package cdc

import (
	"context"
	"slices"
	"time"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// checkpointEvery is the longest between two checkpoints while transactions arrive.
const checkpointEvery = 10 * time.Second

// A pacer says when a reader of the log is to make a checkpoint, or give a sign of life.
type pacer struct {
	// maxUnsaved changes call for a checkpoint, and so does maxInterval.
	maxUnsaved  int
	maxInterval time.Duration
	// unsaved counts the changes since savedAt, the last checkpoint.
	unsaved          int
	savedAt, aliveAt time.Time
}

func newPacer(options protocol.CatalogOptions, checkpointRows int) pacer {
	if slices.Contains(options.DestinationFeatures, protocol.FeatureSendsOnce) { // what it has sent cannot be undone
		checkpointRows = 1
	}
	return pacer{maxUnsaved: checkpointRows, maxInterval: checkpointEvery, savedAt: time.Now(), aliveAt: time.Now()}
}

// Count notes a change of a table that is captured.
func (p *pacer) Count(ctx context.Context) {
	p.unsaved++
	if p.unsaved%4096 == 0 {
		p.StayAlive(ctx)
	}
}

// CheckpointIsDue is asked between two transactions.
func (p *pacer) CheckpointIsDue() bool {
	return p.unsaved >= p.maxUnsaved || time.Since(p.savedAt) >= p.maxInterval
}

func (p *pacer) restartInterval() { p.unsaved, p.savedAt = 0, time.Now() }

// StayAlive tells the runner that a long stretch with nothing to send is not a hang.
func (p *pacer) StayAlive(ctx context.Context) {
	if time.Since(p.aliveAt) > time.Second {
		p.aliveAt = time.Now()
		sdk.Notify(ctx, protocol.Notice{Kind: protocol.NoticeAlive})
	}
}

// Poll calls done until it reports true or fails, for at most patience.
func Poll(ctx context.Context, patience time.Duration, done func() (bool, error)) (bool, error) {
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		ok, err := done()
		if ok || err != nil || time.Now().After(deadline) {
			return ok, err
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(pause):
		}
	}
}
