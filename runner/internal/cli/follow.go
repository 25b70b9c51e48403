package cli

import (
	"context"
	"os"
	"slices"

	"github.com/rs/zerolog"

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

// A jobFunc runs one job of a connection.
type jobFunc func(context.Context, *pipeline.Connection, engine.Options) *engine.Result

// followers returns [pipeline.Runner.Follower] for `run --follow`. If no connection is named and some have follow: true, the others run once.
func (a *app) followers(connections []*pipeline.Connection, areNamed bool, options func(name string) engine.Options, run jobFunc) func(*pipeline.Connection) *pipeline.Follower {
	followsAll := areNamed || !slices.ContainsFunc(connections, func(c *pipeline.Connection) bool { return c.Follow })
	return func(c *pipeline.Connection) *pipeline.Follower {
		if !followsAll && !c.Follow {
			return nil
		}
		f := &pipeline.Follower{Connection: c, Options: options(c.Name)}
		f.Run = func(ctx context.Context, options engine.Options) *engine.Result {
			if options.Follow.Phase != engine.Attach {
				f.Connection = a.reread(ctx, f.Connection)
			}
			return run(ctx, f.Connection, options)
		}
		return f
	}
}

// reread returns the connection as the file has it now. Another command may have loaded it with
// newer settings meanwhile, such as a column left out, which the old ones would undo.
func (a *app) reread(ctx context.Context, c *pipeline.Connection) *pipeline.Connection {
	if info, err := os.Stat(a.pipelineFile()); err == nil && !info.Mode().IsRegular() { // a pipe can be read only once
		return c
	}
	_, connections, err := a.loadPipeline(ctx, []string{c.Name})
	if err != nil {
		zerolog.Ctx(ctx).Warn().Msgf("connection %s keeps the settings that it had: %v", c.Name, err)
		return c
	}
	if usesStandard(c.Dest) {
		connections[0].Retries = c.Retries
	}
	return connections[0]
}
