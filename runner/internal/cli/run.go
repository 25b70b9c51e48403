package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/notify"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/state"
)

// takesFile gives cmd the -f flag, and completes connection names.
func (a *app) takesFile(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVarP(&a.file, "file", "f", "", "the pipeline `FILE` (default "+pipeline.DefaultFile+")")
	cmd.ValidArgsFunction = func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		names := a.namesInFile()
		if st, err := (lazyCache{a}).existing(cmd.Context()); err == nil {
			saved, _ := st.Connections(cmd.Context())
			names = append(names, saved...)
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	return cmd
}

func (a *app) pipelineFile() string { return cmp.Or(a.file, pipeline.DefaultFile) }

// namesInFile returns the connections of the pipeline file, even if its variables are not set.
func (a *app) namesInFile() []string { return pipeline.ConnectionNames(a.pipelineFile()) }

// loadPipeline reads the file and returns the named connections, or all.
func (a *app) loadPipeline(ctx context.Context, names []string) (*pipeline.Pipeline, []*pipeline.Connection, error) {
	if _, err := os.Stat(a.pipelineFile()); errors.Is(err, fs.ErrNotExist) {
		return nil, nil, protocol.Configf("there is no file %s", a.pipelineFile()).WithHint("name one with -f, or write a starter with `runner init REF`")
	}
	p, err := pipeline.Load(a.pipelineFile(), pipeline.LoadOptions{
		Env: os.LookupEnv, Only: names,
		Check: func(role protocol.Role, e *connector.Endpoint) error {
			if a.kubernetes.cluster != nil && e.Ref.Kind != launch.Builtin { // it would take a pod; the run checks it
				return nil
			}
			return a.runtime().CheckConfig(ctx, role, e)
		},
	})
	if err != nil {
		return nil, nil, err
	}
	connections, err := p.Select(names)
	a.kubernetes.file.Store(&p.Pods)
	if len(connections) == 1 {
		a.kubernetes.file.Store(&connections[0].Pods)
	}
	return p, connections, err
}

func (a *app) runCommand() *cobra.Command {
	var options engine.Options
	var follow bool
	cmd := a.takesFile(&cobra.Command{
		Use:   "run [CONNECTION...]",
		Short: "Run the connections of a pipeline file",
		Long:  "Run the connections of a pipeline file: all of them, or those named. The failure of one stops only those that need it.",
		Example: `  runner run
  runner run shop --env-file dev.env --stream orders
  runner run shop --follow
  runner run -f clients/acme.yaml shop-to-lake --json`,
		RunE: func(cmd *cobra.Command, names []string) error {
			return a.runPipeline(cmd.Context(), names, options, follow)
		},
	})
	cmd.Flags().StringArrayVar(&options.Streams, "stream", nil, "load only streams that match this `GLOB` (repeatable); the others wait for a later run")
	cmd.Flags().BoolVar(&follow, "follow", false, "stay attached to the source's change log, and load each change as it comes, until stopped")
	addRunFlags(cmd, &options)
	addAcceptFlag(cmd, &options)
	return cmd
}

func (a *app) runPipeline(ctx context.Context, names []string, options engine.Options, follow bool) error {
	if follow {
		if err := a.checkCanFollow(options); err != nil {
			return err
		}
	}
	p, connections, err := a.loadPipeline(ctx, names)
	if err != nil {
		return err
	}
	if len(names) == 0 && len(connections) > 1 {
		switch {
		case options.Refresh != nil:
			return protocol.Configf("--refresh would reload every connection in the file").WithHint("name the connections to reload")
		case options.Adopt != nil && !slices.Contains(options.Adopt, state.All):
			return protocol.Configf("--adopt=%s would apply to every connection in the file", options.Adopt[0]).WithHint("name the connection that is to take it over")
		}
	}
	if len(connections) == 1 {
		if err := a.attachStdio(ctx, &connections[0].Connection); err != nil {
			return err
		}
	}
	options.MayMatchNothing = len(connections) > 1
	link := notify.JobLink(os.Getenv)
	run, err := a.runner(func(*engine.Result) string { return link })
	if err != nil {
		return err
	}
	e, err := a.engine(ctx)
	if err != nil {
		return err
	}
	label := func(name string) string {
		if len(connections) == 1 {
			return ""
		}
		return name
	}
	observed := func(name string) engine.Options { return a.observed(options, label(name)) }
	runner := pipeline.Runner{
		Concurrency: p.Concurrency, DryRun: options.DryRun, Link: link,
		Run: func(ctx context.Context, c *pipeline.Connection) *engine.Result {
			return run(ctx, e, c, observed(c.Name))
		},
		Finished: func(r *engine.Result) { a.conclude(label(r.Connection), r) },
	}
	if follow {
		runner.Follower = a.followers(connections, len(names) > 0, observed, func(ctx context.Context, c *pipeline.Connection, options engine.Options) *engine.Result {
			return run(ctx, e, c, options)
		})
	}
	results := runner.RunAll(ctx, connections)
	if slices.ContainsFunc(results, endedByClosedPipe) {
		return exitClosedPipe
	}
	if a.json {
		if err := a.printJSON(results); err != nil {
			return err
		}
	}
	var problems []*engine.Problem
	for _, r := range results {
		problems = append(problems, r.Error)
	}
	if err := outcome(problems...); err != nil || follow { // whose last job has only the streams of the log
		return err
	}
	return a.checkAllMatched(options.Streams, results)
}

// checkAllMatched reports a pattern of --stream that none of the connections had a stream for.
func (a *app) checkAllMatched(patterns []string, results []*engine.Result) error {
	var loaded []protocol.StreamID
	for _, r := range results {
		for _, s := range r.Streams {
			loaded = append(loaded, s.ID())
		}
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(loaded, plan.ParsePattern(pattern).Match) {
			a.console.problem("", &engine.Problem{Message: fmt.Sprintf("no stream matches %q", pattern), Hint: "see the streams with `runner plan`"})
			return exitCode(exitUsage)
		}
	}
	return nil
}

// namedConnection returns the connection from the pipeline file if that has it,
// and otherwise as it last ran.
func (a *app) namedConnection(ctx context.Context, name string) (*engine.Engine, engine.Connection, error) {
	var conn engine.Connection
	if strings.Contains(name, "://") { // which must not be shown, as it may hold a password
		return nil, conn, protocol.Configf("a URL is not the name of a connection").WithHint("see the names with `runner jobs list`")
	}
	inFile := slices.Contains(a.namesInFile(), name)
	if inFile {
		_, connections, err := a.loadPipeline(ctx, []string{name})
		if err != nil {
			return nil, conn, err
		}
		conn = connections[0].Connection
	} else if !a.hasStore() {
		return nil, conn, protocol.Configf("no connection named %q is in %s or has run here", name, a.pipelineFile()).
			WithHint("run this where the sync ran, or point to it with -f, --state-dir or --store")
	}
	e, err := a.engine(ctx)
	if err == nil && !inFile {
		conn, err = e.Saved(ctx, name)
	}
	return e, conn, err
}
