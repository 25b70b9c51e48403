package table

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/lighterdata/lighter/connectors/internal/schema"
)

// A Batch is the files that are written for one commit. All their names start with its id.
//
// Before the first of them it writes a marker, which goes once the batch has no unused files. So a marker that
// stays shows a later load which files a crash may have left, with no listing of the whole table.
type Batch struct {
	ID string `json:"id"`
	// After is the owner's count of commits when the batch began. The owner promises
	// not to commit the batch at a higher count, unless it tells [Table.Sweep] to skip it.
	After int64 `json:"after"`
	// Sequence was the table's last one then, so only later snapshots can have the batch's files.
	Sequence int64 `json:"sequence"`

	mu     sync.Mutex
	marked bool
	// written has the files of this process. local says that no other has written any.
	written []string
	local   bool
}

// batchPrefix starts the id of each batch. It has the form of the start of a UUID, as some catalogs ask of a manifest's name.
func (t *Table) batchPrefix() string {
	digits := schema.Digest("lighter", t.UUID)
	return digits[:8] + "-" + digits[8:12] + "-"
}

func (t *Table) dataFolder() string     { return strings.TrimRight(t.Location, "/") + "/data/lighter/" }
func (t *Table) metadataFolder() string { return strings.TrimRight(t.Location, "/") + "/metadata/" }
func (t *Table) markerPrefix() string   { return t.dataFolder() + "open_" + t.batchPrefix() }

func (t *Table) markerURL(b *Batch) string {
	return fmt.Sprintf("%sopen_%s_%d_%d", t.dataFolder(), b.ID, b.After, b.Sequence)
}

// isOurs reports whether a batch of this table wrote the file.
func (t *Table) isOurs(url string) bool {
	return strings.HasPrefix(url, t.dataFolder()+t.batchPrefix()) || strings.HasPrefix(url, t.metadataFolder()+t.batchPrefix()) ||
		strings.HasPrefix(url, t.markerPrefix())
}

// NewBatch writes nothing.
func (t *Table) NewBatch(after int64) *Batch {
	prefix := t.batchPrefix()
	return &Batch{ID: prefix + uuid.NewString()[len(prefix):], After: after, Sequence: t.LastSequence, local: true}
}

// trackFile notes a file that is about to be written.
func (t *Table) trackFile(ctx context.Context, b *Batch, url string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.marked {
		if err := t.put(ctx, t.markerURL(b), []byte(b.ID)); err != nil {
			return err
		}
		b.marked = true
	}
	b.written = append(b.written, url)
	return nil
}

func (t *Table) newDataURL(b *Batch) string {
	return fmt.Sprintf("%s%s-%016x.parquet", t.dataFolder(), b.ID, rand.Uint64())
}

// putMetadata writes a manifest or a manifest list.
func (t *Table) putMetadata(ctx context.Context, b *Batch, data []byte) (url string, err error) {
	url = fmt.Sprintf("%s%s-m%d.avro", t.metadataFolder(), b.ID, rand.Uint64())
	if err := t.trackFile(ctx, b, url); err != nil {
		return "", err
	}
	return url, t.put(ctx, url, data)
}

// DocumentURL is where a batch keeps a small file of its owner's, which no snapshot refers to.
func (t *Table) DocumentURL(b *Batch, name string) string { return t.dataFolder() + b.ID + "-" + name }

// PutDocument writes that file.
func (t *Table) PutDocument(ctx context.Context, b *Batch, name string, data []byte) error {
	url := t.DocumentURL(b, name)
	if err := t.trackFile(ctx, b, url); err != nil {
		return err
	}
	return t.put(ctx, url, data)
}

// Abandon deletes what this process has written for a batch. No commit may have been sent that has those files.
func (t *Table) Abandon(ctx context.Context, b *Batch) error { return t.removeWritten(ctx, b, nil) }

func (t *Table) removeWritten(ctx context.Context, b *Batch, keep map[string]bool) error {
	unused := slices.DeleteFunc(b.written, func(url string) bool { return keep[url] })
	b.written = nil
	if err := t.remove(ctx, unused); err != nil || !b.local || !b.marked {
		return err
	}
	b.marked = false
	return t.remove(ctx, []string{t.markerURL(b)})
}

// Sweep removes the unused files of each batch that began at a lower count of commits than the table has now, except the one with the id skipped.
func (t *Table) Sweep(ctx context.Context, commits int64, skipped string) error {
	markers, err := t.List(ctx, t.markerPrefix())
	if err != nil {
		return err
	}
	for _, url := range markers {
		b := &Batch{}
		_, err := fmt.Sscanf(strings.ReplaceAll(path.Base(url), "_", " "), "open %s %d %d", &b.ID, &b.After, &b.Sequence)
		if err != nil || b.After >= commits || b.ID == skipped {
			continue
		}
		if err := t.Prune(ctx, b, nil); err != nil {
			return err
		}
		if err := t.remove(ctx, []string{url}); err != nil {
			return err
		}
	}
	return nil
}

// Prune deletes the batch's files that are neither in a snapshot nor in keep. The caller must know that no commit which has them can still succeed.
func (t *Table) Prune(ctx context.Context, b *Batch, keep map[string]bool) error {
	unused := urlSet{}
	for _, folder := range []string{t.dataFolder(), t.metadataFolder()} {
		urls, err := t.List(ctx, folder+b.ID)
		if err != nil {
			return err
		}
		for _, url := range urls {
			if !keep[url] {
				unused[url] = true
			}
		}
	}
	seen := urlSet{}
	for _, s := range t.Snapshots {
		if s.Sequence <= b.Sequence || len(unused) == 0 {
			continue
		}
		delete(unused, s.ManifestList)
		manifests, err := t.manifests(ctx, s)
		if err != nil {
			return err
		}
		for _, m := range manifests {
			if m.SequenceNum() <= b.Sequence || seen[m.FilePath()] {
				continue
			}
			seen[m.FilePath()] = true
			delete(unused, m.FilePath())
			if err := t.eachEntry(ctx, m, unused.dropEntry); err != nil {
				return err
			}
		}
	}
	return t.remove(ctx, unused.list())
}

type urlSet map[string]bool

func (s urlSet) dropEntry(e iceberg.ManifestEntry) error {
	delete(s, e.DataFile().FilePath())
	return nil
}

func (s urlSet) list() (urls []string) {
	for url := range s {
		urls = append(urls, url)
	}
	return urls
}
