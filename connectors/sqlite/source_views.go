package sqlite

import (
	"context"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
)

// loadViews sets [sqlread.Table.View] for a view or a query.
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
		for _, token := range sqlToken.FindAllString(sql, -1) {
			name := strings.ToLower(unquoteName(token))
			if token[0] != '\'' && definitions[name] != "" {
				views = append(views, name)
			}
		}
		return views
	}
	t.View, err = sqlread.ViewsBehind(viewsIn(t.From), func(view string) (string, []string, error) {
		return definitions[view], viewsIn(definitions[view]), nil
	})
	return err
}
