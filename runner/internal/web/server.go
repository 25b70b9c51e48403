// Package web serves the UI, the JSON API, a health check and Prometheus metrics.
//
// Whoever holds the token can start containers, so everything but the health
// check, the sign-in page and its assets needs it. Start at [New].
package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

// maxBody is the largest request other than an upload, in bytes.
const maxBody = 8 << 20

// readPatience is how long a request may take to arrive, and an upload may stall.
const readPatience = time.Minute

// Options configure a [Server].
type Options struct {
	Token string
	// URL is where people reach the server.
	URL string
	// Hosts are the names that it answers to besides the URL's, localhost and any IP address.
	Hosts []string
	// MaxUpload is the largest file that may be uploaded, in bytes.
	MaxUpload int64
}

// A Server is the HTTP side of `runner serve`.
type Server struct {
	token     string
	url       *url.URL
	hosts     []string
	maxUpload int64
	origins   *http.CrossOriginProtection
	reg       *registry.Registry
	meter     meter
	lines     renderedLines
	// titles holds those of Lighter's own connectors, by name.
	titles func() map[string]string
}

// New returns a server that is not serving yet.
func New(opts Options) (*Server, error) {
	u, err := url.Parse(strings.TrimSuffix(opts.URL, "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.String() != u.Scheme+"://"+u.Host {
		return nil, protocol.Configf("--public-url must be like https://lighter.example.com, with no path")
	}
	s := &Server{
		token: opts.Token, url: u, hosts: append([]string{u.Hostname(), "localhost"}, opts.Hosts...),
		maxUpload: opts.MaxUpload, origins: http.NewCrossOriginProtection(),
	}
	s.titles = sync.OnceValue(func() map[string]string {
		titles := map[string]string{}
		for _, kind := range s.reg.Kinds() {
			titles[kind.Use.Target] = kind.Title
		}
		return titles
	})
	return s, s.origins.AddTrustedOrigin(u.String())
}

// URL returns where people reach the server.
func (s *Server) URL() string { return s.url.String() }

// Link returns the address of a run's page, or that of its connection if it has no job.
func (s *Server) Link(r *engine.Result) string {
	if r.JobID == 0 {
		return s.URL() + connectionPath(r.Connection)
	}
	return fmt.Sprintf("%s/jobs/%d", s.url, r.JobID)
}

// Serve answers requests and runs the registry until ctx ends. It goes on
// answering while the last runs drain.
func (s *Server) Serve(ctx context.Context, listener net.Listener, reg *registry.Registry) error {
	s.reg = reg
	requests, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	server := &http.Server{
		Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second, ReadTimeout: readPatience, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return requests }, ErrorLog: log.New(zerolog.Ctx(ctx), "", 0),
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	served := make(chan error, 1)
	go func() {
		served <- server.Serve(listener)
		stop()
	}()
	reg.Serve(ctx)
	// Those who wait for a run have their answer by now. Tests and discoveries are given up.
	defer time.AfterFunc(time.Second, abandon).Stop()
	patience, cancel := context.WithTimeout(context.Background(), reg.Engine.Grace+3*time.Second)
	defer cancel()
	_ = server.Shutdown(patience) // what is left ends with the process
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", s.health)
	mux.Handle("GET /static/", staticFiles())
	mux.Handle("GET /metrics", s.api(s.metrics))
	for pattern, h := range s.apiRoutes() {
		method, path, _ := strings.Cut(pattern, " ")
		mux.Handle(method+" "+apiPrefix+path, s.api(h))
	}
	mux.Handle("/api/", s.api(notFound))
	mux.HandleFunc("GET /login", s.loginPage)
	mux.HandleFunc("POST /login", s.login)
	for pattern, h := range s.pageRoutes() {
		mux.Handle(pattern, s.page(h))
	}
	mux.Handle("/", s.page(notFound))

	guarded := s.origins.Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		if !s.knownHost(r.Host) {
			http.Error(w, "This server does not answer to that name. Add it with --allow-host or --public-url.", http.StatusForbidden)
			return
		}
		limit := int64(maxBody)
		if isUpload(r) {
			limit = s.maxUpload
		}
		r.Body = http.MaxBytesReader(w, r.Body, limit)
		guarded.ServeHTTP(w, r)
	})
}

func (s *Server) health(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
	defer cancel()
	if _, err := s.reg.Store.Revision(ctx); err != nil {
		http.Error(w, "the store does not answer", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// A request is one from someone who has shown the token.
type request struct {
	*http.Request
	ctx     context.Context
	view    *registry.View
	control *http.ResponseController
	// session and form are those of a page.
	session session
	form    url.Values
}

// A handler returns what to answer with. Its kind of route says how that is written.
type handler func(*request) (any, error)

func (s *Server) call(h handler, r *request) (_ any, err error) {
	r.ctx = r.Context()
	if r.view, err = s.reg.View(r.ctx); err != nil {
		return nil, err
	}
	return h(r)
}

func notFound(r *request) (any, error) {
	return nil, fmt.Errorf("%s %s was %w", r.Method, r.URL.Path, store.ErrNotFound)
}

// withConnection gives a handler the connection that its path names.
func withConnection(h func(*request, *registry.Connection) (any, error)) handler {
	return func(r *request) (any, error) {
		c, err := r.view.Connection(r.PathValue("name"))
		if err != nil {
			return nil, err
		}
		return h(r, c)
	}
}

// withEndpoint gives a handler the endpoint that its path names.
func withEndpoint(h func(*request, *registry.Endpoint) (any, error)) handler {
	return func(r *request) (any, error) {
		e, err := r.view.Endpoint(r.PathValue("name"))
		if err != nil {
			return nil, err
		}
		return h(r, e)
	}
}

// A file is an answer that is neither JSON nor a page.
type file struct {
	contentType, saveAs string
	content             []byte
}

func (f file) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", f.contentType)
	if f.saveAs != "" {
		w.Header().Set("Content-Disposition", "attachment; filename="+f.saveAs)
	}
	_, _ = w.Write(f.content) // the client has gone
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // the client has gone
}
