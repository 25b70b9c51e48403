package binlog

import (
	"bytes"
	"context"
	"slices"
)

// An XA transaction is logged when it is prepared, and its commit or rollback later, as a transaction of its own. So
// its events are held until then. Those that are too many, or came before the reader's start, are read from the log again.

// maxHeld is the most bytes of events that are held, for all prepared transactions together.
const maxHeld = 8 << 20

type prepared struct {
	xid string
	// start is where it is in the log.
	start Position
	// events are all of its writes, if isWhole.
	events  []event
	size    int
	isWhole bool
}

type preparedSet struct {
	byXID map[string]*prepared
	// current is the one that is being read.
	current *prepared
	size    int
}

func (r *Reader) beginPreparing() {
	r.phase = preparing
	r.prepared.current = &prepared{start: Position{File: r.events.file, Offset: r.start}, isWhole: r.purpose == follows}
	if r.purpose == rereads {
		r.phase = open
	}
}

func (s *preparedSet) hold(e *event) {
	p := s.current
	if s.size+len(e.body) > maxHeld {
		s.size -= p.size
		p.events, p.size, p.isWhole = nil, 0, false
	}
	if p.isWhole {
		size := len(e.body) + 64
		p.events = append(p.events, event{e.EventHeader, bytes.Clone(e.body)})
		p.size += size
		s.size += size
	}
}

func (s *preparedSet) name(xid string) {
	if s.current != nil {
		s.current.xid = xid
		s.byXID[xid] = s.current
	}
}

// take removes a transaction and returns it, or nil.
func (s *preparedSet) take(xid string) *prepared {
	p := s.byXID[xid]
	if p != nil {
		s.size -= p.size
		delete(s.byXID, xid)
	}
	return p
}

// prepare ends the first half of an XA transaction, which for XA COMMIT ONE PHASE is all of it.
func (r *Reader) prepare(ctx context.Context, e *event) error {
	defer r.end()
	if r.prepared.current == nil || len(e.body) == 0 {
		return ErrDamaged
	}
	isOnePhase := e.body[0] != 0
	if isOnePhase && r.purpose != rereads {
		return r.commitPrepared(ctx, r.prepared.current.xid)
	}
	return nil
}

func (r *Reader) commitPrepared(ctx context.Context, xid string) error {
	if r.purpose == searches {
		r.prepared.take(xid)
		return nil
	}
	if r.prepared.byXID[xid] == nil {
		if err := r.findPrepared(ctx, xid); err != nil {
			return err
		}
	}
	p := r.prepared.take(xid)
	switch {
	case p == nil:
		return r.handler.Gap("an XA transaction was committed whose changes are no longer in the log")
	case !p.isWhole:
		_, err := r.readAside(ctx, p.start, rereads, &rereading{Handler: r.handler, commit: r})
		return err
	}
	r.phase = open
	for i := range p.events {
		if err := r.take(ctx, &p.events[i]); err != nil {
			return err
		}
	}
	return nil
}

// findPrepared searches the log backwards, file by file. It also notes the others that are prepared in the present file.
func (r *Reader) findPrepared(ctx context.Context, xid string) error {
	files, err := r.server.Files(ctx)
	if err != nil {
		return err
	}
	end := Position{File: r.events.file, Offset: r.start}
	for _, file := range slices.Backward(files[:slices.Index(files, end.File)+1]) {
		found, err := r.readAside(ctx, Position{File: file, Offset: FirstOffset}, searches, &looking{end: end})
		if err != nil {
			return err
		}
		for id, p := range found {
			if r.prepared.byXID[id] == nil && (id == xid || file == r.events.file) {
				r.prepared.byXID[id] = p
			}
		}
		if r.prepared.byXID[xid] != nil {
			return nil
		}
		end = Position{File: file, Offset: FirstOffset}
	}
	return nil
}

// readAside makes a read on another connection, and returns the transactions that are prepared at its end.
func (r *Reader) readAside(ctx context.Context, from Position, purpose purpose, handler Handler) (map[string]*prepared, error) {
	aside, err := r.server.Open(ctx, from, Options{})
	if err != nil {
		return nil, err
	}
	defer aside.Close()
	aside.purpose = purpose
	return aside.prepared.byXID, aside.Read(ctx, handler)
}

// looking is a handler that takes nothing, and stops at end.
type looking struct{ end Position }

func (*looking) Rows(*Rows) error           { return nil }
func (*looking) Statement(*Statement) error { return nil }
func (*looking) Undone(Name) error          { return nil }
func (*looking) Gap(string) error           { return nil }

func (l *looking) Between(r *Reader) (bool, error) { return r.Reached().Compare(l.end) >= 0, nil }

// rereading passes on one prepared transaction, as a part of its commit.
type rereading struct {
	Handler
	commit *Reader
}

func (h *rereading) Rows(rows *Rows) error {
	rows.Committed = h.commit.committed
	return h.Handler.Rows(rows)
}

func (*rereading) Between(r *Reader) (bool, error) { return r.Transactions > 0, nil }
