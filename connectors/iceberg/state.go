package iceberg

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rest"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/table"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/protocol"
)

const (
	// tablesAtOnce is how many are loaded or committed to at once.
	tablesAtOnce = 4
	// rememberedWrites is how many writes of a state can come after one whose answer was lost, before that is looked for.
	rememberedWrites = 32
)

// A state is what a connection keeps beside its tables, since few catalogs can commit to several
// at once. It is a property of a table that has no rows.
type state struct {
	Version    int      `json:"version"`
	Connection string   `json:"connection"`
	Entries    []*entry `json:"entries"`
	// Writes has the ids of the latest ones.
	Writes []string `json:"writes"`
}

// An entry is about one stream or, under the zero id, about the checkpoint that streams share.
type entry struct {
	Stream protocol.StreamID `json:"stream"`
	// TableUUID is that of the stream's table, once it has one.
	TableUUID string `json:"table_uuid,omitempty"`
	// Checkpoint counts unless the table has one that is at least as new.
	Checkpoint *protocol.Checkpoint `json:"checkpoint,omitempty"`
	// Batch has the last change that was entered here. The table has it once its [record.Entered] says so.
	Batch *table.Batch `json:"batch,omitempty"`
}

func (s *state) find(id protocol.StreamID) *entry {
	if i := slices.IndexFunc(s.Entries, func(e *entry) bool { return e.Stream == id }); i >= 0 {
		return s.Entries[i]
	}
	return nil
}

// entry adds one if the stream has none.
func (s *state) entry(id protocol.StreamID) *entry {
	e := s.find(id)
	if e == nil {
		e = &entry{Stream: id}
		s.Entries = append(s.Entries, e)
	}
	return e
}

func stateOf(t *table.Table) (*state, error) {
	s := &state{}
	if t == nil {
		return s, nil
	}
	return s, decode(t, []byte(t.Properties[stateProperty]), s)
}

func (d *destination) loadState(ctx context.Context, connection string) (*state, error) {
	t, err := d.catalog.Load(ctx, d.stateName(connection))
	if err != nil {
		return nil, err
	}
	return stateOf(t)
}

// updateState stores what edit makes of the state, and asks it anew if another write came between.
func (d *destination) updateState(ctx context.Context, connection string, edit func(*state) error) error {
	t, err := d.catalog.Load(ctx, d.stateName(connection))
	if t == nil && err == nil {
		unused := iceberg.NestedField{ID: 1, Name: "unused", Type: iceberg.PrimitiveTypes.String}
		layout := table.NewLayout(iceberg.NewSchema(0, unused), iceberg.NewPartitionSpec())
		t, err = d.catalog.Create(ctx, d.stateName(connection), layout, map[string]string{
			"comment": "Lighter keeps a connection's checkpoints in the properties of this table. It has no rows.",
		})
	}
	if err != nil {
		return err
	}
	id := rand.Text()[:13]
	return t.Update(ctx, func() (*rest.Commit, error) {
		s, err := stateOf(t)
		if err != nil || slices.Contains(s.Writes, id) {
			return nil, err
		}
		if err := edit(s); err != nil {
			return nil, err
		}
		s.Version, s.Connection = formatVersion, connection
		s.Writes = append(s.Writes[max(len(s.Writes)+1-rememberedWrites, 0):], id)
		return t.SwapProperties(ctx, map[string]string{stateProperty: encode(s)})
	})
}

// A standing is a stream's entry, held against its table.
type standing struct {
	// checkpoint has the sequence number 0 if there is none.
	checkpoint protocol.Checkpoint
	// intact says that the table is still the stream's, with all that was committed to it.
	intact bool
	// unfinished says that the table lacks the entry's batch.
	unfinished bool
}

