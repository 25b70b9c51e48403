package table

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rest"
	"github.com/lighterdata/lighter/connectors/sdk"
)

// summaryBatch is the key in a snapshot's summary that has the id of its batch, and so shows that the snapshot is ours.
const summaryBatch = "lighter.batch"

// An Edit is what one snapshot does to the one before it.
type Edit struct {
	// Layout is that of Data. With Evolve it becomes the table's.
	Layout *Layout
	Evolve bool
	Data   []iceberg.DataFile
	// Clear removes all earlier files.
	Clear bool
	// Properties are set on the table, or removed if they are empty. Summary goes into the snapshot.
	Properties, Summary map[string]string

	deletes []iceberg.DataFile
	removed []*file
	// compacts says that the rows stay the same, and that small manifests are merged.
	compacts bool
}

// remove takes out a data file with its deletes.
func (e *Edit) remove(f *file) { e.removed = append(append(e.removed, f), f.deletes...) }

// Commit adds a snapshot with the edit that build makes for it. build is asked anew whenever another
// commit has come between, so it must work from the table as it stands. It returns nil if nothing is left to do.
//
// A batch that failed, or whose commit was not answered plainly, leaves its unused files to [Table.Sweep].
func (t *Table) Commit(ctx context.Context, b *Batch, build func(next *rest.Snapshot) (*Edit, error)) error {
	var sent []int64
	var used urlSet
	err := t.Update(ctx, func() (*rest.Commit, error) {
		used = nil
		if slices.ContainsFunc(sent, func(id int64) bool { return t.Snapshot(id) != nil }) {
			return nil, nil
		}
		next := t.NextSnapshot()
		edit, err := build(next)
		if edit == nil || err != nil {
			return nil, err
		}
		if err := t.removeDanglingDeletes(ctx, edit); err != nil {
			return nil, err
		}
		sent = append(sent, next.ID)
		w := &snapshotWriter{ctx: ctx, table: t, batch: b, edit: edit, snapshot: next, used: urlSet{}}
		used = w.used
		return w.write()
	})
	if err != nil || used == nil || !b.local {
		return err
	}
	if err := t.removeWritten(ctx, b, used); err != nil {
		sdk.Debugf(ctx, "table %s keeps some unused files for now: %v", t.Name, err)
	}
	return nil
}

// A snapshotWriter writes the manifests of one attempt at a commit.
type snapshotWriter struct {
	ctx      context.Context
	table    *Table
	batch    *Batch
	edit     *Edit
	snapshot *rest.Snapshot

	schema *iceberg.Schema
	// open has the manifests that are being written, and list the finished ones.
	open    map[manifestKind]*newManifest
	list    []iceberg.ManifestFile
	summary summary
	// used has the new files that the snapshot refers to.
	used urlSet
}

// A manifest has only files of one kind.
type manifestKind struct {
	content iceberg.ManifestContent
	specID  int
}

type newManifest struct {
	*iceberg.ManifestWriter
	content bytes.Buffer
}

const (
	// fullManifest is the size at which another is begun, and a smallManifest is merged with others.
	fullManifest  = 2 << 20
	smallManifest = fullManifest / 2
)

func (w *snapshotWriter) write() (*rest.Commit, error) {
	t, edit := w.table, w.edit
	commit := t.NewCommit()
	w.schema, w.open, w.summary = t.Schema(), map[manifestKind]*newManifest{}, summary{}
	var spec iceberg.PartitionSpec
	if edit.Layout != nil {
		spec = edit.Layout.Spec
	}
	if edit.Evolve {
		w.schema = commit.SetSchema(edit.Layout.Schema)
		spec = commit.SetSpec(spec)
	}
	for _, f := range edit.Data {
		if err := w.add(iceberg.ManifestContentData, spec, f); err != nil {
			return nil, err
		}
	}
	for _, f := range edit.deletes {
		if err := w.add(iceberg.ManifestContentDeletes, *t.Spec(int(f.SpecID())), f); err != nil {
			return nil, err
		}
	}
	if err := w.carryOver(); err != nil {
		return nil, err
	}
	if err := w.writeList(); err != nil {
		return nil, err
	}
	w.snapshot.SchemaID = w.schema.ID
	w.snapshot.Summary = w.summary.finish(t.Current(), edit)
	w.snapshot.Summary[summaryBatch] = w.batch.ID
	maps.Copy(w.snapshot.Summary, edit.Summary)
	commit.AddSnapshot(w.snapshot)
	commit.SetProperties(edit.Properties)
	return commit, nil
}

