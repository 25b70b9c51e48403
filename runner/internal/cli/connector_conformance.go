package cli

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/conformance"
)

func (a *app) connectorTestCommand() *cobra.Command {
	var (
		container                    containerFlags
		options                      conformance.Options
		configFile, badConfig, junit string
	)
	cmd := &cobra.Command{
		Use:   "test REF",
		Short: "Check that a connector keeps to the protocol",
		Long: `Check that a connector, in any language, keeps to the protocol. It is run as Airbyte would run it.

A source is read several times, so its data should hold still. A third party's change log is read
only with --move-slot, and must have a slot that no sync uses. A destination is sent made-up records,
in streams whose names start with ` + conformance.StreamPrefix + ` and in no others; they are left there for you to look at.`,
		Example: `  runner connector test exec:./source-squares
  runner connector test my/source-shop:1 --config shop.yaml --bad-config wrong-token.yaml --junit report.xml`,
		Args:              one("REF, such as exec:./my-connector"),
		ValidArgsFunction: a.completeRef(""),
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.Limit < 1 || options.Timeout <= 0 {
				return protocol.Configf("--limit and --timeout must be above zero")
			}
			e, err := a.endpoint(cmd.Context(), &container, wanted{text: args[0], role: options.Role, configFlags: configFlags{configFile: configFile}})
			if err == nil && badConfig != "" {
				options.BadConfig, err = config.Load(badConfig, os.LookupEnv)
			}
			if err != nil {
				return err
			}
			options.Verbose = a.logLevel == "debug"
			report, err := conformance.Run(cmd.Context(), a.runtime(), e, options)
			if err != nil {
				return err
			}
			return a.printReport(report, junit)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&configFile, "config", "", "the connector's config `FILE`, JSON or YAML")
	flags.StringVar(&badConfig, "bad-config", "", "a config `FILE` that check must refuse, such as one with a wrong password")
	roleFlag(cmd, &options.Role, "source or destination, if neither its spec nor its name says")
	flags.StringArrayVar(&options.Streams, "stream", nil, "read only the streams that match this `GLOB` (repeatable)")
	flags.StringArrayVar(&options.Cursors, "cursor", nil, "`[STREAM=]COLUMN` to read incrementally by (repeatable)")
	flags.IntVar(&options.Limit, "limit", conformance.DefaultLimit, "the most records to read of a stream")
	flags.DurationVar(&options.Timeout, "timeout", conformance.DefaultTimeout, "how long each of the connector's commands may take")
	flags.BoolVar(&options.Send, "send", false, "write even to a destination whose records cannot be taken back, such as a webhook")
	flags.BoolVar(&options.MoveSlot, "move-slot", false, "read a third-party source's change log, which moves its replication slot: no sync may depend on that slot")
	flags.StringArrayVar(&options.Skip, "skip", nil, "do not count the outcome of this `CHECK` (repeatable)")
	flags.StringVar(&junit, "junit", "", "also write the report to this `FILE` as JUnit XML")
	container.register(cmd)
	return cmd
}

func (a *app) printReport(report *conformance.Report, junit string) (err error) {
	if junit != "" {
		var xml bytes.Buffer
		if err = report.WriteJUnit(&xml); err == nil {
			err = os.WriteFile(junit, xml.Bytes(), 0o666)
		}
		if err != nil {
			return err
		}
	}
	if a.json {
		err = a.printJSON(report)
	} else {
		_, err = fmt.Fprint(a.stdout, printable(reportText(report)))
	}
	if err == nil && report.Status == conformance.Failed {
		return exitCode(exitFailed)
	}
	return err
}

func reportText(report *conformance.Report) string {
	labels := map[conformance.Status]string{conformance.Passed: "ok", conformance.Failed: "FAIL", conformance.Skipped: "skip"}
	var b strings.Builder
	for _, c := range report.Checks {
		if c.Details() == conformance.NotReached && report.Status == conformance.Failed {
			continue
		}
		fmt.Fprintf(&b, "%-4s  %-14s  %s\n", labels[c.Status], c.Name, c.Promise)
		for line := range strings.Lines(c.Details()) {
			fmt.Fprintf(&b, "        %s\n", strings.TrimSuffix(line, "\n"))
		}
	}
	fmt.Fprintf(&b, "\n%s: %d passed, %d failed, %d skipped\n", report.Connector,
		report.Count(conformance.Passed), report.Count(conformance.Failed), report.Count(conformance.Skipped))
	if len(report.Written) > 0 {
		fmt.Fprintf(&b, "It wrote only to %s named %s*, which you may delete.\n", plural.Count(len(report.Written), "stream"), conformance.StreamPrefix)
	}
	return b.String()
}
