package sqlread

import (
	"slices"
	"strings"

	"github.com/lighterdata/lighter/internal/sqlclock"
)

// A Definition is the text of a view or a function.
type Definition = sqlclock.Definition

// Definitions are those behind one stream.
type Definitions []Definition

// String returns [Table.View].
func (d Definitions) String() string {
	var texts []string
	for _, definition := range d {
		texts = append(texts, definition.Text)
	}
	return strings.Join(texts, ";\n")
}

// ViewsBehind returns the definitions of these views or functions, and of all that they use. define gives that of one, and those that it uses.
func ViewsBehind[View comparable](views []View, define func(View) (d Definition, uses []View, err error)) (Definitions, error) {
	var definitions Definitions
	isDone := map[View]bool{}
	for len(views) > 0 {
		view := views[0]
		views = views[1:]
		if isDone[view] {
			continue
		}
		isDone[view] = true
		definition, uses, err := define(view)
		if err != nil {
			return nil, err
		}
		definitions, views = append(definitions, definition), slices.Concat(views, uses)
	}
	return definitions, nil
}
