package cli

import (
	"github.com/spf13/cobra"

	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/state"
)

// rerun makes cmd run a named connection with the options, as they stand once the flags are read.
func (a *app) rerun(cmd *cobra.Command, options *engine.Options) *cobra.Command {
	cmd.Args = one(connectionName)
	addDryRunFlag(cmd, options)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		_, conn, err := a.namedConnection(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return a.runOne(cmd.Context(), conn, *options)
	}
	return a.takesFile(cmd)
}

func (a *app) refreshCommand() *cobra.Command {
	var options engine.Options
	cmd := a.rerun(&cobra.Command{
		Use:   "refresh NAME",
		Short: "Reload streams from their beginning",
		Long: `Reload a connection's streams from their beginning. The old data and its cursor stay
until the new data is complete; rows that the source no longer has are then gone.

A stream that keeps history (mode history, append or full-append, or soft deletes) needs
--keep-history or --discard-history. With --keep-history, an upserted stream too keeps
the rows that the source no longer has.`,
		Example: `  runner refresh shop
  runner refresh shop --stream orders --keep-history`,
	}, &options)
	cmd.Flags().StringArrayVar(&options.Refresh, "stream", []string{state.All}, "reload only streams that match this `GLOB` (repeatable); the others sync as usual")
	addHistoryFlags(cmd, &options)
	addAdoptFlag(cmd, &options)
	addKeepStateFlag(cmd, &options)
	addAcceptFlag(cmd, &options)
	return cmd
}

func (a *app) backfillCommand() *cobra.Command {
	backfill := &state.Backfill{}
	cmd := a.rerun(&cobra.Command{
		Use:   "backfill NAME --stream S --from V --to V",
		Short: "Read a span of a stream's cursor again",
		Long: `Read the rows whose cursor lies between two values, both included. An upserted stream takes them
by key. An appended one takes the versions that it lacks, and keeps all others. The cursor stays where it is.`,
		Example: "  runner backfill shop --stream orders --from 2024-03-01 --to 2024-03-31",
	}, &engine.Options{Choices: state.Choices{Backfill: backfill}})
	cmd.Flags().StringVar(&backfill.Stream, "stream", "", "the stream")
	cmd.Flags().StringVar(&backfill.From, "from", "", "the first cursor value")
	cmd.Flags().StringVar(&backfill.To, "to", "", "the last cursor value; a date includes that whole day")
	for _, name := range []string{"stream", "from", "to"} {
		_ = cmd.MarkFlagRequired(name) // it exists
	}
	return cmd
}

func (a *app) releaseCommand() *cobra.Command {
	return a.takesFile(&cobra.Command{
		Use:   "release NAME",
		Short: "Free what the source keeps for a connection, such as a replication slot",
		Long: `Free what the source keeps for a connection that you no longer run, such as a replication
slot. No data is touched, but changes that it has not read yet can no longer be read.
To run the connection again afterwards, refresh it.`,
		Example: "  runner release shop",
		Args:    one(connectionName),
		RunE: func(cmd *cobra.Command, args []string) error {
			e, conn, err := a.namedConnection(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			switch released, err := e.Release(cmd.Context(), conn); {
			case err != nil:
				return err
			case !released:
				return a.done("The source of %s keeps nothing for it.", conn.Name)
			}
			return a.done("The source no longer keeps anything for %s.", conn.Name)
		},
	})
}
