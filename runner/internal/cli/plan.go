package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/index"
)

func (a *app) planCommand() *cobra.Command {
	return a.takesFile(&cobra.Command{
		Use:   "plan [CONNECTION...]",
		Short: "Check the source and destination, and show what a run would do",
		Long:  "Check the source and destination of each connection, and show what a run would do with each stream. Nothing is written.",
		Example: `  runner plan
  runner plan -f clients/acme.yaml --json`,
		RunE: func(cmd *cobra.Command, names []string) error {
			ctx := cmd.Context()
			p, connections, err := a.loadPipeline(ctx, names)
			if err != nil {
				return err
			}
			e, err := a.engine(ctx)
			if err != nil {
				return err
			}
			previews := make([]*engine.Preview, len(connections))
			var planning errgroup.Group
			planning.SetLimit(p.Concurrency)
			for i, c := range connections {
				planning.Go(func() error {
					previews[i] = e.Preview(ctx, c.Connection, engine.Options{Log: a.console.logger(c.Name)})
					return nil
				})
			}
			_ = planning.Wait()
			var problems []*engine.Problem
			for i, preview := range previews {
				problems = append(problems, preview.Error)
				if preview.Error != nil {
					a.console.problem(preview.Connection, preview.Error)
				} else if !a.json {
					if i > 0 {
						fmt.Fprintln(a.stdout)
					}
					printPreview(a.stdout, preview)
				}
			}
			if a.json {
				if err := a.printJSON(previews); err != nil {
					return err
				}
			}
			return outcome(problems...)
		},
	})
}

func printPreview(w io.Writer, p *engine.Preview) {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s -> %s\n", p.Connection, p.Source, p.Destination)
	for _, s := range p.Streams {
		detail := func(label, text string) {
			if text != "" {
				fmt.Fprintf(&b, "    %-9s %s\n", label, text)
			}
		}
		fmt.Fprintf(&b, "\n  %s -> %s", s.ID(), s.Destination)
		if s.New {
			b.WriteString(" (new)")
		}
		b.WriteString("\n")
		detail("mode", describeMode(&s))
		detail("reads", describeStart(&s))
		detail("workers", describeWorkers(&s))
		detail("where", s.Where)
		detail("columns", describeColumns(&s))
		detail("left out", strings.Join(s.Withheld, ", "))
		for _, change := range s.Changes {
			detail("changed", change)
		}
	}
	if len(p.Dropped) > 0 {
		fmt.Fprintf(&b, "\n  no longer synced, but not deleted: %s\n", strings.Join(p.Dropped, ", "))
	}
	for _, u := range p.Upgrades {
		describeUpgrade(&b, u)
	}
	fmt.Fprint(w, printable(b.String()))
}

func describeUpgrade(w io.Writer, u index.Upgrade) {
	fmt.Fprintf(w, "\n  %s %s is out. This connection keeps %s until you name another version.\n", u.Image, u.Latest, u.Version)
	for _, change := range u.BreakingChanges {
		fmt.Fprintf(w, "    breaking in %s: %s\n", change.Version, strings.Join(strings.Fields(change.Message+" "+change.Docs), " "))
	}
}

func describeMode(s *engine.StreamPreview) string {
	text := string(s.Mode)
	if s.Cursor != "" {
		text += ", cursor " + s.Cursor
	}
	if len(s.Key) > 0 {
		text += ", key " + strings.Join(s.Key, " + ")
	}
	return text
}

func describeWorkers(s *engine.StreamPreview) string {
	if s.Splits == 0 {
		return ""
	}
	return fmt.Sprintf("%d, on about %s", s.Workers, plural.Count(s.Splits, "split"))
}

func describeStart(s *engine.StreamPreview) string {
	text := "everything, each run"
	switch {
	case s.Start == engine.StartBeginning:
		text = "from the beginning"
	case s.Resume != "":
		text = "after " + s.Resume
	case s.Start == engine.StartSaved:
		text = "from the saved checkpoint"
	}
	if s.Replaces && !s.New {
		text += ", and replaces what was loaded"
	}
	return text
}

func describeColumns(s *engine.StreamPreview) string {
	names := make([]string, len(s.Columns))
	for i, c := range s.Columns {
		names[i] = c.Name
		if c.As != c.Name {
			names[i] += " as " + c.As
		}
		if c.Hash {
			names[i] += " (hashed)"
		}
		if c.InnerHash != "" {
			names[i] += " (partly hashed)"
		}
	}
	for _, name := range s.Unlearnt {
		names = append(names, name+" (to be flattened)")
	}
	return strings.Join(names, ", ")
}
