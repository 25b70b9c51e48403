package sqlload

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

// An Applier is a [Dialect] for which an incoming table costs as much as the table itself.
// It takes the changes of a log straight into a table that has a primary key, and no other unique one.
type Applier interface {
	// Upserter returns a loader of whole rows, each of which takes the place of the row with its key.
	// In a row that is there, it sets only the columns of update.
	Upserter(columns, update []Column, key []string) Loader
	// Deleter returns a loader of keys, whose Insert deletes the rows that have them.
	Deleter(key []Column) Loader
}

// ErrLongRow is the error of an [Applier]'s loader for a row that only [Dialect.Loader] can take.
var ErrLongRow = errors.New("a row is too long for one statement")

// applyIfPossible chooses [byApply] for the upserts of a load that has only changes from a log.
// It is for all streams or none, since no incoming table can be created while rows are uncommitted.
func (w *writer) applyIfPossible() {
	_, isApplier := w.Dialect.(Applier)
	if !isApplier || !w.load.Ordered || slices.ContainsFunc(w.streams, (*stream).needsIncoming) {
		return
	}
	for _, s := range w.streams {
		s.method = byInsert
		if s.Dedup {
			s.method = byApply
		}
	}
}

// needsIncoming reports whether some of the stream's rows may have to wait in a scratch table.
func (s *stream) needsIncoming() bool {
	isOfLog := strings.HasPrefix(s.Cursor, protocol.FieldCDCPrefix)
	if !isOfLog || s.found == nil || s.Staged || s.Evolves || s.Versions || s.entry.HasLongRows {
		return true
	}
	isCustomized := s.found.Customized || slices.ContainsFunc(s.found.Columns, func(c Column) bool { return c.Unmanaged })
	return s.Dedup && (s.soft() || isCustomized || !s.hasPlainKey())
}

// plainKeyKinds are those whose values a database compares with a literal just as their canonical forms compare.
var plainKeyKinds = []protocol.Kind{
	protocol.KindInteger, protocol.KindDecimal, protocol.KindBoolean, protocol.KindString, protocol.KindUUID, protocol.KindBinary,
	protocol.KindDate, protocol.KindTimestamp, protocol.KindTimestampTZ,
}

// hasPlainKey reports whether the stream's key is never NULL, is the table's primary key, and is its only unique one.
func (s *stream) hasPlainKey() bool {
	for i, field := range s.Columns {
		c := s.columns[i]
		isPlain := field.NotNull && slices.Contains(plainKeyKinds, c.Type.Kind)
		if slices.Contains(s.key, c.Name) && !isPlain {
			return false
		}
	}
	unique := slices.DeleteFunc(slices.Clone(s.found.Keys), func(k Key) bool { return k.Kind < KeyUnique })
	return len(unique) == 1 && unique[0].Kind == KeyPrimary && sameSet(unique[0].Columns, s.key)
}

// apply makes a batch's changes in the table, in the transaction that will have their checkpoint.
func (s *stream) apply(ctx context.Context, b batch) error {
	w := s.w
	if b.nullKeys {
		return s.startAgainToMerge(ctx, "its primary key was made a unique index, for a key that does not fit its column",
			func() error { return s.admitNullKeys(ctx, s.table) })
	}
	if err := s.checkNotEmptied(ctx); err != nil {
		return err
	}
	if err := w.begin(ctx); err != nil {
		return err
	}
	w.txState = txHasUserRows
	s.needs.add(contents{deletes: b.deletes, truncates: b.truncates})
	if b.truncates {
		if err := w.exec(ctx, "DELETE FROM "+w.tr.Ref(s.table.Name)); err != nil {
			return err
		}
	}
	err := b.eachStep(b.data, func(a action, data []byte, rows int) error {
		return s.loaderFor(a).Insert(ctx, s.table, data, rows, false)
	})
	if errors.Is(err, ErrLongRow) {
		s.entry.HasLongRows = true
		return s.startAgainToMerge(ctx, "its changes will go through a scratch table from now on, since "+ErrLongRow.Error(),
			func() error { return w.transact(ctx, func() error { return w.ledger.save(ctx, s.entry) }) })
	}
	if err != nil {
		return err
	}
	return s.advance(intoTable)
}

func (s *stream) loaderFor(a action) Loader {
	applier := s.w.Dialect.(Applier)
	if a == actionDelete {
		return applier.Deleter(s.keyColumns())
	}
	var update []Column
	for i, c := range s.columns {
		keeps := a != actionUpsert && a[i] == '1'
		if !keeps && !slices.Contains(s.key, c.Name) {
			update = append(update, c)
		}
	}
	return applier.Upserter(s.columns, update, s.key)
}

// startAgainToMerge follows a change that cannot go [byApply]. No table can be created or altered beside uncommitted
// rows, so they are dropped. Then prepare changes the table or its entry, from which the next attempt knows to merge.
func (s *stream) startAgainToMerge(ctx context.Context, reason string, prepare func() error) error {
	if err := s.w.rollback(ctx); err != nil {
		return err
	}
	if err := prepare(); err != nil {
		return err
	}
	if err := s.w.commit(ctx); err != nil {
		return err
	}
	return &protocol.Failure{Kind: protocol.TransientError, Message: reason + "; the load goes on from its last checkpoint when it is tried again"}
}
