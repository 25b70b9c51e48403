// Package slacktest is a local stand-in for Slack's Web API, built from its
// documentation: short pages, exclusive bounds, errors under status 200, rate
// limits, and the free plan's horizon.
package slacktest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// TeamID is the workspace's id.
const TeamID = "T0HARBOR"

// An Object is a message, user or file.
type Object = map[string]any

// A Channel holds its messages and their replies, in any order.
type Channel struct {
	ID, Name                   string
	Private, Archived, Outside bool // Outside: the bot is not a member
	Members                    []string
	Messages                   []Object
}

// A Server is a workspace. Change it only between syncs.
type Server struct {
	URL      string
	Token    string
	Channels []*Channel
	Users    []Object
	Files    []Object
	// MissingScopes are refused. Horizon, if set, hides messages with a lower ts.
	MissingScopes []string
	Horizon       string
	// Intercept may answer a request in the server's place.
	Intercept func(w http.ResponseWriter, r *http.Request) bool

	mu    sync.Mutex
	calls map[string]int
}

// New starts a workspace with two users and the channels #general (C1), #random (C2) and #ops (C3).
func New(t testing.TB) *Server {
	s := &Server{Token: "xoxb-test-token", calls: map[string]int{}, Users: []Object{
		{"id": "U1", "team_id": TeamID, "name": "ada", "profile": Object{"real_name": "Ada Alder"}},
		{"id": "U2", "team_id": TeamID, "name": "bo", "profile": Object{"real_name": "Bo Birch"}},
	}}
	for i, name := range []string{"general", "random", "ops"} {
		s.Channels = append(s.Channels, &Channel{ID: fmt.Sprint("C", i+1), Name: name, Members: []string{"U1", "U2"}})
	}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	s.URL = server.URL + "/api"
	return s
}

// Calls returns how often a method has been called.
func (s *Server) Calls(method string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[method]
}

// Ago returns the ts of so many days ago. No two are the same.
func Ago(days float64) string {
	time.Sleep(2 * time.Microsecond)
	micros := time.Now().Add(-time.Duration(days * float64(24*time.Hour))).UnixMicro()
	return fmt.Sprintf("%d.%06d", micros/1e6, micros%1e6)
}

// Post adds a message.
func (c *Channel) Post(ts, text string) Object {
	c.Messages = append(c.Messages, Object{"type": "message", "user": "U1", "ts": ts, "text": text})
	return c.Messages[len(c.Messages)-1]
}

// Reply adds a message to a thread.
func (c *Channel) Reply(parent Object, ts, text string) Object {
	count, _ := parent["reply_count"].(int)
	parent["thread_ts"], parent["reply_count"], parent["latest_reply"] = parent["ts"], count+1, ts
	reply := c.Post(ts, text)
	reply["thread_ts"] = parent["ts"]
	return reply
}

// Edit changes a message's text now.
func Edit(message Object, text string) {
	message["text"], message["edited"] = text, Object{"user": "U1", "ts": Ago(0)}
}

var scopes = map[string]string{
	"conversations.list": "channels:read", "conversations.members": "channels:read", "conversations.join": "channels:join",
	"conversations.history": "channels:history", "conversations.replies": "channels:history",
	"users.list": "users:read", "files.list": "files:read",
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	method := strings.TrimPrefix(r.URL.Path, "/api/")
	s.calls[method]++
	if s.Intercept != nil && s.Intercept(w, r) {
		return
	}
	answer := s.answer(method, r)
	answer["ok"] = answer["error"] == nil
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer)
}

func (s *Server) answer(method string, r *http.Request) Object {
	switch {
	case r.Header.Get("Authorization") != "Bearer "+s.Token:
		return Object{"error": "invalid_auth"}
	case slices.Contains(s.MissingScopes, scopes[method]):
		return Object{"error": "missing_scope", "needed": scopes[method]}
	case method == "auth.test":
		return Object{"team_id": TeamID}
	case method == "users.list":
		return page(r, "members", s.Users)
	case method == "files.list":
		n, _ := strconv.Atoi(cmp.Or(r.FormValue("page"), "1"))
		return Object{"files": append([]Object{}, s.Files[min(n-1, len(s.Files)):min(n, len(s.Files))]...), "paging": Object{"page": n, "pages": len(s.Files), "total": len(s.Files)}}
	case method == "conversations.list":
		var list []Object
		for _, c := range s.Channels {
			if !c.Private || !c.Outside && strings.Contains(r.FormValue("types"), "private_channel") {
				list = append(list, Object{"id": c.ID, "name": c.Name, "is_private": c.Private, "is_archived": c.Archived, "is_member": !c.Outside})
			}
		}
		return page(r, "channels", list)
	case scopes[method] == "":
		return Object{"error": "unknown_method"}
	}
	i := slices.IndexFunc(s.Channels, func(c *Channel) bool { return c.ID == r.FormValue("channel") })
	if i < 0 {
		return Object{"error": "channel_not_found"}
	}
	switch c := s.Channels[i]; {
	case method == "conversations.members":
		return page(r, "members", c.Members)
	case method == "conversations.join" && c.Archived:
		return Object{"error": "is_archived"}
	case method == "conversations.join":
		c.Outside = false
		return Object{}
	case c.Outside:
		return Object{"error": "not_in_channel"}
	default:
		return s.messages(c, r)
	}
}

// compare orders two ts values without taking them for floats.
func compare(a, b any) int { return cmp.Compare(fmt.Sprintf("%020s", a), fmt.Sprintf("%020s", b)) }

func (s *Server) messages(c *Channel, r *http.Request) Object {
	thread := r.FormValue("ts")
	list := slices.DeleteFunc(slices.Clone(c.Messages), func(m Object) bool {
		if thread != "" {
			return m["thread_ts"] != thread
		}
		isReply := m["thread_ts"] != nil && m["thread_ts"] != m["ts"] && m["subtype"] != "thread_broadcast"
		return isReply || compare(m["ts"], s.Horizon) < 0 ||
			compare(m["ts"], r.FormValue("oldest")) <= 0 || compare(m["ts"], cmp.Or(r.FormValue("latest"), "9999999999.000000")) >= 0
	})
	slices.SortFunc(list, func(a, b Object) int { return compare(a["ts"], b["ts"]) })
	if thread == "" {
		slices.Reverse(list)
		return page(r, "messages", list)
	} else if len(list) == 0 {
		return Object{"error": "thread_not_found"}
	}
	answer := page(r, "messages", list[1:])
	answer["messages"] = append([]Object{maps.Clone(list[0])}, answer["messages"].([]Object)...) // each page repeats the parent
	return answer
}

// page answers with two items at most, whatever the limit.
func page[T any](r *http.Request, key string, list []T) Object {
	from, _ := strconv.Atoi(strings.TrimPrefix(r.FormValue("cursor"), "at="))
	to, next := min(from+2, len(list)), ""
	if to < len(list) {
		next = fmt.Sprint("at=", to)
	}
	return Object{key: append([]T{}, list[from:to]...), "has_more": next != "", "response_metadata": Object{"next_cursor": next}}
}
