package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/lighterdata/lighter/runner/internal/store"
)

// interrupt ends a connection's running jobs, as of the last that was heard of each.
// While a job runs, its finished_at is when it was last saved.
const interrupt = `UPDATE jobs SET status = 'interrupted',
	error = CASE error WHEN '' THEN 'the runner stopped before the job ended' ELSE error END,
	finished_at = coalesce(nullif(finished_at, 0), (SELECT logged_at FROM logs WHERE job = jobs.id ORDER BY seq DESC LIMIT 1), started_at)
	WHERE connection = $1 AND status = 'running'`

// Lock implements [store.Store].
func (s *Store) Lock(ctx context.Context, connection string) (store.Lock, error) {
	lock, err := s.backend.lock(ctx, connection)
	if err != nil {
		return nil, err
	}
	if err := s.exec(ctx, interrupt, connection); err != nil {
		lock.Unlock()
		return nil, err
	}
	return lock, nil
}

// settle interrupts the running jobs, among those that meet a condition, whose runner has died.
func (s *Store) settle(ctx context.Context, condition string, args ...any) error {
	connections, err := all(ctx, s, scanText, `SELECT connection FROM jobs WHERE status = 'running' AND `+condition, args...)
	for _, connection := range connections {
		if err := s.backend.ifIdle(ctx, connection, interrupt); err != nil {
			return err
		}
	}
	return err
}

const jobColumns = `connection, kind, started_by, status, started_at, finished_at, attempts, records_read, records_committed, bytes, error`

// cancelledFailing is the stored status of a cancelled job that [store.Job.WasFailing].
// With a status of its own, the newest such job is one step in an index.
const cancelledFailing store.Status = "cancelled_failing"

func jobValues(j *store.Job) []any {
	status := j.Status
	if status == store.Cancelled && j.WasFailing {
		status = cancelledFailing
	}
	return []any{
		j.Connection, j.Kind, j.Trigger, string(status), micros(j.StartedAt), micros(j.FinishedAt),
		j.Attempts, j.RecordsRead, j.RecordsCommitted, j.Bytes, text(j.Error), orNull(j.Summary),
	}
}

func scanJob(rows *sql.Rows, j *store.Job) error {
	err := rows.Scan(&j.ID, &j.Connection, &j.Kind, &j.Trigger, &j.Status, (*instant)(&j.StartedAt), (*instant)(&j.FinishedAt),
		&j.Attempts, &j.RecordsRead, &j.RecordsCommitted, &j.Bytes, &j.Error, &j.CancelRequested, (*[]byte)(&j.Summary))
	switch j.Status {
	case store.Running:
		j.FinishedAt = time.Time{}
	case cancelledFailing:
		j.Status, j.WasFailing = store.Cancelled, true
	}
	return err
}

// CreateJob implements [store.Store]. A job counts as running only while its connection is locked.
func (s *Store) CreateJob(ctx context.Context, job *store.Job) error {
	return s.inTx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, `INSERT INTO jobs (`+jobColumns+`, summary)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) RETURNING id`, jobValues(job)...).Scan(&job.ID)
	})
}

// UpdateJob implements [store.Store].
func (s *Store) UpdateJob(ctx context.Context, job *store.Job) error {
	return s.changeJob(ctx, `UPDATE jobs SET (`+jobColumns+`, summary) =
		($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) WHERE id = $13 AND (status = 'running' OR $4 <> 'running')`, append(jobValues(job), job.ID)...)
}

func (s *Store) changeJob(ctx context.Context, statement string, args ...any) error {
	changed, err := s.change(ctx, statement, args...)
	if err == nil && !changed {
		return store.ErrNotFound
	}
	return err
}

// Job implements [store.Store].
func (s *Store) Job(ctx context.Context, id int64) (*store.Job, error) {
	if err := s.settle(ctx, `id = $1`, id); err != nil {
		return nil, err
	}
	jobs, err := all(ctx, s, scanJob, `SELECT id, `+jobColumns+`, cancel_requested, summary FROM jobs WHERE id = $1`, id)
	if err != nil {
		return nil, err
	}
	if len(jobs) == 0 {
		return nil, store.ErrNotFound
	}
	return &jobs[0], nil
}

