package iceberg

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rowfile"
	"github.com/lighterdata/lighter/connectors/internal/schema"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// Stored implements [sdk.Reader].
func (d *destination) Stored(ctx context.Context, load *sdk.Load) ([]sdk.Stream, error) {
	streams, err := d.findStreams(ctx, load)
	var stored []sdk.Stream
	for _, s := range streams {
		stored = append(stored, sdk.Stream{Name: s.ID.Name, Namespace: s.ID.Namespace, Read: s.readBack})
	}
	return stored, err
}

func (s *stream) readBack(ctx context.Context, _ *sdk.Request, out *sdk.Emitter) error {
	if s.table == nil {
		return nil
	}
	p, err := s.check()
	if err != nil {
		return err
	}
	stored := s.storedColumns(p)
	var fields []string
	var columns []rowfile.Column
	mark := -1
	for _, field := range s.Columns {
		if c := stored(field.Name); c.ID != 0 {
			fields, columns = append(fields, field.Name), append(columns, c)
		}
	}
	notes := len(columns)
	columns = append(columns, p.Columns[p.notes])
	if c := stored(protocol.FieldCDCDeletedAt); c.ID != 0 && s.Dedup {
		mark = slices.Index(columns, c)
		if mark < 0 {
			mark, columns = len(columns), append(columns, c)
		}
	}
	isDeclared := func(name string) bool {
		return slices.ContainsFunc(s.Columns, func(c protocol.Column) bool { return c.Name == name })
	}
	rows, objects := out.Rows(fields...), row.NewObjectEncoder(fields)
	return s.table.Scan(ctx, columns, func(values []row.Value) error {
		if mark >= 0 && values[mark].Kind != row.Null {
			return nil
		}
		for i := range fields {
			if columns[i].Type.Kind == protocol.KindJSON && json.Valid(values[i].Text) {
				values[i] = row.Raw(bytes.TrimSpace(values[i].Text))
			}
		}
		var n schema.Notes
		if values[notes].Kind == row.Null || json.Unmarshal(values[notes].Text, &n) != nil {
			return rows.Row(values[:notes]...)
		}
		return out.RawWithMeta(n.Restore(objects.Append(nil, values), isDeclared))
	})
}
