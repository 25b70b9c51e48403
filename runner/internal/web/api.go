package web

import (
	"cmp"
	_ "embed" // the OpenAPI document
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

const apiPrefix = "/api/v1"

// maxPage is the most jobs or log lines in one answer.
const maxPage = 1000

//go:embed openapi.json
var openAPI []byte

func (s *Server) apiRoutes() map[string]handler {
	return map[string]handler{
		"GET /openapi.json": openAPIDocument,
		"GET /export":       s.exportFile,
		"GET /connectors":   func(*request) (any, error) { return s.reg.Kinds(), nil },
		"GET /connectors/search": func(r *request) (any, error) {
			return s.reg.Search(r.ctx, r.URL.Query().Get("q"), protocol.Role(r.URL.Query().Get("role")))
		},
		"POST /connectors/spec": s.apiSpec,
		"POST /connectors/check": func(r *request) (any, error) {
			e, err := readEndpoint(r, registry.Endpoint{})
			if err != nil {
				return nil, err
			}
			return s.apiCheck(r, e, nil)
		},

		"GET /endpoints":        func(r *request) (any, error) { return protocol.List[*registry.Endpoint](r.view.Endpoints), nil },
		"POST /endpoints":       func(r *request) (any, error) { return s.apiSaveEndpoint(r, nil) },
		"GET /endpoints/{name}": withEndpoint(func(_ *request, e *registry.Endpoint) (any, error) { return e, nil }),
		"PUT /endpoints/{name}": withEndpoint(s.apiSaveEndpoint),
		"DELETE /endpoints/{name}": func(r *request) (any, error) {
			return nil, s.reg.DeleteEndpoint(r.ctx, r.PathValue("name"))
		},
		"POST /endpoints/{name}/check":    withEndpoint(func(r *request, e *registry.Endpoint) (any, error) { return s.apiCheck(r, *e, e) }),
		"POST /endpoints/{name}/discover": withEndpoint(func(r *request, e *registry.Endpoint) (any, error) { return s.reg.Discover(r.ctx, e) }),

		"GET /connections":        func(r *request) (any, error) { return s.statuses(r) },
		"POST /connections":       func(r *request) (any, error) { return s.apiSaveConnection(r, nil) },
		"GET /connections/{name}": withConnection(func(r *request, c *registry.Connection) (any, error) { return s.status(r.ctx, c) }),
		"PUT /connections/{name}": withConnection(s.apiSaveConnection),
		"DELETE /connections/{name}": withConnection(func(r *request, c *registry.Connection) (any, error) {
			return nil, s.reg.DeleteConnection(r.ctx, c, r.URL.Query().Get("release") == "true")
		}),
		"POST /connections/{name}/run": withConnection(s.apiRun),
		"POST /connections/{name}/cancel": withConnection(func(r *request, c *registry.Connection) (any, error) {
			return nil, s.reg.Scheduler.Cancel(r.ctx, c.Name)
		}),
		"POST /connections/{name}/pause":  withConnection(s.setPaused(true)),
		"POST /connections/{name}/resume": withConnection(s.setPaused(false)),
		"GET /connections/{name}/state":   withConnection(func(r *request, c *registry.Connection) (any, error) { return s.reg.State(r.ctx, c) }),
		"GET /connections/{name}/profile": withConnection(func(r *request, c *registry.Connection) (any, error) { return s.reg.Profile(r.ctx, c) }),
		"POST /connections/{name}/profile": withConnection(func(r *request, c *registry.Connection) (any, error) {
			s.reg.StartProfile(c)
			p, err := s.reg.Profile(r.ctx, c)
			return answer{http.StatusAccepted, p}, err
		}),
		"GET /connections/{name}/plan": withConnection(func(r *request, c *registry.Connection) (any, error) { return s.reg.Plan(r.ctx, c.Connection) }),
		"GET /connections/{name}/rows": withConnection(func(r *request, c *registry.Connection) (any, error) {
			return s.reg.FirstRows(r.ctx, c, r.URL.Query().Get("stream"))
		}),
		"GET /connections/{name}/verify":         func(r *request) (any, error) { return s.reg.VerifyStatus(r.ctx, r.PathValue("name")) },
		"POST /connections/{name}/verify":        withConnection(s.apiVerify),
		"POST /connections/{name}/verify/cancel": withConnection(s.cancelVerify),
		"POST /connections/{name}/repair":        withConnection(s.apiRepair),

		"GET /files":              func(r *request) (any, error) { return s.reg.Sandbox.List(r.URL.Query().Get("folder")) },
		"GET /files/{path...}":    s.download,
		"PUT /files/{path...}":    s.upload,
		"DELETE /files/{path...}": func(r *request) (any, error) { return nil, s.reg.Sandbox.Remove(r.PathValue("path")) },

		"GET /jobs":              s.apiJobs,
		"GET /jobs/{id}":         s.withJob(func(_ *request, job *report) (any, error) { return job.Job, nil }),
		"GET /jobs/{id}/logs":    s.withJob(s.apiLogs),
		"POST /jobs/{id}/cancel": s.withJob(func(r *request, job *report) (any, error) { return nil, s.reg.Store.RequestCancel(r.ctx, job.ID) }),
	}
}

// An answer is JSON with a status other than 200.
type answer struct {
	status int
	body   any
}

type failure struct {
	Error *engine.Problem `json:"error"`
}

// api takes only the token, never a cookie, so no page can call it in a user's name.
func (s *Server) api(h handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.hasBearer(r) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			writeJSON(w, http.StatusUnauthorized, failure{&engine.Problem{
				Message: "the token is missing or wrong", Kind: protocol.ConfigError,
				Hint: "send Authorization: Bearer TOKEN; `runner serve --show-token` prints it",
			}})
			return
		}
		result, err := s.call(h, &request{Request: r, control: http.NewResponseController(w)})
		if err != nil {
			result = answer{statusOf(err), failure{s.reg.Describe(err)}}
		}
		switch result := result.(type) {
		case nil:
			w.WriteHeader(http.StatusNoContent)
		case file:
			result.write(w)
		case download:
			result.write(w, r)
		case answer:
			writeJSON(w, result.status, result.body)
		default:
			writeJSON(w, http.StatusOK, result)
		}
	})
}

