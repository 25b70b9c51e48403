package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/apache/iceberg-go"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rest"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/rowfile"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/spill"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// deleteColumns are those of a file of position deletes, with the ids that Iceberg reserves.
var deleteColumns = []rowfile.Column{
	{ID: 2147483546, Name: "file_path", Type: rowfile.Text, Required: true},
	{ID: 2147483545, Name: "pos", Type: protocol.Type{Kind: protocol.KindInteger, Bits: 64}, Required: true},
}

// manifests returns those of a snapshot, which may be nil.
func (t *Table) manifests(ctx context.Context, s *rest.Snapshot) ([]iceberg.ManifestFile, error) {
	if s == nil {
		return nil, nil
	}
	if s.ManifestList == t.listURL {
		return t.listed, nil
	}
	data, err := t.Get(ctx, s.ManifestList)
	if err != nil {
		return nil, err
	}
	manifests, err := iceberg.ReadManifestList(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", s.ManifestList, err)
	}
	t.listURL, t.listed = s.ManifestList, manifests
	return manifests, nil
}

// eachEntry visits those of the manifest that are not marked as deleted.
func (t *Table) eachEntry(ctx context.Context, m iceberg.ManifestFile, visit func(iceberg.ManifestEntry) error) error {
	if !hasLiveFiles(m) {
		return nil
	}
	data, err := t.Get(ctx, m.FilePath())
	if err != nil {
		return err
	}
	reader, err := iceberg.NewManifestReader(m, bytes.NewReader(data))
	if err != nil {
		return fmt.Errorf("read %s: %w", m.FilePath(), err)
	}
	defer reader.Close()
	for {
		entry, err := reader.ReadEntry()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read %s: %w", m.FilePath(), err)
		}
		if entry.Status() == iceberg.EntryStatusDELETED {
			continue
		}
		if err := visit(entry); err != nil {
			return err
		}
	}
}

func hasLiveFiles(m iceberg.ManifestFile) bool { return m.HasAddedFiles() || m.HasExistingFiles() }

// HasNoFiles reports whether the current snapshot has no files.
func (t *Table) HasNoFiles(ctx context.Context) (bool, error) {
	manifests, err := t.manifests(ctx, t.Current())
	for _, m := range manifests {
		if hasLiveFiles(m) {
			return false, nil
		}
	}
	return true, err
}

// A file is one of data or of deletes in the current snapshot, less its statistics.
type file struct {
	url, manifest        string
	content              iceberg.ManifestEntryContent
	format               iceberg.FileFormat
	rows, size, sequence int64
	specID               int
	partition            map[int]any
	// deletes has the files of position deletes that are about this data file alone.
	deletes []*file
}

func (f *file) partitionKey() string { return fmt.Sprintf("%d %#v", f.specID, f.partition) }

// A listing is some data files of the current snapshot, with the deletes that apply to them.
type listing struct {
	table *Table
	data  []*file
	// shared has, by partition, the files of position deletes that are about several data files. Only other engines write those.
	shared             map[string][]*file
	hasEqualityDeletes bool
	// unmatched has the files of position deletes that are about one data file, which is not in the listing.
	unmatched map[string][]*file

	mu sync.Mutex
	// sharedContent has those that have been read, by their URL and then by that of a data file.
	sharedContent map[string]map[string]spill.Bits
}

