package state_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/state"
)

var allModes = []protocol.DestinationMode{protocol.Overwrite, protocol.Append, protocol.AppendDedup}

func firstParty(features ...protocol.Feature) *protocol.Spec {
	features = append(features, protocol.FeatureCheckpoints, protocol.FeatureOwnership, protocol.FeatureInspect)
	return &protocol.Spec{DestinationModes: allModes, Lighter: &protocol.SpecExtension{Features: features}}
}

// A world is a connection whose source, settings and destination a test changes between runs.
type world struct {
	t require.TestingT
	// tables holds the columns of each of the source's streams.
	tables    map[string][]string
	selection plan.Selection
	hashKey   string
	from, to  string
	dest      *protocol.Spec
	movesLog  bool
	// sourceFeatures is nil for a third party's source.
	sourceFeatures []protocol.Feature
	// found is what the destination holds, and readBy what of that the source reads.
	found  map[string]protocol.Inspection
	readBy map[protocol.StreamID]protocol.StreamID
	saved  *state.Connection
	jobs   int
}

// newWorld has the streams a and b, which load in the mode into a SQL destination.
func newWorld(t require.TestingT, mode plan.Mode) *world {
	w := &world{
		t: t, hashKey: "a key", from: "source", to: "dest", dest: firstParty(protocol.FeatureHistory, protocol.FeatureVersions),
		tables: map[string][]string{"a": {"id", "at", "customer", "email"}, "b": {"id", "at"}},
		found:  map[string]protocol.Inspection{},
		saved:  &state.Connection{Stored: map[protocol.StreamID]state.Stream{}, Checkpoints: map[protocol.StreamID]state.Stream{}},
	}
	w.selection.Defaults = plan.Options{Mode: mode, Cursor: "at"}
	w.selection.Rules = []plan.Rule{{Pattern: "a", Adjusts: true}}
	return w
}

// a returns the options of stream a.
func (w *world) a() *plan.Options { return &w.selection.Rules[0].Options }

func (w *world) intoThirdParty(modes ...protocol.DestinationMode) {
	w.dest, w.saved.Checkpoints = &protocol.Spec{DestinationModes: modes}, nil
}

func (w *world) holds(name string, change func(*protocol.Inspection)) {
	found := w.inspection(name)
	change(&found)
	w.found[name] = found
}

func (w *world) hasOwnTable(name string, rows int64) {
	w.holds(name, func(found *protocol.Inspection) { found.Owner, found.Rows = protocol.OwnerOther, &rows })
}

func (w *world) inspection(name string) protocol.Inspection {
	if found, ok := w.found[name]; ok {
		return found
	}
	return protocol.Inspection{Stream: protocol.StreamID{Name: name}, Label: fmt.Sprintf("table %q", name), Owner: protocol.OwnerNone}
}

func (w *world) catalog() *protocol.Catalog {
	catalog := &protocol.Catalog{}
	for _, name := range slices.Sorted(maps.Keys(w.tables)) {
		var properties []string
		for _, column := range w.tables[name] {
			properties = append(properties, fmt.Sprintf("%q:{}", column))
		}
		if properties != nil {
			catalog.Streams = append(catalog.Streams, protocol.Stream{
				Name: name, JSONSchema: json.RawMessage(`{"properties":{` + strings.Join(properties, ",") + `}}`),
				SupportedSyncModes: []protocol.SyncMode{protocol.FullRefresh, protocol.Incremental}, SourceDefinedKey: [][]string{{"id"}},
			})
		}
	}
	return catalog
}

