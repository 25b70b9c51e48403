package web

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

// The healths of a connection, from the one that most needs attention.
const (
	failing = "failing"
	stale   = "stale"
	healthy = "healthy"
	unrun   = "new"
	paused  = "paused"
)

var healths = []string{failing, stale, healthy, unrun, paused}

// A status is a connection as it is shown. It holds no config.
type status struct {
	registry.Draft
	// Revision is empty for a connection of the file.
	Revision string `json:"revision,omitempty"`
	// Origin is "file" or "server".
	Origin     string    `json:"origin"`
	Needs      []string  `json:"needs,omitempty"`
	Health     string    `json:"health"`
	Paused     bool      `json:"paused"`
	Running    bool      `json:"running"`
	Queued     bool      `json:"queued"`
	NextRun    time.Time `json:"next_run,omitzero"`
	NextVerify time.Time `json:"next_verify,omitzero"`
	// Verified is how its last verification came out.
	Verified    engine.Verdict `json:"verified,omitempty"`
	RunningJob  *store.Job     `json:"running_job,omitempty"`
	LastJob     *store.Job     `json:"last_job,omitempty"`
	LastSuccess *store.Job     `json:"last_success,omitempty"`

	Connection *registry.Connection `json:"-"`
	// Failure is the job that makes it failing, or nil.
	Failure *store.Job `json:"-"`
	// Following says that its running job is attached to a log. Busy says that any other is running or waiting.
	Following, Busy bool `json:"-"`
}

// NewestJob returns the id of its running job, or else of its last, or 0.
func (v *status) NewestJob() int64 { return cmp.Or(v.RunningJob, v.LastJob, &store.Job{}).ID }

// isFollowedAfter reports whether a later job than that one is attached, as it is once another server has taken over.
func (v *status) isFollowedAfter(job int64) bool {
	return v.RunningJob != nil && v.RunningJob.Kind == engine.KindFollow && v.RunningJob.ID > job
}

func (s *Server) statusWith(c *registry.Connection, latest store.LatestJobs) status {
	now := s.reg.Scheduler.Status(c.Name, latest)
	v := status{
		Draft:  registry.Draft{Name: c.Name, Source: c.SourceName, Dest: c.DestName, Schedule: c.Schedule, Timezone: c.Timezone, Follow: c.Follow, Verify: c.Verify},
		Origin: "file", Needs: c.Needs, Health: healthy, Paused: now.Paused, Queued: now.Queued, NextRun: now.Next, NextVerify: now.NextVerify,
		Running: now.Running || latest.Running != nil, RunningJob: latest.Running, LastJob: latest.Finished, LastSuccess: latest.Succeeded,
		Connection: c,
	}
	if c.Draft != nil {
		v.Draft, v.Origin = *c.Draft, "server"
		v.Revision = c.Draft.Revision()
	}
	if c.Verified != nil {
		v.Verified = c.Verified.Status
	}
	v.Following = latest.Running != nil && latest.Running.Kind == engine.KindFollow
	v.Busy = now.Running || now.Queued || v.Running && !v.Following
	switch {
	case latest.Outcome != nil && latest.Outcome.Status != store.Succeeded:
		v.Health, v.Failure = failing, latest.Outcome
	case v.Paused:
		v.Health = paused
	case v.LastSuccess == nil:
		v.Health = unrun
	case now.Overdue:
		v.Health = stale
	}
	return v
}

func (s *Server) status(ctx context.Context, c *registry.Connection) (status, error) {
	latest, err := s.reg.Store.LatestJobs(ctx, c.Name)
	return s.statusWith(c, latest), err
}

func (s *Server) statuses(r *request) ([]status, error) {
	byConnection, err := s.reg.AllLatestJobs(r.ctx)
	all := make([]status, len(r.view.Connections))
	for i, c := range r.view.Connections {
		all[i] = s.statusWith(c, byConnection[c.Name])
	}
	return all, err
}

// A report is a job with its summary.
type report struct {
	*store.Job
	Result engine.Result
}

func (s *Server) report(ctx context.Context, id int64) (*report, error) {
	job, err := s.reg.Store.Job(ctx, id)
	if err != nil {
		return nil, err
	}
	r := &report{Job: job}
	if len(job.Summary) > 0 {
		err = json.Unmarshal(job.Summary, &r.Result)
	}
	if job.WasFailing {
		r.Result.Error, r.Result.RetryCause = r.Result.RetryCause, nil
	}
	if job.Status == store.Interrupted {
		r.Result.RetryCause = nil
		r.Result.Error = &engine.Problem{Message: job.Error, Hint: "confirmed state was kept, so the next run goes on from there"}
		for i, stream := range r.Result.Streams {
			if stream.Status != engine.StreamComplete {
				r.Result.Streams[i].Status = engine.StreamIncomplete
			}
		}
	}
	return r, err
}
