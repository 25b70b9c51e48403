package file

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

const (
	// flushSize is when one stream's buffer is written, and bufferBudget what all may hold.
	flushSize    = 256 << 10
	bufferBudget = 4 << 20
	// writebackSize is how much of a local file is written before the disk is told to start on it.
	writebackSize = 8 << 20
	zstdWindow    = 2 << 20
)

// A writer is one run of some streams. Rows gather in a plain file for each, which is
// open only while it is written to. Parts are compressed and uploaded one at a
// time, so neither memory nor open files grow with the number of streams.
type writer struct {
	*destination
	load    *sdk.Load
	run     string
	outputs []*output
	commits int
	// unsettled says that a commit may have been written whose parts have not all moved.
	unsettled bool
	// vacant holds the names that the commit under way has found free.
	vacant map[string]bool
	// publishing is the stage whose parts the commit takes, or nil.
	publishing *protocol.Stage
	// shutOut is the error for when a later run has removed this one's files.
	shutOut error

	// staging starts the names of this run's parts, and spools the paths of its spools.
	staging, spools string
	tempDir         string
	serial          int
	buffered        int // the capacity of all buffers
	compressor      compressor
}

// An output is one stream of a run.
type output struct {
	*sdk.Target
	claim, family manifest.Family
	encoder       encoder
	// What the folder held when the manifest's entry was as in compared: the
	// parts that are not the stream's, and whether all of its own were gone.
	compared string
	unowned  []int
	gone     bool
	// afresh says that the stream's earlier files are gone.
	afresh bool
	// checkedCommit is the last commit for which [writer.checkNothingLost] has passed.
	checkedCommit int

	// The open part: size counts the spool and the buffer.
	spool  string
	buffer []byte
	size   int64
	rows   int64

	parts  []manifest.Part // sealed, and not committed
	schema string          // of the last one sealed
}

type compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

// WritesWhole implements [sdk.WholeWriter]. JSON lines need the fields only to learn the columns of a stream that declares none.
func (w *writer) WritesWhole() bool {
	return w.cfg.Format == formatJSONL && !slices.ContainsFunc(w.load.Streams, func(t *sdk.Target) bool { return len(t.Columns) == 0 })
}

// Write implements [sdk.Writer].
func (w *writer) Write(ctx context.Context, r *sdk.Record) error {
	o := w.outputs[r.Stream.Index]
	first := o.size == 0
	if first {
		w.startPart(o)
	}
	r, err := carried(r)
	if err != nil {
		return o.Fail(err)
	}
	b, err := o.encoder.appendRow(o.buffer, r)
	if err != nil {
		return o.Fail(err)
	}
	if row := b[len(o.buffer):]; !first && o.size+int64(len(row)) > w.partLimit(o) {
		row = slices.Clone(row)
		if err := w.seal(ctx, o); err != nil {
			return err
		}
		w.startPart(o)
		b = append(o.buffer, row...)
	}
	w.grow(o, b)
	o.rows++
	if len(b) >= flushSize {
		err = w.flush(o)
	}
	if w.buffered > bufferBudget {
		for _, o := range w.outputs {
			if err == nil && len(o.buffer) > 0 {
				err = w.flush(o)
			}
			w.release(o)
		}
	}
	return err
}

// Evolve implements [sdk.Evolver].
func (w *writer) Evolve(_ context.Context, t *sdk.Target) error {
	o := w.outputs[t.Index]
	if o.size == 0 && o.schema == "" { // it has no row yet, so its columns can have their order
		o.encoder = newEncoder(&w.cfg, t, w.spools)
	} else {
		o.encoder.evolve(t)
	}
	return nil
}

// partLimit is the most bytes of rows in one part.
func (w *writer) partLimit(o *output) int64 { return min(w.cfg.PartSizeMB<<20, o.encoder.maxSize()) }

func (w *writer) startPart(o *output) { w.grow(o, o.encoder.appendHeader(o.buffer)) }

// grow takes the output's buffer with something appended.
func (w *writer) grow(o *output, b []byte) {
	w.buffered += cap(b) - cap(o.buffer)
	o.buffer, o.size = b, o.size+int64(len(b)-len(o.buffer))
}

func (w *writer) release(o *output) {
	w.buffered -= cap(o.buffer)
	o.buffer = nil
}

