package sdk

import (
	"cmp"
	"context"
	"time"

	"github.com/lighterdata/lighter/protocol"
)

const closeTimeout = 5 * time.Second

// closeWriter, when deferred, closes a writer with time for a short clean-up, also after cancellation.
func closeWriter(ctx context.Context, writer interface{ Close(context.Context) error }, err *error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	*err = cmp.Or(*err, writer.Close(ctx))
}

// write is the write command: it hands records and messages to a committer.
func (s *session) write(ctx context.Context, destination Destination, catalog *protocol.ConfiguredCatalog) (err error) {
	load, err := newLoad(catalog, s.connector.info)
	if err != nil {
		return err
	}
	writer, err := destination.Begin(ctx, load)
	if err != nil {
		return err
	}
	defer closeWriter(ctx, writer, &err)
	c := newCommitter(load, catalog, writer, s.out)
	in := s.newInput(load, writer, func(r *Record) error { return c.record(ctx, c.streams[r.Stream.Index], r) })
	for {
		m, err := in.nextMessage()
		switch {
		case err != nil:
		case m == nil:
			return c.endOfInput()
		case m.Type == protocol.TypeState:
			err = c.state(ctx, m.State)
		case m.Type == protocol.TypeEvolution:
			err = c.evolve(ctx, m.Evolution)
		case m.Type == protocol.TypeTrace && m.Trace.StreamStatus != nil:
			err = c.status(ctx, m.Trace.StreamStatus)
		}
		if err != nil {
			return err
		}
	}
}
