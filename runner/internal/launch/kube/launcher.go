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

	digests sync.Map // of seenDigest, by image
}

type seenDigest struct {
	digest string
	at     time.Time
}

// Inspect implements [launch.Launcher]. It starts no pod, so an image that cannot be had shows only at Start.
func (l *Launcher) Inspect(ctx context.Context, ref launch.Ref) (info launch.Info, err error) {
	if ref.Kind == launch.Builtin {
		info, err = l.Builtins.Inspect(ctx, ref)
	} else if seen, ok := l.digests.Load(Image(l.Settings(), ref)); ok && time.Since(seen.(seenDigest).at) < digestLife {
		info.Digest = seen.(seenDigest).digest
	}
	info.Isolated, info.Remote = true, true
	return info, errors.Join(err, CheckRef(ref))
}

// Start implements [launch.Launcher].
func (l *Launcher) Start(ctx context.Context, cmd launch.Command) (_ launch.Process, err error) {
	if err := errors.Join(ctx.Err(), CheckCommand(cmd)); err != nil {
		return nil, err
	}
	settings := l.Settings()
	m := newManifest(cmd.Ref.Name(), settings, nil)
	m.addConnector(connectorContainer, Connector{Ref: cmd.Ref, Memory: cmd.Memory, Placement: cmd.Placement}, true)
	m.Spec.BackoffLimit, m.Spec.ActiveDeadlineSeconds = new(int32(0)), new(int64(commandDeadline/time.Second))
	m.pod.TerminationGracePeriodSeconds = new(int64(1))
	lasting := context.WithoutCancel(ctx)
	job, err := l.Cluster.create(lasting, m)
	if err != nil {
		return nil, err
	}
	p := &podProcess{ctx: lasting, job: job, hangUp: func() {}}
	defer func() {
		if err != nil {
			p.hangUp()
			_ = job.Delete(lasting, true) // the first error says more
		}
	}()
	pod, err := job.awaitPod(ctx)
	if err != nil {
		return nil, err
	}
	image, program := Image(settings, cmd.Ref), ProgramPath
	if cmd.Ref.Kind == launch.Builtin {
		program = runnerInImage
	}
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == connectorContainer {
			l.digests.Store(image, seenDigest{status.ImageID, time.Now()})
		}
	}
	link, broke, err := l.Cluster.exec(lasting, pod.Name, program, PodCommand, PieceBridge)
	if err != nil {
		return nil, err
	}
	client := agent.NewClient(link, agent.Options{FindEntrypoint: func(ctx context.Context, arch string) ([]string, error) {
		return FindEntrypoint(ctx, image, arch, LocalEntrypoint(ctx, cmd.Ref))
	}})
	p.hangUp = client.Close
	defer context.AfterFunc(ctx, client.Close)()
	if p.Process, err = client.Start(ctx, cmd); err != nil {
		select {
		case why := <-broke:
			return nil, cmp.Or(context.Cause(ctx), why, err)
		default:
			return nil, cmp.Or(context.Cause(ctx), err)
		}
	}
	return p, nil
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
	ctx    context.Context
	hangUp func()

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
	p.hangUp()
	return errors.Join(err, p.job.Delete(p.ctx, false))
}
