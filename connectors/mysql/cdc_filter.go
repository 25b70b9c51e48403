package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/mysql/sqltext"
	"github.com/lighterdata/lighter/protocol"
)

// The server tests a stream's where against logged rows, which it is sent as literals of the columns' own types.

const (
	// rowsPerTest and bytesPerTest bound one query.
	rowsPerTest  = 256
	bytesPerTest = 1 << 20
)

// prepareFilter fails if the stream's where cannot be tested against a row that is not in the table.
func (t *captured) prepareFilter(ctx context.Context, s *source, where sqltext.Condition) error {
	if t.Request.Where == "" {
		return nil
	}
	t.filterPlaces = placesIn(t.relation, where)
	for _, place := range t.filterPlaces {
		c := t.declared[place]
		if (c.dataType == "enum" || c.dataType == "set") && where.UsesAsNumber(c.name) {
			return protocol.Configf("the filter of %s uses column %q as a number, which it is not in a logged row", t.ID, c.name).
				WithHint("compare the column with its labels")
		}
	}
	_, err := s.meets(ctx, t.relation, t.Request.Where, [][][]byte{make([][]byte, len(t.Columns))})
	if errorNumber(err) != 0 {
		return protocol.Configf("the filter of %s cannot be tested against a logged row: %v", t.ID, classify(err)).
			WithHint("name the table's columns without its database, and use no full-text search")
	}
	return err
}

// placesIn returns those of the columns that a condition may read.
func placesIn(rel *relation, condition sqltext.Condition) (places []int) {
	for place, c := range rel.declared {
		if condition.Mentions(c.name) {
			places = append(places, place)
		}
	}
	return places
}

// meets reports whether each row, which has a value for each place, meets a condition.
func (s *source) meets(ctx context.Context, rel *relation, condition string, rows [][][]byte) ([]bool, error) {
	places := placesIn(rel, sqltext.ParseCondition(condition))
	met := make([]bool, len(rows))
	var selects []string
	size := 0
	for i, row := range rows {
		list := []string{fmt.Sprint(i, " AS _lighter_row")}
		for _, place := range places {
			list = append(list, typedLiteral(rel.declared[place], row[place], s.session.mariaDB)+" AS "+rel.Columns[place].SQL)
			size += len(row[place])
		}
		selects = append(selects, "SELECT "+strings.Join(list, ", "))
		if len(selects) < rowsPerTest && size < bytesPerTest && i < len(rows)-1 {
			continue
		}
		// LIMIT keeps the server from moving the condition into each SELECT, where literals compare otherwise than columns.
		query := fmt.Sprintf("SELECT _lighter_row FROM (%s LIMIT %d) AS %s WHERE (%s\n)", strings.Join(selects, " UNION ALL "), rowsPerTest, backquote(rel.ID.Name), condition)
		var passed int
		if err := sqlread.ForEach(ctx, s.session.Conn, query, nil, []any{&passed}, func() { met[passed] = true }); err != nil {
			return nil, err
		}
		selects, size = nil, 0
	}
	return met, nil
}

// typedLiteral returns SQL that compares as a value in that column does.
func typedLiteral(c sourceColumn, value []byte, mariaDB bool) string {
	declared := parseType(loggedColumn{Type: c.native, Collation: c.collation})
	text, binary := "NULL", "NULL"
	if value != nil {
		text, binary = quoteText(value), quoteBytes(value)
	}
	cast := func(format string, args ...any) string {
		return "CAST(" + text + " AS " + fmt.Sprintf(format, args...) + ")"
	}
	switch name := declared.name; {
	case declared.unsigned && isInteger(declared), name == "bit", name == "year":
		return cast("UNSIGNED")
	case isInteger(declared):
		return cast("SIGNED")
	case name == "decimal":
		return cast("DECIMAL(%d, %d)", c.precision, c.scale)
	case name == "float", name == "double":
		return text + " + 0e0"
	case name == "datetime", name == "timestamp":
		return cast("DATETIME(%d)", max(declared.size, 0))
	case name == "time":
		return cast("TIME(%d)", max(declared.size, 0))
	case slices.Contains([]string{"date", "uuid", "inet4", "inet6"}, name), name == "json" && !mariaDB:
		return cast("%s", name)
	case declared.charset != "":
		return fmt.Sprintf("CONVERT(%s USING %s) COLLATE %s", text, backquote(declared.charset), backquote(c.collation))
	}
	return "CAST(" + binary + " AS BINARY)"
}
