// Package registry holds a server's connections: those of the pipeline file, and
// those made through the UI and the API, which live in the store and run in the
// sandbox. It keeps the scheduler up to date with both.
package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec/jsontree"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
	"github.com/lighterdata/lighter/runner/internal/scheduler"
	"github.com/lighterdata/lighter/runner/internal/secret"
	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/web/sandbox"
)

// The kinds of document in the store.
const (
	kindEndpoint     = "endpoint"
	kindConnection   = "connection"
	kindProfile      = "profile"
	kindVerification = "verification"
	kindFile         = "pipeline file"
)

// maxQuestions is the most tests and discoveries that run at once.
const maxQuestions = 8

// Options configure a [Registry].
type Options struct {
	// Engine is copied for each use, with a masker of its own that starts with Secrets.
	Engine  engine.Engine
	Secrets []string
	// HashKey is the store's. A connection that is made here takes it for good, if the Engine has none when it first hashes a column.
	HashKey string
	// Dispatch, if set, runs connections in the place of [engine.Engine.Run], on
	// machines that hold nothing of the server's.
	Dispatch func(context.Context, *engine.Engine, *pipeline.Connection, engine.Options) *engine.Result
	// Loaded, if set, gets the file's content each time that is taken into use.
	Loaded   func(*pipeline.Pipeline)
	Sandbox  *sandbox.Sandbox
	Builtins map[string]func() *protocol.Spec
	// File is the pipeline file, or empty.
	File string
	// Concurrency, if set, overrides the file's.
	Concurrency int
	// Scheduling needs no Store, Run, Verify or KeepJobs.
	Scheduling scheduler.Options
}

// A Registry is safe for concurrent use.
type Registry struct {
	Options
	Store      store.Store
	Scheduler  *scheduler.Scheduler
	questions  chan struct{}
	background background
	latestJobs latestJobsCache
	// saving is held from the last look at the settings until they are changed.
	saving sync.Mutex

	mu   sync.Mutex
	file pipelineFile
	view *View // nil once the file has changed
}

// A View is what there was at one moment. It never changes.
type View struct {
	// Connections and Endpoints are sorted by name.
	Connections []*Connection
	Endpoints   []*Endpoint
	// FileProblem says why the file's latest content is not in use.
	FileProblem *engine.Problem

	revision    int64
	hashKey     string
	connections map[string]*Connection
	endpoints   map[string]*Endpoint
	drafts      map[string]*Draft
}

// A Connection is one that the server runs.
type Connection struct {
	*pipeline.Connection
	// Draft is nil for one from the file.
	Draft *Draft
	// Shadows says that the file's connection has taken the place of one made here.
	Shadows bool
	// Verified is the last comparison of its two ends under these settings, or nil.
	Verified *Verification
}

// Open reads the pipeline file and the store. The file must be free of mistakes, or have been so for an earlier server.
func Open(ctx context.Context, opts Options) (*Registry, error) {
	r := &Registry{Options: opts, Store: opts.Engine.Store, questions: make(chan struct{}, maxQuestions)}
	r.background.turns = make(chan struct{}, maxTasks)
	r.background.stopped, r.background.stop = context.WithCancel(context.Background())
	opts.Scheduling.Store, opts.Scheduling.Run, opts.Scheduling.KeepJobs = r.Store, r.run, opts.Engine.KeepJobs
	opts.Scheduling.Verify = r.verifyOnSchedule
	r.Scheduler = scheduler.New(opts.Scheduling)
	if r.File != "" {
		if err := r.openFile(ctx); err != nil {
			return nil, err
		}
	}
	_, err := r.View(ctx)
	return r, err
}

// Serve schedules, and follows changes to the file and the store, until ctx has
// ended and all that it started has too.
func (r *Registry) Serve(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { r.Scheduler.Serve(ctx) })
	running.Go(func() { _, _ = r.AllLatestJobs(ctx) }) // so that the first page finds them ready
	defer r.background.close()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(500 * time.Millisecond):
		}
		r.watchFile(ctx)
		if _, err := r.View(ctx); err != nil {
			zerolog.Ctx(ctx).Debug().Msgf("cannot read the store: %v", err)
		}
	}
}