// standingOf takes a table that may be nil.
func standingOf(connection string, e *entry, t *table.Table) (s standing, err error) {
	r, err := recordOf(t)
	if err != nil {
		return s, err
	}
	s.checkpoint.Stream = e.Stream
	if e.Checkpoint != nil {
		s.checkpoint = *e.Checkpoint
	}
	s.intact = t != nil && t.UUID == e.TableUUID && r.owner(t) == keeper.Owner{Connection: connection, Stream: e.Stream}
	switch {
	case s.intact:
		s.unfinished = e.Batch != nil && e.Batch.ID != r.Entered
		if r.Checkpoint != nil && r.Checkpoint.Seq >= s.checkpoint.Seq {
			s.checkpoint = *r.Checkpoint
		}
	case e.TableUUID != "":
		s.checkpoint.Missing = true
		if s.checkpoint.Body == nil { // it went with the table
			s.checkpoint.Body = []byte(encode(protocol.CheckpointBody{Version: protocol.CheckpointVersion}))
		}
	}
	return s, nil
}

// loadStanding also returns the stream's table, which may be nil.
func (d *destination) loadStanding(ctx context.Context, connection string, e *entry) (s standing, t *table.Table, err error) {
	if e.TableUUID != "" {
		t, err = d.catalog.Load(ctx, d.tableName(e.Stream))
		if err != nil {
			return s, nil, err
		}
	}
	s, err = standingOf(connection, e, t)
	return s, t, err
}

// inParallel calls f with each number below n, and returns the first error.
func inParallel(n int, f func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(tablesAtOnce)
	for i := range n {
		group.Go(func() error { return f(i) })
	}
	return group.Wait()
}

// ReadCheckpoints implements [keeper.Store].
func (d *destination) ReadCheckpoints(ctx context.Context, connection string) ([]keeper.Stored, error) {
	s, err := d.loadState(ctx, connection)
	if err != nil {
		return nil, err
	}
	stored := make([]keeper.Stored, len(s.Entries))
	err = inParallel(len(stored), func(i int) error {
		found, _, err := d.loadStanding(ctx, connection, s.Entries[i])
		found.checkpoint.Unfinished = found.unfinished
		stored[i] = keeper.Stored{Checkpoint: found.checkpoint, Covered: true, Intact: !found.checkpoint.Missing}
		return err
	})
	return slices.DeleteFunc(stored, func(s keeper.Stored) bool { return s.Body == nil }), err
}

// UpdateCheckpoints implements [keeper.Store].
func (d *destination) UpdateCheckpoints(ctx context.Context, connection string, _ []protocol.StreamID, update func(keeper.Swap) error) error {
	return d.updateState(ctx, connection, func(s *state) error { return update(d.swapIn(ctx, connection, s)) })
}

// swapIn returns the swap that stores checkpoints in the state.
func (d *destination) swapIn(ctx context.Context, connection string, s *state) keeper.Swap {
	return func(prior int64, next protocol.Checkpoint) (bool, error) {
		e := s.entry(next.Stream)
		found, _, err := d.loadStanding(ctx, connection, e)
		if err != nil || found.checkpoint.Seq != prior {
			return false, err
		}
		next.Missing, next.Unfinished = false, false
		e.Checkpoint = &next
		return true, nil
	}
}

// register points the entry at the table. Its checkpoint stays as it was read, so that the load can replace it.
func (e *entry) register(connection string, t *table.Table) error {
	before, err := standingOf(connection, e, t)
	if err != nil || before.intact {
		return err
	}
	e.TableUUID, e.Batch, e.Checkpoint = t.UUID, nil, nil
	after, err := standingOf(connection, e, t)
	hasOwnCheckpoint := after.intact && after.checkpoint.Seq > 0
	if before.checkpoint.Body != nil && !hasOwnCheckpoint {
		e.Checkpoint = &before.checkpoint
	}
	return err
}

// register has the state name the tables of the streams, and returns it.
func (d *destination) register(ctx context.Context, connection string, streams []*stream) (*state, error) {
	current, err := d.loadState(ctx, connection)
	if err != nil {
		return nil, err
	}
	isNew := func(s *stream) bool { return current.entry(s.ID).TableUUID != s.table.UUID }
	if !slices.ContainsFunc(streams, isNew) {
		return current, nil
	}
	err = d.updateState(ctx, connection, func(st *state) error {
		current = st
		for _, s := range streams {
			if err := st.entry(s.ID).register(connection, s.table); err != nil {
				return err
			}
		}
		return nil
	})
	return current, err
}
