// Package spill keeps rows in a temporary file, so that memory does not grow with their number.
package spill

import (
	"bytes"
	"os"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// maxInMemory is the most bytes of rows that stay in memory, over all buckets.
const maxInMemory = 4 << 20

// TempFile returns a file with no name, which not even a killed process leaves behind.
func TempFile() (*os.File, error) {
	file, err := os.CreateTemp("", "lighter-iceberg-")
	if err == nil {
		err = os.Remove(file.Name())
	}
	return file, NoRoom(err)
}

// NoRoom explains an error of a temporary file. It returns nil for nil.
func NoRoom(err error) error {
	if err == nil {
		return nil
	}
	return &protocol.Failure{Message: "hold rows in a temporary file", Err: err, Hint: "make room in the temporary folder, or set TMPDIR"}
}

// Rows holds rows in numbered buckets. Those of one bucket have one width, and keep their order. The zero value is empty.
type Rows struct {
	file    *os.File
	buckets []bucket
	frame   bytes.Buffer
	written int64
	// inMemory is what the buckets' batches take, and size what all rows do.
	inMemory    int
	size, count int64
}

type bucket struct {
	batch row.Batch
	// room is the most that the batch has held.
	room    int
	extents []extent
}

type extent struct{ offset, length int64 }

// Count returns the number of rows.
func (r *Rows) Count() int64 { return r.count }

// Size returns the bytes of all rows.
func (r *Rows) Size() int64 { return r.size }

// MemoryUsed returns about the bytes that are in memory.
func (r *Rows) MemoryUsed() int { return r.inMemory }

// Add copies a row.
func (r *Rows) Add(number int, values []row.Value) error {
	for len(r.buckets) <= number {
		r.buckets = append(r.buckets, bucket{})
	}
	b := &r.buckets[number]
	if b.batch.Columns == nil {
		b.batch.Columns = make([]string, len(values))
	}
	before := b.batch.Size()
	b.batch.Add(values)
	r.size += int64(b.batch.Size() - before)
	r.count++
	if grown := b.batch.Size() - b.room; grown > 0 {
		b.room += grown
		r.inMemory += grown
	}
	switch {
	case r.inMemory > maxInMemory:
		return r.Release()
	case b.batch.Full():
		return r.write(b)
	}
	return nil
}

// Release moves all rows out of memory.
func (r *Rows) Release() error {
	for i := range r.buckets {
		b := &r.buckets[i]
		if err := r.write(b); err != nil {
			return err
		}
		b.batch, b.room = row.Batch{Columns: b.batch.Columns}, 0
	}
	r.inMemory, r.frame = 0, bytes.Buffer{}
	return nil
}

func (r *Rows) write(b *bucket) (err error) {
	if b.batch.Len() == 0 {
		return nil
	}
	if r.file == nil {
		r.file, err = TempFile()
		if err != nil {
			return err
		}
	}
	r.frame.Reset()
	if err := b.batch.WriteFrame(&r.frame); err != nil {
		return err
	}
	n, err := r.file.Write(r.frame.Bytes())
	b.extents = append(b.extents, extent{r.written, int64(n)})
	r.written += int64(n)
	b.batch.Reset()
	return NoRoom(err)
}

// Each visits the rows of a bucket, each of which is valid only during the call.
func (r *Rows) Each(number int, visit func([]row.Value) error) error {
	if number >= len(r.buckets) {
		return nil
	}
	b := &r.buckets[number]
	var frame []byte
	for _, e := range b.extents {
		frame = slices.Grow(frame[:0], int(e.length))[:e.length]
		if _, err := r.file.ReadAt(frame, e.offset); err != nil {
			return NoRoom(err)
		}
		batch, err := row.ReadFrame(frame)
		if err == nil {
			err = batch.Each(visit)
		}
		if err != nil {
			return err
		}
	}
	return b.batch.Each(visit)
}

// Drop removes all rows.
func (r *Rows) Drop() {
	if r.file != nil {
		_ = r.file.Close() // nothing in it is wanted
	}
	*r = Rows{}
}
