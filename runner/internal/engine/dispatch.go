package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// A Pool runs the workers of one job elsewhere, each by [Engine.RunRemote], and
// replaces a process that is lost.
type Pool interface {
	// Start is given the job's workers as one with no index.
	Start(ctx context.Context, workers RemoteWorker) error
	// Check says why no more will come of the pool, once that is so. It is called often.
	Check(ctx context.Context) error
	// Dismiss displaces the processes and removes all that was made. With wait, it returns once they have ended.
	Dismiss(ctx context.Context, wait bool) error
}

const (
	followInterval = 250 * time.Millisecond
	logPage        = 1000
	// closePatience is long enough for the store to free the lock of a machine that has vanished.
	closePatience = 2 * time.Minute
)

// Dispatch is [Engine.Run] with the work done by a pool. The job does not depend
// on this process: if that dies, the pool goes on and ends the job.
//
// Cancelling ctx cancels the job, unless the cause is [ErrDisplaced]. Then the
// job is left to go on, and the result's status is [store.Running].
func (e *Engine) Dispatch(ctx context.Context, conn Connection, options Options, pool Pool) *Result {
	d := &dispatch{pool: pool, show: options.Log}
	options.Log = nil // every line comes back through the store
	d.job, ctx = e.newJob(ctx, conn, options)
	defer d.cancel(nil)
	if err := d.host(ctx); err != nil {
		return d.tally.snapshot(outcome(ctx, err))
	}
	defer d.lock.Unlock()
	lasting := context.WithoutCancel(ctx)
	defer d.showLogs(lasting)
	if d.options.Progress != nil {
		d.options.Progress(d.tally.snapshot(store.Running, nil))
	}

	var result *Result
	err := pool.Start(lasting, d.remote.RemoteWorker) // half a start is of no use to anyone
	if err == nil {
		result, err = d.follow(ctx)
	}
	switch status, cause := outcome(ctx, err); status {
	case store.Succeeded:
		d.lock.Unlock()
		d.dismiss(lasting, false)
		return result
	case store.Interrupted:
		d.lock.Unlock()
		if result, _ = d.look(lasting); result == nil { // it may have ended while it still counted as hosted
			return d.tally.snapshot(store.Running, nil)
		}
		return result
	default:
		return d.abandon(lasting, status, cause)
	}
}

// A dispatch is a job in the process that opened it.
type dispatch struct {
	*job
	pool  Pool
	show  func(store.LogLine)
	shown int64
}

func (d *dispatch) host(ctx context.Context) error {
	sharing := d.Store.Sharing()
	if sharing == nil {
		return protocol.Configf("other machines cannot reach a SQLite store").WithHint("add --store postgres://..., and set LIGHTER_SECRET_KEY")
	}
	if err := d.conn.CheckFitsCluster(); err != nil {
		return err
	}
	if err := CheckName(d.conn.Name); err != nil {
		return err
	}
	row := d.newRow()
	lock, err := d.acquire(ctx, d.conn.Name, func() (store.Lock, error) { return sharing.Host(ctx, row) })
	if err != nil {
		return err
	}
	d.setOpened(lock, row)
	d.remote = &remote{RemoteWorker: RemoteWorker{Job: row.ID, Token: d.token, Count: min(max(1, d.parallelism()), MaxParallelism)}, Sharing: sharing}
	if d.options.Backfill != nil {
		d.remote.Count = 1
	}
	return nil
}

// follow returns the job's result, or why it must be given up. A store that does
// not answer is no such reason: the pool may reach it.
func (d *dispatch) follow(ctx context.Context) (*Result, error) {
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(followInterval):
		}
		trouble := d.pool.Check(ctx) // before the look, since a pool that has ended the job ends too
		d.showLogs(ctx)
		if result, err := d.look(ctx); result != nil || errors.Is(err, store.ErrNotFound) {
			return result, err
		}
		if trouble != nil || ctx.Err() != nil {
			return nil, cmp.Or(ctx.Err(), trouble)
		}
	}
}

// look reports the job's progress, and returns its result if it has ended.
func (d *dispatch) look(ctx context.Context) (*Result, error) {
	row, err := d.Store.Job(ctx, d.row.ID)
	if err != nil {
		return nil, err
	}
	r := d.tally.snapshot(store.Running, nil)
	if row.Summary != nil {
		if err := json.Unmarshal(row.Summary, r); err != nil {
			return nil, err
		}
	}
	switch {
	case r.Status != store.Running:
		return r, nil
	case row.CancelRequested: // a worker that has not begun cannot see it
		d.cancel(errCancelRequested)
	case d.options.Progress != nil:
		d.options.Progress(r)
	}
	return nil, nil
}

// showLogs passes on the job's new lines. Those that it cannot get now come next time.
func (d *dispatch) showLogs(ctx context.Context) {
	_ = d.saveLogs(ctx)
	for more := d.show != nil; more; {
		lines, _ := d.Store.Logs(ctx, d.row.ID, d.shown, logPage)
		for _, line := range lines {
			d.shown = line.Seq
			if line.From != "runner" || !verdict.MatchString(line.Message) {
				d.show(line)
			}
		}
		more = len(lines) == logPage
	}
}

func (d *dispatch) dismiss(ctx context.Context, wait bool) (gone bool) {
	err := d.pool.Dismiss(ctx, wait)
	if err != nil {
		d.log.Warn().Msgf("cleaning up: %v", err)
	}
	return err == nil
}

// abandon stops the pool, and ends the job unless the pool has.
func (d *dispatch) abandon(ctx context.Context, status store.Status, cause error) *Result {
	if !d.dismiss(ctx, true) {
		defer func() { _ = d.Store.RequestCancel(ctx, d.row.ID) }() // for any that are left
	}
	ctx, cancel := context.WithTimeout(ctx, closePatience)
	defer cancel()
	closer, err := d.remote.Join(ctx, d.row.ID, d.remote.closerIndex())
	if err == nil {
		defer closer.Unlock()
	} else if result, _ := d.look(ctx); result != nil {
		return result
	}
	results, _ := d.savedResults(ctx) // only for the figures
	result := d.merge(results, status, cause)
	if err == nil {
		err = d.conclude(ctx, result)
	}
	if err != nil {
		result.Warnings = append(result.Warnings, "the job's history could not be saved: "+d.Masker.Mask(err.Error()))
	}
	return result
}

// CheckFitsCluster refuses a connection that needs the machine which starts it.
func (c *Connection) CheckFitsCluster() error {
	if len(c.Hooks) == 0 {
		return nil
	}
	return protocol.Configf("connection %s has hooks, which cannot run in a cluster's pods", c.Name).
		WithHint("run it without --kubernetes, or remove them and run those commands once `runner run` has succeeded")
}
