package web

import (
	"cmp"
	"maps"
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
	IsNew, CanFollow, CanVerify bool
	From, To                    badge
	Runs, Verifications         scheduleInput
	// RowsURL takes the form, and answers with the first rows of a stream.
	RowsURL string
	Choices []streamChoice
	// Problem says why the streams cannot be listed.
	Problem *engine.Problem
	File    string
}

// TakesAll reports whether the connection names no streams, as one from the API may.
func (f *connectionForm) TakesAll() bool { return !f.IsNew && f.Streams == nil }

// A scheduleInput is a choice of presets, with a text for any other schedule.
type scheduleInput struct {
	Name, Label, Value string
	Presets            []preset
}

// IsCustom reports whether the schedule is none of the presets.
func (i scheduleInput) IsCustom() bool { return presetOf(i.Presets, i.Value) < 0 }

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
	f := &connectionForm{
		Draft: d, CanFollow: d.Follow, CanVerify: d.Verify != "", RowsURL: connectionPath(d.Name) + "/rows",
		Runs:          scheduleInput{"schedule", "How often", d.Schedule, presets},
		Verifications: scheduleInput{"verify", "Verify the copy", d.Verify, verifyPresets},
	}
	offer, err := s.reg.Offer(r.ctx, r.view, d.Source, d.Dest)
	if err != nil {
		f.Problem = s.problem(err)
		return f
	}
	f.CanFollow, f.CanVerify = f.CanFollow || offer.CanFollow, f.CanVerify || offer.CanVerify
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
	if o.Mode != "" && o.Mode != plan.Auto && !slices.Contains(modes, o.Mode) { // so that only the user ends it
		c.Modes = append(c.Modes, form.Option{Value: string(o.Mode), Label: modeLabels[o.Mode] + " (not possible now)", Selected: true})
	}
	usual := strings.Join(stream.DefaultCursorField, ".")
	follows := slices.Contains(stream.SupportedSyncModes, protocol.Incremental) && slices.ContainsFunc(modes, plan.Mode.Incremental)
	if follows && stream.SourceDefinedCursor && o.Cursor == "" {
		c.FixedCursor = cmp.Or(usual, "Set by the source")
	} else if follows || o.Cursor != "" {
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

// Flattens reports whether its option is on.
func (c streamChoice) Flattens() bool { return c.Flatten != nil && *c.Flatten }

// DetectsDeletes reports whether its option is on.
func (c streamChoice) DetectsDeletes() bool { return c.DetectDeletes != nil && *c.DetectDeletes }

func usualKey(stream protocol.Stream) (key []string) {
	for _, path := range stream.SourceDefinedKey {
		key = append(key, strings.Join(path, "."))
	}
	return key
}

func (s *Server) wizardPage(r *request) (any, error) {
	source, dest := r.URL.Query().Get("source"), r.URL.Query().Get("dest")
	switch {
	case source == "":
		return s.gallery(r, place{Role: protocol.RoleSource, Wizard: true})
	case dest == "":
		return s.gallery(r, place{protocol.RoleDestination, true, source})
	}
	from, to, err := r.view.Ends(source, dest)
	if err != nil {
		return nil, err
	}
	f := s.connectionForm(r, registry.Draft{Name: s.reg.ConnectionName(r.ctx, r.view, source, dest), Source: source, Dest: dest})
	f.IsNew, f.RowsURL = true, "/new/rows"
	f.From, f.To = s.badge(from.Use), s.badge(to.Use)
	return page{template: "wizard", Title: "New connection", Section: "connections", Data: f}, nil
}

func (s *Server) settingsTab(r *request, t *tab) error {
	if t.Body = (&connectionForm{File: s.reg.File}); t.Connection.Draft != nil {
		t.Body = s.connectionForm(r, t.Draft)
	}
	return nil
}
