package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// loadFilterKey gives the request its [protocol.Protection.FilterKey], if a stream may need one. A connection that
// has a hash key gets none, but keeps any that it had, since its state may be from before the hash key was set.
func (j *job) loadFilterKey(ctx context.Context, p *preflight) error {
	needsKey := func(s *plan.Stream) bool { return s.NeedsFilterKey(j.source.Spec) && s.Mode.Incremental() }
	if j.source.Spec.Lighter == nil || !slices.ContainsFunc(p.request.Plan.Streams, needsKey) {
		return nil
	}
	name := "filter key of " + j.conn.Name
	key, err := j.Store.Secret(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		if j.hashKey() != "" {
			return nil
		}
		key = []byte(rand.Text())
		err = j.Store.SaveSecret(ctx, name, key)
	}
	p.request.FilterKey = key
	return err
}
