package sdk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// A session is one process's work: one command, or a series of requests. The
// author's source or destination is opened once, with the first config given.
type session struct {
	connector *Connector
	in        *protocol.LineReader
	out       *output
	feedback  *feedback
	opened    any
	// streams are as discovered, and offered has the same by their names.
	streams []Stream
	offered map[protocol.StreamID]Stream
	// plan is the one that a [Splitter] has open, or nil.
	plan *openPlan
}

// serve answers requests until EOF, a read or a write.
func (s *session) serve(ctx context.Context) error {
	for {
		line, err := s.in.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		req := &protocol.Request{}
		if err := json.Unmarshal(line, req); err != nil {
			return fmt.Errorf("read a request: %w", err)
		}
		s.in.Shrink()
		switch req.Command {
		case protocol.CommandRead:
			// The runner keeps stdin open, so EOF means that it has gone.
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			go func() {
				s.feedback.listen(s.in)
				cancel()
			}()
			_, err := s.handle(ctx, req)
			return err
		case protocol.CommandWrite:
			_, err := s.handle(ctx, req)
			return err
		default:
		}
		reply, err := s.handle(ctx, req)
		if err != nil && req.Command == protocol.CommandWriteSplit {
			return err // some of its records may be unread
		}
		if err != nil {
			s.out.fail(err, nil)
		}
		if err := s.out.reply(&reply); err != nil {
			return err
		}
	}
}

func (s *session) handle(ctx context.Context, req *protocol.Request) (reply protocol.Reply, err error) {
	defer catch(&err)
	ctx = context.WithValue(ctx, savedKey{}, req.State)
	switch req.Command {
	case protocol.CommandSpec:
		if err := s.connector.info.SpecErr; err != nil {
			return reply, err
		}
		return reply, s.out.send(&protocol.Message{Type: protocol.TypeSpec, Spec: s.connector.Spec()})
	case protocol.CommandCheck:
		status := &protocol.ConnectionStatus{Status: protocol.CheckSucceeded}
		reply, err = s.check(ctx, req)
		if err != nil {
			s.out.fail(err, nil)
			status = &protocol.ConnectionStatus{Status: protocol.CheckFailed, Message: err.Error()}
		}
		return reply, s.out.send(&protocol.Message{Type: protocol.TypeConnectionStatus, ConnectionStatus: status})
	default:
	}
	if err := s.open(ctx, req); err != nil {
		return reply, err
	}
	source, isSource := s.opened.(Source)
	destination, isDestination := s.opened.(Destination)
	keeper, isKeeper := s.opened.(CheckpointKeeper)
	execer, isExecer := s.opened.(Execer)
	releaser, isReleaser := s.opened.(Releaser)
	inspector, isInspector := s.opened.(Inspector)
	overlapper, isOverlapper := s.opened.(Overlapper)
	splitter, isSplitter := s.opened.(Splitter)
	stager, isStager := s.opened.(Stager)
	reader, isReader := s.opened.(Reader)
	switch command := req.Command; {
	case command == protocol.CommandDiscover && isSource:
		err = s.discover(ctx, source, req.Queries)
	case command == protocol.CommandRead && isSource && req.Catalog != nil:
		err = s.read(ctx, source, req)
	case command == protocol.CommandDigest && isSource && req.Catalog != nil:
		reply.Digests, err = s.digest(ctx, source, req.Catalog)
	case (command == protocol.CommandRead || command == protocol.CommandDigest) && isReader && req.Catalog != nil:
		reply, err = s.readBack(ctx, reader, req)
	case command == protocol.CommandRelease && isReleaser:
		err = releaser.Release(ctx, req.Connection, req.Destination)
	case command == protocol.CommandOverlaps && isOverlapper && req.Catalog != nil:
		reply.Overlaps, err = overlapper.Overlaps(ctx, req.Catalog.Streams, req.Places)
	case command == protocol.CommandInspect && isInspector && req.Catalog != nil:
		reply.Inspections, err = s.inspect(ctx, inspector, req.Catalog)
	case command == protocol.CommandWrite && isDestination && req.Catalog != nil:
		err = s.write(ctx, destination, req.Catalog)
	case command == protocol.CommandCheckpoints && isKeeper:
		reply.Checkpoints, err = keeper.Checkpoints(ctx, req.Connection)
	case command == protocol.CommandSetCheckpoints && isKeeper:
		err = keeper.SetCheckpoints(ctx, req.Connection, req.Checkpoints)
	case command == protocol.CommandExec && isExecer:
		err = execer.Exec(ctx, req.SQL)
	case slices.Contains(splitterCommands, command) && isSplitter && isSource:
		reply, err = s.handleSplit(ctx, source, splitter, req)
	case slices.Contains(stagerCommands, command) && isStager:
		reply, err = s.handleStage(ctx, stager, req)
	default:
		err = protocol.Configf("%s is a %s and has no %s command", s.connector.Name(), s.connector.role, command)
	}
	return reply, err
}

func (s *session) inspect(ctx context.Context, inspector Inspector, catalog *protocol.ConfiguredCatalog) ([]protocol.Inspection, error) {
	load, err := newLoad(catalog, s.connector.info)
	if err != nil {
		return nil, err
	}
	return inspector.Inspect(ctx, load)
}

func (s *session) open(ctx context.Context, req *protocol.Request) error {
	if s.opened != nil {
		return nil
	}
	config := req.Config
	if protocol.IsNull(config) {
		config = json.RawMessage("{}")
	}
	opened, err := s.connector.open(ctx, config)
	if err == nil {
		s.opened = opened
	}
	return err
}

func (s *session) close() {
	if c, ok := s.opened.(io.Closer); ok {
		_ = c.Close() // all that matters was committed or reported before
	}
}

func (s *session) check(ctx context.Context, req *protocol.Request) (reply protocol.Reply, err error) {
	defer catch(&err)
	if err := s.open(ctx, req); err != nil {
		return reply, err
	}
	if c, ok := s.opened.(Checker); ok {
		if err := c.Check(ctx); err != nil {
			return reply, err
		}
	}
	i, ok := s.opened.(Identifier)
	if !ok {
		return reply, nil
	}
	identity, err := i.Identity(ctx)
	reply.Identity = &identity
	if successor, ok := s.opened.(Successor); ok && err == nil {
		reply.Predecessors, err = successor.Predecessors(ctx)
	}
	return reply, err
}
