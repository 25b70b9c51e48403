package cdc

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lighterdata/lighter/connectors/internal/sqlread"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// FieldLSN orders the records of a row: each has a higher value than all that were sent before.
const FieldLSN = protocol.FieldCDCPrefix + "lsn"

// fields are the columns that follow a table's own.
var fields = []sqlread.Column{
	{Column: protocol.Column{Name: FieldLSN, Type: protocol.Type{Kind: protocol.KindInteger, Bits: 64}}, Encode: sqlread.AppendBare},
	{Column: protocol.Column{Name: protocol.FieldCDCUpdatedAt, Type: protocol.Type{Kind: protocol.KindTimestampTZ}}, Encode: sqlread.AppendPlain},
	{Column: protocol.Column{Name: protocol.FieldCDCDeletedAt, Type: protocol.Type{Kind: protocol.KindTimestampTZ}}, Encode: sqlread.AppendPlain},
}

// NameClash says why the table's columns cannot stand beside the fields of a change, or nothing if they can.
func NameClash(t *sqlread.Table) string {
	for _, c := range t.Columns {
		if strings.HasPrefix(c.Name, protocol.FieldCDCPrefix) {
			return fmt.Sprintf("its column %q has a name that is kept for marking changes", c.Name)
		}
	}
	return ""
}

// A Stamp has the values of the fields that mark a change.
type Stamp struct {
	Serial uint64
	// Time is as [AppendTime] gives it.
	Time []byte
}

// AppendTime appends the time of a [Stamp].
func AppendTime(dst []byte, t time.Time) []byte {
	return t.UTC().AppendFormat(dst, "2006-01-02T15:04:05.999999Z")
}

// NewEncoder returns the encoder of records, given a column for each place, and then any dropped ones.
func (s *Stream) NewEncoder(columns []sqlread.Column) *sqlread.Encoder {
	var selected []sqlread.Column
	for _, i := range s.Selected {
		selected = append(selected, columns[i])
	}
	return sqlread.NewEncoder(slices.Concat(selected, columns[len(s.columns):], fields))
}

// Pick returns the selected values of a row that has one for each place, and any dropped ones after those. They are valid until the next call.
func (s *Stream) Pick(row [][]byte) [][]byte {
	s.picked = s.picked[:0]
	for _, i := range s.Selected {
		s.picked = append(s.picked, row[i])
	}
	s.picked = append(s.picked, row[len(s.columns):]...)
	return s.picked
}

// WithStamp returns the selected values of a row, followed by those of its stamp. They are valid until the next call.
func (s *Stream) WithStamp(values [][]byte, stamp Stamp, deleted bool) [][]byte {
	s.digits = strconv.AppendUint(s.digits[:0], stamp.Serial, 10)
	s.extended = append(append(s.extended[:0], values...), s.digits, stamp.Time, nil)
	if deleted {
		s.extended[len(s.extended)-1] = stamp.Time
	}
	return s.extended
}

// FlagUnknown adds to meta, which may be nil, that some fields are null because their values cannot be had.
func FlagUnknown(meta *protocol.RecordMeta, fields []string) *protocol.RecordMeta {
	for _, name := range fields {
		meta = cmp.Or(meta, &protocol.RecordMeta{})
		meta.Changes = append(meta.Changes, protocol.Change{Field: name, Change: protocol.ChangeNulled, Reason: protocol.ReasonSourceRetrieval})
	}
	return meta
}

// Truncate says that all rows so far are gone.
func (s *Stream) Truncate(ctx context.Context, stamp Stamp) error {
	data, _ := s.Encoder.Encode(s.WithStamp(make([][]byte, len(s.Selected)), stamp, true))
	switch {
	case s.Merges:
		return s.Out.RawWithMeta(data, &protocol.RecordMeta{Truncate: true})
	case s.Request.Dedup:
		return s.Missing("it was truncated, and the destination cannot be told to remove all its rows")
	}
	sdk.Warnf(ctx, "stream %s: the table was truncated, which is appended as a delete that has no key", s.Request.Stream())
	return s.Out.Raw(data)
}

// ChangesKey reports whether an update is to be sent as a delete and an insert, as any is of a table with no key.
func (s *Stream) ChangesKey(before, after [][]byte) bool {
	return s.KeyPlaces == nil || slices.ContainsFunc(s.KeyPlaces, func(i int) bool { return !sameValue(before[i], after[i]) })
}

func sameValue(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

// KeepKey clears all other values of the row.
func (s *Stream) KeepKey(row [][]byte) {
	for i := range row {
		if !slices.Contains(s.KeyPlaces, i) {
			row[i] = nil
		}
	}
}
