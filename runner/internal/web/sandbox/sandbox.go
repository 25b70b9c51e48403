// Package sandbox confines the connectors that are set up through a server, whose
// users must not get at the machine that it runs on.
//
// Such a connector is never an executable, and has none of the server's
// environment or credentials. Lighter's own may use files in the data folder.
// A foreign image gets no file at all, so it can never plant a link there.
package sandbox

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/adapt/postgres"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// A Sandbox holds the data folder's absolute path. The folder is made on first use.
type Sandbox struct{ Dir string }

// New refuses a data folder that holds any of the private paths.
func New(dir string, private ...string) (*Sandbox, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	for _, path := range private {
		if _, inside := launch.Within(resolved(dir), resolved(path)); inside {
			return nil, protocol.Configf("the data folder %s holds %s, which the UI's users must not reach", dir, path).
				WithHint("name another folder with --data-dir")
		}
	}
	return &Sandbox{dir}, nil
}

const useTheFile = "a connection in the pipeline file has no such limit"

func refuse(format string, args ...any) *protocol.Failure {
	return protocol.Configf(format, args...).WithHint(useTheFile)
}

// CheckRef refuses a kind of connector that may not be started.
func CheckRef(ref launch.Ref) error {
	if ref.Kind != launch.Builtin && ref.Kind != launch.Image {
		return refuse("%s: connectors cannot be set up through the server", ref.Kind)
	}
	return nil
}

// ours reports whether only the machine's owner can have put the connector there.
// A tap or target is a third party's code, whoever built its image.
func ours(ref launch.Ref) bool {
	return ref.Kind == launch.Builtin || ref.Kind == launch.Image && !ref.Singer && strings.HasPrefix(ref.Target, launch.LocalRegistry)
}

// Check refuses a config that leads out of the sandbox. Call it before each use
// of the connector, since the data folder and an image's spec can change.
func (s *Sandbox) Check(c *connector.Connector, config json.RawMessage) error {
	filled, err := c.Schema.Apply(config)
	if err != nil {
		filled = config // loading it says what is wrong
	}
	var top map[string]any
	_ = json.Unmarshal(filled, &top) // likewise
	written, paths := c.Schema.Paths(config), c.Schema.Paths(filled)
	switch {
	case !ours(c.Endpoint.Ref) && len(written) > 0:
		return refuse("%s would need files of the server's, which only Lighter's own connectors may use", c.Endpoint.Ref)
	case !ours(c.Endpoint.Ref):
		return nil
	case len(paths) > len(written):
		return protocol.Configf("a path is left to its default").WithHint("give one inside the data folder")
	}
	for _, p := range paths {
		if err := s.checkPath(p, top); err != nil {
			return err
		}
	}
	return postgres.CheckConfined(c.Endpoint.Ref, top)
}

// noCredentials takes the place of the server's environment. It ends
// the searches that the AWS, Google and Postgres libraries make by themselves.
var noCredentials = []string{
	"HOME=/nonexistent", "AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=/dev/null",
	"AWS_SHARED_CREDENTIALS_FILE=/dev/null", "GOOGLE_APPLICATION_CREDENTIALS=/dev/null", "PGHOST=none.invalid",
}

// Confine returns a launcher that starts only what the sandbox allows.
func (s *Sandbox) Confine(l launch.Launcher) launch.Launcher { return confined{s, l} }

type confined struct {
	*Sandbox
	next launch.Launcher
}

func (c confined) Inspect(ctx context.Context, ref launch.Ref) (launch.Info, error) {
	if err := CheckRef(ref); err != nil {
		return launch.Info{}, err
	}
	return c.next.Inspect(ctx, ref)
}

func (c confined) Start(ctx context.Context, cmd launch.Command) (launch.Process, error) {
	if err := CheckRef(cmd.Ref); err != nil {
		return nil, err
	}
	for _, m := range cmd.Mounts {
		if _, inside := launch.Within(resolved(c.Dir), resolved(m.Source)); !inside || !ours(cmd.Ref) {
			return nil, refuse("%s cannot be given %s", cmd.Ref, m.Source)
		}
	}
	switch {
	case cmd.Network != "":
		return nil, refuse("a network cannot be chosen through the server")
	case cmd.Loopback && !ours(cmd.Ref):
		return nil, protocol.Configf("the config names localhost, and %s may not join the server's own network", cmd.Ref).
			WithHint("write the service's name, its address or host.docker.internal; " + useTheFile)
	}
	cmd.Bare = true
	if ours(cmd.Ref) {
		cmd.Env = slices.Concat(cmd.Env, noCredentials)
	}
	return c.next.Start(ctx, cmd)
}
