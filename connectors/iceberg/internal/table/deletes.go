package table

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rowfile"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/spill"
	"github.com/lighterdata/lighter/protocol/row"
)

// locate returns, for each data file of its listing, the positions that have one of the keys, deleted or not.
// It reads only the key's columns, and only of the files whose bounds admit a key.
func (t *Table) locate(ctx context.Context, keys *KeySet) (*listing, []spill.Bits, error) {
	slices.SortFunc(keys.ranks, compareRanks)
	l, err := t.list(ctx, keys.mayBeIn)
	if err != nil {
		return nil, nil, err
	}
	found := make([]spill.Bits, len(l.data))
	if keys.hashes == nil {
		return l, found, t.locateMany(ctx, keys, l, found)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for i, f := range l.data {
		group.Go(func() error {
			var hasher Hasher
			return t.read(ctx, f, keys.columns, func(position int64, values []row.Value) error {
				if _, has := keys.hashes[hasher.Hash(values)]; has {
					found[i].Add(position)
				}
				return nil
			})
		})
	}
	return l, found, group.Wait()
}

// locateMany spreads the table's keys over the same buckets as the set's, and compares one bucket at a time.
func (t *Table) locateMany(ctx context.Context, keys *KeySet, l *listing, found []spill.Bits) error {
	var stored spill.Rows
	defer stored.Drop()
	for i, f := range l.data {
		err := t.read(ctx, f, keys.columns, func(position int64, values []row.Value) error {
			hash := keys.hasher.Hash(values)
			return stored.Add(hash.Bucket(keys.buckets), []row.Value{hash.Value(), row.Int(int64(i)), row.Int(position)})
		})
		if err != nil {
			return err
		}
	}
	for bucket := 0; bucket < keys.buckets && stored.Count() > 0; bucket++ {
		hashes, err := keys.load(bucket)
		if err != nil {
			return err
		}
		err = stored.Each(bucket, func(values []row.Value) error {
			if _, has := hashes[Hash(values[0].Text)]; has {
				found[values[1].Int].Add(values[2].Int)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Lookup visits the rows that have one of the keys.
func (t *Table) Lookup(ctx context.Context, keys *KeySet, columns []rowfile.Column, visit func([]row.Value) error) error {
	l, found, err := t.locate(ctx, keys)
	if err != nil {
		return err
	}
	for i, f := range l.data {
		if found[i] == nil {
			continue
		}
		err := l.readLive(ctx, f, columns, func(position int64, values []row.Value) error {
			if !found[i].Has(position) {
				return nil
			}
			return visit(values)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Delete adds to the edit what removes the rows that have one of the keys.
//
// A data file gets one file of deletes, which takes the place of its earlier one. So a reader
// never has more of them than of data files. A data file that has no row left is removed.
func (t *Table) Delete(ctx context.Context, b *Batch, keys *KeySet, edit *Edit) error {
	l, found, err := t.locate(ctx, keys)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for i, f := range l.data {
		if found[i] == nil {
			continue
		}
		group.Go(func() error {
			var part Edit
			err := l.deleteFrom(ctx, b, f, found[i], &part)
			mu.Lock()
			defer mu.Unlock()
			edit.deletes = append(edit.deletes, part.deletes...)
			edit.removed = append(edit.removed, part.removed...)
			return err
		})
	}
	return group.Wait()
}

func (l *listing) deleteFrom(ctx context.Context, b *Batch, f *file, positions spill.Bits, edit *Edit) error {
	deleted, shared, err := l.deleted(ctx, f)
	if err != nil {
		return err
	}
	before := deleted.Count()
	for position := range positions.All() {
		if !shared.Has(position) {
			deleted.Add(position)
		}
	}
	switch deleted.Count() {
	case before:
		return nil
	case f.rows:
		edit.remove(f)
		return nil
	}
	out, err := createFile(deleteColumns, *l.table.Spec(f.specID), f.partition)
	if err != nil {
		return err
	}
	defer out.drop()
	values := []row.Value{row.Text(f.url), {}}
	for position := range deleted.All() {
		values[1] = row.Int(position)
		if err := out.Add(values); err != nil {
			return spill.NoRoom(err)
		}
	}
	builder, err := l.table.upload(ctx, b, out, iceberg.EntryContentPosDeletes)
	if err != nil {
		return err
	}
	edit.deletes = append(edit.deletes, builder.Build())
	edit.removed = append(edit.removed, f.deletes...)
	return nil
}

// removeDanglingDeletes adds to the edit our files of deletes whose data file another engine has removed.
// They delete nothing, but a reader that answers count(*) from a snapshot's totals would subtract them.
func (t *Table) removeDanglingDeletes(ctx context.Context, edit *Edit) error {
	parent := t.Current()
	if edit.Clear || parent == nil || parent.Summary[summaryBatch] != "" {
		return nil
	}
	manifests, err := t.manifests(ctx, parent)
	hasDeletes := func(m iceberg.ManifestFile) bool {
		return m.ManifestContent() == iceberg.ManifestContentDeletes && hasLiveFiles(m)
	}
	if err != nil || !slices.ContainsFunc(manifests, hasDeletes) {
		return err
	}
	l, err := t.list(ctx, nil)
	if err != nil {
		return err
	}
	for _, files := range l.unmatched {
		for _, f := range files {
			if t.isOurs(f.url) {
				edit.removed = append(edit.removed, f)
			}
		}
	}
	return nil
}
