package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/verify"
)

type verifyFlags struct {
	syncFlags
	repair bool
}

func (a *app) verifyCommand() *cobra.Command {
	var f verifyFlags
	cmd := a.takesFile(&cobra.Command{
		Use:   "verify NAME | verify SOURCE DEST",
		Short: "Compare a copy with its source, row by row",
		Long: `Compare a connection's source with its destination, and count the rows that are missing,
extra and different. Rows that have only changed since the last run are counted apart.
It writes nothing unless you add --repair, and exits 0 only if every stream is equal.

With SOURCE and DEST it compares two databases that Lighter did not load. Each is written
as for runner sync: a URL, a file, -, an endpoint's name, or a source's REF with its config.`,
		Example: `  runner verify shop
  runner verify shop --stream orders --repair
  runner verify $PRIMARY_URL $COPY_URL --stream 'public.*'`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 && len(args) != 2 {
				return fmt.Errorf("%s takes one %s, or a SOURCE and a DEST", cmd.CommandPath(), connectionName)
			}
			return f.checkFlags(cmd, len(args) == 2)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			v, err := a.verify(cmd.Context(), &f, args)
			if err != nil {
				return err
			}
			return a.concludeVerification(v, &f)
		},
	})
	flags := cmd.Flags()
	flags.StringArrayVar(&f.streams, "stream", nil, "compare only streams that match this `GLOB` (repeatable)")
	flags.BoolVar(&f.repair, "repair", false, "correct the rows that are wrong, which deletes the extra ones of an upserted or overwritten stream")
	flags.StringArrayVar(&f.keys, "key", nil, "with SOURCE and DEST: `[STREAM=]COLUMN` that identifies a row (default: the primary key)")
	f.registerEnds(cmd)
	f.containerFlags.register(cmd)
	return cmd
}

// checkFlags refuses those of the command's other form.
func (f *verifyFlags) checkFlags(cmd *cobra.Command, isPair bool) error {
	if isPair && f.repair {
		return protocol.Configf("--repair mends only what a connection has loaded").WithHint("name the connection: runner verify NAME --repair")
	}
	for _, name := range []string{"key", "format", "source-config", "dest-config", "source-set", "dest-set", "network", "mount", "memory"} {
		if !isPair && cmd.Flags().Changed(name) {
			return protocol.Configf("--%s goes with SOURCE and DEST; a connection has its own settings", name).WithHint("leave it out")
		}
	}
	return nil
}

func (a *app) verify(ctx context.Context, f *verifyFlags, args []string) (*engine.Verification, error) {
	options := a.observed(engine.Options{}, "")
	if len(args) == 2 {
		conn, err := a.pair(ctx, f, args[0], args[1])
		if err != nil {
			return nil, err
		}
		return engine.VerifyPair(ctx, a.runtime(), conn, options), nil
	}
	e, conn, err := a.namedConnection(ctx, args[0])
	if err != nil {
		return nil, err
	}
	if err := a.attachInput(ctx, conn.Source); err != nil {
		return nil, err
	}
	options.Only = f.streams
	if f.repair {
		return e.Repair(ctx, conn, options), nil
	}
	return e.Verify(ctx, conn, options), nil
}

// pair returns a connection whose two ends are both sources.
func (a *app) pair(ctx context.Context, f *verifyFlags, source, dest string) (conn engine.Connection, err error) {
	f.source.text, f.dest.text = source, dest
	f.source.role, f.dest.role = protocol.RoleSource, protocol.RoleSource
	if _, err := a.findEnds(ctx, &f.syncFlags, &conn); err != nil {
		return conn, err
	}
	if err := errors.Join(a.attachInput(ctx, conn.Source), a.attachInput(ctx, conn.Dest)); err != nil {
		return conn, err
	}
	conn.Streams, err = f.selection()
	return conn, err
}

