package engine

import (
	"context"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/state"
)

// readCheckpoints gives saved the destination's checkpoints, and the name that they are kept under.
//
// Environments may share a destination and differ only in the names of their tables. The first of them
// has the connection's name there. One that has none of that one's tables adds its layout to the name.
func readCheckpoints(ctx context.Context, conn Connection, dest *connector.Client, saved *state.Connection) (err error) {
	if conn.Layout == "" {
		saved.Checkpoints, err = checkpointsOf(ctx, dest, conn.Name)
		return err
	}
	ownName := conn.Name + "-" + conn.Layout
	own, err := checkpointsOf(ctx, dest, ownName)
	if err != nil {
		return err
	}
	if len(own) == 0 {
		saved.Checkpoints, err = checkpointsOf(ctx, dest, conn.Name)
		if err != nil || !areOfAnotherLayout(saved.Checkpoints, conn) {
			return err
		}
	}
	saved.Checkpoints, saved.Owner = own, ownName
	return nil
}

// areOfAnotherLayout reports whether there are checkpoints, and the connection would write to none of their tables.
func areOfAnotherLayout(checkpoints map[protocol.StreamID]state.Stream, conn Connection) bool {
	var streams []protocol.StreamID
	for id, checkpoint := range checkpoints {
		if id != state.Shared {
			streams = append(streams, checkpoint.Record.Stream)
		}
	}
	for _, name := range conn.Streams.DestNames(streams) {
		if _, isThere := checkpoints[name]; isThere {
			return false
		}
	}
	return len(streams) > 0
}

func checkpointsOf(ctx context.Context, dest *connector.Client, owner string) (map[protocol.StreamID]state.Stream, error) {
	reply, err := dest.Do(ctx, protocol.Request{Command: protocol.CommandCheckpoints, Connection: owner})
	if err != nil {
		return nil, err
	}
	checkpoints := map[protocol.StreamID]state.Stream{}
	for _, checkpoint := range reply.Checkpoints {
		checkpoints[checkpoint.Stream], err = state.FromCheckpoint(checkpoint)
		if err != nil {
			return nil, err
		}
	}
	return checkpoints, nil
}
