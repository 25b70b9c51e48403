// Package table reads and changes one Iceberg table of format version 2: its files, manifests and snapshots.
//
// Rows are removed only by position deletes, which every reader applies. Those are worked out against
// one snapshot, and a commit holds only if that is still the current one; see [Table.Commit].
//
// Every file is written as part of a [Batch], by whose name it is known as ours.
// No other file is ever deleted.
package table

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rest"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

// FormatVersion is that of the tables which this package handles.
const FormatVersion = 2

const (
	maxAttempts  = 10
	firstBackoff = 25 * time.Millisecond
	maxBackoff   = 2 * time.Second
	// transfers is how many files of a table are read or written at once.
	transfers = 4
)

// A Catalog holds tables, and the way to their files.
type Catalog struct {
	*rest.Client
	// Storage is used where the catalog hands out no credentials.
	Storage objstore.Cloud

	mu      sync.Mutex
	buckets map[string]objstore.Store
}

// A Table is one as it was last loaded or committed to. Only one goroutine at a time may use it.
type Table struct {
	*rest.Metadata
	Name    rest.Name
	catalog *Catalog

	mu sync.Mutex
	// answer has the credentials that the catalog handed out at the time loaded.
	answer *rest.Table
	loaded time.Time

	// listed is the content of the manifest list listURL.
	listURL string
	listed  []iceberg.ManifestFile
}

// Load returns nil if there is no such table.
func (c *Catalog) Load(ctx context.Context, name rest.Name) (*Table, error) {
	answer, err := c.Client.Load(ctx, name)
	if answer == nil || err != nil {
		return nil, err
	}
	return &Table{Metadata: answer.Metadata, Name: name, catalog: c, answer: answer, loaded: time.Now()}, nil
}

// Create returns a new table, or the one that someone else has just made under that name.
func (c *Catalog) Create(ctx context.Context, name rest.Name, layout *Layout, properties map[string]string) (*Table, error) {
	properties["write.metadata.delete-after-commit.enabled"] = "true"
	properties["write.metadata.previous-versions-max"] = "10"
	if err := c.Client.Create(ctx, name, layout.Schema, layout.Spec, properties); err != nil {
		return nil, err
	}
	t, err := c.Load(ctx, name)
	if t == nil && err == nil {
		err = errDropped(name)
	}
	return t, err
}

// Reload fails if the table is gone, or is another one of the same name.
func (t *Table) Reload(ctx context.Context) error {
	fresh, err := t.catalog.Load(ctx, t.Name)
	if err != nil {
		return err
	}
	if fresh == nil || fresh.UUID != t.UUID {
		return errDropped(t.Name)
	}
	t.Metadata, t.answer, t.loaded = fresh.Metadata, fresh.answer, fresh.loaded
	return nil
}

func errDropped(name rest.Name) error {
	return &protocol.Failure{Kind: protocol.TransientError, Message: fmt.Sprintf("table %q was dropped while it was being loaded", name), Hint: "run again"}
}

// Update sends the commit that prepare makes of the table as it stands. If that meets another commit or gets
// no clear answer, it loads the table again and asks prepare anew, which must then see whether its earlier
// commit took effect. prepare returns nil if nothing is left to do.
func (t *Table) Update(ctx context.Context, prepare func() (*rest.Commit, error)) error {
	var failure error
	for attempt := 0; ; attempt++ {
		commit, err := prepare()
		if err != nil || commit == nil || commit.Empty() {
			return err
		}
		if attempt == maxAttempts {
			return fmt.Errorf("%w (tried %d times)", failure, attempt)
		}
		var metadata *rest.Metadata
		metadata, failure = t.catalog.Commit(ctx, t.Name, commit)
		if failure == nil {
			t.Metadata = metadata
			return nil
		}
		if !rest.MayRetry(failure) {
			return failure
		}
		select {
		case <-time.After(rand.N(min(firstBackoff<<attempt, maxBackoff))):
		case <-ctx.Done():
		}
		if err := t.Reload(ctx); err != nil {
			return err
		}
	}
}

// DescendsFrom reports whether readers see that snapshot or a later state of it, as they do unless the table was rolled back or replaced.
func (t *Table) DescendsFrom(id, sequence int64) bool {
	byID := make(map[int64]*rest.Snapshot, len(t.Snapshots))
	for _, s := range t.Snapshots {
		byID[s.ID] = s
	}
	s := t.Current()
	for s != nil && s.Sequence > sequence {
		if s.ParentID == nil { // it starts a new history, unless a catalog has cleared the id of an expired parent
			return byID[id] == nil
		}
		if byID[*s.ParentID] == nil {
			return true
		}
		s = byID[*s.ParentID]
	}
	return s != nil && s.ID == id
}
