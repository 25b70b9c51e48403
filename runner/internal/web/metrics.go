package web

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// A meter counts the runs of this process, by connection.
type meter struct {
	mu     sync.Mutex
	totals map[string]*totals
}

type totals struct {
	engine.Counts
	runs    map[store.Status]int64
	seconds float64
	// reported holds the connectors' own figures, from the job with that id.
	reported   map[string]int64
	reportedBy int64
	// counted is the part of job countedJob, which is running, that is in the sums already.
	counted    engine.Counts
	countedJob int64
	// currentAt is when the source had nothing that is not confirmed by now. It is zero until the connection is attached.
	currentAt time.Time
}

// of needs m.mu held.
func (m *meter) of(connection string) *totals {
	if m.totals == nil {
		m.totals = map[string]*totals{}
	}
	if m.totals[connection] == nil {
		m.totals[connection] = &totals{runs: map[store.Status]int64{}}
	}
	return m.totals[connection]
}

// Count adds a run to the metrics: one that has finished, or one of a followed connection as far as it has come.
func (s *Server) Count(r *engine.Result) {
	s.meter.mu.Lock()
	defer s.meter.mu.Unlock()
	t := s.meter.of(r.Connection)
	var before engine.Counts
	if r.JobID == t.countedJob {
		before = t.counted
	}
	t.RecordsRead += r.RecordsRead - before.RecordsRead
	t.RecordsCommitted += r.RecordsCommitted - before.RecordsCommitted
	t.RecordsFlagged += r.RecordsFlagged - before.RecordsFlagged
	t.Bytes += r.Bytes - before.Bytes
	if r.Status != store.Running {
		t.runs[r.Status]++
		t.seconds += r.Seconds
		return
	}
	if r.JobID != 0 {
		t.counted, t.countedJob = r.Counts, r.JobID
	}
	if r.Lag != nil {
		t.currentAt = time.Now().Add(-time.Duration(*r.Lag * float64(time.Second)))
		t.reported, t.reportedBy = r.Metrics, r.JobID
	}
}

// A sample adds one value to a metric, with its labels besides the connection's.
type sample func(value float64, labels ...*dto.LabelPair)

func label(name, value string) *dto.LabelPair { return &dto.LabelPair{Name: &name, Value: &value} }

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

const (
	counter = dto.MetricType_COUNTER
	gauge   = dto.MetricType_GAUGE
)

// A family is one metric. collect gives its samples for one connection.
type family struct {
	name    string
	kind    dto.MetricType
	help    string
	collect func(sample, *status, *totals)
}

