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
	cmd.Flags().Func("adopt", "take over the tables, files or indexes that this connection did not write: all, or with =`GLOB` some (repeatable)", func(value string) error {
		switch value {
		case "false":
		case "true":
			options.Adopt = append(options.Adopt, state.All)
		default:
			options.Adopt = append(options.Adopt, value)
		}
		return nil
	})
	cmd.Flags().Lookup("adopt").NoOptDefVal = state.All
}

func addKeepStateFlag(cmd *cobra.Command, options *engine.Options) {
	cmd.Flags().BoolVar(&options.KeepState, "keep-state", false, "go on from the saved state although the source's or destination's address or config has changed")
}

func addDryRunFlag(cmd *cobra.Command, options *engine.Options) {
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "read and count, but write nothing and move no state")
}

func addHistoryFlags(cmd *cobra.Command, options *engine.Options) {
	add := func(name string, history state.History, usage string) {
		cmd.Flags().BoolFunc(name, usage, func(value string) error {
			on, err := strconv.ParseBool(value)
			if on {
				options.History = history
			}
			return err
		})
	}
	add("keep-history", state.KeepHistory, "in a reload, keep old versions of rows and soft-deleted rows")
	add("discard-history", state.DiscardHistory, "in a reload, erase old versions of rows and soft-deleted rows")
	cmd.MarkFlagsMutuallyExclusive("keep-history", "discard-history")
}
