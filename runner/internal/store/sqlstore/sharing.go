package sqlstore

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/lighterdata/lighter/runner/internal/store"
)

// The table "parts" has a row for each worker of a job, under its index as "seat", and these two.
const (
	agreementRow = -1
	queueRow     = -2
)

type sharing struct {
	*Store
	*postgres
}

// Sharing implements [store.Store].
func (s *Store) Sharing() store.Sharing {
	if b, ok := s.backend.(*postgres); ok {
		return sharing{s, b}
	}
	return nil
}

func hostLock(job int64) int64 { return lockID(fmt.Sprint(job), "host") }

// Host holds the connection's lock alone until the job exists, and in common from then on.
func (s sharing) Host(ctx context.Context, job *store.Job) (store.Lock, error) {
	return s.hold(ctx, func(c *session) error {
		if err := c.lockAlone(ctx, job.Connection); err != nil {
			return err
		}
		if err := s.exec(ctx, interrupt, job.Connection); err != nil {
			return err
		}
		if err := s.CreateJob(ctx, job); err != nil {
			return err
		}
		return c.await(ctx, `SELECT pg_advisory_lock($2), pg_advisory_lock_shared($1), pg_advisory_unlock($1)`,
			lockID(job.Connection, "run"), hostLock(job.ID))
	})
}

func (s sharing) Hosted(ctx context.Context, job int64) (bool, error) {
	return get[bool](ctx, s.Store, `SELECT NOT pg_try_advisory_xact_lock_shared($1)`, hostLock(job))
}

// revive makes a job a running one, if it is that or could go on as that.
const revive = `UPDATE jobs SET status = 'running', error = '', finished_at = 0 WHERE id = $1 AND (status = 'running' OR status = 'interrupted'
	AND NOT EXISTS (SELECT 1 FROM jobs later WHERE later.connection = jobs.connection AND later.id > $1 AND later.status <> 'skipped'))`

func (s sharing) Join(ctx context.Context, job int64, worker int) (store.Lock, error) {
	lock, err := s.hold(ctx, func(c *session) error {
		connection, err := get[string](ctx, s.Store, `SELECT connection FROM jobs WHERE id = $1`, job)
		if err != nil {
			return err
		}
		if err := c.await(ctx, `SELECT pg_advisory_lock($1)`, lockID(fmt.Sprint(job, " ", worker), "seat")); err != nil {
			return err
		}
		got, err := c.ask(ctx, `SELECT pg_try_advisory_lock_shared($1)`, lockID(connection, "run"))
		if err != nil {
			return err
		}
		if !got {
			return store.ErrEnded
		}
		if err := c.showAlive(ctx, connection); err != nil {
			return err
		}
		return s.changeJob(ctx, revive, job)
	})
	if errors.Is(err, store.ErrNotFound) {
		err = store.ErrEnded
	}
	return lock, err
}

const upsertRow = `INSERT INTO parts VALUES ($1, $2, $3) ON CONFLICT (job, seat) DO UPDATE SET body = `

func (s sharing) SaveResult(ctx context.Context, job int64, worker int, body json.RawMessage) error {
	return s.exec(ctx, upsertRow+`excluded.body`, job, worker, []byte(body))
}

func (s sharing) Agree(ctx context.Context, job int64, proposal json.RawMessage) (json.RawMessage, error) {
	return get[[]byte](ctx, s.Store, upsertRow+`parts.body RETURNING body`, job, agreementRow, []byte(proposal))
}

func (s sharing) Results(ctx context.Context, job int64) (map[int]json.RawMessage, error) {
	results := map[int]json.RawMessage{}
	_, err := all(ctx, s.Store, func(rows *sql.Rows, body *[]byte) error {
		var worker int
		err := rows.Scan(&worker, body)
		results[worker] = *body
		return err
	}, `SELECT seat, body FROM parts WHERE job = $1 AND seat >= 0`, job)
	return results, err
}

func (s sharing) UpdateQueue(ctx context.Context, job int64, change func(json.RawMessage) (json.RawMessage, error)) error {
	return s.inTx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		// The server ends the transaction of a worker whose machine has vanished, which would hold up all others.
		if _, err := tx.ExecContext(ctx, `SET LOCAL idle_in_transaction_session_timeout = '15s'`); err != nil {
			return err
		}
		var saved []byte
		if err := tx.QueryRowContext(ctx, upsertRow+`parts.body RETURNING body`, job, queueRow, []byte("{}")).Scan(&saved); err != nil {
			return err
		}
		changed, err := change(saved)
		if err == nil && changed != nil {
			_, err = tx.ExecContext(ctx, upsertRow+`excluded.body`, job, queueRow, []byte(changed))
		}
		return err
	})
}
