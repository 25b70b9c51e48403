package postgres

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/lighterdata/lighter/protocol"
)

// A logSession is a replication connection on which the server sends the slot's changes.
type logSession struct {
	conn *pgconn.PgConn
	// hurry has the next report sent at once.
	hurry chan struct{}
	// silenceLimit, unless it is 0, is how long the server may leave all reports unanswered.
	silenceLimit time.Duration
	close        func()
}

// openSession starts the slot's changes at the capture's position. The session keeps telling the server what is confirmed.
func (c *capture) openSession(ctx context.Context) (*logSession, error) {
	if _, err := c.awaitSlot(ctx, c.name); err != nil { // an earlier session may only just have let go
		return nil, err
	}
	conn, err := c.replicate(ctx)
	if err != nil {
		return nil, err
	}
	return c.startSession(ctx, conn, c.name, c.state.LSN, &c.confirmed)
}

// startSession has a replication connection send a slot's changes from a position on. It closes the connection if that fails.
func (c *capture) startSession(ctx context.Context, conn *pgconn.PgConn, slot string, from position, confirmed *atomic.Uint64) (*logSession, error) {
	err := pglogrepl.StartReplication(ctx, conn, slot, pglogrepl.LSN(from), pglogrepl.StartReplicationOptions{
		Mode: pglogrepl.LogicalReplication, PluginArgs: []string{"proto_version '1'", "publication_names '" + c.name + "'"},
	})
	if err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	s := &logSession{conn: conn, hurry: make(chan struct{}, 1)}
	reporting, stopReporting := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	reporter.Go(func() { s.report(reporting, confirmed) })
	// Watching the context once is cheaper than with each message.
	stopWatching := context.AfterFunc(ctx, func() { _ = conn.Conn().SetDeadline(time.Now()) })
	s.close = func() {
		stopWatching()
		stopReporting()
		_ = conn.Conn().SetWriteDeadline(time.Now().Add(time.Second))
		reporter.Wait()
		_ = conn.Close(ctx)
	}
	return s, nil
}

// report tells the server what is confirmed, and asks how far it has read. It
// goes on while the destination holds the reader up.
func (s *logSession) report(ctx context.Context, confirmed *atomic.Uint64) {
	const shortest, longest = 5 * time.Millisecond, 250 * time.Millisecond
	pause := shortest
	for {
		status := pglogrepl.StandbyStatusUpdate{WALWritePosition: pglogrepl.LSN(confirmed.Load()), ReplyRequested: true}
		if pglogrepl.SendStandbyStatusUpdate(ctx, s.conn, status) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-s.hurry:
			pause = 4 * shortest
		case <-time.After(pause):
			pause = min(2*pause, longest)
		}
	}
}

func (s *logSession) reportNow() {
	select {
	case s.hurry <- struct{}{}:
	default:
	}
}

// next returns a message of the replication protocol, which is valid until the next call.
func (s *logSession) next(ctx context.Context) ([]byte, error) {
	for {
		if s.silenceLimit > 0 {
			_ = s.conn.Conn().SetReadDeadline(time.Now().Add(s.silenceLimit))
			if err := ctx.Err(); err != nil { // whose deadline that may have undone
				return nil, err
			}
		}
		message, err := s.conn.ReceiveMessage(context.Background())
		if err != nil {
			return nil, err
		}
		switch m := message.(type) {
		case *pgproto3.CopyData:
			return m.Data, nil
		case *pgproto3.ErrorResponse:
			return nil, pgconn.ErrorResponseToPgError(m)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return nil, &protocol.Failure{Kind: protocol.TransientError, Message: "the server stopped sending changes, as it does when it shuts down"}
		}
	}
}
