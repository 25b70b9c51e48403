package row

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/lighterdata/lighter/protocol"
)

// maxBatchRows is the most rows in a batch. It bounds the work that a frame with no columns can ask for.
const maxBatchRows = 1 << 20

// fullBatchBytes is the size at which a batch is worth sending. Its frame then fits
// the buffer that a [protocol.LineReader] starts with.
const fullBatchBytes = 128 << 10

// ErrDamaged says that a frame is not one that [Batch.WriteFrame] wrote.
var ErrDamaged = errors.New("a frame of rows is damaged")

// A Batch is some rows of one stream in the binary codec. It is the body of a frame:
//
//	name, namespace, count of columns, each column's name, count of rows, each row's values
//
// A count is an unsigned varint, and a name is a count of bytes and then those.
type Batch struct {
	Stream  protocol.StreamID
	Columns []string

	rows int
	data []byte
}

// Len returns the number of rows.
func (b *Batch) Len() int { return b.rows }

// Size returns the bytes that the rows take.
func (b *Batch) Size() int { return len(b.data) }

// Full reports whether the batch should be sent before another row is added.
func (b *Batch) Full() bool { return len(b.data) >= fullBatchBytes || b.rows == maxBatchRows }

// Reset removes the rows.
func (b *Batch) Reset() { b.rows, b.data = 0, reuse(b.data) }

// Add copies a row, which has a value for each column.
func (b *Batch) Add(values []Value) {
	data := b.data
	for i := range values {
		data = values[i].appendBinary(data)
	}
	b.data = data
	b.rows++
}

// WriteFrame writes the batch as one frame.
func (b *Batch) WriteFrame(w io.Writer) error {
	head := appendSized(nil, b.Stream.Name)
	head = appendSized(head, b.Stream.Namespace)
	head = binary.AppendUvarint(head, uint64(len(b.Columns)))
	for _, name := range b.Columns {
		head = appendSized(head, name)
	}
	head = binary.AppendUvarint(head, uint64(b.rows))
	return protocol.WriteFrame(w, head, b.data)
}

// ReadFrame returns the batch in a frame, which it points into. It checks all but the values.
func ReadFrame(frame []byte) (*Batch, error) {
	body, intact := protocol.FrameBody(frame)
	d := decoder{rest: body}
	b := &Batch{}
	b.Stream.Name = string(d.sized())
	b.Stream.Namespace = string(d.sized())
	b.Columns = make([]string, d.count(len(d.rest)))
	for i := range b.Columns {
		b.Columns[i] = string(d.sized())
	}
	b.rows = d.count(maxBatchRows)
	b.data = d.rest
	if !intact || d.failed {
		return nil, ErrDamaged
	}
	return b, nil
}

// Each calls f with each row, which is valid only during the call, until f fails.
// It returns [ErrDamaged] in place of a row that is not sound.
func (b *Batch) Each(f func(values []Value) error) error {
	d := decoder{rest: b.data}
	values := make([]Value, len(b.Columns))
	for range b.rows {
		for i := range values {
			d.value(&values[i])
		}
		if d.failed {
			return ErrDamaged
		}
		if err := f(values); err != nil {
			return err
		}
	}
	if len(d.rest) > 0 {
		return ErrDamaged
	}
	return nil
}
