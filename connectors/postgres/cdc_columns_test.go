package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// Any column may have been added, renamed through another name, or dropped since the state. No name is used twice.
func TestALoggedColumnIsNeverTakenForAnother(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var candidates []numbered
		var names []string
		var places []int
		allLast, hasSkipped := true, false
		for place := range rapid.IntRange(1, 7).Draw(t, "columns") {
			var c numbered
			if rapid.Bool().Draw(t, "was sent") {
				c.sentAs = fmt.Sprint("old", place)
			}
			if rapid.Bool().Draw(t, "remains") {
				c.present = fmt.Sprint(rapid.SampledFrom([]string{"old", "new"}).Draw(t, "present name"), place)
			}
			c.isLasting = c.sentAs != "" && c.present != ""
			c.wasGone = c.sentAs == "" && c.present == "" && rapid.Bool().Draw(t, "was gone")
			if hasSkipped { // a column that is yet to be added has only such after it
				c = numbered{present: strings.Replace(c.present, "old", "new", 1)}
			}
			candidates = append(candidates, c)
			isLogged := c.isLasting || !hasSkipped && !c.wasGone && rapid.Bool().Draw(t, "is logged")
			hasSkipped = hasSkipped || !isLogged && c.present != ""
			if isLogged {
				names = append(names, fmt.Sprint(rapid.SampledFrom([]string{"old", "interim", "new"}).Draw(t, "logged name"), place))
				places, allLast = append(places, place), allLast && c.isLasting
			}
		}
		for i, match := range matchColumns(names, candidates) {
			c := candidates[places[i]]
			if match != noMatch || allLast || names[i] == c.sentAs || names[i] == c.present {
				require.Equal(t, places[i], match, names[i])
			}
		}
	})
}
