package verify

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/lighterdata/lighter/runner/internal/verify/internal/scratch"
)

// A pass is one read of one end.
type pass byte

// The passes. The first four are two rounds, each of both ends.
const (
	firstSource pass = iota
	firstDest
	secondSource
	secondDest
	pending
)

const (
	firstRound, secondRound = 0, 1
	atSource, atDest        = 0, 1
)

func passOf(round, end int) pass { return pass(2*round + end) }

func (p pass) end() int { return int(p % 2) }

func (p pass) isSecondRound() bool { return p == secondSource || p == secondDest }

// An entry is what is kept of one record.
//
// Encoded entries sort by their stream, the hash of their key, and the key. Within a key the pending
// ones come first, and the others by the hash of their row, so that equal rows are together.
type entry struct {
	// prefix has the stream's index, and then the start of the key's hash.
	prefix uint64
	// key has the canonical form of each part, with keySeparator between them.
	key  []byte
	hash uint64
	pass pass
	// serial is the record's place in its pass.
	serial  uint64
	deleted bool

	// cursor is set in a pending entry. It is NaN if the record has none that can be ordered.
	cursor float64
	// unchanged is set in a pending entry, to the columns that its record leaves out.
	unchanged columnSet
	// columnHashes is set in the second round. It has a hash of each column in [stream.unchanged].
	columnHashes []byte
	// record is set for the source's rows of suspects, if they may be needed to mend the copy.
	record scratch.Span
	// spelling is the key as the destination has it, where that is not its canonical form.
	spelling []byte
}

// keySeparator is in no JSON.
const keySeparator = 0

// keyHashBits leaves room in a prefix for the index of any stream.
const keyHashBits = 40

func prefixOf(streamIndex int, key []byte) uint64 {
	return uint64(streamIndex)<<keyHashBits | xxhash.Sum64(key)>>(64-keyHashBits)
}

func streamIndexOf(prefix uint64) int { return int(prefix >> keyHashBits) }

func byteOf(b bool) byte {
	if b {
		return 1
	}
	return 0
}

func (e *entry) append(b []byte) []byte {
	b = binary.BigEndian.AppendUint64(b, e.prefix)
	b = binary.AppendUvarint(b, uint64(len(e.key)))
	b = append(b, e.key...)
	b = append(b, byteOf(e.pass != pending))
	b = binary.BigEndian.AppendUint64(b, e.hash)
	b = append(b, byte(e.pass), byteOf(e.deleted))
	b = binary.AppendUvarint(b, e.serial)
	if e.pass.isSecondRound() {
		b = binary.AppendUvarint(b, uint64(len(e.columnHashes)))
		b = append(b, e.columnHashes...)
	}
	switch e.pass {
	case pending:
		b = binary.AppendUvarint(b, uint64(e.unchanged))
		return binary.BigEndian.AppendUint64(b, math.Float64bits(e.cursor))
	case secondSource:
		b = binary.AppendUvarint(b, uint64(e.record.Offset))
		return binary.AppendUvarint(b, uint64(e.record.Size))
	default:
		return append(b, e.spelling...)
	}
}

// decode points e into what [entry.append] wrote.
func (e *entry) decode(b []byte) {
	take := func(n uint64) []byte {
		taken := b[:n]
		b = b[n:]
		return taken
	}
	varint := func() uint64 {
		n, size := binary.Uvarint(b)
		b = b[size:]
		return n
	}
	*e = entry{prefix: binary.BigEndian.Uint64(take(8))}
	e.key = take(varint())
	take(1) // it only sorts
	e.hash = binary.BigEndian.Uint64(take(8))
	e.pass = pass(take(1)[0])
	e.deleted = take(1)[0] != 0
	e.serial = varint()
	if e.pass.isSecondRound() {
		e.columnHashes = take(varint())
	}
	switch e.pass {
	case pending:
		e.unchanged = columnSet(varint())
		e.cursor = math.Float64frombits(binary.BigEndian.Uint64(b))
	case secondSource:
		e.record.Offset = int64(varint())
		e.record.Size = int64(varint())
	default:
		e.spelling = b
	}
}

// maxKeySet is the most keys that a [keySet] tells apart.
const maxKeySet = 250_000

// A keySet holds the prefixes of some keys, which are added in their order. Once it is full it stands for all keys.
type keySet struct{ prefixes []uint64 }

func (s *keySet) isFull() bool { return len(s.prefixes) == maxKeySet }

func (s *keySet) add(prefix uint64) {
	if !s.isFull() {
		s.prefixes = append(s.prefixes, prefix)
	}
}

func (s *keySet) mayHave(prefix uint64) bool {
	if s.isFull() {
		return true
	}
	_, found := slices.BinarySearch(s.prefixes, prefix)
	return found
}
