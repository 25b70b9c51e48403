package cli

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
	"github.com/lighterdata/lighter/runner/internal/adapt/singer"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/launch/docker"
	"github.com/lighterdata/lighter/runner/internal/launch/process"
	"github.com/lighterdata/lighter/runner/internal/secret"
	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/store/sqlstore"
)

const (
	defaultStateDir = ".lighter"
	secretKeyEnv    = "LIGHTER_SECRET_KEY"
)

// An app is what the commands share: the global flags, and the parts that are
// put together from them on first use.
type app struct {
	builtins map[string]func() *protocol.Spec
	masker   *secret.Masker
	stdout   io.Writer
	console  *console
	// started says that the command line was accepted.
	started bool

	stateDir, storeURL, logLevel string
	indexLocation                string
	json                         bool
	keepJobs                     int
	grace                        time.Duration
	// file is the pipeline file, for commands that take one.
	file       string
	kubernetes *kubernetes
	// input and output are set once a connection is to use standard input or output.
	input, output *os.File
	// inputDevice and outputDevice are the pipes or devices that take their places, or "".
	inputDevice, outputDevice string

	// envSecrets are those values of the envFiles that look secret.
	envFiles, envSecrets []string
	// envNames are the variables that the envFiles have set.
	envNames []string
	// stateDirIsFinal says that the store's folder was named for these env files. Otherwise envDir is chosen for them.
	stateDirIsFinal bool
	choosingDir     sync.Once
	envDir          string

	mu       sync.Mutex
	store    store.Store
	launcher launch.Launcher
}

func (a *app) close() {
	a.kubernetes.close()
	if a.store != nil {
		_ = a.store.Close() // every write was durable when it returned
	}
}

// openStore opens the store, creating it if need be.
func (a *app) openStore(ctx context.Context) (store.Store, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.store == nil {
		opened, err := a.openStoreIn(ctx, a.dir())
		if err != nil {
			return nil, err
		}
		a.store = opened
	}
	return a.store, nil
}

func (a *app) openStoreIn(ctx context.Context, dir string) (store.Store, error) {
	key := os.Getenv(secretKeyEnv)
	a.masker.Add(append(configspec.URLPasswords(a.storeURL), key)...)
	return sqlstore.Open(ctx, sqlstore.Options{Dir: dir, URL: a.storeURL, SecretKey: key})
}

// hasStore reports whether there is a store already.
func (a *app) hasStore() bool {
	return a.storeURL != "" || sqlstore.Exists(a.dir())
}

func (a *app) launchers() launch.Launcher {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.launcher == nil {
		processes := process.New(process.Options{Builtins: a.builtins, Shared: a.shared})
		if a.kubernetes.cluster != nil {
			a.launcher = singer.New(a.kubernetes.launcher(processes), lazyCache{a})
		} else {
			images := docker.New(docker.Options{Builtins: slices.Collect(maps.Keys(a.builtins))})
			a.launcher = singer.New(launch.Mux{launch.Builtin: processes, launch.Exec: processes, launch.Image: images}, lazyCache{a})
		}
	}
	return a.launcher
}

func (a *app) engine(ctx context.Context) (*engine.Engine, error) {
	st, err := a.openStore(ctx)
	if err != nil {
		return nil, err
	}
	return &engine.Engine{
		Launcher: a.launchers(), Store: st, Masker: a.masker, Index: a.index(),
		HashKey: os.Getenv(secretKeyEnv), KeepJobs: max(1, a.keepJobs), Grace: a.grace,
	}, nil
}

// runtime is for commands that only ask a connector something. They create a
// store only if the connector rotates a token.
func (a *app) runtime() *connector.Runtime {
	return &connector.Runtime{Launcher: a.launchers(), Cache: lazyCache{a}, Masker: a.masker, Grace: a.grace}
}

type lazyCache struct{ *app }

func (c lazyCache) existing(ctx context.Context) (store.Store, error) {
	if !c.hasStore() {
		return nil, store.ErrNotFound
	}
	return c.openStore(ctx)
}

func (c lazyCache) Secret(ctx context.Context, key string) ([]byte, error) {
	st, err := c.existing(ctx)
	if err != nil {
		return nil, err
	}
	return st.Secret(ctx, key)
}

func (c lazyCache) SaveSecret(ctx context.Context, key string, value []byte) error {
	st, err := c.openStore(ctx)
	if err != nil {
		return err
	}
	return st.SaveSecret(ctx, key, value)
}

func (c lazyCache) Spec(ctx context.Context, digest string) (*protocol.Spec, error) {
	st, err := c.existing(ctx)
	if err != nil {
		return nil, err
	}
	return st.Spec(ctx, digest)
}

func (c lazyCache) SaveSpec(ctx context.Context, digest string, spec *protocol.Spec) error {
	if st, err := c.existing(ctx); err == nil {
		return st.SaveSpec(ctx, digest, spec)
	}
	return nil
}

func (a *app) printJSON(v any) error {
	enc := json.NewEncoder(a.stdout)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	return enc.Encode(v)
}
