package web

import (
	"cmp"
	"slices"

	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

func (s *Server) exportPage(r *request) (any, error) {
	var data struct{ YAML, URL, Example string }
	content, err := s.reg.Export(r.view)
	if slices.ContainsFunc(r.view.Connections, func(c *registry.Connection) bool { return c.Draft != nil || c.Shadows }) {
		data.YAML = string(content)
	}
	if len(r.view.Connections) > 0 {
		data.Example = r.view.Connections[0].Name
	}
	data.URL, data.Example = s.URL()+apiPrefix, cmp.Or(data.Example, "NAME")
	return page{template: "export", Title: "Export and API", Section: "export", Data: data}, err
}
