// Package disksort sorts more byte strings than fit in memory.
//
// Items gather in memory, and go to a temporary file as one sorted run when there are
// enough of them. Reading merges the runs. More items can be added after a read.
package disksort

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/lighterdata/lighter/runner/internal/verify/internal/scratch"
)

// DefaultRunSize is the memory that a [Sorter] takes for its items, and again for reading its runs.
const DefaultRunSize = 2 << 20

// leastBuffer is the smallest buffer that a run is read through.
const leastBuffer = 1 << 10

// A Sorter holds items of at least eight bytes. It is not safe for concurrent use.
type Sorter struct {
	// RunSize is [DefaultRunSize] if it is 0.
	RunSize int

	data  []byte
	items []item
	file  scratch.File
	runs  []scratch.Span
}

// An item is a place in [Sorter.data]. Most comparisons need only its prefix.
type item struct {
	prefix     uint64
	start, end uint32
}

const itemSize = 16

// Add copies an item.
func (s *Sorter) Add(value []byte) error {
	start := len(s.data)
	s.data = append(s.data, value...)
	s.items = append(s.items, item{binary.BigEndian.Uint64(value), uint32(start), uint32(len(s.data))})
	if len(s.data)+len(s.items)*itemSize < s.runSize() {
		return nil
	}
	return s.writeRun()
}

func (s *Sorter) runSize() int { return cmp.Or(s.RunSize, DefaultRunSize) }

func (s *Sorter) value(i item) []byte { return s.data[i.start:i.end] }

func (s *Sorter) sort() {
	slices.SortFunc(s.items, func(a, b item) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return bytes.Compare(s.value(a), s.value(b))
	})
}

func (s *Sorter) writeRun() error {
	s.sort()
	start := s.file.Size()
	var sized []byte
	for _, i := range s.items {
		sized = binary.AppendUvarint(sized[:0], uint64(i.end-i.start))
		sized = append(sized, s.value(i)...)
		if _, err := s.file.Write(sized); err != nil {
			return err
		}
	}
	s.runs = append(s.runs, s.file.Since(start))
	s.data, s.items = s.data[:0], s.items[:0]
	return nil
}

// Each calls f with every item in order, until f fails. An item is valid only during the call.
func (s *Sorter) Each(f func(value []byte) error) error {
	if len(s.runs) > 0 {
		return s.merge(f)
	}
	s.sort()
	for _, i := range s.items {
		if err := f(s.value(i)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sorter) merge(f func(value []byte) error) error {
	if len(s.items) > 0 {
		if err := s.writeRun(); err != nil {
			return err
		}
	}
	var runs runHeap
	for _, span := range s.runs {
		in, err := s.file.Read(span)
		if err != nil {
			return err
		}
		r := &run{in: bufio.NewReaderSize(in, max(s.runSize()/len(s.runs), leastBuffer))}
		if err := r.advance(); err != nil {
			return err
		}
		runs = append(runs, r)
	}
	heap.Init(&runs)
	for len(runs) > 0 {
		if err := f(runs[0].value); err != nil {
			return err
		}
		switch err := runs[0].advance(); {
		case errors.Is(err, io.EOF):
			heap.Pop(&runs)
		case err != nil:
			return err
		default:
			heap.Fix(&runs, 0)
		}
	}
	return nil
}

// Close frees the temporary file.
func (s *Sorter) Close() { s.file.Close() }

// A run is a reader of sorted items, which stands at one of them.
type run struct {
	in     *bufio.Reader
	value  []byte
	prefix uint64
}

func (r *run) advance() error {
	size, err := binary.ReadUvarint(r.in)
	if err != nil {
		return err
	}
	r.value = slices.Grow(r.value[:0], int(size))[:size]
	if _, err := io.ReadFull(r.in, r.value); err != nil {
		return err
	}
	r.prefix = binary.BigEndian.Uint64(r.value)
	return nil
}

// A runHeap is a [heap.Interface] with the run of the least item first.
type runHeap []*run

func (h runHeap) Len() int      { return len(h) }
func (h runHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)   { *h = append(*h, r.(*run)) }

func (h runHeap) Less(i, j int) bool {
	if h[i].prefix != h[j].prefix {
		return h[i].prefix < h[j].prefix
	}
	return bytes.Compare(h[i].value, h[j].value) < 0
}

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
