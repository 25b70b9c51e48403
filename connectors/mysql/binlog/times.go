package binlog

import "time"

// A moment has the fields of a date or a time, which need not be those of a real one.
type moment struct {
	year, month, day, hour, minute, second, micros uint64
	isNegative                                     bool
}

// AppendTime is for a Date, a DateTime, a Time, and a Timestamp, which it gives in UTC.
func (c *Column) AppendTime(dst, data []byte) []byte {
	m := c.moment(data)
	switch c.Class {
	case Date:
		return m.appendDate(dst)
	case Time:
		return m.appendClock(dst, c.scale)
	default:
		return m.appendClock(append(m.appendDate(dst), ' '), c.scale)
	}
}

// microsPerUnit has the unit of a fraction of a second, by the number of its bytes.
var microsPerUnit = [4]uint64{0, 10000, 100, 1}

func (c *Column) moment(data []byte) moment {
	fraction := (c.scale + 1) / 2
	switch {
	case c.Class == Date:
		n := little(data)
		return moment{year: n >> 9, month: n >> 5 & 15, day: n & 31}
	case c.Class == Timestamp && c.isOld:
		return fromUnix(little(data), 0)
	case c.Class == Timestamp:
		return fromUnix(big(data[:4]), big(data[4:])*microsPerUnit[fraction])
	case c.isOld:
		return fromDigits(signed(little(data), c.size), c.Class == Time)
	}
	// It is one number, with half its range added so that it sorts as bytes.
	n := int64(big(data) - 1<<(8*len(data)-1))
	size := absolute(n)
	micros := size & (1<<(8*fraction) - 1) * microsPerUnit[fraction]
	m := fromBits(size>>(8*fraction), micros, c.Class == Time)
	m.isNegative = n < 0
	return m
}

func absolute(n int64) uint64 { return uint64(max(n, -n)) }

func fromUnix(seconds, micros uint64) moment {
	if seconds == 0 && micros == 0 {
		return moment{}
	}
	t := time.Unix(int64(seconds), 0).UTC()
	year, month, day := t.Date()
	clock := seconds % (24 * 3600)
	return moment{year: uint64(year), month: uint64(month), day: uint64(day), hour: clock / 3600, minute: clock / 60 % 60, second: clock % 60, micros: micros}
}

// fromDigits reads a number like 20240701123000, or like -8385959 for a time.
func fromDigits(digits int64, isDuration bool) moment {
	n := absolute(digits)
	m := moment{hour: n / 1e4, minute: n / 100 % 100, second: n % 100, isNegative: digits < 0}
	if !isDuration {
		date := n / 1e6
		m.year, m.month, m.day, m.hour = date/1e4, date/100%100, date%100, m.hour%100
	}
	return m
}

func fromBits(n, micros uint64, isDuration bool) moment {
	m := moment{hour: n >> 12, minute: n >> 6 & 63, second: n & 63, micros: micros}
	if !isDuration {
		months := n >> 22
		m.year, m.month, m.day, m.hour = months/13, months%13, n>>17&31, m.hour&31
	}
	return m
}

func (m moment) appendDate(dst []byte) []byte {
	dst = append(appendDigits(dst, m.year, 4), '-')
	dst = append(appendDigits(dst, m.month, 2), '-')
	return appendDigits(dst, m.day, 2)
}

func (m moment) appendClock(dst []byte, scale int) []byte {
	if m.isNegative {
		dst = append(dst, '-')
	}
	if m.hour >= 100 {
		dst = appendDigits(dst, m.hour/100, 1)
	}
	dst = append(appendDigits(dst, m.hour, 2), ':')
	dst = append(appendDigits(dst, m.minute, 2), ':')
	dst = appendDigits(dst, m.second, 2)
	if scale == 0 {
		return dst
	}
	dst = appendDigits(append(dst, '.'), m.micros, 6)
	return dst[:len(dst)-6+scale]
}
