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
	if err := s.createFresh(ctx); err != nil {
		return err
	}
	if s.Dedup && s.staged.nullKeys {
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
		if err := s.addKey(ctx, s.fresh, KeyPrimary); err != nil {
			return err
		}
	}
	if len(s.fresh.Keys) == 0 {
		s.notify(ctx, protocol.NoticeWarning, "table %q has all its rows but no primary key, since (%s) is missing, too long or repeated in some",
			s.table.Name, strings.Join(s.key, ", "))
	}
	return nil
}

// decide settles how a replacement takes the table's place, from how the table is now.
func (s *stream) decide(ctx context.Context) error {
	w := s.w
	if !s.Replace {
		return nil
	}
	free, mark := true, s.table.Mark
	if s.swaps() && s.found != nil {
		err := w.begin(ctx)
		if err != nil {
			return err
		}
		if free, err = w.Seize(ctx, s.found); err != nil {
			return err
		}
		mark = s.found.Mark
	}
	tables, err := w.ledger.describe(ctx, []Name{s.table.Name})
	if err != nil {
		return err
	}
	now := tables[s.table.Name]
	if now == nil && s.inPlace || now != nil && (now.Mark != mark || now.Unusable != "" || now.Cascade != "") {
		return errChanged
	}
	if s.swaps() && now != nil {
		s.adoptKeys(now)
		fits := s.owned && slices.EqualFunc(now.Columns, s.fresh.Columns, func(a, b Column) bool { return a.Name == b.Name && a.SQL == b.SQL })
		if fits && (now.bound() || !free || s.thawed && w.tr.Freezes) {
			s.inPlace, s.table = true, now
		} else if now.bound() {
			return errChanged
		}
	}
	if s.swaps() {
		s.found, s.table.Mark = now, s.fresh.Mark
		return s.register(ctx, s.fresh)
	}
	// The table's key stays only if the new rows are known to fit it.
	var proven []string
	if k, old := s.fresh.key(s.key), s.table.key(s.key); k != nil && old != nil && k.Kind >= old.Kind && old.Kind != KeyIndex {
		proven = s.key
	}
	return s.dropKeysBut(ctx, s.table, proven)
}

// swap gives the fresh table the stream's name, unless that is done or not to be done.
func (s *stream) swap(ctx context.Context) error {
	if !s.swaps() || s.fresh == nil {
		return nil
	}
	w, fresh := s.w, s.fresh
	if err := w.alter(ctx, func() error { return w.Swap(ctx, fresh, s.table.Name, s.found != nil) }); err != nil {
		return err
	}
	s.fresh = nil
	w.forgetScratch(fresh.Name) // if the commit fails, the next load finds it
	return w.ledger.forgetOthers(ctx, s.entry)
}

// publish changes the user's table, in the transaction that has the checkpoints.
func (s *stream) publish(ctx context.Context) error {
	if s.claimsAtCommit() {
		if err := s.register(ctx, s.table); err != nil {
			return err
		}
		if err := s.w.ledger.forgetOthers(ctx, s.entry); err != nil {
			return err
		}
	}
	switch {
	case s.swaps():
		return s.swap(ctx)
	case s.Replace:
		return s.refill(ctx)
	case s.Dedup && s.KeepHistory && !s.Backfill: // a span does not say which rows are gone
		if err := s.markAbsent(ctx); err != nil {
			return err
		}
		return s.merge(ctx)
	case s.Dedup:
		return s.merge(ctx)
	case s.tally != nil:
		return s.appendVersions(ctx)
	case s.stage != nil:
		return s.copyRows(ctx, s.stage)
	}
	return nil
}

// refill replaces the table's rows. Unlike TRUNCATE, that lets readers go on seeing the old ones.
func (s *stream) refill(ctx context.Context) error {
	if r, ok := s.w.Dialect.(Reconciler); ok && s.table.unique(s.key) && s.fresh.unique(s.key) && len(s.kept()) == 0 {
		return r.Reconcile(ctx, s.table, s.fresh, s.key)
	}
	if err := s.w.exec(ctx, "DELETE FROM "+s.w.tr.Ref(s.table.Name)); err != nil {
		return err
	}
	return s.copyRows(ctx, s.fresh)
}

func (s *stream) copyRows(ctx context.Context, from *Table) error {
	tr := s.w.tr
	return s.w.exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s", tr.Ref(s.table.Name), tr.List(Names(s.columns)), tr.Ref(from.Name)))
}

// tidy follows a commit.
func (s *stream) tidy(ctx context.Context) error {
	if s.inPlace {
		if k := s.fresh.key(s.key); k != nil && s.table.key(s.key) == nil {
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
	for _, t := range []*Table{s.stage, s.fresh, s.tally} {
		if err := s.w.dropScratch(ctx, t); err != nil {
			return err
		}
	}
	s.route = route{collided: s.collided}
	return nil
}
