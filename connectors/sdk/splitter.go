package sdk

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/lighterdata/lighter/protocol"
)

// A Splitter is a source that can read a large stream in splits: parts that are read
// alone, by several processes, and that a load which is cut need not read again.
//
// The runner asks for that only when it wants all of a stream, so a request has no State.
// One process makes the plan and keeps it open, while it and others read the splits. The
// load must hold one state of the stream, the plan's. So a split that was read by an earlier
// run, or without the plan's snapshot, is kept only if it has the version that the plan gives it.
type Splitter interface {
	// Size estimates the stream. It returns zero for one that is to be read whole: because it is
	// small, or because the request is incremental and a plan could not say where to resume. It changes nothing.
	Size(ctx context.Context, req *Request) (Size, error)
	// Plan fixes the state that is to be loaded, and divides it into about count splits. Where
	// it can, it uses each of the staged ranges again, exactly as it is. It may return nil to
	// have the stream read whole. Only one plan is open at a time.
	Plan(ctx context.Context, req *Request, count int, staged []json.RawMessage) (*Plan, error)
	// ReadSplit emits the records of one split, and returns their version.
	ReadSplit(ctx context.Context, req *Request, split Split, out *Emitter) (version string, err error)
}

// A StandaloneSplitter is a [Splitter] whose methods work whether or not [Source.Streams] has
// been called, so the SDK does not call that for them. It suits a source that reads its
// data to describe it. Its Size returns zero for a stream that it lacks, or cannot read as asked.
type StandaloneSplitter interface {
	Splitter
	SplitsStandAlone()
}

// SplitOptions is the part of a config that all splitters share.
type SplitOptions struct {
	SplitBytes int64 `json:"split_bytes" hidden:"true" default:"16777216" min:"1" doc:"The least size of a stream that is read in splits."`
}

// A Size is an estimate of the work that a stream is.
type Size struct {
	// Rows is 0 if it is unknown.
	Bytes, Rows int64
	// CostlyVersions is as in [protocol.SplitPlan].
	CostlyVersions bool
}

// A Plan divides one state of a stream.
type Plan struct {
	// Ranges hold each record once, in the order of a whole read. Each is encoded as JSON and
	// stored in the destination, so none may hold a value of a column under [Request.Protection].
	Ranges []any
	// Snapshot, if it is set, lets [Splitter.ReadSplit] read the same state in another process.
	Snapshot string
	// State is the checkpoint of an incremental request, for when all splits are loaded.
	State any
	// Version returns what ReadSplit would for a range of the plan's state. Two reads may have the
	// same version only if they give the same records. The SDK stores only a digest of it.
	Version func(ctx context.Context, splitRange json.RawMessage) (string, error)
	// Close lets go of the state. It may be nil.
	Close func(ctx context.Context)
}

// A Split is one of a plan's ranges.
type Split struct {
	Range json.RawMessage
	// Planned says that this process has the plan open, and must read the plan's state.
	Planned bool
	// Snapshot is the plan's. If it is set, the read must use it or fail. A failure in any
	// process but the planning one costs only time: that one then reads the split itself.
	Snapshot string
}

// The number of splits. With at least minSplits, and splitsPerWorker for each worker, a
// load that is cut loses little, and the workers end close together.
const (
	minSplits       = 12
	splitsPerWorker = 6
	maxSplits       = 1000
	// Between those bounds, a split has from smallSplit to largeSplit bytes.
	smallSplit = 1 << 20
	largeSplit = 256 << 20
)

func splitCount(size Size, workers int) int {
	count := min(int64(workers)*splitsPerWorker, size.Bytes/smallSplit)
	count = max(count, size.Bytes/largeSplit, minSplits)
	return int(min(count, maxSplits))
}

// An openPlan is a plan that a session keeps.
type openPlan struct {
	*Plan
	stream protocol.StreamID
}

var splitterCommands = []protocol.Command{
	protocol.CommandPlanSplits, protocol.CommandReadSplit, protocol.CommandSplitVersion, protocol.CommandEndSplits,
}

