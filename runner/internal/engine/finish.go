package engine

import (
	"context"
	"errors"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// finishCommits has the destination finish the commits that an earlier attempt made, and
// that were cut before all readers could see them. A stream that is loaded again needs no such step.
func (j *job) finishCommits(ctx context.Context, p *preflight) error {
	var failures []error
	for _, stream := range p.request.Plan.Streams {
		id := stream.ID()
		isDone := j.loaded[id] && p.allLoads[id] == nil && j.givenUp[id] == nil
		if isDone && j.owns(id) && p.request.State.Checkpoints[stream.Dest].Unfinished {
			failures = append(failures, j.finishCommit(ctx, stream))
		}
	}
	return errors.Join(failures...)
}

// finishCommit appends nothing to the stream, and leaves its checkpoint alone.
func (j *job) finishCommit(ctx context.Context, stream *plan.Stream) error {
	configured := stream.ForDestination()
	configured.SyncMode, configured.DestinationMode = plan.Append.Protocol()
	client := j.client(j.dest)
	defer client.Close()
	err := client.WriteNothing(ctx, &protocol.ConfiguredCatalog{
		Streams: []protocol.ConfiguredStream{configured},
		Lighter: &protocol.CatalogOptions{Connection: j.owner},
	})
	if failure, ok := errors.AsType[*connector.Error](err); ok && failure.Stream == stream.Dest {
		failure.Stream = stream.ID()
	}
	return err
}
