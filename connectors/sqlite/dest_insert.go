package sqlite

import (
	"context"
	"database/sql/driver"
	"encoding/binary"
	"math"
	"strings"
	"unsafe"

	"github.com/lighterdata/lighter/connectors/internal/sqlload"
	"github.com/lighterdata/lighter/protocol/row"
)

// In a batch, each value is one of these tags. All but NULL are followed by 8
// bytes, which for text and blobs give the length of what follows them.
const (
	destNull = iota
	destInteger
	destReal
	destText
	destBlob
)

// destLoader inserts through prepared statements of many rows each.
type destLoader struct {
	*destDialect
	columns []sqlload.Column
}

func (d *destDialect) Loader(columns []sqlload.Column) sqlload.Loader { return &destLoader{d, columns} }

func (*destLoader) StartRow(b []byte) []byte { return b }
func (*destLoader) EndRow(b []byte) []byte   { return b }

func (*destLoader) Append(b []byte, _ int, v *row.Value) []byte { return destAppendValue(b, v) }

func destAppendInteger(b []byte, n int64) []byte {
	return binary.LittleEndian.AppendUint64(append(b, destInteger), uint64(n))
}

// destIntegerAt returns the first value in data, which is an integer.
func destIntegerAt(data []byte) int64 { return int64(binary.LittleEndian.Uint64(data[1:])) }

// destSkip returns what follows some values in data.
func destSkip(data []byte, values int) []byte {
	for range values {
		switch data[0] {
		case destNull:
			data = data[1:]
		case destInteger, destReal:
			data = data[9:]
		default:
			data = data[9+binary.LittleEndian.Uint64(data[1:]):]
		}
	}
	return data
}

// destNext returns the first value in data, and what follows it.
func destNext(data []byte) (driver.Value, []byte) {
	if data[0] == destNull {
		return nil, data[1:]
	}
	n, rest := binary.LittleEndian.Uint64(data[1:]), data[9:]
	switch data[0] {
	case destInteger:
		return int64(n), rest
	case destReal:
		return math.Float64frombits(n), rest
	case destBlob:
		return rest[:n], rest[n:]
	}
	return unsafe.String(unsafe.SliceData(rest), n), rest[n:] // the driver copies it before the batch is reused
}

// destParams is about how many values one statement takes.
const destParams = 512

func (l *destLoader) Insert(ctx context.Context, t *sqlload.Table, data []byte, rows int, _ bool) error {
	many := max(destParams/len(l.columns), 1)
	return l.failure(l.db.Raw(func(conn any) (err error) {
		if data, err = l.insert(ctx, conn.(driver.Conn), t, data, many, rows/many); err == nil {
			_, err = l.insert(ctx, conn.(driver.Conn), t, data, 1, rows%many)
		}
		return err
	}))
}

// insert runs a statement of some rows a number of times, and returns the rest of data.
func (l *destLoader) insert(ctx context.Context, conn driver.Conn, t *sqlload.Table, data []byte, rows, times int) ([]byte, error) {
	if times == 0 {
		return data, nil
	}
	tuple := ",(?" + strings.Repeat(",?", len(l.columns)-1) + ")"
	// OR FAIL spares SQLite a journal for each statement; a failure rolls back further than that anyway.
	statement, err := conn.Prepare("INSERT OR FAIL INTO " + destTraits.Ref(t.Name) + " (" + destTraits.List(sqlload.Names(l.columns)) + ") VALUES " + strings.Repeat(tuple, rows)[1:])
	if err != nil {
		return nil, err
	}
	defer statement.Close()
	args := make([]driver.NamedValue, rows*len(l.columns))
	uncancelled := context.WithoutCancel(ctx) // the driver would start a goroutine for each statement
	for range times {
		for i := range args {
			args[i].Ordinal = i + 1
			args[i].Value, data = destNext(data)
		}
		if _, err := statement.(driver.StmtExecContext).ExecContext(uncancelled, args); err != nil {
			return nil, err
		}
	}
	return data, ctx.Err()
}
