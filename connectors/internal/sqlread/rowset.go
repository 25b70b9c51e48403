package sqlread

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/lighterdata/lighter/connectors/internal/seen"
)

// A RowSet remembers any number of rows in bounded room. Up to a limit it lists their
// digests. Past that it is a sketch of the same size, which still tells exactly which
// rows are new, as long as not too many have come or gone.
type RowSet struct {
	Digests IDs    `json:"digests,omitempty"`
	Sketch  sketch `json:"sketch,omitempty"`
}

// setLimit is the most digests that a [RowSet] lists.
func (o Options) setLimit() int { return min(10*o.LookbackRows, 500_000) }

func (s *RowSet) add(digest uint64, limit int) {
	if s.Sketch == nil && len(s.Digests) < limit {
		s.Digests = append(s.Digests, digest)
		return
	}
	if s.Sketch == nil {
		s.Sketch = newSketch(limit / 2)
		for _, listed := range s.Digests {
			s.Sketch.add(listed, 1)
		}
		s.Digests = nil
	}
	s.Sketch.add(digest, 1)
}

// scanDigests calls f with each number that a statement gives.
func (r *Read) scanDigests(ctx context.Context, sql string, f func(digest uint64)) error {
	return r.db.Scan(ctx, sql, func(row [][]byte) error {
		digest, err := strconv.ParseUint(string(row[0]), 10, 64)
		f(digest)
		return err
	})
}

// SetOf returns the set of the digests that a statement gives.
func (r *Read) SetOf(ctx context.Context, sql string) (set RowSet, err error) {
	err = r.scanDigests(ctx, sql, func(digest uint64) { set.add(digest, r.setLimit()) })
	return set, err
}

// NotIn returns those of a statement's digests that a set with a sketch lacks, and whether it could list them all.
func (r *Read) NotIn(ctx context.Context, set RowSet, sql string) (digests IDs, complete bool, err error) {
	difference := slices.Clone(set.Sketch)
	err = r.scanDigests(ctx, sql, func(digest uint64) { difference.add(digest, -1) })
	added, complete := difference.drain()
	return added.list(), complete, err
}

// A multiset counts digests.
type multiset map[uint64]int

func newMultiset(digests []uint64) multiset {
	m := make(multiset, len(digests))
	for _, digest := range digests {
		m[digest]++
	}
	return m
}

// take removes one of the digest, and reports whether there was any.
func (m multiset) take(digest uint64) bool {
	n := m[digest]
	if n > 1 {
		m[digest]--
	} else {
		delete(m, digest)
	}
	return n > 0
}

func (m multiset) list() (digests IDs) {
	for digest, n := range m {
		digests = append(digests, slices.Repeat(IDs{digest}, n)...)
	}
	return digests
}

// A sketch is an invertible Bloom lookup table. Each cell is two numbers: the sum of the digests
// that fall into it, and the sum of their checks. The digests that two sketches share cancel
// out, and the others can be listed if they are fewer than about three for every four cells.
type sketch []uint64

// sketchParts is into how many cells a digest falls, one in each part of the sketch.
const sketchParts = 4

func newSketch(cells int) sketch {
	const fewestInPart = 64
	return make(sketch, 2*sketchParts*max(cells/sketchParts, fewestInPart))
}

func hashWith(salt byte, digest uint64) uint64 {
	b := [9]byte{8: salt}
	binary.LittleEndian.PutUint64(b[:], digest)
	return xxhash.Sum64(b[:])
}

func checkOf(digest uint64) uint64 { return hashWith(sketchParts, digest) }

// cellsOf returns the index of the first number of each of a digest's cells.
func (s sketch) cellsOf(digest uint64) (cells [sketchParts]int) {
	size := len(s) / 2 / sketchParts
	for part := range cells {
		cells[part] = 2 * (part*size + int(hashWith(byte(part), digest)%uint64(size)))
	}
	return cells
}

// add adds the digest if sign is 1, and subtracts it if that is -1.
func (s sketch) add(digest uint64, sign int64) {
	check := checkOf(digest)
	for _, cell := range s.cellsOf(digest) {
		s[cell] += uint64(sign) * digest
		s[cell+1] += uint64(sign) * check
	}
}

// drain empties the sketch. It returns the digests that were subtracted and never added, and whether it could list them all.
func (s sketch) drain() (subtracted multiset, complete bool) {
	subtracted = multiset{}
	var pending []int
	for cell := 0; cell < len(s); cell += 2 {
		pending = append(pending, cell)
	}
	for left := len(s); len(pending) > 0 && left > 0; { // left ends the work on a damaged sketch
		cell := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		digest, check := s[cell], s[cell+1]
		switch {
		case check == checkOf(digest):
			s.add(digest, -1)
		case -check == checkOf(-digest):
			digest = -digest
			s.add(digest, 1)
			subtracted[digest]++
		default:
			continue
		}
		cells := s.cellsOf(digest)
		pending = append(pending, cells[:]...)
		left--
	}
	return subtracted, !slices.ContainsFunc(s, func(n uint64) bool { return n != 0 })
}

// MarshalText implements [encoding.TextMarshaler].
func (s sketch) MarshalText() ([]byte, error) { return seen.Pack(s), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *sketch) UnmarshalText(text []byte) (err error) {
	*s, err = seen.Unpack(text)
	if err == nil && len(*s)%(2*sketchParts) != 0 {
		return errors.New("a sketch of rows is damaged")
	}
	return err
}
