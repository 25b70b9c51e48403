package sqlstore

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// Definition implements [store.Store].
func (s *Store) Definition(ctx context.Context, connection string) (json.RawMessage, error) {
	return s.unseal(ctx, "definition/"+connection, `SELECT definition FROM connections WHERE name = $1`, connection)
}

// SaveDefinition implements [store.Store].
func (s *Store) SaveDefinition(ctx context.Context, connection string, definition json.RawMessage) error {
	return s.exec(ctx, `INSERT INTO connections VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET definition = excluded.definition`,
		connection, s.box.Seal(definition, "definition/"+connection))
}

// Connections implements [store.Store].
func (s *Store) Connections(ctx context.Context) ([]string, error) {
	names, err := all(ctx, s, scanText, `SELECT name FROM connections`)
	slices.Sort(names) // whatever the database's collation
	return names, err
}

// Secret implements [store.Store].
func (s *Store) Secret(ctx context.Context, key string) ([]byte, error) {
	return s.unseal(ctx, "secret/"+key, `SELECT value FROM secrets WHERE key_hash = $1`, s.box.Hash(key))
}

// SaveSecret implements [store.Store].
func (s *Store) SaveSecret(ctx context.Context, key string, value []byte) error {
	return s.exec(ctx, `INSERT INTO secrets VALUES ($1, $2) ON CONFLICT (key_hash) DO UPDATE SET value = excluded.value`,
		s.box.Hash(key), s.box.Seal(value, "secret/"+key))
}

func (s *Store) unseal(ctx context.Context, label, query string, key any) ([]byte, error) {
	sealed, err := get[[]byte](ctx, s, query, key)
	if err != nil {
		return nil, err
	}
	return s.box.Open(sealed, label)
}

// Entries implements [store.Store].
func (s *Store) Entries(ctx context.Context, connection string) ([]store.Entry, error) {
	return all(ctx, s, func(rows *sql.Rows, e *store.Entry) error {
		var state []byte
		if err := rows.Scan(&e.Stream.Namespace, &e.Stream.Name, &state, (*[]byte)(&e.LoadRecord)); err != nil {
			return err
		}
		if state != nil && json.Unmarshal(state, &e.State) != nil {
			return fmt.Errorf("the saved state of %q in %s is damaged", e.Stream, connection)
		}
		return nil
	}, `SELECT namespace, stream, state, memo FROM entries WHERE connection = $1 ORDER BY namespace, stream`, connection)
}

// SaveEntries implements [store.Store]. Of two entries for a stream, the later wins.
func (s *Store) SaveEntries(ctx context.Context, connection string, entries []store.Entry) error {
	var rows [][]any
	seen := map[protocol.StreamID]bool{}
	for _, e := range slices.Backward(entries) {
		if seen[e.Stream] {
			continue
		}
		seen[e.Stream] = true
		var state []byte
		if e.State != nil {
			var err error
			if state, err = protocol.Marshal(e.State); err != nil {
				return fmt.Errorf("the state of %q is not valid JSON", e.Stream)
			}
		}
		rows = append(rows, []any{connection, []byte(e.Stream.Namespace), []byte(e.Stream.Name), orNull(state), orNull(e.LoadRecord)})
	}
	return s.inTx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return insert(ctx, tx, `INSERT INTO entries`, rows,
			`ON CONFLICT (connection, namespace, stream) DO UPDATE SET state = excluded.state, memo = excluded.memo`)
	})
}

func orNull(b []byte) any {
	if len(b) == 0 {
		return nil
	}
	return b
}

// Spec implements [store.Store].
func (s *Store) Spec(ctx context.Context, digest string) (*protocol.Spec, error) {
	raw, err := get[[]byte](ctx, s, `SELECT spec FROM specs WHERE digest = $1`, digest)
	if err != nil {
		return nil, err
	}
	spec := &protocol.Spec{}
	return spec, json.Unmarshal(raw, spec)
}

// SaveSpec implements [store.Store].
func (s *Store) SaveSpec(ctx context.Context, digest string, spec *protocol.Spec) error {
	raw, err := protocol.Marshal(spec)
	if err != nil {
		return err
	}
	return s.exec(ctx, `INSERT INTO specs VALUES ($1, $2) ON CONFLICT (digest) DO UPDATE SET spec = excluded.spec`, digest, raw)
}
