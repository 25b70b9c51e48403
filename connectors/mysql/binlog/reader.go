package binlog

import (
	"context"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// A Handler is told what the transactions did, in the order of their commits. What it is given is valid only during the call.
type Handler interface {
	Rows(rows *Rows) error
	// Statement is DDL, or a write that was not logged as rows.
	Statement(statement *Statement) error
	// Undone says that the transaction took back some of the rows that were given for a table.
	Undone(table Name) error
	// Gap says that the log lacks changes, which may be to any table.
	Gap(why string) error
	// Between is called outside transactions: after each, and when the server gives a sign of life. It reports whether to stop.
	Between(r *Reader) (stop bool, err error)
}

// A Reader is one read of the log.
type Reader struct {
	server  *Server
	events  *stream
	handler Handler
	options Options

	// gtids is nil unless it has all transactions so far. last is as in [Position].
	gtids mysql.GTIDSet
	last  Witness
	// Transactions counts those that have ended.
	Transactions int

	transaction
	tables   map[uint64]*Table
	rows     Rows
	prepared preparedSet
	purpose  purpose
}

// A purpose says what a reader does with XA transactions.
type purpose uint8

const (
	// follows holds each until its commit.
	follows purpose = iota
	// searches only notes where they are.
	searches
	// rereads passes one on at once, since its commit has been seen.
	rereads
)

// Options are those of [Server.Open].
type Options struct {
	// UsesGTIDs says that MySQL gives each new transaction a GTID, so that a position
	// that has none can gain them at the next file. Purged has those that are in no file.
	UsesGTIDs bool
	Purged    string
}

// Open returns a reader of the transactions from a position on. It lasts no longer than ctx.
func (s *Server) Open(ctx context.Context, from Position, options Options) (_ *Reader, err error) {
	r := &Reader{server: s, options: options, last: from.Last, tables: map[uint64]*Table{}}
	r.written, r.savepoints = map[Name]int{}, map[string]int{}
	r.prepared.byXID = map[string]*prepared{}
	if from.HasGTIDs {
		r.gtids, err = s.parseGTIDs(from.GTIDs)
		if err != nil {
			return nil, err
		}
	}
	r.events, err = s.stream(ctx, from.File, from.Offset, r.gtids)
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Close ends the connection.
func (r *Reader) Close() { r.events.close() }

// Read gives transactions to the handler until that says to stop. Unless it fails, it may be called again.
func (r *Reader) Read(ctx context.Context, handler Handler) error {
	r.handler = handler
	for {
		e, err := r.events.next()
		if err != nil {
			return err
		}
		if r.phase != outside {
			r.witness.add(e)
		}
		if err := r.take(ctx, e); err != nil {
			return err
		}
		if r.phase != outside || r.events.fileID == "" || r.events.offset < r.events.start {
			continue
		}
		stop, err := handler.Between(r)
		if stop || err != nil {
			return err
		}
	}
}

// Reached returns the file and the offset of [Reader.Position], at less cost.
func (r *Reader) Reached() Position { return Position{File: r.events.file, Offset: r.events.offset} }

// Position returns where the reader is. It is for [Handler.Between], and for after a read.
func (r *Reader) Position() Position {
	at := r.Reached()
	at.FileID, at.Last = r.events.fileID, r.last
	if r.gtids != nil {
		at.HasGTIDs, at.GTIDs = true, r.gtids.String()
	}
	return at
}

// Committed returns when the last transaction was, or zero before the first.
func (r *Reader) Committed() time.Time { return r.committed }

func (r *Reader) take(ctx context.Context, e *event) error {
	switch e.EventType {
	case replication.GTID_EVENT, replication.ANONYMOUS_GTID_EVENT, replication.GTID_TAGGED_LOG_EVENT, replication.MARIADB_GTID_EVENT:
		return r.begin(e)
	case replication.XID_EVENT:
		r.end()
	case replication.XA_PREPARE_LOG_EVENT:
		return r.prepare(ctx, e)
	case replication.QUERY_EVENT, replication.MARIADB_QUERY_COMPRESSED_EVENT, replication.EXECUTE_LOAD_QUERY_EVENT:
		return r.query(ctx, e)
	case replication.ROTATE_EVENT:
		r.last = Witness{}
	case replication.PREVIOUS_GTIDS_EVENT:
		return r.adoptGTIDs(e)
	case replication.INCIDENT_EVENT:
		r.end()
		return r.handler.Gap("the server has noted in its log that it could not log some changes")
	case replication.FORMAT_DESCRIPTION_EVENT, replication.HEARTBEAT_EVENT, replication.STOP_EVENT, replication.IGNORABLE_EVENT,
		replication.INTVAR_EVENT, replication.RAND_EVENT, replication.USER_VAR_EVENT, replication.ROWS_QUERY_EVENT,
		replication.BEGIN_LOAD_QUERY_EVENT, replication.APPEND_BLOCK_EVENT, replication.DELETE_FILE_EVENT,
		replication.TRANSACTION_CONTEXT_EVENT, replication.VIEW_CHANGE_EVENT, replication.MARIADB_ANNOTATE_ROWS_EVENT,
		replication.MARIADB_BINLOG_CHECKPOINT_EVENT, replication.MARIADB_GTID_LIST_EVENT, replication.MARIADB_START_ENCRYPTION_EVENT:
	default:
		if r.phase == preparing {
			r.prepared.hold(e)
			return nil
		}
		return r.write(e)
	}
	return nil
}

// write takes an event of rows, or the one that describes their table.
func (r *Reader) write(e *event) error {
	if e.EventType == replication.TABLE_MAP_EVENT {
		return r.describe(e.body)
	}
	format, hasRows := rowsFormats[e.EventType]
	switch {
	case !hasRows && e.Flags&replication.LOG_EVENT_IGNORABLE_F != 0:
		return nil
	case !hasRows:
		return fmt.Errorf("the binary log has an event of type %d, which this connector does not know", e.EventType)
	}
	if err := r.rows.parse(e.body, format, r.tables); err != nil || r.rows.Table == nil {
		return err
	}
	r.transaction.events++
	r.written[r.rows.Table.Name] = r.transaction.events
	r.rows.Committed = r.committed
	return r.handler.Rows(&r.rows)
}
