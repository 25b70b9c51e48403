package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/lighterdata/lighter/runner/internal/store"
)

// Every statement on the pool goes through this file, and so past the watchdog.

func (s *Store) exec(ctx context.Context, statement string, args ...any) error {
	_, err := s.change(ctx, statement, args...)
	return err
}

// change runs a statement, and reports whether it touched a row.
func (s *Store) change(ctx context.Context, statement string, args ...any) (changed bool, err error) {
	err = s.watchdog.run(ctx, func(ctx context.Context) error {
		changed, err = touched(s.db.ExecContext(ctx, statement, args...))
		return err
	})
	return changed, err
}

func touched(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// get reads the one column of one row.
func get[T any](ctx context.Context, s *Store, query string, args ...any) (value T, err error) {
	err = s.watchdog.run(ctx, func(ctx context.Context) error {
		return s.db.QueryRowContext(ctx, query, args...).Scan(&value)
	})
	return value, notFound(err)
}

func notFound(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return store.ErrNotFound
	}
	return err
}

// all reads every row of a query.
func all[T any](ctx context.Context, s *Store, scan func(*sql.Rows, *T) error, query string, args ...any) ([]T, error) {
	items := []T{}
	err := s.watchdog.run(ctx, func(ctx context.Context) error {
		rows, err := s.db.QueryContext(ctx, query, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			var item T
			if err := scan(rows, &item); err != nil {
				return err
			}
			items = append(items, item)
			progress(ctx)
		}
		return rows.Err()
	})
	if err != nil {
		return nil, err
	}
	return items, nil
}

func scanText(rows *sql.Rows, text *string) error { return rows.Scan(text) }

func (s *Store) inTx(ctx context.Context, f func(context.Context, *sql.Tx) error) error {
	return inTx(ctx, s.db, s.watchdog, f)
}

func inTx(ctx context.Context, db *sql.DB, w *watchdog, f func(context.Context, *sql.Tx) error) error {
	return w.run(ctx, func(ctx context.Context) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		if err := f(ctx, tx); err != nil {
			_ = tx.Rollback()
			return err
		}
		return tx.Commit()
	})
}

// insert runs "head VALUES rows tail", a few rows at a time.
func insert(ctx context.Context, tx *sql.Tx, head string, rows [][]any, tail string) error {
	const batch = 50
	var values []string
	var args []any
	for i, row := range rows {
		placeholders := make([]string, len(row))
		for j := range row {
			placeholders[j] = fmt.Sprintf("$%d", len(args)+j+1)
		}
		values, args = append(values, "("+strings.Join(placeholders, ",")+")"), append(args, row...)
		if len(values) == batch || i == len(rows)-1 {
			if _, err := tx.ExecContext(ctx, head+" VALUES "+strings.Join(values, ",")+" "+tail, args...); err != nil {
				return err
			}
			values, args = nil, nil
			progress(ctx)
		}
	}
	return nil
}
