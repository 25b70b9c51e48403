package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/adapt/airbyte"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// minHashKey is the shortest key that columns are hashed with.
const minHashKey = 16

// A preflight is what an attempt learns and decides before it moves any data.
type preflight struct {
	// source and dest have been checked, and may have a session open.
	source, dest *connector.Client
	request      *state.Request
	*state.Decision
	// allLoads also has the loads that other processes own.
	allLoads map[protocol.StreamID]*state.Load
	// sharesState says that the incremental streams have, or will have, one state between them.
	sharesState bool
	// stages are those that the destination has, by its names for their streams.
	stages map[protocol.StreamID]protocol.Stage
	// unavailable says why some of the streams that the user asked for are not among the loads.
	unavailable error
}

func (p *preflight) close() { closeAll(p.source, p.dest) }

func closeAll(clients ...*connector.Client) {
	var closing sync.WaitGroup
	for _, c := range clients {
		closing.Go(c.Close)
	}
	closing.Wait()
}

// load fetches both specs and checks all that can be checked without a system, unless it has done so.
func (j *job) load(ctx context.Context) error {
	if j.source != nil {
		return nil
	}
	if err := cmp.Or(j.conn.Problem, j.options.Check()); err != nil {
		return err
	}
	var source, dest *connector.Connector
	var sourceErr, destErr error
	var loading sync.WaitGroup
	loading.Go(func() { source, sourceErr = j.Runtime().Load(ctx, protocol.RoleSource, j.conn.Source) })
	dest, destErr = j.Runtime().Load(ctx, protocol.RoleDestination, j.conn.Dest)
	loading.Wait()
	if err := errors.Join(sourceErr, destErr); err != nil {
		return err
	}
	for _, warning := range slices.Concat(source.Warnings, dest.Warnings) {
		j.warn("%s", warning)
	}
	switch {
	case len(j.conn.After) > 0 && !dest.Spec.Has(protocol.FeatureExec):
		return protocol.Configf("%s does not declare that it can run SQL", dest).WithHint(`remove "after", or load into a SQL destination`)
	case j.options.Backfill != nil && !source.Spec.Has(protocol.FeatureRange):
		return protocol.CodeCannotBackfill.Refusef("%s does not declare that it can read a range", source).
			WithHint("reload the whole stream with `runner refresh %s --stream STREAM --keep-history`", j.conn.Name)
	}
	if err := j.conn.Streams.CheckSupport(source.Spec); err != nil {
		return err
	}
	j.source, j.dest = source, dest
	j.conn.Source, j.conn.Dest = source.Endpoint, dest.Endpoint
	return nil
}

// preflight checks source and destination, and has the rules decide what to do
// with each stream. The caller must close it unless there is an error.
func (j *job) preflight(ctx context.Context, choices state.Choices) (*preflight, error) {
	if err := j.load(ctx); err != nil {
		return nil, err
	}
	p := &preflight{source: j.client(j.source), dest: j.client(j.dest)}
	p.request = &state.Request{
		Choices:             choices,
		Job:                 j.token,
		Settings:            state.SettingsDigest(j.conn.Streams),
		HashKey:             j.hashKey(),
		Now:                 time.Now(),
		Source:              state.End{Spec: j.source.Spec},
		Dest:                state.End{Spec: j.dest.Spec},
		HonoursGenerations:  airbyte.HonoursGenerations(j.dest),
		StopsOnSchemaChange: j.conn.StopsOnSchemaChange,
		Loaded:              j.loaded,
		GivenUp:             map[protocol.StreamID]bool{},
	}
	for id := range j.givenUp {
		p.request.GivenUp[id] = true
	}
	steps := []func(context.Context, *preflight) error{
		j.identifyBoth, j.readState, j.checkUnproven, j.planStreams, j.checkHasLog, j.loadFilterKey, j.takeAssignment, j.inspect, j.decide,
		j.detachIfOvertaken, j.checkBeforeRemoving, j.listStages,
	}
	for _, step := range steps {
		if err := step(ctx, p); err != nil {
			p.close()
			return nil, err
		}
	}
	return p, nil
}

// identifyBoth identifies source and destination side by side, and names the connection if it has no name.
func (j *job) identifyBoth(ctx context.Context, p *preflight) error {
	r := p.request
	checks, checkCtx := errgroup.WithContext(ctx)
	checks.Go(func() (err error) {
		r.Source.Identity, err = identify(checkCtx, p.source)
		r.Source.Predecessors = p.source.Predecessors
		return err
	})
	checks.Go(func() (err error) {
		r.Dest.Identity, err = identify(checkCtx, p.dest)
		return err
	})
	if err := checks.Wait(); err != nil {
		return err
	}
	if j.conn.SourceAlias != "" {
		r.Source.Identity = state.Identity{Identity: protocol.Identity{Address: j.conn.SourceAlias}}
		r.IsLastFile = true
	}
	if j.conn.Name == "" {
		if err := j.claimDerivedName(ctx, r); err != nil {
			j.conn.Name = ""
			return err
		}
	}
	r.Name = j.conn.Name
	return nil
}

// mostOverlapping is how many runs of a connection that [Connection.MayOverlap] can go on at once.
const mostOverlapping = 256

