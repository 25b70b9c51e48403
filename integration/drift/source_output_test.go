package drift

import (
	"math"
	"strings"
)

// An output is the first connection's destination, as the source of a second.
type output struct{ first *connection }

func newSecondConnection(w *world) *connection {
	return &connection{
		w: w, name: "second", from: output{w.first}, to: newSQLiteDestination(w, "second"), stream: w.first.table,
		settings: settings{mode: overwrite, table: streamName, email: plain}, model: model{versions: map[int]row{}},
	}
}

// follow gives the second connection the settings that suit what the first has written, and runs it.
func (c *connection) follow(first *connection) {
	if c.stream != first.table {
		c.stream = first.table
		c.renameTable()
	}
	switch {
	case intoSQL(c.w.setup):
		c.mode, c.cursor, c.key = upsert, versionColumn, first.key
	case first.mode == overwrite:
		c.mode = overwrite
	default:
		c.mode = appendMode
	}
	c.compare(c.load("run", c.name))
}

func (o output) endpoint() endpoint {
	written := o.first.to.endpoint()
	read := endpoint{Use: strings.Replace(written.Use, "destination", "source", 1), Config: map[string]any{}}
	for _, key := range []string{"url", "path"} {
		if value, isSet := written.Config[key]; isSet {
			read.Config[key] = value
		}
	}
	return read
}

// contents returns what the first connection's last comparison found, and so found right.
func (o output) contents(string) contents {
	last := o.first.model.last
	c := contents{columns: last.settings.output(last.columns)}
	for _, written := range last.records {
		r := row{version: written.version(), origin: written.version(), cells: map[string]cell{}}
		for _, col := range c.columns {
			r.cells[col.id] = cell{text: written[col.name]}
		}
		c.rows = append(c.rows, r)
	}
	if intoSQL(o.first.w.setup) { // the default lookback covers a table of this size
		c.lookback = &lookback{floor: math.MinInt64}
	}
	return c
}
