package profile

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/secret"
)

// Limits of [FirstRows].
const (
	RowCount   = 20
	rowColumns = 200
	cellLength = 200
)

// Rows are the first records of a stream, under the source's names.
type Rows struct {
	Columns []RowColumn `json:"columns"`
	// Values has a text for each column of each row, or nil where that is null or withheld.
	Values [][]*string `json:"rows"`
}

// A RowColumn is a column of [Rows].
type RowColumn struct {
	Name string `json:"name"`
	// Withheld says why its values are not shown, or is empty.
	Withheld string `json:"withheld,omitempty"`
}

// FirstRows reads the start of one stream of options.Streams. A column that is left out is absent,
// and one that is hashed, has a protected field inside or is named like a secret has no values.
func FirstRows(ctx context.Context, source *connector.Connector, pattern string, options Options) (*Rows, error) {
	options.Sample, options.NoExamples, options.Masker = RowCount, true, cmp.Or(options.Masker, &secret.Masker{})
	selection := unflattened(options.Streams)
	streams, err := choose(ctx, source, &selection)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(streams, func(s *plan.Stream) bool { return s.ID().Pattern() == pattern || s.ID().String() == pattern })
	if i < 0 {
		return nil, plan.NoMatch(pattern, plan.IDs(streams))
	}
	stream := streams[i]
	if len(stream.Absent) > 0 {
		return nil, protocol.CodeColumnExposed.Refusef("stream %s lacks the protected column %q, whose values may be under another name", stream.ID(), stream.Absent[0]).
			WithHint("if it was renamed, protect it under its new name and end the old rule")
	}
	rows := &Rows{Columns: []RowColumn{}, Values: [][]*string{}}
	for _, c := range stream.Columns[:min(len(stream.Columns), rowColumns)] {
		rows.Columns = append(rows.Columns, RowColumn{c.Name, whyWithheld(stream, c)})
	}
	options.observe = func(fields []protocol.Field) { rows.add(fields, stream, options.Masker) }
	done, err := sampleBatch(ctx, source, streams[i:i+1], &options)
	if err != nil {
		return nil, err
	}
	if done[0].Error != "" {
		return nil, protocol.Configf("%s", done[0].Error)
	}
	for i, row := range rows.Values { // a later record may have brought another column
		rows.Values[i] = append(row, make([]*string, len(rows.Columns)-len(row))...)
	}
	return rows, nil
}

// unflattened returns the selection with each field of the source as one column.
func unflattened(s plan.Selection) plan.Selection {
	s.Defaults.Flatten, s.Defaults.Rename, s.Rules = nil, nil, slices.Clone(s.Rules)
	for i := range s.Rules {
		s.Rules[i].Flatten, s.Rules[i].Rename = nil, nil
	}
	return s
}

func whyWithheld(stream *plan.Stream, c plan.Column) string {
	switch {
	case c.Hash:
		return "hashed"
	case stream.Inner[c.Name] != nil:
		return "has protected fields"
	case suggestsSecret(c.Name):
		return "may be secret"
	}
	return ""
}

func (r *Rows) add(fields []protocol.Field, stream *plan.Stream, masker *secret.Masker) {
	row := make([]*string, len(r.Columns))
	for _, f := range fields {
		name := string(f.Name)
		i := slices.IndexFunc(r.Columns, func(c RowColumn) bool { return c.Name == name })
		if i < 0 && !stream.Restricted && len(r.Columns) < rowColumns {
			i = len(r.Columns)
			r.Columns = append(r.Columns, RowColumn{name, whyWithheld(stream, plan.Column{Name: name})})
			row = append(row, nil)
		}
		if i >= 0 && r.Columns[i].Withheld == "" && !protocol.IsNull(f.Value) {
			row[i] = new(cell(f.Value, masker))
		}
	}
	r.Values = append(r.Values, row)
}

// cell returns a value as text, without the secrets in it.
func cell(raw []byte, masker *secret.Masker) string {
	raw = jsontree.Rewrite(raw, func(path []string, value any) any {
		if slices.ContainsFunc(path, suggestsSecret) {
			return "***"
		}
		return value
	})
	if raw[0] == '"' {
		raw, _ = protocol.AppendUnquoted(nil, raw) // it was just encoded
	}
	// Masking comes before cutting, which could leave half of a secret.
	whole := masker.Mask(withoutPasswords(string(raw)))
	if text := fmt.Sprintf("%.*s", cellLength, whole); text != whole {
		return text + "…"
	}
	return whole
}
