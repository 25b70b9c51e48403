package iceberg

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rowfile"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/table"
	"github.com/lighterdata/lighter/connectors/internal/parquettype"
	"github.com/lighterdata/lighter/connectors/internal/schema"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// reservedColumns are the names of Iceberg's metadata columns.
var reservedColumns = []string{"_file", "_pos", "_deleted", "_spec_id", "_partition", "_row_id", "_last_updated_sequence_number"}

// columnRules ignore case, as Spark, Trino and Snowflake do.
var columnRules = schema.NameRules{
	MaxName: 255, FoldColumns: true,
	Legal: func(name string, _ bool) bool { return !slices.Contains(reservedColumns, name) },
}

// A plan is the form that a stream's table is to have.
type plan struct {
	*table.Layout
	// names is the table's next [record.Columns].
	names map[string]string
	// The rest are places in Columns: of each of the stream's fields, of the notes, and of the mark of a soft delete or else -1.
	fields           []int
	notes, deletedAt int
	// key has those of the key's fields, and then that of the notes.
	key []int
}

func (p *plan) keyColumns() []rowfile.Column { return pick(nil, p.Columns, p.key) }

// pick appends the items that are at the places.
func pick[T any](to, from []T, places []int) []T {
	for _, i := range places {
		to = append(to, from[i])
	}
	return to
}

// columnType returns the type of a new column for a field. Times of day and UUIDs are text, since Spark or Athena cannot read those types.
func columnType(declared protocol.Type) protocol.Type {
	switch {
	case declared.Unknown:
		return protocol.Type{Kind: protocol.KindString, Unknown: true}
	case declared.Kind == protocol.KindUUID, declared.Kind == protocol.KindTime:
		return rowfile.Text
	}
	return parquettype.Of(declared).Holds
}

// widened returns the type that holds a column's values and a field's.
func widened(have, declared protocol.Type) protocol.Type {
	want := columnType(declared)
	isOpenNumber := declared.Kind == protocol.KindDecimal && declared.Precision == 0
	switch {
	case want.Unknown, have.Kind == declared.Kind && want == rowfile.Text, isOpenNumber && have.Kind == protocol.KindFloat && have.Bits == 64:
		return have
	case have.Unknown:
		return want
	}
	wider := schema.Widen(have, want)
	if wider == have {
		return have
	}
	return columnType(wider)
}

// wantedFields are the stream's, and the one that marks soft deletes if those may come without it.
func (s *stream) wantedFields() []protocol.Column {
	isMark := func(c protocol.Column) bool { return c.Name == protocol.FieldCDCDeletedAt }
	if s.Dedup && s.Deletes && s.cfg.marksDeletes() && !slices.ContainsFunc(s.Columns, isMark) {
		return append(slices.Clip(s.Columns), protocol.Column{Name: protocol.FieldCDCDeletedAt, Type: protocol.Type{Kind: protocol.KindTimestampTZ}})
	}
	return s.Columns
}

// A schemaDraft is a schema that is being planned.
type schemaDraft struct {
	fields []iceberg.NestedField
	lastID int
	// pinned has the ids of the fields that a partition spec or a sort order refers to. Catalogs refuse to drop those.
	pinned map[int]bool
}

func newSchemaDraft(t *table.Table) *schemaDraft {
	d := &schemaDraft{pinned: map[int]bool{}}
	if t == nil {
		return d
	}
	d.fields, d.lastID = t.Schema().Fields(), t.LastColumnID
	for i := range d.fields {
		d.fields[i].Required = false
	}
	for _, spec := range t.Specs {
		for _, f := range spec.Fields() {
			d.pinned[f.SourceID()] = true
		}
	}
	for _, order := range t.SortOrders {
		for _, f := range order.Fields {
			d.pinned[f.SourceID] = true
		}
	}
	return d
}

func (d *schemaDraft) index(name string) int {
	return slices.IndexFunc(d.fields, func(f iceberg.NestedField) bool { return f.Name == name })
}

func (d *schemaDraft) newField(name string, t protocol.Type) iceberg.NestedField {
	d.lastID++
	return rowfile.Column{ID: d.lastID, Name: name, Type: t}.Field()
}

// set gives a column its type. It keeps its field if Iceberg allows that, and otherwise gets a new one in the same place.
func (d *schemaDraft) set(name string, t protocol.Type) {
	i := d.index(name)
	if i < 0 {
		d.fields = append(d.fields, d.newField(name, t))
		return
	}
	former := d.fields[i]
	have, _ := rowfile.ColumnOf(former)
	switch {
	case have.Type == t:
	case rowfile.Promotes(have.Type, t):
		d.fields[i] = rowfile.Column{ID: former.ID, Name: name, Type: t}.Field()
		if t.Kind != protocol.KindString {
			d.fields[i].Doc = former.Doc
		}
	default:
		d.fields[i] = d.newField(name, t)
		if d.pinned[former.ID] {
			former.Name = fmt.Sprintf("%sformer_%d", schema.Prefix, former.ID)
			d.fields = append(d.fields, former)
		}
	}
}

