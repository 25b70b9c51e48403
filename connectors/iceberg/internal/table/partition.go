package table

import (
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rowfile"
	"github.com/lighterdata/lighter/connectors/internal/parquettype"
	"github.com/lighterdata/lighter/protocol/row"
)

// WidensPartitions reports whether the schema gives another type to the values of any of the table's partition specs.
// The manifests must then be written again: ClickHouse applies deletes only to files whose partition is encoded as theirs is.
func (t *Table) WidensPartitions(schema *iceberg.Schema) bool {
	return slices.ContainsFunc(t.Specs, func(spec iceberg.PartitionSpec) bool { return t.widensPartition(&spec, schema) })
}

func (t *Table) widensPartition(spec *iceberg.PartitionSpec, schema *iceberg.Schema) bool {
	return schema != t.Schema() && !spec.PartitionType(t.Schema()).Equals(spec.PartitionType(schema))
}

// schemaWithSources returns the preferred schema, or else the newest of the table's that has the columns which the spec is
// derived from. Another engine may have dropped one, and a manifest cannot give the type of a partition without it.
func (t *Table) schemaWithSources(spec iceberg.PartitionSpec, preferred *iceberg.Schema) *iceberg.Schema {
	for _, schema := range slices.Backward(append(slices.Clip(t.Schemas), preferred)) {
		hasAll := true
		for _, f := range spec.Fields() {
			_, found := schema.FindFieldByID(f.SourceID())
			hasAll = hasAll && found
		}
		if hasAll {
			return schema
		}
	}
	return preferred
}

// withPartitionValues returns a function that gives each row of a data file the values which its partition implies, and
// then calls visit. Files that were imported from a Hive table lack the columns that they are partitioned by.
func (t *Table) withPartitionValues(f *file, columns []rowfile.Column, visit func(int64, []row.Value) error) func(int64, []row.Value) error {
	implied := map[int]any{}
	for _, field := range t.Spec(f.specID).Fields() {
		place := slices.IndexFunc(columns, func(c rowfile.Column) bool { return c.ID == field.SourceID() })
		if _, isIdentity := field.Transform.(iceberg.IdentityTransform); isIdentity && place >= 0 && f.partition[field.FieldID] != nil {
			implied[place] = f.partition[field.FieldID]
		}
	}
	if len(implied) == 0 || t.isOurs(f.url) {
		return visit
	}
	return func(position int64, values []row.Value) error {
		for place, value := range implied {
			if values[place].Kind != row.Null {
				continue
			}
			values[place] = partitionValue(value)
			if values[place].Kind == row.Null {
				return t.needsRewriting("files that lack their partition's column " + columns[place].Name)
			}
		}
		return visit(position, values)
	}
}

// partitionValue takes one from a manifest. It returns NULL unless that is a string, an integer, a date or a boolean.
func partitionValue(value any) row.Value {
	switch v := value.(type) {
	case string:
		return row.Text(v)
	case int:
		return row.Int(int64(v))
	case int32:
		return row.Int(int64(v))
	case int64:
		return row.Int(v)
	case iceberg.Date:
		return row.Value{Kind: row.Date, Int: int64(v) * parquettype.SecondsPerDay}
	case bool:
		return row.Bool(v)
	}
	return row.Value{}
}
