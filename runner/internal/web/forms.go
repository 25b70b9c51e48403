package web

import (
	"cmp"
	"html/template"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
)

// A redirect leads to another page.
type redirect string

// confirmations are what a page says once a redirect with "done" has led to it.
var confirmations = map[string]string{
	"saved": "The settings were saved.", "created": "The connection was created.", "uploaded": "The upload is complete.", "deleted": "It was deleted.",
}

// done returns a redirect to a page that confirms what was done.
func done(path, what string) redirect {
	if strings.Contains(path, "?") {
		return redirect(path + "&done=" + what)
	}
	return redirect(path + "?done=" + what)
}

// A verdict answers a form that stays where it is, so that no secret typed into it need be sent back.
// An empty one has the page load its live parts again.
type verdict struct {
	Redirect redirect        `json:"redirect,omitempty"`
	Success  string          `json:"success,omitempty"`
	Problem  *engine.Problem `json:"problem,omitempty"`
	// Fields holds a message for each input that is wrong.
	Fields map[string]string `json:"fields,omitempty"`
	// Anyway offers to save what failed its test.
	Anyway bool `json:"anyway,omitempty"`
	// Dialog is shown over the form, which its buttons send again. More is added to the form.
	Dialog template.HTML `json:"dialog,omitempty"`
	More   template.HTML `json:"more,omitempty"`
}

func dialog(name string, data any) (any, error) {
	html, err := fragment(name, data)
	return verdict{Dialog: html}, err
}

// A warning is a question before something is destroyed. Its button sends the form again, with "confirmed".
type warning struct {
	Title, Text string
	// Lost lists what will be gone.
	Lost   []string
	Button string
	// URL and Action are those of the press that is to be confirmed.
	URL, Action string
}

func isConfirmed(r *request) bool { return r.form.Has("confirmed") }

func warn(r *request, w warning) (any, error) {
	w.URL, w.Action = r.URL.RequestURI(), r.form.Get("action")
	return dialog("warning", w)
}

func (s *Server) problem(err error) *engine.Problem {
	p := s.reg.Describe(err)
	p.Message, p.Hint = message(forPage(p.Message)), sentence(forPage(p.Hint))
	return p
}

// page serves those who have a session, and takes a form only with that session's CSRF token.
func (s *Server) page(h handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, httpRequest *http.Request) {
		r := &request{Request: httpRequest, control: http.NewResponseController(w)}
		isRead := r.Method == http.MethodGet || r.Method == http.MethodHead
		var err error
		r.session, err = s.sessionOf(r.Request)
		if err == nil && r.session == "" {
			next := "/"
			if isRead {
				next = r.URL.RequestURI()
			}
			s.showLogin(w, r.Request, http.StatusUnauthorized, loginView{Next: next})
			return
		}
		if err == nil && !isUpload(r.Request) {
			err = readForm(r)
		}
		if err == nil && !isRead && !equal(cmp.Or(r.form.Get("csrf"), r.Header.Get("X-CSRF-Token")), s.csrf(r.session)) {
			http.Error(w, "This form is not from your session. Reload its page and try again.", http.StatusForbidden)
			return
		}
		var result any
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
	case nil:
		writeJSON(w, http.StatusOK, verdict{})
	case page:
		s.render(w, r, http.StatusOK, result)
	case file:
		result.write(w)
	case download:
		result.write(w, r.Request)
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
