package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// statusOf returns a job's status from those of its workers.
func statusOf(results map[int]*Result, count int) store.Status {
	worstFirst := []store.Status{store.Running, store.Failed, store.Cancelled, store.Succeeded}
	worst := len(worstFirst) - 1
	for i := range count {
		if results[i] == nil {
			return store.Running
		}
		worst = min(worst, max(0, slices.Index(worstFirst, results[i].Status)))
	}
	return worstFirst[worst]
}

// merge returns the job's result from those of its workers. cause, if set, is why it ends, beyond what they say.
func (j *job) merge(results map[int]*Result, status store.Status, cause error) *Result {
	own := j.tally.snapshot(status, cause)
	r := &Result{Connection: own.Connection, JobID: own.JobID, Status: status, StartedAt: own.StartedAt, Seconds: own.Seconds, Error: own.Error, Streams: []StreamResult{}}
	for _, index := range slices.Sorted(maps.Keys(results)) {
		r.add(results[index])
	}
	r.Warnings = union(r.Warnings, own.Warnings)
	if len(results) > 1 {
		slices.SortFunc(r.Streams, func(a, b StreamResult) int { return state.CompareIDs(a.ID(), b.ID()) })
	}
	return r
}

func (r *Result) add(worker *Result) {
	r.Attempts = max(r.Attempts, worker.Attempts)
	r.Counts.add(worker.Counts)
	for _, s := range worker.Streams {
		if r.Status != store.Running && s.Status != StreamComplete && s.Status != StreamFailed {
			s.Status = StreamIncomplete
		}
		r.Streams = append(r.Streams, s)
	}
	r.Warnings, r.SchemaChanges = union(r.Warnings, worker.Warnings), union(r.SchemaChanges, worker.SchemaChanges)
	r.NewStreams, r.DroppedStreams = union(r.NewStreams, worker.NewStreams), union(r.DroppedStreams, worker.DroppedStreams)
	r.GoneStreams = union(r.GoneStreams, worker.GoneStreams)
	for name, value := range worker.Metrics {
		if r.Metrics == nil {
			r.Metrics = map[string]int64{}
		}
		r.Metrics[name] += value
	}
	if r.Status == store.Running || r.Status == store.Cancelled {
		r.RetryCause = r.RetryCause.with(worker.RetryCause)
	}
	if r.Status != store.Running {
		r.Error = r.Error.with(worker.Error)
	}
}

func (c *Counts) add(other Counts) {
	c.RecordsRead += other.RecordsRead
	c.RecordsCommitted += other.RecordsCommitted
	c.RecordsFlagged += other.RecordsFlagged
	c.Bytes += other.Bytes
	c.RecordsDeleted += other.RecordsDeleted
}

// with returns both problems as one. Either may be nil.
func (p *Problem) with(other *Problem) *Problem {
	if p == nil || other == nil {
		return cmp.Or(p, other)
	}
	join := func(a, b string) string {
		return strings.TrimSpace(strings.Join(union(strings.Split(a, "\n"), strings.Split(b, "\n")), "\n"))
	}
	both := &Problem{Message: join(p.Message, other.Message), Hint: join(p.Hint, other.Hint), Kind: p.Kind, Refused: p.Refused && other.Refused}
	both.addCodes(slices.Concat(p.Codes, other.Codes)...)
	both.Questions = slices.Clone(p.Questions)
	for _, q := range other.Questions {
		if !slices.ContainsFunc(p.Questions, func(known state.Question) bool { return known.Message == q.Message }) {
			both.Questions = append(both.Questions, q)
		}
	}
	return both
}

// union adds what list lacks, up to the most that a result holds.
func union(list, more []string) []string {
	for _, text := range more {
		if len(list) <= maxNotes && !slices.Contains(list, text) {
			list = append(list, text)
		}
	}
	return list
}

// restore takes over the figures of an earlier process.
func (t *tally) restore(r *Result) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.base.Attempts, t.base.Warnings, t.base.SchemaChanges, t.base.Metrics = r.Attempts, r.Warnings, r.SchemaChanges, r.Metrics
	t.base.NewStreams, t.base.DroppedStreams, t.base.GoneStreams = r.NewStreams, r.DroppedStreams, r.GoneStreams
	for _, s := range r.Streams {
		st := &streamTally{mode: s.Mode, complete: s.Status == StreamComplete, shrunk: s.Shrunk}
		st.Read.Store(s.RecordsRead)
		st.Committed.Store(s.RecordsCommitted)
		st.Flagged.Store(s.RecordsFlagged)
		st.Bytes.Store(s.Bytes)
		t.streams[s.ID()], t.order = st, append(t.order, s.ID())
	}
}