// View returns the present connections and endpoints, whichever server saved them.
func (r *Registry) View(ctx context.Context) (*View, error) {
	revision, err := r.Store.Revision(ctx)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.view != nil && r.view.revision >= revision {
		return r.view, nil
	}
	v := &View{revision: revision, hashKey: r.HashKey, FileProblem: r.file.problem, connections: map[string]*Connection{}, endpoints: map[string]*Endpoint{}}
	drafts, err := readAll[storedDraft](ctx, r.Store, kindConnection)
	if err != nil {
		return nil, err
	}
	v.drafts = make(map[string]*Draft, len(drafts))
	for name, d := range drafts {
		v.drafts[name] = d.open()
	}
	stored, err := readAll[storedEndpoint](ctx, r.Store, kindEndpoint)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		e := stored[name].open(r.Sandbox)
		v.endpoints[name], v.Endpoints = e, append(v.Endpoints, e)
	}
	for name, d := range v.drafts {
		v.connections[name] = &Connection{Connection: d.connection(v), Draft: d}
		v.connections[name].Pods = r.file.Pods
	}
	for _, c := range r.file.Connections {
		v.connections[c.Name] = &Connection{Connection: c, Shadows: v.drafts[c.Name] != nil}
	}
	if err := r.addVerifications(ctx, v); err != nil {
		return nil, err
	}
	var scheduled []*pipeline.Connection
	for _, name := range slices.Sorted(maps.Keys(v.connections)) {
		v.Connections, scheduled = append(v.Connections, v.connections[name]), append(scheduled, v.connections[name].Connection)
	}
	r.Scheduler.Set(scheduled, cmp.Or(r.Concurrency, r.file.Concurrency, pipeline.DefaultConcurrency))
	r.view = v
	r.latestJobs.forget()
	return v, nil
}

// changed follows a write, so that the scheduler knows of it at once.
func (r *Registry) changed(ctx context.Context, err error) error {
	if err == nil {
		_, err = r.View(context.WithoutCancel(ctx))
	}
	return err
}

// Connection returns the named one, or [store.ErrNotFound].
func (v *View) Connection(name string) (*Connection, error) {
	return find(v.connections, kindConnection, name)
}

// Endpoint returns the named one, or [store.ErrNotFound]. The file's are not among them.
func (v *View) Endpoint(name string) (*Endpoint, error) { return find(v.endpoints, kindEndpoint, name) }

func find[T any](all map[string]*T, kind, name string) (*T, error) {
	if all[name] == nil {
		return nil, fmt.Errorf("%s %q was %w", kind, name, store.ErrNotFound)
	}
	return all[name], nil
}

// newEngine returns an engine for one piece of work. Its masker learns only that
// work's secrets and goes with it, so a server that runs for months piles up none.
func (r *Registry) newEngine(confined bool) *engine.Engine {
	e := r.Engine
	e.Masker = &secret.Masker{}
	e.Masker.Add(r.Secrets...)
	if confined {
		e.Launcher = r.Sandbox.Confine(e.Launcher)
	}
	return &e
}

// Describe returns an error of the registry's as it is shown.
func (r *Registry) Describe(err error) *engine.Problem {
	return engine.Describe(err, r.newEngine(false).Masker)
}

const documentVersion = 1

type document[T any] struct {
	Version int `json:"version"`
	Body    *T  `json:"body"`
}

func encode[T any](body *T) []byte { return jsontree.Encode(document[T]{documentVersion, body}) }

func decode[T any](raw []byte, kind, name string) (*T, error) {
	var d document[T]
	if err := json.Unmarshal(raw, &d); err != nil || d.Version > documentVersion || d.Body == nil {
		return nil, protocol.Configf("%s %s was saved by a newer Lighter", kind, name).WithHint("upgrade the runner")
	}
	return d.Body, nil
}

func readAll[T any](ctx context.Context, st store.Store, kind string) (map[string]*T, error) {
	bodies, err := st.Documents(ctx, kind)
	if err != nil {
		return nil, err
	}
	all := make(map[string]*T, len(bodies))
	for name, raw := range bodies {
		if all[name], err = decode[T](raw, kind, name); err != nil {
			return nil, err
		}
	}
	return all, nil
}
