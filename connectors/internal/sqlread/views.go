package sqlread

import (
	"slices"
	"strings"
)

// ViewsBehind returns [Table.View] for a stream that uses these views or functions. definition gives the text of one, and those that it uses.
func ViewsBehind[View comparable](views []View, definition func(View) (text string, reads []View, err error)) (string, error) {
	var texts []string
	isDone := map[View]bool{}
	for len(views) > 0 {
		view := views[0]
		views = views[1:]
		if isDone[view] {
			continue
		}
		isDone[view] = true
		text, reads, err := definition(view)
		if err != nil {
			return "", err
		}
		texts, views = append(texts, text), slices.Concat(views, reads)
	}
	return strings.Join(texts, ";\n"), nil
}