// claimDerivedName names the connection by its ends. One that may overlap takes the first such name that is not running.
func (j *job) claimDerivedName(ctx context.Context, r *state.Request) error {
	variant := j.conn.Variant
	for n := 1; ; n++ {
		j.conn.Name = deriveName(j.source, j.dest, r.Source.Identity, r.Dest.Identity, variant)
		err := j.claim(ctx)
		if !j.conn.MayOverlap || !errors.Is(err, store.ErrBusy) || n == mostOverlapping {
			return err
		}
		variant = j.conn.Variant + "#" + strconv.Itoa(n)
	}
}

func (j *job) readState(ctx context.Context, p *preflight) (err error) {
	p.request.State, err = readState(ctx, j.Store, j.conn, p.dest)
	if err == nil {
		j.owner = cmp.Or(p.request.State.Owner, j.conn.Name)
	}
	return err
}

func (j *job) planStreams(ctx context.Context, p *preflight) error {
	r := p.request
	catalog, err := p.source.Discover(ctx, j.conn.Streams.Queries(), statesToDiscoverWith(r)...)
	if err != nil {
		return err
	}
	r.MovesLog = airbyte.MovesLog(j.source, catalog)
	gone := r.State.AbsentFrom(catalog.IDs())
	ends := plan.Ends{
		Source:        j.source.Spec,
		Dest:          j.dest.Spec,
		Gone:          gone,
		HasRun:        r.State.HasRunWith(r.Settings),
		DestMayMerge:  airbyte.MayMergeStreams(j.dest),
		AwaitsStreams: j.conn.AwaitsStreams,
		Known:         r.Known(),
	}
	r.Plan, err = plan.BuildEach(&j.conn.Streams, catalog, ends)
	if err != nil {
		return err
	}
	if err := airbyte.CheckKnownFaults(j.dest, len(r.Plan.Streams)); err != nil {
		return err
	}
	j.planned = plan.IDs(r.Plan.Streams)
	j.foundNothing = !slices.ContainsFunc(j.planned, r.Includes)
	for _, warning := range r.Plan.Warnings {
		j.warn("%s", warning)
	}
	p.unavailable = j.reportGone(among(r.Streams, among(r.Only, gone)))
	return j.checkHashKey(r.Plan.Streams)
}

// among returns the streams that match one of the patterns, or all if there are none.
func among(patterns []string, ids []protocol.StreamID) []protocol.StreamID {
	return slices.DeleteFunc(slices.Clone(ids), func(id protocol.StreamID) bool {
		return !slices.ContainsFunc(orAll(patterns), func(text string) bool { return plan.ParsePattern(text).Match(id) })
	})
}

// statesToDiscoverWith returns the states that this source wrote, unless the job is to start afresh.
func statesToDiscoverWith(r *state.Request) []*protocol.State {
	if r.Refresh != nil {
		return nil
	}
	streams := r.State.Streams()
	maps.DeleteFunc(streams, func(_ protocol.StreamID, s state.Stream) bool { return !r.Source.Continues(s.Record.From) })
	return state.Current(streams).States()
}

const goneFromSource = "the source no longer offers it: it was dropped, or reading it is denied"

// reportGone keeps a stream from going stale unnoticed. Some sources hide a
// table whose reading is denied, so it must not stop the other streams.
func (j *job) reportGone(gone []protocol.StreamID) error {
	named, implied := j.conn.Streams.Wanted(gone)
	for _, id := range implied {
		j.tally.note(&j.tally.base.GoneStreams, id.String())
		j.warn("stream %s: %s. Its data stays; if that is as meant, leave the stream out", id, goneFromSource)
	}
	var failures []error
	for _, id := range named {
		failure := j.source.Fail(protocol.CodeStreamGone.Refusef(goneFromSource).WithHint("restore it or the right to read it, or leave the stream out; its data stays"))
		failure.Stream = id
		failures = append(failures, failure)
	}
	return errors.Join(failures...)
}

func (j *job) hashKey() string { return cmp.Or(j.conn.HashKey, j.HashKey) }

func (j *job) checkHashKey(streams []*plan.Stream) error {
	for _, s := range streams {
		if s.Hashes() && len(j.hashKey()) < minHashKey {
			return protocol.CodeHashKeyMissing.Refusef("stream %s has hashed columns, but there is no lasting key of at least %d characters to hash them with", s.ID(), minHashKey).
				WithHint("set LIGHTER_SECRET_KEY, or hash_key for the connection, to a long random string, and keep it: another key gives other hashes")
		}
	}
	return nil
}

func (j *job) decide(_ context.Context, p *preflight) (err error) {
	p.Decision, err = state.Decide(p.request)
	if err != nil {
		return err
	}
	p.allLoads = map[protocol.StreamID]*state.Load{}
	for _, load := range p.Loads {
		p.allLoads[load.ID()] = load
	}
	p.sharesState = !j.separable(p.Position) || slices.ContainsFunc(p.Loads, (*state.Load).SharesState)
	p.Loads = slices.DeleteFunc(p.Loads, func(l *state.Load) bool { return !j.owns(l.ID()) || j.skips(l) })
	p.Stopped = slices.DeleteFunc(p.Stopped, func(q *state.Question) bool { return !j.owns(q.Stream) })
	if len(p.Stopped) > 0 {
		p.unavailable = errors.Join(p.unavailable, stoppedStreams{p.Stopped})
	}
	j.releaseWarnings(p.Loads)
	for _, warning := range p.Warnings {
		j.warn("%s", warning)
	}
	return nil
}

// stoppedStreams are questions that kept only their own streams from loading.
// They fail the run, and are no refusal of it.
type stoppedStreams struct{ state.Questions }
