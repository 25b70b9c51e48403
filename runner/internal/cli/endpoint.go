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

func (f *containerFlags) applyTo(e *connector.Endpoint, ownMounts []string) (err error) {
	e.Network = cmp.Or(f.network, e.Network)
	if f.memory != "" {
		e.Memory, err = connector.ParseMemory(f.memory)
		if err != nil {
			return err
		}
	}
	for _, spec := range slices.Concat(f.mounts, ownMounts) {
		mount, err := connector.ParseMount(spec, "")
		if err != nil {
			return err
		}
		e.Mounts = append(e.Mounts, mount)
	}
	return nil
}

// configFlags give one connector its config.
type configFlags struct {
	configFile string
	settings   []string
	// settingsFlag names the flag of settings in messages.
	settingsFlag string
}

// register takes what the flags' names start with, such as "source-", and whose config it is.
func (f *configFlags) register(cmd *cobra.Command, prefix, whose string) {
	f.settingsFlag = "--" + prefix + "set"
	cmd.Flags().StringVar(&f.configFile, prefix+"config", "", whose+" config `FILE`, JSON or YAML")
	cmd.Flags().StringArrayVar(&f.settings, prefix+"set", nil, "set `KEY=VALUE` in "+whose+" config (repeatable)")
}

// A wanted is a connector as a command line names it.
type wanted struct {
	// text is a REF, a bare word, a URL or a path.
	text string
	// role may be empty.
	role protocol.Role
	configFlags
	// mounts are those that only this connector gets.
	mounts []string
	// conn, if set, is the connection that is about to run, with its name and both configs.
	conn *engine.Connection
	// verbatim leaves the variables in its config as they are written.
	verbatim bool
}

func (w *wanted) env() config.Lookup {
	if w.verbatim {
		return nil
	}
	return os.LookupEnv
}

// A connectorAt is an endpoint, with the location that the user wrote for it or nil.
type connectorAt struct {
	connector.Endpoint
	at *location
}

// endpoint finds the wanted connector, and reads its config.
func (a *app) endpoint(ctx context.Context, f *containerFlags, w wanted) (connector.Endpoint, error) {
	e, err := a.writtenEndpoint(ctx, f, w)
	if err == nil {
		err = a.findConnector(ctx, &e.Endpoint, w)
	}
	return e.Endpoint, err
}

// findConnector gives the endpoint its REF, unless a location or the pipeline file has.
func (a *app) findConnector(ctx context.Context, e *connector.Endpoint, w wanted) (err error) {
	if e.Ref.Target == "" {
		e.Ref, err = a.find(ctx, w)
	}
	return err
}

// writtenEndpoint returns the wanted connector's settings and config. Only a location or the pipeline file gives it a REF.
//
// A key is taken from the last of these that has it: the pipeline file or the config file, the location, and the flags.
func (a *app) writtenEndpoint(ctx context.Context, f *containerFlags, w wanted) (e connectorAt, err error) {
	named, err := a.namedEndpoint(w)
	if named != nil {
		e.Endpoint = *named
	} else if err == nil {
		e.at, err = a.locateAny(ctx, w)
	}
	if e.at != nil {
		err = e.at.prepare(w.role)
	}
	if err != nil {
		return e, err
	}
	if w.configFile != "" {
		e.Config, err = config.Load(w.configFile, w.env())
		if err != nil {
			return e, err
		}
	}
	if e.at != nil {
		if e.at.system == files && !w.verbatim {
			a.noteHidden(w, "the file or folder here")
		}
		e.Ref = launch.Ref{Kind: launch.Builtin, Target: string(cmp.Or(w.role, protocol.RoleSource)) + "-" + e.at.name}
		e.Config = e.at.deviceFormat().With(e.Config).With(e.at.settings())
		a.useDevice(e.at)
	}
	for _, text := range w.settings {
		setting, err := config.ParseSetting(w.settingsFlag, text, w.env())
		if err != nil {
			return e, err
		}
		e.Config = e.Config.With(setting)
	}
	return e, f.applyTo(&e.Endpoint, w.mounts)
}

// locateAny is [locate], and also takes a file or folder that exists, unless a config or a local connector of that name shows that it is not meant.
func (a *app) locateAny(ctx context.Context, w wanted) (*location, error) {
	at, err := locate(w.text, w.role)
	switch {
	case at != nil || err != nil:
		return at, err
	case isRelativePath(w.text):
		return &location{system: files, value: w.text}, nil
	case w.configFile != "" || !exists(w.text):
		return nil, nil
	case bareWord.MatchString(w.text):
		if _, found, _ := a.findLocal(ctx, w.text, w.role); found {
			return nil, nil
		}
	}
	return &location{system: files, value: w.text}, nil
}

// find returns the connector that a REF or a bare word stands for.
func (a *app) find(ctx context.Context, w wanted) (launch.Ref, error) {
	if !bareWord.MatchString(w.text) {
		ref, err := launch.ParseRef(w.text)
		if err == nil && ref.Kind == launch.Image {
			err = checkImage(ref.Target)
		}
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

// connectorFlags are those of a command that takes one connector.
type connectorFlags struct {
	containerFlags
	configFlags
	format string
}

// oneEndpoint is [app.writtenEndpoint] for such a command.
func (a *app) oneEndpoint(ctx context.Context, f *connectorFlags, w wanted) (connector.Endpoint, error) {
	e, err := a.writtenEndpoint(ctx, &f.containerFlags, w)
	if err != nil {
		return e.Endpoint, err
	}
	if f.format != "" {
		e.Config = e.Config.With(formatSetting(f.format))
	}
	return e.Endpoint, nil
}

// A connectorRun is the body of a command that takes one connector and its config.
type connectorRun func(ctx context.Context, client *connector.Client) error

// withConnector makes cmd take a connector and the flags, and hands run a client. role may be empty.
func (a *app) withConnector(cmd *cobra.Command, f *connectorFlags, role protocol.Role, run connectorRun) *cobra.Command {
	f.configFlags.register(cmd, "", "the connector's")
	cmd.Flags().StringVar(&f.format, "format", "", "the `FORMAT` of standard input, or of a file whose name does not tell it")
	f.containerFlags.register(cmd)
	if cmd.Flag("file") == nil {
		a.takesFile(cmd)
	}
	cmd.Args, cmd.ValidArgsFunction = one("connector: a name, a URL, a file or a REF"), a.completeRef(role)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		w := wanted{text: args[0], role: role, configFlags: f.configFlags}
		e, err := a.oneEndpoint(cmd.Context(), f, w)
		if err != nil {
			return err
		}
		if err := a.findConnector(cmd.Context(), &e, w); err != nil {
			return err
		}
		if err := a.attachInput(cmd.Context(), e); err != nil {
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

// completeRef completes files, endpoints, and the builtins of a role, or all if it is empty.
func (a *app) completeRef(role protocol.Role) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		refs, _ := a.endpointNames()
		for _, name := range slices.Sorted(maps.Keys(a.builtins)) {
			if strings.HasPrefix(name, string(role)) {
				refs = append(refs, "builtin:"+name, launch.LocalRegistry+name)
			}
		}
		return refs, cobra.ShellCompDirectiveDefault
	}
}
