package cli

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/engine"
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

// A wanted is a connector as a command line names it.
type wanted struct {
	// text is a REF, a bare word, a URL or a path.
	text string
	// role and configFile may be empty.
	role       protocol.Role
	configFile string
	// mounts are those that only this connector gets.
	mounts []string
	// conn, if set, is the connection that is about to run, with its name and both configs.
	conn *engine.Connection
}

// endpoint finds the wanted connector, and reads its config.
func (a *app) endpoint(ctx context.Context, f *containerFlags, w wanted) (connector.Endpoint, error) {
	e, err := a.writtenEndpoint(ctx, f, w)
	if err != nil {
		return e, err
	}
	err = a.findConnector(ctx, &e, w)
	return e, err
}

// findConnector gives the endpoint its REF, unless a location has.
func (a *app) findConnector(ctx context.Context, e *connector.Endpoint, w wanted) (err error) {
	if e.Ref.Target == "" {
		e.Ref, err = a.find(ctx, w)
	}
	return err
}

// writtenEndpoint returns the wanted connector's settings and config. Only a location gives it a REF.
func (a *app) writtenEndpoint(ctx context.Context, f *containerFlags, w wanted) (e connector.Endpoint, err error) {
	e.Network = f.network
	if f.memory != "" {
		if e.Memory, err = connector.ParseMemory(f.memory); err != nil {
			return e, err
		}
	}
	for _, spec := range slices.Concat(f.mounts, w.mounts) {
		mount, err := connector.ParseMount(spec, "")
		if err != nil {
			return e, err
		}
		e.Mounts = append(e.Mounts, mount)
	}
	if w.configFile != "" {
		if e.Config, err = config.Load(w.configFile, os.LookupEnv); err != nil {
			return e, err
		}
	}
	at, err := a.locateAny(ctx, w)
	if at != nil {
		if at.system == files {
			a.noteHidden(w, "the file or folder here")
		}
		e.Ref = launch.Ref{Kind: launch.Builtin, Target: string(cmp.Or(w.role, protocol.RoleSource)) + "-" + at.name}
		e.Config = at.addTo(e.Config)
	}
	return e, err
}

// locateAny is [locate], and also takes a file or folder that exists, unless a config or a local connector of that name shows that it is not meant.
func (a *app) locateAny(ctx context.Context, w wanted) (*location, error) {
	at, err := locate(w.text, w.role)
	switch {
	case at != nil || err != nil:
		return at, err
	case isRelativePath(w.text):
		return &location{files, w.text}, nil
	case w.configFile != "" || !exists(w.text):
		return nil, nil
	case bareWord.MatchString(w.text):
		if _, found, _ := a.findLocal(ctx, w.text, w.role); found {
			return nil, nil
		}
	}
	return &location{files, w.text}, nil
}

// find returns the connector that a REF or a bare word stands for.
func (a *app) find(ctx context.Context, w wanted) (launch.Ref, error) {
	if !bareWord.MatchString(w.text) {
		ref, err := launch.ParseRef(w.text)
		return ref, cmp.Or(err, a.checkNotListed(ref))
	}
	if ref, found, err := a.findLocal(ctx, w.text, w.role); found {
		if ref.Kind == launch.Image {
			a.noteHidden(w, "the image that Docker has")
		}
		return ref, err
	}
	return a.findListed(ctx, w)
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
		e, err := a.endpoint(cmd.Context(), &container, wanted{text: args[0], role: role, configFile: *configFile})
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
