package file

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lighterdata/lighter/connectors/file/internal/window"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/datafile"
	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/protocol"
)

const (
	maxZstdWindow = 128 << 20
	aliveInterval = time.Second
	// A file is decoded through a buffer of its own size, within these bounds.
	leastDecodeSize = 4 << 10
	decodeSize      = 64 << 10

	zipSignature = "PK\x03\x04"
	oleSignature = "\xd0\xcf\x11\xe0"
)

// withText calls use with the file's content, decompressed and in UTF-8.
func (s *source) withText(ctx context.Context, f *input, use func(io.Reader) error) error {
	if f.member != nil {
		return s.withMember(ctx, f, func(body io.Reader) error { return s.decode(ctx, f, body, use) })
	}
	body, err := s.open(ctx, f)
	if err != nil {
		return err
	}
	defer body.Close()
	return s.decode(ctx, f, body, use)
}

func (s *source) decode(ctx context.Context, f *input, body io.Reader, use func(io.Reader) error) error {
	stored := bufio.NewReader(&watched{ctx: ctx, r: body, alive: true})
	head, err := stored.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	compression := cmp.Or(s.cfg.Compression, compressionOf(head))
	f.compressed = compressionExts[compression] != ""
	isArchive := string(head) == zipSignature || string(head) == oleSignature
	if isArchive && !f.compressed && s.cfg.Path == datafile.Standard {
		return protocol.Configf("it is a spreadsheet or a zip archive, not text").WithHint("add --format xlsx for a workbook; unpack an archive with funzip, or name its file")
	}
	if isArchive && !f.compressed {
		return protocol.Configf("it is a spreadsheet or a zip archive, not text").WithHint(`let its name end in .xlsx or .zip, and leave "format" unset for a workbook; save any other spreadsheet as .xlsx`)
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
	bufferSize := int(min(decodeSize, max(f.size(), leastDecodeSize)))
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
	d.lines += int64(bytes.Count(good, []byte("\n")))
	if bad {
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

func (w *watched) tell() {
	if w.told.IsZero() {
		w.told = time.Now()
	} else if w.alive && time.Since(w.told) > aliveInterval {
		w.told = time.Now()
		sdk.Notify(w.ctx, protocol.Notice{Kind: protocol.NoticeAlive})
	}
}

func (w *watched) Read(p []byte) (n int, err error) {
	w.tell()
	if err = w.ctx.Err(); err == nil {
		n, err = w.r.Read(p)
	}
	if _, described := errors.AsType[*protocol.Failure](err); err != nil && err != io.EOF && !described { //nolint:errorlint // a wrapped EOF is a lost connection
		err = &protocol.Failure{Kind: protocol.TransientError, Message: "reading stopped: " + err.Error()}
	}
	return n, err
}

// watchedAt is [watched] for a temporary file that is read at random.
type watchedAt struct {
	io.ReaderAt
	watch *watched
}

func (w watchedAt) ReadAt(p []byte, offset int64) (int, error) {
	w.watch.tell()
	if err := w.watch.ctx.Err(); err != nil {
		return 0, err
	}
	return w.ReaderAt.ReadAt(p, offset)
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
