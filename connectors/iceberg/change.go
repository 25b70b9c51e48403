package iceberg

import (
	"context"
	"maps"
	"strconv"

	"github.com/apache/iceberg-go"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rest"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/rowfile"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/table"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// changeDocument is the name under which a batch keeps its change.
const changeDocument = "change"

// A change is what one commit does to one table. It says which keys go, not which positions,
// so it holds whatever other engines do to the table's files before it is applied.
type change struct {
	Version int `json:"version"`
	// Layout is that of the files. It is nil if there are none to be.
	Layout *table.Layout `json:"layout,omitempty"`
	// Files are the data files, as from [table.Layout.EncodeFiles]. They are set only while the change is stored.
	Files []byte `json:"files,omitempty"`
	// Key names the columns by which the files' rows take the place of stored ones, followed by that of the notes.
	Key []string `json:"key,omitempty"`
	// Removals are files with only those columns, whose keys are deleted.
	Removals []keyFile `json:"removals,omitempty"`
	// Clear removes all stored rows. Replace also gives the table the Layout, and its record the Columns.
	Clear   bool              `json:"clear,omitempty"`
	Replace bool              `json:"replace,omitempty"`
	Columns map[string]string `json:"columns,omitempty"`

	Checkpoint *protocol.Checkpoint `json:"checkpoint,omitempty"`

	stream *stream
	batch  *table.Batch
	files  []iceberg.DataFile
	// journaled says that it came through the connection's state.
	journaled bool
	// guard, if set, is asked before each attempt. properties are set with the commit.
	guard      func() error
	properties map[string]string
}

// A keyFile is one that keys are read from.
type keyFile struct {
	URL  string `json:"url"`
	Size int64  `json:"size"`
	Rows int64  `json:"rows"`
}

func keyFiles(files []iceberg.DataFile) (list []keyFile) {
	for _, f := range files {
		list = append(list, keyFile{f.FilePath(), f.FileSizeBytes(), f.Count()})
	}
	return list
}

var errConcurrentCommit = &protocol.Failure{
	Kind:    protocol.TransientError,
	Message: "another run has committed to the table since this one began to write its files",
	Hint:    "nothing was loaded twice; make sure that only one runner has this connection, then run again",
}

// commit makes the changes and the checkpoints durable in one step. streams has those of the changes, and any others of the commit.
func (d *destination) commit(ctx context.Context, connection string, streams []*stream, changes []*change, checkpoints []protocol.Checkpoint) error {
	st, err := d.register(ctx, connection, streams)
	if err != nil {
		return err
	}
	for _, c := range changes {
		for i := range checkpoints {
			if checkpoints[i].Stream == c.stream.ID {
				c.Checkpoint = &checkpoints[i]
			}
		}
	}
	switch {
	case len(changes)+len(checkpoints) == 0:
		return nil
	case len(changes) == 1 && (len(checkpoints) == 0 || len(checkpoints) == 1 && changes[0].Checkpoint != nil):
		return changes[0].stream.Fail(changes[0].applyDirectly(ctx, st))
	}
	if err := d.journal(ctx, connection, changes, checkpoints); err != nil {
		return err
	}
	return inParallel(len(changes), func(i int) error { return changes[i].stream.Fail(changes[i].apply(ctx)) })
}

// applyDirectly commits a change whose checkpoint, if it has one, is the only one.
func (c *change) applyDirectly(ctx context.Context, st *state) error {
	s, guard := c.stream, c.guard
	c.guard = func() error {
		found, err := statusOf(s.connection, st.entry(s.ID), s.table)
		switch {
		case err != nil:
			return err
		case found.unfinished, c.Checkpoint != nil && found.checkpoint.Seq != c.Checkpoint.Seq-1:
			return sdk.ErrCheckpointMoved
		case guard != nil:
			return guard()
		}
		return nil
	}
	return c.apply(ctx)
}

// apply commits the change to its table, unless the table has it, and then looks after the table.
func (c *change) apply(ctx context.Context) error {
	s := c.stream
	if err := s.table.Reload(ctx); err != nil {
		return err
	}
	err := s.table.Commit(ctx, c.batch, func(next *rest.Snapshot) (*table.Edit, error) { return c.edit(ctx, next) })
	if err == nil {
		s.hasWrittenRows = s.hasWrittenRows || len(c.files) > 0
		s.maintain(ctx)
	}
	return err
}

// edit returns what the change does to the table as it stands, or nil if it has been applied.
func (c *change) edit(ctx context.Context, next *rest.Snapshot) (*table.Edit, error) {
	r, err := c.stream.ownRecord()
	if err != nil || r.Batch == c.batch.ID || r.Journaled == c.batch.ID {
		return nil, err
	}
	if c.guard != nil {
		if err := c.guard(); err != nil {
			return nil, err
		}
	}
	if r.Commits != c.batch.After {
		return nil, errConcurrentCommit
	}
	r.Commits++
	r.Batch, r.Snapshot, r.Sequence = c.batch.ID, next.ID, next.Sequence
	edit := &table.Edit{Layout: c.Layout, Evolve: c.Replace, Data: c.files, Clear: c.Clear}
	edit.Summary = map[string]string{"lighter.connection": r.Connection}
	if c.journaled {
		r.Journaled = c.batch.ID
	}
	if err := c.deleteKeys(ctx, edit); err != nil {
		return nil, err
	}
	if c.Layout != nil {
		r.HasUpsertedRows = (c.Key != nil || c.stream.Dedup) && c.stream.table.HasDataAfter(edit)
	}
	if c.Replace {
		r.Columns = c.Columns
	}
	if c.Checkpoint != nil {
		r.Checkpoint = c.Checkpoint
		edit.Summary["lighter.checkpoint"] = strconv.FormatInt(c.Checkpoint.Seq, 10)
	}
	edit.Properties = r.property()
	if st, _ := stageOf(c.stream.table); st != nil && st.hasExpired() { // the sweep then removes its files
		edit.Properties[stageProperty] = ""
	}
	maps.Copy(edit.Properties, c.properties)
	return edit, nil
}

// deleteKeys has the edit delete the stored rows whose keys the change has.
func (c *change) deleteKeys(ctx context.Context, edit *table.Edit) error {
	t, files := c.stream.table, append(keyFiles(c.files), c.Removals...)
	if c.Key == nil || c.Clear || len(files) == 0 {
		return nil
	}
	if hasNone, err := t.HasNoFiles(ctx); hasNone || err != nil {
		return err
	}
	var columns []rowfile.Column
	for _, name := range c.Key {
		columns = append(columns, c.Layout.Columns[c.Layout.Places()[name]])
	}
	var count int64
	for _, f := range files {
		count += f.Rows
	}
	keys := table.NewKeySet(columns, count)
	defer keys.Drop()
	for _, f := range files {
		if err := t.ReadFile(ctx, f.URL, f.Size, columns, func(_ int64, values []row.Value) error { return keys.Add(values) }); err != nil {
			return err
		}
	}
	return t.Delete(ctx, c.batch, keys, edit)
}
