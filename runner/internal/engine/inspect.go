package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// inspect asks the destination what each stream would find there, and the source whether it reads any of that.
func (j *job) inspect(ctx context.Context, p *preflight) error {
	r := p.request
	for _, stream := range r.Plan.Streams {
		j.noteIfLoaded(p, stream)
	}
	if !j.dest.Spec.Has(protocol.FeatureInspect) {
		return nil
	}
	catalog, err := r.Inspection()
	if err != nil || len(catalog.Streams) == 0 {
		return err
	}
	reply, err := p.dest.Do(ctx, protocol.Request{Command: protocol.CommandInspect, Catalog: catalog})
	if failure, ok := errors.AsType[*connector.Error](err); ok {
		if i := slices.IndexFunc(r.Plan.Streams, func(s *plan.Stream) bool { return s.Dest == failure.Stream }); i >= 0 {
			failure.Stream = r.Plan.Streams[i].ID()
		}
	}
	if err != nil {
		return err
	}
	r.Found = map[protocol.StreamID]*protocol.Inspection{}
	for _, found := range reply.Inspections {
		r.Found[found.Stream] = &found
	}
	r.ReadBy, err = j.overlaps(ctx, p, reply.Inspections)
	return err
}

// noteIfLoaded finds a stream that this job has completed, though the confirmation
// was lost with the last attempt or went to another process.
func (j *job) noteIfLoaded(p *preflight, stream *plan.Stream) {
	id := stream.ID()
	if p.request.State.LoadedBy(j.token, id, stream.Dest, j.remote == nil) {
		j.loaded[id] = true
	}
	if !j.loaded[id] || stream.Mode.Incremental() || !j.owns(id) {
		return
	}
	tally := j.tally.stream(stream)
	if tally.Committed.Load() == 0 {
		tally.Committed.Store(tally.rowsLoaded())
	}
	j.tally.setComplete(id, true)
}

// overlaps returns, for each name in the destination whose place the source reads, a stream that reads it.
func (j *job) overlaps(ctx context.Context, p *preflight, inspections []protocol.Inspection) (map[protocol.StreamID]protocol.StreamID, error) {
	if !j.source.Spec.Has(protocol.FeatureOverlaps) {
		return nil, nil
	}
	request := protocol.Request{Command: protocol.CommandOverlaps, Catalog: &protocol.ConfiguredCatalog{}}
	var written []protocol.StreamID
	for _, found := range inspections {
		if found.Place.System != "" {
			request.Places = append(request.Places, found.Place)
			written = append(written, found.Stream)
		}
	}
	if len(written) == 0 {
		return nil, nil
	}
	for _, stream := range p.request.Plan.Streams {
		configured := stream.ForSource(j.source.Spec, "")
		configured.Stream.JSONSchema = nil
		request.Catalog.Streams = append(request.Catalog.Streams, configured)
	}
	reply, err := p.source.Do(ctx, request)
	if err != nil {
		return nil, err
	}
	readBy := map[protocol.StreamID]protocol.StreamID{}
	for _, overlap := range reply.Overlaps {
		if overlap.Place < 0 || overlap.Place >= len(written) {
			return nil, j.source.Fail(&protocol.Failure{Kind: protocol.SystemError, Message: "named a place that it was not asked about"})
		}
		readBy[written[overlap.Place]] = overlap.Stream
	}
	return readBy, nil
}
