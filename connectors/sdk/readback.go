package sdk

import (
	"context"

	"github.com/lighterdata/lighter/protocol"
)

// A Reader is a destination that can give its rows back, so that they can be compared with the source's.
type Reader interface {
	// Stored returns a stream for each of load.Streams. It writes nothing.
	//
	// A stream's Read emits the rows under the names of [Target.Columns], and none if nothing has been
	// written. It leaves out the rows of an upserted stream that are marked as deleted. A flagged row
	// has its changes, with their originals, as its meta.
	Stored(ctx context.Context, load *Load) ([]Stream, error)
}

// readBack answers a read or a digest as a source of the stored streams would.
func (s *session) readBack(ctx context.Context, reader Reader, req *protocol.Request) (reply protocol.Reply, err error) {
	load, err := newLoad(req.Catalog, s.connector.info)
	if err != nil {
		return reply, err
	}
	streams, err := reader.Stored(ctx, load)
	if err != nil {
		return reply, err
	}
	s.streams, s.offered = nil, nil // they were those of an earlier request
	if req.Command == protocol.CommandRead {
		return reply, s.read(ctx, Streams(streams), req)
	}
	reply.Digests, err = s.digest(ctx, Streams(streams), req.Catalog)
	return reply, err
}

// digest leaves out a stream that fails. The runner then reads it, and that says what is wrong.
func (s *session) digest(ctx context.Context, source Source, catalog *protocol.ConfiguredCatalog) ([]protocol.Digest, error) {
	offered, err := s.offeredStreams(ctx, source)
	if err != nil {
		return nil, err
	}
	var digests []protocol.Digest
	run := &readRun{out: s.out, catalog: catalog}
	for i := range catalog.Streams {
		read := run.prepare(ctx, source, offered, &catalog.Streams[i])
		if read.err != nil || read.stream.Digest == nil {
			continue
		}
		read.Request.Columns = protocol.Columns(read.schema)
		digest, err := read.stream.Digest(ctx, read.Request)
		if err != nil {
			Debugf(ctx, "stream %s has no digest: %v", read.ID, err)
		} else if digest != nil {
			digest.Stream = read.ID
			digests = append(digests, *digest)
		}
	}
	return digests, ctx.Err()
}
