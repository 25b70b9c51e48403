package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// observed returns the options with the console watching the run.
func (a *app) observed(options engine.Options, label string) engine.Options {
	options.Trigger, options.Log = "cli", a.console.logger(label)
	options.Progress = func(r *engine.Result) { a.console.progress(label, r) }
	return options
}

// runOne runs a connection in the foreground.
func (a *app) runOne(ctx context.Context, conn engine.Connection, options engine.Options) error {
	run, err := a.runner(func(*engine.Result) string { return "" })
	if err != nil {
		return err
	}
	e, err := a.engine(ctx)
	if err != nil {
		return err
	}
	result := run(ctx, e, &pipeline.Connection{Connection: conn, Pods: *a.kubernetes.file.Load()}, a.observed(options, ""))
	a.conclude("", result)
	if a.json {
		if err := a.printJSON(result); err != nil {
			return err
		}
	}
	return outcome(result.Error)
}

type syncFlags struct {
	containerFlags
	conn                                   engine.Connection
	source, dest, sourceConfig, destConfig string
	mode, catalog                          string
	streams, cursors, keys                 []string
	sourceMounts, destMounts               []string
}

func (a *app) syncCommand() *cobra.Command {
	var f syncFlags
	var options engine.Options
	cmd := &cobra.Command{
		Use:   "sync SOURCE DEST",
		Short: "Move a source's records into a destination",
		Long: `Move a source's records into a destination, and save where to resume.

SOURCE and DEST, which --source and --dest give too, are each a REF with its config, a URL
(postgres://, mysql://, sqlite:PATH, s3://, gs://), a SQLite file or a folder. SOURCE may be any file.

Modes:
  overwrite    replace the stream's data with a full read, in one step
  full-append  add a full read to the data
  append       add the rows that are new since the last run
  upsert       add new rows and update changed ones, by key
  auto         the first of upsert, append and overwrite that is possible; it never guesses a cursor`,
		Example: `  runner sync --source builtin:source-faker --dest builtin:destination-sqlite --dest-config examples/sqlite.yaml

  runner sync stripe out.db --source-config stripe.yaml

  runner sync --source lighter.local/source-postgres --source-config src.yaml \
              --dest lighter.local/destination-postgres --dest-config dst.yaml \
              --name shop --stream 'public.order*' --cursor updated_at`,
		Args: func(_ *cobra.Command, args []string) error { return f.takeEnds(args) },
		RunE: func(cmd *cobra.Command, _ []string) error {
			conn, err := a.connection(cmd.Context(), &f)
			if err != nil {
				return err
			}
			return a.runOne(cmd.Context(), conn, options)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.source, "source", "", "the source's `REF`")
	flags.StringVar(&f.sourceConfig, "source-config", "", "its config `FILE`, JSON or YAML")
	flags.StringVar(&f.dest, "dest", "", "the destination's `REF`")
	flags.StringVar(&f.destConfig, "dest-config", "", "its config `FILE`, JSON or YAML")
	flags.StringVar(&f.conn.Name, "name", "", "the `NAME` that keys the state (default: made from the source's and the destination's addresses)")
	flags.StringArrayVar(&f.streams, "stream", nil, "sync only streams that match this `GLOB` (repeatable)")
	flags.StringVar(&f.mode, "mode", string(plan.Auto), "the `MODE`: "+strings.Join(plan.ModeNames, ", "))
	flags.StringArrayVar(&f.cursors, "cursor", nil, "`[STREAM=]COLUMN` that rises with each change (repeatable)")
	flags.StringArrayVar(&f.keys, "key", nil, "`[STREAM=]COLUMN` that identifies a row; repeat it, or use commas, for several")
	flags.StringVar(&f.catalog, "catalog", "", "take streams and modes from this configured catalog `FILE`")
	addRunFlags(cmd, &options)
	flags.IntVar(&f.conn.Retries, "retries", engine.DefaultRetries, "how many more attempts in a row may fail without progress")
	flags.DurationVar(&f.conn.IdleTimeout, "idle-timeout", 0, "fail when the source sends nothing for this long (default 1h, or what its registry allows it)")
	flags.DurationVar(&f.conn.Timeout, "timeout", 0, "fail when the job takes longer than this")
	flags.IntVar(&f.conn.Parallelism, "parallelism", 0, "the most workers, which share the streams and large tables (default: one, and up to 4 on a large table)")
	f.register(cmd)
	flags.StringArrayVar(&f.sourceMounts, "source-mount", nil, "show `HOST:CONTAINER[:ro]` only to the source's container (repeatable)")
	flags.StringArrayVar(&f.destMounts, "dest-mount", nil, "show `HOST:CONTAINER[:ro]` only to the destination's container (repeatable)")
	for _, other := range []string{"stream", "mode", "cursor", "key"} {
		cmd.MarkFlagsMutuallyExclusive("catalog", other)
	}
	// These fail only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("source", a.completeRef(protocol.RoleSource))
	_ = cmd.RegisterFlagCompletionFunc("dest", a.completeRef(protocol.RoleDestination))
	_ = cmd.RegisterFlagCompletionFunc("mode", cobra.FixedCompletions(plan.ModeNames, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// takeEnds takes the arguments for those of --source and --dest that are not given. An error repeats none, as a URL may hold a password.
func (f *syncFlags) takeEnds(args []string) error {
	for _, end := range []*string{&f.source, &f.dest} {
		if *end == "" && len(args) > 0 {
			*end, args = args[0], args[1:]
		}
	}
	if f.source == "" || f.dest == "" || len(args) > 0 {
		return errors.New("runner sync takes one SOURCE and one DEST, as arguments or as --source and --dest")
	}
	return nil
}

func (a *app) connection(ctx context.Context, f *syncFlags) (conn engine.Connection, err error) {
	conn = f.conn
	if conn.Retries < 0 || conn.IdleTimeout < 0 || conn.Timeout < 0 || conn.Parallelism < 0 || conn.Parallelism > engine.MaxParallelism {
		return conn, protocol.Configf("--retries and the timeouts cannot be negative, and --parallelism is from 1 to %d", engine.MaxParallelism)
	}
	source := wanted{text: f.source, role: protocol.RoleSource, configFile: f.sourceConfig, mounts: f.sourceMounts, conn: &conn}
	if conn.Source, err = a.writtenEndpoint(ctx, &f.containerFlags, source); err != nil {
		return conn, err
	}
	dest := wanted{text: f.dest, role: protocol.RoleDestination, configFile: f.destConfig, mounts: f.destMounts, conn: &conn}
	if conn.Dest, err = a.writtenEndpoint(ctx, &f.containerFlags, dest); err != nil {
		return conn, err
	}
	if err := a.findConnector(ctx, &conn.Source, source); err != nil {
		return conn, err
	}
	if err := a.findConnector(ctx, &conn.Dest, dest); err != nil {
		return conn, err
	}
	if f.catalog != "" {
		conn.Streams.Rules, err = catalogRules(f.catalog)
		return conn, err
	}
	conn.Streams, err = f.selection()
	return conn, err
}

func (f *syncFlags) selection() (s plan.Selection, err error) {
	if s.Defaults.Mode, err = plan.ParseMode(f.mode); err != nil {
		return s, err
	}
	for _, pattern := range f.streams {
		s.Rules = append(s.Rules, plan.Rule{Pattern: pattern})
	}
	// options returns those of the streams before the equals sign, and what follows it.
	options := func(flag string) (*plan.Options, string) {
		pattern, column, found := strings.Cut(flag, "=")
		if !found {
			return &s.Defaults, flag
		}
		i := slices.IndexFunc(s.Rules, func(r plan.Rule) bool { return r.Pattern == pattern })
		if i < 0 {
			i, s.Rules = len(s.Rules), append(s.Rules, plan.Rule{Pattern: pattern, Adjusts: true})
		}
		return &s.Rules[i].Options, column
	}
	for _, flag := range f.cursors {
		o, column := options(flag)
		if o.Cursor != "" || column == "" {
			return s, protocol.Configf("--cursor %s: a stream has exactly one cursor column", flag).WithHint("write --cursor STREAM=COLUMN for each stream")
		}
		o.Cursor = column
	}
	for _, flag := range f.keys {
		o, columns := options(flag)
		o.Key = append(o.Key, strings.Split(columns, ",")...)
		if slices.Contains(o.Key, "") {
			return s, protocol.Configf("--key %s names an empty column", flag)
		}
	}
	return s, nil
}

func catalogRules(path string) ([]plan.Rule, error) {
	file, err := config.Load(path, os.LookupEnv)
	if err != nil {
		return nil, err
	}
	var catalog protocol.ConfiguredCatalog
	if err := json.Unmarshal(file.JSON(), &catalog); err != nil {
		return nil, &protocol.Failure{Kind: protocol.ConfigError, Message: path + " is not a configured catalog", Err: err}
	}
	return plan.FromCatalog(&catalog, path)
}
