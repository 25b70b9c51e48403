package engine

import (
	"context"

	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/index"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/relay"
)

// WithListed returns the connection with what the registry knows of its images. That
// only ever raises a default, and never changes what the user has set.
func (e *Engine) WithListed(ctx context.Context, conn Connection) Connection {
	if e.Index == nil {
		return conn
	}
	if source := e.Index.EntryOf(ctx, conn.Source.Ref); source != nil {
		raiseMemory(&conn.Source, source)
		if conn.IdleTimeout == 0 && source.MaxSilence > relay.DefaultIdleTimeout {
			conn.IdleTimeout = source.MaxSilence
		}
	}
	if dest := e.Index.EntryOf(ctx, conn.Dest.Ref); dest != nil {
		raiseMemory(&conn.Dest, dest)
		conn.Dest.SupportsRefreshes = conn.Dest.SupportsRefreshes || dest.SupportsRefreshes && dest.Describes(conn.Dest.Ref)
	}
	return conn
}

func raiseMemory(e *connector.Endpoint, listed *index.Entry) {
	if e.Memory == 0 && listed.Memory > launch.DefaultMemory {
		e.Memory = listed.Memory
	}
}

// upgrades returns the newer versions that the registry has of the connection's images.
func (e *Engine) upgrades(ctx context.Context, conn Connection) (found []index.Upgrade) {
	if e.Index == nil {
		return nil
	}
	for _, ref := range []launch.Ref{conn.Source.Ref, conn.Dest.Ref} {
		if upgrade := e.Index.UpgradeOf(ctx, ref); upgrade != nil {
			found = append(found, *upgrade)
		}
	}
	return found
}
