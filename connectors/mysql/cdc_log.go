package mysql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lighterdata/lighter/connectors/internal/cdc"
	"github.com/lighterdata/lighter/connectors/mysql/binlog"
)

// A follower reads the log for tables that stand at one position. It is the reader's [binlog.Handler].
type follower struct {
	*capture
	*audience
	// ctx is that of the capture, which the reader lasts as long as.
	ctx    context.Context
	reader *binlog.Reader
	// end is where the present read stops, unless stops says so sooner.
	end   binlog.Position
	stops func() bool
	// skips says that the server leaves out transactions which were read from another, so that only GTIDs say where the reader is.
	skips bool
	// altered says why the catalog may be out of date.
	altered string

	// floor is the least serial of the present event's changes.
	floor uint64
	// time is the [cdc.Stamp]'s for a transaction that committed then.
	committed time.Time
	time      []byte
	// queued is the size of the changes in the tables' queues.
	queued int
}

// Read implements [cdc.Log]. Tables that were left out of some runs catch up first, each from its own position.
func (c *capture) Read(ctx context.Context, until cdc.Until[binlog.Position]) error {
	groups := map[binlog.Position][]*captured{}
	for _, t := range c.Tables {
		if t.Follows() {
			groups[t.state.Position] = append(groups[t.state.Position], t)
		}
	}
	starts := slices.SortedFunc(maps.Keys(groups), binlog.Position.Compare)
	for _, start := range starts {
		if err := c.catchUp(ctx, groups[start], until.End); err != nil {
			return err
		}
	}
	if len(starts) == 0 && c.snapshot != nil {
		var err error
		c.reached, err = c.log.WithLast(ctx, c.snapshot.at)
		if err != nil {
			return err
		}
	}
	return c.CheckEach(ctx, func(t *captured) error { return c.arrive(ctx, t) })
}

// catchUp reads the log up to end. It looks ahead first, or else after the first statement that calls for it.
func (c *capture) catchUp(ctx context.Context, tables []*captured, end binlog.Position) error {
	for !slices.ContainsFunc(tables, (*captured).needsLookahead) {
		isAltered := false
		err := c.readUntil(ctx, tables, end, func() bool {
			isAltered = c.follower.altered != ""
			return isAltered
		})
		if err != nil || !isAltered {
			return err
		}
	}
	if err := c.lookAhead(ctx, tables, end); err != nil {
		return err
	}
	return c.readUntil(ctx, tables, end, func() bool { return false })
}

// readUntil reads the log up to end, unless stops says so sooner.
func (c *capture) readUntil(ctx context.Context, tables []*captured, end binlog.Position, stops func() bool) error {
	defer c.detach()
	if err := c.attach(ctx, tables); err != nil {
		return err
	}
	if err := c.follower.read(end, stops); err != nil {
		return err
	}
	c.follower.notePosition()
	return nil
}

// arrive notes that the log has been read up to the table's present definition, and what that has left to copy.
func (c *capture) arrive(ctx context.Context, t *captured) error {
	t.isReconciled, t.coming, t.hasLookedAhead = true, nil, false
	isNew := !t.Follows()
	if isNew {
		t.state.logPlace, t.state.Columns = logPlace{c.log.ID, c.reached}, t.presentColumns()
		if t.Request.Dedup && !t.Request.Replace {
			t.followBeforeCopy()
		}
	} else {
		t.state.Position = c.reached
		t.reconcile()
		work, err := t.ToCopy()
		t.state.Stale = work.Copies || err != nil
	}
	if err := c.learnLabels(ctx, t); err != nil {
		return err
	}
	return c.learnShadows(ctx, t, isNew)
}

// attach starts a follower for tables that have the same position.
func (c *capture) attach(ctx context.Context, tables []*captured) error {
	from := tables[0].state.Position
	reader, err := c.openLog(ctx, from)
	if err != nil {
		return err
	}
	lost := func(t *captured, why string) { t.lose("%s", why) }
	c.follower = &follower{capture: c, audience: c.newAudience(tables, lost), ctx: ctx, reader: reader, skips: from.File == ""}
	return nil
}

func (c *capture) openLog(ctx context.Context, from binlog.Position) (reader *binlog.Reader, err error) {
	options := binlog.Options{UsesGTIDs: c.settings.usesGTIDs && !c.session.mariaDB}
	if options.UsesGTIDs && !from.HasGTIDs {
		options.Purged, err = c.purgedGTIDs(ctx, "")
		if err != nil {
			return nil, err
		}
	}
	return c.log.Open(ctx, from, options)
}