func (w *writer) nextSerial() string {
	w.serial++
	return strconv.Itoa(w.serial)
}

func (w *writer) flush(o *output) error {
	mode := os.O_WRONLY | os.O_APPEND // a spool that a later run removed must not come back
	if o.spool == "" {
		o.spool, mode = w.spools+w.nextSerial(), mode|os.O_CREATE|os.O_EXCL
	}
	f, err := os.OpenFile(o.spool, mode, 0o666)
	if err != nil {
		return w.spoolFailure(o, err)
	}
	_, err = f.Write(o.buffer)
	if before := o.size - int64(len(o.buffer)); before/writebackSize < o.size/writebackSize && w.tempDir == "" && !w.rewrites(o) {
		startWriteback(f)
	}
	o.buffer = o.buffer[:0]
	return w.spoolFailure(o, errors.Join(err, f.Close()))
}

func (w *writer) spoolFailure(o *output, err error) error {
	if errors.Is(err, os.ErrNotExist) {
		return w.shutOut
	}
	if _, isDescribed := errors.AsType[*protocol.Failure](err); isDescribed {
		return err
	}
	return objstore.LocalFailure(w.root.URL(o.family.Name(1)), err)
}

func (w *writer) dropSpool(o *output) {
	if o.spool != "" {
		_ = os.Remove(o.spool) // the next run tries again
	}
	o.spool, o.size, o.rows = "", 0, 0
	w.release(o)
}

// rewrites reports whether the part will differ from its spool.
func (w *writer) rewrites(o *output) bool { return w.cfg.compresses() || !o.encoder.spoolIsFinal() }

// seal ends the open part, which may have no rows, and stages it.
func (w *writer) seal(ctx context.Context, o *output) error {
	if o.size == 0 {
		w.startPart(o)
	}
	if err := w.flush(o); err != nil {
		return err
	}
	file := o.spool
	if w.rewrites(o) {
		file = w.spools + w.nextSerial()
		defer os.Remove(file)
		if err := w.rewrite(ctx, o, file); err != nil {
			return w.spoolFailure(o, err)
		}
	}
	return w.stagePart(ctx, o, file)
}

// stagePart takes the finished file of the open part.
func (w *writer) stagePart(ctx context.Context, o *output, file string) (err error) {
	guarded := w.cfg.Format == formatCSV && w.cfg.FormulaGuard
	if o.schema, err = w.root.SaveSchema(ctx, o.encoder.columns(), guarded, o.schema); err != nil {
		return err
	}
	info, err := os.Stat(file)
	if err != nil {
		return w.spoolFailure(o, err)
	}
	p := manifest.Part{
		Staged: w.staging + w.nextSerial(), Schema: o.schema, Rows: o.rows, Size: info.Size(), RowBytes: o.size, Shape: o.encoder.shape(),
	}
	if err := w.store.Upload(ctx, w.root.Key(p.Staged), file); errors.Is(err, os.ErrNotExist) {
		return w.shutOut
	} else if err != nil {
		return err
	}
	o.parts = append(o.parts, p)
	w.dropSpool(o)
	return nil
}

func (w *writer) rewrite(ctx context.Context, o *output, name string) error {
	spool, err := os.Open(o.spool)
	if err != nil {
		return err
	}
	defer spool.Close()
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, flushSize)
	rows := &watched{ctx: ctx, r: spool}
	if !w.cfg.compresses() {
		err = o.encoder.finish(buffered, rows)
	} else if err = w.resetCompressor(buffered); err == nil {
		err = errors.Join(o.encoder.finish(w.compressor, rows), w.compressor.Close())
	}
	if err == nil {
		err = buffered.Flush()
	}
	return errors.Join(err, file.Close())
}

func (w *writer) resetCompressor(to io.Writer) (err error) {
	if w.compressor == nil {
		w.compressor, err = newCompressor(w.cfg.Compression, to)
		return err
	}
	w.compressor.Reset(to)
	return nil
}

func newCompressor(compression string, to io.Writer) (compressor, error) {
	if compression == compressionGzip {
		return gzip.NewWriter(to), nil
	}
	return zstd.NewWriter(to, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(zstdWindow), zstd.WithZeroFrames(true))
}
