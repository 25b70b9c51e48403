package binlog

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/google/uuid"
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

// A transaction is the group of events that is being read.
type transaction struct {
	phase phase
	// committed is when it was, on the server where it was made.
	committed time.Time
	first     Witness
	// count adds its GTID to those of the reader.
	count func(gtids mysql.GTIDSet) mysql.GTIDSet
	// written has the number of each table's last event of rows, and savepoints the number of events before each.
	events     int
	written    map[Name]int
	savepoints map[string]int
}

type phase uint8

const (
	outside phase = iota
	// single ends with its first statement, unless that is BEGIN.
	single
	// open ends with a commit.
	open
	// preparing is the first half of an XA transaction, whose events are held until its commit.
	preparing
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

// maxTables is how many descriptions of tables are kept from one transaction to the next.
const maxTables = 4096

func (r *Reader) begin(e *event) error {
	if r.phase != outside { // the server stopped while it wrote the last one
		if err := r.undo(0); err != nil {
			return err
		}
	}
	if len(r.tables) > maxTables {
		clear(r.tables)
	}
	clear(r.written)
	clear(r.savepoints)
	r.phase, r.first, r.committed = single, r.events.witness(), time.Unix(int64(e.Timestamp), 0)
	if r.server.MariaDB {
		return r.beginMariaDB(e)
	}
	return r.beginMySQL(e)
}

func (r *Reader) beginMySQL(e *event) (err error) {
	const shortest = 25
	var id replication.GtidTaggedLogEvent
	switch {
	case len(e.body) < shortest:
		return ErrDamaged
	case e.EventType == replication.GTID_TAGGED_LOG_EVENT:
		err = id.Decode(e.body)
	default:
		err = id.GTIDEvent.Decode(e.body)
	}
	if err != nil {
		return err
	}
	if id.OriginalCommitTimestamp != 0 {
		r.committed = id.OriginalCommitTime()
	}
	origin, err := uuid.FromBytes(id.SID)
	tag, number := id.Tag, id.GNO
	r.count = func(gtids mysql.GTIDSet) mysql.GTIDSet {
		if number == 0 { // it has no GTID, so no set of them says what has been read
			return nil
		}
		gtids.(*mysql.MysqlGTIDSet).AddGTIDWithTag(origin, tag, number)
		return gtids
	}
	return err
}

func (r *Reader) beginMariaDB(e *event) error {
	const preparesXA = 64
	c := cursor{data: e.body}
	id := mysql.MariadbGTID{ServerID: e.ServerID}
	id.SequenceNumber = c.number(8)
	id.DomainID = uint32(c.number(4))
	switch flags := c.number(1); {
	case flags&preparesXA != 0:
		r.beginPreparing()
	case flags&replication.BINLOG_MARIADB_FL_STANDALONE == 0:
		r.phase = open
	}
	r.count = func(gtids mysql.GTIDSet) mysql.GTIDSet {
		gtids.(*mysql.MariadbGTIDSet).Sets[id.DomainID] = &id
		return gtids
	}
	return c.err()
}

func (r *Reader) end() {
	if r.phase == outside {
		return
	}
	r.phase, r.last = outside, r.first
	r.Transactions++
	if r.gtids != nil {
		r.gtids = r.count(r.gtids)
	}
}

// adoptGTIDs takes those that came before the file, once GTIDs have been turned on.
func (r *Reader) adoptGTIDs(e *event) (err error) {
	if r.gtids != nil || !r.options.UsesGTIDs {
		return nil
	}
	var previous replication.PreviousGTIDsEvent
	if err := previous.Decode(e.body); err != nil {
		return err
	}
	r.gtids, err = r.server.parseGTIDs(previous.GTIDSets)
	if err != nil || r.options.Purged == "" {
		return err
	}
	return r.gtids.Update(r.options.Purged)
}

// query takes a statement. Those that steer a transaction are written by the server, always alike.
func (r *Reader) query(ctx context.Context, e *event) error {
	statement, err := parseStatement(e)
	if err != nil {
		return err
	}
	has := func(prefix string) bool { return bytes.HasPrefix(statement.SQL, []byte(prefix)) }
	after := func(prefix string) string { return string(statement.SQL[len(prefix):]) }
	switch {
	case string(statement.SQL) == "BEGIN":
		r.phase = open
	case string(statement.SQL) == "COMMIT":
		r.end()
	case string(statement.SQL) == "ROLLBACK":
		defer r.end()
		return r.undo(0)
	case has("XA START "):
		r.beginPreparing()
	case has("XA END "):
		r.prepared.name(after("XA END "))
	case has("XA COMMIT "):
		defer r.end()
		return r.commitPrepared(ctx, after("XA COMMIT "))
	case has("XA ROLLBACK "):
		r.prepared.take(after("XA ROLLBACK "))
		r.end()
	case r.phase == preparing:
		r.prepared.hold(e)
	case has("SAVEPOINT "):
		r.savepoints[savepointName(after("SAVEPOINT "))] = r.transaction.events
	case has("ROLLBACK TO "):
		return r.undo(r.savepoints[savepointName(after("ROLLBACK TO "))])
	default:
		if r.phase == single {
			defer r.end()
		}
		statement.Committed = r.committed
		return r.handler.Statement(&statement)
	}
	return nil
}

func savepointName(quoted string) string { return strings.ToLower(strings.Trim(quoted, "`\"")) }

// undo reports the tables that were written after so many events. The server logs a rollback,
// in place of dropping its rows, if the transaction has also written to a table that cannot be rolled back.
func (r *Reader) undo(kept int) error {
	for table, last := range r.written {
		if last <= kept {
			continue
		}
		if err := r.handler.Undone(table); err != nil {
			return err
		}
	}
	return nil
}
