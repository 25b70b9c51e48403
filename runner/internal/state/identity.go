package state

import (
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// Continues reports whether the system is the one that was, or has taken its place at the same address in a failover.
func (e End) Continues(was Identity) bool {
	return was == e.Identity || was.Address == e.Address && slices.Contains(e.Predecessors, was.Instance)
}

// checkIdentities refuses to use what was loaded between two systems for two others.
func (d *decider) checkIdentities() Questions {
	if d.KeepState || slices.Contains(d.Refresh, All) && len(d.Postponed()) == 0 {
		return nil
	}
	var questions Questions
	if was, moved := d.earlierSource(); moved {
		questions = append(questions, d.askMoved("source", was, d.Source.Identity))
	}
	if was, moved := d.earlierDestination(); moved {
		questions = append(questions, d.askMoved("destination", was, d.Dest.Identity))
	}
	return questions
}

// checkKeptSource refuses a reload that would merge another source's rows into the loaded ones.
// A reload of all streams needs no word on the source only because it replaces them.
func (d *decider) checkKeptSource(loads []*Load) *Question {
	if d.KeepState || d.History != KeepHistory || !slices.Contains(d.Refresh, All) {
		return nil
	}
	was, moved := d.earlierSource()
	merges := slices.ContainsFunc(loads, func(l *Load) bool { return l.Read == Restart && !l.Replaces() })
	if !moved || !merges {
		return nil
	}
	return d.askMoved("source", was, d.Source.Identity).
		hint("keeping the history would mix the rows of both. If it is the same data, add --keep-state once. If it is other data, " +
			"give this connection a name of its own, or erase the history with --discard-history")
}

// plannedRecords returns the records that the run would build on.
func (d *decider) plannedRecords() []Record {
	records := []Record{d.streams[Shared].Record}
	for _, stream := range d.Plan.Streams {
		records = append(records, d.streams[stream.ID()].Record)
	}
	return slices.DeleteFunc(records, func(r Record) bool { return r.From.Address == "" })
}

func (d *decider) earlierSource() (was Identity, moved bool) {
	is := d.Source.Identity
	for _, r := range d.plannedRecords() {
		// A database that is restored each night has no cursor to get wrong.
		isRestored := r.Mode == plan.Overwrite && !is.Assumed && r.From.Address == is.Address && d.State.InDestination()
		if !d.Source.Continues(r.From) && !isRestored {
			return r.From, true
		}
	}
	return is, false
}

func (d *decider) earlierDestination() (was Identity, moved bool) {
	is := d.Dest.Identity
	if !d.State.InDestination() {
		for _, r := range d.plannedRecords() {
			if r.To != is {
				return r.To, true
			}
		}
		return is, false
	}
	// A destination that holds checkpoints speaks for itself. One that holds none
	// for this connection, at a new address, would get everything again.
	if len(d.State.Checkpoints) > 0 {
		return is, false
	}
	for _, s := range d.State.Stored {
		if s.Record.Mode.Incremental() && s.Record.To.Address != is.Address {
			return s.Record.To, true
		}
	}
	return is, false
}

func (d *decider) askMoved(end string, was, is Identity) *Question {
	q := &Question{Code: protocol.CodeSystemChanged, KeepState: true, Refresh: All}
	switch {
	case was.Address != is.Address:
		q.Message = fmt.Sprintf("the %s of connection %s was %s, and is now %s", end, d.Name, was.Address, is.Address)
	case is.Assumed:
		q.Message = fmt.Sprintf("the config of the %s of connection %s has changed, and %s cannot tell whether it still leads to the same data", end, d.Name, is.Address)
	default:
		q.Message = fmt.Sprintf("the %s of connection %s, %s, is not the one that it last ran with: it was created anew or restored", end, d.Name, is.Address)
	}
	return q.hint("nothing was changed. If it is the same data, add --keep-state once. If it is other data, " +
		"give this connection a name of its own, or replace what was loaded with --refresh")
}
