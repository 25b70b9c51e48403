package postgres

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/protocol"
)

// A follower reads the log from the capture's position on.
type follower struct {
	*capture
	until cdc.Until[position]

	// These describe the transaction being read. commit is 0 between two.
	commit position
	xid    uint32
	time   []byte

	message rowMessage
	// described is the table of the last message, if that was a description.
	described *captured
	// queued is the size of the changes in the tables' queues, and xids has their transactions.
	queued  int
	xids    []uint32
	reached pglogrepl.LSN
}

// Read sends the changes before its end, and lets the slot advance to what is confirmed.
func (c *capture) Read(ctx context.Context, until cdc.Until[position]) error {
	if slices.ContainsFunc(c.Tables, func(t *captured) bool { return t.Follows() || t.sweeps }) {
		f := &follower{capture: c, until: until}
		switch err := f.run(ctx); {
		case unreadable(err):
			return c.Missing("the log can no longer be read through slot and publication %s", c.name)
		case err != nil:
			return err
		}
	}
	c.state.LSN = max(c.state.LSN, until.End)
	return nil
}

// unreadable reports whether the slot or the publication was lost after they had been checked, or for a while in the past.
func unreadable(err error) bool {
	code := sqlState(err)
	return code == "42704" || code == "55000" || code == "58P01"
}

func (f *follower) run(ctx context.Context) error {
	if _, err := f.awaitSlot(ctx, f.name); err != nil { // an earlier round may only just have let go
		return err
	}
	conn, err := f.replicate(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	err = pglogrepl.StartReplication(ctx, conn, f.name, pglogrepl.LSN(f.state.LSN), pglogrepl.StartReplicationOptions{
		Mode: pglogrepl.LogicalReplication, PluginArgs: []string{"proto_version '1'", "publication_names '" + f.name + "'"},
	})
	if err != nil {
		return err
	}
	f.confirm()
	reporting, stop := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	reporter.Go(func() { f.report(reporting, conn) })
	defer reporter.Wait()
	defer func() { _ = conn.Conn().SetWriteDeadline(time.Now().Add(time.Second)) }()
	defer stop()
	// Watching the context once is cheaper than with each message.
	defer context.AfterFunc(ctx, func() { _ = conn.Conn().SetDeadline(time.Now()) })()
	for done := false; !done; {
		message, err := conn.ReceiveMessage(context.Background())
		if err != nil {
			return err
		}
		switch m := message.(type) {
		case *pgproto3.CopyData:
			done, err = f.receive(ctx, m.Data)
		case *pgproto3.ErrorResponse:
			err = pgconn.ErrorResponseToPgError(m)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			err = &protocol.Failure{Kind: protocol.TransientError, Message: "the server stopped sending changes, as it does when it shuts down"}
		}
		if err != nil {
			return err
		}
	}
	if err := f.flush(ctx); err != nil {
		return err
	}
	f.confirm() // a table may have stopped that the slot no longer waits for
	// A short read may be over before the server has heard the first report.
	_, err = cdc.Poll(ctx, slotPatience, func() (bool, error) {
		slot, err := f.slot(ctx, f.name)
		return uint64(slot.confirmed) >= f.confirmed.Load(), err
	})
	return err
}

// report tells the server what is confirmed, and asks how far it has read. It
// goes on while the destination holds the reader up.
func (f *follower) report(ctx context.Context, conn *pgconn.PgConn) {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		status := pglogrepl.StandbyStatusUpdate{WALWritePosition: pglogrepl.LSN(f.confirmed.Load()), ReplyRequested: true}
		if pglogrepl.SendStandbyStatusUpdate(ctx, conn, status) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// receive takes a message of the replication protocol, and reports whether the end has been reached.
func (f *follower) receive(ctx context.Context, data []byte) (done bool, err error) {
	if len(data) == 0 {
		return false, errDamaged
	}
	if data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if keepalive.ServerWALEnd != f.reached {
			f.reached = keepalive.ServerWALEnd
			f.StayAlive(ctx)
		}
		return f.commit == 0 && f.stopsAt(position(f.reached)), err
	}
	log, err := pglogrepl.ParseXLogData(data[1:])
	if err != nil || len(log.WALData) == 0 {
		return false, errDamaged
	}
	described := f.described
	f.described = nil
	switch pglogrepl.MessageType(log.WALData[0]) {
	case pglogrepl.MessageTypeInsert, pglogrepl.MessageTypeUpdate, pglogrepl.MessageTypeDelete:
		if err := f.message.parse(log.WALData[1:]); err != nil {
			return false, err
		}
		if t := f.wanted(f.message.relation); t != nil {
			return false, f.change(ctx, t, log.WALData[0] == byte(pglogrepl.MessageTypeUpdate))
		}
		return false, nil
	case pglogrepl.MessageTypeType:
		f.described = described
		return false, nil
	default:
	}
	message, err := pglogrepl.Parse(log.WALData)
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		f.commit, f.xid, f.time = position(m.FinalLSN), m.Xid, cdc.AppendTime(nil, m.CommitTime)
		return f.stopsAt(f.commit), nil
	case *pglogrepl.CommitMessage:
		f.state.LastCommit = max(f.state.LastCommit, f.commit)
		f.commit, f.state.LSN = 0, position(m.TransactionEndLSN)
		return f.stopsAt(f.state.LSN), f.committed(ctx)
	case *pglogrepl.RelationMessage:
		return false, f.describe(ctx, m, described)
	case *pglogrepl.TruncateMessage:
		return false, f.truncated(ctx, m.RelationIDs)
	}
	return false, err
}

// wanted returns the table if its changes in the present transaction are to be sent.
func (f *follower) wanted(oid uint32) *captured {
	if t := f.byOID[oid]; t != nil && (t.sweeps || t.Follows() && f.commit >= t.state.LSN) {
		return t
	}
	return nil
}

func (f *follower) stopsAt(at position) bool { return at >= f.until.End && f.until.Stops() }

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
		if after != nil && after.family[0].partitioned() && f.wanted(after.oid) != nil && after.Follows() &&
			!slices.ContainsFunc(after.family, func(p *member) bool { return p.oid == m.RelationID }) {
			after.state.Stale = true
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
