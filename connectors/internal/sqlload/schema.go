package sqlload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// setUp makes the stream's table what the plan says, unless it is to be swapped.
func (s *stream) setUp(ctx context.Context) error {
	s.noteColumnsBefore()
	newlyKept := s.noteKept()
	err := s.checkQuotes(ctx)
	switch {
	case err != nil, s.swaps():
	case s.found == nil:
		err = s.create(ctx)
	default:
		err = s.evolve(ctx)
	}
	if err == nil && s.Versions && !s.swaps() {
		err = s.indexVersions(ctx, s.table)
	}
	if err != nil {
		return err
	}
	s.warnIfApart(ctx)
	if s.found != nil {
		s.reportChanges(ctx, s.found)
	}
	for _, name := range newlyKept {
		s.notifyOfColumn(ctx, name, "is not in the stream; it is kept, and gets no value in new rows")
	}
	return nil
}

func (s *stream) notify(ctx context.Context, kind protocol.NoticeKind, format string, args ...any) {
	sdk.Notify(ctx, protocol.Notice{Kind: kind, Stream: s.ID, Message: fmt.Sprintf(format, args...)})
}

// notifyOfColumn names the column apart, so that a runner which has reported the change need not do so twice.
func (s *stream) notifyOfColumn(ctx context.Context, name, what string) {
	sdk.Notify(ctx, protocol.Notice{Kind: protocol.NoticeSchemaChange, Stream: s.ID, Column: name, Message: fmt.Sprintf("column %q %s", name, what)})
}

// reportChanges says how the stream's columns differ from those of a table.
func (s *stream) reportChanges(ctx context.Context, before *Table) {
	for _, c := range s.columns[:len(s.Columns)] {
		if old := before.Column(c.Name); old == nil {
			s.notifyOfColumn(ctx, c.Name, "was added as "+c.SQL)
		} else if old.SQL != c.SQL {
			s.notify(ctx, protocol.NoticeSchemaChange, "column %q was changed from %s to %s", c.Name, old.SQL, c.SQL)
		}
	}
}

// noteKept records the table's columns that the stream does not fill, and returns those that the last load did.
func (s *stream) noteKept() []string {
	before := s.entry.Kept
	s.entry.Kept = Names(s.kept())
	return slices.DeleteFunc(slices.Clone(s.entry.Kept), func(name string) bool { return slices.Contains(before, name) })
}

func (s *stream) newKey(kind KeyKind) Key {
	return Key{Name: Prefix + "key_" + newID(), Kind: kind, Columns: s.indexed(), ours: true}
}

// register writes the entry of t, which has or is about to get the stream's name.
func (s *stream) register(ctx context.Context, t *Table) error {
	s.entry.tableID, s.entry.Primary = t.ID, nil
	for _, k := range t.Keys {
		if k.ours && k.Kind == KeyPrimary {
			s.entry.Primary = k.Columns
		}
	}
	if err := s.reviewWitnesses(ctx); err != nil {
		return err
	}
	return s.w.ledger.save(ctx, s.entry)
}

func (s *stream) create(ctx context.Context) error {
	s.entry.AllDeclared = true
	if s.key != nil && !s.Versions {
		s.table.Keys = []Key{s.newKey(KeyPrimary)}
	}
	return s.w.alter(ctx, func() error {
		if err := s.register(ctx, s.table); err != nil {
			return err
		}
		if err := s.w.Create(ctx, s.table); err != nil {
			return err
		}
		return s.w.ledger.forgetOthers(ctx, s.entry)
	})
}

// evolve takes the table that was found through each change, in an order in
// which a crash leaves it usable.
func (s *stream) evolve(ctx context.Context) error {
	w, planned := s.w, s.table.Columns
	t := s.table
	t.Columns, t.ID = slices.Clone(s.found.Columns), s.found.ID
	if err := s.dropKeysBut(ctx, t, s.indexed()); err != nil {
		return err
	}
	if err := s.changeColumns(ctx, t, planned); err != nil {
		return err
	}
	err := s.declareFields(ctx, s.found)
	switch {
	case err != nil:
	case s.claimsAtCommit():
		err = w.alter(ctx, func() error { return w.SetID(ctx, t, s.entry.tableID) })
		t.ID = s.entry.tableID
		return err
	case !s.owned:
		err = w.alter(ctx, func() error { return s.claim(ctx) })
	case s.found.Copied:
		err = w.alter(ctx, func() error { return w.Dialect.(CopyDetector).RenewID(ctx, t) })
	}
	if err != nil {
		return err
	}
	if s.Dedup && !s.Versions && !s.Replace && !t.unique(s.key) && !slices.ContainsFunc(t.Keys, func(k Key) bool { return k.ours }) {
		if err := s.addUpsertKey(ctx, t); err != nil {
			return err
		}
	}
	return s.register(ctx, t)
}

