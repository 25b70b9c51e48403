package cli

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/state"
)

// addRunFlags gives sync and run the choices that hold for one run only.
func addRunFlags(cmd *cobra.Command, options *engine.Options) {
	addAdoptFlag(cmd, options)
	addKeepStateFlag(cmd, options)
	addDryRunFlag(cmd, options)
	cmd.Flags().StringArrayVar(&options.Refresh, "refresh", nil, "reload all streams, or with =`GLOB` some; the old data stays until the new is complete")
	cmd.Flags().Lookup("refresh").NoOptDefVal = state.All
	addHistoryFlags(cmd, options)
}

func addAdoptFlag(cmd *cobra.Command, options *engine.Options) {
	addPatternsFlag(cmd, "adopt", &options.Adopt, "take over the tables, files or indexes that this connection did not write: all, or with =`GLOB` some (repeatable)")
}

func addAcceptFlag(cmd *cobra.Command, options *engine.Options) {
	addPatternsFlag(cmd, "accept-schema-change", &options.AcceptSchema, "under on_schema_change: stop, load streams whose schema has changed: all, or with =`GLOB` some (repeatable)")
}

func addKeepStateFlag(cmd *cobra.Command, options *engine.Options) {
	cmd.Flags().BoolVar(&options.KeepState, "keep-state", false, "go on from the saved state although the source's or destination's address or config has changed")
}

func addDryRunFlag(cmd *cobra.Command, options *engine.Options) {
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "read and count, but write nothing and move no state")
}

func addHistoryFlags(cmd *cobra.Command, options *engine.Options) {
	cmd.Flags().BoolFunc("keep-history", "in a reload, keep old versions of rows, and rows that the source no longer has", func(value string) error {
		on, err := strconv.ParseBool(value)
		if on {
			options.History = state.KeepHistory
		}
		return err
	})
	addPatternsFlag(cmd, "discard-history", &options.Discard, "in a reload, erase the history of all streams, or with =`GLOB` of some (repeatable)")
}

// addPatternsFlag adds a flag that names all streams if it stands alone, and with a value some.
func addPatternsFlag(cmd *cobra.Command, name string, patterns *[]string, usage string) {
	cmd.Flags().Func(name, usage, func(value string) error {
		switch value {
		case "false":
		case "true":
			*patterns = append(*patterns, state.All)
		default:
			*patterns = append(*patterns, value)
		}
		return nil
	})
	cmd.Flags().Lookup(name).NoOptDefVal = state.All
}
