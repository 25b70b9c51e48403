package iceberg

import (
	"context"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rowfile"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/table"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// Inspect implements [sdk.Inspector].
func (d *destination) Inspect(ctx context.Context, load *sdk.Load) ([]protocol.Inspection, error) {
	streams, _, err := d.findStreamsAndState(ctx, load)
	if err != nil {
		return nil, err
	}
	inspections := make([]protocol.Inspection, len(streams))
	return inspections, inParallel(len(streams), func(i int) (err error) {
		inspections[i], err = streams[i].inspect(ctx)
		return streams[i].Fail(err)
	})
}

func (s *stream) inspect(ctx context.Context) (protocol.Inspection, error) {
	place, err := s.place()
	in := place.Inspect(s.connection, s.Target)
	var p *plan
	if err == nil {
		p, err = s.check()
	}
	if err != nil {
		in.Obstacle = protocol.AsFailure(err).Trace()
		return in, nil
	}
	if s.table == nil {
		if s.Count {
			in.Rows = new(int64(0))
		}
		return in, nil
	}
	stored := s.storedColumns(p)
	for _, field := range s.Columns {
		if field.Type.Kind.IsJSON() && stored(field.Name).Type == rowfile.Text {
			in.TextFields = append(in.TextFields, field.Name)
		}
	}
	if !s.Count && in.Owner == protocol.OwnerSelf {
		return in, nil
	}
	// A table that cannot be read has no figures, which must not keep it from being replaced.
	if err := s.measure(ctx, p, &in); err != nil && protocol.AsFailure(err).Kind != protocol.ConfigError {
		return in, err
	}
	return in, nil
}

// storedColumns returns a function that gives the column which a field has in the table as it is. That is zero if it has none.
func (s *stream) storedColumns(p *plan) func(field string) rowfile.Column {
	byName := map[string]rowfile.Column{}
	for _, c := range s.table.Layout().Columns {
		byName[c.Name] = c
	}
	r, _ := recordOf(s.table) // the plan was made from it
	return func(field string) rowfile.Column {
		if name, isPlanned := p.names[field]; isPlanned {
			return byName[name]
		}
		return byName[r.Columns[field]]
	}
}

// measure adds the figures that take a pass over the table, where they are wanted.
func (s *stream) measure(ctx context.Context, p *plan, in *protocol.Inspection) (err error) {
	in.Rows, err = s.table.Count(ctx)
	if err != nil || !s.Count {
		return err
	}
	stored := s.storedColumns(p)
	if mark := stored(protocol.FieldCDCDeletedAt); mark.ID != 0 {
		in.SoftDeletes = s.cfg.marksDeletes()
		err := s.table.Scan(ctx, []rowfile.Column{mark}, func(values []row.Value) error {
			in.SoftDeletes = in.SoftDeletes || values[0].Kind != row.Null
			return nil
		})
		if err != nil {
			return err
		}
	}
	if !s.Dedup || in.Rows == nil {
		return nil
	}
	var key []rowfile.Column
	for _, field := range s.Key {
		if stored(field).ID == 0 {
			return nil
		}
		key = append(key, stored(field))
	}
	key = append(key, p.Columns[p.notes])
	keys := table.NewKeySet(key, *in.Rows)
	defer keys.Drop()
	if err := s.table.Scan(ctx, key, keys.Add); err != nil {
		return err
	}
	in.OldVersions, err = keys.Repeats()
	return err
}
