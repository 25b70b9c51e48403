package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
)

// A view's rows change with no write if it, or a view or routine behind it, is redefined. The servers list
// nothing on which the user has no privilege, and do not say whether such a thing is a table or a view.

// A definable is a view or a routine.
type definable struct {
	id        protocol.StreamID
	isRoutine bool
}

// A definitionWalk gathers the definitions behind one stream.
type definitionWalk struct {
	*tracer
	// hidden names what the user may not see, and grants has the privileges that would show it.
	hidden, grants []string
}

// loadViews sets [sqlread.Table.View] and [sqlread.Table.Hidden] for a view or a query.
// It fails if a definition is hidden, unless the read can make up for that by reading all rows.
func (s *source) loadViews(ctx context.Context, r *sqlread.Read) error {
	w, err := s.newDefinitionWalk(ctx)
	if err != nil {
		return err
	}
	t := r.Table
	definitions, err := w.behind(ctx, t)
	t.View, t.Hidden = definitions.String(), ""
	t.FindClock(definitions)
	if err != nil || w.hidden == nil {
		return err
	}
	grants, err := w.grantStatements(ctx)
	if err != nil {
		return err
	}
	cause := "the user may not see the definition of " + suggest.List(w.hidden)
	if !r.Mends() {
		return protocol.CodeViewHidden.Refusef("%s, so a change of it would leave the copy wrong", cause).
			WithHint("have an administrator run: %s Or load the stream in mode upsert or overwrite", grants)
	}
	t.Hidden = fmt.Sprintf("%s (to show it: %s)", cause, grants)
	return nil
}

// findClocks gives each view or query its clock.
func (s *source) findClocks(ctx context.Context, tables ...*sqlread.Table) error {
	defer func() { s.viewTracer = nil }() // a read needs the definitions as they are then
	for _, t := range tables {
		w, err := s.newDefinitionWalk(ctx)
		if err != nil {
			return err
		}
		definitions, err := w.behind(ctx, t)
		if err != nil {
			return err
		}
		t.FindClock(definitions)
	}
	return nil
}

// behind returns the definitions that the user can see behind a view or a query.
func (w *definitionWalk) behind(ctx context.Context, t *sqlread.Table) (sqlread.Definitions, error) {
	used := []definable{{id: w.fold(t.ID)}}
	if t.Query != "" { // the user has a privilege on all that it names
		database := w.session.config.DBName
		used = slices.Concat(w.viewsIn(t.Query, database), w.routinesAmong(referencesIn(t.Query, database).calls))
	}
	return sqlread.ViewsBehind(used, func(d definable) (definition sqlread.Definition, uses []definable, err error) {
		if d.isRoutine {
			definition.Function = d.id.Name
		}
		definition.Text, uses, err = w.definition(ctx, d)
		return definition, uses, err
	})
}

func (s *source) newDefinitionWalk(ctx context.Context) (*definitionWalk, error) {
	if s.viewTracer == nil {
		tracer, err := s.newTracer(ctx)
		if err != nil {
			return nil, err
		}
		if err := tracer.loadViews(ctx); err != nil {
			return nil, err
		}
		if err := tracer.loadRoutines(ctx); err != nil {
			return nil, err
		}
		s.viewTracer = tracer
	}
	return &definitionWalk{tracer: s.viewTracer}, nil
}

// loadRoutines joins a function and a procedure of one name.
func (t *tracer) loadRoutines(ctx context.Context) error {
	const query = `SELECT routine_schema, routine_name, coalesce(dtd_identifier, ''), coalesce(routine_definition, '')
		FROM information_schema.routines WHERE routine_schema <> 'sys' AND routine_type IN ('FUNCTION', 'PROCEDURE') ORDER BY routine_type`
	t.routines = map[protocol.StreamID][]routine{}
	var id protocol.StreamID
	var found routine
	return sqlread.ForEach(ctx, t.session.Conn, query, nil, []any{&id.Namespace, &id.Name, &found.returns, &found.body}, func() {
		key := t.foldRoutine(id)
		t.routines[key] = append(t.routines[key], found)
	})
}

// A routine is a stored function or procedure. Its body is empty if the user may not see it.
type routine struct{ returns, body string }

func (t *tracer) foldRoutine(id protocol.StreamID) protocol.StreamID {
	return protocol.StreamID{Namespace: t.fold(id).Namespace, Name: strings.ToLower(id.Name)}
}

