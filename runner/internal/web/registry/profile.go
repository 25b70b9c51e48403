package registry

import (
	"context"
	"errors"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/profile"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// A Profile is the outcome of the last sampling of a connection's streams.
type Profile struct {
	Running bool             `json:"running"`
	Streams []profile.Stream `json:"streams"`
	Error   *engine.Problem  `json:"error,omitempty"`
}

type storedProfile struct {
	Profile
	// Of is what was sampled. A profile of anything else may show a column that is now withheld.
	Of string `json:"of"`
	// Source is a digest of the source's connector and config. Release 0.1.0 wrote none.
	Source string `json:"source,omitempty"`
}

func subject(c *Connection) string {
	return string(jsontree.Encode(struct {
		Source  string
		Streams plan.Selection
	}{c.SourceName, c.Streams}))
}

// profileTimeout bounds one sampling.
const profileTimeout = 30 * time.Minute

// StartProfile samples the connection's streams in the background, unless that is under way.
func (r *Registry) StartProfile(c *Connection) {
	r.background.start(task{kindProfile, c.Name}, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, profileTimeout)
		defer cancel()
		stored := storedProfile{Of: subject(c), Source: digest(c.Source)}
		err := r.ask(ctx, c.Confined, func(ctx context.Context, e *engine.Engine) error {
			source, err := r.load(ctx, e, c.Confined, protocol.RoleSource, c.Source)
			if err == nil {
				stored.Streams, err = profile.Run(ctx, source, profile.Options{Streams: c.Streams, Masker: e.Masker})
			}
			return err
		})
		if err != nil {
			stored.Error = r.Describe(err)
		}
		if !errors.Is(ctx.Err(), context.Canceled) {
			_ = r.Store.SaveDocument(context.WithoutCancel(ctx), kindProfile, c.Name, encode(&stored)) // the page then offers it again
		}
	})
}

// Profile returns the last profile of the connection as it is now, which may be empty.
func (r *Registry) Profile(ctx context.Context, c *Connection) (*Profile, error) {
	result := &Profile{Running: r.background.has(task{kindProfile, c.Name}), Streams: []profile.Stream{}}
	raw, err := r.Store.Document(ctx, kindProfile, c.Name)
	if errors.Is(err, store.ErrNotFound) {
		return result, nil
	} else if err != nil {
		return nil, err
	}
	stored, err := decode[storedProfile](raw, kindProfile, c.Name)
	if err == nil && stored.Of == subject(c) && (stored.Source == "" || stored.Source == digest(c.Source)) {
		result.Streams, result.Error = append(result.Streams, stored.Streams...), stored.Error
	}
	return result, err
}
