package xlsxfile

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/nfp"

	"github.com/lighterdata/lighter/protocol"
)

// A format says what a cell's number stands for. Nothing else tells a date from a number.
type format uint8

const (
	asNumber format = iota
	asDate
	asTimestamp
	asTime
	asDuration
)

func (w *Workbook) readFormats() ([]format, error) {
	name := w.related["styles"]
	if name == "" {
		return nil, nil
	}
	var styles struct {
		Codes []struct {
			ID   int    `xml:"numFmtId,attr"`
			Code string `xml:"formatCode,attr"`
		} `xml:"numFmts>numFmt"`
		Cells []struct {
			ID int `xml:"numFmtId,attr"`
		} `xml:"cellXfs>xf"`
	}
	if err := w.decode(name, &styles); err != nil {
		return nil, err
	}
	custom := map[int]format{}
	for _, c := range styles.Codes {
		custom[c.ID] = formatOfCode(c.Code)
	}
	formats := make([]format, len(styles.Cells))
	for i, style := range styles.Cells {
		f, isCustom := custom[style.ID]
		if !isCustom {
			f = builtinFormat(style.ID)
		}
		formats[i] = f
	}
	return formats, nil
}

// builtinFormat follows ECMA-376, part 1, 18.8.30. Those from 27 to 36 and from 50 are East Asian and Thai.
func builtinFormat(id int) format {
	between := func(low, high int) bool { return low <= id && id <= high }
	switch {
	case id == 22, id == 77:
		return asTimestamp
	case id == 46, id == 79:
		return asDuration
	case between(18, 21), between(32, 33), between(45, 47), between(75, 80):
		return asTime
	case between(14, 17), between(27, 36), between(50, 58), between(71, 74), id == 81:
		return asDate
	}
	return asNumber
}

func formatOfCode(code string) format {
	const longest = 255 // that Excel takes
	if len(code) > 4*longest {
		return asNumber
	}
	parser := nfp.NumberFormatParser()
	sections := parser.Parse(code)
	if len(sections) == 0 {
		return asNumber
	}
	letters := ""
	for _, token := range sections[0].Items {
		switch token.TType {
		case nfp.TokenTypeElapsedDateTimes:
			return asDuration
		case nfp.TokenTypeDateTimes:
			letters += strings.ToLower(token.TValue)
		}
	}
	hasTime := strings.ContainsAny(letters, "hs")
	switch {
	case hasTime && strings.ContainsAny(letters, "yd"):
		return asTimestamp
	case hasTime:
		return asTime
	case strings.ContainsAny(letters, "ymd"):
		return asDate
	}
	return asNumber
}

const (
	dayMillis = 24 * 60 * 60 * 1000
	// lastDay is 31 December 9999.
	lastDay = 2_958_465
	// falseLeapDay is 29 February 1900, which Excel counts although there was none.
	falseLeapDay = 60

	timeLayout      = "15:04:05.999"
	timestampLayout = time.DateOnly + "T" + timeLayout
)

// numberCell reads a number as what its format makes of it.
func (w *Workbook) numberCell(text string, f format) (cell, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return cell{}, errors.New("a cell of a number holds something else")
	}
	if f != asNumber && math.Abs(n) <= lastDay {
		if c := w.timeCell(int64(math.Round(n*dayMillis)), f); c.kind != "" {
			return c, nil
		}
	}
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil { // it may have more digits than a float keeps
		return cell{kind: protocol.KindInteger, text: strconv.FormatInt(whole, 10)}, nil
	}
	switch size := math.Abs(n); {
	case n == math.Trunc(n) && size < 1<<53:
		return cell{kind: protocol.KindInteger, text: strconv.FormatInt(int64(n), 10)}, nil
	case size < 1e-6 || size >= 1e21:
		return cell{kind: protocol.KindDecimal, text: strconv.FormatFloat(n, 'e', -1, 64)}, nil
	}
	return cell{kind: protocol.KindDecimal, text: strconv.FormatFloat(n, 'f', -1, 64)}, nil
}

// timeCell returns a blank cell for a time before the year 1.
func (w *Workbook) timeCell(millis int64, f format) cell {
	switch {
	case f == asDuration, f == asTime && millis < 0:
		return cell{kind: protocol.KindString, text: duration(millis)}
	case f == asTime && millis < dayMillis:
		return cell{kind: protocol.KindTime, text: time.UnixMilli(millis).UTC().Format(timeLayout)}
	}
	epoch := time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
	switch day := millis / dayMillis; {
	case w.date1904:
		epoch = time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC)
	case day == falseLeapDay:
		return cell{kind: protocol.KindString, text: "1900-02-29"}
	case day >= 1 && day < falseLeapDay:
		epoch = epoch.AddDate(0, 0, 1)
	}
	t := time.UnixMilli(epoch.UnixMilli() + millis).UTC()
	switch {
	case t.Year() < 1 || t.Year() > 9999:
		return cell{}
	case f == asDate && millis%dayMillis == 0:
		return cell{kind: protocol.KindDate, text: t.Format(time.DateOnly)}
	}
	return cell{kind: protocol.KindTimestamp, text: t.Format(timestampLayout)}
}

// duration writes hours past 24, as in 36:00:00.
func duration(millis int64) string {
	if millis < 0 {
		return "-" + duration(-millis)
	}
	return fmt.Sprintf("%02d:%s", millis/time.Hour.Milliseconds(), time.UnixMilli(millis).UTC().Format("04:05.999"))
}

// isoCell reads a cell that has its date as text, as those of strict workbooks do.
func isoCell(text string, f format) cell {
	local := strings.TrimSuffix(text, "Z")
	if t, err := time.Parse(time.TimeOnly, strings.TrimPrefix(local, "T")); err == nil {
		return cell{kind: protocol.KindTime, text: t.Round(time.Millisecond).Format(timeLayout)}
	}
	if len(local) == len(time.DateOnly) {
		local += "T00:00:00"
	}
	t, err := time.Parse(timestampLayout, local)
	t = t.Round(time.Millisecond)
	switch {
	case err != nil:
		return cell{kind: protocol.KindString, text: text}
	case f != asTimestamp && t.UnixMilli()%dayMillis == 0:
		return cell{kind: protocol.KindDate, text: t.Format(time.DateOnly)}
	}
	return cell{kind: protocol.KindTimestamp, text: t.Format(timestampLayout)}
}
