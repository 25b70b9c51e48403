package web

import (
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

// createConnection first shows what the first run would do. Only a button of that dialog creates the connection.
func (s *Server) createConnection(r *request) (any, error) {
	d, offer, err := s.readDraft(r, nil)
	if err != nil {
		return nil, err
	}
	if !isConfirmed(r) {
		preview, err := s.reg.PlanNew(r.ctx, r.view, d, offer)
		if err != nil {
			return nil, err
		}
		return dialog("first run", struct {
			registry.Draft
			Plan *engine.Preview
		}{d, preview})
	}
	if err := s.reg.SaveConnection(r.ctx, r.view, registry.Edit{Draft: d}, nil, offer); err != nil {
		return nil, err
	}
	if r.form.Get("action") == "start" && !d.Follow { // one that follows starts by itself
		_, _ = s.reg.Scheduler.Request(d.Name, engine.Options{Trigger: registry.TriggerUI}) // with a full queue, its page offers Run
	}
	return done(connectionPath(d.Name), "created"), nil
}

func (s *Server) saveSettings(r *request, saved *registry.Connection) (any, error) {
	d, offer, err := s.readDraft(r, saved)
	if err != nil {
		return nil, err
	}
	return done(connectionPath(d.Name), "saved"), s.reg.SaveConnection(r.ctx, r.view, registry.Edit{Draft: d, Basis: r.form.Get("revision")}, saved, offer)
}

// previewEdit shows the first rows of a stream, with the columns that the form protects. saved may be nil.
func (s *Server) previewEdit(r *request, saved *registry.Connection) (any, error) {
	d, _, err := s.readDraft(r, saved)
	if err != nil {
		return nil, err
	}
	stream := r.URL.Query().Get("stream")
	rows, err := s.reg.FirstRowsOfEdit(r.ctx, r.view, d, saved, stream)
	return dialog("rows dialog", s.rowsView(stream, rows, err))
}

// readDraft returns the settings that a form stands for, and the source's offer if the form listed streams. saved may be nil.
func (s *Server) readDraft(r *request, saved *registry.Connection) (d registry.Draft, offer *registry.Offer, err error) {
	d = registry.Draft{Name: strings.TrimSpace(r.form.Get("name")), Source: r.form.Get("source"), Dest: r.form.Get("dest")}
	if saved != nil && saved.Draft != nil {
		d = *saved.Draft
	}
	d.Follow, d.OnSchemaChange, d.Timezone = r.form.Has("follow"), r.form.Get("on_schema_change"), ""
	for name, schedule := range map[string]*string{"schedule": &d.Schedule, "verify": &d.Verify} {
		*schedule = r.form.Get(name)
		if *schedule != "custom" {
			continue
		}
		*schedule, d.Timezone = strings.TrimSpace(r.form.Get(name+"-custom")), strings.TrimSpace(r.form.Get("timezone"))
		if *schedule == "" {
			return d, nil, protocol.Configf("the custom schedule is empty").WithHint(`write five cron fields such as "0 2 * * *"`)
		}
	}
	if !r.form.Has("listed") {
		return d, nil, nil
	}
	offer, err = s.reg.Offer(r.ctx, r.view, d.Source, d.Dest)
	if err == nil {
		readStreams(r.form, offer, &d)
	}
	return d, offer, err
}

// readStreams sets the draft's streams from the form. What the form did not show stays as it is.
func readStreams(values url.Values, offer *registry.Offer, d *registry.Draft) {
	offered, before := streamsByPattern(offer), *d
	d.Streams, d.Unticked = map[string]registry.StreamOptions{}, map[string]registry.StreamOptions{}
	for field := range values {
		kind, pattern, _ := strings.Cut(field, ":")
		if kind != "on" && kind != "mode" && kind != "as" { // a row that says anything has one of these
			continue
		}
		options := readStream(values, pattern, offered[pattern], before.Options(pattern))
		if values.Has("on:" + pattern) {
			d.Streams[pattern] = options
		} else {
			d.Unticked[pattern] = options
		}
	}
	hasOptions := slices.ContainsFunc(slices.Collect(maps.Values(d.Streams)), func(o registry.StreamOptions) bool { return !reflect.ValueOf(o).IsZero() })
	if values.Has("all") && before.Streams == nil && len(d.Unticked) == 0 && !hasOptions { // so that it goes on taking new streams
		d.Streams = nil
	}
}

// readStream returns a stream's options. Its columns are sent only if their panel
// was opened. The stream is the zero one if the source does not have it now.
func readStream(values url.Values, pattern string, stream protocol.Stream, saved registry.StreamOptions) registry.StreamOptions {
	o := saved
	if values.Has("mode:" + pattern) {
		o.Mode = plan.Mode(values.Get("mode:" + pattern))
		o.Cursor = values.Get("cursor:" + pattern)
	} else { // the page showed it as missing, so the user has seen none of the columns that it may have again
		stream = protocol.Stream{}
	}
	if !values.Has("as:" + pattern) {
		return o
	}
	o.As = strings.TrimSpace(values.Get("as:" + pattern))
	o.Flatten, o.DetectDeletes = ticked(values, "flatten:"+pattern), ticked(values, "deletes:"+pattern)
	o.Names = plan.Names(values.Get("names:" + pattern))
	o.Hash = slices.Concat(values["hash:"+pattern], paths(values.Get("hash-nested:"+pattern)))
	o.Select = readSelect(values, pattern, stream, saved)
	for _, path := range paths(values.Get("omit-nested:" + pattern)) {
		o.Select = append(o.Select, "-"+path)
	}
	switch key := values["key:"+pattern]; {
	case sameNames(key, saved.Key): // in the order that it had
	case sameNames(key, usualKey(stream)):
		o.Key = nil
	default:
		o.Key = key
	}
	return o
}

func sameNames(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// ticked returns true for a ticked box, and nil for the default.
func ticked(values url.Values, name string) *bool {
	if values.Has(name) {
		return new(true)
	}
	return nil
}

// paths returns the names in a list with commas.
func paths(list string) (names []string) {
	for name := range strings.SplitSeq(list, ",") {
		if trimmed := strings.TrimSpace(name); trimmed != "" {
			names = append(names, trimmed)
		}
	}
	return names
}
