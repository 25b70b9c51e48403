package parquetfile

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lighterdata/lighter/protocol"
)

const (
	readBuffers = 4 << 20 // of all columns
	readBatch   = 16
	maxScale    = 1000
)

// A Reader turns the rows of a file into records. Lists become arrays, and groups and maps objects.
type Reader struct {
	root   *node
	groups []parquet.RowGroup
	// The current group is in rows or, if it is wide, in bands.
	rows   parquet.RowReadSeekCloser
	bands  *bands
	buffer [readBatch]parquet.Row
	batch  []parquet.Row
	// values holds, by leaf, those of the current row that are not yet in the record.
	values [][]parquet.Value
	record []byte
	err    error
}

// A node is a field of the schema.
type node struct {
	*parquet.Column
	key         []byte
	first, last int // its leaves
	children    []*node
	print       printer // of a leaf
	// A wrapper stands for its only child. An entry is a key and a value of a map.
	wrapper, entry bool
	of             protocol.Type // of one occurrence
}

// NewReader reads the file's footer.
func NewReader(file io.ReaderAt, size int64) (r *Reader, err error) {
	defer describe(&err)
	open := func(buffer int) (*parquet.File, error) {
		return parquet.OpenFile(file, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(buffer),
			parquet.FileCompressionCodecs(emptyPageCodec{&parquet.Snappy}, emptyPageCodec{&parquet.Gzip}, emptyPageCodec{&parquet.Brotli},
				emptyPageCodec{&parquet.Zstd}, emptyPageCodec{&parquet.Lz4Raw}))
	}
	f, err := open(readBuffers / bandColumns)
	if err != nil {
		return nil, err
	}
	leaves := len(f.Schema().Columns())
	if leaves > bandColumns && leaves <= wideColumns {
		if f, err = open(readBuffers / leaves); err != nil {
			return nil, err
		}
	}
	return &Reader{root: newNode(f.Root()), groups: f.RowGroups(), values: make([][]parquet.Value, leaves)}, nil
}

// An emptyPageCodec also takes a page of no bytes, which is what some writers leave of one that has only nulls.
type emptyPageCodec struct{ compress.Codec }

func (c emptyPageCodec) Decode(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return dst[:0], nil
	}
	return c.Codec.Decode(dst, src)
}

// describe, when deferred, puts down to the file whatever else went wrong.
func describe(err *error) {
	if recover() != nil { // the library trusts what the file says
		*err = errors.New("its parts contradict one another")
	}
	if _, described := errors.AsType[*protocol.Failure](*err); *err != nil && *err != io.EOF && !described { //nolint:errorlint // a wrapped EOF is a file cut short
		*err = protocol.Configf("not valid Parquet: %v", *err).WithHint("the file may be cut short, or in another format")
	}
}

func newNode(c *parquet.Column) *node {
	n := &node{Column: c, key: append(protocol.AppendString(nil, strings.ToValidUTF8(c.Name(), "\ufffd")), ':')}
	if c.Leaf() {
		n.first, n.last = c.Index(), c.Index()
		if n.of, n.print = leafOf(c.Type()); n.of.Scale > maxScale {
			panic("scale")
		}
		return n
	}
	for _, child := range c.Columns() {
		n.children = append(n.children, newNode(child))
	}
	n.first, n.last, n.of = n.children[0].first, n.children[len(n.children)-1].last, protocol.Type{Kind: protocol.KindObject}
	logical, inner := c.Type().LogicalType(), n.children[0]
	if logical == nil || len(n.children) > 1 || !inner.Repeated() {
		return n
	}
	switch logical.Value.(type) {
	case *format.ListType:
		// Older writers repeat the element itself, and name it so.
		if len(inner.children) == 1 && inner.Name() != "array" && inner.Name() != c.Name()+"_tuple" {
			inner.wrapper, inner.of = true, inner.children[0].columnType()
		}
		n.wrapper, n.of = true, inner.columnType()
	case *format.MapType:
		n.wrapper, inner.entry = true, len(inner.children) == 2 && inner.children[0].Leaf()
		if !inner.entry {
			n.of = inner.columnType()
		}
	}
	return n
}

