package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
)

// A follower reads the log from the capture's position on.
type follower struct {
	*capture
	session *logSession
	// end is where the present read stops, and reached how far the server has come.
	end, reached position

	// These describe the transaction being read.
	phase      transactionPhase
	commit     position
	xid        uint32
	commitTime time.Time
	time       []byte
	// lastCommitTime is that of the last transaction that was read whole.
	lastCommitTime time.Time

	message   rowMessage
	messageAt position
	// described is the table of the last message, if that was a description.
	described *captured
	// queued is the size of the changes in the tables' queues, and xids has their transactions.
	queued int
	xids   []uint32
	// queuedSince is the commit of the first of those changes.
	queuedSince position
	// ahead is nil until an appended table needs a large value.
	ahead *lookahead
}

// A transactionPhase says where the follower stands. A read can stop in any but the last.
type transactionPhase int

const (
	betweenTransactions transactionPhase = iota
	// transactionBegun: its BEGIN has been read, and none of its changes.
	transactionBegun
	insideTransaction
)

// Read sends the changes before its end. The slot stays open for the next read.
func (c *capture) Read(ctx context.Context, until cdc.Until[position]) error {
	if !slices.ContainsFunc(c.Tables, func(t *captured) bool { return t.Follows() || t.sweeps }) {
		c.state.LSN = max(c.state.LSN, until.End)
		return nil
	}
	f, err := c.attach(ctx)
	if err != nil {
		return err
	}
	return f.read(ctx, until.End, func() bool { return false })
}

// attach returns the follower, which it starts if there is none.
func (c *capture) attach(ctx context.Context) (*follower, error) {
	if c.follower != nil {
		return c.follower, nil
	}
	c.confirmStart()
	session, err := c.openSession(ctx)
	if err != nil {
		return nil, c.explainUnreadable(err)
	}
	c.follower = &follower{capture: c, session: session}
	return c.follower, nil
}

func (c *capture) detach() {
	if c.follower != nil {
		c.follower.session.close()
		c.follower.closeLookahead()
		c.follower = nil
	}
}

// unreadable reports whether the slot or the publication was lost after they had been checked, or for a while in the past.
func unreadable(err error) bool {
	code := sqlState(err)
	return code == "42704" || code == "55000" || code == "58P01"
}

func (c *capture) explainUnreadable(err error) error {
	if unreadable(err) {
		return c.Missing("the log can no longer be read through slot and publication %s", c.name)
	}
	return err
}

// read sends the transactions before end. It asks stops wherever it could end sooner.
func (f *follower) read(ctx context.Context, end position, stops func() bool) error {
	f.end = end
	if f.phase == transactionBegun {
		f.pass(f.commit)
	}
	if f.state.LSN < end {
		f.session.reportNow() // whose answer says how far the server has read
	}
	for f.phase == insideTransaction || f.state.LSN < end {
		if f.phase != insideTransaction && stops() {
			break
		}
		data, err := f.session.next(ctx)
		if err == nil {
			err = f.receive(ctx, data)
		}
		if err != nil {
			return f.explainUnreadable(err)
		}
	}
	err := f.flush(ctx)
	if f.ahead != nil && f.state.LSN >= end && time.Since(f.ahead.opened) > lookaheadLife {
		f.closeLookahead()
	}
	return err
}

// receive takes a message of the replication protocol.
func (f *follower) receive(ctx context.Context, data []byte) error {
	if len(data) == 0 {
		return errDamaged
	}
	if data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		return f.keepalive(ctx, data[1:])
	}
	log, err := pglogrepl.ParseXLogData(data[1:])
	if err != nil || len(log.WALData) == 0 {
		return errDamaged
	}
	described := f.described
	f.described, f.phase = nil, insideTransaction
	switch {
	case isRowMessage(log.WALData):
		f.messageAt = position(log.WALStart)
		if err := f.message.parse(log.WALData[1:]); err != nil {
			return err
		}
		if t := f.wanted(f.message.relation); t != nil {
			return f.change(ctx, t, log.WALData[0] == byte(pglogrepl.MessageTypeUpdate))
		}
		return nil
	case log.WALData[0] == byte(pglogrepl.MessageTypeType):
		f.described = described
		return nil
	}
	message, err := pglogrepl.Parse(log.WALData)
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		f.phase, f.commit, f.xid = transactionBegun, position(m.FinalLSN), m.Xid
		f.commitTime, f.time = m.CommitTime, cdc.AppendTime(nil, m.CommitTime)
		f.pass(f.commit)
	case *pglogrepl.CommitMessage:
		f.phase, f.lastCommitTime = betweenTransactions, f.commitTime
		f.state.LastCommit = max(f.state.LastCommit, f.commit)
		f.state.LSN = max(f.state.LSN, position(m.TransactionEndLSN))
		return f.committed(ctx)
	case *pglogrepl.RelationMessage:
		return f.describe(ctx, m, described)
	case *pglogrepl.TruncateMessage:
		return f.truncated(ctx, m.RelationIDs)
	}
	return err
}

