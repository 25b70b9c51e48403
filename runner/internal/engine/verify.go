package engine

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/adapt/airbyte"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/state"
	"github.com/lighterdata/lighter/runner/internal/verify"
)

// Verify compares a connection's source with its destination, for the streams of [state.Choices.Only]
// or for all. It writes nothing, moves no state and leaves no history, so it can run beside a load.
func (e *Engine) Verify(ctx context.Context, conn Connection, options Options) *Verification {
	options.DryRun = true
	options.Choices = state.Choices{Only: orAll(options.Only), Adopt: []string{state.All}, AcceptSchema: []string{state.All}} // whoever wrote a table, it can be compared
	j, ctx := e.newJob(ctx, conn, options)
	defer j.cancel(nil)
	var streams []StreamVerification
	_, err := j.monitored(ctx, func(ctx context.Context) error {
		defer j.pauseFollower(ctx)()
		p, err := j.preflightToCompare(ctx, options.Choices)
		if err != nil {
			return err
		}
		defer p.close()
		err = j.compareLoads(ctx, p, wholeRows, func(_ *state.Load, s StreamVerification) { streams = append(streams, s) })
		return errors.Join(err, p.unavailable)
	})
	return j.verification(streams, err)
}

func orAll(patterns []string) []string {
	if len(patterns) == 0 {
		return []string{state.All}
	}
	return patterns
}

// preflightToCompare is [job.preflight] for a pair whose ends can both be read.
func (j *job) preflightToCompare(ctx context.Context, choices state.Choices) (*preflight, error) {
	if err := j.load(ctx); err != nil {
		return nil, err
	}
	if !j.dest.Spec.Has(protocol.FeatureReadBack) {
		return nil, protocol.CodeCannotVerify.Refusef("this connection cannot be verified: %s does not declare that it can give its rows back", j.dest).
			WithHint("Lighter's SQL and file destinations can. If a source can read this one, compare the two with `runner verify SOURCE DEST`")
	}
	p, err := j.preflight(ctx, choices)
	if err != nil {
		return nil, err
	}
	if p.request.MovesLog {
		p.close()
		return nil, airbyte.CannotPreview(j.source)
	}
	return p, nil
}

// An extent is how much of a stream is compared.
type extent int

const (
	wholeRows extent = iota
	keysOnly
)

// compareLoads compares the streams of a preflight, and calls each with how one came out.
func (j *job) compareLoads(ctx context.Context, p *preflight, extent extent, each func(*state.Load, StreamVerification)) error {
	options := *j.newWorker(p, 0, nil, nil, nil).sourceOptions()
	source, pending := j.newComparedEnd(p.source, options), j.newComparedEnd(p.source, options)
	pending.states = p.Position.States()
	dest := j.newComparedEnd(p.dest, protocol.CatalogOptions{Connection: j.owner})
	var loads []*state.Load
	var streams []*verify.Stream
	for _, load := range p.Loads {
		stream, err := j.comparisonOf(load, p.request.Found[load.Dest], extent)
		if err != nil {
			each(load, newStreamVerification(load.ID(), "", verify.Result{Err: err}))
			continue
		}
		loads, streams = append(loads, load), append(streams, stream)
		source.add(load.Stream, j.fullRead(load.Stream))
		if dependsOnOrder(load.Stream) {
			source.inOrder[load.Dest] = load.Stream.ForSource(j.source.Spec, j.hashKey())
		}
		pending.add(load.Stream, load.ForSource(j.source.Spec, j.hashKey()))
		dest.add(readBack(load.Stream))
	}
	return j.compare(ctx, streams, source, dest, verify.Options{Pending: pending, Mend: p.request.Repair}, func(results []verify.Result) {
		for i, load := range loads {
			s := newStreamVerification(load.ID(), describeComparison(streams[i]), results[i])
			s.NeedsRun = load.Mode.Incremental() && !streams[i].Incremental
			s.KeepsExtra = streams[i].Rule == verify.EachVersionOnce
			each(load, s)
		}
	})
}

var rulesByMode = map[plan.Mode]verify.Rule{
	plan.Overwrite:   verify.SameRows,
	plan.Upsert:      verify.LastOfEachKey,
	plan.History:     verify.LastOfEachKey,
	plan.FullHistory: verify.LastOfEachKey,
	plan.Append:      verify.EachVersionOnce,
	plan.FullAppend:  verify.AtLeastOnce,
}

