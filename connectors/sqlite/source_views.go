package sqlite

import (
	"context"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
)

// loadViews sets [sqlread.Table.View] and [sqlread.Table.Clock] for a view or a query.
func (s *source) loadViews(ctx context.Context, t *sqlread.Table) error {
	var name, definition string
	definitions := map[string]string{}
	err := sqlread.ForEach(ctx, s.session.Conn, "SELECT name, sql FROM sqlite_schema WHERE type = 'view'", nil, []any{&name, &definition}, func() {
		definitions[strings.ToLower(name)] = definition
	})
	if err != nil {
		return err
	}
	viewsIn := func(sql string) (views []string) {
		previous := ""
		for _, token := range sqlToken.FindAllString(sql, -1) {
			name := strings.ToLower(unquoteName(token))
			// Where a table belongs, SQLite takes a string for a name.
			isName := token[0] != '\'' || slices.Contains([]string{"from", "join", ".", ","}, previous)
			if isName && definitions[name] != "" {
				views = append(views, name)
			}
			previous = strings.ToLower(token)
		}
		return views
	}
	behind, err := sqlread.ViewsBehind(viewsIn(t.From), func(view string) (sqlread.Definition, []string, error) {
		return sqlread.Definition{Text: definitions[view]}, viewsIn(definitions[view]), nil
	})
	t.View = behind.String()
	t.FindClock(behind)
	return err
}
