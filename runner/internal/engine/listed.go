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
	dest := e.Index.EntryOf(ctx, conn.Dest.Ref)
	if dest != nil {
		raiseMemory(&conn.Dest, dest)
	}
	conn.Dest.SupportsRefreshes = conn.Dest.SupportsRefreshes || e.supportsRefreshes(ctx, conn.Dest.Ref, dest)
	return conn
}

// supportsRefreshes reports whether the registry has listed a destination as replacing data by generation. listed may be nil.
// The registry tells only of its latest version, so the store keeps the earliest one of which it has said so.
func (e *Engine) supportsRefreshes(ctx context.Context, ref launch.Ref, listed *index.Entry) bool {
	image, tag := index.SplitImage(ref)
	if image == "" {
		return false
	}
	key := "refreshes-since/" + image
	since, err := e.Store.Secret(ctx, key)
	isRemembered := err == nil && index.IsAtLeast(tag, string(since))
	if listed == nil || !index.IsAtLeast(tag, listed.Version) {
		return isRemembered
	}
	if listed.SupportsRefreshes && !isRemembered {
		_ = e.Store.SaveSecret(ctx, key, []byte(listed.Version)) // without it, a reload is an overwrite
	}
	return listed.SupportsRefreshes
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
