package file

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

// A draft gathers the rows of one stream in a temporary file, until all of its columns are known.
type draft struct {
	cfg     *DestinationConfig
	encoder encoder
	// prefix starts the paths of its temporary files, and name is the one that errors give.
	prefix, name string

	spool      *os.File
	buffer     []byte
	rows, size int64
}

// partsInOneFile is how many times the limit of a folder's part a single file may be, since it has no second part to go on in.
const partsInOneFile = 8

// newDraft takes a spool that is empty.
func newDraft(cfg *DestinationConfig, t *sdk.Target, spool *os.File, prefix, name string) *draft {
	return &draft{cfg: cfg, encoder: newEncoder(cfg, t, prefix), spool: spool, prefix: prefix, name: name}
}

// WritesWhole implements [sdk.WholeWriter].
func (d *draft) WritesWhole() bool {
	return d.cfg.Format == formatJSONL && len(d.encoder.columns()) > 0
}

// Write implements [sdk.Writer].
func (d *draft) Write(_ context.Context, r *sdk.Record) error {
	if d.rows == 0 {
		d.buffer = d.encoder.appendHeader(d.buffer)
	}
	r, err := carried(r)
	if err != nil {
		return err
	}
	d.buffer, err = d.encoder.appendRow(d.buffer, r)
	if err != nil {
		return err
	}
	d.rows++
	if len(d.buffer) < flushSize {
		return nil
	}
	return d.flush()
}

// Evolve implements [sdk.Evolver].
func (d *draft) Evolve(_ context.Context, t *sdk.Target) error {
	if d.rows == 0 { // so its columns can have their order
		d.encoder = newEncoder(d.cfg, t, d.prefix)
	} else {
		d.encoder.evolve(t)
	}
	return nil
}

func (d *draft) flush() error {
	before := d.size
	d.size += int64(len(d.buffer))
	if d.size/partsInOneFile > d.encoder.maxSize() {
		return protocol.Configf("%s would be over the limit of %d MiB of rows in one Parquet file", d.name, partsInOneFile*d.encoder.maxSize()>>20).
			WithHint("name a folder, in which the stream is written in parts")
	}
	_, err := d.spool.Write(d.buffer)
	d.buffer = d.buffer[:0]
	if before/writebackSize < d.size/writebackSize && d.isFinal() {
		startWriteback(d.spool)
	}
	return objstore.LocalFailure(d.name, err)
}

// end takes no more rows.
func (d *draft) end() error {
	if d.rows == 0 {
		d.buffer = d.encoder.appendHeader(d.buffer)
	}
	return d.flush()
}

// isFinal reports whether the spool is the finished file.
func (d *draft) isFinal() bool { return !d.cfg.compresses() && d.encoder.spoolIsFinal() }

// finish writes the file of a draft that has ended, less any compression around it.
func (d *draft) finish(ctx context.Context, to io.Writer) error {
	return d.encoder.finish(to, &watched{ctx: ctx, r: io.NewSectionReader(d.spool, 0, d.size), alive: true})
}

// compress gives write a buffered writer that compresses as the config says.
func compress(cfg *DestinationConfig, to io.Writer, write func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(to, flushSize)
	if !cfg.compresses() {
		return errors.Join(write(buffered), buffered.Flush())
	}
	compressed, err := newCompressor(cfg.Compression, buffered)
	if err != nil {
		return err
	}
	return errors.Join(write(compressed), compressed.Close(), buffered.Flush())
}
