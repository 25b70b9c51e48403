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
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/launch/kube"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/singer"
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
	crew, err := d.newCrew(ctx, e, c, options)
	if err != nil {
		return e.Failed(c.Name, err)
	}
	if options.DryRun {
		return crew.dryRun(ctx, e, options)
	}
	return e.Dispatch(ctx, c.Connection, options, crew)
}

// A crew is the Job of one run. It implements [engine.Pool].
type crew struct {
	*Dispatcher
	order order
	sync  kube.Sync
	job   *kube.Job
}

func (d *Dispatcher) newCrew(ctx context.Context, e *engine.Engine, c *pipeline.Connection, options engine.Options) (*crew, error) {
	if c.Name == "" {
		return nil, protocol.Configf("a sync on Kubernetes needs a name").WithHint("add --name")
	}
	settings, grace := d.Settings.Over(c.Pods), cmp.Or(e.Grace, connector.DefaultGrace)
	cr := &crew{
		Dispatcher: d,
		sync:       kube.Sync{Connection: c.Name, Settings: settings, Restarts: c.Retries, Grace: grace, Order: map[string][]byte{}},
		order: order{
			Connection: c.Connection, Ends: map[protocol.Role]end{}, Options: orderOptions{Options: options}, Confined: c.Confined, Notify: c.Notify,
			Store: d.Store, SecretKey: d.SecretKey, KeepJobs: e.KeepJobs, Grace: grace, StartTimeout: kube.StartTimeout(settings),
		},
	}
	var sourceErr, destErr error
	cr.sync.Source, sourceErr = cr.addEnd(ctx, protocol.RoleSource, &cr.order.Connection.Source)
	cr.sync.Dest, destErr = cr.addEnd(ctx, protocol.RoleDestination, &cr.order.Connection.Dest)
	return cr, errors.Join(sourceErr, destErr)
}

// addEnd moves into the order what an endpoint needs of this machine.
func (c *crew) addEnd(ctx context.Context, role protocol.Role, e *connector.Endpoint) (container kube.Connector, err error) {
	if err := e.ResolveExecutable(); err != nil {
		return container, err
	}
	container = kube.Connector{Memory: e.Memory, Placement: e.Placement}
	if container.Ref, err = singer.Program(e.Ref); err != nil {
		return container, err
	}
	if err := kube.CheckCommand(launch.Command{Ref: container.Ref, Mounts: e.Mounts, Placement: e.Placement}); err != nil {
		return container, err
	}
	packed := end{Config: e.Config.Pack(), Image: kube.Image(c.sync.Settings, container.Ref), Entrypoint: kube.LocalEntrypoint(ctx, container.Ref)}
	if e.Ref.IsDescriptor() {
		packed.Descriptor = string(role) + filepath.Ext(e.Ref.Target)
		c.sync.Order[packed.Descriptor], err = os.ReadFile(e.Ref.Target)
	}
	c.order.Ends[role], e.Config = packed, nil
	return container, err
}

func (c *crew) Start(ctx context.Context, part engine.RemoteWorker) (err error) {
	c.order.Part, c.sync.Job, c.sync.Pods = part, part.Job, part.Count
	c.order.Link = c.Link(&engine.Result{Connection: c.sync.Connection, JobID: part.Job})
	if c.sync.Order[orderFile], err = c.order.encode(); err != nil {
		return err
	}
	if c.job, err = c.Cluster.StartSync(ctx, c.sync); err == nil {
		zerolog.Ctx(ctx).Info().Msgf("running as Job %s in namespace %s", c.job.Name, c.Cluster.Namespace)
	}
	return err
}

func (c *crew) Check(ctx context.Context) error { return c.job.Check(ctx) }

func (c *crew) Dismiss(ctx context.Context, wait bool) error {
	if c.job == nil {
		return nil
	}
	return c.job.Delete(ctx, wait)
}

// dryRun has no job in the store, so its log and result come from what its one pod printed.
func (c *crew) dryRun(ctx context.Context, e *engine.Engine, options engine.Options) *engine.Result {
	const mostLines = 10_000
	lasting := context.WithoutCancel(ctx)
	c.sync.Restarts = 0
	err := c.Start(lasting, engine.RemoteWorker{Count: 1})
	defer func() {
		if err := c.Dismiss(lasting, ctx.Err() != nil); err != nil {
			zerolog.Ctx(ctx).Warn().Msgf("cleaning up: %v", err)
		}
	}()
	for ; err == nil; time.Sleep(100 * time.Millisecond) {
		err = cmp.Or(context.Cause(ctx), c.Check(ctx))
	}
	if errors.Is(err, kube.ErrFinished) {
		text, logErr := c.job.EngineLog(ctx, mostLines)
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
	result := e.Failed(c.sync.Connection, err)
	result.DryRun = true
	if ctx.Err() != nil {
		result.Status = store.Cancelled
	}
	return result
}
