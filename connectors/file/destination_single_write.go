package file

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/lighterdata/lighter/connectors/file/internal/receipt"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

// A singleWriter builds the next version of a single file under another name.
type singleWriter struct {
	*draft
	dest       *singleFile
	connection string
	target     *sdk.Target
	// found is what was there when the load began.
	found *receipt.Found
	// temporary has the files that the writer has made.
	temporary []*os.File
}

// Begin implements [sdk.Destination].
func (d *singleFile) Begin(ctx context.Context, load *sdk.Load) (sdk.Writer, error) {
	if refusal := checkOneStream(load, d.url()); refusal != nil {
		return nil, refusal
	}
	t := load.Streams[0]
	if refusal := d.checkMode(t); refusal != nil {
		return nil, t.Fail(refusal)
	}
	found, err := d.receipts.Find(ctx)
	if err != nil {
		return nil, err
	}
	if err := d.describe(found).Admit(load.Connection, t); err != nil {
		return nil, t.Fail(err)
	}
	if t.Resumes && found.Stream == t.ID && !found.Intact {
		return nil, t.Fail(sdk.LostDuringLoad("deleted"))
	}
	t.Staged = true // each commit copies the whole file, so there is only one

	w := &singleWriter{dest: d, connection: load.Connection, target: t, found: found}
	prefix := d.temporaryPrefix()
	removeWithPrefix(prefix)
	prefix += newWriterID() + "-"
	spool, err := w.create(prefix + "rows")
	if err != nil {
		return nil, err
	}
	w.draft = newDraft(&d.cfg, t, spool, prefix, d.url())
	return w, nil
}

// temporaryPrefix starts the paths of all temporary files for this file, of any run. Those
// of a local one are beside it, so that a rename will do.
func (d *singleFile) temporaryPrefix() string {
	folder := os.TempDir()
	if objstore.IsLocal(d.store) {
		folder = filepath.Dir(d.url())
	}
	return filepath.Join(folder, fmt.Sprintf(".lighter-%.8x-", sha256.Sum256([]byte(d.address()))))
}

// removeWithPrefix removes what a killed run left. A run that is still writing then fails.
func removeWithPrefix(prefix string) {
	folder, start := filepath.Split(prefix)
	entries, _ := os.ReadDir(folder) // it may not exist yet
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), start) {
			_ = os.Remove(filepath.Join(folder, entry.Name())) // the next run tries again
		}
	}
}

// create makes a temporary file, with the permissions of the one that it may replace.
func (w *singleWriter) create(name string) (*os.File, error) {
	isLocal := objstore.IsLocal(w.dest.store)
	permissions := os.FileMode(0o600)
	if isLocal {
		permissions = 0o666
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return nil, objstore.LocalFailure(w.dest.url(), err)
	}
	f, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, permissions)
	if err != nil {
		return nil, objstore.LocalFailure(w.dest.url(), errors.Unwrap(err))
	}
	w.temporary = append(w.temporary, f)
	if old, err := os.Stat(w.dest.url()); isLocal && err == nil {
		_ = f.Chmod(old.Mode().Perm() | 0o200) // not every file system has permissions
	}
	return f, nil
}

// Commit implements [sdk.Writer].
func (w *singleWriter) Commit(ctx context.Context, commit *sdk.Commit) error {
	advance := func(swap keeper.Swap) error { return keeper.Advance(swap, commit.Checkpoints) }
	isOwn := w.found.Intact && w.found.Connection == w.connection && w.found.Stream == w.target.ID
	if len(commit.Streams) == 0 || isOwn && w.rows == 0 && !w.target.Replace {
		return w.dest.receipts.UpdateCheckpoints(ctx, w.connection, advance)
	}
	next := receipt.Receipt{Connection: w.connection, Stream: w.target.ID, Checkpoints: w.found.CheckpointsOf(w.connection)}
	if err := advance(next.Checkpoints.Swap); err != nil {
		return err
	}
	file, err := w.build(ctx, &next)
	if err != nil {
		return w.explain(err)
	}
	return w.dest.receipts.Publish(ctx, w.found, next, file, !w.target.Replace)
}

func (w *singleWriter) explain(err error) error {
	if _, isDescribed := errors.AsType[*protocol.Failure](err); isDescribed {
		return err
	}
	return objstore.LocalFailure(w.dest.url(), err)
}

// build returns the whole file, and puts its rows and columns into next.
func (w *singleWriter) build(ctx context.Context, next *receipt.Receipt) (*os.File, error) {
	if err := w.end(); err != nil {
		return nil, err
	}
	file, err := w.finished(ctx)
	next.Rows, next.JSONSchema = &w.rows, protocol.Schema(w.encoder.columns())
	if err != nil || w.target.Replace || w.found.File == nil {
		return file, err
	}
	return w.appendToOld(ctx, file, next)
}

// finished returns the file that the load's own rows make.
func (w *singleWriter) finished(ctx context.Context) (*os.File, error) {
	if w.isFinal() {
		return w.spool, nil
	}
	file, err := w.create(w.prefix + "finished")
	if err != nil {
		return nil, err
	}
	return file, compress(w.cfg, file, func(to io.Writer) error { return w.finish(ctx, to) })
}

// Discard implements [sdk.Writer]. No commit follows it, since there is no other stream.
func (w *singleWriter) Discard(context.Context, []*sdk.Target) error { return nil }

// Close implements [sdk.Writer].
func (w *singleWriter) Close(context.Context) error {
	for _, f := range w.temporary {
		_ = f.Close()
		_ = os.Remove(f.Name()) // it may have become the file; else the next run tries again
	}
	return nil
}
