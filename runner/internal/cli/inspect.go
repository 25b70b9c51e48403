package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
)

func (a *app) specCommand() *cobra.Command {
	var container containerFlags
	cmd := &cobra.Command{
		Use:   "spec REF",
		Short: "Print a commented starter config for a connector",
		Long:  "Print a commented starter config for a connector, or with --json its spec.",
		Example: `  runner spec builtin:source-postgres > src.yaml
  runner spec airbyte/source-github --json`,
		Args:              one("REF, such as builtin:source-postgres"),
		ValidArgsFunction: a.completeRef(""),
		RunE: func(cmd *cobra.Command, args []string) error {
			e, err := a.endpoint(cmd.Context(), &container, wanted{text: args[0]})
			if err != nil {
				return err
			}
			c, err := a.runtime().Inspect(cmd.Context(), "", e)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(c.Spec)
			}
			_, err = fmt.Fprint(a.stdout, printable(string(c.Schema.Starter())))
			return err
		},
	}
	container.register(cmd)
	return cmd
}

func (a *app) checkCommand() *cobra.Command {
	return a.withConnector(&cobra.Command{
		Use:     "check SOURCE|DEST",
		Short:   "Test a connector's config against its system",
		Example: "  runner check $SHOP_URL\n  runner check builtin:destination-postgres --config dst.yaml",
	}, &connectorFlags{}, "", func(ctx context.Context, client *connector.Client) error {
		identity, err := client.Check(ctx)
		if err != nil {
			return err
		}
		outcome := struct {
			Status  string `json:"status"`
			Address string `json:"address,omitempty"`
		}{Status: "succeeded"}
		if identity != nil {
			outcome.Address = a.masker.Mask(identity.Address)
		}
		if a.json {
			return a.printJSON(outcome)
		}
		_, err = fmt.Fprintln(a.stdout, printable(strings.TrimSuffix("check succeeded: "+outcome.Address, ": ")))
		return err
	})
}

func (a *app) discoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "discover SOURCE",
		Short: "List a source's streams",
		Long:  "List a source's streams, or with --json print its catalog.",
		Example: `  runner discover orders.csv --columns
  runner discover builtin:source-postgres --config src.yaml --json`,
	}
	withColumns := cmd.Flags().Bool("columns", false, "list every column with its type")
	return a.withConnector(cmd, &connectorFlags{}, protocol.RoleSource, func(ctx context.Context, client *connector.Client) error {
		catalog, err := client.Discover(ctx, nil)
		switch {
		case err != nil:
			return err
		case a.json:
			return a.printJSON(catalog)
		case *withColumns:
			return columnTable(catalog).print(a.stdout)
		}
		return streamTable(catalog).print(a.stdout)
	})
}

func streamTable(catalog *protocol.Catalog) *table {
	t := newTable("STREAM", "READS", "CURSOR", "KEY", ">COLUMNS")
	for _, s := range catalog.Streams {
		var reads, key []string
		for _, mode := range s.SupportedSyncModes {
			reads = append(reads, string(mode))
		}
		for _, path := range s.SourceDefinedKey {
			key = append(key, strings.Join(path, "."))
		}
		cursor := strings.Join(s.DefaultCursorField, ".")
		if cursor == "" && s.SourceDefinedCursor {
			cursor = "(its own)"
		}
		t.add(s.ID().String(), strings.Join(reads, ", "), cursor, strings.Join(key, ", "), fmt.Sprint(len(protocol.Columns(s.JSONSchema))))
	}
	return t
}

func columnTable(catalog *protocol.Catalog) *table {
	t := newTable("STREAM", "COLUMN", "TYPE", "AT THE SOURCE")
	for _, s := range catalog.Streams {
		for _, c := range protocol.Columns(s.JSONSchema) {
			t.add(s.ID().String(), c.Name, string(c.Type.Kind), c.Type.Native)
		}
	}
	return t
}
