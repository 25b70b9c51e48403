package table

import (
	"context"
	"math/bits"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rowfile"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

const (
	// maxManifests is how many small ones may gather before the table is compacted. Each commit adds about one.
	maxManifests = 16
	// Files are merged mergeWidth or more at a time, with those of about their size, until they reach largeFile.
	// So a row is written again only a few times. All files below tinyFile count as of one size.
	mergeWidth = 4
	tinyFile   = 256 << 10
	largeFile  = 64 << 20
	// A file is written again once one of deletedShare rows in it is deleted.
	deletedShare = 3
	// maxCompaction is about the most bytes that one compaction reads, so that it does not hold up the next commit for long.
	maxCompaction = 512 << 20
)

// NeedsCompaction reports whether enough small manifests or deleted rows have gathered.
func (t *Table) NeedsCompaction(ctx context.Context) (bool, error) {
	manifests, err := t.manifests(ctx, t.Current())
	small, rows := 0, map[iceberg.ManifestContent]int64{}
	for _, m := range manifests {
		rows[m.ManifestContent()] += m.AddedRows() + m.ExistingRows()
		if m.Length() < smallManifest {
			small++
		}
	}
	return small >= maxManifests || rows[iceberg.ManifestContentDeletes]*deletedShare > rows[iceberg.ManifestContentData], err
}

// Compaction returns the edit that merges our own small files and all small manifests, or nil if it would gain nothing.
func (t *Table) Compaction(ctx context.Context, b *Batch) (*Edit, error) {
	l, err := t.list(ctx, func(f iceberg.DataFile) bool { return t.isOurs(f.FilePath()) })
	if err != nil {
		return nil, err
	}
	chosen, err := l.chooseForCompaction(ctx)
	if err != nil {
		return nil, err
	}
	if len(chosen) == 0 && len(t.listed) < maxManifests {
		return nil, nil
	}
	edit := &Edit{Layout: t.Layout(), compacts: true}
	return edit, l.rewrite(ctx, b, chosen, edit.Layout, edit)
}

func (l *listing) chooseForCompaction(ctx context.Context) (chosen []*file, err error) {
	if l.hasEqualityDeletes {
		return nil, nil
	}
	type tier struct {
		partition string
		size      int
	}
	var groups [][]*file
	tiers := map[tier][]*file{}
	for _, f := range l.data {
		if len(l.shared[f.partitionKey()]) > 0 {
			_, shared, err := l.deleted(ctx, f)
			if err != nil {
				return nil, err
			}
			if shared != nil { // those deletes would stay, and spoil the table's totals
				continue
			}
		}
		var deleted int64
		for _, d := range f.deletes {
			deleted += d.rows
		}
		switch {
		case deleted*deletedShare > f.rows:
			groups = append(groups, []*file{f})
		case f.size < largeFile:
			key := tier{f.partitionKey(), (bits.Len64(uint64(f.size/tinyFile)) + 1) / 2}
			tiers[key] = append(tiers[key], f)
		}
	}
	for _, files := range tiers {
		if len(files) >= mergeWidth {
			groups = append(groups, files)
		}
	}
	var size int64
	for _, f := range slices.Concat(groups...) {
		if size < maxCompaction {
			chosen = append(chosen, f)
			size += f.size
		}
	}
	slices.SortStableFunc(chosen, func(a, b *file) int { return int(a.sequence - b.sequence) })
	return chosen, nil
}

// rewrite adds to the edit what replaces the files, which are read in the layout from, by ones in the edit's.
func (l *listing) rewrite(ctx context.Context, b *Batch, files []*file, from *Layout, edit *Edit) (err error) {
	sink := l.table.NewSink(ctx, b, edit.Layout)
	defer sink.Drop()
	add := edit.Layout.Converter(from, sink.Add)
	for _, f := range files {
		if err := l.readLive(ctx, f, from.Columns, func(_ int64, values []row.Value) error { return add(values) }); err != nil {
			return err
		}
		edit.remove(f)
	}
	edit.Data, err = sink.Finish()
	return err
}

// Retyping returns the edit that gives the table a layout in which some columns are [Layout.Retyped].
// It writes each file again that may have a value in one of them.
func (t *Table) Retyping(ctx context.Context, b *Batch, to *Layout) (*Edit, error) {
	from := t.Layout()
	retyped := to.Retyped(from)
	l, err := t.list(ctx, func(f iceberg.DataFile) bool {
		nulls := f.NullValueCounts()
		return slices.ContainsFunc(retyped, func(c rowfile.Column) bool {
			n, counted := nulls[c.ID]
			return n < f.Count() && (counted || !t.isOurs(f.FilePath())) // we count each column that a file has
		})
	})
	if err != nil {
		return nil, err
	}
	isFromOtherEngine := func(f *file) bool { return !t.isOurs(f.url) }
	if len(from.Columns) < from.Schema.NumFields() && slices.ContainsFunc(l.data, isFromOtherEngine) {
		return nil, protocol.CodeTableInTheWay.Refusef("column %q of table %q needs a wider type, and the table has nested columns that Lighter cannot write again", retyped[0].Name, t.Name).
			WithHint("replace its rows with `runner refresh`")
	}
	edit := &Edit{Layout: to, Evolve: true}
	return edit, l.rewrite(ctx, b, l.data, from, edit)
}