// keepalive takes the server's word on how far it has read.
func (f *follower) keepalive(ctx context.Context, data []byte) error {
	message, err := pglogrepl.ParsePrimaryKeepaliveMessage(data)
	if err != nil {
		return err
	}
	reached := position(message.ServerWALEnd)
	if reached != f.reached {
		f.reached = reached
		f.StayAlive(ctx)
	}
	if f.phase == betweenTransactions {
		f.pass(reached)
	}
	return nil
}

// pass notes that no transaction is left before a position. It goes no further than the read's end, where a snapshot may be.
func (f *follower) pass(at position) { f.state.LSN = max(f.state.LSN, min(at, f.end)) }

// wanted returns the table if its changes in the present transaction are to be sent.
func (f *follower) wanted(oid uint32) *captured {
	if t := f.byOID[oid]; t != nil && (t.sweeps || t.Follows() && f.commit >= t.state.LSN) {
		return t
	}
	return nil
}

// stamp returns the marks of the next change in the present transaction.
func (f *follower) stamp() cdc.Stamp {
	return cdc.Stamp{Serial: f.NextSerial(uint64(f.commit)), Time: f.time}
}

func (f *follower) committed(ctx context.Context) error {
	if !f.CheckpointIsDue() {
		return nil
	}
	if err := f.flush(ctx); err != nil {
		return err
	}
	return f.Checkpoint()
}

func (f *follower) truncated(ctx context.Context, oids []uint32) error {
	if err := f.flush(ctx); err != nil {
		return err
	}
	for _, oid := range oids {
		if t := f.wanted(oid); t != nil {
			f.Count(ctx)
			err := t.Truncate(ctx, f.stamp())
			if err := f.StopOn(ctx, t, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// describe takes the columns that a table's next changes have. The description
// of a partition follows that of its table, which is then given as after.
func (f *follower) describe(ctx context.Context, m *pglogrepl.RelationMessage, after *captured) error {
	t := f.byOID[m.RelationID]
	if t == nil {
		if after != nil && after.family[0].partitioned() {
			f.notePartition(after, m.RelationID)
		}
		return nil
	}
	f.described = t
	if err := f.flush(ctx); err != nil {
		return err
	}
	var attributes []attribute
	for _, c := range m.Columns {
		attributes = append(attributes, attribute{name: c.Name, typeRef: typeRef{c.DataType, c.TypeModifier}})
	}
	if err := f.checkLogged(t, attributes); err != nil {
		return err
	}
	if t.layout == nil || !slices.Equal(attributes, t.layout.attributes) {
		columns, err := f.columns(ctx, attributes)
		if err != nil {
			return err
		}
		t.layout = t.newLayout(attributes, columns)
	}
	t.layout.keyed = !slices.ContainsFunc(t.KeyPlaces, func(place int) bool {
		i := slices.Index(t.layout.places, place)
		return i < 0 || m.Columns[i].Flags&1 == 0 && !t.family[0].partitioned()
	})
	return nil
}

// notePartition takes the partition of a table's next change.
func (f *follower) notePartition(t *captured, oid uint32) {
	if !slices.Contains(t.loggedPartitions, oid) {
		t.loggedPartitions = append(t.loggedPartitions, oid)
	}
	isGone := !slices.ContainsFunc(t.family, func(p *member) bool { return p.oid == oid })
	if isGone && f.wanted(t.oid) != nil && t.Follows() {
		t.state.Stale = true
	}
}
