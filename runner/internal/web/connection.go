package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

// A tab is one of a connection's pages.
type tab struct {
	row
	Current string
	Body    any
	// poll is 0 for a tab whose body costs too much to reload.
	poll int
}

func (s *Server) tab(name string, fill func(*request, *tab) error) handler {
	return withConnection(func(r *request, c *registry.Connection) (any, error) {
		v, err := s.status(r.ctx, c)
		if err != nil {
			return nil, err
		}
		t := &tab{row: s.row(&v), Current: name}
		err = fill(r, t)
		return page{template: "tab " + name, Title: c.Name, Section: "connections", Poll: t.poll, Data: t}, err
	})
}

func (t *tab) live() {
	if t.poll = pollIdle; t.Running || t.Queued {
		t.poll = pollBusy
	}
}

// reportOf returns nil for a job that is nil, or that has just been pruned.
func (s *Server) reportOf(r *request, job *store.Job) (*report, error) {
	if job == nil {
		return nil, nil
	}
	full, err := s.report(r.ctx, job.ID)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return full, err
}

func (s *Server) statusTab(r *request, t *tab) (err error) {
	var body struct {
		// Latest is the running job, or else the last.
		Latest  *report
		Choices Offer
		Charts  []chart
	}
	if body.Latest, err = s.reportOf(r, cmp.Or(t.RunningJob, t.LastJob)); err != nil {
		return err
	}
	if body.Latest != nil {
		body.Choices = offerFor(body.Latest.Result.Error)
	}
	jobs, err := s.reg.Store.Jobs(r.ctx, store.JobFilter{Connection: t.Name, Limit: 2 * chartedRuns})
	jobs = slices.DeleteFunc(jobs, func(j store.Job) bool { return j.Status == store.Skipped })
	if jobs = jobs[:min(len(jobs), chartedRuns)]; len(jobs) > 0 {
		body.Charts = []chart{
			newChart("Rows per run", jobs, func(j *store.Job) int64 { return j.RecordsCommitted }, humanize.Comma),
			newChart("Duration per run", jobs, func(j *store.Job) int64 { return int64(took(j)) }, func(n int64) string { return duration(time.Duration(n)) }),
		}
	}
	t.Body = body
	t.live()
	return err
}

func (s *Server) runsTab(r *request, t *tab) (err error) {
	t.live()
	t.Body, err = s.jobList(r, t.Name)
	return err
}

func (s *Server) changesTab(r *request, t *tab) error {
	jobs, err := s.reg.Store.Jobs(r.ctx, store.JobFilter{Connection: t.Name, Limit: engine.DefaultKeepJobs})
	var changed []*report
	for i := range jobs {
		if job, err := s.reportOf(r, &jobs[i]); err != nil {
			return err
		} else if job != nil && len(job.Result.SchemaChanges) > 0 {
			changed = append(changed, job)
		}
	}
	t.Body = changed
	return err
}

func (s *Server) stateTab(r *request, t *tab) error {
	raw, err := s.reg.State(r.ctx, t.Connection)
	var states []*protocol.State
	if err == nil {
		err = json.Unmarshal(raw, &states)
	}
	type entry struct{ Stream, State string }
	var entries []entry
	for _, state := range states {
		stream, body := "All streams", any(state)
		if state.Stream != nil {
			stream, body = state.Stream.Descriptor.ID().String(), state.Stream.State
		}
		compact, _ := protocol.Marshal(body) // it was just decoded
		var text bytes.Buffer
		_ = json.Indent(&text, compact, "", "  ")
		entries = append(entries, entry{stream, text.String()})
	}
	t.Body = entries
	return err
}

func (s *Server) profileTab(r *request, t *tab) error {
	p, err := s.reg.Profile(r.ctx, t.Connection)
	if t.Body = p; err == nil && p.Running {
		t.poll = pollBusy
	}
	return err
}

func (s *Server) refreshTab(r *request, t *tab) error {
	var body struct {
		// Patterns are by the streams' labels.
		Patterns map[string]string
		Choices  Offer
	}
	last, err := s.reportOf(r, t.LastJob)
	if err != nil {
		return err
	}
	good, err := s.reportOf(r, t.LastSuccess)
	if err != nil {
		return err
	}
	if last != nil {
		body.Choices = offerFor(last.Result.Error)
	}
	body.Patterns = map[string]string{}
	if job := cmp.Or(good, last); job != nil {
		for _, stream := range job.Result.Streams {
			body.Patterns[stream.ID().String()] = stream.ID().Pattern()
		}
	}
	for _, id := range body.Choices.Reload {
		body.Patterns[id.String()] = id.Pattern()
	}
	t.Body = body
	return nil
}

func (s *Server) deleteTab(r *request, t *tab) error {
	// Any other source is released unasked, in case it once followed a log.
	var body struct{ Release, Ask bool }
	body.Release = s.reg.Releasable(r.ctx, t.Connection)
	body.Ask = body.Release && s.reg.FollowsLog(r.ctx, t.Connection)
	t.Body = body
	return nil
}
