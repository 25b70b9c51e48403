package sqlload

import (
	"context"
	"fmt"
	"strconv"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// Inspect implements [sdk.Inspector]. It plans each stream as [Destination.Begin] would.
func (d *Destination) Inspect(ctx context.Context, load *sdk.Load) ([]protocol.Inspection, error) {
	system, err := d.db.System(ctx)
	if err != nil {
		return nil, err
	}
	inspections := make([]protocol.Inspection, 0, len(load.Streams))
	_, err = d.planAll(ctx, load, func(s *stream, obstacle error) error {
		in := s.place().Inspect(load.Connection, s.Target)
		in.Place = protocol.Place{System: system, Path: []string{s.table.Schema, s.table.Table}}
		in.TextFields = s.textFields()
		if obstacle != nil {
			if !s.w.ofOneTable(obstacle) {
				return obstacle
			}
			in.Obstacle = protocol.AsFailure(obstacle).Trace()
		}
		// A table that may not be read has no figures, which must not stop the other streams.
		if err := s.measure(ctx, &in); err != nil && !s.w.ofOneTable(err) {
			return err
		}
		inspections = append(inspections, in)
		return nil
	})
	return inspections, err
}

// measure adds the figures that take a pass over the table, where they are wanted.
func (s *stream) measure(ctx context.Context, in *protocol.Inspection) error {
	switch {
	case s.found == nil && s.Count:
		in.Rows = new(int64(0))
		return nil
	case s.found == nil, s.found.Unusable != "", s.owned && !s.Count:
		return nil
	}
	w := s.w
	deletedAt := s.found.Column(s.columnOf(protocol.FieldCDCDeletedAt))
	markable := s.Count && deletedAt != nil
	in.SoftDeletes = markable && w.options.Deletes == deletesSoft
	marked := "0"
	if markable {
		marked = "count(" + w.tr.Quote(deletedAt.Name) + ")"
	}
	rows := w.tr.Ref(s.found.Name)
	if s.owned {
		rows += s.whereCurrent()
	}
	counts, err := w.counts(ctx, fmt.Sprintf("SELECT count(*), %s FROM %s", marked, rows))
	if err != nil {
		return err
	}
	in.Rows = &counts[0]
	in.SoftDeletes = in.SoftDeletes || counts[1] > 0
	if s.Count && s.Dedup {
		in.OldVersions, err = s.oldVersions(ctx)
	}
	return err
}

// oldVersions counts the rows beyond the first of each key in the table that was found. In a history, it counts only current ones.
func (s *stream) oldVersions(ctx context.Context) (int64, error) {
	tr := s.w.tr
	for _, name := range s.key {
		if s.found.Column(name) == nil {
			return 0, nil
		}
	}
	if k := s.found.key(s.key); k != nil && k.Kind == KeyPrimary {
		return 0, nil
	}
	// Even a unique index admits many rows whose key has a NULL.
	group := tr.List(s.key)
	if s.found.Column(MetaColumn) != nil {
		group += ", " + fmt.Sprintf(tr.KeyNote, MetaColumn)
	}
	counts, err := s.w.counts(ctx, fmt.Sprintf(
		"SELECT coalesce(sum(n - 1), 0) FROM (SELECT count(*) AS n FROM %s GROUP BY %s HAVING count(*) > 1) AS repeated",
		tr.Ref(s.found.Name)+s.whereCurrent(), group))
	if err != nil {
		return 0, err
	}
	return counts[0], nil
}

// counts returns the one row of a query whose columns are integers.
func (s *session) counts(ctx context.Context, sql string) ([]int64, error) {
	rows, err := s.Query(ctx, sql)
	if err != nil {
		return nil, err
	}
	counts := make([]int64, len(rows[0]))
	for i, text := range rows[0] {
		counts[i], err = strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, err
		}
	}
	return counts, nil
}
