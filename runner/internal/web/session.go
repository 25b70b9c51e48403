package web

import (
	"crypto/rand"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/lighterdata/lighter/runner/internal/store"
)

const sessionLifetime = 30 * 24 * time.Hour

// endedKind is that of the store's documents which list, by their names alone, the sessions that were signed out.
const endedKind = "ended session"

// A session is its expiry and a random text, which a cookie holds with a signature. The zero one is none.
type session string

func (id session) hasExpired() bool {
	expiry, _, _ := strings.Cut(string(id), "-")
	expires, _ := strconv.ParseInt(expiry, 10, 64)
	return time.Now().Unix() > expires
}

// cookie is named after the token, since servers on other ports of a host share its cookies.
func (s *Server) cookie(value string, lifetime time.Duration) *http.Cookie {
	return &http.Cookie{
		Name: "lighter_" + s.sign("cookie", "")[:6], Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: s.url.Scheme == "https",
	}
}

// newSession returns the value of its cookie.
func (s *Server) newSession(expires time.Time) string {
	id := strconv.FormatInt(expires.Unix(), 10) + "-" + rand.Text()
	return id + "." + s.sign("session", id)
}

func (s *Server) sessionOf(r *http.Request) (session, error) {
	var value string
	if cookie, err := r.Cookie(s.cookie("", 0).Name); err == nil {
		value = cookie.Value
	}
	id, signature, _ := strings.Cut(value, ".")
	if !equal(signature, s.sign("session", id)) || session(id).hasExpired() {
		return "", nil
	}
	_, err := s.reg.Store.Document(r.Context(), endedKind, id)
	if errors.Is(err, store.ErrNotFound) {
		return session(id), nil
	}
	return "", err
}

// csrf returns what the session's forms must send.
func (s *Server) csrf(id session) string { return s.sign("csrf", string(id)) }

// signOut is an answer that removes the browser's cookie.
type signOut struct{}

// endSession also ends any copy of the cookie, on each server of the store.
func (s *Server) endSession(r *request) (any, error) {
	ended, err := s.reg.Store.Documents(r.ctx, endedKind)
	if err != nil {
		return nil, err
	}
	for id := range ended {
		if session(id).hasExpired() {
			_ = s.reg.Store.DeleteDocument(r.ctx, endedKind, id) // the next sign-out tries again
		}
	}
	return signOut{}, s.reg.Store.SaveDocument(r.ctx, endedKind, string(r.session), nil)
}
