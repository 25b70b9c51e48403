package postgres

import (
	"maps"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
)

// The log shows neither a rename nor a column's number. But it lists a row's columns in the order of
// their numbers, and a column keeps its number for good. So the list is matched with the table's numbers.

// A numbered is a column that the table has or once had.
type numbered struct {
	// sentAs and present are as in [cdc.Logged].
	sentAs, present string
	// isLasting says that it has been in every row since the table's state.
	isLasting bool
	// wasHidden says that its values were hashed or left out, in whole or in part.
	wasHidden bool
	// wasGone says that it was dropped before the table's state.
	wasGone bool
}

// identify says of each logged column what has become of it.
func (t *captured) identify(names []string) []cdc.Logged {
	candidates := t.numberedColumns()
	matches := matchColumns(names, candidates)
	mayBeHidden := findHidden(matches, candidates)
	var columns []cdc.Logged
	for i, match := range matches {
		c := cdc.Logged{Name: names[i], MayBeHidden: mayBeHidden[i] && !slices.Contains(t.Key, names[i])}
		if match != noMatch {
			c.SentAs, c.Present = candidates[match].sentAs, candidates[match].present
		}
		c.IsInDoubt = match == noMatch || c.MayBeHidden && !candidates[match].wasHidden
		if _, hasTakenName := t.state.Numbers[c.Present]; c.MayBeHidden && c.SentAs == "" && hasTakenName { // the name is then no proof
			c.Present = ""
		}
		if c.SentAs == "" && t.state.Numbers == nil && t.state.Columns[c.Name] != "" { // the state is from release 0.1.0
			c.SentAs = c.Name
		}
		columns = append(columns, c)
	}
	return columns
}

// unknownFields returns the fields that get none of some logged columns, though they may have had a value in those rows.
// That is so for a generated column that has been dropped, and for any that a column in doubt could be.
// A dropped column whose field another one has is given by its logged name.
func (t *captured) unknownFields(columns []cdc.Logged, fields []string) []string {
	unknown := cdc.Displaced(columns, fields)
	isValueLost := false
	for i, c := range columns {
		isValueLost = isValueLost || c.IsInDoubt && fields[i] == ""
	}
	for _, place := range t.Selected {
		name := t.Columns[place].Name
		if isValueLost && t.definitions[name].formula == "" {
			unknown = append(unknown, name)
		}
	}
	present := map[int16]bool{}
	for _, d := range t.definitions {
		present[d.number] = true
	}
	for _, name := range slices.Sorted(maps.Keys(t.state.Numbers)) {
		number := t.state.Numbers[name]
		if t.IsDropped(name) && !present[number] && (isValueLost || slices.Contains(t.state.Generated, number)) {
			unknown = append(unknown, name)
		}
	}
	slices.Sort(unknown)
	return slices.DeleteFunc(slices.Compact(unknown), func(name string) bool { return slices.Contains(fields, name) })
}

// numberedColumns returns those that the log may have, in their order.
func (t *captured) numberedColumns() []numbered {
	was := t.state.shape
	byNumber := map[int16]numbered{}
	for name, number := range was.Numbers {
		byNumber[number] = numbered{sentAs: name}
	}
	last, generated := t.family[0].lastNumber, map[int16]bool{}
	for name, d := range t.definitions {
		c := byNumber[d.number]
		c.present, c.isLasting = name, c.sentAs != "" && !slices.Contains(was.Generated, d.number)
		byNumber[d.number], generated[d.number] = c, d.formula != ""
		last = max(last, d.number)
	}
	var columns []numbered
	for number := int16(1); number <= last; number++ {
		if !generated[number] {
			c := byNumber[number]
			c.wasHidden = slices.Contains(was.Hidden, number)
			c.wasGone = number <= was.LastNumber && c.sentAs == "" && c.present == "" && !c.wasHidden
			columns = append(columns, c)
		}
	}
	return columns
}

const noMatch = -1

