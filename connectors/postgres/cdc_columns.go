package postgres

import (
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
}

// identify says of each logged column what has become of it.
func (t *captured) identify(names []string) []cdc.Logged {
	candidates := t.numberedColumns()
	var columns []cdc.Logged
	for i, match := range matchColumns(names, candidates) {
		c := cdc.Logged{Name: names[i]}
		if match != noMatch {
			c.SentAs, c.Present = candidates[match].sentAs, candidates[match].present
		}
		if c.SentAs == "" && t.state.Numbers == nil && t.state.Columns[c.Name] != "" { // the state is from release 0.1.0
			c.SentAs = c.Name
		}
		columns = append(columns, c)
	}
	return columns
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
			columns = append(columns, byNumber[number])
		}
	}
	return columns
}

const noMatch = -1

// matchColumns returns the candidate for each name, or noMatch where two fit equally well.
func matchColumns(names []string, candidates []numbered) []int {
	matches := firstBestMatch(names, candidates)
	names, candidates = slices.Clone(names), slices.Clone(candidates)
	slices.Reverse(names)
	slices.Reverse(candidates)
	for i, match := range firstBestMatch(names, candidates) {
		if place := len(names) - 1 - i; matches[place] != len(candidates)-1-match {
			matches[place] = noMatch
		}
	}
	return matches
}

// firstBestMatch gives each name a candidate, in order. Of the ways with the highest score, it takes the earliest candidates.
func firstBestMatch(names []string, candidates []numbered) []int {
	spare := len(candidates) - len(names)
	if spare < 0 {
		return slices.Repeat([]int{noMatch}, len(names))
	}
	// best[i][skipped] is the highest score for names[i:], once that many candidates have been passed over.
	best := make([][]int32, len(names)+1)
	best[len(names)] = make([]int32, spare+1)
	taking := func(i, skipped int) int32 { return candidates[i+skipped].score(names[i]) + best[i+1][skipped] }
	for i := range slices.Backward(names) {
		best[i] = make([]int32, spare+1)
		best[i][spare] = taking(i, spare)
		for skipped := spare - 1; skipped >= 0; skipped-- {
			best[i][skipped] = max(taking(i, skipped), best[i][skipped+1])
		}
	}
	matches, skipped := make([]int, len(names)), 0
	for i := range names {
		for taking(i, skipped) < best[i][skipped] {
			skipped++
		}
		matches[i] = i + skipped
	}
	return matches
}

// score says how well the column fits a name. That it must be among the names outweighs all names that are alike.
func (c numbered) score(name string) (score int32) {
	const maxColumns = 1600
	if c.isLasting {
		score += maxColumns + 1
	}
	if name == c.sentAs || name == c.present {
		score++
	}
	return score
}
