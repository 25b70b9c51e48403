package file

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
)

// A file is fresh until it has been left alone for settleTime. An incremental read
// takes only the rows of a fresh file that are surely whole, and leaves the rest for a later run.

// settleTime also allows for times in whole seconds, and for clocks that differ.
const settleTime = time.Minute

func (s *source) isFresh(o objstore.Object) bool {
	return !s.cfg.Finished && s.opened.Sub(o.Written).Abs() < settleTime
}

// A cut says where a fresh file stops.
type cut int

const (
	notCut cut = iota
	// cutInLastRow leaves the earlier rows readable.
	cutInLastRow
	// cutBeforeRows is in a header, or anywhere in a compressed or Parquet file.
	cutBeforeRows
)

func cutIf(unended bool) cut {
	if unended {
		return cutInLastRow
	}
	return notCut
}

func (f *input) isUnfinished() bool { return f.layout != nil && f.layout.cut != notCut }

func (f *input) isUnreadable() bool { return f.layout != nil && f.layout.cut == cutBeforeRows }

// mayEndInsideRow is false for a compressed file, whose format marks its end.
func (f *input) mayEndInsideRow() bool { return f.fresh && !f.compressed && !f.isPacked() }

// isCutShort reports whether more bytes may cure the error with which the file was examined.
func (f *input) isCutShort(err error) bool {
	if f.isPacked() {
		return false
	}
	if err == nil || f.format != formatParquet {
		return errors.Is(err, io.ErrUnexpectedEOF)
	}
	// Parquet starts to make sense only with its last bytes. An error of the store has a cause.
	failure, ok := errors.AsType[*protocol.Failure](err)
	return ok && failure.Kind == protocol.ConfigError && failure.Err == nil
}

// takeAsWhole is for a read that no later one goes on from. It gets all that the files have, or fails.
func takeAsWhole(files []*input) {
	for _, f := range files {
		f.fresh = false
		if f.isUnfinished() {
			f.layout = nil
		}
	}
}

// explainUnfinished is for a stream that has no columns without the file, and so cannot wait for it.
func (s *source) explainUnfinished(ctx context.Context, f *input) error {
	takeAsWhole([]*input{f})
	if err := s.examine(ctx, f); err != nil {
		return err
	}
	return protocol.Configf("%s stops in its header", s.urlOf(f)).
		WithHint("run again once it has a line end, or has not changed for a minute")
}

// open returns the bytes that the file had when it was listed. A fresh one may have grown since, as a log does.
func (s *source) open(ctx context.Context, f *input) (io.ReadCloser, error) {
	listed := f.Object
	listed.MayGrow = f.fresh && s.cfg.InferRows == 0 // otherwise only one pass sees all the bytes
	body, err := s.store.Read(ctx, listed, 0, f.Size)
	if err != nil || !listed.MayGrow && !f.needsChecksum {
		return body, err
	}
	return &checkedReader{ReadCloser: body, file: f, url: s.store.URL(f.Key), sum: xxhash.New()}, nil
}

// A checkedReader fails at its end if an earlier pass over the file got other bytes.
type checkedReader struct {
	io.ReadCloser
	file *input
	url  string
	sum  *xxhash.Digest
}

func (r *checkedReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	_, _ = r.sum.Write(p[:n]) // it cannot fail
	if err != io.EOF {        // a wrapped EOF is a lost connection
		return n, err
	}
	if r.file.checksum != 0 && r.file.checksum != r.sum.Sum64() {
		return 0, objstore.Changed(r.url)
	}
	r.file.checksum = r.sum.Sum64()
	return n, err
}

// leftForLater holds the names of the fresh files that a read has not finished.
type leftForLater struct {
	lastRows, files, copies []string
}

func (l *leftForLater) report(ctx context.Context) {
	const when = "waits for a later run, until the file is whole or has not changed for a minute"
	if l.lastRows != nil {
		sdk.Warnf(ctx, "the last line of %s has no end yet, so it %s", suggest.List(l.lastRows), when)
	}
	if l.files != nil {
		sdk.Warnf(ctx, "%s may still be being written, so it %s", suggest.List(l.files), when)
	}
	if l.copies != nil {
		sdk.Warnf(ctx, "%s starts like a loaded file of that name, which may be being moved, so it waits for a later run, "+
			"until that file is gone or a minute has passed", suggest.List(l.copies))
	}
}
