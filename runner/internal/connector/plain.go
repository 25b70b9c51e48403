package connector

import (
	"context"
	"encoding/json"
	"io"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// Plain starts a command as Airbyte would, in a process of its own and with
// files, even if the connector offers sessions. A request with no config gets
// the connector's.
func (c *Client) Plain(ctx context.Context, req protocol.Request) (_ *Call, err error) {
	c.Close()
	if req.Config == nil && req.Command != protocol.CommandSpec {
		if req.Config, err = c.CurrentConfig(ctx); err != nil {
			return nil, err
		}
	}
	if err := c.launch(ctx, req, false); err != nil {
		return nil, err
	}
	return c.call, nil
}

// CurrentConfig returns the config that a command would get now, with the connector's own updates.
func (c *Connector) CurrentConfig(ctx context.Context) (json.RawMessage, error) {
	return c.settings.current(ctx)
}

type tapped struct {
	launch.Process
	stderr io.Reader
}

func (t tapped) Stderr() io.Reader { return t.stderr }

// ExitCode returns the connector's exit code, once [Call.Wait] has returned.
func (c *Call) ExitCode() int { return c.exit.Code }
