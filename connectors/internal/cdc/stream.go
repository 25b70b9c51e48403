package cdc

import (
	"context"
	"fmt"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// Version is that of the states of a log and of its tables.
const Version = 1

// Progress is the part of a table's state that is the same for all databases.
type Progress struct {
	sqlread.Header
	// Where stands for the stream's where.
	Where sqlread.SQLDigest `json:"where,omitzero"`
	// Order and At are set while the first copy has come only so far.
	Order []string        `json:"order,omitempty"`
	At    []sqlread.Value `json:"at,omitempty"`
	// Stale says that the log has shown that it lacks some of the table's changes.
	Stale bool `json:"stale,omitempty"`
	// SharedKey says that a delete may have removed another row, which had taken its key.
	SharedKey bool `json:"shared_key,omitempty"`
}

// A Stream is a table in a [Capture]. A place is an index into the table's columns.
type Stream struct {
	Request *sdk.Request
	Out     *sdk.Emitter
	// Progress points into state, which is all that a checkpoint has of the table.
	Progress *Progress
	state    any
	// Merges says that the destination can keep an unchanged value, and empty a table.
	Merges bool
	// SendsOnce says that the destination passes changes on, and holds no rows that could be out of date.
	SendsOnce bool
	// Stopped says that it has failed, and is to get no more records.
	Stopped bool

	// These are set by [Stream.Prepare].
	Reader  *sqlread.Read
	Encoder *sqlread.Encoder
	// Selected has the places of the columns to send, and KeyPlaces of those that tell rows apart.
	Selected, KeyPlaces []int

	// columns are the table's present ones.
	columns []sqlread.Column
	// added is nil unless the server lets two rows have the stream's key.
	added *addedKeys

	picked, extended [][]byte
	digits           []byte
}

// NewStream returns a stream whose checkpoint is state, a pointer to a struct that embeds progress.
func NewStream(stream sdk.GlobalStream, state any, progress *Progress) *Stream {
	features := stream.Request.Options.DestinationFeatures
	return &Stream{
		Request: stream.Request, Out: stream.Out, Progress: progress, state: state,
		Merges:    slices.Contains(features, protocol.FeatureUnchanged),
		SendsOnce: slices.Contains(features, protocol.FeatureSendsOnce),
	}
}

// Base implements [Table] for whatever embeds the stream.
func (s *Stream) Base() *Stream { return s }

// Follows reports whether the table has a position in the log.
func (s *Stream) Follows() bool { return s.Progress.Version != 0 }

// LoadState decodes the table's last checkpoint, if it has one.
func (s *Stream) LoadState() error {
	if protocol.IsNull(s.Request.State) {
		return nil
	}
	if err := s.Request.Resume(&s.Progress.Header); err != nil {
		return err
	}
	if err := CheckVersion(s.Progress.Version, s.ReloadHint()); err != nil {
		return err
	}
	if s.Progress.Cursor != FieldLSN {
		return protocol.CodeChangesMissing.Refusef("%s was synced by cursor %q, and the log does not reach back to where that stopped", s.Request.Stream(), s.Progress.Cursor).
			WithHint(`set "replication" back to "cursor". Or, to take a new snapshot, %s`, s.ReloadHint())
	}
	return s.Request.Resume(s.state)
}

// CheckVersion fails unless a saved state has a version that can be read.
func CheckVersion(version int, reloadHint string) error {
	switch {
	case version > Version:
		return protocol.CodeNewerFormat.Refusef("the saved state has version %d, from a newer connector", version).WithHint("upgrade the connector")
	case version < 1:
		return protocol.CodeStateUnreadable.Refusef("the saved state is not one of this connector's").
			WithHint("correct it with `runner state set`. Or, to take a new snapshot, %s", reloadHint)
	}
	return nil
}

// KeyOf returns the names of the columns that tell the table's rows apart in the destination.
func (s *Stream) KeyOf(t *sqlread.Table) []string {
	if s.Request.Dedup {
		return s.Request.Key
	}
	return t.Key
}

// Prepare checks the request against the table, and picks the columns to send.
func (s *Stream) Prepare(ctx context.Context, db sqlread.DB, t *sqlread.Table, options sqlread.Options) (err error) {
	whole := *s.Request
	whole.Incremental = false
	s.Reader, err = sqlread.NewRead(ctx, db, t, options, &whole, s.Out)
	if err != nil {
		return err
	}
	s.Reader.Announce()
	s.columns, s.Selected, s.KeyPlaces = t.Columns, nil, nil
	for i, column := range t.Columns {
		if slices.Contains(s.KeyOf(t), column.Name) {
			s.KeyPlaces = append(s.KeyPlaces, i)
		}
		if len(whole.Columns) == 0 || slices.ContainsFunc(whole.Columns, func(c protocol.Column) bool { return c.Name == column.Name }) {
			s.Selected = append(s.Selected, i)
		}
	}
	s.Encoder = s.NewEncoder(t.Columns)
	s.Reader.AddFields(fields...)
	return nil
}

// IsSelected reports whether the column at a place is sent.
func (s *Stream) IsSelected(place int) bool {
	_, found := slices.BinarySearch(s.Selected, place)
	return found
}

// Missing is the failure for changes to one table that the log can no longer give.
func (s *Stream) Missing(format string, args ...any) error {
	return protocol.CodeChangesMissing.Refusef("changes to %s are missing: %s", s.Request.Stream(), fmt.Sprintf(format, args...)).
		WithHint("its data stays as it is. To take a new snapshot of it, %s", s.ReloadHint())
}

// ReloadHint says how to take a new snapshot of the table.
func (s *Stream) ReloadHint() string {
	id := s.Request.Stream()
	return fmt.Sprintf("add %s to this command, or run `runner refresh %s %s --keep-history`",
		protocol.ReloadFlags(id), s.Request.Options.Connection, protocol.StreamFlag("--stream", id))
}

// Offer turns the stream of a table into one that follows the log, which messages call by that name.
func Offer(stream sdk.Stream, log string) sdk.Stream {
	for i, c := range stream.Columns { // a delete may have only the key
		stream.Columns[i].NotNull = c.NotNull && slices.Contains(stream.Key, c.Name)
	}
	for _, c := range fields {
		stream.Columns = append(stream.Columns, c.Column)
	}
	stream.Global, stream.ChooseCursor, stream.Cursor = true, false, FieldLSN
	inFull := stream.Read
	stream.Read = func(ctx context.Context, req *sdk.Request, out *sdk.Emitter) error {
		if req.Range != nil {
			return protocol.CodeCannotBackfill.Refusef("%s follows the %s, and has no range to read again", req.Stream(), log).
				WithHint("to read all of it again, sync with %s", protocol.ReloadFlags(req.Stream()))
		}
		return inFull(ctx, req, out)
	}
	return stream
}
