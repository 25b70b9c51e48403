package mysql

import (
	"hash/maphash"
	"slices"
)

// With no unique index on a stream's key, a row can take the key of another before that gives it up, as in
// UPDATE t SET k = k + 1. The delete of the old key then removes the wrong row, so the table is copied again.

// maxAddedKeys is how many keys of one transaction are remembered for a table.
const maxAddedKeys = 50_000

// addedKeys has hashes of the keys that rows have been given in one transaction.
type addedKeys struct {
	// transaction is its number among those that the capture has read.
	transaction uint64
	hashes      map[uint64]bool
	hash        maphash.Hash
}

func newAddedKeys() *addedKeys { return &addedKeys{hashes: map[uint64]bool{}} }

// isUnique reports whether the server keeps two rows from having the same values in some columns.
func (rel *relation) isUnique(columns []string) bool {
	isOutside := func(name string) bool { return !hasName(columns, name) }
	return slices.ContainsFunc(rel.UniqueKeys, func(key []string) bool { return !slices.ContainsFunc(key, isOutside) })
}

// watchKey notes a change of a row in a transaction.
func (t *captured) watchKey(transaction uint64, row [][]byte, kind changeKind) {
	a := t.added
	if a.transaction != transaction {
		a.transaction = transaction
		clear(a.hashes)
	}
	a.hash.Reset()
	for _, place := range t.KeyPlaces {
		_, _ = a.hash.Write(row[place])
		_ = a.hash.WriteByte(0)
	}
	key, isFull := a.hash.Sum64(), len(a.hashes) >= maxAddedKeys
	switch {
	case kind == added && !isFull:
		a.hashes[key] = true
	case kind == removed && (isFull || a.hashes[key]):
		t.state.SharedKey, t.state.Stale = true, true
	}
}
