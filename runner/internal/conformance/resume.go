package conformance

import (
	"context"
	"slices"

	"github.com/lighterdata/lighter/internal/plural"
)

// testIncremental reads a stream from the start, and again from some of its
// checkpoints. full is its full refresh, or nil.
func (k *kit) testIncremental(ctx context.Context, s *stream, full *reading) {
	if len(s.cursor) == 0 && !s.SourceDefinedCursor {
		for _, c := range []check{checkIncremental, checkResume, checkProgress} {
			k.report.note(c, "%s has no cursor; name one with --cursor", s.ID())
		}
		return
	}
	all := k.read(ctx, checkIncremental, s, nil)
	if all == nil {
		return
	}
	if all.cut {
		k.report.note(checkResume, "%s has more records than --limit", s.ID())
		k.report.note(checkProgress, "%s has more records than --limit", s.ID())
		return
	}
	if full != nil {
		if lost, first := missing(full.records, all.records); lost > 0 {
			k.report.fail(checkIncremental, "with no state, read from the very beginning, and include records with no cursor value",
				"an incremental read of %s from no state lacks %d of the %d records of a full refresh, the first being record %d", s.ID(), lost, len(full.records), first)
		}
	}
	var last checkpoint
	if len(all.checkpoints) > 0 {
		last = all.checkpoints[len(all.checkpoints)-1]
	}
	if open := len(all.records) - last.after; open > 0 {
		k.report.fail(checkIncremental, "send a STATE after the last record, or a destination never commits it",
			"no state follows the last %s of %s", plural.Count(open, "record"), s.ID())
	}

	// Oldest first: a change log may forget what precedes a state that it is given.
	trials := all.trials()
	if len(trials) == 0 && len(all.records) > 0 {
		k.report.note(checkResume, "%s sent no checkpoint before its last record; try it with more data", s.ID())
	}
	for _, from := range trials {
		k.testResume(ctx, s, all, from)
	}
	if last.after > 0 && last.after == len(all.records) {
		k.testProgress(ctx, s, all, last)
	} else if len(all.records) == 0 {
		k.report.note(checkResume, "%s has no records", s.ID())
		k.report.note(checkProgress, "%s has no records", s.ID())
	}
}

// trials returns the checkpoints to resume from: of those that records follow,
// the first, the middle and the last, and one between records with equal cursors.
func (r *reading) trials() (trials []checkpoint) {
	inner := slices.DeleteFunc(slices.Clone(r.checkpoints), func(c checkpoint) bool { return c.after == len(r.records) })
	tie := slices.IndexFunc(inner, func(c checkpoint) bool {
		return c.after > 0 && r.records[c.after-1].cursor == r.records[c.after].cursor
	})
	for i, c := range inner {
		if i == 0 || i == tie || i == len(inner)/2 || i == len(inner)-1 {
			trials = append(trials, c)
		}
	}
	return trials
}

func (k *kit) testResume(ctx context.Context, s *stream, all *reading, from checkpoint) {
	resumed := k.read(ctx, checkResume, s, from.state)
	if resumed == nil || resumed.cut {
		return
	}
	if lost, first := missing(all.records[from.after:], resumed.records); lost > 0 {
		k.report.fail(checkResume,
			"a state may cover only records that were sent before it: read in the cursor's order, and resume at the saved value, not past it, if records can share one",
			"resuming %s from the checkpoint after record %d lost %s, the first being record %d", s.ID(), from.after, plural.Count(lost, "record"), from.after+first)
	}
}

func (k *kit) testProgress(ctx context.Context, s *stream, all *reading, last checkpoint) {
	again := k.read(ctx, checkProgress, s, last.state)
	if again == nil {
		return
	}
	// Records at the saved cursor value may fairly come again.
	oneValue := len(s.cursor) > 0 && !slices.ContainsFunc(all.records, func(r record) bool { return r.cursor != all.records[0].cursor })
	if skipped, _ := missing(all.records, again.records); skipped == 0 && len(all.records) > 1 && !oneValue {
		k.report.fail(checkProgress, "read the file given with --state, and start from it; if a recent window is read again on purpose, test with older data too",
			"resuming %s from its last checkpoint sent all %d records again", s.ID(), len(all.records))
	}
}

// missing counts the wanted records that are not among got, and gives the number of the first.
func missing(want, got []record) (n, first int) {
	have := map[digest]int{}
	for _, r := range got {
		have[r.id]++
	}
	for i, r := range want {
		if have[r.id]--; have[r.id] < 0 {
			if n++; n == 1 {
				first = i + 1
			}
		}
	}
	return n, first
}
