package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/store"
)

const (
	progressInterval = 200 * time.Millisecond
	// historyInterval is the time between two writes of the job's row.
	historyInterval = 600 * time.Millisecond
	// lastWrites is how often the end of a job's history is tried.
	lastWrites = 3
)

var errCancelRequested = errors.New("cancelled on request")

func (j *job) newRow() *store.Job {
	return &store.Job{
		Connection: j.conn.Name, Kind: j.options.kind(), Trigger: j.options.Trigger,
		Status: store.Running, StartedAt: j.tally.snapshot(store.Running, nil).StartedAt,
	}
}

// setOpened says that the job has its lock and its place in the history.
func (j *job) setOpened(lock store.Lock, row *store.Job) {
	j.tally.update(func(r *Result) { r.JobID, r.StartedAt = row.ID, row.StartedAt })
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lock, j.row = lock, row
}

// monitor reports progress, keeps the history current and watches for the loss of
// the lock or a request to cancel, until the returned function is called.
func (j *job) monitor(ctx context.Context) (stop func()) {
	ctx = context.WithoutCancel(ctx)
	done := make(chan struct{})
	var running sync.WaitGroup
	every := func(interval time.Duration, f func()) {
		running.Go(func() {
			ticker := time.NewTicker(interval)
			defer ticker.Stop()
			for {
				select {
				case <-done:
					return
				case <-ticker.C:
					f()
				}
			}
		})
	}
	// These run apart, so that a store that does not answer holds up only the history.
	every(progressInterval, func() {
		j.stopIfUnlocked()
		if j.options.Progress != nil {
			j.options.Progress(j.tally.snapshot(store.Running, nil))
		}
	})
	every(historyInterval, func() { j.keepInTouch(ctx) })
	return func() {
		close(done)
		running.Wait()
	}
}

// lockLost reports whether the job had its lock, and no longer has.
func (j *job) lockLost() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.row == nil {
		return false
	}
	select {
	case <-j.lock.Lost():
		return true
	default:
		return false
	}
}

func (j *job) stopIfUnlocked() {
	const broke = "the link to the store broke, and with it the right to run this connection"
	switch {
	case !j.lockLost():
	case j.remote != nil:
		j.cancel(Displaced(broke))
	default:
		j.cancel(&protocol.Failure{
			Kind: protocol.TransientError, Message: broke,
			Hint: "run it again once the store answers; it goes on from its last checkpoint",
		})
	}
}

func (j *job) keepInTouch(ctx context.Context) {
	j.mu.Lock()
	row := j.row
	j.mu.Unlock()
	if row == nil || j.lockLost() {
		return
	}
	// The history is not worth failing a sync for; a store that cannot save state fails it.
	if result := j.tally.snapshot(store.Running, nil); j.remote != nil {
		_ = j.saveResult(ctx, result)
	} else {
		_ = j.record(ctx, result)
	}
	if requested, _ := j.Store.CancelRequested(ctx, row.ID); requested {
		j.cancelOnRequest()
	}
	if j.options.isIn(Attach) && j.isAskedFor(ctx) {
		j.detach(DetachedForOther)
	}
}

// saveLogs stores the new lines. After an error they wait for the next call.
func (j *job) saveLogs(ctx context.Context) error {
	lines := j.logs.take()
	err := j.Store.AppendLogs(ctx, j.row.ID, lines)
	if err != nil {
		j.logs.putBack(lines)
	}
	return err
}

func (j *job) record(ctx context.Context, r *Result) (err error) {
	if err := j.saveLogs(ctx); err != nil {
		return err
	}
	row := *j.row
	row.Status, row.Attempts, row.Error = r.Status, r.Attempts, ""
	row.RecordsRead, row.RecordsCommitted, row.Bytes = r.RecordsRead, r.RecordsCommitted, r.Bytes
	row.FinishedAt = time.Now() // for a running job, in case nothing more is heard of it
	if r.Error != nil {
		row.Error = r.Error.Message
	}
	if r.Status == store.Cancelled && r.RetryCause != nil {
		row.WasFailing, row.Error = true, "cancelled after a failure: "+r.RetryCause.Message
	}
	if row.Summary, err = protocol.Marshal(r); err != nil {
		return err
	}
	return j.Store.UpdateJob(ctx, &row)
}

func (j *job) finish(ctx context.Context, status store.Status, err error) *Result {
	result := j.tally.snapshot(status, err)
	if j.row == nil {
		return result
	}
	defer j.lock.Unlock()
	if err := j.conclude(ctx, result); err != nil {
		j.log.Warn().Msgf("the job's history could not be saved: %v", err)
	}
	return result
}

// verdict matches the last line of a job's log.
var verdict = regexp.MustCompile(`^\w+: \d+ records? read, \d+ committed`)

// conclude ends the job's history with its result.
func (j *job) conclude(ctx context.Context, result *Result) error {
	last := store.LogLine{
		Time: time.Now(), Level: zerolog.LevelInfoValue, From: "runner",
		Message: fmt.Sprintf("%s: %d %s read, %d committed", result.Status, result.RecordsRead, plural.Word(result.RecordsRead, "record", ""), result.RecordsCommitted),
	}
	if result.Error != nil {
		last.Level, last.Message = zerolog.LevelErrorValue, last.Message+": "+result.Error.Message
	}
	j.logs.add(last)
	if err := j.recordLast(ctx, result); err != nil {
		printUnsaved(ctx, j.row.ID, j.logs.take())
		return err
	}
	return j.Store.Prune(ctx, j.conn.Name, cmp.Or(j.KeepJobs, DefaultKeepJobs))
}

// recordLast tries more than once, since no later write will make up for it.
func (j *job) recordLast(ctx context.Context, result *Result) error {
	for try := 1; ; try++ {
		err := j.record(ctx, result)
		if err == nil || try == lastWrites || errors.Is(err, store.ErrNotFound) {
			return err
		}
		time.Sleep(progressInterval)
	}
}
