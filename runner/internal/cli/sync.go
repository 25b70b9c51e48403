package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"os"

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
	if err := a.attachStdio(ctx, &conn); err != nil {
		return err
	}
	e, err := a.engine(ctx)
	if err != nil {
		return err
	}
	result := run(ctx, e, &pipeline.Connection{Connection: conn, Pods: *a.kubernetes.file.Load()}, a.observed(options, ""))
	if endedByClosedPipe(result) {
		return exitClosedPipe
	}
	if result.Error != nil && conn.Name == "" {
		nameFlagsInHint(result)
	}
	a.conclude("", result)
	a.noteSlot(result)
	if a.json {
		if err := a.printJSON(result); err != nil {
			return err
		}
	}
	return outcome(result.Error)
}

type syncFlags struct {
	containerFlags
	streamFlags
	conn            engine.Connection
	source, dest    wanted
	format, catalog string
}

// registerEnds adds the flags that configure SOURCE and DEST.
func (f *syncFlags) registerEnds(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.format, "format", "", "the `FORMAT` of -, or of a file or folder whose name does not tell it")
	f.source.register(cmd, "source-", "the source's")
	f.dest.register(cmd, "dest-", "the destination's")
}

func (a *app) syncCommand() *cobra.Command {
	var f syncFlags
	var options engine.Options
	cmd := &cobra.Command{
		Use:   "sync SOURCE DEST",
		Short: "Move a source's records into a destination",
		Long: `Move a source's records into a destination, and save where to resume.

SOURCE and DEST, which --source and --dest give too, are each one of:
  a URL        postgres://…, mysql://…, sqlite:PATH, s3://…, gs://…, sftp://…
  a path       orders.csv, shop.db, ./exports/
  -            standard input or output, as JSON lines unless --format says otherwise
  a name       an endpoint of lighter.yaml, or a connector such as stripe
  a REF        airbyte/source-github:2.1, builtin:source-postgres

Modes:
  overwrite    replace the stream's data with a full read, in one step
  full-append  add a full read to the data
  append       add the rows that are new since the last run
  upsert       add new rows and update changed ones, by key
  history      keep each version of a row, with the span in which it held
  auto         the first of upsert, append and overwrite that is possible; it never guesses a cursor`,
		Example: `  runner sync $SHOP_URL $WAREHOUSE_URL --stream orders --cursor updated_at
  runner sync $SHOP_URL top.csv --sql 'select * from orders order by amount desc limit 10'
  runner sync jan.csv $WAREHOUSE_URL --as sales --mode full-append
  curl -s $EXPORT | runner sync - sqlite:local.db --format csv --as people
  runner sync shop - --stream users --hash email | jq .
  runner sync stripe out.db --source-config stripe.yaml`,
		Args: func(cmd *cobra.Command, args []string) error {
			return cmp.Or(f.takeEnds(args), checkNotEmpty(cmd, "sql", "where", "as"))
		},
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
	f.streamFlags.register(cmd)
	f.registerEnds(cmd)
	flags.StringVar(&f.source.text, "source", "", "the `SOURCE`, in place of the first argument")
	flags.StringVar(&f.dest.text, "dest", "", "the `DEST`, in place of the last argument")
	a.takesFile(cmd).ValidArgsFunction = a.completeRef("")
	flags.StringVar(&f.conn.Name, "name", "", "the `NAME` that keys the state (default: made from the source's and the destination's addresses)")
	flags.StringVar(&f.catalog, "catalog", "", "take streams and modes from this configured catalog `FILE`")
	addRunFlags(cmd, &options)
	flags.IntVar(&f.conn.Retries, "retries", engine.DefaultRetries, "how many more attempts in a row may fail without progress")
	flags.DurationVar(&f.conn.IdleTimeout, "idle-timeout", 0, "fail when the source sends nothing for this long (default 1h, or what its registry allows it)")
	flags.DurationVar(&f.conn.Timeout, "timeout", 0, "fail when the job takes longer than this")
	flags.IntVar(&f.conn.Parallelism, "parallelism", 0, "the most workers, which share the streams and large tables (default: one, and up to 4 on a large table)")
	f.containerFlags.register(cmd)
	flags.StringArrayVar(&f.source.mounts, "source-mount", nil, "show `HOST:CONTAINER[:ro]` only to the source's container (repeatable)")
	flags.StringArrayVar(&f.dest.mounts, "dest-mount", nil, "show `HOST:CONTAINER[:ro]` only to the destination's container (repeatable)")
	for _, other := range streamFlagNames {
		cmd.MarkFlagsMutuallyExclusive("catalog", other)
	}
	// These fail only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("source", a.completeRef(protocol.RoleSource))
	_ = cmd.RegisterFlagCompletionFunc("dest", a.completeRef(protocol.RoleDestination))
	return cmd
}

// takeEnds takes the arguments for those of --source and --dest that are not given. An error repeats none, as a URL may hold a password.
func (f *syncFlags) takeEnds(args []string) error {
	for _, end := range []*string{&f.source.text, &f.dest.text} {
		if *end == "" && len(args) > 0 {
			*end, args = args[0], args[1:]
		}
	}
	if f.source.text == "" || f.dest.text == "" || len(args) > 0 {
		return protocol.Configf("runner sync takes one SOURCE and one DEST, as arguments or as --source and --dest").
			WithHint("check that each variable is set, and quote a glob or a path with spaces; see `runner sync --help`")
	}
	return nil
}

func (a *app) connection(ctx context.Context, f *syncFlags) (conn engine.Connection, err error) {
	conn = f.conn
	if conn.Retries < 0 || conn.IdleTimeout < 0 || conn.Timeout < 0 || conn.Parallelism < 0 || conn.Parallelism > engine.MaxParallelism {
		return conn, protocol.Configf("--retries and the timeouts cannot be negative, and --parallelism is from 1 to %d", engine.MaxParallelism)
	}
	if f.catalog != "" {
		conn.Streams.Rules, err = catalogRules(f.catalog)
	} else {
		conn.Streams, err = f.selection()
	}
	if err != nil {
		return conn, err
	}
	f.source.role, f.dest.role = protocol.RoleSource, protocol.RoleDestination
	f.source.conn, f.dest.conn = &conn, &conn
	line, err := a.findEnds(ctx, f, &conn)
	if err != nil {
		return conn, err
	}
	if err := line.fillIn(); err != nil {
		return conn, err
	}
	if f.hashes != nil {
		conn.HashKey, err = a.lastingHashKey(ctx)
	}
	return conn, err
}

// findEnds gives the connection its source and its destination.
func (a *app) findEnds(ctx context.Context, f *syncFlags, conn *engine.Connection) (line oneLineCopy, err error) {
	source, err := a.writtenEndpoint(ctx, &f.containerFlags, f.source)
	if err != nil {
		return line, err
	}
	dest, err := a.writtenEndpoint(ctx, &f.containerFlags, f.dest)
	if err != nil {
		return line, err
	}
	// The version that a name stands for depends on both configs.
	conn.Source, conn.Dest = source.Endpoint, dest.Endpoint
	if err := a.findConnector(ctx, &source.Endpoint, f.source); err != nil {
		return line, err
	}
	if err := a.findConnector(ctx, &dest.Endpoint, f.dest); err != nil {
		return line, err
	}
	err = giveFormat(f.format, &source, &dest)
	conn.Source, conn.Dest = source.Endpoint, dest.Endpoint
	return oneLineCopy{Connection: conn, from: source.at, to: dest.at, flags: f}, err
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
