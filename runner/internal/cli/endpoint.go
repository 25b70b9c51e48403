package cli

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// containerFlags are the settings of a connector's container.
type containerFlags struct {
	network, memory string
	mounts          []string
}

func (f *containerFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.network, "network", "", "the Docker network for containers")
	flags.StringArrayVar(&f.mounts, "mount", nil, "show `HOST:CONTAINER[:ro]` to containers (repeatable)")
	flags.StringVar(&f.memory, "memory", "", "memory limit of each container (default 2GiB)")
}

// endpoint reads a REF, its config file, which may be "", and the mounts that only it gets.
func (f *containerFlags) endpoint(ref, configFile string, ownMounts ...string) (e connector.Endpoint, err error) {
	e.Network = f.network
	if e.Ref, err = launch.ParseRef(ref); err != nil {
		return e, err
	}
	if f.memory != "" {
		if e.Memory, err = connector.ParseMemory(f.memory); err != nil {
			return e, err
		}
	}
	for _, spec := range slices.Concat(f.mounts, ownMounts) {
		mount, err := connector.ParseMount(spec, "")
		if err != nil {
			return e, err
		}
		e.Mounts = append(e.Mounts, mount)
	}
	if configFile != "" {
		e.Config, err = config.Load(configFile, os.LookupEnv)
	}
	return e, err
}

// A connectorRun is the body of a command that takes one REF and its config.
type connectorRun func(ctx context.Context, client *connector.Client) error

// withConnector makes cmd take a REF and --config, and hands run a client. role may be empty.
func (a *app) withConnector(cmd *cobra.Command, role protocol.Role, run connectorRun) *cobra.Command {
	var container containerFlags
	configFile := cmd.Flags().String("config", "", "the connector's config `FILE`, JSON or YAML")
	container.register(cmd)
	cmd.Args, cmd.ValidArgsFunction = one("REF, such as builtin:source-postgres"), a.completeRef(role)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		e, err := container.endpoint(args[0], *configFile)
		if err != nil {
			return err
		}
		c, err := a.runtime().Load(cmd.Context(), role, e)
		if err != nil {
			return err
		}
		for _, warning := range c.Warnings {
			a.console.println("warning: " + a.masker.Mask(warning))
		}
		client := c.Client(connector.Options{})
		defer client.Close()
		return run(cmd.Context(), client)
	}
	return cmd
}

// completeRef completes the builtins of a role, or all if it is empty.
func (a *app) completeRef(role protocol.Role) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		var refs []string
		for _, name := range slices.Sorted(maps.Keys(a.builtins)) {
			if strings.HasPrefix(name, string(role)) {
				refs = append(refs, "builtin:"+name, launch.LocalRegistry+name)
			}
		}
		return refs, cobra.ShellCompDirectiveNoFileComp
	}
}
