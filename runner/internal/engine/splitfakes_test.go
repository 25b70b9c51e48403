package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/row"
)

const (
	tableRows = 120
	splitRows = 10
)

// A splitTable is a source's data: a value for each id. It is read in splits of ids.
type splitTable struct {
	mu     sync.Mutex
	values []int64
	// sharesSnapshots says that any session can read the plan's state.
	sharesSnapshots bool
	// planned is the state of the latest plan.
	planned []int64
	// beforeSplit, if set, is called before each read of a split, and may fail it.
	beforeSplit func(first int, planned bool) error
	// small has the table read whole.
	small bool
	// costlyVersions is what its size says.
	costlyVersions bool
}

func (t *splitTable) now() []int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.values)
}

func (t *splitTable) change(id int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.values[id]++
}

// A tableSession is one process of the source.
type tableSession struct {
	*splitTable
	snapshot []int64
}

func (t *splitTable) program(c *invocation) int {
	open := func(context.Context, struct{}) (*tableSession, error) { return &tableSession{splitTable: t}, nil }
	return sdk.NewSource(sdk.Info{Name: "source-table"}, open).Run(c, c.Args, c.stdin, c.stdout)
}

func (s *tableSession) Streams(context.Context) ([]sdk.Stream, error) {
	integer := protocol.Type{Kind: protocol.KindInteger}
	return []sdk.Stream{{
		Name: "t", Key: []string{"id"}, Incremental: true, Cursor: "id",
		Columns: []protocol.Column{{Name: "id", Type: integer}, {Name: "value", Type: integer}},
		Read: func(_ context.Context, req *sdk.Request, out *sdk.Emitter) error {
			if req.State != nil {
				return out.Checkpoint(req.State)
			}
			if err := emitRows(out, 0, s.now()); err != nil {
				return err
			}
			return out.Checkpoint(map[string]string{"by": "read"})
		},
	}}, nil
}

func emitRows(out *sdk.Emitter, first int, values []int64) error {
	rows := out.Rows("id", "value")
	for i, value := range values {
		if err := rows.Row(row.Int(int64(first+i)), row.Int(value)); err != nil {
			return err
		}
	}
	return nil
}

func (s *tableSession) Size(context.Context, *sdk.Request) (sdk.Size, error) {
	if s.small {
		return sdk.Size{}, nil
	}
	return sdk.Size{Bytes: 1 << 30, Rows: tableRows, CostlyVersions: s.costlyVersions}, nil
}

func rangeOf(values []int64, raw json.RawMessage) (first int, inRange []int64) {
	_ = json.Unmarshal(raw, &first)
	return first, values[first : first+splitRows]
}

func (s *tableSession) Plan(context.Context, *sdk.Request, int, []json.RawMessage) (*sdk.Plan, error) {
	s.snapshot = s.now()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.planned = s.snapshot
	plan := &sdk.Plan{State: map[string]string{"by": "plan"}, Version: func(_ context.Context, raw json.RawMessage) (string, error) {
		_, values := rangeOf(s.snapshot, raw)
		return fmt.Sprint(values), nil
	}}
	for first := 0; first < tableRows; first += splitRows {
		plan.Ranges = append(plan.Ranges, first)
	}
	if s.sharesSnapshots {
		encoded, _ := json.Marshal(s.snapshot)
		plan.Snapshot = string(encoded)
	}
	return plan, nil
}

func (s *tableSession) ReadSplit(_ context.Context, _ *sdk.Request, split sdk.Split, out *sdk.Emitter) (string, error) {
	state := s.now()
	if split.Planned {
		state = s.snapshot
	} else if split.Snapshot != "" {
		_ = json.Unmarshal([]byte(split.Snapshot), &state)
	}
	first, values := rangeOf(state, split.Range)
	if s.beforeSplit != nil {
		if err := s.beforeSplit(first, split.Planned); err != nil {
			return "", err
		}
	}
	return fmt.Sprint(values), emitRows(out, first, values)
}

// A warehouse is a destination's data, for one stream.
type warehouse struct {
	mu          sync.Mutex
	published   []int64
	checkpoints map[protocol.StreamID]protocol.Checkpoint
	stage       *protocol.Stage
	staged      map[int][]int64
	// afterCommit, if set, is called once a split or the stream is durable. Its error loses the reply.
	afterCommit func() error
}

func (w *warehouse) program(c *invocation) int {
	info := sdk.Info{
		Name: "destination-warehouse", Features: []protocol.Feature{protocol.FeatureRows},
		Modes: []protocol.DestinationMode{protocol.Overwrite, protocol.Append, protocol.AppendDedup},
	}
	return sdk.NewDestination(info, func(context.Context, struct{}) (*warehouse, error) { return w, nil }).Run(c, c.Args, c.stdin, c.stdout)
}

