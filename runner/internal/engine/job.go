package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// A job is one run of a connection.
type job struct {
	*Engine
	conn    Connection
	options Options
	tally   *tally
	logs    logBuffer
	log     *zerolog.Logger
	cancel  context.CancelCauseFunc
	// owner is the name that the destination knows the connection by, once its state has been read.
	owner string
	// token tells this job's checkpoints from those of any other, on any machine.
	token string
	// remote is nil unless other processes share the job.
	remote *remote

	source, dest *connector.Connector
	attempts     int
	// loaded holds the streams that an earlier attempt completed.
	loaded map[protocol.StreamID]bool
	// mostStaged holds the most splits of each stream that any attempt has had in its stage.
	mostStaged map[protocol.StreamID]int
	// planned holds the streams of the latest attempt, and givenUp why some are no longer tried.
	planned []protocol.StreamID
	givenUp map[protocol.StreamID]error
	// mustReadAgain says that an attempt has left [state.Record.Respelt] for another to mend.
	mustReadAgain atomic.Bool
	// announced says that the streams' modes and changes have been logged.
	announced bool
	// checksPutOff says that the latest attempt has not checked every connector.
	checksPutOff bool
	// foundNothing says that no stream of the source is selected.
	foundNothing bool
	notices      noticeFilter
	// finishing is closed when an attached job is to end.
	finishing             chan struct{}
	detaching, cancelling sync.Once

	mu   sync.Mutex // guards what follows, which the monitor reads
	lock store.Lock
	row  *store.Job
}

// Run runs the connection once, with retries, and records it in the history.
// Cancelling ctx stops it cleanly and keeps the state that was confirmed.
func (e *Engine) Run(ctx context.Context, conn Connection, options Options) *Result {
	if options.Follow != nil {
		return e.runFollowed(ctx, conn, options)
	}
	j, ctx := e.newJob(ctx, conn, options)
	defer j.cancel(nil)
	status, err := j.monitored(ctx, j.run)
	return j.finish(context.WithoutCancel(ctx), status, err)
}

// monitored does some of the job's work, within its timeout and with its history
// kept current. It returns how that ended, and why.
func (j *job) monitored(ctx context.Context, work func(context.Context) error) (store.Status, error) {
	if timeout := j.conn.Timeout; timeout > 0 {
		timer := time.AfterFunc(timeout-time.Since(j.tally.base.StartedAt), func() {
			j.cancel(&protocol.Failure{
				Kind: protocol.TransientError, Message: fmt.Sprintf("the job took longer than its timeout of %s", timeout),
				Hint: "confirmed state was kept, so an incremental stream resumes; raise --timeout if it needs longer",
			})
		})
		defer timer.Stop()
	}
	stopMonitor := j.monitor(ctx)
	err := work(ctx)
	stopMonitor()
	return outcome(ctx, err)
}

func outcome(ctx context.Context, err error) (store.Status, error) {
	cause := context.Cause(ctx)
	_, isFailure := errors.AsType[*protocol.Failure](cause)
	switch {
	case err == nil:
		return store.Succeeded, nil
	case cause == nil:
		return store.Failed, err
	case errors.Is(cause, ErrDisplaced):
		return store.Interrupted, cause
	case isFailure:
		return store.Failed, cause
	}
	return store.Cancelled, cause
}

func (e *Engine) newJob(ctx context.Context, conn Connection, options Options) (*job, context.Context) {
	j := &job{
		Engine:     e,
		conn:       e.WithListed(ctx, conn),
		options:    options,
		token:      rand.Text(),
		finishing:  make(chan struct{}),
		loaded:     map[protocol.StreamID]bool{},
		mostStaged: map[protocol.StreamID]int{},
		givenUp:    map[protocol.StreamID]error{},
	}
	j.tally = &tally{
		masker: e.Masker, streams: map[protocol.StreamID]*streamTally{},
		base: Result{Connection: conn.Name, DryRun: options.DryRun, StartedAt: time.Now()},
	}
	e.Masker.Add(conn.HashKey)
	ctx = WithLog(ctx, e.Masker, func(line store.LogLine) {
		j.logs.add(line)
		if options.Log != nil {
			options.Log(line)
		}
	})
	j.log = zerolog.Ctx(ctx)
	ctx, j.cancel = context.WithCancelCause(ctx)
	return j, ctx
}

func (j *job) run(ctx context.Context) error {
	if j.conn.Name != "" {
		if err := j.claim(ctx); err != nil {
			return err
		}
	}
	if j.options.DryRun {
		defer j.pauseFollower(ctx)()
	}
	if err := j.retry(ctx); err != nil {
		return err
	}
	return j.runHooks(ctx)
}

// claim takes the connection's lock and starts the job's history, once its name is known.
func (j *job) claim(ctx context.Context) error {
	j.tally.update(func(r *Result) { r.Connection = j.conn.Name })
	if err := CheckName(j.conn.Name); err != nil || j.options.DryRun {
		return err
	}
	lock, err := j.lockForJob(ctx)
	if err != nil {
		return err
	}
	row := j.newRow()
	if err := j.Store.CreateJob(ctx, row); err != nil {
		lock.Unlock()
		return err
	}
	j.setOpened(lock, row)
	return nil
}

func (j *job) client(c *connector.Connector) *connector.Client {
	options := connector.Options{Attempt: j.attempts, Notify: j.notice}
	if j.row != nil {
		options.Job = j.row.ID
	}
	if idle := j.conn.IdleTimeout; idle > 0 {
		options.Patience = max(idle, 30*time.Second)
	}
	return c.Client(options)
}
