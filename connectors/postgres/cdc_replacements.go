package postgres

import "hash/maphash"

const (
	// maxReplacements is how many replaced values are remembered with the position of their replacement.
	maxReplacements = 400_000
	// valueSetBits is the size of a [valueSet].
	valueSetBits = 1 << 25
)

// A rowID stands for a table and a key.
type rowID uint64

// A valueID stands for one column of a row.
type valueID struct {
	row   rowID
	place int
}

// replacements remember when the log has replaced a value that an earlier change left out.
// Past their fixed size they may take a value for replaced that was not, but never the reverse.
type replacements struct {
	seed maphash.Seed
	// watched has the values that a change has left out.
	watched *valueSet
	// last has, by its hash, the position at which each of those was last replaced. overflow has the ones that it has no room for.
	last     map[uint64]position
	overflow *valueSet
}

func newReplacements() *replacements {
	return &replacements{seed: maphash.MakeSeed(), watched: new(valueSet), last: map[uint64]position{}, overflow: new(valueSet)}
}

// rowID takes a row that has a value for each place.
func (r *replacements) rowID(t *captured, row [][]byte) rowID {
	id := uint64(t.oid)
	for _, place := range t.KeyPlaces {
		id = maphash.Comparable(r.seed, [2]uint64{id, maphash.Bytes(r.seed, row[place])})
	}
	return rowID(id)
}

func (r *replacements) watch(value valueID) { r.watched.add(maphash.Comparable(r.seed, value)) }

func (r *replacements) replace(value valueID, at position) {
	hash := maphash.Comparable(r.seed, value)
	switch {
	case !r.watched.mayHave(hash):
	case len(r.last) < maxReplacements || r.last[hash] != 0:
		r.last[hash] = at
	default:
		r.overflow.add(hash)
	}
}

func (r *replacements) isReplacedAfter(value valueID, at position) bool {
	hash := maphash.Comparable(r.seed, value)
	if last, found := r.last[hash]; found {
		return last > at
	}
	return r.overflow.mayHave(hash)
}

// A valueSet has one bit for each hash, which other hashes share.
type valueSet [valueSetBits / 8]byte

func (s *valueSet) add(hash uint64) { s[hash%valueSetBits/8] |= 1 << (hash % 8) }

func (s *valueSet) mayHave(hash uint64) bool { return s[hash%valueSetBits/8]&(1<<(hash%8)) != 0 }
