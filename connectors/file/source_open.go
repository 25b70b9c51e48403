package file

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lighterdata/lighter/connectors/file/internal/csvfile"
	"github.com/lighterdata/lighter/connectors/file/internal/jsonfile"
	"github.com/lighterdata/lighter/connectors/file/internal/parquetfile"
	"github.com/lighterdata/lighter/connectors/file/internal/window"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

const (
	maxZstdWindow = 128 << 20
	aliveInterval = time.Second
	// A file is decoded through a buffer of its own size, within these bounds.
	leastDecodeSize = 4 << 10
	decodeSize      = 64 << 10
)

// A layout is what has to be known of a file before it is read.
type layout struct {
	columns []protocol.Column
	csv     *csvfile.Layout
	cut     cut
}

// repeats returns the header's name for each column that repeats an earlier one.
func (l *layout) repeats() map[string]string {
	if l.csv == nil {
		return nil
	}
	return l.csv.Repeats
}

// A rowReader yields the rows of a file.
type rowReader interface {
	// Next moves to the next row and returns bytes that stand for it, or [io.EOF].
	Next() ([]byte, error)
	// Record returns the row as a JSON object, valid until the next call.
	Record() []byte
}

// isUnended reports whether the file stops inside the row that Next returned or failed at.
func isUnended(rows rowReader) bool {
	text, isText := rows.(interface{ Unended() bool })
	return isText && text.Unended()
}

// about names the file in an error, unless the store has.
func (s *source) about(f *input, err error) error {
	if failure, ok := errors.AsType[*protocol.Failure](err); err == nil || ok && failure.Message == s.store.URL(f.Key) {
		return err
	}
	return fmt.Errorf("%s: %w", s.store.URL(f.Key), err)
}

// examine sets the file's layout.
func (s *source) examine(ctx context.Context, f *input) (err error) {
	switch {
	case f.layout != nil:
	case f.format == formatParquet:
		var r *parquetfile.Reader
		if r, err = s.openParquet(ctx, f); err == nil {
			f.layout = &layout{columns: r.Columns()}
		}
	case f.root != nil:
		f.layout, err = s.managedLayout(ctx, f)
	default:
		err = s.withText(ctx, f, func(text io.Reader) (err error) {
			f.layout, err = s.scan(f, text)
			return err
		})
	}
	if f.fresh && f.isCutShort(err) {
		f.layout, err = &layout{cut: cutBeforeRows}, nil
	}
	if reflect.DeepEqual(f.layout, s.last) {
		f.layout = s.last
	}
	s.last = f.layout
	return s.about(f, err)
}

func (s *source) scan(f *input, text io.Reader) (*layout, error) {
	if f.format != formatCSV {
		columns, unended, err := jsonfile.Scan(text, s.cfg.InferRows, f.mayEndInsideRow())
		return &layout{columns: columns, cut: cutIf(unended)}, err
	}
	l, err := csvfile.Scan(text, &s.cfg.Options, s.types, s.cfg.InferRows, f.mayEndInsideRow())
	if err != nil {
		return nil, err
	}
	return &layout{columns: l.Columns, csv: l, cut: cutIf(l.Unended)}, nil
}

func (s *source) managedLayout(ctx context.Context, f *input) (*layout, error) {
	if s.schemas[f.schema] == nil {
		schema, err := f.root.Schema(ctx, f.schema)
		if err != nil {
			return nil, err
		}
		columns := protocol.Columns(schema.JSONSchema)
		s.schemas[f.schema] = &layout{columns: columns, csv: csvfile.Exact(columns, schema.Guarded)}
	}
	return s.schemas[f.schema], nil
}

// withRows calls use with the rows of a file that has been examined. A column in text is read as text.
func (s *source) withRows(ctx context.Context, f *input, text map[string]bool, use func(rowReader) error) error {
	if f.format == formatParquet {
		r, err := s.openParquet(ctx, f)
		if err != nil {
			return err
		}
		return use(r)
	}
	return s.withText(ctx, f, func(r io.Reader) error {
		if f.format != formatCSV {
			return use(jsonfile.NewReader(r))
		}
		rows, err := csvfile.NewReader(r, f.layout.csv, text)
		if err != nil {
			return err
		}
		return use(rows)
	})
}

