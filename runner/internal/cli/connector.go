package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

func (a *app) connectorCommand() *cobra.Command {
	return group("connector", "Find, create, build and test connectors",
		a.connectorSearchCommand(), a.connectorShowCommand(),
		a.connectorListCommand(), a.connectorNewCommand(), a.connectorBuildCommand(), a.connectorTestCommand(), a.connectorInferCommand())
}

func roleFlag(cmd *cobra.Command, role *protocol.Role, usage string) {
	cmd.Flags().Func("role", "`ROLE`: "+usage, func(value string) error {
		if *role = protocol.Role(value); *role != protocol.RoleSource && *role != protocol.RoleDestination {
			return errors.New("use source or destination")
		}
		return nil
	})
}

func (a *app) connectorListCommand() *cobra.Command {
	type entry struct {
		Name        string        `json:"name"`
		Role        protocol.Role `json:"role"`
		Builtin     string        `json:"builtin"`
		Image       string        `json:"image"`
		Title       string        `json:"title"`
		Description string        `json:"description"`
	}
	return &cobra.Command{
		Use:     "list",
		Short:   "List Lighter's own connectors",
		Example: "  runner connector list",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			var entries []entry
			t := newTable("NAME", "DESCRIPTION")
			for _, e := range a.index().Own() {
				entries = append(entries, entry{e.Name, e.Role, e.Ref().String(), e.Image, e.Title, e.Description})
				t.add(e.Name, e.Description)
			}
			if a.json {
				return a.printJSON(entries)
			}
			if err := t.print(a.stdout); err != nil {
				return err
			}
			_, err := fmt.Fprintf(a.stdout, "\nUse one as builtin:NAME, or as the image %sNAME. Find others with `runner connector search WORD`.\n", launch.LocalRegistry)
			return err
		},
	}
}