// makePlan works out the table's form from the stream's columns and the table as it was last loaded. It writes nothing.
func (s *stream) makePlan() (*plan, error) {
	r, err := recordOf(s.table)
	if err != nil {
		return nil, err
	}
	d, wanted := newSchemaDraft(s.table), s.wantedFields()
	if err := s.checkKeyColumns(d, &r); err != nil {
		return nil, err
	}
	names := s.columnNames(d, wanted, &r)
	if s.Replace {
		dropRemovedFields(d, wanted, names)
	}
	for _, field := range wanted {
		t, err := s.typeFor(d, names[field.Name], field.Type)
		if err != nil {
			return nil, err
		}
		d.set(names[field.Name], t)
	}
	if i := d.index(schema.MetaColumn); i < 0 || !d.fields[i].Type.Equals(iceberg.PrimitiveTypes.String) { // a copy of a table lacks its docs
		d.set(schema.MetaColumn, rowfile.JSON)
	}
	p := &plan{Layout: table.NewLayout(iceberg.NewSchema(0, d.fields...), iceberg.NewPartitionSpec()), names: names}
	terms, err := s.partitionTerms(names)
	if err != nil {
		return nil, err
	}
	p.Spec, err = s.planSpec(p.Layout, terms)
	p.findPlaces(s.Target)
	return p, err
}

// checkKeyColumns refuses to upsert into a table that has lost a column of the key, since no stored row would be found again.
func (s *stream) checkKeyColumns(d *schemaDraft, r *record) error {
	if !s.Dedup || s.Replace {
		return nil
	}
	for _, field := range s.Key {
		if name := r.Columns[field]; name != "" && d.index(name) < 0 {
			return protocol.CodeTableInTheWay.Refusef("column %q of table %q is part of the key, and someone has renamed or dropped it", name, s.name).
				WithHint("give it its name back, or replace the table's rows with `runner refresh`")
		}
	}
	return nil
}

// columnNames gives each field its column. A field of an adopted table takes one that differs only in case.
func (s *stream) columnNames(d *schemaDraft, wanted []protocol.Column, r *record) map[string]string {
	var fields, existing []string
	for _, c := range wanted {
		fields = append(fields, c.Name)
	}
	for _, f := range d.fields {
		existing = append(existing, f.Name)
	}
	names := columnRules.ColumnNames(fields, existing, r.Columns, true)
	for _, field := range fields {
		if names[field] == "" {
			names[field] = field
		}
	}
	return names
}

// dropRemovedFields removes the columns of fields that the stream no longer has. Those that someone else added stay.
func dropRemovedFields(d *schemaDraft, wanted []protocol.Column, names map[string]string) {
	gone := maps.Clone(names)
	for _, c := range wanted {
		delete(gone, c.Name)
	}
	for field, name := range gone {
		if i := d.index(name); i >= 0 && !d.pinned[d.fields[i].ID] {
			d.fields = slices.Delete(d.fields, i, i+1)
		}
		delete(names, field)
	}
}

func (s *stream) typeFor(d *schemaDraft, name string, declared protocol.Type) (protocol.Type, error) {
	i := d.index(name)
	if i < 0 {
		return columnType(declared), nil
	}
	have, isPrimitive := rowfile.ColumnOf(d.fields[i])
	switch {
	case s.Replace && (!declared.Unknown || !isPrimitive):
		return columnType(declared), nil
	case !isPrimitive:
		return declared, protocol.CodeTableInTheWay.Refusef("column %q of table %q has the type %s, which Lighter cannot write", name, s.name, d.fields[i].Type).
			WithHint(`give the field another name with "rename", or write to another table with "as"`)
	}
	return widened(have.Type, declared), nil
}

func (p *plan) findPlaces(t *sdk.Target) {
	places := p.Places()
	for _, c := range t.Columns {
		p.fields = append(p.fields, places[p.names[c.Name]])
	}
	p.notes, p.deletedAt = places[schema.MetaColumn], -1
	if place, found := places[p.names[protocol.FieldCDCDeletedAt]]; found {
		p.deletedAt = place
	}
	for _, field := range t.Key {
		p.key = append(p.key, places[p.names[field]])
	}
	p.key = append(p.key, p.notes)
}

// reportChanges says how the plan's columns differ from those that a table had.
func (s *stream) reportChanges(ctx context.Context, before *table.Layout, p *plan) {
	places := before.Places()
	for _, c := range pick(nil, p.Columns, p.fields) {
		notice := protocol.Notice{Kind: protocol.NoticeSchemaChange, Stream: s.ID}
		i, existed := places[c.Name]
		switch {
		case !existed:
			notice.Column, notice.Message = c.Name, fmt.Sprintf("column %q was added as %s", c.Name, c.Field().Type)
		case !before.Columns[i].Field().Type.Equals(c.Field().Type):
			notice.Message = fmt.Sprintf("column %q was changed from %s to %s", c.Name, before.Columns[i].Field().Type, c.Field().Type)
		default:
			continue
		}
		sdk.Notify(ctx, notice)
	}
}
