package web

import (
	"fmt"
	"html/template"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/internal/version"
	"github.com/lighterdata/lighter/runner/internal/store"
)

func templateFuncs() template.FuncMap {
	return template.FuncMap{
		"asset":      func(name string) string { return "/static/" + name + "?" + assetVersion() },
		"version":    version.String,
		"comma":      humanize.Comma,
		"count":      count,
		"message":    func(text string) string { return message(forPage(text)) },
		"size":       size,
		"when":       when,
		"next":       next,
		"stamp":      func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"took":       func(j *store.Job) string { return duration(took(j)) },
		"percent":    func(share float64) string { return humanize.FtoaWithDigits(100*share, 1) + "%" },
		"words":      func(v any) string { return capital(strings.ReplaceAll(fmt.Sprint(v), "_", " ")) },
		"sentence":   sentence,
		"hint":       func(hint string) string { return sentence(forPage(hint)) },
		"timing":     describeTiming,
		"lag":        lag,
		"trigger":    describeTrigger,
		"figure":     figure,
		"filePath":   filePath,
		"folderPath": folderPath,
		"hasSuffix":  strings.HasSuffix,
		"has":        slices.Contains[[]string],
		"join":       strings.Join,
		"pair":       func(a, b any) []any { return []any{a, b} },
	}
}

// count returns such as "1 row" or "1,200 rows".
func count(n any, noun string) string {
	return plural.Count(reflect.ValueOf(n).Int(), noun)
}

var connectorsName = regexp.MustCompile(`(?m)^(source|destination) (builtin:|\S+/)\S+: `)

// message leaves out which connector an error came from, since the page shows that.
// It also says once what a driver repeats for each way that it tried, as with TLS and without.
func message(text string) string {
	lines := strings.Split(connectorsName.ReplaceAllString(text, "$1: "), "\n")
	return sentence(strings.Join(slices.Compact(lines), "\n"))
}

func lag(seconds *float64) string { return duration(time.Duration(*seconds * float64(time.Second))) }

func size(bytes int64) string { return humanize.Bytes(uint64(max(0, bytes))) }

func took(j *store.Job) time.Duration {
	if j.FinishedAt.IsZero() {
		return time.Since(j.StartedAt)
	}
	return j.FinishedAt.Sub(j.StartedAt)
}

func duration(d time.Duration) string {
	switch {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", d/time.Minute, d%time.Minute/time.Second)
	}
	return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
}

// when returns a time relative to now.
func when(t time.Time) string {
	d, text := time.Until(t), ""
	switch span := d.Abs(); {
	case span < 2*time.Second && d > 0:
		return "in a moment"
	case span < 2*time.Second:
		return "just now"
	case span < time.Minute:
		text = fmt.Sprintf("%.0f s", span.Seconds())
	case span < time.Hour:
		text = fmt.Sprintf("%.0f min", span.Minutes())
	case span < 48*time.Hour:
		text = fmt.Sprintf("%.0f h", span.Hours())
	default:
		text = fmt.Sprintf("%.0f days", span.Hours()/24)
	}
	if d > 0 {
		return "in " + text
	}
	return text + " ago"
}

func capital(text string) string {
	first, n := utf8.DecodeRuneInString(text)
	if n == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[n:]
}

// sentence capitalizes a message, unless it starts with a name such as a key or a path.
func sentence(text string) string {
	word, _, _ := strings.Cut(text, " ")
	if strings.ContainsFunc(strings.TrimSuffix(word, ":"), func(r rune) bool { return !unicode.IsLetter(r) }) {
		return text
	}
	return capital(text)
}

// figure returns the label and the value of a connector's metric.
func figure(name string, value int64) []string {
	name, isSize := strings.CutSuffix(name, "_bytes")
	label := capital(strings.NewReplacer("http_", "HTTP ", "_wal", " WAL", "_", " ").Replace(name))
	if isSize {
		return []string{label, size(value)}
	}
	return []string{label, humanize.Comma(value)}
}

func describeTrigger(trigger string) string {
	if words, ok := map[string]string{"ui": "By hand", "api": "API", "cli": "Command line"}[trigger]; ok {
		return words
	}
	return capital(trigger)
}

func connectionPath(name string) string { return "/connections/" + url.PathEscape(name) }
