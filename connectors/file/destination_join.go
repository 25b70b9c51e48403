package file

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// joinIfOnePart makes one part of the output's, if one writer would have. Whoever reads only
// a stream's first file has then missed nothing, whether or not it was loaded in splits.
//
// A larger load keeps the parts of its splits, so a publish never copies more than one part's size.
func (w *writer) joinIfOnePart(ctx context.Context, o *output) error {
	parts := o.parts
	if len(parts) < 2 || countWithin(parts, w.partLimit(o)) < len(parts) {
		return nil
	}
	var err error
	if encoder, ok := o.encoder.(*parquetEncoder); ok {
		err = w.joinParquet(ctx, o, encoder, parts)
	} else {
		err = w.joinText(ctx, o, parts)
	}
	if err != nil {
		return err
	}
	o.parts = o.parts[len(parts):]
	return w.deleteOwn(ctx, parts)
}

// withStaged calls use with the bytes of a part.
func (w *writer) withStaged(ctx context.Context, p manifest.Part, use func(io.Reader) error) error {
	sdk.Notify(ctx, protocol.Notice{Kind: protocol.NoticeAlive})
	object, err := w.store.Stat(ctx, w.root.Key(p.Staged))
	if errors.Is(err, os.ErrNotExist) {
		return sdk.ErrStageMoved
	}
	if err != nil {
		return err
	}
	body, err := w.store.Read(ctx, object, 0, object.Size)
	if err != nil {
		return err
	}
	defer body.Close()
	return use(&watched{ctx: ctx, r: body, alive: true})
}

// joinText stages one more part, with the rows of parts that have the encoder's columns.
func (w *writer) joinText(ctx context.Context, o *output, parts []manifest.Part) error {
	w.startPart(o)
	headerSize := o.size
	for _, p := range parts {
		err := w.withStaged(ctx, p, func(stored io.Reader) error {
			text, err := decompress(stored, w.cfg.Compression)
			if err != nil {
				return err
			}
			defer text.Close()
			if _, err := io.CopyN(io.Discard, text, headerSize); err != nil {
				return err
			}
			return w.spoolAll(o, text)
		})
		if err != nil {
			return err
		}
		o.rows += p.Rows
	}
	return w.seal(ctx, o)
}

// spoolAll adds rows that are encoded already to the open part.
func (w *writer) spoolAll(o *output, rows io.Reader) error {
	w.grow(o, slices.Grow(o.buffer, flushSize))
	for {
		b := o.buffer
		n, err := rows.Read(b[len(b):cap(b)])
		w.grow(o, b[:len(b)+n])
		if len(o.buffer) >= flushSize {
			if err := w.flush(o); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// joinParquet is joinText for Parquet, whose pages it copies as they are.
func (w *writer) joinParquet(ctx context.Context, o *output, e *parquetEncoder, parts []manifest.Part) error {
	file, err := os.Create(w.spools + w.nextSerial())
	if err != nil {
		return w.spoolFailure(o, err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	buffered := bufio.NewWriterSize(file, flushSize)
	joiner := e.parquet.NewJoiner(buffered, e.compression, e.scratch)
	for _, p := range parts {
		if err := w.withStaged(ctx, p, joiner.Add); err != nil {
			return w.spoolFailure(o, err)
		}
		o.rows += p.Rows
		o.size += p.RowBytes
	}
	if err := errors.Join(joiner.Close(), buffered.Flush(), file.Close()); err != nil {
		return w.spoolFailure(o, err)
	}
	return w.stagePart(ctx, o, file.Name())
}
