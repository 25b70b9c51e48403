package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
)

// A stagedLoad makes the requests of one stream's load in splits.
type stagedLoad struct {
	*session
	stream protocol.ConfiguredStream
	// stage is the latest round, with no splits.
	stage protocol.Stage
}

func (k *kit) newStagedLoad(name string, mode protocol.DestinationMode) *stagedLoad {
	s := newScript()
	name = s.stream(name, mode)
	k.report.Written = append(k.report.Written, name)
	stream := s.streams[0]
	stream.SyncMode, stream.CursorField = protocol.FullRefresh, nil
	if mode == protocol.AppendDedup { // an upsert is loaded in splits only to replace
		stream.MinimumGenerationID = stream.GenerationID
	}
	return &stagedLoad{session: k.newSession(), stream: stream, stage: protocol.Stage{Stream: stream.Stream.ID(), Signature: "first"}}
}

// inNewSession returns the load as another worker has it, in the same round. The caller must close it.
func (l *stagedLoad) inNewSession() *stagedLoad {
	return &stagedLoad{session: l.newSession(), stream: l.stream, stage: l.stage}
}

// rowsPerSplit is the size of each made-up split.
const rowsPerSplit = 3

// madeUpSplit returns a split as it is once it has been read.
func madeUpSplit(id int) protocol.Split {
	return protocol.Split{ID: id, Range: fmt.Appendf(nil, `{"part":%d}`, id), Version: fmt.Sprint("v", id), Rows: rowsPerSplit}
}

func sameSplit(a, b protocol.Split) bool {
	return a.ID == b.ID && a.Version == b.Version && a.Rows == b.Rows && string(a.Range) == string(b.Range)
}

// expectSplits fails unless got has exactly the wanted splits. when says in the error where they were seen.
func expectSplits(when string, got []protocol.Split, want ...protocol.Split) error {
	got = slices.SortedFunc(slices.Values(got), func(a, b protocol.Split) int { return a.ID - b.ID })
	if slices.EqualFunc(got, want, sameSplit) {
		return nil
	}
	if slices.Equal(idsOf(got), idsOf(want)) {
		return fmt.Errorf("%s, a split has another range, version or count of rows than it was written with", when)
	}
	return fmt.Errorf("%s, the stage has the splits %v where it should have %v", when, idsOf(got), idsOf(want))
}

func idsOf(splits []protocol.Split) []int {
	ids := []int{}
	for _, split := range splits {
		ids = append(ids, split.ID)
	}
	return ids
}

func (l *stagedLoad) request(command protocol.Command, splits ...protocol.Split) protocol.Request {
	stage := l.stage
	stage.Splits = splits
	return protocol.Request{Command: command, Catalog: l.catalog(l.stream), Stage: &stage}
}

// open starts a round, and returns those of the splits that were kept.
func (l *stagedLoad) open(ctx context.Context, keep ...protocol.Split) ([]protocol.Split, error) {
	reply, err := l.do(ctx, l.request(protocol.CommandOpenStage, keep...), nil)
	if err != nil {
		return nil, err
	}
	if len(reply.Stages) != 1 || reply.Stages[0].Round == "" || reply.Stages[0].Round == l.stage.Round {
		return nil, errors.New("open_stage did not return one stage with a new round")
	}
	l.stage.Round = reply.Stages[0].Round
	return reply.Stages[0].Splits, nil
}

// begin sends the records of a split, but not its end. Each has padding bytes of text.
func (l *stagedLoad) begin(ctx context.Context, split protocol.Split, padding int) (*exchange, error) {
	req := l.request(protocol.CommandWriteSplit)
	req.Split = &protocol.Split{ID: split.ID, Range: split.Range}
	e, err := l.start(ctx, req)
	if err != nil {
		return nil, err
	}
	s := newScript()
	for i := range rowsPerSplit {
		id := split.ID*rowsPerSplit + i
		s.record(l.stream.Stream.Name, fmt.Sprintf(`{"id":%d,"text":"Test record %[1]d from Lighter%s"}`, id, strings.Repeat(".", padding)))
	}
	e.send(s.input)
	return e, nil
}

// finish ends a split that was begun, and waits until it is durable.
func (e *exchange) finish(split protocol.Split) error {
	s := newScript()
	s.send(&protocol.Message{Type: protocol.TypeSplitEnd, Split: &split})
	e.send(s.input)
	reply, err := e.reply(nil)
	if err == nil && (reply.Split == nil || !sameSplit(*reply.Split, split)) {
		return errors.New("write_split did not return the split as it was sent")
	}
	return err
}

func (l *stagedLoad) write(ctx context.Context, splits ...protocol.Split) error {
	for _, split := range splits {
		e, err := l.begin(ctx, split, 0)
		if err != nil {
			return err
		}
		if err := e.finish(split); err != nil {
			return err
		}
	}
	return nil
}

// openAndWrite fills an empty stage.
func (l *stagedLoad) openAndWrite(ctx context.Context, splits ...protocol.Split) error {
	if _, err := l.open(ctx); err != nil {
		return err
	}
	return l.write(ctx, splits...)
}

// publish publishes the splits, with the checkpoint that follows the one in before.
func (l *stagedLoad) publish(ctx context.Context, before view, splits ...protocol.Split) error {
	req := l.request(protocol.CommandPublish, splits...)
	req.Catalog.Streams[0].Lighter = &protocol.StreamOptions{Checkpoint: &protocol.DestinationCheckpoint{Seq: before.seq, LoadRecord: json.RawMessage(`{}`)}}
	_, err := l.do(ctx, req, nil)
	return err
}

func (l *stagedLoad) drop(ctx context.Context) error {
	_, err := l.do(ctx, protocol.Request{Command: protocol.CommandDropStage, Connection: connection, Stage: &protocol.Stage{Stream: l.stage.Stream}}, nil)
	return err
}

// A view is what a new process finds of the stream.
type view struct {
	// rows is nil if the destination does not count them.
	rows *int64
	// seq is that of its checkpoint, or 0.
	seq int64
	// stage is nil if it has none.
	stage *protocol.Stage
}

func (v view) splits() []protocol.Split {
	if v.stage == nil {
		return nil
	}
	return v.stage.Splits
}

// hasRows is also true if they are not counted.
func (v view) hasRows(n int64) bool { return v.rows == nil || *v.rows == n }

func (v view) count() int64 {
	if v.rows == nil {
		return 0
	}
	return *v.rows
}

func (l *stagedLoad) look(ctx context.Context) (v view, err error) {
	observer := l.newSession()
	defer observer.close()
	reply, err := observer.do(ctx, protocol.Request{Command: protocol.CommandStages, Connection: connection}, nil)
	if err != nil {
		return v, err
	}
	for _, stage := range reply.Stages {
		if stage.Stream == l.stage.Stream {
			v.stage = &stage
		}
	}
	reply, err = observer.do(ctx, protocol.Request{Command: protocol.CommandCheckpoints, Connection: connection}, nil)
	if err != nil {
		return v, err
	}
	for _, c := range reply.Checkpoints {
		if c.Stream == l.stage.Stream {
			v.seq = c.Seq
		}
	}
	if !l.has(protocol.FeatureInspect) {
		return v, nil
	}
	counted := l.stream
	counted.Lighter = &protocol.StreamOptions{Count: true}
	reply, err = observer.do(ctx, protocol.Request{Command: protocol.CommandInspect, Catalog: l.catalog(counted)}, nil)
	for _, found := range reply.Inspections {
		v.rows = found.Rows
		if found.Owner == protocol.OwnerNone {
			v.rows = new(int64(0))
		}
	}
	return v, err
}
