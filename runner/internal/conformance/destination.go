package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

func (k *kit) testDestination(ctx context.Context) {
	modes := slices.DeleteFunc([]protocol.DestinationMode{protocol.Append, protocol.AppendDedup, protocol.Overwrite},
		func(mode protocol.DestinationMode) bool { return !plan.Writes(k.connector.Spec, mode) })
	var why string
	if len(modes) == 0 {
		why = "it declares no mode that Lighter writes in"
	} else if k.connector.Spec.Has(protocol.FeatureSendsOnce) && !k.Send {
		why = "it would send made-up records, which cannot be taken back; --send allows that"
	}
	if why != "" {
		for _, c := range k.roleChecks() {
			k.report.note(c, "%s", why)
		}
		return
	}
	zerolog.Ctx(ctx).Info().Msgf("writing made-up records to streams named %s*, and to no others", StreamPrefix)

	for i, mode := range modes {
		s := newScript()
		name := s.stream(string(mode), mode)
		s.rows(name, 1, 2, 3)
		s.state(name)
		s.rows(name, 3, 4)
		s.state(name)
		w := k.write(ctx, checkModes, "make the mode work, or do not declare it", s.complete())
		if w.err != nil && i == 0 {
			return // all that follows uses this mode
		}
	}

	s := newScript()
	a, b := s.stream("first", modes[0]), s.stream("second", modes[0])
	s.rows(a, 1, 2)
	s.rows(b, 1)
	s.state(a)
	s.rows(b, 2, 3)
	s.rows(a, 3)
	s.state(b)
	s.state(a)
	s.state(a)
	s.rows(b, 4)
	s.state(b)
	k.write(ctx, checkEcho, "take the records and states of several streams in any mix", s.complete())

	awkwardScript := newScript().awkward("awkward", modes[0])
	awkward := k.write(ctx, checkAwkward, "quote names, pass values as parameters, allow for null and absent fields, and set no limit on a line below 1 MB",
		awkwardScript)

	s = newScript()
	for _, mode := range modes {
		s.stream("empty_"+string(mode), mode)
	}
	s.state(s.streams[0].Stream.Name)
	k.write(ctx, checkEmpty, "expect a state or a COMPLETE for a stream that has had no record", s.complete())

	k.testEarlyEOF(ctx, modes)
	if k.has(protocol.FeatureRows) && awkward.err == nil {
		k.testTypedWrite(ctx, modes[0], awkward)
	}
	readsBack := k.has(protocol.FeatureReadBack) && awkward.err == nil && k.testReadBack(ctx, awkwardScript)
	if k.has(protocol.FeatureEvolve) {
		for _, mode := range modes {
			k.testEvolution(ctx, mode, readsBack)
		}
	}
	if k.has(protocol.FeatureSplits) {
		k.testStages(ctx, modes)
	}
}

// A writing is how a destination answered a script.
type writing struct {
	outcome
	echoes    []*protocol.State
	completed bool
	// flagged counts the records that it said it had to change.
	flagged int64
}

func (k *kit) play(ctx context.Context, c check, s *script) (w writing) {
	for _, stream := range s.streams {
		k.report.Written = append(k.report.Written, stream.Stream.Name)
	}
	w.outcome = k.run(ctx, protocol.Request{Command: protocol.CommandWrite, Catalog: k.catalog(s.streams...)}, s.input, func(m *protocol.Message) error {
		switch {
		case m.Type == protocol.TypeState && len(w.echoes) > 2*s.sent:
			return errors.New("it printed far more states than it was sent")
		case m.Type == protocol.TypeState:
			w.echoes = append(w.echoes, m.State)
		case m.Trace != nil && m.Trace.StreamStatus != nil:
			w.completed = w.completed || m.Trace.StreamStatus.Status == protocol.StatusComplete
		case m.Trace != nil && m.Trace.Analytics != nil && m.Trace.Analytics.Notice.Kind == protocol.NoticeFlagged:
			w.flagged += m.Trace.Analytics.Notice.Value
		}
		return nil
	})
	k.report.tried(c)
	return w
}

