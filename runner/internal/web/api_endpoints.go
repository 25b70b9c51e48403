package web

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

func (s *Server) apiSpec(r *request) (any, error) {
	var given struct {
		Role protocol.Role `json:"role"`
		Use  launch.Ref    `json:"use"`
	}
	if err := readJSON(r, &given); err != nil {
		return nil, err
	}
	c, err := s.reg.Inspect(r.ctx, given.Role, given.Use)
	if err != nil {
		return nil, err
	}
	return c.Spec, nil
}

func readEndpoint(r *request, defaults registry.Endpoint) (registry.Endpoint, error) {
	e := registry.Endpoint{Name: defaults.Name, Role: defaults.Role, Use: defaults.Use}
	err := readJSON(r, &e)
	if e.Config == nil {
		e.Config = json.RawMessage("{}")
	}
	return e, err
}

func (s *Server) apiCheck(r *request, given registry.Endpoint, saved *registry.Endpoint) (any, error) {
	err := s.reg.Check(r.ctx, given, saved)
	if _, failed := errors.AsType[*registry.ConnectorError](err); failed {
		return map[string]any{"status": store.Failed, "error": s.reg.Describe(err)}, nil
	}
	return map[string]any{"status": store.Succeeded}, err
}

func (s *Server) apiSaveEndpoint(r *request, saved *registry.Endpoint) (any, error) {
	given, err := readEndpoint(r, *cmp.Or(saved, &registry.Endpoint{}))
	if err == nil {
		err = s.reg.SaveEndpoint(r.ctx, given, saved)
	}
	if err != nil {
		return nil, err
	}
	return s.call(func(r *request) (any, error) {
		e, err := r.view.Endpoint(given.Name)
		return created(saved == nil, e), err
	}, r)
}
