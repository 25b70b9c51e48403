package sqlload

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// maxChanges is the most rows in a batch that has a [changeList], which takes more memory than a short row does.
const maxChanges = 2 << 10

// An action is what a change does: actionUpsert, actionDelete, or else the keep mask of an upsert that keeps some stored values.
type action string

const (
	actionUpsert action = ""
	actionDelete action = opDelete
)

// A step is some changes that one statement can make. Steps are taken in the order of their rounds.
// Within one round a key has only one action, so there the order of the steps does not matter.
type step struct {
	round  int
	action action
}

// A changeList puts the rows of a batch into steps, with the outcome of applying them one by one.
type changeList struct {
	changes []listedChange
	// latest has the step of each key's last change, by a hash of the key. A collision only costs a round.
	latest map[uint64]step
}

// A listedChange is one row of a batch.
type listedChange struct {
	step
	// rank orders the rows of a step, so that the database goes through its index in one direction.
	rank uint64
	// start and end are its place in the batch's data.
	start, end int
}

func (l *changeList) add(key []byte, a action, start, end int) {
	if l.latest == nil {
		l.latest = map[uint64]step{}
	}
	hash := xxhash.Sum64(key)
	next, seen := l.latest[hash]
	if seen && next.action != a {
		next.round++
	}
	next.action = a
	l.latest[hash] = next
	l.changes = append(l.changes, listedChange{next, rankOf(key), start, end})
}

// rankOf returns a number that mostly rises with a key in canonical form: the
// whole number that the key starts with, or else its first bytes.
func rankOf(key []byte) uint64 {
	var number uint64
	for _, c := range key {
		if c < '0' || c > '9' {
			break
		}
		number = 10*number + uint64(c-'0')
	}
	if number > 0 {
		return number
	}
	var start [8]byte
	copy(start[:], key)
	return binary.BigEndian.Uint64(start[:])
}

// stepBytes is about the most bytes of rows that are gathered for one statement.
const stepBytes = 128 << 10

// eachStep calls take with the rows of each step, some at a time. The changes of one key keep their order.
func (l *changeList) eachStep(data []byte, take func(a action, data []byte, rows int) error) error {
	slices.SortStableFunc(l.changes, func(a, b listedChange) int {
		return cmp.Or(cmp.Compare(a.round, b.round), cmp.Compare(a.action, b.action), cmp.Compare(a.rank, b.rank))
	})
	var gathered []byte
	rows := 0
	for i, c := range l.changes {
		gathered = append(gathered, data[c.start:c.end]...)
		rows++
		stepGoesOn := i+1 < len(l.changes) && l.changes[i+1].step == c.step
		if stepGoesOn && len(gathered) < stepBytes {
			continue
		}
		if err := take(c.action, gathered, rows); err != nil {
			return err
		}
		gathered, rows = gathered[:0], 0
	}
	return nil
}
