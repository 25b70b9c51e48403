package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"strings"
	"sync"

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
	// PollURL is where they are loaded from, if that is not the page itself.
	PollURL string
	Data    any

	CSRF string
	// Done confirms what the user has just done.
	Done        string
	FileProblem *engine.Problem
}

func (s *Server) render(w http.ResponseWriter, r *request, status int, p page) {
	p.CSRF, p.Done = s.csrf(r.session), confirmations[r.URL.Query().Get("done")]
	if r.view != nil {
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

// fragment renders a part of a page, for a script to put in place.
func fragment(name string, data any) (template.HTML, error) {
	var out strings.Builder
	err := templates().ExecuteTemplate(&out, name, data)
	return template.HTML(out.String()), err
}
