package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
)

// A meter turns a run's figures into rates and times left.
type meter struct {
	result  *engine.Result
	printed time.Time
	// started holds the run's time at the last update before each stream began.
	started map[protocol.StreamID]float64
}

func newMeter() *meter {
	return &meter{printed: time.Now(), started: map[protocol.StreamID]float64{}, result: &engine.Result{}}
}

func (m *meter) update(r *engine.Result) {
	for _, s := range r.Streams {
		if _, known := m.started[s.ID()]; !known && s.RecordsRead > 0 {
			m.started[s.ID()] = m.result.Seconds
		}
	}
	m.result = r
}

func (m *meter) summary() string {
	r := m.result
	switch {
	case r.Activity != "":
		return r.Activity + ", " + seconds(r.Seconds)
	case r.Attempts == 0:
		return "starting, " + seconds(r.Seconds)
	case len(r.Streams) == 0:
		return "checking the connectors, " + seconds(r.Seconds)
	case r.Lag != nil:
		return fmt.Sprintf("following %s, lag %s, %s read, %s committed, %s",
			plural.Count(len(r.Streams), "stream"), seconds(*r.Lag), plural.Count(r.RecordsRead, "record"), humanize.Comma(r.RecordsCommitted), seconds(r.Seconds))
	}
	done := 0
	for _, s := range r.Streams {
		if s.Status == engine.StreamComplete {
			done++
		}
	}
	return fmt.Sprintf("%d of %s, %s read (%s), %s committed, %s",
		done, plural.Count(len(r.Streams), "stream"), plural.Count(r.RecordsRead, "record"), humanize.Bytes(uint64(r.Bytes)), humanize.Comma(r.RecordsCommitted), seconds(r.Seconds))
}

// streamLines returns a table of at most limit streams, preferring those under way.
func (m *meter) streamLines(limit int) []string {
	streams := m.result.Streams
	if len(streams) > limit {
		streams = slices.DeleteFunc(slices.Clone(streams), func(s engine.StreamResult) bool {
			return s.Status == engine.StreamComplete || s.Status == engine.StreamPending
		})
		streams = streams[:min(limit, len(streams))]
	}
	if len(streams) == 0 {
		return nil
	}
	t := newTable("STREAM", ">RECORDS", ">PER SECOND", "PROGRESS")
	for _, s := range streams {
		rate, state := "", strings.ReplaceAll(string(s.Status), "_", " ")
		if elapsed := m.result.Seconds - m.started[s.ID()]; s.Status == engine.StreamRunning && s.RecordsRead > 0 && elapsed > 0 {
			perSecond := float64(s.RecordsRead) / elapsed
			rate = humanize.Comma(int64(perSecond))
			if left := s.Estimate - s.RecordsRead; left > 0 {
				const width = 20
				filled := int(width * s.RecordsRead / s.Estimate)
				state = fmt.Sprintf("%s%s %d%%, %s left", strings.Repeat("█", filled), strings.Repeat("░", width-filled),
					100*s.RecordsRead/s.Estimate, seconds(float64(left)/perSecond))
			}
		}
		t.add(s.ID().String(), humanize.Comma(s.RecordsRead), rate, state)
	}
	return t.lines()
}

func seconds(s float64) string {
	if s < 60 {
		return fmt.Sprintf("%.1fs", s)
	}
	return (time.Duration(s) * time.Second).String()
}
