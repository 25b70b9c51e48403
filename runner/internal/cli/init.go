package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
)

func (a *app) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init SOURCE",
		Short: "Write a starter pipeline file from a source's streams",
		Long:  "Write a starter pipeline file from a source's streams. Secrets in the config become variables.",
		Example: `  runner init builtin:source-postgres --config src.yaml
  runner init builtin:source-faker -f -`,
	}
	file := cmd.Flags().StringP("file", "f", pipeline.DefaultFile, "the `FILE` to write, or - for stdout")
	var f connectorFlags
	return a.withConnector(cmd, &f, protocol.RoleSource, func(ctx context.Context, client *connector.Client) error {
		starter, err := a.newStarter(ctx, cmd.Flags().Arg(0), &f, client.Connector)
		if err != nil {
			return err
		}
		if starter.Catalog, err = client.Discover(ctx, nil); err != nil {
			return err
		}
		content := starter.YAML()
		if *file == "-" {
			_, err = a.stdout.Write(content)
			return err
		}
		if err := createFile(*file, content); err != nil {
			return err
		}
		if a.json {
			return a.printJSON(map[string]any{"file": *file, "streams": len(starter.Catalog.Streams), "variables": starter.Variables})
		}
		next := "Next: `runner plan`, then `runner run`."
		if len(starter.Variables) > 0 {
			next = fmt.Sprintf("It holds no secret: set %s in the environment. %s", strings.Join(starter.Variables, " and "), next)
		}
		_, err = fmt.Fprintf(a.stdout, "Wrote %s with %s. %s\n", *file, plural.Count(len(starter.Catalog.Streams), "stream"), next)
		return err
	})
}

// newStarter returns one that names the source as the user did, but a bare word or a location by what it stood for.
func (a *app) newStarter(ctx context.Context, text string, f *connectorFlags, source *connector.Connector) (*pipeline.Starter, error) {
	s := &pipeline.Starter{Ref: source.Endpoint.Ref.String(), Source: source}
	if listed := a.index().EntryOf(ctx, source.Endpoint.Ref); listed != nil {
		s.Suggested = listed.SuggestedStreams
	}
	written, err := a.oneEndpoint(ctx, f, wanted{text: text, role: protocol.RoleSource, configFlags: f.configFlags, verbatim: true})
	s.Written = written.Config
	if source.Endpoint.Ref.Kind == launch.Exec && written.Ref.Target == "" { // its path has been made absolute
		s.Ref = text
	}
	return s, err
}

func createFile(path string, content []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return protocol.Configf("%s exists already", path).WithHint("name another file with -f, or print to stdout with -f -")
	} else if err != nil {
		return err
	}
	_, err = f.Write(content)
	return errors.Join(err, f.Close())
}
