package mysql

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/protocol"
)

// A relation is a table or a view.
type relation struct {
	sqlread.Table
	// kind is like "BASE TABLE". createdAt changes when the table is rebuilt, or another takes its name.
	kind, engine, createdAt string
	// declared has how each of Columns is declared.
	declared []sourceColumn

	// These are set by [source.findObstacles]. obstacle says why its changes cannot be captured, and what would help.
	obstacle string
	definition
	parents []parentKey
}

// relations lists the config's database, or with none, all but the server's own. It
// makes four queries at most, and joins them here since the servers do so slowly.
func (s *source) relations(ctx context.Context) ([]*relation, error) {
	var id protocol.StreamID
	each := func(schema, what, from, rest string, f func(), targets ...any) error {
		scope := " = DATABASE() "
		if s.session.config.DBName == "" {
			scope = " NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema') "
		}
		query := "SELECT " + schema + ", table_name, " + what + " FROM information_schema." + from + " WHERE " + schema + scope + rest
		return sqlread.ForEach(ctx, s.session.Conn, query, nil, append([]any{&id.Namespace, &id.Name}, targets...), f)
	}

	tables := map[protocol.StreamID]*relation{}
	var rel relation
	err := each("table_schema", "coalesce(table_rows, 0), table_type, coalesce(engine, ''), coalesce(create_time, '')", "tables",
		"AND table_type NOT IN ('SEQUENCE', 'TEMPORARY')", func() {
			if !sqlread.Bookkeeping(id.Name) {
				rel.ID, rel.From = id, backquote(id.Namespace)+"."+backquote(id.Name)
				tables[id] = new(rel)
			}
		}, &rel.Rows, &rel.kind, &rel.engine, &rel.createdAt)
	if err != nil {
		return nil, err
	}

	// MariaDB's JSON is text with a check.
	checks := map[protocol.StreamID][]string{}
	var text string
	if s.session.mariaDB {
		if err := each("constraint_schema", "check_clause", "check_constraints", "", func() { checks[id] = append(checks[id], text) }, &text); err != nil {
			return nil, err
		}
	}

	// A user who may read some of a table's columns is offered those. One who may
	// read none is offered the rest, so that reading fails and the table is not passed over.
	denied := map[protocol.StreamID][]sqlread.Column{}
	var c sourceColumn
	var readable bool
	err = each("table_schema", `column_name, data_type, column_type, is_nullable = 'YES', coalesce(numeric_precision, 0),
		coalesce(numeric_scale, 0), coalesce(character_maximum_length, 0), coalesce(collation_name, ''), privileges LIKE '%select%',
		coalesce(generation_expression, ''), coalesce(extra, '') LIKE '%auto_increment%'`, "columns", "ORDER BY ordinal_position", func() {
		c.unsigned = strings.Contains(c.native, " unsigned")
		if c.dataType == "longtext" && slices.Contains(checks[id], "json_valid("+backquote(c.name)+")") {
			c.dataType, c.native = "json", "json"
		}
		if t := tables[id]; t != nil && readable {
			t.Columns, t.declared = append(t.Columns, c.column()), append(t.declared, c)
		} else {
			denied[id] = append(denied[id], c.column())
		}
	}, &c.name, &c.dataType, &c.native, &c.nullable, &c.precision, &c.scale, &c.length, &c.collation, &readable, &c.formula, &c.autoIncrement)
	if err != nil {
		return nil, err
	}

	err = each("table_schema", "column_name", "statistics", "AND index_name = 'PRIMARY' ORDER BY seq_in_index", func() {
		if t := tables[id]; t != nil {
			t.Key = append(t.Key, text)
		}
	}, &text)
	for id, t := range tables {
		if t.Columns == nil {
			t.Columns = denied[id]
		}
		t.CheckKey()
		if t.Columns == nil && t.engine != "" { // a table on which the user has only SHOW VIEW, to tell it from a view
			delete(tables, id)
		}
	}
	return slices.SortedFunc(maps.Values(tables), func(a, b *relation) int { return strings.Compare(a.From, b.From) }), err
}
