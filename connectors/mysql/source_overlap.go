package mysql

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A tracer finds the tables behind a stream.
//
// Neither server lists the tables of a statement, and EXPLAIN leaves out those that
// it has turned into constants. So for each word that could be a table of interest,
// the server is asked to prepare the statement with that word changed.
type tracer struct {
	*source
	foldsCase bool
	places    sqlread.Places
	// views has the definition of each view, which is empty if the user may not see it.
	views map[protocol.StreamID]string
	// routines is set by [tracer.loadRoutines].
	routines map[protocol.StreamID][]routine
}

func (s *source) newTracer(ctx context.Context) (*tracer, error) {
	t := &tracer{source: s, views: map[protocol.StreamID]string{}}
	return t, s.session.QueryRowContext(ctx, "SELECT @@lower_case_table_names <> 0").Scan(&t.foldsCase)
}

// Overlaps implements [sdk.Overlapper].
func (s *source) Overlaps(ctx context.Context, streams []protocol.ConfiguredStream, places []protocol.Place) ([]protocol.Overlap, error) {
	if !slices.ContainsFunc(places, func(p protocol.Place) bool { return strings.HasPrefix(p.System, systemScheme) }) {
		return nil, nil
	}
	own, err := s.session.system(ctx)
	if err != nil {
		return nil, err
	}
	t, err := s.newTracer(ctx)
	if err != nil {
		return nil, classify(err)
	}
	t.places = sqlread.PlacesIn(places, func(system string) bool { return system == own }, t.fold)
	if len(t.places) == 0 {
		return nil, nil
	}
	if err := t.loadViews(ctx); err != nil {
		return nil, classify(err)
	}
	var overlaps []protocol.Overlap
	for i := range streams {
		tables, err := t.tablesRead(ctx, &streams[i])
		if err != nil {
			return nil, err
		}
		overlaps = append(overlaps, t.places.ReadBy(streams[i].Stream.ID(), tables...)...)
	}
	return overlaps, nil
}

func (t *tracer) fold(table protocol.StreamID) protocol.StreamID {
	if !t.foldsCase {
		return table
	}
	return protocol.StreamID{Namespace: strings.ToLower(table.Namespace), Name: strings.ToLower(table.Name)}
}

func (t *tracer) loadViews(ctx context.Context) error {
	var view protocol.StreamID
	var definition string
	const query = "SELECT table_schema, table_name, coalesce(view_definition, '') FROM information_schema.views WHERE table_schema <> 'sys'"
	return sqlread.ForEach(ctx, t.session.Conn, query, nil, []any{&view.Namespace, &view.Name, &definition}, func() {
		t.views[t.fold(view)] = definition
	})
}

// tablesRead returns the places and views that a stream reads, at any depth.
func (t *tracer) tablesRead(ctx context.Context, stream *protocol.ConfiguredStream) (tables []protocol.StreamID, err error) {
	id := stream.Stream.ID()
	if sqlread.HasSQL(stream) || sqlread.HasWhere(stream) {
		tables, err = t.tablesIn(ctx, sqlread.Statement(stream, qualifiedName(id)))
		if err != nil {
			return nil, err
		}
	}
	if !sqlread.HasSQL(stream) {
		tables = append(tables, t.fold(id))
	}
	for i := 0; i < len(tables); i++ {
		definition, isView := t.views[tables[i]]
		if isView && definition == "" {
			sdk.Infof(ctx, "stream %s: without SHOW VIEW on %s, it cannot be told whether that view reads a table of the destination", id, tables[i])
		}
		// The server keeps a definition with each table's database, and with no comments.
		for _, m := range t.mentions(definition, "") {
			if !slices.Contains(tables, m.table) {
				tables = append(tables, m.table)
			}
		}
	}
	return tables, nil
}

// A mention is a word that is the name of a place or a view, though it may stand for something else.
type mention struct {
	table      protocol.StreamID
	start, end int
}

const namePattern = "(`(?:[^`\\n]|``)+`|[\\pL\\pN_$]+)"

// dottedName matches a name with the one before it, and goes on to a column's if there is one.
var dottedName = regexp.MustCompile(`(?:` + namePattern + `\s*\.\s*)?` + namePattern + `(\s*\.\s*` + namePattern + `)?`)

// mentions finds them in SQL. A name with no database before it is taken to be in database.
func (t *tracer) mentions(sql, database string) (found []mention) {
	for _, at := range dottedName.FindAllStringSubmatchIndex(sql, -1) {
		qualifier, name, column := at[2:4], at[4:6], at[6:8]
		table := protocol.StreamID{Namespace: database, Name: unquote(sql[name[0]:name[1]])}
		if qualifier[0] >= 0 {
			table.Namespace = unquote(sql[qualifier[0]:qualifier[1]])
		}
		table = t.fold(table)
		_, isView := t.views[table]
		if column[0] < 0 && (isView || t.places[table] != nil) {
			found = append(found, mention{table: table, start: name[0], end: name[1]})
		}
	}
	return found
}

// tablesIn returns the places and views that a statement names.
func (t *tracer) tablesIn(ctx context.Context, statement string) (tables []protocol.StreamID, err error) {
	byTable := map[protocol.StreamID][]mention{}
	for _, m := range t.mentions(statement, t.session.config.DBName) {
		byTable[m.table] = append(byTable[m.table], m)
	}
	if len(byTable) == 0 {
		return nil, nil
	}
	if refusal, err := t.prepareWithout(ctx, statement); refusal != 0 || err != nil {
		return nil, err // a statement that cannot be prepared reads nothing, and fails its stream
	}
	for table, mentions := range byTable {
		isTable, err := t.anyIsTable(ctx, statement, mentions)
		if err != nil {
			return nil, err
		}
		if isTable {
			tables = append(tables, table)
		}
	}
	return tables, nil
}

// The server's errors for a statement whose words were changed.
const (
	errSyntax       = 1064
	errTableDenied  = 1142
	errTableUnknown = 1146
)

// anyIsTable changes all mentions of a name at once, so that one which WITH defines stays defined.
func (t *tracer) anyIsTable(ctx context.Context, statement string, mentions []mention) (bool, error) {
	refusal, err := t.prepareWithout(ctx, statement, mentions...)
	if refusal != errSyntax || len(mentions) == 1 {
		return refusal == errTableUnknown || refusal == errTableDenied, err
	}
	for _, m := range mentions { // one of them is a keyword
		if isTable, err := t.anyIsTable(ctx, statement, []mention{m}); isTable || err != nil {
			return isTable, err
		}
	}
	return false, nil
}

// prepareWithout returns the number of the error with which the server refuses
// the statement once the mentions name something that does not exist, or 0.
func (t *tracer) prepareWithout(ctx context.Context, statement string, mentions ...mention) (refusal uint16, err error) {
	for _, m := range slices.Backward(mentions) {
		statement = statement[:m.start] + "`_lighter_no_such_table`" + statement[m.end:]
	}
	err = t.Prepare(ctx, statement)
	if err != nil && errorNumber(err) != 0 && protocol.AsFailure(err).Kind != protocol.TransientError {
		return errorNumber(err), nil
	}
	return 0, err
}
