package httpsource

import (
	"bytes"
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"

	"github.com/lighterdata/lighter/connectors/internal/template"
	"github.com/lighterdata/lighter/internal/infer"
)

// unbounded is below every position, and far enough from the least int64 to subtract from.
const unbounded = math.MinInt64 / 2

const defaultLookback = 10 * time.Minute

// A cursor converts between an API's values and positions. A position is Unix
// microseconds, or the integer itself.
type cursor struct {
	*Incremental
	start template.Text
	// step is the least that the format can tell apart.
	step, window, lookback int64
}

func (c *compiler) cursor(i *Incremental) *cursor {
	k := &cursor{Incremental: i, start: c.text("incremental.start", string(i.Start)), step: stepOf(i.Format)}
	for key, format := range map[string]string{"format": i.Format, "cursor_format": cmp.Or(i.CursorFormat, "rfc3339")} {
		if stepOf(format) == 0 {
			c.problem("incremental."+key, "must be rfc3339, date, unix, unix_ms, integer, or a strftime pattern such as %%Y-%%m-%%d %%H:%%M:%%S")
			return k
		}
	}
	var err error
	if k.window, err = i.Window.length(k.isTime()); err != nil {
		c.problem("incremental.window", "%v", err)
	} else if i.Window != "" && k.window < k.step {
		c.problem("incremental.window", "is shorter than one step of the format")
	}
	if k.lookback, err = i.Lookback.length(k.isTime()); err != nil {
		c.problem("incremental.lookback", "%v", err)
	} else if i.Lookback == "" && k.isTime() {
		k.lookback = defaultLookback.Microseconds()
	}
	// An API may leave out the very value that it is given, and with it a later tie.
	k.lookback = max(k.lookback, k.step)
	if _, ok := k.typed(string(i.Start)); !ok && k.start.Refs == nil {
		c.problem("incremental.start", "must be %s", k.expected())
	}
	return k
}

// stepOf is 0 for a format that is not known.
func stepOf(format string) int64 {
	has := func(verbs string) bool {
		return strings.ContainsFunc(verbs, func(verb rune) bool { return strings.Contains(format, "%"+string(verb)) })
	}
	switch {
	case format == "integer":
		return 1
	case format == "unix_ms":
		return time.Millisecond.Microseconds()
	case format == "rfc3339", format == "unix", has("ST"):
		return time.Second.Microseconds()
	case has("MR"):
		return time.Minute.Microseconds()
	case has("H"):
		return time.Hour.Microseconds()
	case format == "date", has("deFD"):
		return day.Microseconds()
	}
	return 0
}

func (k *cursor) isTime() bool { return k.Format != "integer" }

func (k *cursor) expected() string {
	if k.isTime() {
		return "a date or time such as 2024-01-31 or 2024-01-31T09:00:00Z"
	}
	return "a whole number"
}

// parse reads a record's raw value. A time with no zone is taken as UTC.
func (k *cursor) parse(raw []byte) (position int64, ok bool) {
	text := bytes.Trim(raw, `"`)
	if bytes.IndexByte(text, '\\') >= 0 {
		text = []byte(template.String(raw))
	}
	if k.CursorFormat == "" && k.isTime() {
		if m, ok := infer.ParseMoment(text); ok {
			return m.Time().UnixMicro(), true
		}
	}
	switch format := cmp.Or(k.CursorFormat, k.Format); format {
	case "integer":
		n, err := strconv.ParseInt(string(text), 10, 64)
		return n, err == nil && n > unbounded
	case "unix", "unix_ms":
		f, err := strconv.ParseFloat(string(text), 64)
		f *= float64(stepOf(format))
		return int64(math.Round(f)), err == nil && math.Abs(f) < latest
	case "rfc3339", "date":
		m, ok := infer.ParseMoment(text)
		return m.Time().UnixMicro(), ok
	default:
		t, err := strftime.Parse(format, string(text))
		return t.UnixMicro(), err == nil
	}
}

// latest is the year 10000. Beyond it a number is of another unit than was described.
const latest = 253402300800e6

// typed reads a value that a user wrote, or the state's. The empty one is unbounded.
func (k *cursor) typed(text string) (position int64, ok bool) {
	if text == "" {
		return unbounded, true
	}
	return (&cursor{Incremental: &Incremental{Format: k.Format}}).parse([]byte(text))
}

// stored is the reverse of typed, and exact.
func (k *cursor) stored(position int64) string {
	switch {
	case position <= unbounded:
		return ""
	case k.isTime():
		return time.UnixMicro(position).UTC().Format(time.RFC3339Nano)
	}
	return strconv.FormatInt(position, 10)
}

// floor rounds down to what the format can say.
func (k *cursor) floor(position int64) int64 {
	if position <= unbounded {
		return unbounded
	}
	return position - (position%k.step+k.step)%k.step
}

// raw returns a position as the API takes it, in JSON.
func (k *cursor) raw(position int64) []byte {
	if position <= unbounded {
		return nil
	}
	t := time.UnixMicro(position).UTC()
	switch k.Format {
	case "integer", "unix", "unix_ms":
		return strconv.AppendInt(nil, position/k.step, 10)
	case "rfc3339":
		return template.Quote(t.Format(time.RFC3339))
	case "date":
		return template.Quote(t.Format(time.DateOnly))
	default:
		return template.Quote(strftime.Format(k.Format, t))
	}
}
