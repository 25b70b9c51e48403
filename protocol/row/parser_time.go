package row

import (
	"math"

	"github.com/lighterdata/lighter/protocol"
)

var powersOfTen = [...]int32{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// surplusNanos returns the part of a second that a column of type t has no digits for.
func surplusNanos(t *protocol.Type, nanos int32) int32 { return nanos % powersOfTen[9-t.Scale] }

func dateKind(t *protocol.Type) Kind {
	switch t.Kind {
	case protocol.KindDate:
		return Date
	case protocol.KindTimestamp:
		return Timestamp
	default:
		return TimestampTZ
	}
}

// inTimeRange reports whether the destination holds a date or a timestamp that far from the present.
func (p *Parser) inTimeRange(v *Value) bool {
	switch {
	case v.Float != 0:
		return p.InfiniteTimes
	case v.Kind == Date:
		return p.MinTime <= v.Int && v.Int <= p.MaxDate
	}
	return p.MinTime <= v.Int && v.Int <= p.MaxTime
}

func (p *Parser) holdsTime(t *protocol.Type, v *Value) bool {
	return p.inTimeRange(v) && surplusNanos(t, v.Nanos) == 0
}

// parseDate reads a date or a timestamp. One with no zone is taken to be in UTC.
func (p *Parser) parseDate(t *protocol.Type, text []byte, v *Value) Outcome {
	v.Kind = dateKind(t)
	switch string(text) {
	case "infinity", "Infinity":
		v.Float = math.Inf(1)
		return outcomeOf(p.InfiniteTimes)
	case "-infinity", "-Infinity":
		v.Float = math.Inf(-1)
		return outcomeOf(p.InfiniteTimes)
	}
	m, ok := ParseMoment(text)
	v.Int = m.Unix()
	losesZone := m.Offset != 0 && v.Kind != TimestampTZ
	losesClock := v.Kind == Date && m.Clock != (Clock{})
	if !ok || losesZone || losesClock || !p.inTimeRange(v) {
		return Unfit
	}
	return setNanos(t, m.Clock, v)
}

func parseTimeOfDay(t *protocol.Type, text []byte, v *Value) Outcome {
	m, ok := ParseTimeOfDay(text)
	v.Kind, v.Int, v.Offset = TimeTZ, int64(m.Seconds), m.Offset
	if t.Kind == protocol.KindTime {
		v.Kind = Time
	}
	losesZone := m.Offset != 0 && v.Kind == Time
	if !ok || losesZone {
		return Unfit
	}
	return setNanos(t, m.Clock, v)
}

// setNanos gives v as much of the part of a second as its column holds.
func setNanos(t *protocol.Type, clock Clock, v *Value) Outcome {
	surplus := surplusNanos(t, clock.Nanos)
	v.Nanos = clock.Nanos - surplus
	if surplus != 0 || clock.Finer {
		return Altered
	}
	return Fits
}
