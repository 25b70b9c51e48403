package cdc

import (
	"hash/maphash"
	"slices"
)

// With no unique index on a stream's key, a row can take the key of another before that gives it up, as in
// UPDATE t SET k = k + 1. The delete of the old key then removes the wrong row, so the table is copied again.

// maxAddedKeys is how many keys of one transaction are remembered for a table. Past that, any delete may be of one.
const maxAddedKeys = 50_000

// addedKeys has hashes of the keys that rows have been given in one transaction.
type addedKeys struct {
	transaction uint64
	hashes      map[uint64]bool
	hash        maphash.Hash
}

// WatchKey makes the stream look for rows that share its key, unless that has all columns of one of the table's unique keys.
func (s *Stream) WatchKey(uniqueKeys ...[]string) {
	isOutside := func(name string) bool { return !slices.Contains(s.Request.Key, name) }
	isWithin := func(key []string) bool { return len(key) > 0 && !slices.ContainsFunc(key, isOutside) }
	if s.Request.Dedup && !s.SendsOnce && !slices.ContainsFunc(uniqueKeys, isWithin) {
		s.added = &addedKeys{hashes: map[uint64]bool{}}
	}
}

// NoteKey is told of each row that gets its key or, if isRemoved, gives it up. The transaction is any number that tells it from the last.
func (s *Stream) NoteKey(transaction uint64, row [][]byte, isRemoved bool) {
	a := s.added
	if a == nil || !s.Follows() {
		return
	}
	if a.transaction != transaction {
		a.transaction = transaction
		clear(a.hashes)
	}
	a.hash.Reset()
	for _, place := range s.KeyPlaces {
		_, _ = a.hash.Write(row[place])
		_ = a.hash.WriteByte(0)
	}
	key, isFull := a.hash.Sum64(), len(a.hashes) >= maxAddedKeys
	switch {
	case isRemoved && (isFull || a.hashes[key]):
		s.Progress.SharedKey = true
	case !isRemoved && !isFull:
		a.hashes[key] = true
	}
}
