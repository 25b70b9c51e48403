package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// knownHost keeps out a site that points a name of its own at this address.
func (s *Server) knownHost(header string) bool {
	host := (&url.URL{Host: header}).Hostname()
	return net.ParseIP(host) != nil || slices.ContainsFunc(s.hosts, func(known string) bool { return strings.EqualFold(known, host) })
}

// sign uses the token as its key, so a new token ends every session.
func (s *Server) sign(purpose, text string) string {
	mac := hmac.New(sha256.New, []byte(s.token))
	mac.Write([]byte(purpose + "\x00" + text))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func equal(a, b string) bool { return hmac.Equal([]byte(a), []byte(b)) }

func (s *Server) isToken(given string) bool {
	return equal(s.sign("token", strings.TrimSpace(given)), s.sign("token", s.token))
}

func (s *Server) hasBearer(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && s.isToken(token)
}

type loginView struct {
	Next  string
	Wrong bool
}

func (s *Server) showLogin(w http.ResponseWriter, r *http.Request, status int, v loginView) {
	s.render(w, &request{Request: r}, status, page{template: "login", Title: "Sign in", Data: v})
}

func (s *Server) loginPage(w http.ResponseWriter, r *http.Request) {
	s.showLogin(w, r, http.StatusOK, loginView{Next: "/"})
}

func (s *Server) login(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 16<<10)
	next := "/"
	if u, err := url.Parse(r.PostFormValue("next")); err == nil { // only ever a page of ours
		next = (&url.URL{Path: "/" + strings.TrimLeft(u.Path, "/"), RawQuery: u.RawQuery}).String()
	}
	if !s.isToken(r.PostFormValue("token")) {
		s.showLogin(w, r, http.StatusUnauthorized, loginView{Next: next, Wrong: true})
		return
	}
	http.SetCookie(w, s.cookie(s.newSession(time.Now().Add(sessionLifetime)), sessionLifetime))
	http.Redirect(w, r, next, http.StatusSeeOther)
}
