package singer

import (
	"bytes"
	"cmp"
	"io"
	"regexp"

	"github.com/lighterdata/lighter/protocol"
)

const (
	maxMetrics = 50
	// maxReason is the longest line that is quoted as the reason of a failure.
	maxReason = 2000
)

// activationIgnored is what Meltano's SDK logs for a target that does not implement activation.
const activationIgnored = "ACTIVATE_VERSION message received but not implemented"

// forwardLog passes stderr on, but for metrics, which it adds up. It returns
// the line that best explains a failure: singer-python's CRITICAL one, or the last.
func (s *session) forwardLog(stderr io.Reader) string {
	var critical, last string
	totals := map[string]float64{}
	lines := protocol.NewLineReader(stderr)
	for {
		line, err := lines.Next()
		if err != nil {
			_, _ = io.Copy(io.Discard, stderr) // a log is not worth failing for
			return cmp.Or(critical, last)
		}
		if s.count(line, totals) {
			continue
		}
		s.log(line)
		if bytes.Contains(line, []byte(activationIgnored)) {
			s.ignoredActivation.Store(true)
		}
		if line = bytes.TrimSpace(line); len(line) > 0 && len(line) <= maxReason {
			last = string(line)
			if reason, ok := bytes.CutPrefix(line, []byte("CRITICAL ")); ok && critical == "" {
				critical = string(reason)
			}
		}
	}
}

func (s *session) log(line []byte) { _, _ = s.stderr.w.Write(append(line[:len(line):len(line)], '\n')) }

var metricName = regexp.MustCompile(`^\w{1,64}$`)

// count reports whether the line is a metric. One also shows that a tap with no rows to send is at work.
func (s *session) count(line []byte, totals map[string]float64) bool {
	_, body, found := bytes.Cut(line, []byte("METRIC: "))
	if !found {
		return false
	}
	point := parseObject(body)
	if !metricName.MatchString(point.text("metric")) {
		return false
	}
	name, value := "tap_"+point.text("metric"), decode[float64](point.get("value"))
	if s.cmd.Stdin {
		name = "target_" + point.text("metric")
	}
	if point.text("type") == "timer" {
		name, value = name+"_ms", value*1000
	}
	if _, known := totals[name]; known || len(totals) < maxMetrics {
		totals[name] += value
		s.notify(protocol.Notice{Kind: protocol.NoticeMetric, Message: name, Value: int64(totals[name])})
	}
	s.notify(protocol.Notice{Kind: protocol.NoticeAlive})
	return true
}
