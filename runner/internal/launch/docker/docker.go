// Package docker starts connector images as containers.
//
// A container has no capabilities, cannot gain privileges, has a memory limit
// and keeps no log. Records pass through FIFOs where the image and the engine
// allow it, and through the engine's attach streams otherwise. Each container
// is labelled with its runner, so that a later one can remove what a crash left.
package docker

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// Options configure a [Launcher].
type Options struct {
	// Host is the engine's address; by default, the one that the docker command uses.
	Host string
	// ForceAttach keeps records off FIFOs, whatever the image.
	ForceAttach bool
	// TempDir is where FIFOs are made; by default, [os.TempDir]. A runner in a
	// container that does not share that folder uses one of its volumes.
	TempDir string
	// Labels are added to every container.
	Labels map[string]string
	// Builtins names the runner's own connectors, which a hint may offer in place of their images.
	Builtins []string
}

// A Launcher is a [launch.Launcher] for [launch.Image].
type Launcher struct {
	opts Options

	mu     sync.Mutex
	daemon *daemon // nil until one has answered
}

// New returns a launcher. It does not contact Docker until it is used.
func New(opts Options) *Launcher { return &Launcher{opts: opts} }

// Inspect implements [launch.Launcher].
func (l *Launcher) Inspect(ctx context.Context, ref launch.Ref) (launch.Info, error) {
	d, err := l.connect(ctx, ref)
	if err != nil {
		return launch.Info{}, err
	}
	img, err := d.image(ctx, ref)
	if err != nil {
		return launch.Info{}, err
	}
	info := launch.Info{Digest: img.id, Singer: img.labels[protocol.LabelSinger], Isolated: true}
	// Without a usable label the caller asks the connector itself.
	var spec protocol.Spec
	if json.Unmarshal([]byte(img.labels[protocol.LabelSpec]), &spec) == nil && !protocol.IsNull(spec.ConnectionSpecification) {
		info.Spec = &spec
	}
	return info, nil
}

// Start implements [launch.Launcher].
func (l *Launcher) Start(ctx context.Context, cmd launch.Command) (launch.Process, error) {
	d, err := l.connect(ctx, cmd.Ref)
	if err != nil {
		return nil, err
	}
	img, err := d.image(ctx, cmd.Ref)
	if err != nil {
		return nil, err
	}
	place, err := d.place()
	if err != nil {
		return nil, err
	}
	req, err := newRequest(ctx, cmd, img, place, l.opts.Labels)
	if err != nil {
		return nil, err
	}
	if req.config.User != "" && !img.ours() {
		if err := d.addImageGroups(ctx, &req, img); err != nil {
			return nil, fmt.Errorf("start %s: %w", cmd.Ref, err)
		}
	}
	p := newProcess(d)
	p.pathOwner = pathOwner(req, img)
	if img.ours() && !l.opts.ForceAttach {
		p.fifos = offerFIFOs(ctx, place, l.opts.TempDir)
	}
	if err := p.start(ctx, req, cmd); err != nil {
		_ = p.Close() // the first error says more
		return nil, fmt.Errorf("start %s: %w", cmd.Ref, err)
	}
	return p, nil
}

// Sweep returns once the containers of dead runners have been removed. A
// launcher does that by itself, in the background, when it is first used.
func (l *Launcher) Sweep(ctx context.Context) error {
	d, err := l.connect(ctx, launch.Ref{})
	if err != nil {
		return err
	}
	<-d.swept
	return d.sweep(ctx, l.opts.TempDir)
}

// connect does not remember a failure, since Docker may be started later.
func (l *Launcher) connect(ctx context.Context, ref launch.Ref) (*daemon, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.daemon != nil {
		if !l.daemon.failed.Load() {
			return l.daemon, nil
		}
	}
	d, err := dial(ctx, l.opts)
	if err == nil {
		l.daemon = d
		return d, nil
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	f := protocol.AsFailure(err)
	if ref.IsHubImage() {
		return nil, f
	}
	if isImageOf(l.opts.Builtins, ref) {
		return nil, f.WithHint("%s; or use builtin:%s, which needs no Docker", f.Hint, ref.Name())
	}
	return nil, f.WithHint("%s; Lighter's own connectors also run without Docker, as builtin:NAME", f.Hint)
}
