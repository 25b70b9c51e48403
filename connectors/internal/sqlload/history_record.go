package sqlload

import (
	"context"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A historyRecord is what an entry says of a history, as of its last commit. With it, a row that
// is read again after a change of the schema can be told from one that has changed. It holds no value of any row.
type historyRecord struct {
	// Key is nil until a commit has given all rows their spans.
	Key []string `json:"key,omitempty"`
	// Columns has the kind of each column that the stream fills.
	Columns map[string]protocol.Kind `json:"columns,omitempty"`
	// Added lists the columns that have come since the last whole read, so that a NULL in a current version may not be the source's.
	Added []string `json:"added,omitempty"`
	// Filling lists those of them that have come since the stream last ended. The source may be reading its rows again for these.
	Filling []string `json:"filling,omitempty"`
	// Respelt has the former kind of each column that has become text since the last whole read.
	Respelt map[string]protocol.Kind `json:"respelt,omitempty"`
	// Gone lists the columns of fields that the records no longer have, though a learnt schema keeps them.
	Gone []string `json:"gone,omitempty"`
}

// isWholeRead reports whether the commit's records are all rows of the source.
func (s *stream) isWholeRead() bool { return (!s.Incremental || s.KeepHistory) && !s.Backfill }

// noteColumnsBefore starts the record of a table that is to become a history, and ends that of one which did not.
func (s *stream) noteColumnsBefore() {
	switch {
	case s.Replace:
	case !s.Versions:
		s.entry.History = historyRecord{}
	case s.entry.History.Columns == nil && s.found != nil:
		isKept := func(c Column) bool { return slices.Contains(s.entry.Kept, c.Name) }
		s.entry.History.Columns = kindsOf(slices.DeleteFunc(slices.Clone(s.found.Columns), isKept))
	case s.entry.History.Columns == nil:
		s.entry.History.Columns = kindsOf(s.columns)
	}
}

func kindsOf(columns []Column) map[string]protocol.Kind {
	kinds := map[string]protocol.Kind{}
	for _, c := range columns {
		kinds[c.Name] = c.Type.Kind
	}
	return kinds
}

// newHistoryRecord returns the record of a table whose rows all have the stream's present columns.
func (s *stream) newHistoryRecord() historyRecord {
	return historyRecord{Key: s.key, Columns: kindsOf(slices.DeleteFunc(slices.Clone(s.columns), s.isDropped))}
}

// advancedHistoryRecord returns the entry's record, with what has changed in the stream's columns since.
func (s *stream) advancedHistoryRecord() historyRecord {
	was, is := s.entry.History, s.newHistoryRecord()
	is.Respelt = map[string]protocol.Kind{}
	for i, c := range s.columns[:len(s.Columns)] {
		if s.isDropped(c) {
			continue
		}
		kind, isKnown := was.Columns[c.Name]
		wasGone := slices.Contains(was.Gone, c.Name)
		if wasGone && s.omits(i) {
			is.Gone = append(is.Gone, c.Name)
			continue
		}
		isNew := !isKnown || wasGone
		if isNew || slices.Contains(was.Added, c.Name) {
			is.Added = append(is.Added, c.Name)
		}
		if isNew || slices.Contains(was.Filling, c.Name) {
			is.Filling = append(is.Filling, c.Name)
		}
		if isKnown && kind != c.Type.Kind && c.Type.Kind == protocol.KindString {
			is.Respelt[c.Name] = kind
		} else if former, found := was.Respelt[c.Name]; found {
			is.Respelt[c.Name] = former
		}
	}
	return is
}

// afterCommit returns the record without the doubts that the stream's commit settles.
func (r historyRecord) afterCommit(s *stream) historyRecord {
	switch {
	case s.isWholeRead():
		r.Added, r.Filling, r.Respelt = nil, nil, nil
	case s.Ended && !s.Backfill:
		r.Filling = nil
	}
	return r
}

// saveHistoryRecord is called in the transaction of a commit.
func (s *stream) saveHistoryRecord(ctx context.Context, r historyRecord) error {
	if r.Columns == nil && s.entry.History.Columns == nil {
		return nil
	}
	s.entry.History = r
	return s.w.ledger.save(ctx, s.entry)
}

// noteFields adds the record's fields to those that the commit has mentioned.
func (e *encoder) noteFields(r *sdk.Record) {
	s := e.s
	s.mentioned = append(s.mentioned, make([]bool, len(e.fields)-len(s.mentioned))...)
	for i, wasMentioned := range s.mentioned {
		s.mentioned[i] = wasMentioned || r.Has(i)
	}
}

// omits reports whether a field has a learnt type, and none of the commit's records has had it, even as null.
func (s *stream) omits(field int) bool {
	return s.Columns[field].Type.Learnt && (field >= len(s.mentioned) || !s.mentioned[field])
}

// findGoneFields adds to the record the fields that a whole read omits, although most current versions
// have them. Such a field has left the schema. One that only a few rows had is taken to have been cleared in those,
// unless the stream has a cursor, which shows such a change by itself.
func (v *versioner) findGoneFields(ctx context.Context) error {
	if !v.Evolves || !v.isWholeRead() || v.incoming == nil {
		return nil
	}
	var names []string
	for i, c := range v.columns[:len(v.Columns)] {
		if v.omits(i) && !slices.Contains(v.record.Gone, c.Name) {
			names = append(names, c.Name)
		}
	}
	if names == nil {
		return nil
	}
	counted := join(names, ", ", func(name string) string { return "count(" + v.tr.Quote(name) + ")" })
	counts, err := v.w.counts(ctx, fmt.Sprintf("SELECT %s, count(*) FROM %s WHERE %s IS NULL", counted, v.target, validTo))
	if err != nil {
		return err
	}
	for i, name := range names {
		wasInMost := counts[i] > 1 && 2*counts[i] > counts[len(names)]
		if wasInMost || counts[i] > 0 && v.Cursor != "" {
			v.record.Gone = append(v.record.Gone, name)
			v.notifyOfColumn(ctx, name, "is no longer in any record; it is kept, and makes no new versions")
		}
	}
	return nil
}
