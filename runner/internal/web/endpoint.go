package web

import (
	"errors"
	"fmt"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/web/form"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

type card struct {
	badge
	Name, Use, Description string
	Role                   protocol.Role
	Users                  []string
}

func (s *Server) card(e *registry.Endpoint) card {
	return card{badge: s.badge(e.Use), Name: e.Name, Use: e.Use.String(), Role: e.Role}
}

func (s *Server) endpointsPage(r *request) (any, error) {
	var data struct {
		Cards []card
		paging
	}
	var listed []*registry.Endpoint
	listed, data.paging = paged(r, r.view.Endpoints)
	for _, e := range listed {
		c := s.card(e)
		c.Users = r.view.Users(e.Name)
		data.Cards = append(data.Cards, c)
	}
	return page{template: "endpoints", Title: "Sources and destinations", Section: "endpoints", Data: data}, nil
}

type endpointView struct {
	place
	card
	// Role settles which of the embedded ones is meant.
	Role           protocol.Role
	Saved, IsImage bool
	Sections       []form.Section
	Problem        *engine.Problem
	Docs, Revision string
}

func (s *Server) endpointView(at place, c *connector.Connector, e *registry.Endpoint) endpointView {
	v := endpointView{place: at, card: s.card(e), Role: at.Role, Revision: e.Revision, IsImage: e.Use.Kind == launch.Image}
	if c == nil {
		return v
	}
	v.Sections = s.formOf(c).Sections(e.Config)
	if strings.HasPrefix(c.Spec.DocumentationURL, "https://") {
		v.Docs = c.Spec.DocumentationURL
	}
	return v
}

// urlParts are, by connector, the keys that a form needs unless its URL has them. No spec can say so, and
// a config file may leave them to the driver, whose default is the name of the server's own user.
var urlParts = map[string][]string{
	"source-postgres": {"host", "user", "database"}, "destination-postgres": {"host", "user", "database"},
	"source-mysql": {"host", "user"}, "destination-mysql": {"host", "user"},
}

func (s *Server) formOf(c *connector.Connector) form.Form {
	f := form.Form{Schema: c.Schema, Hidden: registry.Hidden, PathHelp: " A local path starts in the server's data folder, " + s.reg.Sandbox.Dir + "."}
	if c.Endpoint.Ref.Kind == launch.Builtin {
		f.URLParts = urlParts[c.Endpoint.Ref.Target]
	}
	return f
}

func (s *Server) inspect(r *request, role protocol.Role, text string) (*connector.Connector, error) {
	use, err := launch.ParseRef(strings.TrimSpace(text))
	if err != nil {
		return nil, protocol.Configf("that does not name a connector").WithHint("write an image's name, such as airbyte/source-github:2.1")
	}
	return s.reg.Inspect(r.ctx, role, use)
}

func (s *Server) endpointPage(r *request, e *registry.Endpoint) (any, error) {
	at := placeIn(r.URL.Query())
	at.Role = e.Role
	c, err := s.reg.Inspect(r.ctx, e.Role, e.Use)
	if err != nil {
		c = nil
	}
	v := s.endpointView(at, c, e)
	if v.Saved, v.Users = true, r.view.Users(e.Name); err != nil {
		v.Problem = s.problem(err)
	}
	return at.page("endpoint", e.Name, v), nil
}

// saveEndpoint tests the form's config, and saves it unless the test was all that was asked for.
func (s *Server) saveEndpoint(r *request, saved *registry.Endpoint) (any, error) {
	at, action := placeIn(r.form), r.form.Get("action")
	given := registry.Endpoint{Name: strings.TrimSpace(r.form.Get("name")), Revision: r.form.Get("revision")}
	if saved != nil {
		at.Role = saved.Role
		if err := saved.CheckBasis(given.Revision); err != nil {
			return nil, err
		}
	}
	if err := r.view.CheckEndpointName(given.Name, saved); err != nil {
		problem := s.problem(err)
		return verdict{Problem: problem, Fields: map[string]string{"name": problem.Message + "."}}, nil
	}
	c, err := s.inspect(r, at.Role, r.form.Get("use"))
	if err != nil {
		return nil, err
	}
	reading := s.formOf(c).Read(r.form)
	given.Role, given.Use, given.Config = at.Role, c.Endpoint.Ref, reading.Config
	if saved != nil && saved.Use != given.Use && action != "test" && !isConfirmed(r) {
		return warn(r, imageWarning(saved, given.Use, saved.Lost(c.Schema, given.Config)))
	}
	switch {
	case reading.Problems != nil:
		err = &registry.Invalid{Problems: reading.Problems}
	case action != "anyway":
		err = s.reg.Check(r.ctx, given, saved)
	}
	if _, failed := errors.AsType[*registry.ConnectorError](err); failed {
		return verdict{Problem: s.problem(err), Anyway: action != "test"}, nil
	}
	if err == nil && action == "test" {
		return verdict{Success: "The connection works."}, nil
	} else if err == nil {
		err = s.reg.SaveEndpoint(r.ctx, given, saved)
	}
	if invalid, ok := errors.AsType[*registry.Invalid](err); ok {
		return verdict{Problem: s.problem(err), Fields: reading.Mistakes(invalid.Problems)}, nil
	}
	return done(at.After(given.Name), "saved"), err
}

func imageWarning(saved *registry.Endpoint, image launch.Ref, lost []string) warning {
	w := warning{Title: "Change the image of " + saved.Name + "?", Lost: lost, Button: "Change the image"}
	w.Text = fmt.Sprintf("Its connections will run %s in place of %s.", image, saved.Use)
	if lost != nil {
		w.Text += " These settings and secrets will be erased:"
	}
	return w
}

func (s *Server) deleteEndpoint(r *request, e *registry.Endpoint) (any, error) {
	if !isConfirmed(r) {
		return warn(r, warning{
			Title: "Delete " + e.Name + "?", Button: "Delete the " + string(e.Role),
			Text: "Its settings and secrets are erased, and cannot be brought back. Its data is not touched.",
		})
	}
	return done("/endpoints", "deleted"), s.reg.DeleteEndpoint(r.ctx, e.Name)
}
