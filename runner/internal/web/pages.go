package web

import "github.com/lighterdata/lighter/runner/internal/web/registry"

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

// A row is a connection with what a page shows beside it.
type row struct {
	*status
	Path     string
	From, To badge
}

func (s *Server) row(v *status) row {
	return row{v, connectionPath(v.Name), s.badge(v.Connection.Source.Ref), s.badge(v.Connection.Dest.Ref)}
}
