package sqlstore

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/lighterdata/lighter/runner/internal/store"
)

func documentLabel(kind, name string) string { return "document/" + kind + "/" + name }

// Document implements [store.Serving].
func (s *Store) Document(ctx context.Context, kind, name string) ([]byte, error) {
	sealed, err := get[[]byte](ctx, s, `SELECT body FROM documents WHERE kind = $1 AND name = $2`, kind, name)
	if err != nil {
		return nil, err
	}
	return s.box.Open(sealed, documentLabel(kind, name))
}

// Documents implements [store.Serving].
func (s *Store) Documents(ctx context.Context, kind string) (map[string][]byte, error) {
	bodies := map[string][]byte{}
	_, err := all(ctx, s, func(rows *sql.Rows, name *string) (err error) {
		var sealed []byte
		if err = rows.Scan(name, &sealed); err == nil {
			bodies[*name], err = s.box.Open(sealed, documentLabel(kind, *name))
		}
		return err
	}, `SELECT name, body FROM documents WHERE kind = $1`, kind)
	return bodies, err
}

// CreateDocument implements [store.Serving].
func (s *Store) CreateDocument(ctx context.Context, kind, name string, body []byte) error {
	return s.revise(ctx, store.ErrExists, `INSERT INTO documents VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		kind, name, s.box.Seal(body, documentLabel(kind, name)))
}

// SaveDocument implements [store.Serving].
func (s *Store) SaveDocument(ctx context.Context, kind, name string, body []byte) error {
	return s.revise(ctx, nil, `INSERT INTO documents VALUES ($1, $2, $3) ON CONFLICT (kind, name) DO UPDATE SET body = excluded.body`,
		kind, name, s.box.Seal(body, documentLabel(kind, name)))
}

// DeleteDocument implements [store.Serving].
func (s *Store) DeleteDocument(ctx context.Context, kind, name string) error {
	return s.revise(ctx, nil, `DELETE FROM documents WHERE kind = $1 AND name = $2`, kind, name)
}

// revise changes a document, and returns ifNone if the statement touched no row.
func (s *Store) revise(ctx context.Context, ifNone error, statement string, args ...any) error {
	return s.inTx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		changed, err := touched(tx.ExecContext(ctx, statement, args...))
		if err != nil {
			return err
		} else if !changed {
			return ifNone
		}
		_, err = tx.ExecContext(ctx, `UPDATE revision SET number = number + 1`)
		return err
	})
}

// Revision implements [store.Serving].
func (s *Store) Revision(ctx context.Context) (int64, error) {
	return get[int64](ctx, s, `SELECT number FROM revision`)
}

// Clocks implements [store.Serving].
func (s *Store) Clocks(ctx context.Context) (map[string]store.Clock, error) {
	clocks := map[string]store.Clock{}
	_, err := all(ctx, s, func(rows *sql.Rows, name *string) error {
		var c store.Clock
		err := rows.Scan(name, &c.Schedule, (*instant)(&c.Tick), (*instant)(&c.ClaimedAt), &c.Paused)
		clocks[*name] = c
		return err
	}, `SELECT connection, schedule, tick, claimed_at, paused FROM clocks`)
	return clocks, err
}

// SwapClock implements [store.Serving].
func (s *Store) SwapClock(ctx context.Context, connection string, old, next store.Clock) (bool, error) {
	return s.change(ctx, `INSERT INTO clocks (connection, schedule, tick, claimed_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (connection) DO UPDATE SET schedule = excluded.schedule, tick = excluded.tick, claimed_at = excluded.claimed_at
		WHERE clocks.schedule = $5 AND clocks.tick = $6`,
		connection, next.Schedule, micros(next.Tick), micros(next.ClaimedAt), old.Schedule, micros(old.Tick))
}

// SetPaused implements [store.Serving].
func (s *Store) SetPaused(ctx context.Context, connection string, paused bool) error {
	return s.exec(ctx, `INSERT INTO clocks (connection, paused) VALUES ($1, $2)
		ON CONFLICT (connection) DO UPDATE SET paused = excluded.paused`, connection, paused)
}

// AllLatestJobs implements [store.Serving].
func (s *Store) AllLatestJobs(ctx context.Context, since int64) (map[string]store.LatestJobs, error) {
	if since == 0 { // step through the index from name to name, not through every job
		return s.latestJobs(ctx, "id > $1", `WITH RECURSIVE walk (name) AS (SELECT min(connection) FROM jobs WHERE $1 = 0 UNION ALL
			SELECT (SELECT min(connection) FROM jobs WHERE connection > name) FROM walk WHERE name IS NOT NULL) SELECT name FROM walk`, since)
	}
	// The bare DISTINCT would walk the whole index by connection, however few ids are above since.
	return s.latestJobs(ctx, "id > $1", `SELECT DISTINCT connection || '' AS name FROM jobs WHERE id > $1`, since)
}

// LatestJobs implements [store.Serving].
func (s *Store) LatestJobs(ctx context.Context, connection string) (store.LatestJobs, error) {
	byConnection, err := s.latestJobs(ctx, "connection = $1", `SELECT CAST($1 AS TEXT) AS name`, connection)
	return byConnection[connection], err
}

func (s *Store) latestJobs(ctx context.Context, condition, names string, arg any) (map[string]store.LatestJobs, error) {
	if err := s.settle(ctx, condition, arg); err != nil {
		return nil, err
	}
	// The newest job of each status is one step in an index.
	jobs, err := all(ctx, s, scanJob, fmt.Sprintf(`WITH statuses (wanted, any_kind) AS
			(VALUES ('running', TRUE), ('succeeded', TRUE), ('succeeded', FALSE), ('failed', TRUE), ('cancelled', TRUE),
				('%[3]s', TRUE), ('%[3]s', FALSE), ('interrupted', TRUE))
		SELECT id, %[1]s, cancel_requested, NULL FROM jobs WHERE id IN
			(SELECT (SELECT max(id) FROM jobs WHERE connection = name AND status = wanted AND (any_kind OR kind NOT IN ('repair', 'follow')))
				FROM (%[2]s) AS names, statuses)
		ORDER BY id`, jobColumns, names, cancelledFailing), arg)
	byConnection := map[string]store.LatestJobs{}
	for _, job := range jobs {
		latest := byConnection[job.Connection]
		isLoad := job.Kind != "repair" && job.Kind != "follow"
		switch job.Status {
		case store.Running:
			latest.Running = &job
		case store.Succeeded:
			latest.Succeeded, latest.Finished = &job, &job
			if isLoad {
				latest.Outcome = &job
			}
		case store.Cancelled:
			latest.Finished = &job
			if isLoad && job.WasFailing {
				latest.Outcome = &job
			}
		default:
			latest.Finished, latest.Outcome = &job, &job
		}
		byConnection[job.Connection] = latest
	}
	return byConnection, err
}

// Forget implements [store.Serving].
func (s *Store) Forget(ctx context.Context, connection string) error {
	return s.inTx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		for _, rows := range []string{"connections WHERE name", "entries WHERE connection", "clocks WHERE connection"} {
			if _, err := tx.ExecContext(ctx, "DELETE FROM "+rows+" = $1", connection); err != nil {
				return err
			}
		}
		return deleteJobs(ctx, tx, `connection = $1`, connection)
	})
}
