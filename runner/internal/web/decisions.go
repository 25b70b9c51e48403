package web

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

// A decision is a question of a run's, as a page shows it.
type decision struct{ state.Question }

// Key tells it from the other decisions, so that a form can say which it has shown.
func (d decision) Key() string {
	return fmt.Sprintf("%q", []any{d.Stream.Pattern(), d.Code, strconv.FormatBool(d.KeepState), d.Adopt, d.Refresh, d.History, d.Accept})
}

// HasAnswer is false if the settings or the systems must change.
func (d decision) HasAnswer() bool {
	return d.KeepState || d.Adopt != "" || d.Refresh != "" || d.Accept != ""
}

// IsTakeover reports whether taking over what the destination has answers it.
func (d decision) IsTakeover() bool { return d.Adopt != "" }

// MayReload reports whether a reload that keeps any history answers it.
func (d decision) MayReload() bool {
	return d.Refresh != "" && (d.History == nil || slices.Contains(d.History, state.KeepHistory))
}

// MayErase reports whether a reload that erases the history does.
func (d decision) MayErase() bool { return slices.Contains(d.History, state.DiscardHistory) }

// Reloaded names what that reload covers.
func (d decision) Reloaded() string {
	if d.Refresh == state.All {
		return "all streams"
	}
	return d.Stream.String()
}

// decisionsOf returns those that a run has asked for. job may be nil.
func decisionsOf(job *report) (decisions []decision) {
	if job == nil || job.Result.Error == nil {
		return nil
	}
	questions := job.Result.Error.Questions
	if len(questions) == 0 {
		questions = impliedQuestions(&job.Result)
	}
	for _, q := range questions {
		decisions = append(decisions, decision{q})
	}
	return decisions
}

// impliedQuestions reads the choices off a connector's failure, which has only its hint. A takeover is only ever offered for a stream by name.
func impliedQuestions(result *engine.Result) (questions []state.Question) {
	hint := result.Error.Hint
	mayAdopt := strings.Contains(hint, "--adopt")
	mayReload := strings.Contains(hint, "--refresh") || strings.Contains(hint, "runner refresh")
	either := []state.History{state.KeepHistory, state.DiscardHistory}
	for _, stream := range result.Streams {
		if stream.Error == "" {
			continue
		}
		q := state.Question{Stream: stream.ID(), Message: fmt.Sprintf("stream %s: %s", stream.ID(), stream.Error)}
		if mayAdopt {
			q.Adopt = stream.ID().Pattern()
		}
		if mayReload {
			q.Refresh, q.History = stream.ID().Pattern(), either
		}
		questions = append(questions, q)
	}
	if questions == nil && mayReload {
		return []state.Question{{Message: result.Error.Message, Refresh: state.All, History: either}}
	}
	return questions
}

func (s *Server) decideTab(r *request, t *tab) error {
	failure, err := s.reportOf(r, t.Failure)
	decisions := decisionsOf(failure)
	if err == nil && slices.ContainsFunc(decisions, decision.IsTakeover) {
		decisions, err = s.askAgain(r, t.Connection, failure)
	}
	t.Body = decisions
	return err
}

// askAgain returns the decisions that a run would ask for now, and the rest of the failure's.
// What the failure said of a table may no longer be so, or may have been said of another destination.
func (s *Server) askAgain(r *request, c *registry.Connection, failure *report) (decisions []decision, err error) {
	questions, err := s.reg.Questions(r.ctx, c, state.Choices{})
	for _, q := range questions {
		decisions = append(decisions, decision{q})
	}
	isImplied := len(failure.Result.Error.Questions) == 0 // then only a run can ask again
	for _, d := range decisionsOf(failure) {
		isListed := slices.ContainsFunc(decisions, func(now decision) bool { return now.Key() == d.Key() })
		if !isListed && (isImplied || !d.IsTakeover()) {
			decisions = append(decisions, d)
		}
	}
	return decisions, err
}
