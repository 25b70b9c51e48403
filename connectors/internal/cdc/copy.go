package cdc

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/sdk"
)

// Work is what the log cannot give of a table.
type Work struct {
	Copies bool
	// Conditions each pick rows to copy. With none, all are.
	Conditions []string
	// Replaces says that rows may have gone, so that the copy takes the place of all.
	Replaces bool
	// Why is empty for a first copy.
	Why string
}

// CopyAll is the work for rows that may have other values, under the same keys.
func CopyAll(why string) Work { return Work{Copies: true, Why: why} }

// ReplaceAll is the work for rows that may have gone, or have other keys.
func ReplaceAll(why string) Work { return Work{Copies: true, Replaces: true, Why: why} }

// toCopy returns what has to be copied, or a failure if the destination cannot be made right.
func toCopy(t Table) (Work, error) {
	s := t.Base()
	switch {
	case !s.Follows():
		return Work{Copies: true}, nil
	case !s.Request.Dedup && s.Progress.At != nil:
		return Work{}, s.Missing("its first copy was begun in mode upsert, and cannot be finished in another")
	}
	work, err := t.ToCopy()
	switch {
	case err != nil:
		return work, err
	case work.Replaces && !s.Merges:
		return work, s.Missing("%s, and the destination cannot be told to remove its rows", work.Why)
	case s.Progress.SharedKey && !work.Replaces:
		return CopyAll("two of its rows may have had the same key for a moment"), nil
	case s.Progress.At != nil:
		work.Copies, work.Conditions = true, nil
	}
	return work, nil
}

// ForFilter returns the work that the stream's where calls for, given how it compares with that of the state.
func (s *Stream) ForFilter(filter sqlread.Comparison) (Work, error) {
	switch {
	case filter == sqlread.Unedited:
		return Work{}, nil
	case filter == sqlread.KeyLost && s.Request.Dedup && s.Merges:
		return ReplaceAll(sqlread.KeyLostReason), nil
	case filter == sqlread.KeyLost:
		return Work{}, s.Reader.CannotCompare("where")
	case !s.Request.Dedup:
		return Work{}, s.Missing("its where has changed, and the log does not have the rows that meet it now")
	case s.Request.Where == "":
		return CopyAll("it no longer has a where"), nil
	}
	return ReplaceAll("its where has changed"), nil
}

// settle notes that the work has been done.
func settle(t Table) {
	t.Settle()
	s := t.Base()
	*s.Progress = Progress{Header: sqlread.Header{Version: Version, Cursor: FieldLSN}, Where: s.Reader.DigestSQL(s.Request.Where)}
}

// copy sends, from the open snapshot, the rows of a table that the log cannot give.
//
// Only the first copy of an upserted table has checkpoints. It is resumed from a
// later snapshot, once the log has brought the rows so far up to that. Any
// other copy ends in one checkpoint, and is made again if it is cut short.
func (c *Capture[T, P]) copy(ctx context.Context, t T) error {
	work, err := toCopy(t)
	if err != nil {
		return err
	}
	if !work.Copies {
		settle(t)
		return nil
	}
	s := t.Base()
	var pass sqlread.Pass
	if work.Why != "" {
		sdk.Infof(ctx, "stream %s: %s, so the rows that this may concern are copied", s.Request.Stream(), work.Why)
	} else if s.Request.Dedup && !s.Request.Replace {
		pass.Order = s.Reader.KeyOrder()
		if slices.Equal(pass.Order, s.Progress.Order) {
			pass.After = s.Progress.At
		}
	}
	if work.Conditions != nil {
		pass.Conditions = []string{"(" + strings.Join(work.Conditions, ") OR (") + ")"}
	}
	stamp := Stamp{Serial: c.NextSerial(c.log.Floor()), Time: AppendTime(nil, time.Now())}
	if work.Replaces {
		if err := s.Truncate(ctx, stamp); err != nil {
			return err
		}
		stamp.Serial = c.NextSerial(0)
	}
	emit := s.Reader.Emit
	if s.Request.Versions && work.Why != "" {
		emit = s.Reader.EmitCopied
	}
	pass.Row = func(row [][]byte) error {
		return emit(s.WithStamp(row[:len(s.Selected)], stamp, false))
	}
	pass.Checkpoint = func(at []sqlread.Value) error {
		settle(t)
		s.Progress.Order, s.Progress.At = pass.Order, at
		return c.Checkpoint()
	}
	if err := c.log.Copy(ctx, t, pass); err != nil {
		return err
	}
	settle(t)
	return c.Checkpoint()
}
