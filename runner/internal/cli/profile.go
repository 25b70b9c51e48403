package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"
	"github.com/spf13/cobra"

	"github.com/lighterdata/lighter/internal/objstore"
	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/profile"
)

func (a *app) profileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "profile SOURCE",
		Short: "Sample a source and describe its columns",
		Long: `Sample each stream of a source, and describe its columns and nested fields: type, share of
nulls, distinct values, minimum, maximum and examples. No cursor is moved. No value is shown
of a column whose name suggests a secret.`,
		Example: `  runner profile builtin:source-faker
  runner profile builtin:source-mysql --config src.yaml --no-examples --out s3://team/catalog`,
	}
	options := profile.Options{Masker: a.masker}
	patterns := cmd.Flags().StringArray("stream", nil, "profile only streams that match this `GLOB` (repeatable)")
	cmd.Flags().Int64Var(&options.Sample, "sample", profile.DefaultSample, "the most records to read of each stream")
	cmd.Flags().BoolVar(&options.NoExamples, "no-examples", false, "show no value: no examples, minimum or maximum")
	out := cmd.Flags().String("out", "", "write one JSON document for each stream to this `FOLDER`, s3://, gs:// or sftp:// path")
	return a.withConnector(cmd, &connectorFlags{}, protocol.RoleSource, func(ctx context.Context, client *connector.Client) error {
		if options.Sample < 1 {
			return protocol.Configf("--sample must be at least 1")
		}
		for _, pattern := range *patterns {
			options.Streams.Rules = append(options.Streams.Rules, plan.Rule{Pattern: pattern})
		}
		profiles, err := profile.Run(ctx, client.Connector, options)
		if err != nil {
			return err
		}
		if err := a.showProfiles(ctx, profiles, *out); err != nil {
			return err
		}
		for _, p := range profiles {
			if p.Error != "" {
				a.console.println(fmt.Sprintf("error: stream %s: %s", p.ID(), p.Error))
				err = exitCode(exitFailed)
			}
		}
		return err
	})
}

func (a *app) showProfiles(ctx context.Context, profiles []profile.Stream, out string) error {
	if out != "" {
		written, err := writeProfiles(ctx, profiles, out)
		if err != nil {
			return err
		}
		if !a.json {
			return a.done("Wrote %d profiles to %s.", written, out)
		}
	}
	if a.json {
		return a.printJSON(profiles)
	}
	for i := range profiles {
		if i > 0 {
			fmt.Fprintln(a.stdout)
		}
		printProfile(a.stdout, &profiles[i])
	}
	return nil
}

// writeProfiles leaves the earlier document of a stream that could not be read.
func writeProfiles(ctx context.Context, profiles []profile.Stream, out string) (written int, err error) {
	store, folder, err := objstore.Open(ctx, out, objstore.Config{})
	if err != nil {
		return 0, err
	}
	defer func() { _ = objstore.Close(store) }() // each write has been confirmed
	escape := func(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }
	for _, p := range profiles {
		if p.Error != "" {
			continue
		}
		name := escape(p.Name) + ".profile.json"
		if p.Namespace != "" {
			name = escape(p.Namespace) + "." + name
		}
		document, err := json.MarshalIndent(p, "", "  ")
		if err != nil {
			return written, err
		}
		if err := store.Put(ctx, objstore.Join(folder, name), append(document, '\n')); err != nil {
			return written, err
		}
		written++
	}
	return written, nil
}

func printProfile(w io.Writer, p *profile.Stream) {
	extent := "the first " + plural.Count(p.Sampled, "record")
	if p.Whole {
		extent = plural.Word(p.Sampled, "its only record", "all "+plural.Count(p.Sampled, "record"))
	} else if p.Estimate > p.Sampled {
		extent += " of about " + humanize.Comma(p.Estimate)
	}
	fmt.Fprintf(w, "%s: %s\n", printable(p.ID().String()), extent)
	short := func(text *string, width int) string {
		if text == nil {
			return ""
		}
		return runewidth.Truncate(*text, width, "…")
	}
	t := newTable("COLUMN", "TYPE", ">NULL", ">DISTINCT", "MIN", "MAX", "EXAMPLES")
	for _, c := range p.Columns {
		examples := strings.Join(c.Examples, ", ")
		if c.Secret {
			examples = "(hidden)"
		}
		share := fmt.Sprintf("%.0f%%", 100*c.NullShare)
		if c.NullShare > 0 && c.NullShare < 0.01 {
			share = "<1%"
		} else if c.NullShare < 1 && c.NullShare > 0.99 {
			share = ">99%"
		}
		t.add(c.Path, c.Type, share, humanize.Comma(c.Distinct), short(c.Min, 20), short(c.Max, 20), short(&examples, 36))
	}
	_ = t.print(w) // there is nowhere to report a lost stdout
	if p.Truncated {
		fmt.Fprintln(w, "It has more nested fields than are shown.")
	}
}