func (a *app) concludeVerification(v *engine.Verification, f *verifyFlags) error {
	a.console.finished("")
	switch {
	case a.json:
		if err := a.printJSON(v); err != nil {
			return err
		}
	case len(v.Streams) > 0:
		printVerification(a.stdout, v)
	}
	switch {
	case v.Error != nil:
		a.console.problem("", v.Error)
		return codeOf(v.Error)
	case v.Status == engine.Equal:
		return nil
	case v.Connection != "":
		a.console.advise("hint: " + nextStep(v, f))
	}
	return exitCode(exitFailed)
}

// nextStep says what would make a connection's copy right.
func nextStep(v *engine.Verification, f *verifyFlags) string {
	var needsRun, keepsExtra, canRepair bool
	for _, s := range v.Streams {
		switch {
		case s.Status != engine.Different:
		case s.NeedsRun:
			needsRun = true
		case s.KeepsExtra && s.Total() == s.Extra:
			keepsExtra = true
		default:
			canRepair = true
		}
	}
	switch {
	case needsRun:
		return fmt.Sprintf("some streams have yet to be loaded: `runner run %s` does that", v.Connection)
	case v.OfLastFile:
		return fmt.Sprintf("only the last file was compared, so the rows of earlier ones may count as extra. "+
			"`runner refresh %s --keep-history` loads that file again", v.Connection)
	case canRepair && !f.repair:
		return "add --repair to correct these rows. In an upserted or overwritten stream, that deletes the extra ones"
	case keepsExtra:
		return fmt.Sprintf("the extra rows are repeats, and a repair deletes nothing from an appended stream. "+
			"`runner refresh %s --stream STREAM --discard-history` reloads a stream, and erases its earlier versions", v.Connection)
	}
	return "these rows differ even after the repair. See whether they are changing at the source, or a trigger or another writer changes the destination"
}

func printVerification(w io.Writer, v *engine.Verification) {
	t := newTable("STREAM", ">SOURCE", ">DESTINATION", ">MISSING", ">EXTRA", ">DIFFERENT", ">NEWER", "STATUS")
	var total verify.Counts
	var newer int64
	for _, s := range v.Streams {
		cells := []string{s.ID().String()}
		for _, n := range []int64{s.SourceRows, s.DestRows, s.Missing, s.Extra, s.Different, s.Newer} {
			if s.Status == engine.NotCompared {
				cells = append(cells, "")
			} else {
				cells = append(cells, humanize.Comma(n))
			}
		}
		t.add(append(cells, string(s.Status))...)
		total.Add(s.Counts)
		newer += s.Newer
	}
	_ = t.print(w) // as with the lines below, there is nowhere to report a lost stdout
	for _, s := range v.Streams {
		printStreamDetails(w, &s)
	}
	line := fmt.Sprintf("%s %s in %s", v.Connection, verdictWords[v.Status], seconds(v.Seconds))
	if total.Total() > 0 {
		line += ": " + describeCounts(total)
	}
	if newer > 0 {
		line += fmt.Sprintf(" (not counting %s that changed since the last run, or during this check)", humanize.Comma(newer))
	}
	fmt.Fprintln(w, strings.TrimSpace(line))
}

var verdictWords = map[engine.Verdict]string{engine.Equal: "found equal", engine.Different: "found different", engine.NotCompared: "not fully verified"}

func printStreamDetails(w io.Writer, s *engine.StreamVerification) {
	var lines []string
	if s.Compared != "" && s.Compared != engine.ComparedByKey {
		lines = append(lines, "compared "+s.Compared)
	}
	if s.Repaired != nil {
		lines = append(lines, "repaired "+describeCounts(*s.Repaired))
	}
	for _, e := range s.Examples {
		line := fmt.Sprintf("%-9s %s", e.Problem, e.Key)
		if len(e.Columns) > 0 {
			line += " in " + strings.Join(e.Columns, ", ")
		}
		lines = append(lines, line)
	}
	if len(lines) > 0 {
		fmt.Fprintln(w, printable(s.ID().String()+":\n  "+strings.Join(lines, "\n  ")))
	}
}

func describeCounts(c verify.Counts) string {
	return fmt.Sprintf("%s missing, %s extra, %s different", humanize.Comma(c.Missing), humanize.Comma(c.Extra), humanize.Comma(c.Different))
}
