package engine

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/state"
)

func (j *job) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); j.tally.note(&j.tally.base.Warnings, text) {
		j.log.Warn().Msg(text)
	}
}

func (j *job) schemaChange(text string) {
	if j.tally.note(&j.tally.base.SchemaChanges, text) {
		j.log.Info().Msg("schema change: " + text)
	}
}

// reportTypes leaves it to a SQL destination, which says what became of its own columns.
func (j *job) reportTypes(load *state.Load) {
	if j.dest.Spec.Has(protocol.FeatureExec) {
		return
	}
	for _, change := range load.Retyped {
		j.schemaChange(fmt.Sprintf("stream %s: %s", load.ID(), change))
	}
}

// reportStreams puts the streams that came and went into the summary.
func (j *job) reportStreams(added, dropped []protocol.StreamID) {
	for _, id := range added {
		j.tally.note(&j.tally.base.NewStreams, id.String())
		j.tally.note(&j.tally.base.SchemaChanges, fmt.Sprintf("stream %s is new, and is synced", id)) // the summary shows it
	}
	for _, id := range dropped {
		j.tally.note(&j.tally.base.DroppedStreams, id.String())
	}
}

// reportSize warns of a completed load that has left less than half of the rows.
func (j *job) reportSize(load *state.Load) {
	rows := j.tally.stream(load.Stream).rowsLoaded()
	if load.RowsBefore == nil || 2*rows >= *load.RowsBefore {
		return
	}
	j.tally.setShrunk(load.ID(), Shrink{From: *load.RowsBefore, To: rows})
	j.warn("stream %s shrank from %s to %s", load.ID(), plural.Count(*load.RowsBefore, "row"), humanize.Comma(rows))
}

func (j *job) notice(n protocol.Notice) {
	if j.notices.withholds(n) {
		return
	}
	text := n.Message
	if n.Stream.Name != "" {
		text = fmt.Sprintf("stream %s: %s", n.Stream, text)
	}
	switch n.Kind {
	case protocol.NoticeWarning:
		j.warn("%s", text)
	case protocol.NoticeSchemaChange:
		j.schemaChange(text)
	case protocol.NoticeLag:
		j.noteLag(time.Duration(n.Value) * time.Millisecond)
	case protocol.NoticeNewStream:
		j.noteNewStream(n.Stream)
	case protocol.NoticeMetric:
		j.tally.update(func(r *Result) {
			if r.Metrics == nil {
				r.Metrics = map[string]int64{}
			}
			if _, known := r.Metrics[n.Message]; known || len(r.Metrics) < maxNotes {
				r.Metrics[n.Message] = n.Value
			}
		})
	default:
	}
}