func (n *node) columnType() protocol.Type {
	switch {
	case !n.Repeated():
		return n.of
	case n.print == nil && (n.of.Kind == protocol.KindArray || n.of.Kind == protocol.KindObject):
		return protocol.Type{Kind: protocol.KindArray, Elem: &protocol.Type{Kind: protocol.KindJSON}}
	}
	return protocol.Type{Kind: protocol.KindArray, Elem: &n.of}
}

// Columns returns the file's top-level fields.
func (r *Reader) Columns() []protocol.Column {
	var columns []protocol.Column
	for _, n := range r.root.children {
		columns = append(columns, protocol.Column{Name: n.Name(), Type: n.columnType()})
	}
	return columns
}

// Next returns the next record, valid until the next call, or [io.EOF].
func (r *Reader) Next() (_ []byte, err error) {
	defer describe(&err)
	for {
		switch {
		case r.bands != nil:
			err = r.joinBands()
			if r.bands != nil {
				return r.record, err
			}
		case r.rows != nil:
			err = r.readRow(r.root)
			if r.rows != nil {
				return r.record, err
			}
		case len(r.groups) == 0:
			return nil, io.EOF
		case len(r.values) > wideColumns:
			err, r.groups = r.readBands(r.groups[0]), r.groups[1:]
		default:
			r.rows, r.groups = r.groups[0].Rows(), r.groups[1:]
		}
		if err != nil {
			return nil, err
		}
	}
}

// Record returns what Next did.
func (r *Reader) Record() []byte { return r.record }

// readRow makes the next of r.rows a record of the node's fields, or else sets r.rows to nil.
func (r *Reader) readRow(n *node) error {
	for len(r.batch) == 0 {
		read, err := r.rows.ReadRows(r.buffer[:])
		if r.batch = r.buffer[:read]; err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a file cut short
			return err
		} else if err != nil && read == 0 {
			err, r.rows = r.rows.Close(), nil
			return err
		}
	}
	for row := r.batch[0]; len(row) > 0; {
		leaf, end := row[0].Column(), 1
		for end < len(row) && row[end].Column() == leaf {
			end++
		}
		r.values[leaf], row = row[:end], row[end:]
	}
	r.batch, r.record = r.batch[1:], r.appendOne(r.record[:0], n)
	return r.err
}

// appendField appends all of a field, by the levels of its first leaf.
func (r *Reader) appendField(b []byte, n *node) []byte {
	open, end := "[", "]"
	if n.entry {
		open, end = "{", "}"
	}
	if r.values[n.first][0].DefinitionLevel() < n.MaxDefinitionLevel() {
		for leaf := n.first; leaf <= n.last; leaf++ {
			r.values[leaf] = r.values[leaf][1:]
		}
		if !n.Repeated() {
			return append(b, "null"...)
		}
		return append(append(b, open...), end...)
	}
	if !n.Repeated() {
		return r.appendOne(b, n)
	}
	b = r.appendOne(append(b, open...), n)
	for len(r.values[n.first]) > 0 && r.values[n.first][0].RepetitionLevel() == n.MaxRepetitionLevel() {
		b = r.appendOne(append(b, ','), n)
	}
	return append(b, end...)
}

// appendOne appends one occurrence of a field that is present.
func (r *Reader) appendOne(b []byte, n *node) []byte {
	switch {
	case n.print != nil:
		printed := n.print(b, r.values[n.first][0])
		r.values[n.first] = r.values[n.first][1:]
		if printed == nil {
			r.err = fmt.Errorf("column %q holds text that is not UTF-8", n.Name())
			return append(b, '0')
		}
		return printed
	case n.wrapper:
		return r.appendField(b, n.children[0])
	case n.entry:
		start := len(b)
		if b = r.appendField(b, n.children[0]); b[start] != '"' {
			b = protocol.AppendString(b[:start], string(b[start:]))
		}
		return r.appendField(append(b, ':'), n.children[1])
	}
	before := byte('{')
	for _, child := range n.children {
		b, before = r.appendField(append(append(b, before), child.key...), child), ','
	}
	return append(b, '}')
}
