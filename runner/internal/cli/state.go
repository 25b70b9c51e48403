package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lighterdata/lighter/protocol"
)

const connectionName = "connection's name; see `runner jobs list`"

func (a *app) stateCommand() *cobra.Command {
	return group("state", "Show or change where a connection resumes", a.stateShowCommand(), a.stateSetCommand(), a.stateResetCommand())
}

func (a *app) stateShowCommand() *cobra.Command {
	cmd := a.takesFile(&cobra.Command{
		Use:     "show NAME",
		Short:   "Print the state, as the source is given it",
		Long:    "Print the state, as the source is given it. A destination that holds the checkpoints is asked for them.",
		Example: "  runner state show shop > state.json",
		Args:    one(connectionName),
	})
	local := cmd.Flags().Bool("local", false, "print the store's copy, and do not ask the destination")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		e, conn, err := a.namedConnection(ctx, args[0])
		if err != nil {
			return err
		}
		var states []*protocol.State
		if *local {
			states, err = e.LocalState(ctx, conn.Name)
		} else {
			states, err = e.State(ctx, conn)
		}
		if err != nil {
			return err
		}
		return a.printJSON(states)
	}
	return cmd
}

func (a *app) stateSetCommand() *cobra.Command {
	return a.takesFile(&cobra.Command{
		Use:   "set NAME [FILE]",
		Short: "Replace the state; no data is touched",
		Long:  "Replace the state of the streams in FILE, or on stdin, which is JSON as `state show` prints it. No data is touched.",
		Example: `  runner state show shop > state.json
  runner state set shop state.json`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			states, err := readStates(args[1:])
			if err != nil {
				return err
			}
			e, conn, err := a.namedConnection(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if err := e.SetState(cmd.Context(), conn, states); err != nil {
				return err
			}
			return a.done("The state of %s is set.", conn.Name)
		},
	})
}

func readStates(args []string) ([]*protocol.State, error) {
	name, in := "stdin", os.Stdin
	if len(args) > 0 && args[0] != "-" {
		f, err := os.Open(args[0])
		if err != nil {
			return nil, &protocol.Failure{Kind: protocol.ConfigError, Err: err}
		}
		defer f.Close()
		name, in = args[0], f
	}
	raw, err := io.ReadAll(transform.NewReader(io.LimitReader(in, protocol.MaxLineSize), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	states, err := protocol.ParseStateFile(raw)
	if err != nil || len(states) == 0 {
		return nil, protocol.Configf("%s holds no state as JSON", name).
			WithHint("start from what `runner state show` prints; to read a stream from its beginning, use `runner refresh --keep-history`")
	}
	// One message's body on its own is meant as that, not as a source's LEGACY data.
	var single protocol.State
	if json.Unmarshal(raw, &single) == nil && (single.Stream != nil || single.Global != nil) {
		states[0] = &single
	}
	return states, nil
}

func (a *app) stateResetCommand() *cobra.Command {
	cmd := a.takesFile(&cobra.Command{
		Use:   "reset NAME",
		Short: "Forget the cursor; no data is touched",
		Long: `Forget the cursor, so that the next run reads from the beginning. No data is touched:
in mode append every row then arrives a second time. To reload with no repeats, use ` + "`runner refresh`.",
		Example: "  runner state reset shop --stream orders",
		Args:    one(connectionName),
	})
	streams := cmd.Flags().StringArray("stream", nil, "reset only streams that match this `GLOB` (repeatable)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		e, conn, err := a.namedConnection(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if err := e.ResetState(cmd.Context(), conn, *streams); err != nil {
			return err
		}
		return a.done("The state of %s is reset. No data was touched.", conn.Name)
	}
	return cmd
}

// done reports the success of a command that has no other result.
func (a *app) done(format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	if a.json {
		return a.printJSON(map[string]string{"status": "succeeded", "message": message})
	}
	_, err := fmt.Fprintln(a.stdout, message)
	return err
}
