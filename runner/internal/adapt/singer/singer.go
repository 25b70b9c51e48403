// Package singer makes Singer taps and targets speak Airbyte's protocol.
//
// A [Launcher] wraps another. What it starts for a singer: REF answers spec,
// check, discover, read and write by running the tap or target through the
// inner launcher, so nothing above it knows of Singer.
//
// A stream is called complete only if the tap spoke of it and exited 0. A state
// is confirmed only by the target's echo, or by its exit 0 after all its input.
package singer

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/lighterdata/lighter/internal/version"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// A Launcher is a [launch.Launcher] that adapts Singer's connectors, and hands
// any other to the launcher that it wraps.
type Launcher struct {
	// Relocate, if set, gives the path at which a descriptor is read here.
	Relocate func(path string) string

	inner    launch.Launcher
	store    Store
	plugins  memory[*plugin]
	catalogs memory[*discovery]
}

// New wraps inner.
func New(inner launch.Launcher, store Store) *Launcher { return &Launcher{inner: inner, store: store} }

// Inspect implements [launch.Launcher]. An image with a descriptor in its label is a tap
// or target however it is named. [launch.Info.Singer] tells the caller to start it as one.
func (l *Launcher) Inspect(ctx context.Context, ref launch.Ref) (launch.Info, error) {
	if !ref.Singer {
		info, err := l.inner.Inspect(ctx, ref)
		if err != nil || info.Singer == "" {
			return info, err
		}
	}
	d, err := describe(ref, l.Relocate)
	if err != nil {
		return launch.Info{}, err
	}
	return l.inspect(ctx, d)
}

func (l *Launcher) inspect(ctx context.Context, d *descriptor) (launch.Info, error) {
	info, err := l.inner.Inspect(ctx, d.program)
	if err != nil {
		return info, err
	}
	d.carried, err = readLabel(info.Singer)
	info.Spec = nil
	if info.Digest != "" { // the spec is made from the image and the descriptor, by this code
		info.Digest = "singer:" + digest(info.Digest, d.name, d.text, version.String())
	}
	return info, err
}

// Start implements [launch.Launcher]. A tap or target that cannot be started is
// reported on the output, as any connector's failure is.
func (l *Launcher) Start(ctx context.Context, cmd launch.Command) (launch.Process, error) {
	if !cmd.Ref.Singer {
		return l.inner.Start(ctx, cmd)
	}
	d, err := describe(cmd.Ref, l.Relocate)
	if err != nil {
		return nil, err
	}
	info, err := l.inspect(ctx, d)
	if err != nil {
		return nil, err
	}
	s := newSession(ctx, l, cmd, d, info.Digest)
	go s.serve()
	return s, nil
}

// answer runs the session's command.
func (s *session) answer() (err error) {
	var command protocol.Command
	if len(s.cmd.Args) > 0 {
		command = protocol.Command(s.cmd.Args[0])
	}
	// A job starts with spec unless the image's digest is known, so an upgraded program is asked anew.
	if s.plugin, _ = s.launcher.plugins.get(s.identity); s.plugin == nil || command == protocol.CommandSpec {
		if s.plugin, err = s.probe(); err != nil {
			return err
		}
		s.launcher.plugins.put(s.identity, s.plugin)
	}
	if command == protocol.CommandSpec {
		return s.send(&protocol.Message{Type: protocol.TypeSpec, Spec: s.plugin.spec()})
	}
	if s.config, err = s.descriptor.configure(s.file("config.json")); err != nil {
		return err
	}
	switch command {
	case protocol.CommandCheck:
		return s.check()
	case protocol.CommandDiscover:
		return s.discover()
	case protocol.CommandRead:
		return s.read()
	case protocol.CommandWrite:
		return s.write()
	}
	return protocol.Configf("a Singer tap or target has no command %q", command)
}

func digest(parts ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}
