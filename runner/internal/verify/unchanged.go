package verify

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// A change from a log may leave out large values that stayed the same. The next run
// then keeps what the destination has in those columns, so it cannot mend them.

// A columnSet has a bit for each column in [stream.unchanged]. Any beyond the 64th count as sent.
type columnSet uint64

const (
	allColumns     = ^columnSet(0)
	columnSetSize  = 64
	columnHashSize = 8
)

// noteUnchanged returns the columns that a pending record leaves out, and adds them to [stream.unchanged].
func (r *canonicalRow) noteUnchanged() (set columnSet) {
	s := r.stream
	if s.Rule != LastOfEachKey || r.deleted {
		return 0
	}
	for _, name := range r.unchanged {
		place, isCompared := r.places[name]
		if !isCompared {
			continue
		}
		if !slices.Contains(s.unchanged, place) && len(s.unchanged) < columnSetSize {
			s.unchanged = append(s.unchanged, place)
		}
		if bit := slices.Index(s.unchanged, place); bit >= 0 {
			set |= 1 << bit
		}
	}
	return set
}

// unchangedHashes returns [entry.columnHashes].
func (r *canonicalRow) unchangedHashes() (hashes []byte) {
	for _, place := range r.stream.unchanged {
		hashes = binary.BigEndian.AppendUint64(hashes, xxhash.Sum64(r.appendColumn(nil, place)))
	}
	return hashes
}

// staysWrong reports whether the destination lacks a value that the next run would not send.
func (k *key) staysWrong() bool {
	source, dest := k.columnHashes[atSource], k.columnHashes[atDest]
	if len(source) != len(dest) { // one end has no row
		return true
	}
	for bit := range len(source) / columnHashSize {
		start, end := bit*columnHashSize, (bit+1)*columnHashSize
		if k.unchanged&(1<<bit) != 0 && !bytes.Equal(source[start:end], dest[start:end]) {
			return true
		}
	}
	return false
}
