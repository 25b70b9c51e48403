package web

import (
	"html/template"
	"sync"
	"time"

	"github.com/lighterdata/lighter/runner/internal/engine"
)

// A line is all that the overview shows of one connection.
type line struct {
	Name, Origin, Health, Error   string
	From, To                      badge
	Busy, Queued, Running, Paused bool
	Follow, Following             bool
	Verified                      engine.Verdict
	Succeeded, NextRun            time.Time
	Ago, Took, Lag                string
	// Rows is -1 if there is no figure yet.
	Rows                     int64
	Schedule, Timezone, Next string
}

func (s *Server) line(r *request, v status) line {
	l := line{
		Name: v.Name, Origin: v.Origin, Health: v.Health, Verified: v.Verified, Rows: v.rows(),
		Busy: v.Busy, Queued: v.Queued, Running: v.Running, Paused: v.Paused, Follow: v.Follow, Following: v.Following,
		From: s.badge(v.Connection.Source.Ref), To: s.badge(v.Connection.Dest.Ref), Schedule: v.Schedule, Timezone: v.Timezone,
	}
	if v.Failure != nil {
		l.Error = v.Failure.Error
	}
	if job := v.LastSuccess; job != nil {
		l.Succeeded, l.Ago, l.Took = job.FinishedAt, when(job.FinishedAt), duration(took(job))
	}
	if !v.NextRun.IsZero() {
		l.NextRun, l.Next = v.NextRun.Truncate(time.Second), next(v.NextRun)
	}
	if v.Following {
		if job, err := s.report(r.ctx, v.RunningJob.ID); err == nil && job.Result.Lag != nil {
			l.Lag = lag(job.Result.Lag)
		}
	}
	return l
}

// renderedLines keeps the latest lines as HTML: every open overview asks for
// the same ones every few seconds, and rendering is most of the page's cost.
type renderedLines struct {
	mu   sync.Mutex
	html map[line]template.HTML
}

func (c *renderedLines) render(l line) (template.HTML, error) {
	const most = 10 * connectionsPerPage
	c.mu.Lock()
	defer c.mu.Unlock()
	if html, known := c.html[l]; known {
		return html, nil
	}
	html, err := fragment("line", l)
	if err != nil {
		return "", err
	}
	if c.html == nil || len(c.html) == most {
		c.html = map[line]template.HTML{}
	}
	c.html[l] = html
	return html, nil
}
