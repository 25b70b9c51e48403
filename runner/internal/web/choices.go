package web

import (
	"cmp"
	"errors"
	"net/url"
	"reflect"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

// refreshTab lists the streams of the latest runs that are still synced, with their patterns by their labels.
func (s *Server) refreshTab(r *request, t *tab) error {
	patterns := map[string]string{}
	for _, job := range []*store.Job{t.LastSuccess, t.LastJob} {
		full, err := s.reportOf(r, job)
		if err != nil {
			return err
		}
		for _, stream := range cmp.Or(full, &report{}).Result.Streams {
			if _, isTicked := t.Streams[stream.ID().Pattern()]; isTicked || t.Streams == nil {
				patterns[stream.ID().String()] = stream.ID().Pattern()
			}
		}
	}
	t.Body = patterns
	return nil
}

func errNoStream(hint string) error {
	return protocol.Configf("no stream is chosen").WithHint("%s", hint)
}

func readChoices(values url.Values) (state.Choices, error) {
	choices := state.Choices{
		KeepState:    values.Has("keep_state"),
		Adopt:        values["adopt"],
		Refresh:      slices.Concat(values["stream"], values["reload"], values["discard"]),
		Discard:      values["discard"],
		AcceptSchema: values["accept"],
	}
	if values.Get("history") == string(state.DiscardHistory) { // it is about the page's own list, and not about decisions added below that
		choices.Discard = slices.Concat(choices.Discard, values["stream"])
	}
	if choices.Refresh != nil && !slices.Contains(choices.Discard, state.All) {
		choices.History = state.KeepHistory
	}
	if reflect.ValueOf(choices).IsZero() {
		return choices, protocol.Configf("nothing is ticked").WithHint("tick what the run may do")
	}
	return choices, choices.Check()
}

// decide starts a run with the choices of a form. If those raise questions that the form has not shown, it adds them to the form instead.
func (s *Server) decide(r *request, c *registry.Connection) (any, error) {
	if err := s.checkSameSettings(r, c); err != nil {
		return nil, err
	}
	choices, err := readChoices(r.form)
	if err != nil {
		return nil, err
	}
	questions, err := s.reg.Questions(r.ctx, c, choices)
	if err != nil {
		return nil, err
	}
	var unseen []decision
	for _, q := range questions {
		if d := (decision{q}); !slices.Contains(r.form["asked"], d.Key()) {
			unseen = append(unseen, d)
		}
	}
	if unseen == nil {
		return redirect(connectionPath(c.Name)), s.runFromPage(r, c, choices)
	}
	more, err := fragment("decisions", unseen)
	return verdict{More: more, Problem: &engine.Problem{Message: "Nothing was started, since the run has more to ask.", Hint: "Answer what was added above, and try again."}}, err
}

// settingsMark changes with the connection's ends and streams. It is signed, since a bare digest would let a secret be guessed.
func (s *Server) settingsMark(c *registry.Connection) string { return s.sign("settings", c.Digest()) }

// checkSameSettings refuses a form whose choices were made for other ends or streams.
func (s *Server) checkSameSettings(r *request, c *registry.Connection) error {
	if equal(r.form.Get("settings"), s.settingsMark(c)) {
		return nil
	}
	return protocol.Configf("the connection, its source or its destination has changed since this page was loaded, so nothing was started").
		WithHint("reload the page, and choose again")
}

func (s *Server) runFromPage(r *request, c *registry.Connection, choices state.Choices) error {
	seen, err := number(r, "seen", 0)
	if err != nil {
		return err
	}
	return s.reg.RunFromPage(r.ctx, c, seen, choices)
}

// runNow takes a second press for the first.
func (s *Server) runNow(r *request, c *registry.Connection) (any, error) {
	if err := s.runFromPage(r, c, state.Choices{}); !errors.Is(err, registry.ErrStarted) {
		return nil, err
	}
	return nil, nil
}

func (s *Server) cancelRun(r *request, c *registry.Connection) (any, error) {
	job, err := number(r, "job", 0)
	if err != nil {
		return nil, err
	}
	return nil, s.reg.CancelFromPage(r.ctx, c, job)
}
