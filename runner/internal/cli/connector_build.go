package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lighterdata/lighter"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/imagebuild"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/launch/process"
)

func (a *app) connectorBuildCommand() *cobra.Command {
	options := imagebuild.Options{Log: a.console.file}
	cmd := &cobra.Command{
		Use:   "build {DIR --tag TAG | builtin:NAME | hub:NAME}",
		Short: "Build a connector's image, and load it into Docker or push it",
		Long: `Build a connector's image, and load it into Docker or push it. Its labels carry its spec.

A Go main package, or a description of a REST API (a file, or ` + lighter.DescriptionFile + ` in DIR), becomes a
reproducible non-root image, with no Dockerfile and no base image. Any other folder is built from its Dockerfile.

builtin:NAME makes lighter.local/NAME from this runner, with no source code and no Go.

hub:NAME makes lighter.local/NAME from a Singer tap or target of Meltano Hub, such as hub:tap-github or
hub:target-jsonl--andyh1203. pip installs it inside Docker, and the image declares its config.`,
		Example: `  runner connector build . --tag source-shop:dev
  runner connector build . --tag ghcr.io/acme/source-shop:1.0 --push --arch amd64,arm64
  runner connector build builtin:source-postgres
  runner connector build hub:tap-github`,
		Args: one("DIR, such as ."),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.chooseWhatToBuild(cmd.Context(), args[0], &options); err != nil {
				return err
			}
			if options.Tag == "" {
				return protocol.Configf("the image needs a name").WithHint("add --tag NAME:TAG")
			}
			built, err := imagebuild.Run(cmd.Context(), options)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(built)
			}
			done := fmt.Sprintf("Loaded %s into Docker as %s", built.Tag, built.Digest)
			if options.Push {
				done = fmt.Sprintf("Pushed %s@%s", built.Tag, built.Digest)
			}
			if built.Package != nil {
				done = fmt.Sprintf("Installed %s\n%s", printable(built.Package.String()), done)
			}
			_, err = fmt.Fprintf(a.stdout, "%s (%s)\n", done, strings.Join(built.Arch, ", "))
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&options.Tag, "tag", "t", "", "the image's `NAME:TAG`")
	flags.BoolVar(&options.Push, "push", false, "push to the tag's registry, with Docker's credentials, instead of loading into Docker")
	flags.StringSliceVar(&options.Arch, "arch", nil, "amd64, arm64, or with --push both (default: this machine's)")
	flags.BoolVar(&options.Dockerfile, "dockerfile", false, "build from the folder's Dockerfile, whatever else it holds")
	flags.StringArrayVar(&options.BuildArgs, "build-arg", nil, "`NAME=VALUE` for the Dockerfile (repeatable)")
	flags.StringArrayVar(&options.Runners, "runner", nil, "a Linux runner `FILE` to serve a builtin or a description, for an architecture that this one is not (repeatable)")
	flags.StringVar(&options.Singer.PythonImage, "python-image", "", "the `IMAGE` with python3 and pip that hub:NAME builds on (default: the official one)")
	flags.StringArrayVar(&options.Singer.Packages, "package", nil, "a `REQUIREMENT|PATH` to install in place of what the Hub names (repeatable)")
	flags.StringVar(&options.Singer.PackageIndex, "package-index", "", "a mirror or a folder of wheels, as `URL|FOLDER`, to use in place of PyPI")
	return cmd
}

// chooseWhatToBuild reads the command's argument into options, with the tag that it implies.
func (a *app) chooseWhatToBuild(ctx context.Context, what string, options *imagebuild.Options) (err error) {
	_, name, _ := strings.Cut(what, ":")
	switch {
	case strings.HasPrefix(what, "builtin:"):
		_, err = process.New(process.Options{Builtins: a.builtins}).Inspect(ctx, launch.Ref{Kind: launch.Builtin, Target: name})
		options.Builtin = name
		options.Tag = cmp.Or(options.Tag, launch.LocalRegistry+name)
	case strings.HasPrefix(what, "hub:"):
		options.Singer.Plugin, err = a.index().HubPlugin(ctx, name)
		// The name is the user's own word, so that no entry can take that of another image.
		options.Tag = cmp.Or(options.Tag, launch.LocalRegistry+name)
	default:
		options.Path = what
	}
	return err
}
