package postgres

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/lighterdata/lighter/protocol"
)

// An appended record must have a large value as it was at the time of its change. The table still has that value
// unless a later change has replaced it, which only a later part of the log shows.

// lookaheadLife is how long a [lookahead] is kept at least. Until it ends it takes a slot, and its memory grows.
const lookaheadLife = time.Minute

// A lookahead reads the log ahead of the follower, through a temporary copy of the slot.
type lookahead struct {
	*capture
	session *logSession
	// outside does what the source's own connection cannot inside a snapshot: have the log written out, and see the present catalog.
	outside *pgx.Conn
	opened  time.Time
	// reached is how far it has read. The copy of the slot keeps no log before that.
	reached atomic.Uint64

	// places has, for each appended table, the place of each of its logged columns, or -1.
	places map[uint32][]int
	// truncated has the position at which each table was last emptied.
	truncated map[uint32]position
	message   rowMessage
	*replacements
}

// openLookahead starts one at the transaction that commits at a position.
func (c *capture) openLookahead(ctx context.Context, from position) (*lookahead, error) {
	l := &lookahead{capture: c, opened: time.Now(), places: map[uint32][]int{}, truncated: map[uint32]position{}, replacements: newReplacements()}
	l.reached.Store(uint64(from))
	conn, err := c.replicate(ctx)
	if err != nil {
		return nil, explainNoLookahead(err)
	}
	name := c.temporaryName(conn)
	err = conn.Exec(ctx, "SELECT pg_catalog.pg_copy_logical_replication_slot('"+c.name+"', '"+name+"', true)").Close()
	if err != nil {
		return nil, errors.Join(explainNoLookahead(err), conn.Close(ctx))
	}
	l.session, err = c.startSession(ctx, conn, name, from, &l.reached)
	if err != nil {
		return nil, err
	}
	l.session.silenceLimit = silenceLimit
	l.outside, err = c.config.connect(ctx)
	if err != nil {
		l.session.close()
		return nil, err
	}
	return l, nil
}

func explainNoLookahead(err error) error {
	const noSlot, noSender = "53400", "53300"
	if code := sqlState(err); code != noSlot && code != noSender {
		return err
	}
	return protocol.CodeCDCNotSetUp.Refusef("the log has left out large values, and appending them needs a second replication slot and connection: %v", classify(err)).
		WithHint("raise max_replication_slots or max_wal_senders and restart the server. The stream then goes on from where it stopped")
}

func (l *lookahead) close() {
	l.session.close()
	_ = l.outside.Close(context.Background())
}

// declarationSQL gives the version of each column of the table that has name $1, if that is still table $2 and has had $3 columns.
const declarationSQL = `SELECT a.attname::text, a.xmin::text FROM pg_catalog.pg_class c JOIN pg_catalog.pg_attribute a ON attrelid = c.oid
	WHERE c.oid = to_regclass($1) AND c.oid = $2 AND relnatts = $3 AND attnum > 0 AND NOT attisdropped`

// checkUnaltered fails if the table's columns are no longer as they were inspected. The log ahead
// could then not be matched with them, and the table might have another value under a column's name.
func (l *lookahead) checkUnaltered(ctx context.Context, t *captured) error {
	var name, version string
	unaltered := 0
	rows, _ := l.outside.Query(ctx, declarationSQL, t.From, t.oid, t.family[0].lastNumber) // ForEachRow reports it
	_, err := pgx.ForEachRow(rows, []any{&name, &version}, func() error {
		if t.definitions[name].version == version {
			unaltered++
		}
		return nil
	})
	if err == nil && unaltered != len(t.definitions) {
		return &protocol.Failure{Kind: protocol.TransientError, Message: "the table was altered while its changes were being read"}
	}
	return err
}

// read notes the changes of all transactions before end.
func (l *lookahead) read(ctx context.Context, end position) error {
	l.session.reportNow() // whose answer says how far the server has read
	for position(l.reached.Load()) < end {
		data, err := l.session.next(ctx)
		if err != nil {
			return err
		}
		if err := l.receive(data); err != nil {
			return err
		}
		l.StayAlive(ctx)
	}
	return nil
}

// receive takes a message of the replication protocol.
func (l *lookahead) receive(data []byte) error {
	if len(data) == 0 {
		return errDamaged
	}
	if data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		l.pass(keepalive.ServerWALEnd)
		return err
	}
	log, err := pglogrepl.ParseXLogData(data[1:])
	if err != nil || len(log.WALData) == 0 {
		return errDamaged
	}
	if isRowMessage(log.WALData) {
		if err := l.message.parse(log.WALData[1:]); err != nil {
			return err
		}
		return l.change(position(log.WALStart))
	}
	message, err := pglogrepl.Parse(log.WALData)
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		l.pass(m.FinalLSN)
	case *pglogrepl.CommitMessage:
		l.pass(m.TransactionEndLSN)
	case *pglogrepl.RelationMessage:
		l.describe(m)
	case *pglogrepl.TruncateMessage:
		for _, oid := range m.RelationIDs {
			l.truncated[oid] = position(log.WALStart)
		}
	}
	return err
}

// pass notes that no transaction is left before a position.
func (l *lookahead) pass(at pglogrepl.LSN) { l.reached.Store(max(l.reached.Load(), uint64(at))) }

// describe takes the columns that a table's next changes have.
func (l *lookahead) describe(m *pglogrepl.RelationMessage) {
	t := l.byOID[m.RelationID]
	if t == nil || t.Request.Dedup {
		return
	}
	var names []string
	for _, c := range m.Columns {
		names = append(names, c.Name)
	}
	var places []int
	for _, c := range t.identify(names) {
		places = append(places, t.PlaceOf(c.Present))
	}
	l.places[t.oid] = places
}

// change notes which values the present message replaces, and which it leaves out.
func (l *lookahead) change(at position) error {
	m := &l.message
	t, places := l.byOID[m.relation], l.places[m.relation]
	if t == nil || places == nil {
		return nil
	}
	if m.hasOld && len(m.old.values) != len(places) || m.hasNew && len(m.new.values) != len(places) {
		return errDamaged
	}
	before, after := l.rowIDs(t, places)
	if before != after {
		l.replaceRow(t, before, at)
		l.replaceRow(t, after, at)
	}
	if !m.hasNew {
		return nil
	}
	for i, place := range places {
		if slices.Contains(m.new.unchanged, i) {
			l.watch(valueID{after, place})
		} else {
			l.replace(valueID{after, place}, at)
		}
	}
	return nil
}

// rowIDs returns the row of the present message as it was, and as it is. They differ if it is deleted or gets another key.
func (l *lookahead) rowIDs(t *captured, places []int) (before, after rowID) {
	m := &l.message
	row := make([][]byte, len(t.Columns))
	fill := func(from *tuple) rowID {
		for i, place := range places {
			if place >= 0 && from.values[i] != nil { // a large key that did not change is only in the old row
				row[place] = from.values[i]
			}
		}
		return l.rowID(t, row)
	}
	if m.hasOld {
		before = fill(&m.old)
	}
	if m.hasNew {
		after = fill(&m.new)
	}
	if !m.hasOld {
		before = after
	}
	return before, after
}

func (l *lookahead) replaceRow(t *captured, row rowID, at position) {
	for place := range t.Columns {
		l.replace(valueID{row, place}, at)
	}
}
