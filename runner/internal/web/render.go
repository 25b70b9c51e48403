package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
)

//go:embed templates static
var files embed.FS

// templates are parsed on first use, since every builtin connector is this same program.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(templateFuncs()).ParseFS(files, "templates/*.html"))
})

// assetVersion changes with any asset, so that browsers may keep them for good.
var assetVersion = sync.OnceValue(func() string {
	hash := sha256.New()
	names, _ := fs.Glob(files, "static/*")
	for _, name := range names {
		content, _ := files.ReadFile(name) // it is embedded
		hash.Write(content)
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil))
})

func staticFiles() http.Handler {
	assets, _ := fs.Sub(files, "static") // the name is valid
	serve := http.StripPrefix("/static", http.FileServerFS(assets))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
		serve.ServeHTTP(w, r)
	})
}

// A page is a template with its data.
type page struct {
	template string
	Title    string
	// Section is the navigation's current item.
	Section string
	// Poll is the seconds between two reloads of its live parts, or 0.
	Poll int
	Data any

	CSRF        string
	FileProblem *engine.Problem
}

// A redirect leads to another page.
type redirect string

// A verdict answers a form that stays where it is, so that no secret typed into it need be sent back.
type verdict struct {
	Redirect redirect        `json:"redirect,omitempty"`
	Success  string          `json:"success,omitempty"`
	Problem  *engine.Problem `json:"problem,omitempty"`
	// Fields holds a message for each input that is wrong.
	Fields map[string]string `json:"fields,omitempty"`
	// Anyway offers to save what failed its test.
	Anyway bool `json:"anyway,omitempty"`
}

func (s *Server) problem(err error) *engine.Problem {
	p := s.reg.Describe(err)
	p.Message, p.Hint = message(forPage(p.Message)), sentence(forPage(p.Hint))
	return p
}

// page serves those who have a session, and takes a form only with that session's CSRF token.
func (s *Server) page(h handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, httpRequest *http.Request) {
		r := &request{Request: httpRequest, csrf: s.session(httpRequest)}
		if r.csrf == "" {
			next := "/"
			if r.Method == http.MethodGet {
				next = r.URL.RequestURI()
			}
			s.showLogin(w, r.Request, http.StatusUnauthorized, loginView{Next: next})
			return
		}
		var result any
		err := readForm(r)
		if err == nil && r.Method != http.MethodGet && r.Method != http.MethodHead && !equal(r.form.Get("csrf"), r.csrf) {
			http.Error(w, "This form is not from your session. Reload its page and try again.", http.StatusForbidden)
			return
		}
		if err == nil {
			result, err = s.call(h, r)
		}
		s.respond(w, r, result, err)
	})
}

// readForm has no limit on the number of values, which a source with thousands of streams would pass.
func readForm(r *request) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return unreadable(err)
	}
	r.form = url.Values{}
	for pair := range strings.SplitSeq(string(body), "&") {
		values, err := url.ParseQuery(pair)
		if err != nil {
			return protocol.Configf("the form cannot be read")
		}
		for name, value := range values {
			r.form[name] = append(r.form[name], value...)
		}
	}
	return nil
}

// signOut is an answer that ends the browser's session.
type signOut struct{}

func (s *Server) respond(w http.ResponseWriter, r *request, result any, err error) {
	scripted := r.Header.Get("Accept") == "application/json"
	switch {
	case err != nil && scripted:
		result = verdict{Problem: s.problem(err)}
	case err != nil:
		status := statusOf(err)
		s.render(w, r, status, page{template: "error", Title: http.StatusText(status), Data: s.problem(err)})
		return
	}
	switch result := result.(type) {
	case page:
		s.render(w, r, http.StatusOK, result)
	case file:
		result.write(w)
	case signOut:
		http.SetCookie(w, s.cookie("", -sessionLifetime))
		http.Redirect(w, r.Request, "/login", http.StatusSeeOther)
	case redirect:
		if scripted {
			writeJSON(w, http.StatusOK, verdict{Redirect: result})
		} else {
			http.Redirect(w, r.Request, string(result), http.StatusSeeOther)
		}
	default:
		writeJSON(w, http.StatusOK, result)
	}
}

func (s *Server) render(w http.ResponseWriter, r *request, status int, p page) {
	if p.CSRF = r.csrf; r.view != nil {
		p.FileProblem = r.view.FileProblem
	}
	var out bytes.Buffer
	if err := templates().ExecuteTemplate(&out, p.template, p); err != nil {
		http.Error(w, "The page cannot be shown: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = out.WriteTo(w) // the client has gone
}
