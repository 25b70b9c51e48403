package web

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"

	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

// How many rows a page lists.
const (
	connectionsPerPage = 20
	jobsPerPage        = 25
	linesPerPage       = 500
)

// Seconds between two reloads of a page's live parts.
const (
	pollBusy = 1
	pollIdle = 3
)

func (s *Server) pageRoutes() map[string]handler {
	return map[string]handler{
		"GET /{$}":          s.overviewPage,
		"POST /logout":      s.endSession,
		"GET /session":      func(r *request) (any, error) { return map[string]string{"csrf": s.csrf(r.session)}, nil },
		"GET /jobs":         s.jobsPage,
		"GET /jobs/{id}":    s.withJob(s.jobPage),
		"GET /export":       s.exportPage,
		"GET /lighter.yaml": s.exportFile,
		"GET /openapi.json": openAPIDocument,

		"GET /files":            s.filesPage,
		"GET /picker":           s.pickFile,
		"GET /files/{path...}":  s.download,
		"PUT /files/{path...}":  s.upload,
		"POST /files/{path...}": s.deleteFile,

		"GET /new":                      s.wizardPage,
		"POST /new":                     s.createConnection,
		"POST /new/rows":                func(r *request) (any, error) { return s.previewEdit(r, nil) },
		"GET /add":                      s.galleryPage,
		"POST /add":                     s.chooseConnector,
		"GET /add/form":                 s.newEndpointPage,
		"GET /endpoints":                s.endpointsPage,
		"POST /endpoints":               func(r *request) (any, error) { return s.saveEndpoint(r, nil) },
		"GET /endpoints/{name}":         withEndpoint(s.endpointPage),
		"POST /endpoints/{name}":        withEndpoint(s.saveEndpoint),
		"POST /endpoints/{name}/delete": withEndpoint(s.deleteEndpoint),

		"GET /connections/{name}":                s.tab("Status", s.statusTab),
		"GET /connections/{name}/heading":        s.tab("Heading", func(*request, *tab) error { return nil }),
		"GET /connections/{name}/runs":           s.tab("Runs", s.runsTab),
		"GET /connections/{name}/verify":         s.tab("Verify", s.verifyTab),
		"GET /connections/{name}/changes":        s.tab("Schema changes", s.changesTab),
		"GET /connections/{name}/state":          s.tab("State", s.stateTab),
		"GET /connections/{name}/profile":        s.tab("Profile", s.profileTab),
		"GET /connections/{name}/settings":       s.tab("Settings", s.settingsTab),
		"GET /connections/{name}/plan":           s.tab("Plan", s.planTab),
		"GET /connections/{name}/rows":           s.tab("Rows", s.rowsTab),
		"GET /connections/{name}/decide":         s.tab("Decide", s.decideTab),
		"GET /connections/{name}/refresh":        s.tab("Refresh", s.refreshTab),
		"GET /connections/{name}/repair":         s.tab("Repair", s.repairTab),
		"GET /connections/{name}/delete":         s.tab("Delete", s.deleteTab),
		"POST /connections/{name}/settings":      withConnection(s.saveSettings),
		"POST /connections/{name}/rows":          withConnection(s.previewEdit),
		"POST /connections/{name}/run":           withConnection(s.runNow),
		"POST /connections/{name}/decide":        withConnection(s.decide),
		"POST /connections/{name}/cancel":        withConnection(s.cancelRun),
		"POST /connections/{name}/pause":         withConnection(s.setPaused(true)),
		"POST /connections/{name}/resume":        withConnection(s.setPaused(false)),
		"POST /connections/{name}/verify":        withConnection(s.startVerify),
		"POST /connections/{name}/verify/cancel": withConnection(s.cancelVerify),
		"POST /connections/{name}/repair":        withConnection(s.repair),
		"POST /connections/{name}/profile": withConnection(func(_ *request, c *registry.Connection) (any, error) {
			s.reg.StartProfile(c)
			return nil, nil
		}),
		"POST /connections/{name}/delete": withConnection(s.deleteConnection),
	}
}

