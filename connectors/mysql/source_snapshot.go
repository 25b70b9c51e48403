package mysql

import (
	"context"
	"database/sql"
	"errors"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/sdk"
)

// takeSnapshot does nothing if the session has one.
func (s *source) takeSnapshot(ctx context.Context) error {
	if s.reading {
		return nil
	}
	s.swaps = s.countSwaps(ctx)
	return s.beginSnapshot(ctx)
}

func (s *source) beginSnapshot(ctx context.Context) error {
	err := s.exec(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT", "SAVEPOINT unlocked")
	s.reading = err == nil
	return err
}

// endSnapshot does not commit, since MariaDB would write the savepoint to its binary log, as a transaction with a GTID.
func (s *source) endSnapshot(ctx context.Context) error {
	s.reading = false
	return s.exec(ctx, "ROLLBACK")
}

// countSwaps returns how many statements the server has run that can put one table in another's place, or "" if it does not say.
func (s *source) countSwaps(ctx context.Context) (counts string) {
	var name, value string
	err := sqlread.ForEach(ctx, s.session.Conn, "SHOW GLOBAL STATUS WHERE variable_name IN ('Com_rename_table', 'Com_alter_table')",
		nil, []any{&name, &value}, func() { counts += value + " " })
	if err != nil {
		return ""
	}
	return counts
}

// beginRead returns a read of the table, which it locks against ALTER TABLE and RENAME TABLE until [source.unlock].
//
// A snapshot does not cover the names of tables. To one that is older than a swap, the table that now has the name
// looks as it did while it was being filled. So after any statement that may have been a swap, the read takes a new snapshot.
func (s *source) beginRead(ctx context.Context, t *sqlread.Table, req *sdk.Request, out *sdk.Emitter) (*sqlread.Read, error) {
	if err := s.takeSnapshot(ctx); err != nil {
		return nil, err
	}
	r, err := sqlread.NewRead(ctx, s, t, s.config.Options, req, out)
	if err != nil {
		return nil, err
	}
	lock := r.Select("1") + " LIMIT 0"
	if err := s.exec(ctx, lock); err != nil {
		return nil, err
	}
	swaps := s.countSwaps(ctx)
	if swaps != s.swaps || swaps == "" {
		s.swaps = swaps
		// This snapshot is taken by the first statement that reads a row, and so after the lock.
		if err := s.exec(ctx, "ROLLBACK", "START TRANSACTION", "SAVEPOINT unlocked", lock); err != nil {
			return nil, err
		}
	}
	if r.Resumable() {
		err = s.loadDefinition(ctx, r)
	}
	return r, err
}

// loadDefinition gives the table what can change its rows with no write to them.
func (s *source) loadDefinition(ctx context.Context, r *sqlread.Read) error {
	t := r.Table
	if t.Query != "" {
		return s.loadViews(ctx, r)
	}
	var isView bool
	err := s.session.QueryRowContext(ctx, `SELECT table_type = 'VIEW', IF(table_type = 'VIEW', '', coalesce(create_time, ''))
		FROM information_schema.tables WHERE table_schema = ? AND table_name = ?`, t.ID.Namespace, t.ID.Name).Scan(&isView, &t.Created)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil
	case isView:
		return s.loadViews(ctx, r)
	}
	return err
}

// unlock keeps the snapshot, and frees the tables that were read for ALTER TABLE.
func (s *source) unlock(ctx context.Context) {
	_ = s.exec(ctx, "ROLLBACK TO SAVEPOINT unlocked") // a failure shows in the next statement
}
