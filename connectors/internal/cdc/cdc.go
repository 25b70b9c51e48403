// Package cdc is how the SQL sources follow a database's change log.
//
// A [Capture] first sends the changes up to one position, and then copies, from a
// snapshot at that very position, what the log cannot give. So at its end all
// tables stand at the same point of the database's history.
//
// A database takes part as a [Log] with a [Table] for each stream. It keeps the
// positions, and the form in which they are stored.
package cdc

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A Log is a database's change log, as one [Capture] reads it. P is a position between two transactions.
type Log[T Table, P any] interface {
	// Resume loads the saved state and prepares the streams. It fails, or stops a
	// table, unless the log still has every change that the state lacks.
	Resume(ctx context.Context) error
	// Present returns a position after every transaction that has committed.
	Present(ctx context.Context) (P, error)
	// Inspect reads how the tables are declared, for [Table.ToCopy].
	Inspect(ctx context.Context) error
	// Read sends the changes from where it last stopped. It calls [Capture.Count] for
	// each, and between two transactions makes a checkpoint if [Capture.CheckpointIsDue].
	Read(ctx context.Context, until Until[P]) error

	// BeginSnapshot opens a snapshot, and returns its position, which is not before now.
	BeginSnapshot(ctx context.Context, now P) (P, error)
	// Copy makes a pass over the table's rows as they are at that position.
	Copy(ctx context.Context, t T, pass sqlread.Pass) error
	// EndSnapshot is called after BeginSnapshot, also if that failed.
	EndSnapshot(ctx context.Context)

	// State returns the shared part of a checkpoint for the changes sent so far, and its position.
	State() (shared any, at P)
	// Confirm says that the destination has committed the checkpoint at a position, so that the
	// server may drop the log before it. It may be called during Read.
	Confirm(at P)
	// Floor returns a number that rises with the position reached, below which [Capture.Serial] is not to stay.
	Floor() uint64

	// Isolate returns the failure with which one table stops after err, once the others
	// can go on. It returns nil if the trouble may pass, or is not the table's own.
	Isolate(ctx context.Context, t T, err error) *protocol.Failure
}

// A Table is what a database knows of one stream, beyond the [Stream] that it embeds.
type Table interface {
	Base() *Stream
	// ToCopy returns what the log cannot give of a table that follows it, or a failure if the destination cannot be made right.
	ToCopy() (Work, error)
	// Settle notes in the state that the rows are right for the table as it was last inspected.
	Settle()
}

// Until says where [Log.Read] stops.
type Until[P any] struct {
	End P
	// GoOn, if set, is asked once End is reached: between two transactions, and each
	// time that an idle server gives a sign of life. The read lasts until it says no.
	GoOn func() bool
}

// Stops reports whether a read that has reached its End is over.
func (u Until[P]) Stops() bool { return u.GoOn == nil || !u.GoOn() }

// A Capture is one read of the tables that follow a log.
type Capture[T Table, P any] struct {
	// Tables are those that have not been stopped.
	Tables []T
	// Serial is the last value of [FieldLSN] that was given out.
	Serial uint64
	Global *sdk.GlobalRead
	// Options are those of the catalog.
	Options protocol.CatalogOptions

	log Log[T, P]
	// positions are those of the checkpoints that are not confirmed yet.
	positions awaited[P]
	pacer
}

// New returns a capture with no tables yet. checkpointRows is as in [sqlread.Options].
func New[T Table, P any](log Log[T, P], read *sdk.GlobalRead, checkpointRows int) *Capture[T, P] {
	options := read.Streams[0].Request.Options
	return &Capture[T, P]{Global: read, Options: options, log: log, pacer: newPacer(options, checkpointRows)}
}

// Run brings all tables to the server's present position, and then follows the log if it is asked to.
func (c *Capture[T, P]) Run(ctx context.Context) error {
	if err := c.log.Resume(ctx); err != nil {
		return err
	}
	start := time.Now()
	if err := c.CatchUp(ctx); err != nil {
		return err
	}
	attached, canFollow := c.log.(Attachable)
	noneStopped := len(c.Tables) == len(c.Global.Streams) // or else the runner is to hear of it now
	if c.Options.Follow == nil || !canFollow || !noneStopped {
		return nil
	}
	return c.follow(ctx, attached, start)
}

