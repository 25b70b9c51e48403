package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/relay"
	"github.com/lighterdata/lighter/runner/internal/state"
)

// A worker is one source and one destination, with the loads that are assigned to them.
type worker struct {
	*job
	decision       *state.Decision
	loads          []*state.Load
	reader, writer *connector.Client
	// checkpoints says that the destination holds them.
	checkpoints bool
	// movesLog is as in [state.Request].
	movesLog bool
	// first marks the only worker of the job that can have shared state.
	first bool

	at     state.Position
	ledger *ledger
}

func (w *worker) incremental() bool {
	return slices.ContainsFunc(w.loads, func(l *state.Load) bool { return l.Mode.Incremental() })
}

func (w *worker) run(ctx context.Context) error {
	defer closeAll(w.reader, w.writer)
	if w.incremental() || w.movesLog {
		w.at = w.decision.Position
	}
	w.ledger = newLedger(ctx, w.job, w.loads, w.at, w.decision.Shared)
	r := &relay.Relay{HashKey: []byte(w.hashKey()), IdleTimeout: w.conn.IdleTimeout, Warn: w.warn}
	for _, l := range w.loads {
		r.Streams = append(r.Streams, relay.Stream{
			Stream: l.Stream, Staged: l.Staged(), Replaces: l.Replaces(), Counters: &w.tally.stream(l.Stream).Counters,
		})
	}
	var sourceErr, destErr error
	var starting sync.WaitGroup
	if !w.options.DryRun {
		if err := w.clear(ctx); err != nil {
			return err
		}
		r.Ledger = w.ledger
		starting.Go(func() { r.Dest, destErr = w.writer.Write(ctx, w.destCatalog()) })
	}
	if w.first && w.dest.Spec.Has(protocol.FeatureSession) {
		starting.Wait() // it is up already, and so only one catalog is in memory at a time
	}
	r.Source, sourceErr = w.reader.Read(ctx, w.sourceCatalog(), w.at.States())
	starting.Wait()
	if err := errors.Join(sourceErr, destErr); err != nil {
		return err
	}
	return r.Run(ctx)
}

// clear empties the streams that are written by [state.ClearThenAdd].
func (w *worker) clear(ctx context.Context) error {
	catalog := &protocol.ConfiguredCatalog{}
	for _, l := range w.loads {
		if l.Write == state.ClearThenAdd {
			catalog.Streams = append(catalog.Streams, w.withSyncID(l.ForClearing()))
		}
	}
	if len(catalog.Streams) == 0 {
		return nil
	}
	client := w.client(w.dest)
	defer client.Close()
	return client.WriteNothing(ctx, catalog)
}

// sourceCatalog says what the worker's source is to read.
func (w *worker) sourceCatalog() *protocol.ConfiguredCatalog {
	catalog := &protocol.ConfiguredCatalog{Streams: make([]protocol.ConfiguredStream, 0, len(w.loads))}
	if w.source.Spec.Lighter != nil {
		catalog.Lighter = &protocol.CatalogOptions{Connection: w.conn.Name, Destination: w.decision.Shared.Link, Preview: w.options.DryRun}
		catalog.Lighter.Stopped = state.SortedIDs(w.givenUp)
		for _, q := range w.decision.Stopped {
			catalog.Lighter.Stopped = append(catalog.Lighter.Stopped, q.Stream)
		}
		if ext := w.dest.Spec.Lighter; ext != nil {
			catalog.Lighter.DestinationFeatures = ext.Features
		}
	}
	for _, l := range w.loads {
		c := w.withSyncID(l.ForSource(w.source.Spec, w.hashKey()))
		if l.Read == state.Span {
			c.Lighter.Range = &w.options.Backfill.Range
		}
		catalog.Streams = append(catalog.Streams, c)
	}
	return catalog
}

// destCatalog says what the worker's destination is to write, and which checkpoints to hold.
func (w *worker) destCatalog() *protocol.ConfiguredCatalog {
	catalog := &protocol.ConfiguredCatalog{Streams: make([]protocol.ConfiguredStream, 0, len(w.loads))}
	if w.dest.Spec.Lighter != nil {
		catalog.Lighter = &protocol.CatalogOptions{
			Connection: w.conn.Name,
			Adopt:      !slices.ContainsFunc(w.loads, func(l *state.Load) bool { return !l.MayAdopt() }),
			Ordered:    w.source.Spec.Has(protocol.FeatureStreamStatus),
		}
	}
	if w.checkpoints && w.incremental() && w.first && w.options.Backfill == nil {
		catalog.Lighter.Hold = &protocol.Hold{Seq: w.decision.SharedSeq, Memo: w.decision.Shared.Encode()}
	}
	for _, l := range w.loads {
		c := w.withSyncID(l.ForDestination(w.dest.Spec))
		if w.checkpoints {
			c.Lighter.Hold = l.Hold(w.at)
		}
		catalog.Streams = append(catalog.Streams, c)
	}
	return catalog
}

func (w *worker) withSyncID(c protocol.ConfiguredStream) protocol.ConfiguredStream {
	if w.row != nil {
		c.SyncID = w.row.ID
	}
	return c
}