// write plays a script that must succeed.
func (k *kit) write(ctx context.Context, c check, fix string, s *script) writing {
	w := k.play(ctx, c, s)
	if w.err != nil {
		k.report.fail(c, fix, "writing %s in mode %s failed: %v", s.streams[0].Stream.Name, s.streams[0].DestinationMode, w.err)
		return w
	}
	k.testEchoes(s, w.echoes)
	return w
}

func (k *kit) testEchoes(s *script, echoes []*protocol.State) {
	const fix = "print each STATE as it came, once and in order, as soon as the records before it are stored"
	order := map[string][]int{}
	for _, echo := range echoes {
		name, i := s.find(echo)
		if i < 0 {
			k.report.fail(checkEcho, fix+"; keep big numbers exact", "writing %s, it printed a state that it was not sent", s.streams[0].Stream.Name)
			return
		}
		order[name] = append(order[name], i+1)
		want, _ := s.states[name][i].SourceStats.Records()
		got, given := echo.DestinationStats.Records()
		if !given {
			k.report.note(checkCounts, "it echoes states without destinationStats, so the runner cannot tell that every record arrived")
			continue
		}
		if k.report.tried(checkCounts); got != want {
			k.report.fail(checkCounts, "set destinationStats.recordCount to the number of that stream's records since its previous state",
				"state %d of %s counts %s, but covers %d", i+1, name, plural.Count(got, "record"), want)
		}
	}
	for _, c := range s.streams {
		name := c.Stream.Name
		var want []int
		for i := range s.states[name] {
			want = append(want, i+1)
		}
		if !slices.Equal(order[name], want) {
			k.report.fail(checkEcho, fix, "%s was sent the states %v, and echoed %v", name, want, order[name])
		}
	}
}

// find returns the stream and the index of the state that was echoed, or -1.
func (s *script) find(echo *protocol.State) (string, int) {
	if echo.Stream == nil {
		return "", -1
	}
	name := echo.Stream.Descriptor.ID().String()
	blob, _ := decode(echo.Stream.State)
	return name, slices.IndexFunc(s.states[name], func(sent *protocol.State) bool {
		want, _ := decode(sent.Stream.State)
		return digestOf(want) == digestOf(blob)
	})
}

// testEarlyEOF ends the input as a runner that is killed does: in the middle of a line, or between two.
func (k *kit) testEarlyEOF(ctx context.Context, modes []protocol.DestinationMode) {
	try := func(name string, mode protocol.DestinationMode, cut int, what, fix string) {
		s := newScript()
		name = s.stream(name, mode)
		s.rows(name, 1, 2)
		s.state(name)
		s.rows(name, 3)
		s.input = s.input[:len(s.input)-cut]
		var seen string
		switch w := k.play(ctx, checkEarlyEOF, s); {
		case w.timedOut():
			seen, fix = w.err.Error(), "exit when stdin ends"
		case w.completed:
			seen = "called the stream COMPLETE"
		case len(w.echoes) > 1:
			seen = fmt.Sprintf("echoed %d states, having been sent one", len(w.echoes))
		case w.err == nil && (cut > 0 || len(w.echoes) > 0):
			seen = "exited 0 as if all was well"
		default:
			return
		}
		k.report.fail(checkEarlyEOF, fix, "after %s, it %s", what, seen)
	}
	try("cut_off", modes[0], 20, "input that ends inside a record", "fail on a line that is not a whole message, since a record was lost")
	if slices.Contains(modes, protocol.Overwrite) {
		try("unfinished", protocol.Overwrite, 0, "an overwrite whose input ends before the stream's COMPLETE",
			"stage an overwrite, and swap it in and echo its states only on the status COMPLETE; else keep the old data and exit non-zero")
	}
}
