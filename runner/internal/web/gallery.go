package web

import (
	"net/url"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
	"github.com/lighterdata/lighter/runner/internal/index"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

// A place says which end is being chosen, and whether on the way to a new connection.
type place struct {
	Role protocol.Role
	// Wizard is set on that way, and Source once that is chosen.
	Wizard bool
	Source string
}

func placeIn(values url.Values) place {
	p := place{protocol.RoleSource, values.Has("wizard"), values.Get("source")}
	if values.Get("role") == string(protocol.RoleDestination) {
		p.Role = protocol.RoleDestination
	}
	return p
}

// After returns the page that follows the choice of an endpoint.
func (p place) After(endpoint string) string {
	switch {
	case !p.Wizard:
		return "/endpoints"
	case p.Role == protocol.RoleSource:
		return "/new?" + url.Values{"source": {endpoint}}.Encode()
	}
	return "/new?" + url.Values{"source": {p.Source}, "dest": {endpoint}}.Encode()
}

func (p place) page(template, title string, data any) page {
	if p.Wizard {
		return page{template: template, Title: title, Section: "connections", Data: data}
	}
	return page{template: template, Title: title, Section: "endpoints", Data: data}
}

// mostFound is the most connectors that a search shows.
const mostFound = 60

// A found is a connector of the index.
type found struct {
	index.Entry
	Badge     badge
	Use, From string
	// Build is the command that makes its image, if it is a Singer program.
	Build string
}

var originNames = map[index.Origin]string{index.Lighter: "Lighter", index.Airbyte: "Airbyte", index.Hub: "Meltano Hub"}

// NeedsVersion reports whether the index lacks the tag of its image, as the built-in list does.
func (f found) NeedsVersion() bool { return f.Origin == index.Airbyte && f.Version == "" }

func (s *Server) galleryPage(r *request) (any, error) { return s.gallery(r, placeIn(r.URL.Query())) }

func (s *Server) gallery(r *request, at place) (any, error) {
	data := struct {
		place
		Saved, Kinds []card
		Search       string
		Found        []found
		Total        int
	}{place: at, Search: strings.TrimSpace(r.URL.Query().Get("q"))}
	for _, e := range r.view.Endpoints {
		if at.Wizard && e.Role == at.Role {
			data.Saved = append(data.Saved, s.card(e))
		}
	}
	for _, kind := range s.reg.Kinds() {
		if kind.Role == at.Role {
			data.Kinds = append(data.Kinds, card{badge: s.badge(kind.Use), Use: kind.Use.String(), Description: kind.Description})
		}
	}
	if data.Search != "" {
		entries, err := s.reg.Search(r.ctx, data.Search, at.Role)
		if err != nil {
			return nil, err
		}
		data.Total = len(entries)
		for _, e := range entries[:min(len(entries), mostFound)] {
			f := found{Entry: e, Badge: s.badge(e.Ref()), Use: e.Ref().String(), From: originNames[e.Origin]}
			if e.Origin == index.Hub {
				f.Build = e.Ref().HubBuildCommand()
			}
			data.Found = append(data.Found, f)
		}
	}
	return at.page("gallery", "Choose a "+string(at.Role), data), nil
}

// chooseConnector pulls an image if need be, and leads to its form. Only a POST may pull and start an image,
// so the form's address has a signature to show that one did.
func (s *Server) chooseConnector(r *request) (any, error) {
	at, use := placeIn(r.form), strings.TrimSpace(r.form.Get("use"))
	if _, err := s.inspect(r, at.Role, use); err != nil {
		return nil, err
	}
	query := url.Values{"role": {string(at.Role)}, "use": {use}, "chosen": {s.sign("connector", use)}}
	if at.Wizard {
		query.Set("wizard", "")
		query.Set("source", at.Source)
	}
	return redirect("/add/form?" + query.Encode()), nil
}

// newEndpointPage starts the config's first path with the query's "path", if it has one.
func (s *Server) newEndpointPage(r *request) (any, error) {
	query := r.URL.Query()
	at, use := placeIn(query), query.Get("use")
	if !strings.HasPrefix(use, "builtin:") && !equal(query.Get("chosen"), s.sign("connector", use)) {
		return redirect("/add?role=" + string(at.Role)), nil
	}
	c, err := s.inspect(r, at.Role, use)
	if err != nil {
		return nil, err
	}
	e := &registry.Endpoint{Role: at.Role, Use: c.Endpoint.Ref}
	fields := c.Schema.Root.Fields
	if i := slices.IndexFunc(fields, func(f *configspec.Field) bool { return f.Path != "" }); i >= 0 && query.Has("path") {
		e.Config = jsontree.Encode(map[string]string{fields[i].Name: query.Get("path")})
	}
	v := s.endpointView(at, c, e)
	v.Name = r.view.EndpointName(v.Title)
	return at.page("endpoint", "New "+string(at.Role), v), nil
}
