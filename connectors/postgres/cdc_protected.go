package postgres

import (
	"maps"
	"slices"

	"github.com/lighterdata/lighter/internal/colname"
	"github.com/lighterdata/lighter/protocol"
)

// The runner suspects a rename when a protected name goes and a new one comes. It cannot if names are reused, but a column's number shows it.

// protects reports whether the user hashes or leaves out a column of that name.
func (t *captured) protects(name string) bool {
	return slices.ContainsFunc(t.Request.Protection.Names, func(protected string) bool { return colname.Same(protected, name) })
}

// checkRenames fails if a column would be sent as it is, although the name that it has in the state is protected.
func (t *captured) checkRenames() error {
	if t.Request.Protection.Listed {
		return nil
	}
	formerNames := map[int16]string{}
	maps.Copy(formerNames, t.state.LeftOut)
	for name, number := range t.state.Numbers {
		formerNames[number] = name
	}
	for _, place := range t.Selected {
		name := t.Columns[place].Name
		if former, wasThere := formerNames[t.definitions[name].number]; wasThere && t.protects(former) && !t.protects(name) {
			return protocol.CodeColumnExposed.Refusef("protected column %q of %s was renamed to %q, which would arrive as it is", former, t.ID, name).
				WithHint("leave it out under its new name, or hash it there and then reload the stream; if it may arrive as it is, list the columns to keep with select")
		}
	}
	return nil
}
