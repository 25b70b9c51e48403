package cli

import (
	"context"
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
)

// cannotFollowOnKubernetes is the refusal of both `run --follow` and `follow: true`.
func cannotFollowOnKubernetes() error {
	return protocol.Configf("a connection cannot be followed with --kubernetes, which makes a Job of each run").
		WithHint("give it a schedule, or run `runner run --follow` without --kubernetes, in a Deployment of one replica")
}

func (a *app) checkCanFollow(options engine.Options) error {
	switch {
	case options.DryRun:
		return protocol.Configf("--follow does not go with --dry-run, which confirms nothing to the source").WithHint("leave one of them out")
	case a.kubernetes.cluster != nil:
		return cannotFollowOnKubernetes()
	}
	return nil
}

// followers returns [pipeline.Runner.Follower] for `run --follow`. If no connection is named and some have follow: true, the others run once.
func followers(connections []*pipeline.Connection, areNamed bool, options func(name string) engine.Options,
	run func(context.Context, *pipeline.Connection, engine.Options) *engine.Result,
) func(*pipeline.Connection) *pipeline.Follower {
	followsAll := areNamed || !slices.ContainsFunc(connections, func(c *pipeline.Connection) bool { return c.Follow })
	return func(c *pipeline.Connection) *pipeline.Follower {
		if !followsAll && !c.Follow {
			return nil
		}
		return &pipeline.Follower{
			Connection: c, Options: options(c.Name),
			Run: func(ctx context.Context, options engine.Options) *engine.Result { return run(ctx, c, options) },
		}
	}
}