// addUpsertKey gives a table that has rows the strongest key that they allow.
func (s *stream) addUpsertKey(ctx context.Context, t *Table) error {
	rounded, err := s.hasRoundedKeys(ctx, t)
	if err != nil {
		return err
	}
	if rounded {
		return s.addKey(ctx, t, KeyIndex)
	}
	err = s.addKey(ctx, t, KeyPrimary, KeyUnique, KeyIndex)
	if k := t.key(s.key); k != nil && k.Kind == KeyIndex {
		s.notify(ctx, protocol.NoticeWarning, "table %q cannot have a unique key on (%s). Rows that share a key become one when "+
			"that key is next upserted; mode append would keep them all", s.table.Name, strings.Join(s.key, ", "))
	}
	return err
}

// claim makes an adopted table the stream's own.
func (s *stream) claim(ctx context.Context) error {
	claimed := *s.table
	claimed.ID = s.entry.tableID
	if err := s.register(ctx, &claimed); err != nil {
		return err
	}
	if err := s.w.SetID(ctx, s.table, claimed.ID); err != nil {
		return err
	}
	s.table.ID, s.owned = claimed.ID, true
	return s.w.ledger.forgetOthers(ctx, s.entry)
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// key returns the table's strongest key on exactly these columns, or nil.
func (t *Table) key(columns []string) (best *Key) {
	for i, k := range t.Keys {
		if len(columns) > 0 && sameSet(k.Columns, columns) && (best == nil || k.Kind > best.Kind) {
			best = &t.Keys[i]
		}
	}
	return best
}

// unique reports whether the table holds each value of these columns once at most.
func (t *Table) unique(columns []string) bool {
	k := t.key(columns)
	return k != nil && k.Kind >= KeyUnique
}

// dropKeysBut drops the keys that a load made, but for one on these columns.
func (s *stream) dropKeysBut(ctx context.Context, t *Table, columns []string) error {
	for _, k := range slices.Clone(t.Keys) {
		if !k.ours || sameSet(k.Columns, columns) {
			continue
		}
		if err := s.w.alter(ctx, func() error { return s.w.DropKey(ctx, t, k) }); err != nil {
			return err
		}
		t.Keys = slices.DeleteFunc(t.Keys, func(other Key) bool { return other.Name == k.Name })
	}
	return nil
}

// addKey gives the table the first kind of key that its rows allow, if any.
func (s *stream) addKey(ctx context.Context, t *Table, kinds ...KeyKind) error {
	for _, kind := range kinds {
		if kind == KeyPrimary && slices.ContainsFunc(t.Keys, func(k Key) bool { return k.Kind == KeyPrimary }) {
			continue
		}
		k, added := s.newKey(kind), false
		err := s.w.alter(ctx, func() (err error) {
			added, err = s.w.attempt(ctx, func() error { return s.w.AddKey(ctx, t, k) })
			return err
		})
		if err != nil {
			return err
		}
		if added {
			t.Keys = append(t.Keys, k)
			return nil
		}
	}
	return nil
}

// admitNullKeys turns the primary key of an upserted table into a unique index.
func (s *stream) admitNullKeys(ctx context.Context, t *Table) error {
	k := t.key(s.key)
	if k == nil || k.Kind != KeyPrimary {
		return nil
	}
	if !k.ours {
		return protocol.CodeKeyNotUsable.Refusef("a row has no usable value for a part of the table's own primary key, (%s)", strings.Join(s.key, ", ")).
			WithHint("make that key a unique index on nullable columns")
	}
	return s.weakenKey(ctx, t, KeyUnique)
}

// weakenKey replaces the key that a load made by one of that kind.
func (s *stream) weakenKey(ctx context.Context, t *Table, kind KeyKind) error {
	if err := s.dropKeysBut(ctx, t, nil); err != nil {
		return err
	}
	if err := s.addKey(ctx, t, kind); err != nil || t != s.table {
		return err
	}
	return s.register(ctx, t)
}
