package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// printSummary writes the closing table of a run.
func printSummary(w io.Writer, r *engine.Result) {
	if len(r.Streams) > 0 {
		t := newTable("STREAM", "MODE", ">READ", ">COMMITTED", ">SIZE", "STATUS")
		for _, s := range r.Streams {
			status := string(s.Status)
			if s.RecordsFlagged > 0 {
				status += fmt.Sprintf(", %s flagged", humanize.Comma(s.RecordsFlagged))
			}
			if s.RecordsDeleted > 0 {
				status += fmt.Sprintf(", %s deleted", humanize.Comma(s.RecordsDeleted))
			}
			if s.Shrunk != nil {
				status += fmt.Sprintf(", shrank from %s to %s", plural.Count(s.Shrunk.From, "row"), humanize.Comma(s.Shrunk.To))
			}
			t.add(s.ID().String(), string(s.Mode), humanize.Comma(s.RecordsRead), humanize.Comma(s.RecordsCommitted), humanize.Bytes(uint64(s.Bytes)), status)
		}
		_ = t.print(w) // as with the lines below, there is nowhere to report a lost stdout
	}
	line := fmt.Sprintf("%s %s in %s: %s read, %s committed", r.Connection, r.Status, seconds(r.Seconds),
		plural.Count(r.RecordsRead, "record"), humanize.Comma(r.RecordsCommitted))
	if r.DryRun {
		line += " (dry run)"
	}
	if r.Attempts > 1 {
		line += fmt.Sprintf(", in %d attempts", r.Attempts)
	}
	if r.JobID > 0 {
		line += fmt.Sprintf(" (job %d)", r.JobID)
	}
	fmt.Fprintln(w, strings.TrimSpace(line))
	if r.RecordsFlagged > 0 {
		fmt.Fprintf(w, "%s of %s flagged: a value did not fit or could not be read, and the row's _lighter_meta has what is known of it\n",
			humanize.Comma(r.RecordsFlagged), plural.Count(r.RecordsCommitted, "row"))
	}
	if len(r.NewStreams) > 0 {
		fmt.Fprintf(w, "new %s: %s\n", plural.Word(len(r.NewStreams), "stream", ""), printable(strings.Join(r.NewStreams, ", ")))
	}
	if dropped := r.Deselected(); len(dropped) > 0 {
		fmt.Fprintf(w, "no longer synced, but not deleted: %s\n", printable(strings.Join(dropped, ", ")))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Metrics)) {
		value := humanize.Comma(r.Metrics[name])
		label, isSize := strings.CutSuffix(name, "_bytes")
		if isSize {
			value = humanize.Bytes(uint64(max(0, r.Metrics[name])))
		}
		fmt.Fprintf(w, "%s: %s\n", printable(strings.ReplaceAll(label, "_", " ")), value)
	}
}

// conclude shows how a run ended, except for its JSON. A run that was refused
// before it began has only its error.
func (a *app) conclude(label string, r *engine.Result) {
	a.console.finished(label)
	if endedByClosedPipe(r) {
		return
	}
	if !a.json && (len(r.Streams) > 0 || r.Error == nil) {
		a.console.aside(func() { printSummary(a.stdout, r) })
	}
	if r.Error == nil {
		return
	}
	problem := *r.Error
	if problem.Hint == "" && r.JobID > 0 && !problem.Refused && r.Status == store.Failed {
		problem.Hint = fmt.Sprintf("read the log with `runner jobs logs %d`", r.JobID)
	}
	a.console.problem(label, &problem)
}

// outcome returns the exit code of some runs: wrong usage only if every failure was.
func outcome(problems ...*engine.Problem) error {
	var worst error
	for _, p := range problems {
		if p != nil && !errors.Is(worst, exitCode(exitFailed)) {
			worst = codeOf(p)
		}
	}
	return worst
}
