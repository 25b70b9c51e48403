package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// MaxLineSize is the largest message, in bytes, that is read.
const MaxLineSize = 128 << 20

const lineBufferSize = 256 << 10

// A LineTooLongError reports a message over the limit.
type LineTooLongError struct {
	Limit int
	// Head is the start of the line, which usually names its stream.
	Head []byte
}

func (e *LineTooLongError) Error() string {
	return fmt.Sprintf("a message is larger than the limit of %d MiB", e.Limit>>20)
}

// A LineReader splits its input into lines without copying them. Its buffer
// grows for a long line and shrinks again once lines are short.
type LineReader struct {
	// Limit is the longest line allowed; [MaxLineSize] unless changed.
	Limit int
	// BeforeRead, if set, is called before each read that may block: the moment
	// to flush what was made of the lines so far. Its error ends the reading.
	BeforeRead func() error
	// Frames says that frames may stand between the lines. Each is returned whole; see [IsFrame].
	Frames bool

	r          io.Reader
	buf        []byte
	start, end int // the unread bytes
	searched   int // how many of them are known to hold no newline
	sinceLong  int // bytes returned since a line needed the grown buffer
	err        error
}

// NewLineReader returns a reader of the lines of r.
func NewLineReader(r io.Reader) *LineReader {
	return &LineReader{Limit: MaxLineSize, r: r, buf: make([]byte, lineBufferSize)}
}

// Next returns the next line without its newline, valid until the next call.
// A last line needs no newline. At the end Next returns [io.EOF].
func (l *LineReader) Next() ([]byte, error) {
	for {
		unread := l.buf[l.start:l.end]
		if l.Frames && IsFrame(unread) {
			return l.nextFrame()
		}
		if i := bytes.IndexByte(unread[l.searched:], '\n'); i >= 0 {
			return l.take(l.searched+i, 1)
		}
		l.searched = len(unread)
		switch {
		case len(unread) > l.Limit, errors.Is(l.err, io.EOF) && len(unread) > 0:
			return l.take(len(unread), 0)
		case l.err != nil:
			return nil, l.err
		}
		l.fill()
	}
}

func (l *LineReader) nextFrame() ([]byte, error) {
	if err := l.await(frameHeaderSize); err != nil {
		return nil, err
	}
	size, intact := frameSize(l.buf[l.start:])
	switch {
	case !intact:
		return nil, errFrameCut
	case size > l.Limit:
		return nil, &LineTooLongError{Limit: l.Limit}
	}
	if err := l.await(size); err != nil {
		return nil, err
	}
	return l.take(size, 0)
}

// await reads until n bytes of a frame are unread.
func (l *LineReader) await(n int) error {
	for l.end-l.start < n {
		switch {
		case errors.Is(l.err, io.EOF):
			return errFrameCut
		case l.err != nil:
			return l.err
		}
		l.fill()
	}
	return nil
}

// take consumes a line of n bytes and its terminator.
func (l *LineReader) take(n, terminator int) ([]byte, error) {
	line := l.buf[l.start : l.start+n : l.start+n]
	if n > l.Limit {
		return nil, &LineTooLongError{Limit: l.Limit, Head: bytes.Clone(line[:min(n, 1024)])}
	}
	l.start += n + terminator
	l.searched = 0
	l.sinceLong += n
	if n > lineBufferSize/2 {
		l.sinceLong = 0
	}
	return line, nil
}

// Shrink lets go of the room that a long line took, for a caller that expects no more of them.
// Otherwise that waits until as many bytes of short lines have passed.
func (l *LineReader) Shrink() {
	if unread := l.buf[l.start:l.end]; len(l.buf) > lineBufferSize && len(unread) < lineBufferSize/2 {
		l.buf = make([]byte, lineBufferSize)
		l.start, l.end = 0, copy(l.buf, unread)
	}
}

func (l *LineReader) fill() {
	if l.BeforeRead != nil {
		if l.err = l.BeforeRead(); l.err != nil {
			return
		}
	}
	if l.sinceLong > len(l.buf) {
		l.Shrink()
	}
	unread := l.buf[l.start:l.end]
	switch {
	case len(unread) == len(l.buf):
		l.buf = make([]byte, min(2*len(l.buf), l.Limit+lineBufferSize))
		copy(l.buf, unread)
	case l.start > 0:
		copy(l.buf, unread)
	}
	l.start, l.end = 0, len(unread)
	n, err := l.r.Read(l.buf[l.end:])
	l.end += n
	l.err = err
}
