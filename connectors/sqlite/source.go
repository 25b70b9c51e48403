package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// Source is source-sqlite.
var Source = sdk.NewSource(sdk.Info{
	Name:        "source-sqlite",
	Title:       "SQLite",
	Description: "Tables, views and queries of a SQLite file.",
	Features:    sqlread.Features,
}, openSource)

// SourceConfig is the config of source-sqlite.
type SourceConfig struct {
	Connection
	sqlread.Options
}

type source struct {
	config   SourceConfig
	session  *session
	standIns standIns
}

func openSource(ctx context.Context, config SourceConfig) (*source, error) {
	if _, err := os.Stat(config.Path); errors.Is(err, fs.ErrNotExist) {
		return nil, protocol.Configf("%s does not exist", config.Path).WithHint(`check "path"`)
	}
	s := &source{config: config}
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	var err error
	s.standIns.names, err = ownCollations(ctx, s.session)
	if err == nil && len(s.standIns.names) == 0 {
		return s, nil
	}
	if err := errors.Join(err, s.Close()); err != nil {
		return nil, config.classify(err)
	}
	return s, s.connect(ctx) // a connection gets its collations when it opens
}

func (s *source) connect(ctx context.Context) error {
	withStandIns, err := s.standIns.driver()
	if err == nil {
		s.session, err = s.config.connectWith(ctx, withStandIns, "ro", "query_only(1)")
	}
	return err
}

func (s *source) Close() error { return s.session.Close() }

// Check has nothing to add to opening, which reads the schema.
func (s *source) Check(context.Context) error { return nil }

func (s *source) Identity(context.Context) (protocol.Identity, error) { return s.config.identify() }

// backquote quotes a name in the one way that SQLite never takes for a string.
func backquote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

const tablesSQL = `SELECT l.name, l.type = 'view', s.sql FROM pragma_table_list l JOIN sqlite_schema s ON s.name = l.name AND s.type IN ('table', 'view')
	WHERE l.schema = 'main' AND l.type <> 'shadow' AND l.name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY l.name`

func (s *source) Streams(ctx context.Context) ([]sdk.Stream, error) {
	var tables []*sqlread.Table
	var name, definition string
	var isView bool
	definitions := map[string]string{}
	err := sqlread.ForEach(ctx, s.session.Conn, tablesSQL, nil, []any{&name, &isView, &definition}, func() {
		t := &sqlread.Table{ID: protocol.StreamID{Name: name}, From: backquote(name)}
		definitions[name] = definition
		if isView {
			t.View = definition
		} else {
			t.Created = fmt.Sprintf("%x", xxhash.Sum64String(definition))
		}
		if !sqlread.Bookkeeping(name) {
			tables = append(tables, t)
		}
	})
	if err != nil {
		return nil, s.config.classify(err)
	}
	var streams []sdk.Stream
	for _, t := range tables {
		name := t.ID.Name
		isOld := isOldFullText(definitions[name])
		isOnlyAnIndex := isOld && definitions[name+"_content"] == ""
		switch {
		case isOnlyAnIndex, isFullTextPart(name, definitions):
			continue
		case isOld:
			err = s.config.classify(s.describeOldFullText(ctx, t))
		case t.View != "":
			t.Columns, err = s.ColumnsOf(ctx, t.From)
			if err == nil {
				err = s.config.classify(s.loadViews(ctx, t))
			}
		default:
			err = s.config.classify(s.describeTable(ctx, t, definitions[name]))
		}
		// A view of a table that is gone has no columns, and fails only when it is read.
		if err != nil && protocol.AsFailure(err).Kind != protocol.ConfigError {
			return nil, err
		}
		streams = append(streams, s.stream(t, t.View == "" && err == nil))
	}
	return streams, nil
}