// list returns the data files that are wanted, or all if that is nil.
func (t *Table) list(ctx context.Context, wanted func(iceberg.DataFile) bool) (*listing, error) {
	manifests, err := t.manifests(ctx, t.Current())
	if err != nil {
		return nil, err
	}
	l := &listing{table: t, shared: map[string][]*file{}, sharedContent: map[string]map[string]spill.Bits{}}
	deletes := map[string][]*file{}
	for _, m := range manifests {
		err := t.eachEntry(ctx, m, func(e iceberg.ManifestEntry) error {
			d := e.DataFile()
			f := &file{
				url: d.FilePath(), manifest: m.FilePath(), content: d.ContentType(), format: d.FileFormat(), rows: d.Count(), size: d.FileSizeBytes(),
				sequence: e.SequenceNum(), specID: int(m.PartitionSpecID()), partition: d.Partition(),
			}
			switch {
			case f.content == iceberg.EntryContentEqDeletes:
				l.hasEqualityDeletes = true
			case f.content == iceberg.EntryContentPosDeletes && referencedDataFile(d) != "":
				deletes[referencedDataFile(d)] = append(deletes[referencedDataFile(d)], f)
			case f.content == iceberg.EntryContentPosDeletes:
				l.shared[f.partitionKey()] = append(l.shared[f.partitionKey()], f)
			case wanted == nil || wanted(d):
				l.data = append(l.data, f)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	for _, f := range l.data {
		f.deletes = deletes[f.url]
		delete(deletes, f.url)
	}
	l.unmatched = deletes
	return l, nil
}

// referencedDataFile returns the data file that a file of position deletes is about, if that is known to be one.
func referencedDataFile(d iceberg.DataFile) string {
	if url := d.ReferencedDataFile(); url != nil {
		return *url
	}
	id := deleteColumns[0].ID
	if lower := d.LowerBoundValues()[id]; bytes.Equal(lower, d.UpperBoundValues()[id]) {
		return string(lower)
	}
	return ""
}

func (t *Table) read(ctx context.Context, f *file, columns []rowfile.Column, visit func(int64, []row.Value) error) error {
	if format, _ := iceberg.FileFormatFromString(string(f.format)); format != iceberg.ParquetFile {
		return t.needsRewriting(fmt.Sprintf("files of the format %s", f.format))
	}
	return t.ReadFile(ctx, f.url, f.size, columns, t.withPartitionValues(f, columns, visit))
}

func (t *Table) needsRewriting(what string) error {
	return protocol.CodeTableInTheWay.Refusef("table %q has %s, which Lighter cannot read", t.Name, what).
		WithHint("have the engine that wrote them compact the table into Parquet, or replace its rows with `runner refresh`")
}

// readDeletes adds the positions in a file of deletes to those of their data files.
func (t *Table) readDeletes(ctx context.Context, f *file, positions map[string]spill.Bits) error {
	return t.read(ctx, f, deleteColumns, func(_ int64, values []row.Value) error {
		bits := positions[string(values[0].Text)]
		length := len(bits)
		bits.Add(values[1].Int)
		if len(bits) != length {
			positions[string(values[0].Text)] = bits
		}
		return nil
	})
}

// deleted returns the positions in a data file that its own files of deletes have, and those that shared ones do.
func (l *listing) deleted(ctx context.Context, f *file) (own, shared spill.Bits, err error) {
	positions := map[string]spill.Bits{}
	for _, d := range f.deletes {
		if d.sequence < f.sequence {
			continue
		}
		if err := l.table.readDeletes(ctx, d, positions); err != nil {
			return nil, nil, err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, d := range l.shared[f.partitionKey()] {
		if d.sequence < f.sequence {
			continue
		}
		if l.sharedContent[d.url] == nil {
			content := map[string]spill.Bits{}
			if err := l.table.readDeletes(ctx, d, content); err != nil {
				return nil, nil, err
			}
			l.sharedContent[d.url] = content
		}
		for position := range l.sharedContent[d.url][f.url].All() {
			shared.Add(position)
		}
	}
	return positions[f.url], shared, nil
}

// readLive visits the rows of a data file that are not deleted.
func (l *listing) readLive(ctx context.Context, f *file, columns []rowfile.Column, visit func(int64, []row.Value) error) error {
	if l.hasEqualityDeletes {
		return l.table.needsRewriting("equality deletes")
	}
	own, shared, err := l.deleted(ctx, f)
	if err != nil {
		return err
	}
	return l.table.read(ctx, f, columns, func(position int64, values []row.Value) error {
		if own.Has(position) || shared.Has(position) {
			return nil
		}
		return visit(position, values)
	})
}

// Scan visits the rows that readers see, each of which is valid only during the call.
func (t *Table) Scan(ctx context.Context, columns []rowfile.Column, visit func([]row.Value) error) error {
	l, err := t.list(ctx, nil)
	if err != nil {
		return err
	}
	for _, f := range l.data {
		if err := l.readLive(ctx, f, columns, func(_ int64, values []row.Value) error { return visit(values) }); err != nil {
			return err
		}
	}
	return nil
}

// Count returns the number of rows, or nil if that takes more than reading manifests and position deletes.
func (t *Table) Count(ctx context.Context) (*int64, error) {
	l, err := t.list(ctx, nil)
	if err != nil || l.hasEqualityDeletes {
		return nil, err
	}
	var rows int64
	for _, f := range l.data {
		deleted, shared, err := l.deleted(ctx, f)
		if err != nil {
			return nil, err
		}
		for position := range shared.All() {
			deleted.Add(position)
		}
		rows += f.rows - deleted.Count()
	}
	return &rows, nil
}
