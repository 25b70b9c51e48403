package sqlloadtest

import (
	"bytes"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// inFrames returns the input in the binary codec. As with a source, a record that has a meta stays a line.
func (db *DB) inFrames(c *protocol.ConfiguredCatalog, input string) string {
	types := map[protocol.StreamID]map[string]protocol.Type{}
	for _, s := range c.Streams {
		types[s.Stream.ID()] = map[string]protocol.Type{}
		for _, column := range protocol.Columns(s.Stream.JSONSchema) {
			types[s.Stream.ID()][column.Name] = row.ColumnType(column.Type)
		}
	}
	var out bytes.Buffer
	for line := range strings.Lines(input) {
		scanner := protocol.Scanner{SplitData: true}
		require.NoError(db.t, scanner.Scan([]byte(line)))
		if !scanner.IsRecord || scanner.Meta != nil || len(scanner.Fields) == 0 {
			out.WriteString(line)
			continue
		}
		batch := row.Batch{Stream: protocol.StreamID{Name: string(scanner.Stream), Namespace: string(scanner.Namespace)}}
		var values []row.Value
		for _, f := range scanner.Fields {
			batch.Columns = append(batch.Columns, string(f.Name))
			values = append(values, typedValue(types[batch.Stream][string(f.Name)], f.Value))
		}
		batch.Add(values)
		require.NoError(db.t, batch.WriteFrame(&out))
	}
	return out.String()
}

// typedValue returns the value that a source would spell as raw: of type t if there is one, or else as JSON.
func typedValue(t protocol.Type, raw []byte) row.Value {
	var typed row.Value
	parser := row.Parser{Limits: row.Unlimited}
	if t.Kind == "" || parser.Parse(&t, raw, &typed) != row.Fits {
		return row.Raw(raw)
	}
	if typed.Kind == row.Float32 || typed.Kind == row.Float64 {
		typed.Text = nil
	}
	beyondFrames := typed.Kind == row.Date && typed.Time().Year() > 9_000_000
	if beyondFrames || !bytes.Equal(typed.AppendJSON(nil), raw) {
		return row.Raw(raw)
	}
	return typed
}
