package sqltext

import "slices"

// A Creation is what a CREATE TABLE makes. If neither Like nor Columns is set, the statement does not show the columns.
type Creation struct {
	Name Name
	// Like is the table whose columns it gets.
	Like Name
	// Columns each add one.
	Columns []ColumnChange
	// Charset is the default character set, if the statement names one.
	Charset string
	// IsOptional says that nothing happens if the table is there already.
	IsOptional bool
}

// parseCreation reads what follows CREATE TABLE.
func parseCreation(ts tokens, database string) *Creation {
	c := &Creation{IsOptional: ts.skip("IF", "NOT", "EXISTS")}
	c.Name = ts.name(database)
	if ts.skip("LIKE") || ts.skip("(", "LIKE") {
		c.Like = ts.name(database)
		return c
	}
	// A log of rows has the full definition in the place of a query.
	if !ts.at(0).is("(") || slices.ContainsFunc(ts, func(t token) bool { return t.is("SELECT") }) {
		return c
	}
	for _, item := range ts.group() {
		isPeriod := item.at(0).is("PERIOD") && item.at(1).is("FOR")
		if isPeriod || item.at(0).is(constraintWords...) {
			continue
		}
		column := ColumnChange{To: item.next().text}
		column.declare(item)
		c.Columns = append(c.Columns, column)
	}
	c.Charset = ts.charset()
	return c
}

// A Move gives a table another name. To is zero if the table is dropped.
type Move struct{ From, To Name }

// parseMoves reads what follows RENAME TABLE or DROP TABLE.
func parseMoves(ts tokens, database string) (moves []Move) {
	ts.skip("IF", "EXISTS")
	for _, item := range ts.list() {
		move := Move{From: item.name(database)}
		if item.has("TO") {
			item = item.from("TO")
			move.To = item.name(database)
		}
		moves = append(moves, move)
	}
	return moves
}
