package file

import (
	"context"
	"errors"
	"io"

	"github.com/lighterdata/lighter/connectors/file/internal/csvfile"
	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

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
	later    leftForLater
}

func newReading(s *source, set *fileSet, declared []protocol.Column, req *sdk.Request, out *sdk.Emitter) *reading {
	r := &reading{source: s, set: set, req: req, out: out, text: map[string]bool{}}
	for _, c := range declared {
		r.text[c.Name] = r.text[c.Name] || c.Type.Kind == protocol.KindString
	}
	return r
}

func (r *reading) run(ctx context.Context) error {
	if r.req.Incremental {
		return r.readIncrementally(ctx)
	}
	takeAsWhole(r.set.files)
	if _, err := r.checkProtection(ctx, &state{}, r.set.files); err != nil {
		return err
	}
	files := r.set.files
	if r.req.Dedup {
		files = oldestFirst(files)
	}
	for _, f := range files {
		if err := r.examine(ctx, f); err != nil {
			return err
		}
		if _, err := r.sendFile(ctx, f, 0); err != nil {
			return r.about(f, err)
		}
	}
	return nil
}

// sendFile sends the rows that follow the first skip. In an incremental read it returns the file's state.
func (r *reading) sendFile(ctx context.Context, f *input, skip int64) (sent fileState, err error) {
	err = r.withRows(ctx, f, r.text, func(rows rowReader) (err error) {
		sent, err = r.sendRows(ctx, f, rows, skip)
		return err
	})
	return sent, err
}

func (r *reading) sendRows(ctx context.Context, f *input, rows rowReader, skip int64) (fileState, error) {
	var extended []byte
	name := protocol.AppendString(nil, f.name)
	summary := newRowsSummary(r.digester)
	for n := int64(0); ; n++ {
		raw, err := rows.Next()
		wasSent := err == nil && n < skip
		switch {
		case f.mayEndInsideRow() && isUnended(rows) && !wasSent && !errors.Is(err, io.EOF):
			r.later.lastRows = append(r.later.lastRows, f.name)
			sent := r.stateOf(f, summary)
			sent.Version = ""
			return sent, nil
		case errors.Is(err, io.EOF):
			r.warnOfSkipped(ctx, f, rows)
			return r.stateOf(f, summary), nil
		case err != nil:
			return fileState{}, err
		}
		if r.digester != nil {
			summary.add(rows, raw)
		}
		if wasSent {
			continue
		}
		record := rows.Record()
		if r.cfg.FileColumn != "" {
			extended = appendField(extended[:0], record, r.cfg.FileColumn, name)
			record = extended
		}
		if err := r.out.Raw(record); err != nil {
			return fileState{}, err
		}
	}
}

// stateOf returns the state of a file whose rows have been summed up, less its scheme and its order.
func (r *reading) stateOf(f *input, summary *rowsSummary) fileState {
	if summary.hash.digester == nil {
		return fileState{}
	}
	sent := summary.fileState()
	sent.Time = f.Written.UnixMicro()
	sent.Version = f.version()
	if r.req.Protection.Hides() {
		sent.Version = f.stamp(r.opened)
	}
	return sent
}

func (r *reading) warnOfSkipped(ctx context.Context, f *input, rows rowReader) {
	if csv, ok := rows.(*csvfile.Reader); ok {
		for _, note := range csv.Notes() {
			sdk.Warnf(ctx, "%s: %s", r.store.URL(f.Key), note)
		}
	}
}
