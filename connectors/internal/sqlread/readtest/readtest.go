// Package readtest is the suite that every SQL source passes, and the tools for its own tests.
package readtest

import (
	"database/sql"
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// A Database is an empty database, and the source that reads it.
type Database struct {
	T      testing.TB
	Source *sdk.Connector
	Config map[string]any
	Pool   *sql.DB
	// Timestamp is the type of a timestamp with microseconds and no zone.
	Timestamp string
	// OneWriter says that only one transaction can write at a time.
	OneWriter bool
	// Versioned says that the source knows which transaction wrote each row of a table.
	Versioned bool
}

// Must runs SQL, which may be several statements.
func (db Database) Must(statements string) {
	db.T.Helper()
	_, err := db.Pool.Exec(statements)
	require.NoError(db.T, err, statements)
}

// Begin runs SQL in a transaction that it leaves open, and returns what commits it.
func (db Database) Begin(statements ...string) (commit func(more ...string)) {
	db.T.Helper()
	tx, err := db.Pool.Begin()
	require.NoError(db.T, err)
	db.T.Cleanup(func() { _ = tx.Rollback() })
	run := func(statements []string) {
		for _, statement := range statements {
			_, err := tx.Exec(statement)
			require.NoError(db.T, err, statement)
		}
	}
	run(statements)
	return func(more ...string) {
		run(more)
		require.NoError(db.T, tx.Commit())
	}
}

// With returns the database with one more key in its source's config.
func (db Database) With(key string, value any) Database {
	db.Config = maps.Clone(db.Config)
	db.Config[key] = value
	return db
}

// Harness returns the source's harness.
func (db Database) Harness() *sdktest.Harness { return sdktest.New(db.T, db.Source, db.Config) }

// A Sync reads one stream again and again, keeping its state.
type Sync struct {
	*sdktest.Harness
	protocol.ConfiguredStream
	State *protocol.State
	// Features are those of the destination.
	Features []protocol.Feature
	// Output is that of the last run.
	Output *sdktest.Output
}

// Sync returns an append of the stream by cursor, or with no cursor, a full refresh.
func (db Database) Sync(stream, cursor string, queries ...protocol.Query) *Sync {
	db.T.Helper()
	s := &Sync{Harness: db.Harness()}
	streams := s.Discover(queries...)
	i := slices.IndexFunc(streams, func(s protocol.Stream) bool { return s.Name == stream })
	require.GreaterOrEqual(db.T, i, 0, "no stream %s", stream)
	s.ConfiguredStream = sdktest.Configure(streams[i], protocol.FullRefresh, protocol.Append)
	s.Lighter = &protocol.StreamOptions{}
	if cursor != "" {
		s.SyncMode, s.CursorField = protocol.Incremental, []string{cursor}
	}
	if queries != nil {
		s.Lighter.SQL = queries[0].SQL
	}
	return s
}

// SetState replaces the state with the given JSON.
func (s *Sync) SetState(state string) {
	s.State = protocol.NewStreamState(s.Stream.ID(), json.RawMessage(state))
}

// Select keeps only the named columns.
func (s *Sync) Select(names ...string) {
	s.Stream.JSONSchema = protocol.Schema(slices.DeleteFunc(s.Columns(), func(c protocol.Column) bool { return !slices.Contains(names, c.Name) }))
}

// Columns returns the stream's columns.
func (s *Sync) Columns() []protocol.Column { return protocol.Columns(s.Stream.JSONSchema) }

// Try reads, leaves the state alone, and returns the failure if there was one.
func (s *Sync) Try() *protocol.Failure {
	s.T.Helper()
	var states []*protocol.State
	if s.State != nil {
		states = append(states, s.State)
	}
	catalog := sdktest.Catalog(s.ConfiguredStream)
	if s.Features != nil {
		catalog.Lighter = &protocol.CatalogOptions{DestinationFeatures: s.Features}
	}
	s.Output = s.Read(catalog, states...)
	if err := s.Output.Err(); err != nil {
		return protocol.AsFailure(err)
	}
	return nil
}

// Run reads to the end, and returns the records.
func (s *Sync) Run() []string {
	s.T.Helper()
	return s.Cut(func(checkpoints int) int { return checkpoints })
}

// Cut reads as if it crashed after as many of its checkpoints as keep says, and
// returns the records that a destination would then hold.
func (s *Sync) Cut(keep func(checkpoints int) int) []string {
	s.T.Helper()
	require.Nil(s.T, s.Try())
	total := len(s.Output.States())
	records, left := []string{}, keep(total)
	for _, m := range s.Output.Messages {
		switch {
		case left == 0 && total > 0:
			return records
		case m.Record != nil:
			records = append(records, string(m.Record.Data))
		case m.State != nil:
			s.State, left = m.State, left-1
		}
	}
	return records
}

// Meta returns the metadata of each record of the last run; empty where it had none.
func (s *Sync) Meta() (metas []protocol.RecordMeta) {
	for _, m := range s.Output.Messages {
		if m.Record != nil {
			if metas = append(metas, protocol.RecordMeta{}); m.Record.Meta != nil {
				metas[len(metas)-1] = *m.Record.Meta
			}
		}
	}
	return metas
}

// Warnings returns those of the last run, as one text.
func (s *Sync) Warnings() (text string) {
	for _, n := range s.Output.Notices(protocol.NoticeWarning) {
		text += n.Message + "\n"
	}
	return text
}

// IDs returns the integer field "id" of each record.
func IDs(records []string) []int64 {
	ids := []int64{}
	for _, record := range records {
		var row struct{ ID int64 }
		_ = json.Unmarshal([]byte(record), &row) // a wrong id fails the test
		ids = append(ids, row.ID)
	}
	return ids
}
