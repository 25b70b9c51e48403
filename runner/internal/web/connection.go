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
	"github.com/lighterdata/lighter/runner/internal/profile"
	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

// A tab is one of a connection's pages.
type tab struct {
	row
	Current string
	Body    any
	// SettingsMark goes into each form that may remove data.
	SettingsMark string
	// isLive is false for a tab whose body costs too much to reload, or is a form. Only its heading is then kept current.
	isLive bool
	// isBusy says that its body is changing, even if the connection is idle.
	isBusy bool
}

func (s *Server) tab(name string, fill func(*request, *tab) error) handler {
	return withConnection(func(r *request, c *registry.Connection) (any, error) {
		v, err := s.status(r.ctx, c)
		if err != nil {
			return nil, err
		}
		t := &tab{row: s.row(&v), Current: name, SettingsMark: s.settingsMark(c)}
		err = fill(r, t)
		p := page{template: "tab " + name, Title: c.Name, Section: "connections", Poll: pollIdle, Data: t}
		if t.isBusy || t.Running || t.Queued {
			p.Poll = pollBusy
		}
		if !t.isLive {
			p.PollURL = t.Path + "/heading"
		}
		return p, err
	})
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
		Failure *report
		// MayDecide says that the failure has a question which a page can answer.
		MayDecide bool
		Charts    []chart
		// Output is the page of the folder that the destination writes to, or empty.
		Output string
	}
	if body.Latest, err = s.reportOf(r, cmp.Or(t.RunningJob, t.LastJob)); err != nil {
		return err
	}
	if body.Failure, err = s.reportOf(r, t.Failure); err != nil {
		return err
	}
	body.MayDecide = slices.ContainsFunc(decisionsOf(body.Failure), decision.HasAnswer)
	if dest, err := r.view.Endpoint(t.Dest); err == nil && t.Connection.Draft != nil && dest.LocalPath() != "" {
		body.Output = folderPath(s.reg.Sandbox.FolderOf(dest.LocalPath()))
	}
	jobs, err := s.reg.Store.Jobs(r.ctx, store.JobFilter{Connection: t.Name, Limit: 2 * chartedRuns})
	jobs = slices.DeleteFunc(jobs, func(j store.Job) bool { return j.Status == store.Skipped })
	if jobs = jobs[:min(len(jobs), chartedRuns)]; len(jobs) > 0 {
		body.Charts = []chart{
			newChart("Rows per run", jobs, func(j *store.Job) int64 { return j.RecordsCommitted }, humanize.Comma),
			newChart("Duration per run", jobs, func(j *store.Job) int64 { return int64(took(j)) }, func(n int64) string { return duration(time.Duration(n)) }),
		}
	}
	t.Body, t.isLive = body, true
	return err
}

func (s *Server) runsTab(r *request, t *tab) (err error) {
	t.isLive = true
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
	t.Body, t.isLive = entries, true
	return err
}

func (s *Server) profileTab(r *request, t *tab) error {
	p, err := s.reg.Profile(r.ctx, t.Connection)
	t.Body, t.isLive, t.isBusy = p, true, err == nil && p.Running
	return err
}

func (s *Server) planTab(r *request, t *tab) (err error) {
	t.Body, err = s.reg.Plan(r.ctx, t.Connection.Connection)
	return err
}

// A rowsView is the first rows of a stream, or why there are none.
type rowsView struct {
	*profile.Rows
	Stream  string
	Problem *engine.Problem
}

func (s *Server) rowsView(stream string, rows *profile.Rows, err error) rowsView {
	if err != nil {
		return rowsView{Stream: stream, Problem: s.problem(err)}
	}
	return rowsView{Rows: rows, Stream: stream}
}

func (s *Server) rowsTab(r *request, t *tab) error {
	stream := r.URL.Query().Get("stream")
	rows, err := s.reg.FirstRows(r.ctx, t.Connection, stream)
	t.Body = s.rowsView(stream, rows, err)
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

// deleteConnection is sent from the page that asks. The copy that a file has taken over from has no such page.
func (s *Server) deleteConnection(r *request, c *registry.Connection) (any, error) {
	if c.Shadows && !isConfirmed(r) {
		return warn(r, warning{Title: "Delete the copy of " + c.Name + "?", Text: "Its settings are erased. The file's connection and its state stay.", Button: "Delete it"})
	}
	return done("/", "deleted"), s.reg.DeleteConnection(r.ctx, c, r.form.Has("release"))
}
