package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/launch/agent"
)

const (
	connectorContainer = "connector"
	// commandDeadline ends a pod whose runner has vanished without closing its link.
	commandDeadline = 24 * time.Hour
	// digestLife is how long a tag is taken to name the image that a pod last ran.
	digestLife = 10 * time.Minute
	// runnerInImage is where the runner's image has it.
	runnerInImage = "/usr/local/bin/runner"
)

// A Launcher is a [launch.Launcher] that gives each command a pod of its own, and
// talks to it through the API server's exec stream. Syncs do not use it.
type Launcher struct {
	Cluster *Cluster
	// Settings is asked at each start.
	Settings func() launch.PodSettings
	// Builtins knows the builtins' specs.
	Builtins launch.Launcher

	images sync.Map // of *seenImage, by name
}

// A seenImage is what a pod has shown of an image.
type seenImage struct {
	digest, singer string
	at             time.Time
}

// Inspect implements [launch.Launcher]. It starts a pod only to look into an image that
// may be a tap or target, so any other that cannot be had shows only at Start.
func (l *Launcher) Inspect(ctx context.Context, ref launch.Ref) (info launch.Info, err error) {
	switch ref.Kind {
	case launch.Builtin:
		info, err = l.Builtins.Inspect(ctx, ref)
	case launch.Image:
		info, err = l.inspectImage(ctx, ref)
	default:
		err = CheckRef(ref)
	}
	info.Isolated, info.Remote = true, true
	return info, err
}

func (l *Launcher) inspectImage(ctx context.Context, ref launch.Ref) (launch.Info, error) {
	seen := l.lastSeen(ref)
	isAirbytes := strings.HasPrefix(ref.Name(), "source-") || strings.HasPrefix(ref.Name(), "destination-")
	if seen == nil && isAirbytes {
		return launch.Info{}, nil
	}
	if seen == nil {
		p, err := l.startPod(ctx, launch.Command{Ref: ref})
		if err != nil {
			return launch.Info{}, err
		}
		_ = p.remove(false) // else a sweep takes it
		seen = p.image
	}
	return launch.Info{Digest: seen.digest, Singer: seen.singer}, nil
}

// lastSeen returns nil unless a pod has run the image lately.
func (l *Launcher) lastSeen(ref launch.Ref) *seenImage {
	seen, ok := l.images.Load(Image(l.Settings(), ref))
	if !ok || time.Since(seen.(*seenImage).at) > digestLife {
		return nil
	}
	return seen.(*seenImage)
}

// Start implements [launch.Launcher].
func (l *Launcher) Start(ctx context.Context, cmd launch.Command) (launch.Process, error) {
	p, err := l.startPod(ctx, cmd)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, p.client.Close)()
	p.Process, err = p.client.Start(ctx, cmd)
	if err != nil {
		return nil, p.abandon(ctx, err)
	}
	return p, nil
}

// startPod returns a pod for the command, whose agent has answered and has yet to start it.
func (l *Launcher) startPod(ctx context.Context, cmd launch.Command) (*podProcess, error) {
	if err := errors.Join(ctx.Err(), CheckCommand(cmd)); err != nil {
		return nil, err
	}
	lasting := context.WithoutCancel(ctx)
	settings := l.Cluster.withUserIDs(lasting, l.Settings())
	job, err := l.Cluster.create(lasting, commandManifest(cmd, settings))
	if err != nil {
		return nil, err
	}
	p := &podProcess{ctx: lasting, job: job, image: &seenImage{at: time.Now()}}
	pod, err := job.awaitPod(ctx)
	if err != nil {
		return nil, p.abandon(ctx, err)
	}
	image, program := Image(settings, cmd.Ref), ProgramPath
	if cmd.Ref.Kind == launch.Builtin {
		program = runnerInImage
	}
	link, broke, err := l.Cluster.exec(lasting, pod.Name, program, PodCommand, PieceBridge)
	if err != nil {
		return nil, p.abandon(ctx, err)
	}
	p.broke = broke
	p.client = agent.NewClient(link, agent.Options{FindEntrypoint: func(ctx context.Context, arch string) ([]string, error) {
		return FindEntrypoint(ctx, image, arch, LocalEntrypoint(ctx, cmd.Ref))
	}})
	defer context.AfterFunc(ctx, p.client.Close)()
	p.image.singer, err = p.client.SingerDescriptor()
	if err != nil {
		return nil, p.abandon(ctx, err)
	}
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == connectorContainer {
			p.image.digest = status.ImageID
		}
	}
	l.images.Store(image, p.image)
	return p, nil
}