func (w *snapshotWriter) add(content iceberg.ManifestContent, spec iceberg.PartitionSpec, f iceberg.DataFile) error {
	w.used[f.FilePath()] = true
	w.summary.count(added, f)
	entry := iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &w.snapshot.ID, nil, nil, f)
	return w.writeEntry(content, spec, (*iceberg.ManifestWriter).Add, entry)
}

// carryOver takes on the parent's manifests, and writes those again that lose a file, are to be merged or get wider partition values.
func (w *snapshotWriter) carryOver() error {
	t := w.table
	manifests, err := t.manifests(w.ctx, t.Current())
	if err != nil {
		return err
	}
	removedFiles, touched := urlSet{}, urlSet{}
	for _, f := range w.edit.removed {
		removedFiles[f.url], touched[f.manifest] = true, true
	}
	for _, m := range manifests {
		isMerged := w.edit.compacts && m.Length() < smallManifest
		isWidened := t.widensPartition(t.Spec(int(m.PartitionSpecID())), w.schema)
		if !w.edit.Clear && !isMerged && !isWidened && !touched[m.FilePath()] {
			if hasLiveFiles(m) {
				w.list = append(w.list, m)
			}
			continue
		}
		err := t.eachEntry(w.ctx, m, func(e iceberg.ManifestEntry) error {
			write := (*iceberg.ManifestWriter).Existing
			if w.edit.Clear || removedFiles[e.DataFile().FilePath()] {
				write = (*iceberg.ManifestWriter).Delete
				w.summary.count(removed, e.DataFile())
			}
			return w.writeEntry(m.ManifestContent(), *t.Spec(int(m.PartitionSpecID())), write, e)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

type entryWriter func(*iceberg.ManifestWriter, iceberg.ManifestEntry) error

func (w *snapshotWriter) writeEntry(content iceberg.ManifestContent, spec iceberg.PartitionSpec, write entryWriter, e iceberg.ManifestEntry) (err error) {
	kind := manifestKind{content, spec.ID()}
	m := w.open[kind]
	if m == nil {
		m = &newManifest{}
		schema := w.table.schemaWithSources(spec, w.schema)
		m.ManifestWriter, err = iceberg.NewManifestWriter(FormatVersion, &m.content, spec, schema, w.snapshot.ID, iceberg.WithManifestWriterContent(content))
		if err != nil {
			return err
		}
		w.open[kind] = m
	}
	if err := write(m.ManifestWriter, e); err != nil || m.content.Len() < fullManifest {
		return err
	}
	return w.finishManifest(kind)
}

func (w *snapshotWriter) finishManifest(kind manifestKind) error {
	m := w.open[kind]
	delete(w.open, kind)
	if err := m.Close(); err != nil {
		return err
	}
	url, err := w.table.putMetadata(w.ctx, w.batch, m.content.Bytes())
	if err != nil {
		return err
	}
	w.used[url] = true
	finished, err := m.ToManifestFile(url, int64(m.content.Len()))
	w.list = append(w.list, finished)
	return err
}

func (w *snapshotWriter) writeList() error {
	for kind := range w.open {
		if err := w.finishManifest(kind); err != nil {
			return err
		}
	}
	list, err := encodeList(w.snapshot, w.list)
	if err != nil {
		return err
	}
	url, err := w.table.putMetadata(w.ctx, w.batch, list)
	if err != nil {
		return err
	}
	w.snapshot.ManifestList, w.used[url] = url, true
	w.table.listURL = url
	w.table.listed, err = iceberg.ReadManifestList(bytes.NewReader(list)) // with the sequence numbers that it has given out
	return err
}

func encodeList(s *rest.Snapshot, manifests []iceberg.ManifestFile) ([]byte, error) {
	var list bytes.Buffer
	err := iceberg.WriteManifestList(FormatVersion, &list, s.ID, s.ParentID, &s.Sequence, 0, manifests)
	return list.Bytes(), err
}

// SwapProperties returns the commit that sets properties of a table which never has rows, and fails if another such commit
// came first. A catalog cannot be asked to compare a property, so each puts a new, empty snapshot in the place of the last.
func (t *Table) SwapProperties(ctx context.Context, properties map[string]string) (*rest.Commit, error) {
	next := t.NextSnapshot()
	next.Summary = summary{}.finish(nil, &Edit{})
	next.ManifestList = t.metadataFolder() + t.UUID + ".avro"
	if t.Current() == nil {
		list, err := encodeList(next, nil)
		if err == nil {
			err = t.put(ctx, next.ManifestList, list)
		}
		if err != nil {
			return nil, err
		}
	}
	commit := t.NewCommit()
	commit.AddSnapshot(next)
	commit.RemoveSnapshots(t.Snapshots)
	commit.SetProperties(properties)
	return commit, nil
}
