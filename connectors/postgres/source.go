package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// Source is source-postgres.
var Source = sdk.NewSource(sdk.Info{
	Name:        "source-postgres",
	Title:       "PostgreSQL",
	Description: "Tables, views and queries of a PostgreSQL database.",
	Features:    append(slices.Clip(sqlread.Features), protocol.FeatureDigest, protocol.FeatureFollow),
}, openSource)

// SourceConfig is the config of source-postgres.
type SourceConfig struct {
	Connection
	Schemas               []string `json:"schemas,omitempty" title:"Schemas" doc:"The schemas to offer. The default is all that the user may use."`
	Replication           string   `json:"replication" title:"Replication" default:"cursor" enum:"cursor,cdc" doc:"How an incremental read finds changes: by a cursor column, or from the write-ahead log, which also shows deletes."`
	RowSecurity           bool     `json:"row_security" title:"Accept row-level security" default:"false" doc:"Read only the rows that policies show to the user. Otherwise a table whose policies apply is refused."`
	KeepDroppedPartitions bool     `json:"keep_dropped_partitions" title:"Keep dropped partitions" group:"incremental" default:"false" doc:"Under cdc, let an appended log go on when a partition is dropped or detached, though it gets no deletes for those rows."`
	TrustCursor           bool     `json:"trust_cursor" title:"Trust the cursor" group:"incremental" default:"false" doc:"Search a table of over 128 MiB only from the lookback on, in the cursor's index. A write that leaves the cursor further back is then missed."`
	sqlread.Options
	sdk.SplitOptions
}

type source struct {
	config SourceConfig
	conn   *pgx.Conn
	// localSettings start each transaction behind a pooler. They are empty if the session has the settings.
	localSettings string
	// rawText says that the database is SQL_ASCII, and so does not check its text.
	rawText bool
	// moneyScale is the digits after the point that the database gives money.
	moneyScale int
	// fields is the row that Scan reuses.
	fields [][]byte

	// discovered has the relation of each stream.
	discovered map[protocol.StreamID]*relation
	// planning says that the transaction of a plan of splits is open.
	planning bool
	// offered has the relations that were offered for change data capture.
	offered map[protocol.StreamID]*relation

	history *history
	// fence is the last one drawn, and lingering the transactions already waited for.
	fence     fence
	lingering []string
}

func openSource(ctx context.Context, config SourceConfig) (*source, error) {
	conn, err := config.dial(ctx, readInBulk(copyPiece), nameNoStatements)
	if err != nil {
		return nil, err
	}
	s := &source{config: config, conn: conn, rawText: conn.PgConn().ParameterStatus("server_encoding") == "SQL_ASCII"}
	if err := s.setUp(ctx); err != nil {
		_ = s.Close()
		return nil, classify(err)
	}
	return s, nil
}

func (s *source) Close() error { return disconnect(s.conn) }

func (s *source) Check(ctx context.Context) error {
	var missing []string
	err := s.conn.QueryRow(ctx, `SELECT ARRAY(SELECT unnest($1::text[])
		EXCEPT SELECT nspname FROM pg_catalog.pg_namespace WHERE has_schema_privilege(oid, 'USAGE'))`, s.config.Schemas).Scan(&missing)
	if len(missing) > 0 {
		return protocol.Configf("schema %q does not exist, or the user may not use it", missing[0]).WithHint(`correct "schemas", or GRANT USAGE on the schema`)
	}
	if err == nil && s.captures() {
		err = s.checkCapture(ctx)
	}
	return classify(err)
}

func (s *source) Identity(ctx context.Context) (protocol.Identity, error) {
	return s.config.identify(ctx, s.conn)
}

func (s *source) Streams(ctx context.Context) ([]sdk.Stream, error) {
	relations, err := s.relations(ctx)
	if err == nil {
		err = s.findClocks(ctx, relations)
	}
	offer := s.stream
	if err == nil && s.captures() {
		offer, s.offered, err = s.offerCapture, map[protocol.StreamID]*relation{}, s.loadFamilies(ctx, relations)
	}
	if err != nil {
		return nil, classify(err)
	}
	var streams []sdk.Stream
	s.discovered = map[protocol.StreamID]*relation{}
	for _, rel := range relations {
		s.discovered[rel.ID] = rel
		streams = append(streams, offer(rel))
	}
	return streams, nil
}

func (s *source) Query(ctx context.Context, name, sql string) (sdk.Stream, error) {
	var attributes []attribute
	t, err := sqlread.Custom(ctx, s, name, sql, func(from string) (columns []sqlread.Column, err error) {
		attributes, columns, err = s.describeResult(ctx, from)
		return columns, err
	})
	if err != nil {
		return sdk.Stream{}, err
	}
	rel := &relation{Table: *t, types: typesOf(attributes)}
	if err := s.findClock(ctx, rel); err != nil {
		return sdk.Stream{}, classify(err)
	}
	return s.stream(rel), nil
}

// ColumnsOf describes what follows FROM.
func (s *source) ColumnsOf(ctx context.Context, from string) ([]sqlread.Column, error) {
	_, columns, err := s.describeResult(ctx, from)
	return columns, err
}

func (s *source) describeResult(ctx context.Context, from string) ([]attribute, []sqlread.Column, error) {
	description, err := s.conn.PgConn().Prepare(ctx, "", "SELECT * FROM "+from, nil)
	if err != nil {
		return nil, nil, classify(err)
	}
	var attributes []attribute
	for _, f := range description.Fields {
		attributes = append(attributes, attribute{name: f.Name, typeRef: typeRef{f.DataTypeOID, f.TypeModifier}})
	}
	columns, err := s.columns(ctx, attributes)
	return attributes, columns, classify(err)
}

func (s *source) stream(rel *relation) sdk.Stream {
	stream := rel.Stream(func(ctx context.Context, req *sdk.Request, out *sdk.Emitter) error {
		r, err := sqlread.NewRead(ctx, s, &rel.Table, s.config.Options, req, out)
		if err == nil {
			r.Announce()
			err = s.read(ctx, rel, r)
		}
		return classifyRead(err)
	})
	stream.ColumnIDs = rel.columnIDs()
	stream.Digest = func(ctx context.Context, req *sdk.Request) (*protocol.Digest, error) { return rel.Digest(ctx, s, req) }
	return stream
}

func (s *source) read(ctx context.Context, rel *relation, r *sqlread.Read) error {
	preferOwnRows(rel, r)
	if r.Resumable() {
		if err := s.loadDefinition(ctx, rel, r); err != nil {
			return err
		}
	}
	if r.Resumable() && rel.oid != 0 && !r.LooksBack() {
		store, err := s.storage(ctx, rel.oid, r)
		if err != nil {
			return err
		}
		if store.versioned {
			return s.readVersions(ctx, r, store)
		}
	}
	// A table that is truncated or rewritten looks empty to an older snapshot.
	// So the first statement takes the locks, and the later ones new snapshots.
	return s.readOnly(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY; SELECT FROM "+rel.From+" LIMIT 0", func() error { return r.Run(ctx) })
}

// readOnly calls f in the transaction that begin starts.
func (s *source) readOnly(ctx context.Context, begin string, f func() error) error {
	defer func() { _, _ = s.conn.Exec(ctx, "ROLLBACK") }() // a lost connection shows in the next statement
	if err := s.begin(ctx, begin); err != nil {
		return err
	}
	return f()
}

func (s *source) Prepare(ctx context.Context, sql string) error {
	_, err := s.conn.PgConn().Prepare(ctx, "", sql, nil)
	return classify(err)
}
