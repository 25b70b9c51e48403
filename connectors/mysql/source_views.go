package mysql

import (
	"context"
	"regexp"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/protocol"
)

// textOrComment matches the parts of a statement that name no view.
var textOrComment = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|-- .*|/\*[^!](?s:.*?)\*/`)

// loadViews sets [sqlread.Table.View] for a view or a query. It fails if the user may not see a definition.
func (s *source) loadViews(ctx context.Context, t *sqlread.Table) (err error) {
	if s.viewTracer == nil {
		tracer, err := s.newTracer(ctx)
		if err != nil {
			return err
		}
		if err := tracer.loadViews(ctx); err != nil {
			return err
		}
		s.viewTracer = tracer
	}
	viewsIn := func(sql, database string) (views []protocol.StreamID) {
		for _, m := range s.viewTracer.mentions(textOrComment.ReplaceAllString(sql, " "), database) {
			views = append(views, m.table)
		}
		return views
	}
	views := []protocol.StreamID{s.viewTracer.fold(t.ID)}
	if t.Query != "" {
		views = viewsIn(t.Query, s.session.config.DBName)
	}
	t.View, err = sqlread.ViewsBehind(views, func(view protocol.StreamID) (string, []protocol.StreamID, error) {
		text := s.viewTracer.views[view]
		if text == "" {
			return "", nil, protocol.CodeViewHidden.Refusef("the user may not see the definition of view %s, so a change of it would leave the copy wrong", view).
				WithHint("run GRANT SHOW VIEW ON %s.%s TO this user, or load the stream in mode overwrite", backquote(view.Namespace), backquote(view.Name))
		}
		return text, viewsIn(text, ""), nil
	})
	return err
}
