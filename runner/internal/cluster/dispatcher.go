package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/adapt/singer"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/launch/kube"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// A Dispatcher runs connections in a cluster. It is safe for concurrent use.
type Dispatcher struct {
	Cluster *kube.Cluster
	// Settings win over those of a connection.
	Settings launch.PodSettings
	// Store is the URL at which pods reach the store, and SecretKey its key.
	Store, SecretKey string
	// Link returns the address that a run's notifications lead to.
	Link func(*engine.Result) string
}

// CheckStore refuses a store that no pod could reach.
func CheckStore(storeURL string) error {
	if storeURL == "" {
		return protocol.Configf("--kubernetes needs a store that pods can reach").WithHint("add --store postgres://..., and set LIGHTER_SECRET_KEY")
	}
	if u, err := url.Parse(storeURL); err == nil {
		host := cmp.Or(u.Query().Get("host"), u.Hostname(), "localhost")
		if host == "localhost" || host[0] == '/' || net.ParseIP(host).IsLoopback() {
			return protocol.Configf("the store's URL names this machine, which pods do not reach that way").
				WithHint("give the URL for pods with --cluster-store or LIGHTER_CLUSTER_STORE")
		}
	}
	return nil
}

// Run is [engine.Engine.Run] in the cluster; see [engine.Engine.Dispatch].
func (d *Dispatcher) Run(ctx context.Context, e *engine.Engine, c *pipeline.Connection, options engine.Options) *engine.Result {
	listed := *c
	listed.Connection = e.WithListed(ctx, c.Connection) // the pods have no index
	pods, err := d.newPool(ctx, e, &listed, options)
	if err != nil {
		return e.Failed(c.Name, err)
	}
	if options.DryRun {
		return pods.dryRun(ctx, e, options)
	}
	return e.Dispatch(ctx, c.Connection, options, pods)
}

// A pool is the Job of one run. It implements [engine.Pool].
type pool struct {
	*Dispatcher
	spec jobSpec
	sync kube.Sync
	job  *kube.Job
}

func (d *Dispatcher) newPool(ctx context.Context, e *engine.Engine, c *pipeline.Connection, options engine.Options) (*pool, error) {
	if c.Name == "" {
		return nil, protocol.Configf("a sync on Kubernetes needs a name").WithHint("add --name")
	}
	settings, grace := d.Settings.Over(c.Pods), cmp.Or(e.Grace, connector.DefaultGrace)
	p := &pool{
		Dispatcher: d,
		sync:       kube.Sync{Connection: c.Name, Settings: settings, Restarts: c.Retries, Grace: grace, SpecFiles: map[string][]byte{}},
		spec: jobSpec{
			Connection: c.Connection, Endpoints: map[protocol.Role]endpointSpec{}, Options: specOptions{Options: options}, Confined: c.Confined, Notify: c.Notify,
			Store: d.Store, SecretKey: d.SecretKey, KeepJobs: e.KeepJobs, Grace: grace, StartTimeout: kube.StartTimeout(settings),
		},
	}
	var sourceErr, destErr error
	p.sync.Source, sourceErr = p.addEndpoint(ctx, protocol.RoleSource, &p.spec.Connection.Source)
	p.sync.Dest, destErr = p.addEndpoint(ctx, protocol.RoleDestination, &p.spec.Connection.Dest)
	return p, errors.Join(sourceErr, destErr)
}

// addEndpoint moves into the job spec what an endpoint needs of this machine.
func (p *pool) addEndpoint(ctx context.Context, role protocol.Role, e *connector.Endpoint) (container kube.Connector, err error) {
	if err := e.ResolveExecutable(); err != nil {
		return container, err
	}
	container = kube.Connector{Memory: e.Memory, Placement: e.Placement, Confined: p.spec.Confined}
	if container.Ref, err = singer.Program(e.Ref); err != nil {
		return container, err
	}
	if err := kube.CheckCommand(launch.Command{Ref: container.Ref, Mounts: e.Mounts, Placement: e.Placement}); err != nil {
		return container, err
	}
	packed := endpointSpec{
		Config: e.Config.Pack(), Program: container.Ref,
		Image: kube.Image(p.sync.Settings, container.Ref), Entrypoint: kube.LocalEntrypoint(ctx, container.Ref),
	}
	if e.Ref.IsDescriptor() {
		packed.Descriptor = string(role) + filepath.Ext(e.Ref.Target)
		p.sync.SpecFiles[packed.Descriptor], err = os.ReadFile(e.Ref.Target)
	}
	p.spec.Endpoints[role], e.Config = packed, nil
	return container, err
}

func (p *pool) Start(ctx context.Context, worker engine.RemoteWorker) (err error) {
	p.spec.Worker, p.sync.Job, p.sync.Pods = worker, worker.Job, worker.Count
	p.spec.Link = p.Link(&engine.Result{Connection: p.sync.Connection, JobID: worker.Job})
	if p.sync.SpecFiles[specFile], err = p.spec.encode(); err != nil {
		return err
	}
	if p.job, err = p.Cluster.StartSync(ctx, p.sync); err == nil {
		zerolog.Ctx(ctx).Info().Msgf("running as Job %s in namespace %s", p.job.Name, p.Cluster.Namespace)
	}
	return err
}

func (p *pool) Check(ctx context.Context) error { return p.job.Check(ctx) }

func (p *pool) Dismiss(ctx context.Context, wait bool) error {
	if p.job == nil {
		return nil
	}
	return p.job.Delete(ctx, wait)
}

// dryRun has no job in the store, so its log and result come from what its one pod printed.
func (p *pool) dryRun(ctx context.Context, e *engine.Engine, options engine.Options) *engine.Result {
	const mostLines = 10_000
	lasting := context.WithoutCancel(ctx)
	p.sync.Restarts = 0
	err := p.Start(lasting, engine.RemoteWorker{Count: 1})
	defer func() {
		if err := p.Dismiss(lasting, ctx.Err() != nil); err != nil {
			zerolog.Ctx(ctx).Warn().Msgf("cleaning up: %v", err)
		}
	}()
	for ; err == nil; time.Sleep(100 * time.Millisecond) {
		err = cmp.Or(context.Cause(ctx), p.Check(ctx))
	}
	if errors.Is(err, kube.ErrFinished) {
		text, logErr := p.job.EngineLog(ctx, mostLines)
		for raw := range bytes.Lines(text) {
			var line printed
			if json.Unmarshal(raw, &line) == nil && line.Result != nil {
				return line.Result
			} else if line.LogLine != nil && options.Log != nil {
				options.Log(*line.LogLine)
			}
		}
		err = cmp.Or(logErr, fmt.Errorf("the dry run left no result: %w", err))
	}
	result := e.Failed(p.sync.Connection, err)
	result.DryRun = true
	if ctx.Err() != nil {
		result.Status = store.Cancelled
	}
	return result
}
