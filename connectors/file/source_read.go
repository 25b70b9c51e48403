package file

import (
	"context"
	"errors"
	"io"
	"maps"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/lighterdata/lighter/connectors/file/internal/csvfile"
	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// progress is what has been read since the last checkpoint.
type progress struct {
	files int
	bytes int64
}

// worthACheckpoint weighs the progress against the cost of a state, which lists every file.
func (p progress) worthACheckpoint(filesInState int) bool {
	const filesForOne, bytesForEach = 10, 4 << 10
	return filesInState <= 100 || p.files > filesInState/filesForOne || p.bytes > int64(filesInState)*bytesForEach
}

// A reading is one read of a stream.
type reading struct {
	*source
	set *fileSet
	req *sdk.Request
	out *sdk.Emitter
	// text holds the columns that some file, or the catalog, has made text.
	text map[string]bool
	// digester makes the hashes of the next state. It is nil if there is none.
	digester *seen.Digester
}

func newReading(s *source, set *fileSet, declared []protocol.Column, req *sdk.Request, out *sdk.Emitter) *reading {
	r := &reading{source: s, set: set, req: req, out: out, text: map[string]bool{}}
	for _, c := range declared {
		r.text[c.Name] = r.text[c.Name] || c.Type.Kind == protocol.KindString
	}
	return r
}

func (r *reading) run(ctx context.Context) (err error) {
	var last state
	if err := r.req.Resume(&last); err != nil {
		return err
	}
	if last.Version > last.formatVersion() {
		return protocol.Configf("the saved state has format version %d, from a newer connector", last.Version).WithHint("upgrade Lighter")
	}
	next := r.set.newState()
	maps.Copy(next.Digests, last.Digests)
	if r.req.Incremental {
		if r.digester, err = seen.NewDigester(r.req); err != nil {
			return err
		}
	}
	// A file that was sent is due once more if its hash covers what is now hidden.
	var due []*input
	for _, f := range r.set.files {
		sent, known := last.Files[f.name]
		if known {
			next.Files[f.name] = sent
		}
		if !f.isVersion(sent.Version) || !r.digester.Accepts(last.Digests[sent.Digest]) {
			due = append(due, f)
		}
	}
	if next.Protected, err = r.checkProtection(ctx, &last, due); err != nil {
		return err
	}
	var unsaved progress
	for i, f := range due {
		if err := r.examine(ctx, f); err != nil {
			return err
		}
		before := last.Files[f.name]
		sent, err := r.sendFile(ctx, f, before, last.Digests[before.Digest])
		if err != nil {
			return r.about(f, err)
		}
		if !r.req.Incremental {
			continue
		}
		sent.Digest = next.addScheme(r.digester.Scheme)
		next.Files[f.name] = sent
		unsaved.files++
		unsaved.bytes += f.Size
		if unsaved.worthACheckpoint(len(next.Files)) && i < len(due)-1 && r.out.WantsCheckpoint() {
			if err := r.out.Checkpoint(next.tidied()); err != nil {
				return err
			}
			unsaved = progress{}
		}
	}
	return r.out.Checkpoint(next.tidied())
}

var errEdited = errors.New("the rows that were sent have changed")

// sendFile sends the rows that follow those sent before, or all if those have
// changed. scheme is that of the hash in before.
func (r *reading) sendFile(ctx context.Context, f *input, before fileState, scheme seen.Scheme) (after fileState, err error) {
	var earlier *seen.Digester // nil if there is nothing to compare
	if before.Rows > 0 && !f.isVersion(before.Version) {
		if earlier, err = r.digester.Earlier(scheme, r.set.id, r.req); err != nil {
			return before, err
		}
	}
	send := func(rows rowReader) (err error) {
		after, err = r.sendRows(ctx, f, rows, before, earlier)
		return err
	}
	if err := r.withRows(ctx, f, r.text, send); !errors.Is(err, errEdited) {
		return after, err
	}
	if !r.req.Dedup {
		sdk.Warnf(ctx, "%s was edited after it was read, so all of its rows are appended again and its %d earlier rows stay; "+
			"mode upsert with a key keeps one copy", r.store.URL(f.Key), before.Rows)
	}
	before, earlier = fileState{}, nil
	err = r.withRows(ctx, f, r.text, send)
	return after, err
}

func (r *reading) sendRows(ctx context.Context, f *input, rows rowReader, before fileState, earlier *seen.Digester) (fileState, error) {
	var extended []byte
	name := protocol.AppendString(nil, f.name)
	hash, earlierHash := newRowsHash(r.digester), newRowsHash(earlier)
	for n := int64(0); ; n++ {
		if n == before.Rows && earlier != nil && earlierHash.String() != before.Hash {
			return before, errEdited
		}
		raw, err := rows.Next()
		switch {
		case errors.Is(err, io.EOF) && n < before.Rows:
			return before, errEdited
		case errors.Is(err, io.EOF):
			r.warnOfSkipped(ctx, f, rows)
			return fileState{Version: r.versionToSave(f), Rows: n, Hash: hash.String()}, nil
		case err != nil:
			return before, err
		}
		hash.add(rows, raw)
		if n < before.Rows {
			earlierHash.add(rows, raw)
			continue
		}
		record := rows.Record()
		if r.cfg.FileColumn != "" {
			extended = appendField(extended[:0], record, r.cfg.FileColumn, name)
			record = extended
		}
		if err := r.out.Raw(record); err != nil {
			return before, err
		}
	}
}

func (r *reading) versionToSave(f *input) string {
	if r.req.Protection.Hides() {
		return f.stamp(r.opened)
	}
	return f.version
}

// A rowsHash is the hash of a file's rows so far. With no digester it stays empty.
type rowsHash struct {
	digester *seen.Digester
	sum      *xxhash.Digest
	cells    []byte
}

func newRowsHash(d *seen.Digester) *rowsHash { return &rowsHash{digester: d, sum: xxhash.New()} }

// add takes the current row. It hashes the file's own text, since a record changes with the types that are inferred.
func (h *rowsHash) add(rows rowReader, raw []byte) {
	if h.digester == nil {
		return
	}
	if csv, ok := rows.(*csvfile.Reader); ok && h.digester.Columns != nil {
		h.cells = h.cells[:0]
		csv.Cells(h.addCell)
		raw = h.cells
	} else {
		raw = h.digester.Covered(raw)
	}
	_, _ = h.sum.Write(raw) // it cannot fail
	_, _ = h.sum.WriteString("\n")
}

func (h *rowsHash) addCell(column string, text []byte) {
	if h.digester.Covers(column) {
		h.cells = seen.AppendField(h.cells, column, text)
	}
}

func (h *rowsHash) String() string {
	if h.digester == nil {
		return ""
	}
	return strconv.FormatUint(h.digester.Seal(h.sum.Sum64()), 36)
}

func (r *reading) warnOfSkipped(ctx context.Context, f *input, rows rowReader) {
	if csv, ok := rows.(*csvfile.Reader); ok {
		for _, note := range csv.Notes() {
			sdk.Warnf(ctx, "%s: %s", r.store.URL(f.Key), note)
		}
	}
}
