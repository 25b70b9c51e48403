package engine

import (
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/state"
)

// usesFrames reports whether the source may send rows in the binary codec.
func (j *job) usesFrames() bool {
	return j.source.Spec.Has(protocol.FeatureRows) && j.dest.Spec.Has(protocol.FeatureRows)
}

// sourceCatalog says what the worker's source is to read.
func (w *worker) sourceCatalog(loads ...*state.Load) *protocol.ConfiguredCatalog {
	catalog := &protocol.ConfiguredCatalog{}
	if w.source.Spec.Lighter != nil {
		catalog.Lighter = w.sourceOptions()
	}
	for _, l := range loads {
		c := w.withSyncID(l.ForSource(w.source.Spec, w.hashKey()))
		if l.Read == state.Span {
			c.Lighter.Range = &w.options.Backfill.Range
		}
		catalog.Streams = append(catalog.Streams, c)
	}
	return catalog
}

func (w *worker) sourceOptions() *protocol.CatalogOptions {
	options := &protocol.CatalogOptions{
		Connection:  w.conn.Name,
		Destination: w.pre.Shared.Link,
		Preview:     w.options.DryRun,
		Rows:        w.usesFrames(),
		Stopped:     state.SortedIDs(w.givenUp),
	}
	options.Postponed = w.pre.request.Postponed()
	options.Stopped = append(options.Stopped, options.Postponed...)
	for _, q := range w.pre.Stopped {
		options.Stopped = append(options.Stopped, q.Stream)
	}
	if extension := w.dest.Spec.Lighter; extension != nil {
		options.DestinationFeatures = extension.Features
	}
	return options
}

// destCatalog says what the worker's destination is to write, and which checkpoints to keep.
func (w *worker) destCatalog(loads ...*state.Load) *protocol.ConfiguredCatalog {
	catalog := &protocol.ConfiguredCatalog{}
	if w.dest.Spec.Lighter != nil {
		catalog.Lighter = &protocol.CatalogOptions{
			Connection: w.owner,
			Adopt:      !slices.ContainsFunc(loads, func(l *state.Load) bool { return !l.MayAdopt() }),
			Ordered:    w.source.Spec.Has(protocol.FeatureStreamStatus),
		}
	}
	keepsCheckpoints := w.pre.request.State.InDestination()
	mayShareState := w.index == 0 && anyIncremental(loads) && w.options.Backfill == nil
	if keepsCheckpoints && mayShareState {
		catalog.Lighter.Checkpoint = &protocol.DestinationCheckpoint{Seq: w.pre.SharedSeq, LoadRecord: w.pre.Shared.Encode()}
	}
	start := w.startOf(loads)
	for _, l := range loads {
		c := w.withSyncID(l.ForDestination(w.dest.Spec))
		if keepsCheckpoints {
			c.Lighter.Checkpoint = l.DestinationCheckpoint(start)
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