// decide goes through the engine's steps. The destination counts only where it is asked to.
func (w *world) decide(choices state.Choices) (*state.Decision, error) {
	w.jobs++
	r := &state.Request{
		Choices: choices, Name: "shop", Job: fmt.Sprint(w.jobs), State: w.saved, Settings: state.SettingsDigest(w.selection),
		HashKey: w.hashKey, Now: time.UnixMilli(1_800_000_000_000), MovesLog: w.movesLog, HonoursGenerations: w.dest.Lighter != nil, ReadBy: w.readBy,
	}
	r.Source.Spec, r.Source.Address = &protocol.Spec{}, w.from
	if w.sourceFeatures != nil {
		r.Source.Spec.Lighter = &protocol.SpecExtension{Features: w.sourceFeatures}
	}
	r.Dest.Spec, r.Dest.Address = w.dest, w.to
	var err error
	r.Plan, err = plan.BuildEach(&w.selection, w.catalog(), plan.Ends{Source: r.Source.Spec, Dest: w.dest, HasRun: w.saved.HasRunWith(r.Settings)})
	if err != nil {
		return nil, err
	}
	if w.dest.Has(protocol.FeatureInspect) {
		asked, err := r.Inspection()
		if err != nil {
			return nil, err
		}
		r.Found = map[protocol.StreamID]*protocol.Inspection{}
		for _, s := range asked.Streams {
			found := w.inspection(s.Stream.Name)
			if !s.Lighter.Count && found.Owner != protocol.OwnerOther {
				found.Rows, found.SoftDeletes, found.OldVersions = nil, false, 0
			}
			r.Found[found.Stream] = &found
		}
	}
	return state.Decide(r)
}

// run decides, and remembers each load as complete.
func (w *world) run(choices state.Choices) *state.Decision {
	d, err := w.decide(choices)
	require.NoError(w.t, err)
	w.commit(d)
	return d
}

func (w *world) commit(d *state.Decision) {
	global := &protocol.GlobalState{}
	for _, l := range d.Loads {
		record, err := state.DecodeRecord(l.Record.Encode())
		require.NoError(w.t, err)
		s := state.Stream{Record: record}
		if !w.movesLog {
			s.State = protocol.NewStreamState(l.ID(), json.RawMessage(`{"at":1}`))
		}
		w.saved.Stored[l.ID()] = s
		if w.saved.InDestination() {
			s.Seq = w.saved.Checkpoints[l.Dest].Seq + 1
			w.saved.Checkpoints[l.Dest] = s
		}
		w.holds(l.Dest.Name, func(found *protocol.Inspection) { found.Owner = protocol.OwnerSelf })
	}
	if w.movesLog {
		for _, id := range state.SortedIDs(w.saved.Stored) {
			global.Streams = append(global.Streams, protocol.StreamState{Descriptor: id.Descriptor(), State: json.RawMessage(`{}`)})
		}
		w.saved.Stored[state.Shared] = state.Stream{Record: d.Shared, State: &protocol.State{Type: protocol.StateGlobal, Global: global}}
	}
}

// outcome describes a decision as "refused", or as what becomes of each stream; and returns the text of its questions.
func (w *world) outcome(choices state.Choices) (outcome, text string) {
	d, err := w.decide(choices)
	if err != nil {
		return "refused", explain(err)
	}
	var parts []string
	for _, l := range d.Loads {
		parts = append(parts, fmt.Sprintf("%s: %s %s", l.ID(), l.Read, l.Write))
	}
	for _, q := range d.Stopped {
		parts = append(parts, fmt.Sprintf("%s: stopped", q.Stream))
	}
	if len(d.Stopped) > 0 {
		text = explain(d.Stopped)
	}
	return strings.Join(parts, "; "), text
}

func explain(err error) string { return err.Error() + "\n" + protocol.AsFailure(err).Hint }

func questionsOf(d *state.Decision, err error) state.Questions {
	if err == nil {
		return d.Stopped
	}
	questions, _ := errors.AsType[state.Questions](err)
	return questions
}

func refresh(history state.History, patterns ...string) state.Choices {
	return state.Choices{Refresh: patterns, History: history}
}

func backfill(stream string) state.Choices {
	return state.Choices{Backfill: &state.Backfill{Stream: stream}}
}

func adopt(patterns ...string) state.Choices { return state.Choices{Adopt: patterns} }
