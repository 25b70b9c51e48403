package table

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rowfile"
	"github.com/lighterdata/lighter/connectors/internal/parquettype"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// A Layout is the form of a table's new files.
type Layout struct {
	Schema *iceberg.Schema       `json:"schema"`
	Spec   iceberg.PartitionSpec `json:"spec"`
	// Columns are those of the schema's fields that have a primitive type. A row has a value for each.
	Columns []rowfile.Column `json:"-"`
}

// NewLayout finds the columns.
func NewLayout(schema *iceberg.Schema, spec iceberg.PartitionSpec) *Layout {
	l := &Layout{Schema: schema, Spec: spec}
	for _, f := range schema.Fields() {
		if c, ok := rowfile.ColumnOf(f); ok {
			l.Columns = append(l.Columns, c)
		}
	}
	return l
}

// Layout returns the present one.
func (t *Table) Layout() *Layout { return NewLayout(t.Schema(), *t.Spec(t.DefaultSpecID)) }

// nameMapping returns nil if the table has none.
func (t *Table) nameMapping() (rowfile.NameMapping, error) {
	const property = "schema.name-mapping.default"
	if t.Properties[property] == "" {
		return nil, nil
	}
	var fields iceberg.NameMapping
	if err := json.Unmarshal([]byte(t.Properties[property]), &fields); err != nil {
		return nil, protocol.CodeTableInTheWay.Refusef("table %q has a property %s that is damaged: %v", t.Name, property, err).
			WithHint("put back its earlier value")
	}
	names := rowfile.NameMapping{}
	for _, f := range fields {
		for _, name := range f.Names {
			names[name] = f.ID()
		}
	}
	return names, nil
}

// Places returns the place of each column, by its name.
func (l *Layout) Places() map[string]int {
	places := make(map[string]int, len(l.Columns))
	for i, c := range l.Columns {
		places[c.Name] = i
	}
	return places
}

// Retyped returns the columns of an earlier layout whose names now belong to other fields, so that files which have them must be written again.
func (l *Layout) Retyped(earlier *Layout) (retyped []rowfile.Column) {
	places := l.Places()
	for _, c := range earlier.Columns {
		if i, found := places[c.Name]; found && (l.Columns[i].ID != c.ID || !rowfile.Promotes(c.Type, l.Columns[i].Type)) {
			retyped = append(retyped, c)
		}
	}
	return retyped
}

// Converter returns a function that hands visit the rows of an earlier layout as rows of this one.
// Columns are matched by name. Values beyond a row's columns are passed on.
func (l *Layout) Converter(earlier *Layout, visit func([]row.Value) error) func([]row.Value) error {
	if slices.Equal(l.Columns, earlier.Columns) {
		return visit
	}
	places := l.Places()
	parsers := slices.Repeat([]row.Parser{{Limits: parquettype.Limits}}, len(l.Columns))
	converted := make([]row.Value, len(l.Columns))
	return func(values []row.Value) error {
		clear(converted)
		for from, c := range earlier.Columns {
			to, found := places[c.Name]
			if found && !convert(&parsers[to], c.Type, l.Columns[to].Type, values[from], &converted[to]) {
				return protocol.CodeValueDoesNotFit.Refusef("column %q has a value that its new type cannot hold", c.Name).
					WithHint("load the stream again with `runner refresh`")
			}
		}
		converted = append(converted[:len(l.Columns)], values[len(earlier.Columns):]...)
		return visit(converted)
	}
}

func convert(parser *row.Parser, from, to protocol.Type, in row.Value, out *row.Value) bool {
	switch {
	case in.Kind == row.Null || from == to:
		*out = in
		return true
	case in.Kind == row.Float32 && to.Kind == protocol.KindFloat:
		*out = row.Float(in.Float)
		return true
	case in.Kind == row.Decimal && from.Precision == parquettype.MaxPrecision: // its scale was our guess
		in.Text = row.ShortestDecimal(in.Text)
	}
	fits := parser.Convert(&to, &in, out) == row.Fits
	if out.Kind == row.JSON {
		out.Kind = row.String
	}
	return fits
}

// EncodeFiles returns new data files of the layout as a manifest, in which they can wait for their commit.
func (l *Layout) EncodeFiles(files []iceberg.DataFile) ([]byte, error) {
	if len(files) == 0 {
		return nil, nil
	}
	var entries []iceberg.ManifestEntry
	for _, f := range files {
		entries = append(entries, iceberg.NewManifestEntry(iceberg.EntryStatusADDED, nil, nil, nil, f))
	}
	var manifest bytes.Buffer
	_, err := iceberg.WriteManifest("", &manifest, FormatVersion, l.Spec, l.Schema, 0, entries)
	return manifest.Bytes(), err
}

// DecodeFiles is the reverse of [Layout.EncodeFiles].
func (l *Layout) DecodeFiles(manifest []byte) (files []iceberg.DataFile, err error) {
	if len(manifest) == 0 {
		return nil, nil
	}
	description := iceberg.NewManifestFile(FormatVersion, "", int64(len(manifest)), int32(l.Spec.ID()), 0).Build()
	entries, err := iceberg.ReadManifest(description, bytes.NewReader(manifest), true)
	if err != nil {
		return nil, fmt.Errorf("read the list of files that wait for their commit: %w", err)
	}
	for _, e := range entries {
		files = append(files, e.DataFile())
	}
	return files, nil
}