// withText calls use with the file's content, decompressed and in UTF-8.
func (s *source) withText(ctx context.Context, f *input, use func(io.Reader) error) error {
	body, err := s.open(ctx, f)
	if err != nil {
		return err
	}
	defer body.Close()
	stored := bufio.NewReader(&watched{ctx: ctx, r: body, alive: true})
	head, err := stored.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	compression := cmp.Or(s.cfg.Compression, compressionOf(head))
	f.compressed = compressionExts[compression] != ""
	isArchive := string(head) == "PK\x03\x04" || string(head) == "\xd0\xcf\x11\xe0"
	if isArchive && !f.compressed {
		return protocol.Configf("it is a spreadsheet or a zip archive, not text").WithHint("save it as CSV, or unpack it")
	}
	plain, err := decompress(stored, compression)
	if err != nil {
		return err
	}
	defer plain.Close()
	// Without a decoder, bytes that are not UTF-8 reach the parser, which knows their line.
	var decoder transform.Transformer = transform.Nop
	if e, _ := htmlindex.Get(s.cfg.Encoding); e != nil && e != unicode.UTF8 && f.root == nil {
		decoder = e.NewDecoder()
		if _, err := e.NewEncoder().String(replacement); err != nil { // so it can only stand for bytes that mean nothing
			decoder = &strictDecoder{Transformer: decoder, name: s.cfg.Encoding}
		}
	}
	bufferSize := int(min(decodeSize, max(f.Size, leastDecodeSize)))
	return use(transform.NewReader(bufio.NewReaderSize(plain, bufferSize), unicode.BOMOverride(decoder)))
}

const replacement = "\uFFFD"

// A strictDecoder fails where its decoder would put the replacement character.
type strictDecoder struct {
	transform.Transformer
	name  string
	lines int64
}

func (d *strictDecoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = d.Transformer.Transform(dst, src, atEOF)
	good, _, bad := bytes.Cut(dst[:nDst], []byte(replacement))
	if d.lines += int64(bytes.Count(good, []byte("\n"))); bad {
		err = window.Errorf(d.lines+1, "the text is not in %s", d.name).WithHint(`set "encoding" to what the file was saved in`)
	}
	return len(good), nSrc, err
}

func compressionOf(head []byte) string {
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return compressionGzip
	case string(head) == "\x28\xb5\x2f\xfd":
		return compressionZstd
	}
	return ""
}

// decompress returns stored as it is unless compression is gzip or zstd.
func decompress(stored io.Reader, compression string) (io.ReadCloser, error) {
	switch compression {
	case compressionGzip:
		r, err := gzip.NewReader(stored)
		if err != nil {
			return nil, broken(compression, err)
		}
		return decompressed{r, compression}, nil
	case compressionZstd:
		r, err := zstd.NewReader(stored, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		return decompressed{r.IOReadCloser(), compression}, nil
	}
	return io.NopCloser(stored), nil
}

type decompressed struct {
	io.ReadCloser
	compression string
}

func (d decompressed) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = broken(d.compression, err)
	}
	return n, err
}

func broken(compression string, err error) error {
	if _, fromStore := errors.AsType[*protocol.Failure](err); fromStore {
		return err
	}
	if errors.Is(err, io.EOF) { // which would pass for the file's end
		err = io.ErrUnexpectedEOF
	}
	return &protocol.Failure{
		Kind: protocol.ConfigError, Message: fmt.Sprintf("its %s data is broken", compression), Err: err,
		Hint: "the file may be cut short; fetch or write it again",
	}
}

// A watched reader ends with its context, and marks a failure to read as one that may pass.
type watched struct {
	ctx context.Context
	r   io.Reader
	// alive makes it tell the runner that work goes on.
	alive bool
	told  time.Time
}

func (w *watched) Read(p []byte) (n int, err error) {
	if w.told.IsZero() {
		w.told = time.Now()
	} else if w.alive && time.Since(w.told) > aliveInterval {
		w.told = time.Now()
		sdk.Notify(w.ctx, protocol.Notice{Kind: protocol.NoticeAlive})
	}
	if err = w.ctx.Err(); err == nil {
		n, err = w.r.Read(p)
	}
	if _, described := errors.AsType[*protocol.Failure](err); err != nil && err != io.EOF && !described { //nolint:errorlint // a wrapped EOF is a lost connection
		err = &protocol.Failure{Kind: protocol.TransientError, Message: "reading stopped: " + err.Error()}
	}
	return n, err
}

func (s *source) openParquet(ctx context.Context, f *input) (*parquetfile.Reader, error) {
	return parquetfile.NewReader(ranges{ctx, s.store, f.Object}, f.Size)
}

// ranges reads an object piece by piece.
type ranges struct {
	ctx    context.Context
	store  objstore.Store
	object objstore.Object
}

func (r ranges) ReadAt(p []byte, offset int64) (int, error) {
	length := min(int64(len(p)), r.object.Size-offset)
	if length <= 0 || offset < 0 {
		return 0, io.EOF
	}
	body, err := r.store.Read(r.ctx, r.object, offset, length)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	n, err := io.ReadFull(&watched{ctx: r.ctx, r: body}, p[:length])
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}
