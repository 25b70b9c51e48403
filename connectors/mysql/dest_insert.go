package mysql

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// A destSyntax spells rows, each on a line of its own.
type destSyntax struct {
	start, separator, end, null string
	quote, hexQuote             string
}

var (
	destInfileSyntax = destSyntax{separator: "\t", end: "\n", null: `\N`}
	destValuesSyntax = destSyntax{start: "(", separator: ",", end: "),\n", null: "NULL", quote: "'", hexQuote: "x'"}
	destEscapes      = [256]byte{0: '0', '\\': '\\', '\'': '\'', '\n': 'n', '\r': 'r', '\t': 't'}
)

// destLoader uses LOAD DATA LOCAL, or INSERT where the server has that turned off, as MySQL does by default.
type destLoader struct {
	*destDialect
	destSyntax
	columns []sqlload.Column
}

func (d *destDialect) Loader(columns []sqlload.Column) sqlload.Loader {
	if d.infile {
		return &destLoader{d, destInfileSyntax, columns}
	}
	return &destLoader{d, destValuesSyntax, columns}
}

func (l *destLoader) StartRow(b []byte) []byte { return append(b, l.start...) }
func (l *destLoader) EndRow(b []byte) []byte   { return append(b[:len(b)-1], l.end...) }

func (l *destLoader) Append(b []byte, _ int, v *row.Value) []byte {
	switch v.Kind {
	case row.Null:
		b = append(b, l.null...)
	case row.Integer, row.Boolean:
		b = strconv.AppendInt(b, v.Int, 10)
	case row.Binary:
		b = append(b, l.hexQuote...)
		b = hex.AppendEncode(b, v.Text)
		b = append(b, l.quote...)
	case row.String, row.JSON:
		b = append(b, l.quote...)
		b = sqlload.AppendEscaped(b, v.Text, &destEscapes)
		b = append(b, l.quote...)
	default:
		b = append(b, l.quote...)
		b = v.AppendText(b)
		b = append(b, l.quote...)
	}
	return append(b, l.separator...)
}

func (l *destLoader) Insert(ctx context.Context, t *sqlload.Table, data []byte, rows int, _ bool) error {
	if l.infile {
		return l.loadData(ctx, t, data, rows)
	}
	return l.runOnRows(ctx, l.insertInto(t), data, "", destInsertBytes)
}

// destInsertBytes is how many bytes of rows go into one INSERT.
const destInsertBytes = 256 << 10

func (l *destLoader) insertInto(t *sqlload.Table) string {
	return "INSERT INTO " + l.tr.Ref(t.Name) + " (" + l.tr.List(sqlload.Names(l.columns)) + ") VALUES "
}

// runOnRows runs statements that have rows between head and tail: up to size bytes of them, or one that is larger.
func (l *destLoader) runOnRows(ctx context.Context, head string, data []byte, tail string, size int) error {
	for len(data) > 0 {
		n := bytes.LastIndexByte(data[:min(len(data), l.maxPacket/2, size)], '\n') + 1
		if n == 0 {
			n = bytes.IndexByte(data, '\n') + 1
		}
		isTooLong := len(head)+n+len(tail) >= l.maxPacket
		if isTooLong && l.infile {
			return sqlload.ErrLongRow
		}
		if isTooLong {
			return protocol.Configf("a row of %d bytes is more than the server takes in one statement", n).
				WithHint("raise the server's max_allowed_packet, or turn on its local_infile")
		}
		if err := l.run(ctx, head+string(data[:n-len(",\n")])+tail); err != nil {
			return err
		}
		data = data[n:]
	}
	return nil
}

// loadData checks the outcome itself, since LOAD DATA LOCAL turns errors into warnings.
func (l *destLoader) loadData(ctx context.Context, t *sqlload.Table, data []byte, rows int) error {
	var targets, assignments []string
	for i, c := range l.columns {
		target := l.tr.Quote(c.Name)
		if c.Type.Kind == protocol.KindBinary {
			assignments, target = append(assignments, fmt.Sprintf("%s = UNHEX(@v%d)", target, i)), fmt.Sprintf("@v%d", i)
		}
		targets = append(targets, target)
	}
	reader := rand.Text()
	mysql.RegisterReaderHandler(reader, func() io.Reader { return bytes.NewReader(data) })
	defer mysql.DeregisterReaderHandler(reader)
	sql := fmt.Sprintf("LOAD DATA LOCAL INFILE 'Reader::%s' INTO TABLE %s CHARACTER SET utf8mb4 (%s)", reader, l.tr.Ref(t.Name), strings.Join(targets, ", "))
	if assignments != nil {
		sql += " SET " + strings.Join(assignments, ", ")
	}
	loaded, err := l.Exec(ctx, sql)
	if err != nil {
		return err
	}
	warnings, err := l.Query(ctx, "SHOW WARNINGS LIMIT 1")
	switch {
	case err != nil:
		return err
	case len(warnings) > 0 && warnings[0][1] == "1301":
		return protocol.Configf("a binary value is larger than the server takes").WithHint("raise the server's max_allowed_packet")
	case len(warnings) > 0 && warnings[0][1] != "1062": // its text quotes the value
		return protocol.Configf("the server would have changed or skipped a row (warning %s)", warnings[0][1]).
			WithHint("check the types and the constraints of the table's columns")
	case loaded != int64(rows):
		return &protocol.Failure{Kind: protocol.ConfigError, Err: sqlload.ErrKey}
	}
	return nil
}
