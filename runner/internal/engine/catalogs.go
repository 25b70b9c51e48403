package engine

import "github.com/lighterdata/lighter/protocol"

// sourceCatalog says what the lane's source is to read.
func (l *lane) sourceCatalog() *protocol.ConfiguredCatalog {
	catalog := &protocol.ConfiguredCatalog{Streams: make([]protocol.ConfiguredStream, 0, len(l.tasks))}
	if l.source.Spec.Lighter != nil {
		catalog.Lighter = &protocol.CatalogOptions{Connection: l.conn.Name, Destination: l.sharedMemo().Link, Preview: l.options.DryRun}
		if ext := l.dest.Spec.Lighter; ext != nil {
			catalog.Lighter.DestinationFeatures = ext.Features
		}
	}
	for _, t := range l.tasks {
		c := l.withGeneration(t, t.ForSource(l.source.Spec, l.hashKey()))
		if backfill := l.options.Backfill; backfill != nil {
			c.Lighter.Range = &backfill.Range
		}
		catalog.Streams = append(catalog.Streams, c)
	}
	return catalog
}

// destCatalog says what the lane's destination is to write, and which checkpoints to hold.
func (l *lane) destCatalog() *protocol.ConfiguredCatalog {
	catalog := &protocol.ConfiguredCatalog{Streams: make([]protocol.ConfiguredStream, 0, len(l.tasks))}
	extended, backfill := l.dest.Spec.Lighter != nil, l.options.Backfill != nil
	holds := l.survey.book.held != nil && !backfill
	if extended {
		catalog.Lighter = &protocol.CatalogOptions{
			Connection: l.conn.Name, Adopt: l.options.Adopt, Ordered: l.source.Spec.Has(protocol.FeatureStreamStatus),
		}
	}
	if holds && l.incremental() && l.first {
		memo := l.sharedMemo()
		catalog.Lighter.Hold = &protocol.Hold{Seq: l.survey.book.held[shared].seq, Memo: memo.encode()}
	}
	for _, t := range l.tasks {
		c := l.withGeneration(t, t.ForDestination())
		if extended {
			c.Lighter = &protocol.StreamOptions{Backfill: backfill}
		}
		if holds {
			c.Lighter.Hold = &protocol.Hold{Seq: t.seq, Memo: t.after.encode()}
			if state := l.at.streams[t.ID()]; state != nil && l.at.shared == nil {
				c.Lighter.Hold.State = protocol.NewStreamState(t.Dest, state.Stream.State)
			}
		}
		catalog.Streams = append(catalog.Streams, c)
	}
	return catalog
}

func (l *lane) withGeneration(t *task, c protocol.ConfiguredStream) protocol.ConfiguredStream {
	c.GenerationID = t.after.Generation
	if t.replace {
		c.MinimumGenerationID = c.GenerationID
	}
	if l.row != nil {
		c.SyncID = l.row.ID
	}
	return c
}

func (l *lane) sharedMemo() memo {
	s := l.survey
	return memo{From: s.sourceID, To: s.destID, Link: s.book.link(s.destID, l.options.KeepState)}
}