func (w *warehouse) Inspect(_ context.Context, load *sdk.Load) ([]protocol.Inspection, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	found := protocol.Inspection{Stream: load.Streams[0].ID, Owner: protocol.OwnerSelf}
	if w.published == nil {
		found.Owner = protocol.OwnerNone
	}
	return []protocol.Inspection{found}, nil
}

func (w *warehouse) Checkpoints(context.Context, string) ([]protocol.Checkpoint, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.checkpoints)), nil
}

func (w *warehouse) SetCheckpoints(_ context.Context, _ string, checkpoints []protocol.Checkpoint) error {
	for _, c := range checkpoints {
		if c.Seq != w.checkpoints[c.Stream].Seq+1 {
			return sdk.ErrCheckpointMoved
		}
		w.checkpoints[c.Stream] = c
	}
	return nil
}

// commit needs the lock.
func (w *warehouse) commit(ctx context.Context, c *sdk.Commit, values []int64) error {
	if err := w.SetCheckpoints(ctx, "", c.Checkpoints); err != nil {
		return err
	}
	if c.Streams[0].Replace {
		w.published = nil
	}
	w.published = append(w.published, values...)
	return w.committed()
}

func (w *warehouse) committed() error {
	if w.afterCommit == nil {
		return nil
	}
	return w.afterCommit()
}

type buffer struct{ values []int64 }

func (b *buffer) Write(_ context.Context, r *sdk.Record) error {
	value, _ := r.Value(1)
	b.values = append(b.values, value.Int)
	return nil
}

func (*buffer) Discard(context.Context, []*sdk.Target) error { return nil }
func (*buffer) Close(context.Context) error                  { return nil }

type wholeWriter struct {
	buffer
	to *warehouse
}

func (w *warehouse) Begin(context.Context, *sdk.Load) (sdk.Writer, error) {
	return &wholeWriter{to: w}, nil
}

func (w *wholeWriter) Commit(ctx context.Context, c *sdk.Commit) error {
	w.to.mu.Lock()
	defer w.to.mu.Unlock()
	values := w.values
	w.values = nil
	return w.to.commit(ctx, c, values)
}

func (w *warehouse) Stages(context.Context, string) ([]protocol.Stage, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stage == nil {
		return nil, nil
	}
	return []protocol.Stage{*w.stage}, nil
}

func (w *warehouse) DropStage(context.Context, string, protocol.StreamID) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stage = nil
	return nil
}

func (w *warehouse) holds(split protocol.Split) bool {
	return slices.ContainsFunc(w.stage.Splits, func(s protocol.Split) bool {
		return s.ID == split.ID && s.Version == split.Version && string(s.Range) == string(split.Range)
	})
}

func (w *warehouse) OpenStage(_ context.Context, _ *sdk.Load, stage protocol.Stage) ([]protocol.Split, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	stage.Splits = slices.DeleteFunc(stage.Splits, func(s protocol.Split) bool { return w.stage == nil || !w.holds(s) })
	w.stage = &stage
	return slices.Clone(stage.Splits), nil
}

type splitWriter struct {
	buffer
	to    *warehouse
	round string
}

func (w *warehouse) BeginSplit(_ context.Context, _ *sdk.Load, stage protocol.Stage, _ int) (sdk.SplitWriter, error) {
	return &splitWriter{to: w, round: stage.Round}, nil
}

func (s *splitWriter) Commit(_ context.Context, split protocol.Split) error {
	w := s.to
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stage == nil || w.stage.Round != s.round || slices.ContainsFunc(w.stage.Splits, func(s protocol.Split) bool { return s.ID == split.ID }) {
		return sdk.ErrStageMoved
	}
	w.stage.Splits = append(slices.Clip(w.stage.Splits), split)
	w.staged[split.ID] = s.values
	return w.committed()
}

func (w *warehouse) Publish(ctx context.Context, _ *sdk.Load, stage protocol.Stage, c *sdk.Commit) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stage == nil || w.stage.Round != stage.Round || len(w.stage.Splits) != len(stage.Splits) {
		return sdk.ErrStageMoved
	}
	var values []int64
	for _, split := range stage.Splits {
		if !w.holds(split) {
			return sdk.ErrStageMoved
		}
		values = append(values, w.staged[split.ID]...)
	}
	w.stage = nil
	return w.commit(ctx, c, values)
}

// withSplits gives the rig a table and a warehouse.
func (r *rig) withSplits() (*splitTable, *warehouse) {
	t := &splitTable{}
	for id := range tableRows {
		t.values = append(t.values, int64(1000*id))
	}
	w := &warehouse{checkpoints: map[protocol.StreamID]protocol.Checkpoint{}, staged: map[int][]int64{}}
	r.programs["source"], r.programs["dest"] = t.program, w.program
	return t, w
}
