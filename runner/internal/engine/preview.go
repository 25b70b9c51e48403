package engine

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/index"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/state"
)

// A Preview says what a run would do.
type Preview struct {
	Connection string `json:"connection"`
	// Source and Destination are addresses, or connector names where there is none.
	Source      string          `json:"source,omitempty"`
	Destination string          `json:"destination,omitempty"`
	Streams     []StreamPreview `json:"streams"`
	// Dropped names streams that were synced before and are no longer selected. Their data stays.
	Dropped  []string        `json:"dropped,omitempty"`
	Upgrades []index.Upgrade `json:"upgrades,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
	Error    *Problem        `json:"error,omitempty"`
}

// Start is where a stream's next read begins.
type Start string

// The places to start.
const (
	// StartFull is a full refresh, which reads everything each time.
	StartFull      Start = "full"
	StartBeginning Start = "beginning"
	StartSaved     Start = "checkpoint"
)

// A StreamPreview says what a run would do with one stream.
type StreamPreview struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace"`
	Destination protocol.StreamID `json:"destination"`
	Mode        plan.Mode         `json:"mode"`
	Cursor      string            `json:"cursor,omitempty"`
	Key         []string          `json:"key,omitempty"`
	Where       string            `json:"where,omitempty"`
	Columns     []plan.Column     `json:"columns"`
	Withheld    []string          `json:"left_out,omitempty"`
	// Unlearnt names the flattened fields whose columns only their records will show.
	Unlearnt []string `json:"unlearnt,omitempty"`
	Start    Start    `json:"start"`
	// Resume is the cursor's saved value, where the state shows it plainly.
	Resume string `json:"resume,omitempty"`
	// Replaces says that the load will take the place of the destination's data.
	Replaces bool     `json:"replaces"`
	New      bool     `json:"new"`
	Changes  []string `json:"changes,omitempty"`
	// Workers is how many read the stream at once. Splits is about how many parts it is read in, or 0 if it is read whole.
	Workers int `json:"workers"`
	Splits  int `json:"splits,omitempty"`
}

// Preview checks both ends and says what [Engine.Run] would do. It writes nothing.
func (e *Engine) Preview(ctx context.Context, conn Connection, options Options) *Preview {
	options.DryRun = true
	options.Adopt = []string{state.All} // so that the plan is shown, with a warning of what would need it
	j, ctx := e.newJob(ctx, conn, options)
	defer j.cancel(nil)
	p := &Preview{Streams: []StreamPreview{}, Upgrades: e.upgrades(ctx, conn)}
	if err := j.preview(ctx, p); err != nil {
		p.Error = Describe(err, e.Masker)
	}
	p.Connection, p.Warnings = j.conn.Name, j.tally.snapshot("", nil).Warnings
	return p
}

// Questions returns the decisions that a run with these choices would still need. It writes nothing.
// Any other trouble is left for the run to report.
func (e *Engine) Questions(ctx context.Context, conn Connection, choices state.Choices) []state.Question {
	j, ctx := e.newJob(ctx, conn, Options{Choices: choices, DryRun: true})
	defer j.cancel(nil)
	pre, err := j.preflight(ctx, choices)
	if err == nil {
		defer pre.close()
		err = pre.unavailable
	}
	if err == nil {
		return nil
	}
	return Describe(err, e.Masker).Questions
}

func (j *job) preview(ctx context.Context, p *Preview) error {
	pre, err := j.preflight(ctx, j.options.Choices)
	if err != nil {
		return err
	}
	defer pre.close()
	r := pre.request
	p.Source, p.Destination = r.Source.Address, r.Dest.Address
	planner := j.newWorker(pre, 0, nil, nil, nil)
	for _, load := range pre.Loads {
		stream := j.previewStream(load, pre.Position)
		_, splits, err := planner.planSplits(ctx, load)
		if err != nil && !namesStream(err) { // the stream's own trouble shows when it is read
			return err
		}
		if splits != nil {
			stream.Workers, stream.Splits = j.workersFor(splits), len(splits.Splits)
		}
		p.Streams = append(p.Streams, stream)
		if load.Adopts != nil {
			j.warn("stream %s: %s. A run is refused unless it is given %s",
				load.ID(), r.DescribeAdoption(load, load.Adopts), protocol.StreamFlag("--adopt", load.Dest))
		}
	}
	for _, id := range r.State.AbsentFrom(plan.IDs(r.Plan.Streams)) {
		p.Dropped = append(p.Dropped, id.String())
	}
	return pre.unavailable
}

func (j *job) previewStream(load *state.Load, at state.Position) StreamPreview {
	p := StreamPreview{
		Name: load.Source.Name, Namespace: load.Source.Namespace, Destination: load.Dest, Mode: load.Mode.AsWritten(),
		Cursor: strings.Join(load.Cursor, "."), Where: j.Masker.Mask(load.Where), Columns: load.Columns, Withheld: load.Withheld,
		Start: StartBeginning, Replaces: load.Replaces(), New: load.New, Workers: 1,
	}
	for _, name := range load.Flattened {
		if !slices.ContainsFunc(load.Columns, func(c plan.Column) bool { return c.Segments()[0] == name }) {
			p.Unlearnt = append(p.Unlearnt, name)
		}
	}
	for _, path := range load.Key {
		p.Key = append(p.Key, strings.Join(path, "."))
	}
	for _, c := range load.Changes {
		p.Changes = append(p.Changes, c.Text)
	}
	switch saved := at.Streams[load.ID()]; {
	case !load.Mode.Incremental():
		p.Start = StartFull
	case load.Read != state.Resume:
	case at.Shared != nil && !p.New:
		p.Start = StartSaved
	case saved != nil:
		p.Start, p.Resume = StartSaved, j.Masker.Mask(cursorValue(saved.Stream.State, p.Cursor))
	}
	return p
}

// cursorValue finds the cursor in a state, under the names that sources commonly give it.
func cursorValue(saved json.RawMessage, cursor string) string {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(saved, &fields) // a state of another shape shows nothing
	var after []json.RawMessage
	if json.Unmarshal(fields["after"], &after) == nil && len(after) > 0 {
		fields[cursor] = after[0]
	}
	for _, name := range []string{cursor, "cursor", "replication_key_value"} {
		raw := fields[name]
		if text := strings.Trim(string(raw), `"`); !protocol.IsNull(raw) && raw[0] != '{' && raw[0] != '[' && text != cursor {
			return text
		}
	}
	return ""
}

// ID returns the source's name for the stream.
func (s *StreamPreview) ID() protocol.StreamID {
	return protocol.StreamID{Name: s.Name, Namespace: s.Namespace}
}