var families = []family{
	{"runs_total", counter, "Runs that this server finished.", func(put sample, _ *status, t *totals) {
		for _, outcome := range []store.Status{store.Succeeded, store.Failed, store.Cancelled} {
			put(float64(t.runs[outcome]), label("status", string(outcome)))
		}
	}},
	{"run_seconds_total", counter, "Time that those runs took.", func(put sample, _ *status, t *totals) {
		put(t.seconds)
	}},
	{"records_read_total", counter, "Records read from the source.", func(put sample, _ *status, t *totals) {
		put(float64(t.RecordsRead))
	}},
	{"records_committed_total", counter, "Records that the destination confirmed.", func(put sample, _ *status, t *totals) {
		put(float64(t.RecordsCommitted))
	}},
	{"records_flagged_total", counter, "Records with a value that had to be changed.", func(put sample, _ *status, t *totals) {
		put(float64(t.RecordsFlagged))
	}},
	{"bytes_total", counter, "Size of the records as JSON.", func(put sample, _ *status, t *totals) {
		put(float64(t.Bytes))
	}},
	{"last_success_timestamp_seconds", gauge, "When a run last succeeded, or 0.", func(put sample, v *status, _ *totals) {
		if v.LastSuccess == nil {
			put(0)
		} else {
			put(float64(v.LastSuccess.FinishedAt.Unix()))
		}
	}},
	{"last_run_duration_seconds", gauge, "How long the last run took.", func(put sample, v *status, _ *totals) {
		if v.LastJob != nil {
			put(took(v.LastJob).Seconds())
		}
	}},
	{"connection_health", gauge, "1 for the connection's present health.", func(put sample, v *status, _ *totals) {
		for _, health := range healths {
			put(oneIf(v.Health == health), label("health", health))
		}
	}},
	{"connection_running", gauge, "1 while it runs.", func(put sample, v *status, _ *totals) {
		put(oneIf(v.Running))
	}},
	{"lag_seconds", gauge, "How far a followed connection is behind its source. It grows while that is not attached.", func(put sample, v *status, t *totals) {
		if v.Follow && !t.currentAt.IsZero() && !v.isFollowedAfter(t.countedJob) {
			put(time.Since(t.currentAt).Seconds())
		}
	}},
	{"last_verify_timestamp_seconds", gauge, "When a verification last compared every stream.", func(put sample, v *status, _ *totals) {
		if v.Verified != "" && v.Verified != engine.NotCompared {
			put(float64(v.Connection.Verified.FinishedAt.Unix()))
		}
	}},
	{"verify_wrong_rows", gauge, "Rows that the last verification found missing, extra or different.", func(put sample, v *status, _ *totals) {
		if v.Verified != "" {
			put(float64(v.Connection.Verified.Wrong().Total()))
		}
	}},
	{"connector_metric", gauge, "A figure that a connector reported, such as retained_wal_bytes.", func(put sample, _ *status, t *totals) {
		for _, name := range slices.Sorted(maps.Keys(t.reported)) {
			put(float64(t.reported[name]), label("metric", name))
		}
	}},
}

// gather returns a family's samples for all connections. It needs m.mu held.
func (m *meter) gather(f family, connections []status) *dto.MetricFamily {
	gathered := &dto.MetricFamily{Name: new("lighter_" + f.name), Help: &f.help, Type: &f.kind}
	for i, connection := range connections {
		put := func(value float64, labels ...*dto.LabelPair) {
			metric := &dto.Metric{Label: slices.Insert(labels, 0, label("connection", connection.Name))}
			if f.kind == counter {
				metric.Counter = &dto.Counter{Value: &value}
			} else {
				metric.Gauge = &dto.Gauge{Value: &value}
			}
			gathered.Metric = append(gathered.Metric, metric)
		}
		f.collect(put, &connections[i], m.of(connection.Name))
	}
	return gathered
}

// metrics writes Prometheus's text format.
func (s *Server) metrics(r *request) (any, error) {
	all, err := s.statuses(r)
	if err != nil {
		return nil, err
	}
	for i := range all {
		s.readReported(r, &all[i])
	}
	s.meter.mu.Lock()
	defer s.meter.mu.Unlock()
	maps.DeleteFunc(s.meter.totals, func(name string, _ *totals) bool {
		_, gone := r.view.Connection(name)
		return gone != nil
	})
	var out bytes.Buffer
	for _, f := range families {
		gathered := s.meter.gather(f, all)
		if len(gathered.Metric) == 0 {
			continue // the library refuses a family with no samples
		}
		if _, err := expfmt.MetricFamilyToText(&out, gathered); err != nil {
			return nil, err
		}
	}
	return file{contentType: string(expfmt.NewFormat(expfmt.TypeTextPlain)), content: out.Bytes()}, nil
}

// readReported reads each job's summary once. A run that reported nothing leaves the earlier figures.
func (s *Server) readReported(r *request, v *status) {
	for _, job := range []*store.Job{v.LastSuccess, v.LastJob} {
		s.meter.mu.Lock()
		t := s.meter.of(v.Name)
		isNews := cmp.Or(job, &store.Job{}).ID > t.reportedBy
		s.meter.mu.Unlock()
		if !isNews {
			continue
		}
		if full, err := s.report(r.ctx, job.ID); err == nil { // else it was pruned just now
			s.meter.mu.Lock()
			t.reportedBy = job.ID
			if len(full.Result.Metrics) > 0 {
				t.reported = full.Result.Metrics
			}
			s.meter.mu.Unlock()
		}
	}
}
