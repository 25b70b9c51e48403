package cli

import (
	"cmp"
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
		Use:   "build {DIR --tag TAG | builtin:NAME}",
		Short: "Build a connector's image, and load it into Docker or push it",
		Long: `Build a connector's image, and load it into Docker or push it. Its labels carry its spec.

A Go main package, or a description of a REST API (a file, or ` + lighter.DescriptionFile + ` in DIR), becomes a
reproducible non-root image, with no Dockerfile and no base image. Any other folder is built from its Dockerfile.

builtin:NAME makes lighter.local/NAME from this runner, with no source code and no Go.`,
		Example: `  runner connector build . --tag source-shop:dev
  runner connector build . --tag ghcr.io/acme/source-shop:1.0 --push --arch amd64,arm64
  runner connector build builtin:source-postgres`,
		Args: one("DIR, such as ."),
		RunE: func(cmd *cobra.Command, args []string) error {
			if name, isBuiltin := strings.CutPrefix(args[0], "builtin:"); isBuiltin {
				if _, err := process.New(process.Options{Builtins: a.builtins}).Inspect(cmd.Context(), launch.Ref{Kind: launch.Builtin, Target: name}); err != nil {
					return err
				}
				options.Builtin, options.Tag = name, cmp.Or(options.Tag, launch.LocalRegistry+name)
			} else {
				options.Path = args[0]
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
	return cmd
}