// readJSON leaves v as it is if there is no body.
func readJSON(r *request, v any) error {
	dec := json.NewDecoder(r.Body)
	dec.DisallowUnknownFields()
	err := dec.Decode(v)
	if _, syntax := errors.AsType[*json.SyntaxError](err); syntax || err == nil && dec.More() { // its text may quote a secret
		err = fmt.Errorf("the body is not one JSON document, from byte %d", dec.InputOffset())
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return unreadable(err)
	}
	return nil
}

func number(r *request, name string, otherwise int64) (int64, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return otherwise, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || name == "limit" && (n < 1 || n > maxPage) {
		return 0, unreadable(fmt.Errorf("%s must be a whole number, and a limit from 1 to %d", name, maxPage))
	}
	return n, nil
}

func openAPIDocument(*request) (any, error) {
	return file{contentType: "application/json", content: openAPI}, nil
}

func (s *Server) exportFile(r *request) (any, error) {
	content, err := s.reg.Export(r.view)
	return file{"application/yaml", "lighter.yaml", content}, err
}

func sameName(r *request, given string) error {
	if name := r.PathValue("name"); name != "" && name != given {
		return protocol.Configf("a connection's name cannot be changed").WithHint("make a new one under that name")
	}
	return nil
}

func created(isNew bool, body any) any {
	if isNew {
		return answer{http.StatusCreated, body}
	}
	return body
}

func (s *Server) apiSaveConnection(r *request, saved *registry.Connection) (any, error) {
	given := registry.Edit{Draft: registry.Draft{Name: r.PathValue("name")}}
	if saved != nil && saved.Draft != nil {
		given.Unticked = saved.Draft.Unticked
	}
	err := readJSON(r, &given)
	if err = cmp.Or(err, sameName(r, given.Name)); err == nil {
		err = s.reg.SaveConnection(r.ctx, r.view, given, saved, nil)
	}
	if err != nil {
		return nil, err
	}
	r.SetPathValue("name", given.Name)
	return s.call(withConnection(func(r *request, c *registry.Connection) (any, error) {
		v, err := s.status(r.ctx, c)
		return created(saved == nil, v), err
	}), r)
}

func (s *Server) setPaused(paused bool) func(*request, *registry.Connection) (any, error) {
	return func(r *request, c *registry.Connection) (any, error) {
		return nil, s.reg.Scheduler.SetPaused(r.ctx, c.Name, paused)
	}
}
