package postgres

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lighterdata/lighter/connectors/internal/dbconn"
	"github.com/lighterdata/lighter/protocol"
)

// Sizes of the pieces in which the server sends a stream of data.
const (
	copyPiece   = 8 << 10
	changePiece = 1
)

// readInBulk lets pieces of at least that size gather before they are read.
// Waking for each would cost both ends more than its rows do. A shorter read is
// the answer to a query, which nothing follows.
func readInBulk(piece int) func(*pgx.ConnConfig) {
	return func(cfg *pgx.ConnConfig) {
		// This goes below TLS, which gives one record for each read however many are waiting.
		dial := cfg.DialFunc
		cfg.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return dbconn.ReadAhead(conn, &patientReader{Reader: conn, piece: piece}), nil
		}
	}
}

type patientReader struct {
	io.Reader
	piece    int
	caughtUp bool
}

func (r *patientReader) Read(p []byte) (int, error) {
	if r.caughtUp {
		time.Sleep(time.Millisecond)
	}
	n, err := r.Reader.Read(p)
	r.caughtUp = r.piece <= n && n < min(len(p), 64<<10)
	return n, err
}

// Scan reads through COPY in its text format, which every type has, and which is
// also how logical replication sends values.
func (s *source) Scan(ctx context.Context, sql string, f func(row [][]byte) error) error {
	sql = "COPY (" + sql + ") TO STDOUT"
	if s.rawText {
		sql += " (ENCODING 'SQL_ASCII')" // a bad byte flags its row, and does not end the read
	}
	return s.withSettings(ctx, func() error {
		_, err := s.conn.PgConn().CopyTo(ctx, copyRows(func(line []byte) error { return f(s.split(line)) }), sql)
		return err
	})
}

// copyRows is written to once for each row.
type copyRows func(line []byte) error

func (f copyRows) Write(line []byte) (int, error) { return len(line), f(line) }

var copyEscapes = [256]byte{'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v', '\\': '\\'}

// split returns the values in a line of COPY, which it unescapes in place.
func (s *source) split(line []byte) [][]byte {
	line = bytes.TrimSuffix(line, []byte{'\n'})
	fields := s.fields[:0]
	escape := bytes.IndexByte(line, '\\') // the next one, or negative
	for more := true; more; {
		end := bytes.IndexByte(line, '\t')
		if more = end >= 0; !more {
			end = len(line)
		}
		field := line[:end]
		line = line[min(end+1, len(line)):]
		if 0 <= escape && escape < end {
			field, escape = unescapeCopy(field), bytes.IndexByte(line, '\\')
		} else {
			escape -= end + 1
		}
		fields = append(fields, field)
	}
	s.fields = fields
	return fields
}

func unescapeCopy(field []byte) []byte {
	if string(field) == `\N` {
		return nil
	}
	out := field[:0]
	for {
		i := bytes.IndexByte(field, '\\')
		if i < 0 || i == len(field)-1 {
			return append(out, field...)
		}
		out, field = append(append(out, field[:i]...), copyEscapes[field[i+1]]), field[i+2:]
	}
}

// classifyRead is [classify] with the hints that only a reader needs.
func classifyRead(err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return classify(err)
	}
	f := protocol.AsFailure(classify(err))
	switch e.Routine {
	case "check_enable_rls":
		f.Code = protocol.CodeRowSecurity
		f.Hint = `give the user BYPASSRLS to read every row, or set "row_security" to true to read only those that the policies show`
	case "report_untranslatable_char":
		f.Hint = "a value has a byte that means nothing in the database's encoding: correct it, or leave its column out"
	case "ExecOpenScanRelation":
		f.Kind, f.Hint = protocol.ConfigError, "run REFRESH MATERIALIZED VIEW first"
	}
	return f
}
