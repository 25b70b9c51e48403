package singer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// A discovery is a catalog that a tap has printed.
type discovery struct {
	*catalog
	// fresh says that a check made it, and that no discover has used it yet.
	fresh atomic.Bool
}

func (s *session) discoveryKey() string {
	return digest(s.identity, []byte(s.config.raw()), s.cmd.Network, fmt.Sprint(s.cmd.Mounts))
}

// runDiscovery asks the tap for its catalog, and remembers it.
func (s *session) runDiscovery() (*discovery, error) {
	var document object
	if s.plugin.can(canDiscover) {
		var out []byte
		err := s.run(launch.Command{Args: []string{"--discover"}}, func(p launch.Process) (err error) {
			if out, err = io.ReadAll(io.LimitReader(p.Stdout(), protocol.MaxLineSize+1)); len(out) > protocol.MaxLineSize {
				return protocol.Configf("its catalog is over the limit of %d MiB", protocol.MaxLineSize>>20).WithHint("narrow what the tap lists, in its config")
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		document = findDocument(quoteNonFinite(nil, out), "streams")
	}
	if document == nil && s.descriptor.Streams == nil {
		return nil, protocol.Configf("it gives no catalog for --discover").
			WithHint("if it is a tap with no discovery, list its streams in a descriptor file; if it is a target, say `kind: target` there")
	}
	c, err := newCatalog(document, s.descriptor)
	if err != nil {
		return nil, err
	}
	d := &discovery{catalog: c}
	s.launcher.catalogs.put(s.discoveryKey(), d)
	return d, nil
}

// check runs a tap's discovery, or a target with no input. Singer has nothing better.
func (s *session) check() (err error) {
	if cmp.Or(s.cmd.Role, s.plugin.role) == protocol.RoleDestination {
		err = s.run(launch.Command{}, func(p launch.Process) error {
			_, err := io.Copy(io.Discard, p.Stdout())
			return err
		})
	} else {
		var d *discovery
		if d, err = s.runDiscovery(); err == nil {
			d.fresh.Store(true)
		}
	}
	status := &protocol.ConnectionStatus{Status: protocol.CheckSucceeded}
	if failed, ok := errors.AsType[*exitError](err); ok && failed.Code <= 128 && s.ctx.Err() == nil {
		status = &protocol.ConnectionStatus{Status: protocol.CheckFailed, Message: cmp.Or(failed.reason, fmt.Sprintf("it exited with code %d", failed.Code))}
	} else if err != nil {
		return err
	}
	return s.send(&protocol.Message{Type: protocol.TypeConnectionStatus, ConnectionStatus: status})
}

func (s *session) discover() (err error) {
	d, ok := s.launcher.catalogs.get(s.discoveryKey())
	if !ok || !d.fresh.Swap(false) {
		if d, err = s.runDiscovery(); err != nil {
			return err
		}
	}
	return s.send(&protocol.Message{Type: protocol.TypeCatalog, Catalog: d.discovered(s.plugin.can(takesState))})
}
