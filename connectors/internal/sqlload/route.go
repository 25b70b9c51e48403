package sqlload

import (
	"fmt"
	"slices"
)

// A method is how a stream's rows get into its table.
type method int

const (
	// byInsert puts rows straight into the table, in the transaction that will have their checkpoint.
	byInsert method = iota
	// byApply is byInsert for the upserts and deletes of a change log; see [Applier].
	byApply
	// byMerge gathers rows in an incoming table, which the commit merges in.
	byMerge
	// bySwap fills a replacement, which takes the table's name.
	bySwap
	// byRefill fills a replacement, whose rows are copied over the table's.
	byRefill
)

// fallbacks gives the slower method that a stream changes to when its own turns out not to work:
// an upserted key has come twice, or the table cannot be swapped after all. There is no way back.
var fallbacks = map[method]method{byInsert: byMerge, bySwap: byRefill}

func (s *stream) fallBack() {
	if slower, found := fallbacks[s.method]; found {
		s.method = slower
	}
}

// swaps reports whether the stream's table is left alone until a replacement takes its name.
func (s *stream) swaps() bool { return s.method == bySwap }

// A rowState says where a stream's rows are between two commits.
type rowState int

const (
	noRows rowState = iota
	// allFrozen rows are in the replacement, and every snapshot will see them; see [Traits.Freezes].
	allFrozen
	// inReplacement rows are there too, but snapshots from before the commit will not see them all.
	inReplacement
	// inStage rows are all in a stage, which serves as the replacement or the incoming table.
	// If it is to be swapped in, every snapshot sees them; see [SnapshotWatcher].
	inStage
	// inIncoming rows wait to be merged. Earlier ones may be in the replacement.
	inIncoming
	// inTable rows are in the user's table, uncommitted.
	inTable
	// inTableAndIncoming rows were inTable until a batch had to be merged.
	inTableAndIncoming
)

// An insertion is a way in which a batch is put into the database.
type insertion int

const (
	frozenIntoReplacement insertion = iota
	intoReplacement
	intoTable
	intoIncoming
	// asStage takes a whole stage in place of any batch.
	asStage
)

// transitions gives the state after each insertion that a state allows. Once a batch waits to be
// merged, all later ones must, to keep their order. A commit or a discard leads back to noRows.
var transitions = map[rowState]map[insertion]rowState{
	noRows:             {frozenIntoReplacement: allFrozen, intoReplacement: inReplacement, intoTable: inTable, intoIncoming: inIncoming, asStage: inStage},
	allFrozen:          {frozenIntoReplacement: allFrozen, intoReplacement: inReplacement},
	inReplacement:      {intoReplacement: inReplacement, intoIncoming: inIncoming},
	inStage:            {},
	inIncoming:         {intoIncoming: inIncoming},
	inTable:            {intoTable: inTable, intoIncoming: inTableAndIncoming},
	inTableAndIncoming: {intoIncoming: inTableAndIncoming},
}

// A route holds a stream's rows between two commits.
type route struct {
	state rowState
	// replacement is the table that replaces the stream's. It was created in transaction replacementTx.
	replacement   *Table
	replacementTx int
	// incoming holds rows that the commit will merge. needs says what they need, or what those that went [byApply] did.
	incoming *Table
	needs    contents
	// tally counts the incoming rows by their identity, for a commit that keeps history.
	tally *Table
	versionRoute
}

// allows reports whether the next batch may be inserted in that way.
func (r *route) allows(i insertion) bool {
	_, allowed := transitions[r.state][i]
	return allowed
}

// advance notes an insertion.
func (r *route) advance(i insertion) error {
	if !r.allows(i) {
		return fmt.Errorf("rows in state %d cannot be followed by insertion %d", r.state, i)
	}
	r.state = transitions[r.state][i]
	return nil
}

// touchesTable reports whether the user's table has uncommitted rows.
func (r *route) touchesTable() bool {
	return slices.Contains([]rowState{inTable, inTableAndIncoming}, r.state)
}
