package web

import (
	"slices"
	"strconv"

	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

func (s *Server) verifyTab(r *request, t *tab) error {
	status, err := s.reg.VerifyStatus(r.ctx, t.Name)
	t.Body = struct {
		registry.VerifyStatus
		Repairs []repairChoice
	}{status, repairChoices(status.Last)}
	t.isLive, t.isBusy = true, status.Running
	return err
}

// A repairChoice is a stream that a repair can mend.
type repairChoice struct {
	Pattern, Label     string
	Missing, Different int64
	// Removed counts the extra rows that a repair would remove.
	Removed int64
}

// repairChoices takes nil for no verification.
func repairChoices(v *registry.Verification) (choices []repairChoice) {
	if v == nil {
		return nil
	}
	for _, stream := range v.Streams {
		c := repairChoice{Pattern: stream.ID().Pattern(), Label: stream.ID().String(), Missing: stream.Missing, Different: stream.Different}
		if !slices.Contains(v.KeepsExtra, c.Pattern) {
			c.Removed = stream.Extra
		}
		if c.Missing+c.Different+c.Removed > 0 && !slices.Contains(v.NeedsRun, c.Pattern) {
			choices = append(choices, c)
		}
	}
	return choices
}

func (s *Server) repairTab(_ *request, t *tab) error {
	t.Body = repairChoices(t.Connection.Verified)
	return nil
}

func (s *Server) startVerify(_ *request, c *registry.Connection) (any, error) {
	s.reg.StartVerify(c)
	return nil, nil
}

func (s *Server) cancelVerify(_ *request, c *registry.Connection) (any, error) {
	s.reg.CancelVerify(c)
	return nil, nil
}

func (s *Server) repair(r *request, c *registry.Connection) (any, error) {
	if err := s.checkSameSettings(r, c); err != nil {
		return nil, err
	}
	if !r.form.Has("stream") {
		return nil, errNoStream("tick those to repair")
	}
	choices := state.Choices{Repair: true, Only: r.form["stream"], MostRemoved: map[string]int64{}}
	for _, pattern := range choices.Only {
		choices.MostRemoved[pattern], _ = strconv.ParseInt(r.form.Get("removes:"+pattern), 10, 64) // without a number, none
	}
	return redirect(connectionPath(c.Name) + "/verify"), s.runFromPage(r, c, choices)
}
