package web

import (
	"encoding/json"
	"net/url"
	"slices"

	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

// A columnChoice is a row of a stream's panel.
type columnChoice struct {
	Name, Type      string
	On, Key, Hashed bool
	// Missing says that only the saved options have the column. It has a row so
	// that its rules end only when the user ends them.
	Missing bool
	// These say that it is left out or hashed as a repeat of another row's column.
	LeftOutWithOther, HashedWithOther bool
}

// addColumns fills the stream's panel.
func (c *streamChoice) addColumns(stream protocol.Stream) {
	c.Columns = columnChoices(stream, c.StreamOptions)
	for _, column := range c.Columns {
		if column.On {
			c.Kept++
		}
		if column.Missing {
			c.MissingColumns++
		}
	}
	shown, _ := json.Marshal(choosable(c.Columns)) // strings always encode
	c.Shown = string(shown)
}

// columnChoices returns a row for each column of the stream, and for each other one that the options name.
func columnChoices(stream protocol.Stream, o registry.StreamOptions) []columnChoice {
	var rows []columnChoice
	columns := protocol.Columns(stream.JSONSchema)
	for _, column := range columns {
		rows = append(rows, columnChoice{Name: column.Name, Type: string(column.Type.Kind)})
	}
	// rowsOf returns the name of the row that stands for each of the names.
	rowsOf := func(names []string, same func(a, b string) bool) (found []string) {
		for _, name := range names {
			i := slices.IndexFunc(rows, func(row columnChoice) bool { return row.Name == name })
			if i < 0 {
				i = slices.IndexFunc(rows, func(row columnChoice) bool { return same(row.Name, name) })
			}
			if i < 0 {
				i = len(rows)
				rows = append(rows, unlistedRow(name, columns))
			}
			found = append(found, rows[i].Name)
		}
		return found
	}
	exactly := func(a, b string) bool { return a == b }
	var allowed []string
	if o.Lists() {
		allowed = rowsOf(o.Select, exactly)
	}
	denied := rowsOf(o.Denied(), colname.Same)
	hashed := rowsOf(o.Hash, colname.Same)
	key := rowsOf(o.Key, exactly)
	if key == nil {
		key = usualKey(stream)
	}

	notes, denials, hashes := protocol.ColumnNotes(stream.JSONSchema), colname.NewSet(denied...), colname.NewSet(hashed...)
	for i := range rows {
		row := &rows[i]
		isDenied := denials.Covers(row.Name, notes[row.Name].Repeats)
		row.On = !isDenied && (allowed == nil || slices.Contains(allowed, row.Name))
		row.Hashed = hashes.Covers(row.Name, notes[row.Name].Repeats)
		row.Key = slices.Contains(key, row.Name)
		row.LeftOutWithOther = isDenied && !slices.Contains(denied, row.Name)
		row.HashedWithOther = row.Hashed && !slices.Contains(hashed, row.Name)
	}
	return rows
}

// unlistedRow returns the row of a name that is none of the columns.
func unlistedRow(name string, columns []protocol.Column) columnChoice {
	if slices.ContainsFunc(columns, func(c protocol.Column) bool { return registry.LeadsInto(name, c.Name) }) {
		return columnChoice{Name: name, Type: "nested field"}
	}
	return columnChoice{Name: name, Missing: true}
}

// choosable returns the names of the rows that the user can tick.
func choosable(rows []columnChoice) (names []string) {
	for _, row := range rows {
		if !row.LeftOutWithOther {
			names = append(names, row.Name)
		}
	}
	return names
}

// readSelect returns the select list that a stream's panel stands for.
func readSelect(values url.Values, pattern string, stream protocol.Stream, saved registry.StreamOptions) []string {
	ticked := values["column:"+pattern]
	if saved.Lists() { // so that a new column stays out, as it did
		return append([]string{}, ticked...)
	}
	// The source may have lost a column since the page showed it, or gained one that the user has not seen.
	var names []string
	_ = json.Unmarshal([]byte(values.Get("shown:"+pattern)), &names) // without them, those of now must do
	var denials []string
	for _, name := range append(names, choosable(columnChoices(stream, saved))...) {
		if !slices.Contains(ticked, name) && !slices.Contains(denials, "-"+name) {
			denials = append(denials, "-"+name)
		}
	}
	return denials
}