// Jobs implements [store.Store].
func (s *Store) Jobs(ctx context.Context, filter store.JobFilter) ([]store.Job, error) {
	condition, args := "TRUE", []any{}
	and := func(given bool, test string, value any) {
		if given {
			args = append(args, value)
			condition += fmt.Sprintf(" AND %s $%d", test, len(args))
		}
	}
	and(filter.Connection != "", "connection =", filter.Connection)
	and(filter.Before > 0, "id <", filter.Before)
	if err := s.settle(ctx, condition, args...); err != nil {
		return nil, err
	}
	var placeholders []string
	for _, status := range storedStatuses(filter) {
		args = append(args, string(status))
		placeholders = append(placeholders, fmt.Sprintf("$%d", len(args)))
	}
	if placeholders != nil {
		condition += " AND status IN (" + strings.Join(placeholders, ", ") + ")"
	}
	return all(ctx, s, scanJob, `SELECT id, `+jobColumns+`, cancel_requested, NULL FROM jobs WHERE `+condition+
		` ORDER BY id DESC`+limitTo(filter.Limit), args...)
}

// storedStatuses returns those that the filter selects, or none if it selects all.
func storedStatuses(filter store.JobFilter) (statuses []store.Status) {
	for _, status := range []store.Status{filter.Status, filter.OrStatus} {
		switch status {
		case "":
		case store.Cancelled:
			statuses = append(statuses, status, cancelledFailing)
		default:
			statuses = append(statuses, status)
		}
	}
	return statuses
}

func limitTo(n int) string {
	if n <= 0 {
		n = math.MaxInt
	}
	return fmt.Sprintf(" LIMIT %d", n)
}

// RequestCancel implements [store.Store].
func (s *Store) RequestCancel(ctx context.Context, id int64) error {
	return s.changeJob(ctx, `UPDATE jobs SET cancel_requested = TRUE WHERE id = $1`, id)
}

// CancelRequested implements [store.Store].
func (s *Store) CancelRequested(ctx context.Context, id int64) (bool, error) {
	return get[bool](ctx, s, `SELECT cancel_requested FROM jobs WHERE id = $1`, id)
}

// AppendLogs implements [store.Store].
func (s *Store) AppendLogs(ctx context.Context, job int64, lines []store.LogLine) error {
	if len(lines) == 0 {
		return nil
	}
	return s.inTx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		// Counting in the job's row makes writers commit in the order of their
		// numbers, so a reader who follows the log misses no line.
		var last int64
		err := tx.QueryRowContext(ctx, `UPDATE jobs SET log_lines = log_lines + $1 WHERE id = $2 RETURNING log_lines`, len(lines), job).Scan(&last)
		if err != nil {
			return notFound(err)
		}
		rows := make([][]any, len(lines))
		for i, l := range lines {
			rows[i] = []any{job, last - int64(len(lines)-1-i), micros(l.Time), text(l.Level), l.From, text(l.Message)}
		}
		return insert(ctx, tx, `INSERT INTO logs`, rows, "")
	})
}

// Logs implements [store.Store]. A limit of 0 is none.
func (s *Store) Logs(ctx context.Context, job, after int64, limit int) ([]store.LogLine, error) {
	return all(ctx, s, func(rows *sql.Rows, l *store.LogLine) error {
		return rows.Scan(&l.Seq, (*instant)(&l.Time), &l.Level, &l.From, &l.Message)
	}, `SELECT seq, logged_at, level, origin, message FROM logs WHERE job = $1 AND seq > $2 ORDER BY seq`+limitTo(limit), job, after)
}

// Prune implements [store.Store].
func (s *Store) Prune(ctx context.Context, connection string, keep int) error {
	const old = `connection = $1 AND status <> 'running'
		AND id <= (SELECT id FROM jobs WHERE connection = $1 AND status <> 'running' ORDER BY id DESC LIMIT 1 OFFSET $2)
		AND id <> coalesce((SELECT max(id) FROM jobs WHERE connection = $1 AND status = 'succeeded'), 0)`
	return s.inTx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return deleteJobs(ctx, tx, old, connection, max(0, keep))
	})
}

// deleteJobs takes a few jobs at a time, so that deleting long logs is not taken for a silent link.
func deleteJobs(ctx context.Context, tx *sql.Tx, condition string, args ...any) error {
	statement := `DELETE FROM jobs WHERE id IN (SELECT id FROM jobs WHERE ` + condition + ` ORDER BY id LIMIT 10)`
	for {
		changed, err := touched(tx.ExecContext(ctx, statement, args...))
		if !changed {
			return err
		}
		progress(ctx)
	}
}

// text replaces what Postgres cannot keep in text, and a connector may well print.
func text(s string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", "\uFFFD"), "\uFFFD")
}

func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

// An instant scans what [micros] wrote.
type instant time.Time

func (t *instant) Scan(value any) error {
	if n, _ := value.(int64); n != 0 {
		*t = instant(time.UnixMicro(n).UTC())
	}
	return nil
}