// withQuery returns the request's address with one parameter set.
func withQuery(r *request, name string, value int64) string {
	query := r.URL.Query()
	query.Del("done")
	query.Set(name, strconv.FormatInt(value, 10))
	return (&url.URL{Path: r.URL.Path, RawQuery: query.Encode()}).String()
}

// A row is a connection with what a page shows beside it.
type row struct {
	*status
	Path     string
	From, To badge
}

func (s *Server) row(v *status) row {
	return row{v, connectionPath(v.Name), s.badge(v.Connection.Source.Ref), s.badge(v.Connection.Dest.Ref)}
}

type paging struct{ Previous, Next string }

// paged returns the items on the page that the request asks for.
func paged[T any](r *request, items []T) ([]T, paging) {
	var p paging
	n, _ := number(r, "page", 1)
	last := int64(max(1, (len(items)+connectionsPerPage-1)/connectionsPerPage))
	if n = min(max(n, 1), last); n > 1 {
		p.Previous = withQuery(r, "page", n-1)
	}
	if n < last {
		p.Next = withQuery(r, "page", n+1)
	}
	return items[(n-1)*connectionsPerPage : min(int(n)*connectionsPerPage, len(items))], p
}

type jobList struct {
	Jobs []*store.Job
	// All says that they are not of one connection.
	All  bool
	Show string
	paging
}

func (s *Server) jobList(r *request, connection string) (jobList, error) {
	list := jobList{All: connection == "", Show: r.URL.Query().Get("status")}
	filter := store.JobFilter{Connection: connection, Limit: jobsPerPage + 1}
	if list.Show == string(store.Failed) {
		filter.OrStatus = store.Interrupted
	}
	jobs, err := s.jobs(r, filter)
	for i := range min(len(jobs), jobsPerPage) {
		list.Jobs = append(list.Jobs, &jobs[i])
	}
	if len(jobs) > jobsPerPage {
		list.Next = withQuery(r, "before", jobs[jobsPerPage-1].ID)
	}
	if before, _ := number(r, "before", 0); before > 0 {
		list.Previous = withQuery(r, "before", 0)
	}
	return list, err
}

func (s *Server) jobsPage(r *request) (any, error) {
	list, err := s.jobList(r, "")
	return page{template: "jobs", Title: "Runs", Section: "jobs", Poll: pollIdle, Data: list}, err
}

func (s *Server) jobPage(r *request, job *report) (any, error) {
	after, err := number(r, "after", 0)
	if err != nil {
		return nil, err
	}
	data := struct {
		*report
		// Path is empty if the server does not have the connection.
		Path  string
		Lines []store.LogLine
		paging
	}{report: job}
	if data.Lines, err = s.reg.Store.Logs(r.ctx, job.ID, after, linesPerPage); len(data.Lines) == linesPerPage {
		data.Next = withQuery(r, "after", data.Lines[linesPerPage-1].Seq)
	}
	if after > 0 {
		data.Previous = withQuery(r, "after", max(0, after-linesPerPage))
	}
	if _, gone := r.view.Connection(job.Connection); gone == nil {
		data.Path = connectionPath(job.Connection)
	}
	p := page{template: "job", Title: "Run " + strconv.FormatInt(job.ID, 10), Section: "jobs", Data: data}
	if job.Status == store.Running {
		p.Poll = pollBusy
	}
	return p, err
}

func (s *Server) exportPage(r *request) (any, error) {
	var data struct{ YAML, URL, Example string }
	content, err := s.reg.Export(r.view)
	if slices.ContainsFunc(r.view.Connections, func(c *registry.Connection) bool { return c.Draft != nil || c.Shadows }) {
		data.YAML = string(content)
	}
	if len(r.view.Connections) > 0 {
		data.Example = r.view.Connections[0].Name
	}
	data.URL, data.Example = s.URL()+apiPrefix, cmp.Or(data.Example, "NAME")
	return page{template: "export", Title: "Export and API", Section: "export", Data: data}, err
}
