package web

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/web/form"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

// A connectionForm chooses streams and a schedule.
type connectionForm struct {
	registry.Draft
	IsNew, CanHash bool
	From, To       badge
	Presets        []preset
	Custom         bool
	Choices        []streamChoice
	// Problem says why the streams cannot be listed.
	Problem *engine.Problem
	File    string
}

type streamChoice struct {
	registry.StreamOptions
	Pattern, Label string
	On             bool
	// Missing says that the source does not have the stream now. It has a row so
	// that it is dropped only when the user unticks it.
	Missing        bool
	Modes, Cursors []form.Option
	// FixedCursor is the one that the source chose itself.
	FixedCursor string
	Columns     []columnChoice
	Kept        int
	// MissingColumns counts the columns that the options name and the stream lacks.
	MissingColumns int
	// Shown lists, in JSON, the columns that can be ticked.
	Shown string
}

var modeLabels = map[plan.Mode]string{
	plan.Upsert: "Upsert new and changed rows", plan.Append: "Append new rows", plan.Overwrite: "Overwrite with all rows", plan.FullAppend: "Append all rows",
	plan.History: "Keep the history of each row",
}

func (s *Server) connectionForm(r *request, d registry.Draft) *connectionForm {
	f := &connectionForm{Draft: d, CanHash: s.reg.Engine.HashKey != "", Presets: presets, Custom: presetOf(d.Schedule) < 0}
	offer, err := s.reg.Offer(r.ctx, r.view, d.Source, d.Dest)
	if err != nil {
		f.Problem = s.problem(err)
		return f
	}
	offered := streamsByPattern(offer)
	for _, pattern := range slices.Sorted(maps.Keys(d.Streams)) {
		if _, found := offered[pattern]; !found {
			c := streamChoice{StreamOptions: d.Streams[pattern], Pattern: pattern, Label: pattern, On: true, Missing: true}
			c.addColumns(protocol.Stream{})
			f.Choices = append(f.Choices, c)
		}
	}
	for _, stream := range offer.Streams {
		pattern := stream.ID().Pattern()
		_, on := d.Streams[pattern]
		f.Choices = append(f.Choices, newStreamChoice(stream, offer.Ends, d.Options(pattern), on || d.Streams == nil))
	}
	return f
}

func streamsByPattern(offer *registry.Offer) map[string]protocol.Stream {
	streams := make(map[string]protocol.Stream, len(offer.Streams))
	for _, stream := range offer.Streams {
		streams[stream.ID().Pattern()] = stream
	}
	return streams
}

func newStreamChoice(stream protocol.Stream, ends plan.Ends, o registry.StreamOptions, on bool) streamChoice {
	c := streamChoice{StreamOptions: o, Pattern: stream.ID().Pattern(), Label: stream.ID().String(), On: on}
	c.Modes = []form.Option{{Label: "Automatic"}}
	alone := &plan.Selection{Defaults: plan.Options{Cursor: o.Cursor, Key: o.Key}}
	if planned, err := plan.Build(alone, &protocol.Catalog{Streams: []protocol.Stream{stream}}, ends); err == nil {
		c.Modes[0].Label = "Automatic (" + string(planned[0].Mode) + ")"
	}
	modes := plan.Modes(&stream, ends.Dest)
	for _, mode := range modes {
		c.Modes = append(c.Modes, form.Option{Value: string(mode), Label: modeLabels[mode], Selected: mode == o.Mode})
	}
	usual := strings.Join(stream.DefaultCursorField, ".")
	follows := slices.Contains(stream.SupportedSyncModes, protocol.Incremental) && slices.ContainsFunc(modes, plan.Mode.Incremental)
	if follows && stream.SourceDefinedCursor {
		c.FixedCursor = cmp.Or(usual, "Set by the source")
	} else if follows {
		c.Cursors = []form.Option{{Label: cmp.Or(usual, "None")}}
	}
	c.addColumns(stream)
	for _, column := range protocol.Columns(stream.JSONSchema) {
		name := column.Name
		if c.Cursors != nil && (name != usual || name == o.Cursor) {
			c.Cursors = append(c.Cursors, form.Option{Value: name, Label: name, Selected: name == o.Cursor})
		}
	}
	if c.Cursors != nil && o.Cursor != "" && !slices.ContainsFunc(c.Cursors, func(o form.Option) bool { return o.Selected }) {
		c.Cursors = append(c.Cursors, form.Option{Value: o.Cursor, Label: o.Cursor, Selected: true})
	}
	return c
}

func usualKey(stream protocol.Stream) (key []string) {
	for _, path := range stream.SourceDefinedKey {
		key = append(key, strings.Join(path, "."))
	}
	return key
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
	o.Hash = values["hash:"+pattern]
	o.Select = readSelect(values, pattern, stream, saved)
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

func (s *Server) wizardPage(r *request) (any, error) {
	source, dest := r.URL.Query().Get("source"), r.URL.Query().Get("dest")
	switch {
	case source == "":
		return s.gallery(r, place{Role: protocol.RoleSource, Wizard: true}, nil), nil
	case dest == "":
		return s.gallery(r, place{protocol.RoleDestination, true, source}, nil), nil
	}
	from, to, err := r.view.Ends(source, dest)
	if err != nil {
		return nil, err
	}
	f := s.connectionForm(r, registry.Draft{Name: s.reg.ConnectionName(r.ctx, r.view, source, dest), Source: source, Dest: dest})
	f.IsNew, f.From, f.To = true, s.badge(from.Use), s.badge(to.Use)
	return page{template: "wizard", Title: "New connection", Section: "connections", Data: f}, nil
}

func (s *Server) settingsTab(r *request, t *tab) error {
	if t.Body = (&connectionForm{File: s.reg.File}); t.Connection.Draft != nil {
		t.Body = s.connectionForm(r, t.Draft)
	}
	return nil
}

// saveConnection starts the first run of a new connection, and none after an edit.
func (s *Server) saveConnection(r *request, saved *registry.Connection) (_ any, err error) {
	d := registry.Draft{Name: strings.TrimSpace(r.form.Get("name")), Source: r.form.Get("source"), Dest: r.form.Get("dest")}
	if saved != nil && saved.Draft != nil {
		d = *saved.Draft
	}
	if d.Schedule, d.Timezone = r.form.Get("schedule"), ""; d.Schedule == "custom" {
		if d.Schedule, d.Timezone = strings.TrimSpace(r.form.Get("custom")), strings.TrimSpace(r.form.Get("timezone")); d.Schedule == "" {
			return nil, protocol.Configf("the custom schedule is empty").WithHint(`write five cron fields such as "0 2 * * *"`)
		}
	}
	var offer *registry.Offer
	if r.form.Has("listed") {
		if offer, err = s.reg.Offer(r.ctx, r.view, d.Source, d.Dest); err != nil {
			return nil, err
		}
		readStreams(r.form, offer, &d)
	}
	err = s.reg.SaveConnection(r.ctx, r.view, registry.Edit{Draft: d, Basis: r.form.Get("revision")}, saved, offer)
	if err == nil && saved == nil && r.form.Has("start") {
		_, _ = s.reg.Scheduler.Request(d.Name, engine.Options{Trigger: "ui"}) // with a full queue, its page offers Run
	}
	return redirect(connectionPath(d.Name)), err
}
