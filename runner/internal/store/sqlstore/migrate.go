package sqlstore

import (
	"context"
	"database/sql"
	"embed"
	"errors"

	"github.com/pressly/goose/v3"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// Each file is one version, in order of name. A released one never changes.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

func (s *Store) migrate(ctx context.Context) error {
	files, err := migrationFiles.ReadDir("migrations")
	if err != nil {
		return err
	}
	latest := int64(len(files))
	// This fails on a new store. If it fails for another reason, so does goose.
	version, err := get[int64](ctx, s, `SELECT max(version_id) FROM migrations`)
	switch {
	case errors.Is(err, store.ErrSilent):
		return err
	case version == latest:
		return nil
	case version > latest:
		return protocol.CodeNewerFormat.Refusef("it has format version %d, and this version of Lighter reads up to %d", version, latest).
			WithHint("upgrade Lighter")
	}

	dialect, types := s.backend.dialect()
	var migrations []*goose.Migration
	for i, file := range files {
		up := func(ctx context.Context, tx *sql.Tx) error {
			script, err := migrationFiles.ReadFile("migrations/" + file.Name())
			if err == nil {
				_, err = tx.ExecContext(ctx, types.Replace(string(script)))
			}
			return err
		}
		migrations = append(migrations, goose.NewGoMigration(int64(i+1), &goose.GoFunc{RunTx: up}, nil))
	}
	provider, err := goose.NewProvider(dialect, s.db, nil,
		goose.WithGoMigrations(migrations...), goose.WithTableName("migrations"), goose.WithDisableGlobalRegistry(true))
	if err == nil {
		_, err = provider.Up(ctx)
	}
	return err
}
