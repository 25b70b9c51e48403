// Package engine runs a connection: it checks both ends, decides what to do
// with each stream, moves the records, retries, and keeps the state and history.
//
// A checkpoint is saved only once the destination has confirmed it, so an
// interrupted sync never skips a record. Where the destination holds the
// checkpoints itself, its copy is the authority and no record is repeated either.
//
// The caller decides where connectors run and where state is kept. Start at [Engine.Run].
// To run a job on other machines, [Engine.Dispatch] opens it and [Engine.RunRemote] does the work.
package engine

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"time"
	"unicode/utf8"

	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/hook"
	"github.com/lighterdata/lighter/runner/internal/index"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/secret"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// Defaults of an [Engine] and a [Connection].
const (
	DefaultKeepJobs = 100
	DefaultRetries  = 3
	DefaultBackoff  = time.Second
	// MaxParallelism bounds [Connection.Parallelism].
	MaxParallelism = 64
)

// An Engine runs connections. It is safe for concurrent use.
type Engine struct {
	Launcher launch.Launcher
	Store    store.Store
	Masker   *secret.Masker
	// Index knows more of some images than their specs say. It may be nil.
	Index *index.Index
	// HashKey hashes the columns of a connection that has no key of its own.
	HashKey string
	// KeepJobs is how many finished jobs of each connection are kept.
	KeepJobs int
	// Backoff is the wait before the first retry. It triples while there is no progress.
	Backoff time.Duration
	// Grace is how long a connector has to end after SIGTERM.
	Grace time.Duration
}

// A Connection is a source, a destination, and what to move between them.
type Connection struct {
	// Name keys the state. If it is empty, the two ends' identities name the connection.
	Name    string             `json:"name"`
	Source  connector.Endpoint `json:"source"`
	Dest    connector.Endpoint `json:"dest"`
	Streams plan.Selection     `json:"streams,omitzero"`
	HashKey string             `json:"hash_key,omitempty"`
	// SourceAlias, if set, stands for the source's address, so that several files count as one source.
	SourceAlias string `json:"source_alias,omitempty"`
	// Variant tells apart connections that have the same two ends and no Name.
	Variant string `json:"-"`
	// MayOverlap says that no run of a connection with no Name depends on another, so they need not wait for each other.
	MayOverlap bool `json:"-"`
	// After holds SQL to run inside the destination once a load has succeeded.
	After []string `json:"after,omitempty"`
	// Hooks run after that, on this machine. They are never stored or sent on, so only a file can name one.
	Hooks []hook.Command `json:"-"`
	// StopsOnSchemaChange says that a stream whose columns have changed is not loaded until the user accepts that.
	StopsOnSchemaChange bool `json:"stops_on_schema_change,omitempty"`
	// Layout stands for the names in the destination that variables give. It is empty if they give none.
	Layout string `json:"layout,omitempty"`
	// AwaitsStreams says that a wildcard may be for streams that the source does not have yet.
	AwaitsStreams bool `json:"awaits_streams,omitempty"`
	// Parallelism is the most workers to run at once. With 0 the engine chooses; see [mostDefaultWorkers].
	Parallelism int `json:"parallelism,omitempty"`
	// Retries is how many attempts in a row may fail without progress, after the first.
	Retries int `json:"retries"`
	// IdleTimeout bounds a source's silence, and Timeout the whole job.
	IdleTimeout time.Duration `json:"idle_timeout,omitempty"`
	Timeout     time.Duration `json:"timeout,omitempty"`
	// Problem, if set, is why it cannot be used, such as a variable that is not set.
	Problem error `json:"-"`
}

// Options are those of one run.
type Options struct {
	// Trigger says what started the run, for the history.
	Trigger string
	state.Choices
	// DryRun reads and counts. It writes nothing, moves no state and leaves no history.
	DryRun bool
	// Follow is set for the jobs of a connection that is followed.
	Follow *Follow `json:"-"`

	// Log gets each line of the job's log, masked. Progress gets the figures so
	// far, several times a second. Either may be nil; each is called by one goroutine at a time.
	Log      func(store.LogLine) `json:"-"`
	Progress func(*Result)       `json:"-"`
}

func (o *Options) kind() string {
	switch {
	case o.isIn(Attach):
		return KindFollow
	case o.Backfill != nil:
		return "backfill"
	case o.Repair:
		return "repair"
	case o.Refresh != nil:
		return "refresh"
	}
	return "sync"
}

// Runtime returns what the engine runs connectors with.
func (e *Engine) Runtime() *connector.Runtime {
	return &connector.Runtime{Launcher: e.Launcher, Cache: e.Store, Masker: e.Masker, Grace: e.Grace}
}

var validName = regexp.MustCompile(`^[\p{L}\p{N}][\p{L}\p{N}_.-]*$`)

// CheckName refuses a name that a connection cannot have.
func CheckName(name string) error {
	if !validName.MatchString(name) || utf8.RuneCountInString(name) > 100 {
		return protocol.Configf("%q cannot be a connection's name", name).
			WithHint("use up to 100 letters, digits, dots, dashes and underscores, starting with a letter or digit")
	}
	return nil
}

const definitionVersion = 1

// A definition is the stored form of a [Connection].
type definition struct {
	Version int `json:"version"`
	Connection
}

func (e *Engine) saveDefinition(ctx context.Context, conn Connection) error {
	raw, err := protocol.Marshal(definition{definitionVersion, conn})
	if err != nil {
		return err
	}
	return e.Store.SaveDefinition(ctx, conn.Name, raw)
}

// Saved returns the connection as it last ran.
func (e *Engine) Saved(ctx context.Context, name string) (Connection, error) {
	raw, err := e.Store.Definition(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		names, _ := e.Store.Connections(ctx) // only for the suggestion
		return Connection{}, protocol.CodeNotSyncedYet.Refusef("no connection named %q has run here%s", name, suggest.DidYouMean(name, names)).
			WithHint("see the names with `runner jobs list`, or point to their store with --state-dir or --store")
	} else if err != nil {
		return Connection{}, err
	}
	var d definition
	if err := json.Unmarshal(raw, &d); err != nil || d.Version > definitionVersion {
		return Connection{}, state.NewerFormat("connection " + name)
	}
	return d.Connection, nil
}

func (e *Engine) lock(ctx context.Context, name string) (store.Lock, error) {
	return e.acquire(ctx, name, func() (store.Lock, error) { return e.Store.Lock(ctx, name) })
}

// lockPatience is for the runners of a job that has just ended, which let go of the lock a moment later.
const lockPatience = 3 * time.Second

// acquire takes a connection's lock. It fails at once if a job of the connection is running.
func (e *Engine) acquire(ctx context.Context, name string, take func() (store.Lock, error)) (store.Lock, error) {
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(50 * time.Millisecond) {
		lock, err := take()
		if !errors.Is(err, store.ErrBusy) {
			return lock, err
		}
		if latest, err := e.Store.LatestJobs(ctx, name); err != nil || latest.Running != nil || time.Now().After(deadline) {
			return nil, busy(name, latest.Running)
		}
	}
}
