package sqlload

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// This file notices a table that was emptied, or restored without the ledger, and so has its id but not the rows
// of its checkpoint. A [CopyDetector] can tell by itself. Otherwise the table's entry has some evidence of its last commit.

// A Stamper is a [Dialect] that can cheaply change a table's definition in the transaction that writes its rows.
type Stamper interface {
	// Stamp sets [Table.Stamp], a word like the table's id.
	Stamp(ctx context.Context, t *Table, stamp string) error
}

// evidence is what an entry says of its table's last commit.
type evidence struct {
	Stamp     string     `json:"stamp,omitempty"`
	Witnesses *witnesses `json:"witnesses,omitempty"`
	// HasRows is set only for a stream that can be read again without repeating any.
	HasRows bool `json:"has_rows,omitempty"`
}

// leaveEvidence notes, in the transaction of a commit, how the table can be told from an earlier copy of it.
func (s *stream) leaveEvidence(ctx context.Context) error {
	if err := s.noteRows(ctx); err != nil {
		return err
	}
	stamper, stamps := s.w.Dialect.(Stamper)
	_, hasWitnesses := s.w.Dialect.(Witnesser)
	switch {
	case !stamps && !hasWitnesses, s.state == noRows && !s.Staged:
	case s.Replace && !s.Incremental: // the next load replaces the rows, whichever they are
		s.entry.evidence = evidence{}
	case stamps:
		s.entry.Stamp = newID()
		if err := stamper.Stamp(ctx, s.table, s.entry.Stamp); err != nil {
			return err
		}
	case s.Versions:
		if err := s.witnessVersions(ctx); err != nil {
			return err
		}
	default:
		if err := s.leaveWitnesses(ctx); err != nil {
			return err
		}
	}
	return s.w.ledger.save(ctx, s.entry)
}

// noteRows sets [evidence.HasRows]. It asks only if the commit may have changed what [stream.checkNotEmptied] found.
func (s *stream) noteRows(ctx context.Context) (err error) {
	mayHaveRemovedRows := s.Replace || s.Staged || s.needs.deletes || s.needs.truncates
	if s.Dedup && s.Incremental && (!s.hadRows || mayHaveRemovedRows) {
		s.hadRows, err = s.hasRows(ctx)
	}
	s.entry.HasRows = s.hadRows
	return err
}

// checkNotEmptied fails if somebody has emptied the table during the load, so that the next attempt
// loads it again. It asks before a commit's first change to the table, which would hide that.
func (s *stream) checkNotEmptied(ctx context.Context) error {
	if !s.hadRows || s.touchesTable() {
		return nil
	}
	if err := s.w.begin(ctx); err != nil {
		return err
	}
	hasRows, err := s.hasRows(ctx)
	if err != nil || hasRows {
		return err
	}
	return sdk.LostDuringLoad("emptied")
}

// checkNotDropped fails if a stream would go on from a checkpoint whose table has been dropped since the runner asked for it.
func (w *writer) checkNotDropped(ctx context.Context) error {
	resumesWithoutTable := func(s *stream) bool { return s.Resumes && s.found == nil }
	if !slices.ContainsFunc(w.streams, resumesWithoutTable) {
		return nil
	}
	checkpoints, ids, err := w.ledger.checkpoints(ctx, w.load.Connection)
	if err != nil {
		return err
	}
	for _, s := range w.streams {
		i := slices.IndexFunc(checkpoints, func(c protocol.Checkpoint) bool { return c.Stream == s.ID })
		if resumesWithoutTable(s) && i >= 0 && ids[i] != "" {
			return s.Fail(sdk.LostDuringLoad("dropped"))
		}
	}
	return nil
}

func (s *stream) hasRows(ctx context.Context) (bool, error) {
	query := "SELECT 1 FROM " + s.w.tr.Ref(s.table.Name)
	if s.table.unique(s.key) { // a scan would first pass all the room that old rows have left
		query += " ORDER BY " + join(s.key, ", ", func(name string) string { return s.w.tr.Quote(name) + " DESC" })
	}
	rows, err := s.w.Query(ctx, query+" LIMIT 1")
	return len(rows) > 0, err
}

// isEmptied reports whether somebody has removed all rows of the table that has the entry. One that may not be read has not been.
func (l *ledger) isEmptied(ctx context.Context, name Name, e *entry) (bool, error) {
	if e == nil || !e.HasRows {
		return false, nil
	}
	hasRows, err := l.anyRow(ctx, []*Table{{Name: name}}, "1 = 1")
	if err != nil && l.ofOneTable(err) {
		return false, nil
	}
	return !hasRows, err
}

// isRestoredAlone reports whether a table, which has the id of an entry, is not as the entry's last commit left it.
func (l *ledger) isRestoredAlone(ctx context.Context, t *Table, e *entry) (bool, error) {
	differs := e.Stamp != "" && e.Stamp != t.Stamp
	if e.Witnesses != nil {
		var err error
		differs, err = l.contradicts(ctx, t, e.Witnesses)
		if err != nil {
			return false, err
		}
	}
	if !differs {
		return false, nil
	}
	isEmptied, err := l.isEmptied(ctx, t.Name, e)
	if isEmptied || err != nil { // it has no rows that anyone need decide on
		return false, err
	}
	// Another process may have committed since the entry was read.
	rows, err := l.read(ctx, entriesTable, "body", " WHERE mark = "+l.tr.Param(1), e.tableID)
	if err != nil || len(rows) == 0 {
		return false, err
	}
	var now entry
	if json.Unmarshal([]byte(rows[0][0]), &now) != nil {
		return false, l.damaged(entriesTable)
	}
	return jsonText(now.evidence) == jsonText(e.evidence), nil
}
