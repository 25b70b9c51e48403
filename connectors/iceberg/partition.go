package iceberg

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/lighterdata/lighter/connectors/iceberg/internal/rowfile"
	"github.com/lighterdata/lighter/connectors/iceberg/internal/table"
	"github.com/lighterdata/lighter/protocol"
)

// firstPartitionID is the id that Iceberg gives a table's first partition field.
const firstPartitionID = 1000

// A partitionTerm is one level of a table's partitioning.
type partitionTerm struct {
	column    string
	transform iceberg.Transform
}

var timeTransforms = map[string]iceberg.Transform{"day": iceberg.DayTransform{}, "month": iceberg.MonthTransform{}}

// parsePartitioning reads a value of partition_by. The terms name fields.
func parsePartitioning(text string) (terms []partitionTerm, err error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		term := partitionTerm{strings.TrimSpace(part), iceberg.IdentityTransform{}}
		function, argument, isCall := strings.Cut(term.column, "(")
		if isCall {
			term.column = strings.TrimSpace(strings.TrimSuffix(argument, ")"))
			term.transform = timeTransforms[strings.ToLower(strings.TrimSpace(function))]
		}
		isRepeated := slices.ContainsFunc(terms, func(t partitionTerm) bool { return t.column == term.column })
		if term.transform == nil || term.column == "" || isCall && !strings.HasSuffix(argument, ")") || isRepeated {
			return nil, protocol.Configf("%q is no way to partition", strings.TrimSpace(part)).
				WithHint("write COLUMN, day(COLUMN) or month(COLUMN), and name each column once")
		}
		terms = append(terms, term)
	}
	return terms, nil
}

// partitionTerms returns the partitioning that the config gives the stream, or else that of its table. The terms name columns.
func (s *stream) partitionTerms(columnOf map[string]string) ([]partitionTerm, error) {
	text, isSet := s.cfg.PartitionBy[s.ID.String()]
	if !isSet {
		text, isSet = s.cfg.PartitionBy[s.ID.Name]
	}
	var terms []partitionTerm
	if !isSet && s.table != nil {
		for _, f := range s.table.Spec(s.table.DefaultSpecID).Fields() {
			column, _ := s.table.Schema().FindColumnName(f.SourceID())
			terms = append(terms, partitionTerm{column, f.Transform})
		}
		return terms, nil
	}
	terms, err := parsePartitioning(text)
	for i, term := range terms {
		if columnOf[term.column] == "" {
			return nil, protocol.Configf("stream %q has no column %q to partition by", s.ID, term.column).WithHint(`correct "partition_by"`)
		}
		terms[i].column = columnOf[term.column]
	}
	return terms, err
}

// planSpec returns the partition spec for the terms. It is one that the table has had, if there is such a one.
func (s *stream) planSpec(layout *table.Layout, terms []partitionTerm) (iceberg.PartitionSpec, error) {
	var known []iceberg.PartitionSpec
	nextID := firstPartitionID
	if s.table != nil {
		known = append([]iceberg.PartitionSpec{*s.table.Spec(s.table.DefaultSpecID)}, s.table.Specs...)
		nextID = max(nextID, s.table.LastPartitionID+1)
	}
	var fields []iceberg.PartitionField
	for _, term := range terms {
		place, found := layout.Places()[term.column]
		if !found || !canPartition(layout.Columns[place], term.transform) {
			return iceberg.PartitionSpec{}, protocol.Configf("table %q cannot be partitioned by %s of column %q", s.name, term.transform, term.column).
				WithHint(`in "partition_by", give the stream the day or month of a date or a timestamp, a column that is neither a float nor JSON, or "" for none`)
		}
		source := layout.Columns[place]
		field, isKnown := findPartitionField(known, source.ID, term.transform)
		if !isKnown {
			field = iceberg.PartitionField{SourceIDs: []int{source.ID}, FieldID: nextID, Transform: term.transform}
			field.Name = partitionName(term, nextID, layout.Schema, known)
			nextID++
		}
		fields = append(fields, field)
	}
	spec := iceberg.NewPartitionSpec(fields...)
	if i := slices.IndexFunc(known, func(k iceberg.PartitionSpec) bool { return k.CompatibleWith(&spec) }); i >= 0 {
		return known[i], nil
	}
	id := 0
	for _, k := range known {
		id = max(id, k.ID()+1)
	}
	return iceberg.NewPartitionSpecID(id, fields...), nil
}

func canPartition(c rowfile.Column, transform iceberg.Transform) bool {
	switch transform.(type) {
	case iceberg.UnknownTransform:
		return false
	case iceberg.VoidTransform:
		return true
	}
	return c.Type.Kind != protocol.KindFloat && c.Type.Kind != protocol.KindJSON && transform.CanTransform(c.Field().Type)
}

func findPartitionField(specs []iceberg.PartitionSpec, sourceID int, transform iceberg.Transform) (iceberg.PartitionField, bool) {
	for _, spec := range specs {
		for _, f := range spec.FieldsBySourceID(sourceID) {
			if f.Transform.Equals(transform) {
				return f, true
			}
		}
	}
	return iceberg.PartitionField{}, false
}

// partitionName returns one that Avro takes, and that no other partition field or column has.
func partitionName(term partitionTerm, id int, schema *iceberg.Schema, specs []iceberg.PartitionSpec) string {
	name := plainName(term.column)
	if name[0] <= '9' {
		name = "p_" + name
	}
	_, isIdentity := term.transform.(iceberg.IdentityTransform)
	if !isIdentity {
		name += "_" + plainName(term.transform.String())
	}
	_, isTaken := schema.FindFieldByNameCaseInsensitive(name)
	isTaken = isTaken && (!isIdentity || name != term.column)
	for _, spec := range specs {
		for _, f := range spec.Fields() {
			isTaken = isTaken || f.Name == name
		}
	}
	if isTaken {
		return fmt.Sprintf("%s_%d", name, id)
	}
	return name
}