func (s *source) describeTable(ctx context.Context, t *sqlread.Table, definition string) error {
	isFullText := fullTextVersion(definition) != ""
	var name, declared string
	var notNull bool
	var place int
	key := map[int]string{}
	err := sqlread.ForEach(ctx, s.session.Conn, `SELECT name, type, "notnull", pk FROM pragma_table_xinfo(?) WHERE hidden <> 1`,
		[]any{t.ID.Name}, []any{&name, &declared, &notNull, &place}, func() {
			if isFullText {
				declared = "TEXT"
			}
			c := declaredColumn(name, declared)
			c.Nullable, key[place] = !notNull, name
			t.Columns = append(t.Columns, c)
		})
	if err != nil {
		return err
	}
	hasStandIn, err := s.compareByBytes(ctx, t.From, t.Columns)
	if hasStandIn && destNoRowID.MatchString(definition) { // any other index leads to its rows through its key
		var index string
		err = s.session.QueryRowContext(ctx, `SELECT name FROM pragma_index_list(?) WHERE origin = 'pk'`, t.ID.Name).Scan(&index)
		t.From += " INDEXED BY " + backquote(index)
	}
	if t.Column(sqlload.MetaColumn) != nil {
		for i := range t.Columns {
			restoreRounded(&t.Columns[i])
		}
	}
	for place := 1; key[place] != ""; place++ {
		t.Key = append(t.Key, key[place])
	}
	if err != nil || len(t.Key) != 1 {
		return err
	}
	// A key that needs no index is the rowid, which always holds an integer.
	var rowid bool
	err = s.session.QueryRowContext(ctx, `SELECT count(*) = 0 FROM pragma_index_list(?) WHERE origin = 'pk'`, t.ID.Name).Scan(&rowid)
	if c := t.Column(t.Key[0]); rowid {
		c.Nullable, c.NotNull = false, true
	}
	return err
}

// ColumnsOf describes what follows FROM.
func (s *source) ColumnsOf(ctx context.Context, from string) (columns []sqlread.Column, err error) {
	types, err := sqlread.Describe(ctx, s.session.Conn, from)
	for _, t := range types {
		columns = append(columns, declaredColumn(t.Name(), t.DatabaseTypeName()))
	}
	if err == nil {
		_, err = s.compareByBytes(ctx, from, columns)
	}
	return columns, s.config.classify(err)
}

func (s *source) Query(ctx context.Context, name, sql string) (sdk.Stream, error) {
	t, err := sqlread.Custom(ctx, s, name, sql, func(from string) ([]sqlread.Column, error) { return s.ColumnsOf(ctx, from) })
	if err != nil {
		return sdk.Stream{}, err
	}
	if err := s.loadViews(ctx, t); err != nil {
		return sdk.Stream{}, s.config.classify(err)
	}
	return s.stream(t, false), nil
}

// stream reads t in a transaction of its own, since outside WAL mode a reader holds up writers.
func (s *source) stream(t *sqlread.Table, countable bool) sdk.Stream {
	return t.Stream(func(ctx context.Context, req *sdk.Request, out *sdk.Emitter) (err error) {
		defer func() { err = s.config.classify(err) }()
		if _, err := s.session.ExecContext(ctx, "BEGIN"); err != nil {
			return err
		}
		defer func() { _, _ = s.session.ExecContext(ctx, "ROLLBACK") }() // there is nothing to undo
		if countable && sqlread.ReadsAll(req) {
			if err := s.session.QueryRowContext(ctx, "SELECT count(*) FROM "+t.From).Scan(&t.Rows); err != nil {
				return err
			}
		}
		r, err := sqlread.NewRead(ctx, s, t, s.config.Options, req, out)
		if err != nil {
			return err
		}
		if r.Resumable() && (t.View != "" || t.Query != "") {
			if err := s.loadViews(ctx, t); err != nil {
				return err
			}
		}
		r.Announce()
		return r.Run(ctx)
	})
}

// quotedOrComment matches the parts of a statement in which a semicolon does not end it.
var quotedOrComment = regexp.MustCompile("'[^']*'|\"[^\"]*\"|`[^`]*`|\\[[^\\]]*\\]|--.*|/\\*(?s:.*?)\\*/")

func (s *source) Prepare(ctx context.Context, sql string) error {
	// The driver would run every statement. Within a parameter such as $a('), a quote is no quote.
	if strings.ContainsAny(quotedOrComment.ReplaceAllString(sql, " "), ";$@:#?") {
		return protocol.Configf("it has a second statement or a parameter")
	}
	_, err := s.session.ExecContext(ctx, "EXPLAIN "+sql)
	return s.config.classify(err)
}

func (s *source) Scan(ctx context.Context, sql string, f func(row [][]byte) error) error {
	if len(s.standIns.names) == 0 {
		return sqlread.ScanDriver(ctx, s.session.Conn, sql, appendTagged, f)
	}
	err := sqlread.ScanDriver(ctx, s.session.Conn, sql, appendTagged, func(row [][]byte) error {
		if err := s.standIns.checkUnused(); err != nil {
			return err
		}
		return f(row)
	})
	return cmp.Or(s.standIns.checkUnused(), err)
}