func commandManifest(cmd launch.Command, settings launch.PodSettings) *manifest {
	m := newManifest(cmd.Ref.Name(), settings, nil)
	m.addConnector(connectorContainer, Connector{Ref: cmd.Ref, Memory: cmd.Memory, Placement: cmd.Placement, Confined: cmd.Bare}, true)
	m.Spec.BackoffLimit, m.Spec.ActiveDeadlineSeconds = new(int32(0)), new(int64(commandDeadline/time.Second))
	m.pod.TerminationGracePeriodSeconds = new(int64(1))
	return m
}

func (j *Job) awaitPod(ctx context.Context) (*corev1.Pod, error) {
	for {
		if err := j.Check(ctx); err != nil {
			return nil, err
		}
		if len(j.pods) > 0 && running(j.pods[0]) {
			return &j.pods[0], nil
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(briskly):
		}
	}
}

// exec returns the stdin and stdout of a command in the pod. Before those end, broke gets the reason, or nil.
func (c *Cluster) exec(ctx context.Context, pod string, command ...string) (link io.ReadWriteCloser, broke <-chan error, err error) {
	req := c.request(http.MethodGet, "pods").Timeout(0).Name(pod).SubResource("exec").
		Param("container", connectorContainer).Param("stdin", "true").Param("stdout", "true").Param("stderr", "true")
	for _, word := range command {
		req.Param("command", word)
	}
	executor, err := remotecommand.NewWebSocketExecutor(c.config, http.MethodGet, req.URL().String())
	if err != nil {
		return nil, nil, err
	}
	ours, theirs := net.Pipe()
	outcome := make(chan error, 1)
	go func() {
		defer theirs.Close()
		var stderr strings.Builder
		err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: theirs, Stdout: theirs, Stderr: &stderr})
		if err != nil {
			err = &protocol.Failure{
				Kind: protocol.ConfigError, Message: strings.TrimSpace(fmt.Sprintf("cannot reach pod %s: %v %s", pod, err, &stderr)),
				Hint: "this needs the right to pods/exec, as in examples/kubernetes/rbac.yaml",
			}
		}
		outcome <- err
	}()
	return ours, outcome, nil
}

// A podProcess takes its pod with it.
type podProcess struct {
	launch.Process
	ctx   context.Context
	image *seenImage
	// client is nil until the pod runs. broke then gets the reason why its link ended, or nil.
	client *agent.Client
	broke  <-chan error

	mu  sync.Mutex
	job *Job
}

// OpenFile implements [launch.FileReader].
func (p *podProcess) OpenFile(name string) (io.ReadCloser, error) {
	return p.Process.(launch.FileReader).OpenFile(name)
}

// OpenPath implements [launch.PathReader].
func (p *podProcess) OpenPath(path string) (io.ReadCloser, error) {
	return p.Process.(launch.PathReader).OpenPath(path)
}

// DiscardPath implements [launch.PathReader].
func (p *podProcess) DiscardPath(path string) { p.Process.(launch.PathReader).DiscardPath(path) }

// Wait asks Kubernetes about a container that has ended as a whole, as it does at its memory limit under cgroup v2.
func (p *podProcess) Wait() (launch.Exit, error) {
	exit, err := p.Process.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	for deadline := time.Now().Add(2 * calmly); err != nil && time.Now().Before(deadline); time.Sleep(briskly) {
		if why := p.job.Check(p.ctx); why != nil {
			return exit, why
		}
	}
	return exit, err
}

func (p *podProcess) Close() error {
	err := p.Process.Close()
	return errors.Join(err, p.remove(false))
}

// remove deletes the pod. With wait, it returns once that has gone.
func (p *podProcess) remove(wait bool) error {
	if p.client != nil {
		p.client.Close()
	}
	return p.job.Delete(p.ctx, wait)
}

// abandon removes a pod whose command could not be started, and returns the best reason for that.
func (p *podProcess) abandon(ctx context.Context, err error) error {
	select {
	case why := <-p.broke:
		err = cmp.Or(why, err)
	default:
	}
	err = cmp.Or(context.Cause(ctx), err)
	_ = p.remove(true) // the first error says more
	return err
}
