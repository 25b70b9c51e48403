package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/runner/internal/index"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

var originWords = map[index.Origin]string{index.Lighter: "Lighter", index.Airbyte: "Airbyte", index.Hub: "Meltano Hub"}

func (a *app) connectorSearchCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "search WORD...",
		Short:   "Find a connector among Lighter's, Airbyte's and Meltano Hub's",
		Example: "  runner connector search stripe\n  runner connector search google sheets --json",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("%s takes a WORD, such as stripe", cmd.CommandPath())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, words []string) error {
			entries, err := a.index().Entries(cmd.Context())
			if err != nil {
				return err
			}
			found := index.Search(entries, words...)
			switch {
			case a.json:
				return a.printJSON(append([]index.Entry{}, found...))
			case len(found) == 0:
				return a.printNoMatch(strings.Join(words, " "), entries)
			}
			t := newTable("NAME", "FROM", "IMAGE", "VERSION", "SUPPORT", "LICENCE")
			for _, e := range found {
				t.add(e.Name, originWords[e.Origin], e.Image, e.Version, e.Support, e.Licence)
			}
			if err := t.print(a.stdout); err != nil {
				return err
			}
			_, err = fmt.Fprintln(a.stdout, "\nSee one with `runner connector show NAME`.")
			return err
		},
	}
}

func (a *app) printNoMatch(text string, entries []index.Entry) error {
	var names []string
	for _, e := range entries {
		names = append(names, e.ShortName())
	}
	return a.done("No connector matches %q%s. Any JSON API can be read with builtin:source-http.", text, suggest.DidYouMean(text, names))
}

// A description is all that `connector show` says.
type description struct {
	index.Entry
	// Use is its REF.
	Use           string `json:"use"`
	Build         string `json:"build,omitempty"`
	Package       string `json:"package,omitempty"`
	StarterConfig string `json:"starter_config,omitempty"`
	// Others are the connectors that the name stands for too.
	Others []string `json:"others,omitempty"`
}

func (a *app) connectorShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "show NAME",
		Short: "Describe a connector, with a starter config",
		Long:  "Describe a connector, with a starter config. The description is printed as comments, so the whole can be saved as a config.",
		Example: `  runner connector show stripe > stripe.yaml
  runner connector show tap-stripe--prratek --json`,
		Args: one("NAME, such as stripe"),
		RunE: func(cmd *cobra.Command, args []string) error {
			d, err := a.describe(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(d)
			}
			_, err = fmt.Fprint(a.stdout, printable(d.text()))
			return err
		},
	}
}

// parseShown takes a name or any REF that `show` prints. origin is "" unless the text says which list is meant.
func parseShown(text string) (name, variant string, origin index.Origin) {
	name, variant, hasVariant := strings.Cut(strings.TrimPrefix(text, "docker:"), "--")
	kind, rest, _ := strings.Cut(name, ":")
	switch {
	case kind == "builtin":
		return rest, "", index.Lighter
	case kind == "hub" || kind == "singer":
		return strings.TrimPrefix(rest, launch.LocalRegistry), variant, index.Hub
	case hasVariant:
		return name, variant, index.Hub
	}
	if image, _ := index.SplitImage(launch.Ref{Kind: launch.Image, Target: name}); image != "" {
		return image, "", ""
	}
	return kind, "", ""
}

func (a *app) describe(ctx context.Context, text string) (*description, error) {
	entries, err := a.index().Entries(ctx)
	if err != nil {
		return nil, err
	}
	name, variant, origin := parseShown(text)
	if origin != "" {
		entries = slices.DeleteFunc(entries, func(e index.Entry) bool { return e.Origin != origin })
	}
	named := index.Named(entries, name, "")
	if len(named) == 0 {
		return nil, a.unknownName(name, "", entries)
	}
	d := &description{Entry: named[0], Use: named[0].Ref().String()}
	for _, other := range named[1:] {
		d.Others = append(d.Others, cmp.Or(other.Image, other.Name))
	}
	if d.Origin == index.Hub {
		built := d.WithVariant(variant)
		d.Build, d.Use = "runner connector build hub:"+built.Name, built.Ref().String()
	}
	if len(d.Variants) > 0 {
		if err := a.addHubDetails(ctx, d, variant); err != nil {
			return nil, err
		}
	}
	if schema, err := configspec.Compile(d.ConfigSchema); err == nil && d.ConfigSchema != nil {
		d.StarterConfig = string(schema.Starter())
	}
	return d, nil
}

func (a *app) addHubDetails(ctx context.Context, d *description, variant string) error {
	p, err := a.index().HubPlugin(ctx, d.Name+"--"+cmp.Or(variant, d.Variants[0]))
	if err != nil {
		return err
	}
	d.Title, d.Description, d.Docs, d.Package = p.Label, p.Description, cmp.Or(p.Docs, p.Repo), p.PipURL
	d.ConfigSchema = p.ConfigSchema()
	return nil
}

// text returns the starter config, with the rest as comments above it.
func (d *description) text() string {
	var b strings.Builder
	fact := func(label, value string) {
		if value != "" {
			fmt.Fprintf(&b, "# %-10s %s\n", label, strings.Join(strings.Fields(value), " "))
		}
	}
	fact("Name", d.Name)
	fact("What", strings.TrimSpace(fmt.Sprintf("%s, a %s from %s. %s", cmp.Or(d.Title, d.ShortName()), d.Role, originWords[d.Origin], d.Description)))
	fact("Build", d.Build)
	fact("Use", d.Use)
	fact("Package", d.Package)
	fact("Variants", strings.Join(d.Variants, ", "))
	fact("Licence", d.Licence)
	fact("Support", d.Support)
	fact("Docs", d.Docs)
	fact("Suggested", strings.Join(d.SuggestedStreams, ", "))
	fact("See also", strings.Join(d.Others, ", "))
	if d.StarterConfig == "" {
		fact("Config", "not at hand; `runner spec "+d.Use+"` asks the connector itself")
		return b.String()
	}
	return b.String() + "\n" + d.StarterConfig
}