// CatchUp brings the tables of a capture that has resumed to the server's present position.
func (c *Capture[T, P]) CatchUp(ctx context.Context) error {
	for len(c.Tables) > 0 {
		if err := c.round(ctx); err != nil {
			return err
		}
		if !slices.ContainsFunc(c.Tables, isStale) {
			break
		}
	}
	return nil
}

func isStale[T Table](t T) bool { return t.Base().Progress.Stale || t.Base().Progress.SharedKey }

// round reads the log and makes the copies that are known to be needed. The log may show that more are.
func (c *Capture[T, P]) round(ctx context.Context) error {
	now, err := c.log.Present(ctx)
	if err != nil {
		return err
	}
	if err := c.log.Inspect(ctx); err != nil {
		return err
	}
	copies := false
	err = c.CheckEach(ctx, func(t T) error {
		work, err := toCopy(t)
		copies = copies || err == nil && work.Copies
		return err
	})
	switch {
	case err != nil:
		return err
	case copies:
		return c.readAndCopy(ctx, now)
	}
	if err := c.log.Read(ctx, Until[P]{End: now}); err != nil {
		return err
	}
	for _, t := range c.Tables {
		work, err := toCopy(t)
		if err == nil && !work.Copies { // or else the log has left work for the next round
			settle(t)
		}
	}
	return c.Checkpoint()
}

func (c *Capture[T, P]) readAndCopy(ctx context.Context, now P) error {
	defer c.log.EndSnapshot(ctx)
	at, err := c.log.BeginSnapshot(ctx, now)
	if err != nil {
		return err
	}
	if err := c.log.Inspect(ctx); err != nil {
		return err
	}
	if err := c.log.Read(ctx, Until[P]{End: at}); err != nil {
		return err
	}
	if err := c.Checkpoint(); err != nil {
		return err
	}
	for _, t := range c.Tables {
		if err := c.StopOn(ctx, t, c.copy(ctx, t)); err != nil {
			return fmt.Errorf("copy %s: %w", t.Base().Request.Stream(), err)
		}
	}
	return c.Checkpoint()
}

// Checkpoint says that the states of the log and of its tables cover all records so far.
func (c *Capture[T, P]) Checkpoint() error {
	c.restartInterval()
	if len(c.Tables) == 0 {
		return nil
	}
	shared, at := c.log.State()
	states := map[protocol.StreamID]any{}
	for _, t := range c.Tables {
		if s := t.Base(); s.Follows() {
			states[s.Request.Stream()] = s.state
		}
	}
	if err := c.Global.Checkpoint(shared, states); err != nil {
		return err
	}
	c.passOnConfirmed()
	c.positions.add(c.Global.Sent(), at)
	return nil
}

// StopOn stops the table if err is its own trouble, and returns nil if the others can go on.
// Passing trouble ends the read for all, so that they are tried again together.
func (c *Capture[T, P]) StopOn(ctx context.Context, t T, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	failure := c.log.Isolate(ctx, t, err)
	if failure == nil {
		return err
	}
	s := t.Base()
	s.Stopped = true
	c.Tables = slices.DeleteFunc(slices.Clone(c.Tables), func(other T) bool { return other.Base() == s })
	return c.Global.Stop(s.Request.Stream(), failure)
}

// CheckEach stops every table that fails the check, so that one run names them all.
func (c *Capture[T, P]) CheckEach(ctx context.Context, check func(T) error) error {
	var first error
	for _, t := range c.Tables {
		first = cmp.Or(first, c.StopOn(ctx, t, check(t)))
	}
	return first
}

// NextSerial returns a value for [FieldLSN] that is at least floor, and above all before it.
func (c *Capture[T, P]) NextSerial(floor uint64) uint64 {
	c.Serial = max(c.Serial+1, floor)
	return c.Serial
}

// Missing is the failure for changes to all tables that the log can no longer give.
func (c *Capture[T, P]) Missing(format string, args ...any) error {
	return protocol.CodeChangesMissing.Refusef("changes are missing: "+format, args...).
		WithHint("nothing was skipped or reloaded. Take a new snapshot of every table with %s, or add --refresh --keep-history to this command", c.RefreshAll())
}

// RefreshAll returns the command that takes a new snapshot of every table.
func (c *Capture[T, P]) RefreshAll() string {
	return "`runner refresh " + c.Options.Connection + " --keep-history`"
}
