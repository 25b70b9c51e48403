package sqlread

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/lighterdata/lighter/connectors/sdk"
)

// A Span is the positions from From up to, but not including, To. If To is 0 it has no end.
type Span struct {
	From int64 `json:"from"`
	To   int64 `json:"to,omitempty"`
}

func (s Span) end() int64 { return cmp.Or(s.To, math.MaxInt64) }

// Divide returns spans that hold each position from 0 on once, in order. It keeps the
// staged spans as they are, and cuts what lies between them at the bounds, which ascend.
func Divide(bounds []int64, staged []Span) []Span {
	var spans []Span
	var next int64
	fillUpTo := func(end int64) {
		for _, bound := range bounds {
			if next < bound && bound < end {
				spans = append(spans, Span{next, bound})
				next = bound
			}
		}
	}
	staged = slices.SortedFunc(slices.Values(staged), func(a, b Span) int { return cmp.Compare(a.From, b.From) })
	for _, span := range staged {
		// The last span is not worth keeping once most of the table has come to lie in it.
		outgrown := span.To == 0 && len(bounds) > 0 && span.From < bounds[len(bounds)/2]
		if span.From < next || span.From >= span.end() || outgrown {
			continue
		}
		fillUpTo(span.From)
		if next < span.From {
			spans = append(spans, Span{next, span.From})
		}
		spans = append(spans, span)
		if span.To == 0 {
			return spans
		}
		next = span.To
	}
	fillUpTo(math.MaxInt64)
	return append(spans, Span{From: next})
}

// Splittable reports whether it makes no difference to a request in which order its rows arrive.
// It does to an upsert by any other key than the table's, where a later row replaces an earlier one.
func (t *Table) Splittable(req *sdk.Request) bool {
	if req.Range != nil {
		return false
	}
	return !req.Dedup || t.keyedBy(req.Key)
}

// Selected returns the columns that records have.
func (r *Read) Selected() []Column { return r.columns[:r.selected] }

func (r *Read) selectedNames() (names []string) {
	for _, c := range r.Selected() {
		names = append(names, c.Name)
	}
	return names
}

// A Checksum stands for some rows in any order: their count, and the sum of a hash
// of each. The client and the server can both work it out, and must agree.
type Checksum struct {
	// SQL gives a row's hash as an integer.
	SQL string
	// Hash gives the same from the selected values. If it is nil, the server sends the hash with each row.
	Hash func(fields [][]byte) uint64
	// Binary, if it is set, is a form in which the server can send the hash as eight big-endian bytes.
	Binary *BinaryForm
}

func formatChecksum(rows, sum uint64) string { return fmt.Sprintf("%d %d", rows, sum) }

// EmitSplit sends the rows that meet a condition, and returns their checksum.
func (r *Read) EmitSplit(ctx context.Context, condition string, checksum Checksum) (string, error) {
	list, hash := r.list(), checksum.Hash
	var extra []*BinaryForm
	switch {
	case hash != nil:
	case checksum.Binary != nil && r.readsBinary():
		list, extra, hash = list+", "+checksum.SQL, []*BinaryForm{checksum.Binary}, lastAsBytes
	default:
		list, extra, hash = list+", "+checksum.SQL, []*BinaryForm{nil}, lastAsInteger
	}
	var rows, sum uint64
	err := r.scan(ctx, r.Select(list, condition), extra, func(fields [][]byte) error {
		rows++
		sum += hash(fields)
		return r.Emit(fields)
	})
	return formatChecksum(rows, sum), err
}

func lastAsBytes(fields [][]byte) uint64 { return binary.BigEndian.Uint64(fields[len(fields)-1]) }

func lastAsInteger(fields [][]byte) uint64 {
	digits, negative := bytes.CutPrefix(fields[len(fields)-1], []byte("-"))
	var n uint64
	for _, digit := range digits {
		n = n*10 + uint64(digit-'0')
	}
	if negative {
		return -n
	}
	return n
}

// ChecksumOf has the server work out what [Read.EmitSplit] would return.
func (r *Read) ChecksumOf(ctx context.Context, condition string, checksum Checksum) (text string, err error) {
	err = r.db.Scan(ctx, r.Select("count(*), coalesce(sum("+checksum.SQL+"), 0)", condition), func(fields [][]byte) error {
		var rows uint64
		var sum big.Int
		_, err := fmt.Sscan(string(fields[0])+" "+string(fields[1]), &rows, &sum)
		lowBits := new(big.Int).SetUint64(math.MaxUint64)
		text = formatChecksum(rows, sum.And(&sum, lowBits).Uint64())
		return err
	})
	return text, err
}
