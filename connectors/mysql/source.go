package mysql

import (
	"context"
	"database/sql/driver"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/go-sql-driver/mysql"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/internal/dbconn"
	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// Source is source-mysql.
var Source = sdk.NewSource(sdk.Info{
	Name:        "source-mysql",
	Title:       "MySQL and MariaDB",
	Description: "Tables, views and queries of a MySQL or MariaDB database.",
	Features:    append(slices.Clip(sqlread.Features), protocol.FeatureFollow),
}, openSource)

// SourceConfig is the config of source-mysql.
type SourceConfig struct {
	Connection
	Replication string `json:"replication" title:"Replication" default:"cursor" enum:"cursor,cdc" doc:"How an incremental read finds changes: by a cursor column, or from the binary log, which also shows deletes."`
	sqlread.Options
	sdk.SplitOptions
}

type source struct {
	session *session
	config  SourceConfig
	// discovered has the table of each stream.
	discovered map[protocol.StreamID]*sqlread.Table
	// offered has the tables that were offered for change data capture.
	offered map[protocol.StreamID]*relation
	// reading says that the snapshot has been taken.
	reading bool
	// swaps is what [source.countSwaps] gave just before that.
	swaps string
	// viewTracer has the definitions of the server's views and routines, once a stream has needed them.
	viewTracer *tracer
}

func openSource(ctx context.Context, config SourceConfig) (*source, error) {
	session, err := config.connect(ctx, func(cfg *mysql.Config) {
		dial := cfg.DialFunc
		cfg.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return dbconn.ReadAhead(conn, conn), nil
		}
	})
	if err != nil {
		return nil, err
	}
	s := &source{session: session, config: config}
	// A cursor may stand on a date that is not one, and must compare with it.
	if err := s.exec(ctx, "SET sql_mode = 'ALLOW_INVALID_DATES'", "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"); err != nil {
		_ = s.Close()
		return nil, classify(err)
	}
	return s, nil
}

func (s *source) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := s.session.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) Close() error { return s.session.Close() }

func (s *source) Check(ctx context.Context) error {
	if s.captures() {
		return classify(s.checkCapture(ctx))
	}
	return classify(s.session.PingContext(ctx))
}

func (s *source) Streams(ctx context.Context) ([]sdk.Stream, error) {
	relations, err := s.relations(ctx)
	if err == nil && s.captures() {
		err = s.findObstacles(ctx, relations)
	}
	var views []*sqlread.Table
	s.discovered, s.offered = map[protocol.StreamID]*sqlread.Table{}, map[protocol.StreamID]*relation{}
	for _, rel := range relations {
		s.discovered[rel.ID] = &rel.Table
		if rel.kind == "VIEW" {
			views = append(views, &rel.Table)
		}
	}
	if err == nil {
		err = s.findClocks(ctx, views...)
	}
	var streams []sdk.Stream
	for _, rel := range relations {
		stream := s.stream(&rel.Table)
		if s.captures() && rel.obstacle == "" {
			s.offered[rel.ID] = rel
			stream = cdc.Offer(stream, "binary log")
		}
		streams = append(streams, stream)
	}
	return streams, classify(err)
}

func (s *source) Query(ctx context.Context, name, sql string) (sdk.Stream, error) {
	t, err := sqlread.Custom(ctx, s, name, sql, func(from string) ([]sqlread.Column, error) { return s.ColumnsOf(ctx, from) })
	if err != nil {
		return sdk.Stream{}, err
	}
	if err := s.findClocks(ctx, t); err != nil {
		return sdk.Stream{}, classify(err)
	}
	return s.stream(t), nil
}

// ColumnsOf describes what follows FROM.
func (s *source) ColumnsOf(ctx context.Context, from string) (columns []sqlread.Column, err error) {
	types, err := sqlread.Describe(ctx, s.session.Conn, from)
	for _, t := range types {
		columns = append(columns, resultColumn(t).column())
	}
	return columns, classify(err)
}

// stream reads t in the snapshot that all streams share.
func (s *source) stream(t *sqlread.Table) sdk.Stream {
	return t.Stream(func(ctx context.Context, req *sdk.Request, out *sdk.Emitter) error {
		defer s.unlock(ctx)
		r, err := s.beginRead(ctx, t, req, out)
		if err != nil {
			return classify(err)
		}
		r.Announce()
		return classify(r.Run(ctx))
	})
}

func (s *source) Prepare(ctx context.Context, sql string) error {
	statement, err := s.session.PrepareContext(ctx, sql)
	if err == nil {
		err = statement.Close()
	}
	return classify(err)
}

// MySQL sorts whole JSON values in a buffer that by default holds only small ones.
const errOutOfSortMemory, maxSortBuffer = 1038, 1 << 30

// Scan lets a sort have more memory only once it has failed for want of it, which is before its first row.
func (s *source) Scan(ctx context.Context, sql string, f func(row [][]byte) error) error {
	for buffer := 16 << 20; ; buffer *= 4 {
		err := sqlread.ScanDriver(ctx, s.session.Conn, sql, driverText, f)
		if errorNumber(err) != errOutOfSortMemory {
			return err
		}
		if buffer > maxSortBuffer {
			return protocol.Configf("the rows are too large for the server to sort").WithHint("add an index on the cursor")
		}
		if err := s.exec(ctx, fmt.Sprintf("SET sort_buffer_size = %d", buffer)); err != nil {
			return err
		}
	}
}

// driverText undoes the driver's parsing of numbers.
func driverText(buf []byte, v driver.Value) (grown, value []byte) {
	switch v := v.(type) {
	case []byte:
		return buf, v
	case int64:
		grown = strconv.AppendInt(buf, v, 10)
	case float64:
		grown = sqlread.AppendFloat(buf, v, 64)
	default:
		grown = fmt.Append(buf, v)
	}
	return grown, grown[len(buf):]
}