// comparisonOf says how a stream is compared, in the destination's names. found may be nil.
func (j *job) comparisonOf(load *state.Load, found *protocol.Inspection, extent extent) (*verify.Stream, error) {
	isThirdParty := !j.source.Capabilities().Literal
	if isThirdParty && load.FollowsLog() { // a tap's preview reads the whole table, which would make every row look newer
		return nil, protocol.CodeCannotVerify.Refusef("stream %s cannot be verified: %s cannot say what its change log holds without moving that log", load.ID(), j.source).
			WithHint("leave the stream out with --stream, or compare the two databases with `runner verify SOURCE DEST`")
	}
	s := &verify.Stream{
		ID:          load.Dest,
		Key:         load.LoadedKey(),
		Rule:        rulesByMode[load.Mode],
		Incremental: load.Read == state.Resume && !load.New,
	}
	if load.Record.HasCopies {
		s.Rule = verify.AtLeastOnce
	}
	nextRunDeletes := load.DetectDeletes && load.Mend == ""
	onlyAdds := extent == keysOnly && load.DetectAdmitted
	isArchive := load.Mode.ByKey() && !load.DetectDeletes && j.source.Spec.Has(protocol.FeatureForgets)
	s.IgnoresExtra = nextRunDeletes || onlyAdds || isArchive
	written := load.Stream.ForDestination()
	mayResend := isThirdParty || load.Source.SourceDefinedCursor // our SQL sources send only what has been written
	if mayResend && len(written.CursorField) == 1 {
		s.Cursor = written.CursorField[0]
	}
	for _, column := range load.Record.Former {
		s.Former = append(s.Former, column.As)
	}
	s.Former = append(s.Former, load.Unfillable...) // or a repair would append each earlier row again
	timed := timedColumns(load.Stream)
	s.Former = append(s.Former, timed...)
	switch {
	case load.Mode == plan.Append && load.FollowsLog(): // a change may leave out the values that stayed
		s.Rule, extent = verify.AtLeastOnce, keysOnly
	case load.Mend == state.MendByAppend: // a wrong row cannot be corrected, so the right one is just missing
		s.Key, extent = nil, wholeRows
	case load.Mode == plan.Append && extent == keysOnly: // a key has as many rows as versions
		s.Rule = verify.AtLeastOnce
	}
	if extent == keysOnly {
		s.Scope = verify.KeysOnly
	}
	if s.Key == nil && (extent == keysOnly || load.Mode.ByKey()) {
		return nil, protocol.CodeCannotVerify.Refusef("stream %s cannot be verified: it has no key of top-level columns to find its rows by", load.ID()).
			WithHint("name one with key:, or leave the stream out with --stream")
	}
	// A log fills its own columns anew in each read. In a table that another pipeline wrote, they are data.
	mayHaveLog := isThirdParty || load.Source.GlobalState
	for _, column := range protocol.Columns(written.Stream.JSONSchema) {
		isOfLog := mayHaveLog && strings.HasPrefix(column.Name, protocol.FieldCDCPrefix)
		isLater := slices.Contains(load.Unfillable, column.Name)
		isCompared := extent == wholeRows && !isOfLog && !isLater && !slices.Contains(timed, column.Name) || slices.Contains(s.Key, column.Name)
		if !isCompared {
			continue
		}
		if found != nil && slices.Contains(found.TextFields, column.Name) {
			column.Type = protocol.Type{Kind: protocol.KindString}
		}
		isHashed := slices.ContainsFunc(load.Columns, func(c plan.Column) bool { return c.As == column.Name && c.Hash })
		s.Columns = append(s.Columns, verify.Column{Column: column, Protected: isHashed})
	}
	return s, nil
}

// timedColumns names the destination's columns that rightly keep the value which the clock gave them when their row was read.
func timedColumns(stream *plan.Stream) (names []string) {
	timed := stream.Source.Clock.Columns()
	if stream.Mode.ByKey() || stream.Mode == plan.Overwrite { // a run renews the computed ones
		timed = stream.Source.Clock.Stamps
	}
	for _, c := range stream.Columns {
		if slices.Contains(timed, c.Name) {
			names = append(names, c.As)
		}
	}
	return names
}

// dependsOnOrder reports whether the source may have several rows of one key, of which an upsert keeps the last.
func dependsOnOrder(stream *plan.Stream) bool {
	hasOwnKey := slices.EqualFunc(stream.Key, stream.Source.SourceDefinedKey, slices.Equal)
	return stream.Mode.ByKey() && !stream.FollowsLog() && !hasOwnKey
}

// ComparedByKey is the usual [StreamVerification.Compared].
const ComparedByKey = "rows by key"

func describeComparison(s *verify.Stream) string {
	rows := ComparedByKey
	switch {
	case s.Scope == verify.KeysOnly:
		rows = "keys"
	case len(s.Key) == 0 && s.Rule == verify.SameRows:
		rows = "whole rows, since it has no key. A changed row is both missing and extra"
	case len(s.Key) == 0:
		rows = "whole rows, since it has no key"
	}
	switch s.Rule {
	case verify.EachVersionOnce:
		return rows + ". Each must be among the appended rows, and is extra if it is repeated. Earlier versions are not compared"
	case verify.AtLeastOnce:
		return rows + ". Each must be among the appended rows, and the others are not compared"
	default:
		return rows
	}
}

// fullRead returns the stream as the source is to read it, to give what a fresh load would.
func (j *job) fullRead(stream *plan.Stream) protocol.ConfiguredStream {
	c := stream.ForSource(j.source.Spec, j.hashKey())
	offersFull := slices.Contains(stream.Source.SupportedSyncModes, protocol.FullRefresh)
	// Where one of ours keeps a cursor of its own, that also decides which records are ready to be loaded.
	hasOwnCursor := j.source.Spec.Lighter != nil && stream.Source.SourceDefinedCursor && !stream.Source.GlobalState
	if stream.Mode.Incremental() && offersFull && !hasOwnCursor {
		c.SyncMode, c.DestinationMode = plan.FullAppend.Protocol()
	}
	return c
}

// readBack returns the stream as the destination is to give it back.
func readBack(stream *plan.Stream) (*plan.Stream, protocol.ConfiguredStream) {
	c := stream.ForDestination()
	c.SyncMode = protocol.FullRefresh
	if c.DestinationMode == protocol.Overwrite {
		c.DestinationMode = protocol.Append
	}
	c.Lighter = &protocol.StreamOptions{ChosenNamespace: stream.ChosenNamespace, Versions: stream.Mode.KeepsVersions()}
	return &plan.Stream{Source: c.Stream, Dest: stream.Dest, Mode: plan.FullAppend}, c
}
