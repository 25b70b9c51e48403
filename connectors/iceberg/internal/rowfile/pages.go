package rowfile

import (
	"errors"
	"io"
	"os"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/spill"
)

// pagesInMemory is the most bytes of finished pages that need no temporary file.
const pagesInMemory = 1 << 20

// A pageStore holds the finished pages of all columns until their row group ends. It is a [parquet.BufferPool].
// Its bytes are those in file, followed by those in tail.
type pageStore struct {
	file    *os.File
	written int64
	tail    []byte
	// copied is the buffer through which pages leave it.
	copied []byte
}

func (s *pageStore) GetBuffer() io.ReadWriteSeeker { return &pages{store: s} }

func (*pageStore) PutBuffer(io.ReadWriteSeeker) {}

// add returns the offset of b.
func (s *pageStore) add(b []byte) (offset int64, err error) {
	offset = s.written + int64(len(s.tail))
	s.tail = append(s.tail, b...)
	if len(s.tail) < pagesInMemory {
		return offset, nil
	}
	if s.file == nil {
		s.file, err = spill.TempFile()
		if err != nil {
			return 0, err
		}
	}
	n, err := s.file.Write(s.tail)
	s.written += int64(n)
	s.tail = s.tail[:0]
	return offset, err
}

// read fills b from offset, and stops where the file ends.
func (s *pageStore) read(b []byte, offset int64) (int, error) {
	if offset >= s.written {
		return copy(b, s.tail[offset-s.written:]), nil
	}
	return s.file.ReadAt(b[:min(int64(len(b)), s.written-offset)], offset)
}

func (s *pageStore) clear() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is wanted
	}
	*s = pageStore{tail: s.tail[:0], copied: s.copied}
}

// pages are those of one column. They are written, and then read once from their start.
type pages struct {
	store   *pageStore
	extents []extent
}

type extent struct{ start, end int64 }

func (p *pages) Write(b []byte) (int, error) {
	offset, err := p.store.add(b)
	if err != nil {
		return 0, err
	}
	if last := len(p.extents) - 1; last >= 0 && p.extents[last].end == offset {
		p.extents[last].end += int64(len(b))
	} else {
		p.extents = append(p.extents, extent{offset, offset + int64(len(b))})
	}
	return len(b), nil
}

func (p *pages) Seek(offset int64, whence int) (int64, error) {
	if offset != 0 || whence != io.SeekStart {
		return 0, errors.ErrUnsupported
	}
	return 0, nil
}

func (p *pages) Read(b []byte) (int, error) {
	if len(p.extents) == 0 {
		return 0, io.EOF
	}
	next := &p.extents[0]
	n, err := p.store.read(b[:min(int64(len(b)), next.end-next.start)], next.start)
	next.start += int64(n)
	if next.start == next.end {
		p.extents = p.extents[1:]
	}
	return n, err
}

// WriteTo is there so that a column needs no buffer of its own.
func (p *pages) WriteTo(w io.Writer) (int64, error) {
	if p.store.copied == nil {
		p.store.copied = make([]byte, 64<<10)
	}
	return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{p}, p.store.copied)
}