func (c *capture) detach() {
	if c.follower != nil {
		c.follower.reader.Close()
		c.follower = nil
	}
}

// read sends the transactions before end.
func (f *follower) read(end binlog.Position, stops func() bool) error {
	f.end, f.stops = end, stops
	err := f.reader.Read(f.ctx, f)
	if errorNumber(err) == errLogUnreadable {
		return f.Missing("the server can no longer send its binary log: %v", err)
	}
	if err != nil {
		return err
	}
	return f.flush()
}

// notePosition puts where the reader is into the tables' states. It is for between transactions.
func (f *follower) notePosition() {
	at := f.reader.Position()
	if at.FileID == "" { // it has read nothing yet
		return
	}
	f.reached = at
	if f.skips {
		at = binlog.Position{HasGTIDs: at.HasGTIDs, GTIDs: at.GTIDs}
	}
	for _, t := range f.tables {
		t.state.Position = at
	}
}

// Between implements [binlog.Handler].
func (f *follower) Between(r *binlog.Reader) (stop bool, err error) {
	f.transactions++
	f.StayAlive(f.ctx)
	if r.Reached().Compare(f.end) >= 0 {
		f.skips = false
		return true, nil
	}
	if f.stops() {
		return true, nil
	}
	if !f.CheckpointIsDue() {
		return false, nil
	}
	if err := f.flush(); err != nil {
		return false, err
	}
	return false, f.Checkpoint()
}

// stamp returns the marks of the next change in the present transaction.
func (f *follower) stamp() cdc.Stamp {
	if committed := f.reader.Committed(); f.time == nil || !committed.Equal(f.committed) {
		f.committed, f.time = committed, cdc.AppendTime(nil, committed)
	}
	return cdc.Stamp{Serial: f.NextSerial(f.floor), Time: f.time}
}

// Rows implements [binlog.Handler].
func (f *follower) Rows(rows *binlog.Rows) error {
	f.StayAlive(f.ctx)
	f.floor = f.floorAt(f.reader.Reached())
	wants := func(t *captured) bool { return t.reading() != skipping }
	return f.eachRow(rows, wants, func(t *captured) error {
		err := f.useLayout(t, rows.Table)
		if err == nil {
			err = f.change(t, rows)
		}
		if why, isUnreadable := errors.AsType[unreadable](err); isUnreadable && t.Request.Versions {
			t.state.Unread = fmt.Sprintf("%s, so its changes from %s on cannot be made versions", why, rows.Committed.UTC().Format(time.RFC3339))
		}
		if err == nil && f.queued >= maxQueued {
			return f.flush()
		}
		return err
	})
}

// useLayout readies the table for rows that are laid out so, and notes which of its columns they give the destination.
func (f *follower) useLayout(t *captured, logged *binlog.Table) (err error) {
	switch {
	case t.layout != nil && t.layout.logged == logged:
		return nil
	case t.reading() == awaitingColumns:
		return errUnknownColumns
	case t.isReconciled && !t.hasLookedAhead && t.needsLookahead(): // this very transaction has replaced it
		return errAltered
	}
	t.layout, err = f.newLayout(f.ctx, t, t.state.Columns, logged)
	if errors.Is(err, errOtherColumns) {
		t.loseColumns(err.Error())
		if t.reading() == awaitingColumns && t.isReconciled && !t.hasLookedAhead { // the next catalog may have them
			return errAltered
		}
		t.recoverColumns()
		if t.reading() == sending {
			t.layout, err = f.newLayout(f.ctx, t, t.state.Columns, logged)
		}
	}
	if err != nil {
		return err
	}
	for _, c := range t.state.Columns {
		place := t.PlaceOf(c.Name)
		isSent := t.IsSelected(place) && t.layout.reads(place)
		switch held := t.state.Held[c.Name]; {
		case held == heldEmpty && isSent:
			t.state.Held[c.Name] = heldLogged
		case held == heldEmpty && f.Options.Follow != nil: // it may be newer than the catalog, and the next load will then select it
			return errAltered
		case held == heldEmpty:
			delete(t.state.Held, c.Name)
		case (held == heldAll || held == heldLogged) && !isSent:
			t.state.Held[c.Name] = heldOther
		}
	}
	return nil
}
