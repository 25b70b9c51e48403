package web

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

func (s *Server) apiRun(r *request, c *registry.Connection) (any, error) {
	var given apiChoices
	if err := readJSON(r, &given); err != nil {
		return nil, err
	}
	choices, err := given.choices()
	if err != nil {
		return nil, err
	}
	return s.apiStart(r, c, choices)
}

func (s *Server) apiStart(r *request, c *registry.Connection, choices state.Choices) (any, error) {
	ticket, err := s.reg.Scheduler.Request(c.Name, engine.Options{Trigger: "api", Choices: choices})
	if err != nil {
		return nil, err
	}
	if r.URL.Query().Get("wait") == "true" {
		return ticket.Result(r.ctx), r.ctx.Err()
	}
	soon, cancel := context.WithTimeout(r.ctx, time.Second)
	defer cancel()
	if id := ticket.JobID(soon); id != 0 {
		return answer{http.StatusAccepted, map[string]any{"status": "started", "job_id": id}}, nil
	}
	return answer{http.StatusAccepted, map[string]any{"status": "queued"}}, nil
}

func (s *Server) apiVerify(r *request, c *registry.Connection) (any, error) {
	s.reg.StartVerify(c)
	status, err := s.reg.VerifyStatus(r.ctx, c.Name)
	return answer{http.StatusAccepted, status}, err
}

func (s *Server) apiRepair(r *request, c *registry.Connection) (any, error) {
	var given struct {
		Streams []string `json:"streams"`
	}
	if err := readJSON(r, &given); err != nil {
		return nil, err
	}
	if given.Streams != nil && len(given.Streams) == 0 {
		return nil, errNoStream("name some, or leave the key out to repair all")
	}
	return s.apiStart(r, c, state.Choices{Repair: true, Only: given.Streams})
}

// apiChoices are the body of a request to sync.
type apiChoices struct {
	Refresh        []string    `json:"refresh"`
	KeepHistory    bool        `json:"keep_history"`
	DiscardHistory apiPatterns `json:"discard_history"`
	KeepState      bool        `json:"keep_state"`
	Adopt          apiPatterns `json:"adopt"`
	AcceptSchema   apiPatterns `json:"accept_schema_change"`
}

func (given apiChoices) choices() (state.Choices, error) {
	choices := state.Choices{KeepState: given.KeepState}
	choices.Refresh = append(choices.Refresh, given.Refresh...) // an empty list is no refresh
	choices.Adopt = append(choices.Adopt, given.Adopt...)
	choices.Discard = append(choices.Discard, given.DiscardHistory...)
	choices.AcceptSchema = append(choices.AcceptSchema, given.AcceptSchema...)
	if given.KeepHistory {
		choices.History = state.KeepHistory
	}
	return choices, choices.Check()
}

// apiPatterns is a list of patterns, or true for all.
type apiPatterns []string

// UnmarshalJSON implements [json.Unmarshaler].
func (p *apiPatterns) UnmarshalJSON(raw []byte) error {
	switch string(raw) {
	case "true":
		*p = []string{state.All}
	case "false":
	default:
		return json.Unmarshal(raw, (*[]string)(p))
	}
	return nil
}