// The weights of what speaks for a match. Each outweighs any sum of those after it.
const (
	maxColumns = 1600
	// forLasting is for a column that must be among the names.
	forLasting = forName * (maxColumns + 1)
	forName    = 2*maxColumns + 1
	// forOrder is lost for each present column that is passed over, since a row that has a later column has that one too.
	// It is also lost for taking a column that was gone.
	forOrder = 1
)

// matchColumns returns the candidate for each name, or noMatch where two fit equally well.
func matchColumns(names []string, candidates []numbered) []int {
	presentUpTo, count := make([]int64, len(candidates)), int64(0)
	for place, c := range candidates {
		if c.present != "" {
			count++
		}
		presentUpTo[place] = count
	}
	matches, latest := bestMatches(len(names), len(candidates), func(i, place int) int64 {
		score := candidates[place].score(names[i])
		if i == len(names)-1 {
			score -= forOrder * presentUpTo[place]
		}
		return score
	})
	for i := range matches {
		if matches[i] == latest[i] || isReplacement(candidates[matches[i]:latest[i]+1]) {
			matches[i] = latest[i]
		} else {
			matches[i] = noMatch
		}
	}
	return matches
}

// isReplacement reports whether the last of some columns has taken the name of the first, and
// those between were gone. Their values then go to the same field, whichever of the two was logged.
func isReplacement(columns []numbered) bool {
	old, between, replacement := columns[0], columns[1:len(columns)-1], columns[len(columns)-1]
	hasTakenName := old.sentAs != "" && old.present == "" && old.sentAs == replacement.present
	return hasTakenName && !old.wasHidden && !slices.ContainsFunc(between, func(c numbered) bool { return !c.wasGone })
}

// score says how well the column fits a name.
func (c numbered) score(name string) (score int64) {
	if c.isLasting {
		score += forLasting
	}
	if name == c.sentAs || name == c.present {
		score += forName
	}
	if c.present != "" {
		score += forOrder
	}
	if c.wasGone {
		score -= forOrder
	}
	return score
}

// findHidden says of each logged column whether it may be one that was hidden. A hidden column
// that has no match may have taken any name, so there the order counts alone.
func findHidden(matches []int, candidates []numbered) []bool {
	earliest, latest := bestMatches(len(matches), len(candidates), func(_, place int) int64 {
		if candidates[place].isLasting {
			return 1
		}
		return 0
	})
	mayBeHidden := make([]bool, len(matches))
	for place, c := range candidates {
		if !c.wasHidden {
			continue
		}
		if i := slices.Index(matches, place); i >= 0 {
			mayBeHidden[i] = true
			continue
		}
		for i := range matches {
			mayBeHidden[i] = mayBeHidden[i] || earliest[i] <= place && place <= latest[i]
		}
	}
	return mayBeHidden
}

// bestMatches gives each of some names a candidate, in order. Of the ways with the
// highest score, it returns those with the earliest and with the latest candidates.
func bestMatches(names, candidates int, score func(name, candidate int) int64) (earliest, latest []int) {
	spare := candidates - names
	if spare < 0 {
		return slices.Repeat([]int{noMatch}, names), slices.Repeat([]int{noMatch}, names)
	}
	// best[i][skipped] is the highest score for the names from i on, once that many candidates have been passed over.
	best := make([][]int64, names+1)
	best[names] = make([]int64, spare+1)
	taking := func(i, skipped int) int64 { return score(i, i+skipped) + best[i+1][skipped] }
	for i := names - 1; i >= 0; i-- {
		best[i] = make([]int64, spare+1)
		best[i][spare] = taking(i, spare)
		for skipped := spare - 1; skipped >= 0; skipped-- {
			best[i][skipped] = max(taking(i, skipped), best[i][skipped+1])
		}
	}
	fewest, most := 0, 0
	for i := range names {
		for taking(i, fewest) < best[i][fewest] {
			fewest++
		}
		for most < spare && best[i][most+1] == best[i][most] {
			most++
		}
		earliest, latest = append(earliest, i+fewest), append(latest, i+most)
	}
	return earliest, latest
}
