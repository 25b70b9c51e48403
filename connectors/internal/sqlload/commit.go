package sqlload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

// finish does all of a commit's work that changes no row of the user's table.
func (s *stream) finish(ctx context.Context) error {
	if err := s.createReplacement(ctx); err != nil {
		return err
	}
	if s.Versions {
		return s.finishVersions(ctx)
	}
	if s.Dedup && s.needs.roundedKeys {
		if err := s.admitRoundedKeys(ctx, s.into()); err != nil {
			return err
		}
	}
	if s.Dedup && s.needs.nullKeys {
		if err := s.admitNullKeys(ctx, s.into()); err != nil {
			return err
		}
	}
	switch {
	case s.KeepHistory:
		return s.createTally(ctx)
	case !s.Replace || s.key == nil:
		return nil
	case s.Dedup:
		return s.merge(ctx)
	case s.w.tr.Freezes:
		if err := s.addKey(ctx, s.replacement, KeyPrimary); err != nil {
			return err
		}
	}
	if len(s.replacement.Keys) == 0 {
		s.notify(ctx, protocol.NoticeWarning, "table %q has all its rows but no primary key, since (%s) is missing, too long or repeated in some",
			s.table.Name, strings.Join(s.key, ", "))
	}
	return nil
}

// decide settles how a replacement takes the table's place, from how the table is now.
func (s *stream) decide(ctx context.Context) error {
	switch s.method {
	case bySwap:
		return s.prepareSwap(ctx)
	case byRefill:
		now, err := s.describeAgain(ctx, s.table.ID)
		if err != nil {
			return err
		}
		if now == nil {
			return errChanged
		}
		return s.prepareRefill(ctx)
	default:
		return nil
	}
}

// describeAgain returns the stream's table, which must have that id, or nil if there is none.
func (s *stream) describeAgain(ctx context.Context, id string) (*Table, error) {
	tables, err := s.w.ledger.describe(ctx, []Name{s.table.Name})
	now := tables[s.table.Name]
	if err != nil || now == nil {
		return nil, err
	}
	if now.ID != id || now.Unusable != "" || now.Cascade != "" {
		return nil, errChanged
	}
	s.adoptKeys(now)
	return now, nil
}

// prepareSwap falls back on a refill if a swap would lose something, or wait, or hide rows from a reader.
func (s *stream) prepareSwap(ctx context.Context) error {
	w := s.w
	id, locked := s.table.ID, true
	if s.found != nil {
		id = s.found.ID
		err := w.begin(ctx)
		if err != nil {
			return err
		}
		locked, err = w.TryLockTable(ctx, s.found)
		if err != nil {
			return err
		}
	}
	now, err := s.describeAgain(ctx, id)
	if err != nil {
		return err
	}
	switch {
	case s.canRefill(now) && (now.customized() || !locked || !s.visibleToAll()):
		s.fallBack()
		s.table = now
		return s.prepareRefill(ctx)
	case now.customized():
		return errChanged
	}
	s.found, s.table.ID, s.entry.evidence = now, s.replacement.ID, evidence{}
	return s.register(ctx, s.replacement)
}

// canRefill reports whether a table, which may be nil, can be refilled in place of the swap that was planned.
func (s *stream) canRefill(t *Table) bool {
	return t != nil && s.owned && sameColumns(t.Columns, s.table.Columns)
}

// visibleToAll reports whether every open transaction would see all rows of the replacement.
func (s *stream) visibleToAll() bool {
	return !s.w.tr.Freezes || slices.Contains([]rowState{noRows, allFrozen, inStage}, s.state)
}

func sameColumn(a, b Column) bool { return a.Name == b.Name && a.SQL == b.SQL }

func sameColumns(a, b []Column) bool { return slices.EqualFunc(a, b, sameColumn) }

func (s *stream) prepareRefill(ctx context.Context) error {
	// The table's key stays only if the new rows are known to fit it.
	var proven []string
	if k, old := s.replacement.key(s.key), s.table.key(s.key); k != nil && old != nil && k.Kind >= old.Kind && old.Kind != KeyIndex {
		proven = s.key
	}
	if s.Versions {
		proven = s.indexed()
	}
	return s.dropKeysBut(ctx, s.table, proven)
}

// swap gives the replacement the stream's name, unless that is done or not to be done.
func (s *stream) swap(ctx context.Context) error {
	if !s.swaps() || s.replacement == nil {
		return nil
	}
	w, replacement := s.w, s.replacement
	if replacement.Split {
		err := w.alter(ctx, func() error {
			return w.exec(ctx, "ALTER TABLE "+w.tr.Ref(replacement.Name)+" DROP COLUMN "+SplitColumn)
		})
		if err != nil {
			return err
		}
	}
	if err := w.alter(ctx, func() error { return w.Swap(ctx, replacement, s.table.Name, s.found != nil) }); err != nil {
		return err
	}
	s.replacement = nil
	w.forgetScratch(replacement.Name) // if the commit fails, the next load finds it
	return w.ledger.forgetOthers(ctx, s.entry)
}

// publish changes the user's table, in the transaction that has the checkpoints.
func (s *stream) publish(ctx context.Context) error {
	if err := s.checkNotEmptied(ctx); err != nil {
		return err
	}
	if s.claimsAtCommit() {
		if err := s.register(ctx, s.table); err != nil {
			return err
		}
		if err := s.w.ledger.forgetOthers(ctx, s.entry); err != nil {
			return err
		}
	}
	if s.Replace {
		if err := s.saveHistoryRecord(ctx, s.replacedHistory); err != nil {
			return err
		}
	}
	switch {
	case s.swaps():
		return s.swap(ctx)
	case s.Replace:
		return s.refill(ctx)
	case s.Versions:
		return s.publishVersions(ctx)
	case s.Dedup && s.KeepHistory && !s.Backfill: // a span does not say which rows are gone
		if err := s.markAbsent(ctx); err != nil {
			return err
		}
		return s.merge(ctx)
	case s.Dedup:
		return s.merge(ctx)
	case s.tally != nil:
		return s.appendVersions(ctx)
	case s.incoming != nil:
		return s.copyRows(ctx, s.incoming, s.table)
	}
	return nil
}

func (s *stream) copyRows(ctx context.Context, from, to *Table) error {
	return s.w.copyColumns(ctx, from, to, s.filled())
}

func (s *session) copyColumns(ctx context.Context, from, to *Table, columns []Column) error {
	return s.exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s", s.tr.Ref(to.Name), s.tr.List(Names(columns)), s.tr.Ref(from.Name)))
}

// afterCommit follows a commit.
func (s *stream) afterCommit(ctx context.Context) error {
	if s.method == byRefill {
		if err := s.narrow(ctx); err != nil {
			return err
		}
		if k := s.replacement.key(s.key); k != nil && s.table.key(s.key) == nil {
			if err := s.addKey(ctx, s.table, k.Kind, KeyUnique); err != nil {
				return err
			}
		}
		if err := s.register(ctx, s.table); err != nil {
			return err
		}
	}
	return s.clear(ctx)
}

// clear drops the stream's scratch tables.
func (s *stream) clear(ctx context.Context) error {
	for _, t := range []*Table{s.incoming, s.replacement, s.tally, s.changes} {
		if err := s.w.dropScratch(ctx, t); err != nil {
			return err
		}
	}
	s.route = route{}
	return nil
}
