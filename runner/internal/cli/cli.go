// Package cli is the runner's command line. Results go to stdout; progress and
// logs go to stderr. Each command has a file of its own.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/internal/version"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/secret"
)

// Exit codes. After signal N the code is 128+N.
const (
	exitFailed = 1
	exitUsage  = 2
)

// An exitCode ends a command that has already said what went wrong.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// An interruption is the cause of a cancellation by signal.
type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string { return "stopped by signal: " + i.signal.String() }

// Main runs the command in [os.Args] and returns the exit code. builtins gives
// the spec of each connector that this binary holds.
func Main(builtins map[string]func() *protocol.Spec) int {
	a := &app{builtins: builtins, masker: &secret.Masker{}, stdout: os.Stdout, console: newConsole(os.Stderr), kubernetes: newKubernetes()}
	defer a.close()
	for _, arg := range os.Args {
		a.masker.Add(configspec.URLPasswords(arg)...)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	go a.watchSignals(cancel)

	cmd, err := a.root().ExecuteContextC(engine.WithLog(ctx, a.masker, a.console.logger("")))
	code := a.report(cmd, err)
	if i, ok := errors.AsType[interruption](context.Cause(ctx)); ok && code != 0 {
		return 128 + int(i.signal)
	}
	return code
}

// watchSignals stops cleanly at the first signal, and at once at the second.
func (a *app) watchSignals(cancel context.CancelCauseFunc) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	first := (<-signals).(syscall.Signal)
	a.console.println("stopping; confirmed state is kept (signal again to quit at once)")
	cancel(interruption{first})
	os.Exit(128 + int((<-signals).(syscall.Signal)))
}

// report prints err, once, and returns its exit code.
func (a *app) report(cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	problem := engine.Describe(err, a.masker)
	if !a.started { // cobra refused the command line
		problem.Kind, problem.Refused = protocol.ConfigError, true
		problem.Message = strings.TrimSpace(problem.Message)
		problem.Hint = cmp.Or(problem.Hint, fmt.Sprintf("see `%s --help`", cmd.CommandPath()))
	}
	explainDetachedValue(problem, err, cmd, os.Args)
	a.console.problem("", problem)
	if a.json {
		_ = a.printJSON(map[string]any{"status": "failed", "error": problem})
	}
	return int(codeOf(problem))
}

func codeOf(p *engine.Problem) exitCode {
	if p.Refused {
		return exitUsage
	}
	return exitFailed
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "runner",
		Short: "Lighter moves data between connectors",
		Long: `Lighter moves data between connectors: its own, Airbyte's images and Singer's taps and targets.

A connector is named by a REF:
  stripe, postgres             a name; find one with "runner connector search WORD"
  airbyte/source-github:2.1    a container image (docker: in front settles any doubt)
  builtin:source-postgres      one of Lighter's own, which needs no Docker
  exec:./my-connector          any executable
  singer:IMAGE, singer:exec:P  a Singer tap or target
  singer:./tap.yaml            one that a descriptor file describes

Each global flag can also be set as a variable, such as LIGHTER_STATE_DIR.
Exit codes: 0 success, 1 the sync or check failed, 2 wrong usage or config, 128+N after signal N.`,
		Example: `  runner sync faker demo.db
  runner sync --source builtin:source-faker --dest builtin:destination-sqlite --dest-config examples/sqlite.yaml
  runner spec builtin:source-postgres > src.yaml`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			overridden, err := a.loadEnvFiles()
			if err != nil {
				return err
			}
			if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), fromEnvironment(cmd.Root().PersistentFlags())); err != nil {
				return err
			}
			a.started = true
			a.console.place = a.placeFlags(cmd)
			if err := a.console.setLevel(a.logLevel); err != nil {
				return err
			}
			a.warnOfOverridden(overridden)
			return a.kubernetes.open(cmd)
		},
	}
	root.SetVersionTemplate("Lighter runner {{.Version}}\n")
	root.SetFlagErrorFunc(suggestFlag)
	flags := root.PersistentFlags()
	flags.StringArrayVar(&a.envFiles, "env-file", nil, "take variables that are not set from this `FILE`, which has its own state (repeatable; a later one wins)")
	flags.StringVar(&a.stateDir, "state-dir", "", "folder of the SQLite store (default .lighter beside the pipeline file, or here)")
	flags.StringVar(&a.storeURL, "store", "", "keep state and history in this postgres:// database instead")
	flags.StringVar(&a.indexLocation, "connector-index", "", "find connectors in this mirror's `URL|FILE` or folder, or with \"none\" download no list")
	flags.BoolVar(&a.json, "json", false, "print one JSON document")
	flags.StringVar(&a.logLevel, "log-level", "info", "debug, info, warn or error; debug shows all that connectors log")
	flags.IntVar(&a.keepJobs, "keep-jobs", engine.DefaultKeepJobs, "finished jobs to keep for each connection, with their logs")
	flags.DurationVar(&a.grace, "grace", connector.DefaultGrace, "how long a connector has to stop before it is killed")
	root.AddCommand(a.jobsCommand(), a.connectorCommand())
	root.AddCommand(a.kubernetes.offer(
		a.syncCommand(), a.runCommand(), a.planCommand(), a.initCommand(),
		a.specCommand(), a.checkCommand(), a.discoverCommand(), a.profileCommand(),
		a.stateCommand(), a.refreshCommand(), a.backfillCommand(), a.verifyCommand(), a.releaseCommand(),
		a.serveCommand(),
	)...)
	return root
}

// fromEnvironment sets each flag that was not given from its LIGHTER_ variable.
func fromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := "LIGHTER_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !f.Changed && name != envFileEnv && f.Value.Set(value) != nil {
			err = fmt.Errorf("%s must be a %s", name, f.Value.Type())
		}
	})
	return err
}

func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	return fmt.Errorf("%w%s", err, suggest.DidYouMean("--"+unknown.GetSpecifiedName(), names))
}

// group returns a command that only holds others. An unknown one is wrong usage.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short,
		Args: func(cmd *cobra.Command, args []string) error {
			var names []string
			for _, c := range cmd.Commands() {
				names = append(names, c.Name())
			}
			if len(args) > 0 {
				return fmt.Errorf("unknown command %q%s", args[0], suggest.DidYouMean(args[0], names))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// one requires exactly one argument, and names it when it is missing.
func one(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes one %s", cmd.CommandPath(), what)
		}
		return nil
	}
}