func (w *definitionWalk) viewsIn(sql, database string) (views []definable) {
	for _, m := range w.mentions(withoutText(sql), database) {
		views = append(views, definable{id: m.table})
	}
	return views
}

// routinesAmong leaves out the calls of the server's own functions.
func (w *definitionWalk) routinesAmong(calls []protocol.StreamID) (routines []definable) {
	for _, call := range calls {
		id := w.foldRoutine(call)
		if w.routines[id] != nil {
			routines = append(routines, definable{id: id, isRoutine: true})
		}
	}
	return routines
}

// definition returns the text of a view or a routine, and what that uses.
func (w *definitionWalk) definition(ctx context.Context, d definable) (text string, uses []definable, err error) {
	if d.isRoutine {
		return w.routineDefinition(ctx, d.id)
	}
	text = w.views[d.id]
	if text == "" {
		w.hide("view "+d.id.String(), "SELECT, SHOW VIEW ON "+qualifiedName(d.id))
		return "", nil, nil
	}
	found := referencesIn(text, d.id.Namespace)
	uses = w.viewsIn(text, "")
	for _, call := range found.quotedCalls {
		if !isServersOwn(call) {
			uses = append(uses, definable{id: w.foldRoutine(call), isRoutine: true})
		}
	}
	views, err := w.viewsAmong(ctx, found.relations)
	return text, append(uses, views...), err
}

// routineDefinition relies on this: a user who sees a routine's body also sees the routines that it may call.
func (w *definitionWalk) routineDefinition(ctx context.Context, id protocol.StreamID) (text string, uses []definable, err error) {
	routines := w.routines[id]
	if routines == nil || slices.ContainsFunc(routines, func(r routine) bool { return r.body == "" }) {
		grant := "SHOW_ROUTINE ON *.*"
		if w.session.mariaDB {
			grant = "SELECT ON mysql.proc"
		}
		w.hide("function "+id.String(), grant)
		return "", nil, nil
	}
	for _, r := range routines {
		text += fmt.Sprintln(id.Name, r.returns, r.body)
		found := referencesIn(r.body, id.Namespace)
		views, err := w.viewsAmong(ctx, found.relations)
		if err != nil {
			return "", nil, err
		}
		uses = slices.Concat(uses, views, w.routinesAmong(found.calls))
	}
	return text, uses, nil
}

// viewsAmong also notes the relations that the server does not list.
func (w *definitionWalk) viewsAmong(ctx context.Context, relations []protocol.StreamID) (views []definable, err error) {
	for _, id := range relations {
		id = w.fold(id)
		if isServersOwn(id) {
			continue
		}
		if _, isView := w.views[id]; isView {
			views = append(views, definable{id: id})
			continue
		}
		if w.discovered[id] != nil { // a table, which spares a query
			continue
		}
		var isView bool
		const query = "SELECT table_type = 'VIEW' FROM information_schema.tables WHERE table_schema = ? AND table_name = ?"
		err := w.session.QueryRowContext(ctx, query, id.Namespace, id.Name).Scan(&isView)
		switch {
		case errors.Is(err, sql.ErrNoRows):
			w.hide("table or view "+id.String(), "SHOW VIEW ON "+qualifiedName(id))
		case err != nil:
			return nil, err
		case isView:
			views = append(views, definable{id: id})
		}
	}
	return views, nil
}

func isServersOwn(id protocol.StreamID) bool {
	return slices.Contains([]string{"information_schema", "performance_schema", "sys"}, strings.ToLower(id.Namespace))
}

func qualifiedName(id protocol.StreamID) string {
	return backquote(id.Namespace) + "." + backquote(id.Name)
}

func (w *definitionWalk) hide(what, grant string) {
	if !slices.Contains(w.hidden, what) {
		w.hidden = append(w.hidden, what)
	}
	if !slices.Contains(w.grants, grant) {
		w.grants = append(w.grants, grant)
	}
}

// grantStatements returns the SQL that gives the session's account the privileges that it lacks.
func (w *definitionWalk) grantStatements(ctx context.Context) (string, error) {
	var account string
	if err := w.session.QueryRowContext(ctx, "SELECT CURRENT_USER()").Scan(&account); err != nil {
		return "", err
	}
	at := strings.LastIndexByte(account, '@')
	account = backquote(account[:max(at, 0)]) + "@" + backquote(account[at+1:])
	var statements []string
	for _, grant := range w.grants {
		statements = append(statements, fmt.Sprintf("GRANT %s TO %s;", grant, account))
	}
	return strings.Join(statements, " "), nil
}
