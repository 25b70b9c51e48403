package sqlload

import (
	"cmp"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

// The columns that a history adds to its incoming table. Both are in Unix microseconds.
const (
	// timeColumn is when the source says that the record took effect. It is NULL if a cursor does not say.
	timeColumn = Prefix + "time"
	// earliestColumn is that time in a log, raised so that it is past the key's earlier records.
	earliestColumn = Prefix + "earliest"
)

// lastSpanTime is past any real change. Up to it, every database counts microseconds exactly.
var lastSpanTime = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

// maxClockLead is how far a source's clock may be ahead. A commit time past that is none, as after SET timestamp in MariaDB.
const maxClockLead = time.Hour

// timeField returns the place of the field that says when a version began, or -1.
func (s *stream) timeField() int {
	name := s.Cursor
	if s.Logged {
		name = protocol.FieldCDCUpdatedAt
	}
	kinds := []protocol.Kind{protocol.KindTimestamp, protocol.KindTimestampTZ, protocol.KindString}
	return slices.IndexFunc(s.Columns, func(c protocol.Column) bool { return c.Name == name && slices.Contains(kinds, c.Type.Kind) })
}

// appendTimes adds the record's timeColumn, which has that place, and its earliestColumn.
func (e *encoder) appendTimes(data []byte, place int, r *sdk.Record) []byte {
	var at, earliest int64
	switch {
	case e.s.Logged:
		at = e.loggedTime(r)
		earliest = e.s.clock.next(xxhash.Sum64(e.key), at)
	case !r.Deleted: // the cursor of a deleted row is that of its last version
		at = e.timeIn(r, e.timeField)
	}
	for i, micros := range [...]int64{at, earliest} {
		e.out = row.Value{}
		if micros != 0 {
			e.out = row.Int(micros)
		}
		data = e.loader.Append(data, place+i, &e.out)
	}
	return data
}

// loggedTime returns when a change was committed.
func (e *encoder) loggedTime(r *sdk.Record) int64 {
	clock := &e.s.clock
	if clock.undated == 0 {
		clock.undated = time.Now().UnixMicro()
	}
	isTruncate := r.Meta != nil && r.Meta.Truncate
	var deletedAt int64
	if r.Deleted || isTruncate {
		deletedAt = e.timeIn(r, e.s.deletedAt())
	}
	at := cmp.Or(deletedAt, e.timeIn(r, e.timeField), clock.undated)
	if now := time.Now(); at > now.Add(maxClockLead).UnixMicro() {
		at = now.UnixMicro()
	}
	if isTruncate {
		clock.undated = at
	}
	return at
}

// timeIn returns the timestamp in a field, whose place may be -1. It returns 0 for
// any other value, and for one such as 1970-01-01 or 9999-12-31 that stands for no time.
func (e *encoder) timeIn(r *sdk.Record, field int) int64 {
	if field < 0 {
		return 0
	}
	var at time.Time
	switch value, _ := r.Value(field); {
	case value.Kind == row.String:
		moment, isTime := row.ParseMoment(value.Text)
		if !isTime || !moment.HasClock {
			return 0
		}
		at = moment.Time()
	case (value.Kind == row.Timestamp || value.Kind == row.TimestampTZ) && value.Finite():
		at = value.Time()
	}
	if at.Unix() <= 0 || at.After(lastSpanTime) {
		return 0
	}
	return at.UnixMicro()
}

// maxClockKeys bounds the memory of a logClock.
const maxClockKeys = 1 << 17

// A logClock makes the times of each key rise within a commit, although one transaction or one second may
// change a row many times, and a server's clock may go back. SQL could do that with a running maximum,
// which takes MariaDB a time that grows with the square of a key's changes.
type logClock struct {
	// undated is the time of the records that do not say. After a truncate it is that one's, since they are then a new snapshot.
	undated int64
	// last has the latest time of each key, by its hash. No other key has had one at or after floor.
	last           map[uint64]int64
	floor, highest int64
}

// next returns the first time at or after the given one that is past all earlier ones of the key.
func (c *logClock) next(key uint64, at int64) int64 {
	if len(c.last) == maxClockKeys {
		c.forgetKeys()
	}
	if c.last == nil {
		c.last = map[uint64]int64{}
	}
	at = max(at, c.floor, c.last[key]+1)
	c.last[key], c.highest = at, max(c.highest, at)
	return at
}

func (c *logClock) forgetKeys() {
	clear(c.last)
	c.floor = c.highest + 1
}
