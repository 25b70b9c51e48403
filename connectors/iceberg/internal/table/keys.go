package table

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"hash/maphash"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rowfile"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/spill"
	"github.com/lighterdata/lighter/connectors/internal/parquettype"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// KeysInMemory is about the most keys that are held at once. Any more wait in a temporary file.
var KeysInMemory int64 = 1 << 17

// A Hash stands for a key within this process. With 128 bits, no two keys share one.
type Hash [16]byte

// Bucket returns one of n, all equally likely.
func (h Hash) Bucket(n int) int { return int(binary.LittleEndian.Uint64(h[:]) % uint64(n)) }

// Value returns the hash as a part of a row. It points into h.
func (h *Hash) Value() row.Value { return row.Value{Kind: row.UUID, Text: h[:]} }

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// A Hasher hashes keys. It is not safe for concurrent use.
type Hasher struct{ text []byte }

// Hash takes the values of a key's columns, followed by the row's notes. NULL counts
// as a value, and one that stands for a value which did not fit is known by the notes.
func (h *Hasher) Hash(values []row.Value) (hash Hash) {
	parts, notes := values[:len(values)-1], &values[len(values)-1]
	text, hasNull := h.text[:0], false
	for i := range parts {
		switch v := &parts[i]; v.Kind {
		case row.Null:
			text, hasNull = append(text, 'n'), true
		case row.Integer:
			text = binary.LittleEndian.AppendUint64(append(text, 'i'), uint64(v.Int))
		case row.String, row.Binary, row.UUID:
			text = binary.AppendUvarint(append(text, 's'), uint64(len(v.Text)))
			text = append(text, v.Text...)
		default:
			text = append(v.AppendCanonical(append(text, 'c')), 0)
		}
	}
	if hasNull && notes.Kind != row.Null {
		var noted struct{ Key string }
		_ = json.Unmarshal(notes.Text, &noted) // notes that a load did not write have no key
		text = append(text, noted.Key...)
	}
	h.text = text
	binary.LittleEndian.PutUint64(hash[:8], maphash.Bytes(seeds[0], text))
	binary.LittleEndian.PutUint64(hash[8:], maphash.Bytes(seeds[1], text))
	return hash
}

// A KeySet holds keys that are to be looked for in a table.
type KeySet struct {
	// columns are those of the key, followed by that of the notes.
	columns []rowfile.Column
	hasher  Hasher

	// A set that fits in memory has its hashes there, and the ranks of its first column.
	hashes map[Hash]struct{}
	ranks  []rank
	// A larger one has them in buckets, each of which fits, and only its least and greatest rank.
	buckets int
	spilled spill.Rows

	count   int64
	hasNull bool
}

// NewKeySet returns a set for about that many keys, which the caller must [KeySet.Drop].
func NewKeySet(columns []rowfile.Column, expected int64) *KeySet {
	if expected <= KeysInMemory {
		return &KeySet{columns: columns, hashes: map[Hash]struct{}{}}
	}
	return &KeySet{columns: columns, buckets: int(expected/KeysInMemory) + 1}
}

// Drop frees the temporary file.
func (k *KeySet) Drop() { k.spilled.Drop() }

// Add takes what [Hasher.Hash] does.
func (k *KeySet) Add(values []row.Value) error {
	k.count++
	hash := k.hasher.Hash(values)
	first := rankOf(&values[0])
	switch {
	case values[0].Kind == row.Null:
		k.hasNull = true
	case k.hashes != nil:
		k.ranks = append(k.ranks, first)
	case k.ranks == nil:
		k.ranks = []rank{first, first}
	case compareRanks(first, k.ranks[0]) < 0:
		k.ranks[0] = first
	case compareRanks(first, k.ranks[1]) > 0:
		k.ranks[1] = first
	}
	if k.hashes != nil {
		k.hashes[hash] = struct{}{}
		return nil
	}
	return k.spilled.Add(hash.Bucket(k.buckets), []row.Value{hash.Value()})
}

// load returns the hashes of one bucket.
func (k *KeySet) load(bucket int) (map[Hash]struct{}, error) {
	hashes := map[Hash]struct{}{}
	err := k.spilled.Each(bucket, func(values []row.Value) error {
		hashes[Hash(values[0].Text)] = struct{}{}
		return nil
	})
	return hashes, err
}

// Repeats counts the keys that were added when the set had them already.
func (k *KeySet) Repeats() (int64, error) {
	repeats := k.count - int64(len(k.hashes))
	for bucket := range k.buckets {
		hashes, err := k.load(bucket)
		if err != nil {
			return 0, err
		}
		repeats -= int64(len(hashes))
	}
	return repeats, nil
}

// mayBeIn reports false only if the file's statistics rule out every key. The ranks must be sorted.
func (k *KeySet) mayBeIn(f iceberg.DataFile) bool {
	first := k.columns[0]
	if nulls, counted := f.NullValueCounts()[first.ID]; k.hasNull && (nulls > 0 || !counted) {
		return true
	}
	lower, hasLower := rankOfBound(first.Type.Kind, f.LowerBoundValues()[first.ID])
	upper, hasUpper := rankOfBound(first.Type.Kind, f.UpperBoundValues()[first.ID])
	if !hasLower || !hasUpper {
		return true
	}
	next, _ := slices.BinarySearchFunc(k.ranks, lower, compareRanks)
	if next == len(k.ranks) {
		return false
	}
	if k.hashes == nil { // there may be keys anywhere between its two ranks
		next = 0
	}
	return compareRanks(k.ranks[next], upper) <= 0
}

// A rank orders values roughly: a lesser value never has a greater rank.
type rank [16]byte

func compareRanks(a, b rank) int { return bytes.Compare(a[:], b[:]) }

func rankOfNumber(n int64) (r rank) {
	binary.BigEndian.PutUint64(r[:], uint64(n)^1<<63)
	return r
}

// rankOf means nothing for a kind that [rankOfBound] does not know.
func rankOf(v *row.Value) (r rank) {
	switch v.Kind {
	case row.Integer:
		return rankOfNumber(v.Int)
	case row.Date:
		return rankOfNumber(v.Int / parquettype.SecondsPerDay)
	case row.Timestamp, row.TimestampTZ:
		return rankOfNumber(v.Time().UnixMicro())
	default:
		copy(r[:], v.Text)
		return r
	}
}

func rankOfBound(kind protocol.Kind, bound []byte) (r rank, known bool) {
	switch kind {
	case protocol.KindString, protocol.KindBinary:
		copy(r[:], bound)
		return r, bound != nil
	case protocol.KindInteger, protocol.KindDate, protocol.KindTimestamp, protocol.KindTimestampTZ:
		switch len(bound) {
		case 4:
			return rankOfNumber(int64(int32(binary.LittleEndian.Uint32(bound)))), true
		case 8:
			return rankOfNumber(int64(binary.LittleEndian.Uint64(bound))), true
		}
	default:
	}
	return r, false
}
