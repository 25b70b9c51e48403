package sdk

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/lighterdata/lighter/protocol"
)

// A Stager is a [CheckpointKeeper] that lets several processes fill one [protocol.Stage],
// and keeps it until it is published, however many of them die.
//
// Each load that it is given has one stream, which is Staged and has no KeepHistory. If
// that has Dedup it also has Replace or Versions, and the source sends each key once.
type Stager interface {
	CheckpointKeeper

	// Stages returns those of the connection, with their durable splits. It writes nothing.
	Stages(ctx context.Context, connection string) ([]protocol.Stage, error)
	// DropStage removes a stream's stage, if it has one, and ends its round.
	DropStage(ctx context.Context, connection string, stream protocol.StreamID) error

	// OpenStage refuses what [Destination.Begin] would. It makes the stage, or takes over the
	// one that is there, under stage.Round. It returns those of stage.Splits that it holds under
	// the same signature, version and range, and whose rows are whole and still have the form that
	// this load would give them. It removes the rows of all other splits.
	//
	// Both it and Begin drop any connection's stage that has not been written for [StageLifetime].
	OpenStage(ctx context.Context, load *Load, stage protocol.Stage) (kept []protocol.Split, err error)
	// BeginSplit starts to add a split that the stage does not have. Other processes add others meanwhile.
	BeginSplit(ctx context.Context, load *Load, stage protocol.Stage, id int) (SplitWriter, error)
	// Publish is the [Writer.Commit] of a stream whose records are stage.Splits, in that order, and
	// removes the stage. It returns [ErrStageMoved] unless the stage is in stage.Round and has exactly those.
	Publish(ctx context.Context, load *Load, stage protocol.Stage, c *Commit) error
}

// A SplitWriter adds one split to a stage, all of it or none.
type SplitWriter interface {
	// Write takes a record, which is valid only during the call.
	Write(ctx context.Context, r *Record) error
	// Commit makes the records durable together with split. It returns [ErrStageMoved] if the round has ended.
	Commit(ctx context.Context, split protocol.Split) error
	// Close drops what is uncommitted. It is called after errors and cancellation too.
	Close(ctx context.Context) error
}

// StageLifetime is how long a stage waits for a run to resume it.
const StageLifetime = 7 * 24 * time.Hour

// ErrStageMoved is what a [Stager] returns when a stage is no longer as the caller knows it.
var ErrStageMoved = &protocol.Failure{
	Kind:    protocol.TransientError,
	Code:    protocol.CodeAlreadyRunning,
	Message: "the load's stage was opened again or removed by another run",
	Hint:    "nothing was published; make sure that only one runner has this connection, then run again",
}

var stagerCommands = []protocol.Command{
	protocol.CommandStages, protocol.CommandDropStage, protocol.CommandOpenStage, protocol.CommandWriteSplit, protocol.CommandPublish,
}

func (s *session) handleStage(ctx context.Context, stager Stager, req *protocol.Request) (reply protocol.Reply, err error) {
	switch {
	case req.Command == protocol.CommandStages:
		reply.Stages, err = stager.Stages(ctx, req.Connection)
		return reply, err
	case req.Stage == nil:
		return reply, fmt.Errorf("%s needs a stage", req.Command)
	case req.Command == protocol.CommandDropStage:
		return reply, stager.DropStage(ctx, req.Connection, req.Stage.Stream)
	}
	load, err := s.stagedLoad(req)
	if err != nil {
		return reply, err
	}
	stage := *req.Stage
	stage.Stream = load.Streams[0].ID
	switch req.Command {
	case protocol.CommandOpenStage:
		stage.Round = rand.Text()
		stage.Splits, err = stager.OpenStage(ctx, load, stage)
		reply.Stages = []protocol.Stage{stage}
	case protocol.CommandWriteSplit:
		reply.Split, err = s.writeSplit(ctx, stager, load, stage, req.Split)
	default:
		err = publish(ctx, stager, load, stage, req)
	}
	return reply, err
}

// stagedLoad returns the load of a request, if it is one that a [Stager] is promised.
func (s *session) stagedLoad(req *protocol.Request) (*Load, error) {
	if req.Catalog == nil || len(req.Catalog.Streams) != 1 {
		return nil, fmt.Errorf("%s needs a catalog of one stream", req.Command)
	}
	load, err := newLoad(req.Catalog, s.connector.info)
	if err != nil {
		return nil, err
	}
	if t := load.Streams[0]; !t.Staged || t.KeepHistory || t.Dedup && !t.Replace && !t.Versions {
		return nil, fmt.Errorf("stream %q cannot be loaded in splits in this mode", t.ID)
	}
	return load, nil
}

func (s *session) writeSplit(ctx context.Context, stager Stager, load *Load, stage protocol.Stage, split *protocol.Split) (_ *protocol.Split, err error) {
	if split == nil || split.ID < 1 {
		return nil, fmt.Errorf("%s needs a split with an id", protocol.CommandWriteSplit)
	}
	writer, err := stager.BeginSplit(ctx, load, stage, split.ID)
	if err != nil {
		return nil, err
	}
	defer closeWriter(ctx, writer, &err)
	written := protocol.Split{ID: split.ID, Range: split.Range}
	in := s.newInput(load, writer, func(r *Record) error {
		err := writer.Write(ctx, r)
		written.Rows++
		if r.flagged {
			written.Flagged++
		}
		return err
	})
	m, err := in.nextMessage()
	switch {
	case err != nil:
		return nil, err
	case m == nil || m.Type != protocol.TypeSplitEnd:
		return nil, &protocol.Failure{Kind: protocol.TransientError, Message: "the input ended before the split did, so none of that was loaded"}
	case m.Split.Rows != written.Rows:
		return nil, fmt.Errorf("a split was to have %d records, but %d arrived", m.Split.Rows, written.Rows)
	}
	written.Version = m.Split.Version
	return &written, writer.Commit(ctx, written)
}

func publish(ctx context.Context, stager Stager, load *Load, stage protocol.Stage, req *protocol.Request) error {
	commit := &Commit{Streams: load.Streams}
	if options := req.Catalog.Streams[0].Lighter; options != nil && options.Checkpoint != nil {
		body := protocol.CheckpointBody{Version: protocol.CheckpointVersion, LoadRecord: options.Checkpoint.LoadRecord, Complete: true}
		if !protocol.IsNull(req.State) {
			body.State = protocol.NewStreamState(stage.Stream, req.State)
		}
		encoded, err := protocol.Marshal(body)
		if err != nil {
			return err
		}
		commit.Checkpoints = []protocol.Checkpoint{{Stream: stage.Stream, Seq: options.Checkpoint.Seq + 1, Body: encoded}}
	}
	return stager.Publish(ctx, load, stage, commit)
}
