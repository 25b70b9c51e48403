package web

import (
	"cmp"
	"html/template"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

func (s *Server) overviewPage(r *request) (any, error) {
	byConnection, err := s.reg.AllLatestJobs(r.ctx)
	if err != nil {
		return nil, err
	}
	data := struct {
		Total        int
		Counts       map[string]int
		Tiles        []string
		Show, Search string
		Rows         []template.HTML
		paging
	}{
		Total: len(r.view.Connections), Counts: map[string]int{}, Tiles: []string{failing, stale, "running", healthy, paused},
		Show: r.URL.Query().Get("show"), Search: r.URL.Query().Get("q"),
	}
	byHealth, counts := make([][]*registry.Connection, len(healths)), make([]int, len(healths))
	search := strings.ToLower(strings.TrimSpace(data.Search))
	for _, c := range r.view.Connections {
		v := s.statusWith(c, byConnection[c.Name])
		rank := slices.Index(healths, v.Health)
		if counts[rank]++; v.Running {
			data.Counts["running"]++
		}
		if (data.Show == "" || data.Show == v.Health || data.Show == "running" && v.Running) &&
			(search == "" || strings.Contains(strings.ToLower(v.Name+" "+v.Source+" "+v.Dest), search)) {
			byHealth[rank] = append(byHealth[rank], c)
		}
	}
	for rank, health := range healths {
		data.Counts[health] = counts[rank]
	}
	var listed []*registry.Connection
	listed, data.paging = paged(r, slices.Concat(byHealth...))
	for _, c := range listed {
		html, err := s.lines.render(s.line(s.statusWith(c, byConnection[c.Name])))
		if err != nil {
			return nil, err
		}
		data.Rows = append(data.Rows, html)
	}
	return page{template: "overview", Title: "Connections", Section: "connections", Poll: pollIdle, Data: data}, nil
}

// A line is all that the overview shows of one connection.
type line struct {
	Name, Origin, Health, Error string
	From, To                    badge
	Running, Queued, Follow     bool
	Succeeded                   time.Time
	Ago, Took                   string
	// Rows is -1 if there is no figure yet.
	Rows                     int64
	Schedule, Timezone, Next string
}

func (s *Server) line(v status) line {
	l := line{
		Name: v.Name, Origin: v.Origin, Health: v.Health, Running: v.Running, Queued: v.Queued, Follow: v.Follow, Rows: -1,
		From: s.badge(v.Connection.Source.Ref), To: s.badge(v.Connection.Dest.Ref), Schedule: v.Schedule, Timezone: v.Timezone,
	}
	if v.Health == failing {
		l.Error = v.LastJob.Error
	}
	if job := v.LastSuccess; job != nil {
		l.Succeeded, l.Ago, l.Took = job.FinishedAt, when(job.FinishedAt), duration(took(job))
	}
	if job := cmp.Or(v.RunningJob, v.LastSuccess); job != nil {
		l.Rows = job.RecordsCommitted
	}
	if !v.NextRun.IsZero() {
		l.Next = next(v.NextRun)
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
	var out strings.Builder
	if err := templates().ExecuteTemplate(&out, "line", l); err != nil {
		return "", err
	}
	if c.html == nil || len(c.html) == most {
		c.html = map[line]template.HTML{}
	}
	c.html[l] = template.HTML(out.String())
	return c.html[l], nil
}
