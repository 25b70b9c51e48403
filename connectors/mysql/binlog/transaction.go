package binlog

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/google/uuid"
)

// A transaction is the group of events that is being read.
type transaction struct {
	phase phase
	// committed is when it was, on the server where it was made.
	committed time.Time
	// start is its offset in the file.
	start   int64
	witness Witness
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
	r.phase, r.committed = single, time.Unix(int64(e.Timestamp), 0)
	r.start, r.witness = r.events.offset-int64(e.EventSize), Witness{Offset: r.events.offset}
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
	r.phase, r.last = outside, r.witness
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
