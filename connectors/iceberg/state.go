package iceberg

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rest"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/table"
	"github.com/lighterdata/lighter/protocol"
)

const (
	// tablesAtOnce is how many are loaded or committed to at once.
	tablesAtOnce = 4
	// rememberedWrites is how many writes of a state can come after one whose answer was lost, before that is looked for.
	rememberedWrites = 32
	// maxStateWrites is how often one write is tried. It is looked for after a time between minConfirmDelay and maxConfirmDelay.
	maxStateWrites  = 8
	minConfirmDelay = 20 * time.Millisecond
	maxConfirmDelay = 200 * time.Millisecond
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
	// Batch has the last change that was journaled here. The table has it once its [record.Journaled] says so.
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
//
// All workers of a job write here, and SeaweedFS's catalog accepts two commits that arrive together
// and keeps only one. So a write counts once it is still there a moment later.
func (d *destination) updateState(ctx context.Context, connection string, edit func(*state) error) error {
	id := rand.Text()[:13]
	var failure error = errStateOverwritten
	for attempt := 0; ; attempt++ {
		t, err := d.loadOrCreateStateTable(ctx, connection)
		if err != nil {
			return err
		}
		if s, err := stateOf(t); err != nil || slices.Contains(s.Writes, id) {
			return err
		}
		if attempt == maxStateWrites {
			return failure
		}
		began := time.Now()
		err = t.Update(ctx, func() (*rest.Commit, error) { return stateCommit(ctx, t, connection, id, edit) })
		if err != nil && protocol.AsFailure(err).Kind != protocol.TransientError {
			return err
		}
		failure = cmp.Or(err, failure)
		time.Sleep(min(minConfirmDelay+2*time.Since(began), maxConfirmDelay))
	}
}

var errStateOverwritten = &protocol.Failure{
	Kind: protocol.TransientError, Message: "the catalog keeps accepting a commit of the checkpoints and then losing it",
	Hint: "run again with fewer workers",
}

func (d *destination) loadOrCreateStateTable(ctx context.Context, connection string) (*table.Table, error) {
	t, err := d.catalog.Load(ctx, d.stateName(connection))
	if t != nil || err != nil {
		return t, err
	}
	unused := iceberg.NestedField{ID: 1, Name: "unused", Type: iceberg.PrimitiveTypes.String}
	layout := table.NewLayout(iceberg.NewSchema(0, unused), iceberg.NewPartitionSpec())
	return d.catalog.Create(ctx, d.stateName(connection), layout, map[string]string{
		"comment": "Lighter keeps a connection's checkpoints in the properties of this table. It has no rows.",
	})
}

// stateCommit returns nil if the table has the write with that id.
func stateCommit(ctx context.Context, t *table.Table, connection, id string, edit func(*state) error) (*rest.Commit, error) {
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
