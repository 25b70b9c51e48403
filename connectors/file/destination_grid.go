package file

import (
	"bytes"
	"math"
	"slices"

	"github.com/lighterdata/lighter/connectors/file/internal/manifest"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// metaColumn says which of a row's values were changed, and keeps the originals.
const metaColumn = "_lighter_meta"

// A grid lays records out in columns. One that the schema lacks is added, at
// the end, when a record first needs it.
type grid struct {
	list []protocol.Column
	// declared counts the columns that the stream began with. Any that it has gained are among the added ones.
	declared int
	// added has the position of each added column among those.
	added  map[string]int
	meta   string
	values [][]byte
}

func (g *grid) columns() []protocol.Column { return g.list }

func (*grid) maxSize() int64 { return math.MaxInt64 }

func (g *grid) shape() (s manifest.Shape) {
	for _, c := range g.list[len(g.list)-len(g.added):] {
		s.Added = append(s.Added, c.Name)
	}
	return s
}

func (g *grid) widenTo(s manifest.Shape) {
	for _, name := range s.Added {
		if _, found := g.added[name]; !found && len(g.list) < infer.MaxColumns {
			g.add(name)
		}
	}
}

func (g *grid) evolve(t *sdk.Target) {
	for i, c := range t.Columns {
		if i >= g.declared {
			if _, found := g.added[c.Name]; !found {
				g.add(c.Name)
			}
			i = g.declared + g.added[c.Name]
		}
		g.list[i] = c
	}
}

// layAdded returns the raw JSON of each added column, or nil where the record has none.
func (g *grid) layAdded(r *sdk.Record) ([][]byte, error) {
	values := g.pad(g.values[:0])
	for i := g.declared; i < len(r.Stream.Columns); i++ {
		values[g.added[r.Stream.Columns[i].Name]] = row.Raw(r.AppendField(nil, i)).Text
	}
	for _, f := range r.Undeclared {
		i, found := g.added[string(f.Name)]
		if !found && len(g.list) >= infer.MaxColumns {
			return nil, protocol.Configf("%v", infer.ErrTooManyColumns).WithHint("write it as jsonl")
		} else if !found {
			i = g.add(string(f.Name))
		}
		values = g.pad(values)
		values[i] = f.Value
	}
	g.values = values
	return values, nil
}

func (g *grid) add(name string) int {
	g.added[name] = len(g.added)
	g.list = append(g.list, protocol.Column{Name: name, Type: protocol.Type{Kind: protocol.KindJSON}})
	return g.added[name]
}

// pad gives values a place for each added column.
func (g *grid) pad(values [][]byte) [][]byte {
	for len(values) < len(g.added) {
		values = append(values, nil)
	}
	return values
}

// note puts the changes, after those that the source made, in the meta column, which is among the added values.
func (g *grid) note(values [][]byte, r *sdk.Record, changes []protocol.Change) ([][]byte, error) {
	if r.Meta != nil {
		changes = slices.Concat(r.Meta.Changes, changes)
	}
	if len(changes) == 0 {
		return values, nil
	}
	var all notes
	for _, c := range changes {
		all.Changes = append(all.Changes, noted(c))
	}
	note, err := protocol.Marshal(all)
	data := r.AppendData(nil)
	for bytes.Contains(data, []byte(`"`+g.meta+`"`)) { // the record may have such a field without declaring it
		g.meta += "_"
	}
	i, found := g.added[g.meta]
	if !found {
		i = g.add(g.meta)
	}
	values = g.pad(values)
	values[i] = note
	return values, err
}
