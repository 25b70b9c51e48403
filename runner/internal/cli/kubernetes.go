package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/runner/internal/cluster"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/launch/kube"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/scheduler"
)

const sweepInterval = 5 * time.Minute

// kubernetes is what the commands that start connectors share under --kubernetes.
type kubernetes struct {
	flags    *pflag.FlagSet
	help     string
	on       bool
	options  kube.Options
	settings launch.PodSettings
	storeURL string

	// cluster is nil without --kubernetes.
	cluster *kube.Cluster
	// file holds the settings of the pipeline file, once that is read.
	file     atomic.Pointer[launch.PodSettings]
	sweeping sync.WaitGroup
	stop     chan struct{}
}

func newKubernetes() *kubernetes {
	k := &kubernetes{flags: pflag.NewFlagSet("kubernetes", pflag.ContinueOnError), stop: make(chan struct{})}
	k.file.Store(&launch.PodSettings{})
	k.flags.StringVar(&k.options.Namespace, "namespace", "", "the `NAMESPACE` (default: the kubeconfig's, or this pod's)")
	k.flags.StringVar(&k.options.Kubeconfig, "kubeconfig", "", "the kubeconfig `FILE` (default: as for kubectl)")
	k.flags.StringVar(&k.options.Context, "kube-context", "", "the kubeconfig's `CONTEXT`")
	k.flags.StringVar(&k.storeURL, "cluster-store", "", "the store's `URL` for pods, if --store does not lead there")
	k.flags.StringVar(&k.settings.RunnerImage, "runner-image", "", "the `IMAGE` of the engine and builtins (default "+kube.DefaultRunnerImage+")")
	k.flags.StringVar(&k.settings.ImagePrefix, "image-prefix", "", "the `PREFIX` that takes the place of "+launch.LocalRegistry)
	k.flags.StringSliceVar(&k.settings.PullSecrets, "pull-secret", nil, "a `SECRET` with registry credentials (repeatable)")
	k.flags.DurationVar(&k.settings.StartTimeout, "start-timeout", 0, "how long a Job may have no running pod (default "+kube.DefaultStartTimeout.String()+")")
	k.flags.StringVar(&k.settings.ServiceAccount, "service-account", "", "the service `ACCOUNT` whose cloud identity connectors get")
	k.flags.StringVar((*string)(&k.settings.UserIDs), "user-ids", "", "whether pods' user ids are `fixed|assigned` by the cluster (default: assigned on OpenShift)")
	k.help = "\nWith --kubernetes:\n" + k.flags.FlagUsages()
	k.flags.VisitAll(func(f *pflag.Flag) { f.Hidden = true })
	k.flags.BoolVar(&k.on, "kubernetes", false, "run connectors in the pods of a cluster")
	return k
}

// offer gives the flags to the commands, and to those below them.
func (k *kubernetes) offer(commands ...*cobra.Command) []*cobra.Command {
	for _, cmd := range commands {
		cmd.PersistentFlags().AddFlagSet(k.flags)
		cmd.SetUsageTemplate(cmd.UsageTemplate() + k.help)
	}
	return commands
}

// open reads the cluster's credentials if cmd is to use them, and begins to sweep.
func (k *kubernetes) open(cmd *cobra.Command) (err error) {
	if cmd.Flags().Lookup("kubernetes") == nil {
		return nil
	}
	if err := fromEnvironment(k.flags); err != nil {
		return protocol.Configf("%v", err)
	}
	if !k.on {
		k.flags.VisitAll(func(f *pflag.Flag) {
			if f.Changed && f.Name != "kubernetes" {
				err = protocol.Configf("--%s is for Kubernetes", f.Name).WithHint("add --kubernetes, or leave it out")
			}
		})
		return err
	}
	if !slices.Contains([]launch.UserIDs{"", launch.FixedUserIDs, launch.AssignedUserIDs}, k.settings.UserIDs) {
		return protocol.Configf("--user-ids cannot be %q", k.settings.UserIDs).WithHint("write fixed or assigned")
	}
	if k.cluster, err = kube.Open(k.options); err == nil {
		k.sweeping.Go(func() { k.sweep(context.WithoutCancel(cmd.Context())) })
	}
	return err
}

func (k *kubernetes) sweep(ctx context.Context) {
	for {
		if err := k.cluster.Sweep(ctx, time.Now()); err != nil {
			zerolog.Ctx(ctx).Debug().Msgf("sweeping: %v", err)
		}
		select {
		case <-k.stop:
			return
		case <-time.After(sweepInterval):
		}
	}
}

func (k *kubernetes) close() {
	close(k.stop)
	k.sweeping.Wait()
}

func (k *kubernetes) launcher(builtins launch.Launcher) launch.Launcher {
	return &kube.Launcher{Cluster: k.cluster, Builtins: builtins, Settings: func() launch.PodSettings { return k.settings.Over(*k.file.Load()) }}
}

// A runFunc runs a connection, on this machine or in the cluster.
type runFunc = func(context.Context, *engine.Engine, *pipeline.Connection, engine.Options) *engine.Result

// runner returns the way to run connections. link is for the notifications that a pod sends.
func (a *app) runner(link func(*engine.Result) string) (runFunc, error) {
	k := a.kubernetes
	if k.cluster == nil {
		return func(ctx context.Context, e *engine.Engine, c *pipeline.Connection, options engine.Options) *engine.Result {
			return e.Run(ctx, c.Connection, options)
		}, nil
	}
	a.masker.Add(configspec.URLPasswords(k.storeURL)...)
	d := &cluster.Dispatcher{Cluster: k.cluster, Settings: k.settings, SecretKey: os.Getenv(secretKeyEnv), Link: link}
	if a.storeURL != "" {
		d.Store = cmp.Or(k.storeURL, a.storeURL)
	}
	return d.Run, cluster.CheckStore(d.Store)
}

// outlivingTheServer leaves a run to go on in the cluster when the server stops, as it does in each rollout.
func outlivingTheServer(run runFunc) runFunc {
	return func(ctx context.Context, e *engine.Engine, c *pipeline.Connection, options engine.Options) *engine.Result {
		if options.Follow != nil {
			return e.Failed(c.Name, cannotFollowOnKubernetes())
		}
		own, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
		defer cancel(nil)
		defer context.AfterFunc(ctx, func() {
			if errors.Is(context.Cause(ctx), scheduler.ErrShutdown) {
				cancel(engine.ErrDisplaced)
			}
			cancel(context.Cause(ctx))
		})()
		return run(own, e, c, options)
	}
}