func (s *session) handleSplit(ctx context.Context, source Source, splitter Splitter, req *protocol.Request) (reply protocol.Reply, err error) {
	if req.Command == protocol.CommandEndSplits {
		s.closePlan(ctx)
		return reply, nil
	}
	if req.Catalog == nil || len(req.Catalog.Streams) != 1 || req.Split == nil && req.Command != protocol.CommandPlanSplits {
		return reply, fmt.Errorf("%s needs a catalog of one stream, and a split of its plan", req.Command)
	}
	configured := &req.Catalog.Streams[0]
	id := configured.Stream.ID()
	offered, err := s.splittableStreams(ctx, source, id)
	if err != nil {
		return reply, err
	}
	ctx = context.WithValue(ctx, streamKey{}, id)
	run := &readRun{out: s.out, catalog: req.Catalog}
	read := run.prepare(ctx, source, offered, configured)
	read.Request.Columns = protocol.Columns(read.schema)
	isCustom := configured.Lighter != nil && configured.Lighter.SQL != ""
	switch {
	case req.Command == protocol.CommandPlanSplits && (read.err != nil || isCustom): // a whole read says what is wrong
		reply.Plan = &protocol.SplitPlan{}
	case req.Command == protocol.CommandPlanSplits:
		reply.Plan, err = s.planSplits(ctx, splitter, read.Request, req)
	case read.err != nil:
		err = read.err
	case req.Command == protocol.CommandReadSplit:
		reply.Split, err = s.readSplit(ctx, splitter, read, req)
	default:
		reply.Split, err = s.splitVersion(ctx, read.Request, *req.Split)
	}
	if err != nil {
		return protocol.Reply{}, &streamError{id, err}
	}
	return reply, nil
}

// splittableStreams takes the catalog's word for the stream of a [StandaloneSplitter].
func (s *session) splittableStreams(ctx context.Context, source Source, id protocol.StreamID) (map[protocol.StreamID]Stream, error) {
	if _, ok := source.(StandaloneSplitter); ok {
		return map[protocol.StreamID]Stream{id: {Name: id.Name, Namespace: id.Namespace, Incremental: true}}, nil
	}
	return s.offeredStreams(ctx, source)
}

func (s *session) closePlan(ctx context.Context) {
	if s.plan != nil && s.plan.Close != nil {
		s.plan.Close(ctx)
	}
	s.plan = nil
}

func (s *session) hasPlan(stream protocol.StreamID) bool {
	return s.plan != nil && s.plan.stream == stream
}

func (s *session) planSplits(ctx context.Context, splitter Splitter, read *Request, req *protocol.Request) (*protocol.SplitPlan, error) {
	s.closePlan(ctx)
	size, err := splitter.Size(ctx, read)
	if err != nil || size.Bytes == 0 {
		return &protocol.SplitPlan{}, err
	}
	count := splitCount(size, req.Workers)
	reply := &protocol.SplitPlan{Bytes: size.Bytes, Rows: size.Rows, CostlyVersions: size.CostlyVersions}
	if read.Options.Preview {
		reply.Splits = make([]protocol.Split, count)
		return reply, nil
	}
	var staged []json.RawMessage
	for _, split := range req.Splits {
		staged = append(staged, split.Range)
	}
	plan, err := splitter.Plan(ctx, read, count, staged)
	if err != nil || plan == nil {
		return &protocol.SplitPlan{}, err
	}
	s.plan = &openPlan{Plan: plan, stream: read.stream}
	return reply, plan.describe(reply, read.Incremental)
}

// describe puts the plan into a reply.
func (p *Plan) describe(reply *protocol.SplitPlan, incremental bool) (err error) {
	if len(p.Ranges) == 0 || p.Version == nil || incremental && p.State == nil {
		return errors.New("a plan needs ranges and a Version, and for an incremental read a State")
	}
	reply.Snapshot = p.Snapshot
	reply.Splits = make([]protocol.Split, len(p.Ranges))
	for i, splitRange := range p.Ranges {
		reply.Splits[i].Range, err = protocol.Marshal(splitRange)
		if err != nil {
			return err
		}
	}
	if incremental {
		reply.State, err = protocol.Marshal(p.State)
	}
	return err
}

func (s *session) readSplit(ctx context.Context, splitter Splitter, read streamRead, req *protocol.Request) (*protocol.Split, error) {
	split := *req.Split
	read.Out.checkpoints = noCheckpoints
	version, err := splitter.ReadSplit(ctx, read.Request, Split{Range: split.Range, Planned: s.hasPlan(read.ID), Snapshot: req.Snapshot}, read.Out)
	if ctx.Err() != nil { // a read that returns nil on cancellation has still not reached its end
		return nil, fmt.Errorf("stopped: %w", ctx.Err())
	}
	split.Version = versionDigest(read.Request, version)
	split.Rows = read.Out.uncounted
	return &split, err
}

func (s *session) splitVersion(ctx context.Context, read *Request, split protocol.Split) (*protocol.Split, error) {
	if !s.hasPlan(read.stream) {
		return nil, errors.New("this session has no plan of the stream")
	}
	version, err := s.plan.Version(ctx, split.Range)
	split.Version = versionDigest(read, version)
	return &split, err
}

// versionDigest is keyed if a column is hashed, since a version may be a checksum of its values.
// Otherwise it is not, so that a runner with another key can resume the load.
func versionDigest(read *Request, version string) string {
	var key []byte
	if len(read.Protection.Hashed) > 0 {
		key = read.Protection.Key
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(version))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}
