// Package profile samples a source's streams and describes the data in them.
// It reads with no state and saves none, so it never moves a cursor.
package profile

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/adapt/airbyte"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/plan"
	"github.com/lighterdata/lighter/runner/internal/secret"
)

// Defaults and limits.
const (
	// Version is the format version of a [Stream] as JSON.
	Version       = 1
	DefaultSample = 10_000
	// DefaultPatience is how long a source may send nothing.
	DefaultPatience = 10 * time.Minute
	// maxFields and maxDepth bound the nested fields that are described.
	maxFields = 2000
	maxDepth  = 8
)

// Options say what to profile.
type Options struct {
	// Streams chooses streams and columns as for a sync. Columns that it leaves out or hashes, wholly or in part, are not profiled.
	Streams plan.Selection
	// Sample is the most records to read of each stream; 0 is [DefaultSample].
	Sample int64
	// NoExamples leaves out every value: examples, minimum and maximum.
	NoExamples bool
	// Masker, if set, hides known secrets in values and errors.
	Masker *secret.Masker

	// observe, if set, gets each record of the sample.
	observe func([]protocol.Field)
}

// A Stream is the profile of one stream. Its figures describe the sample.
type Stream struct {
	Version    int       `json:"version"`
	Name       string    `json:"name"`
	Namespace  string    `json:"namespace"`
	ProfiledAt time.Time `json:"profiled_at"`
	Sampled    int64     `json:"records_sampled"`
	// Whole says that the sample is all of the stream.
	Whole bool `json:"whole"`
	// Estimate is the source's guess at the stream's size.
	Estimate int64    `json:"records_estimated,omitempty"`
	Columns  []Column `json:"columns"`
	// Truncated says that it has more nested fields than are described.
	Truncated bool   `json:"truncated,omitempty"`
	Error     string `json:"error,omitempty"`
}

// ID returns the stream's identity.
func (s *Stream) ID() protocol.StreamID {
	return protocol.StreamID{Name: s.Name, Namespace: s.Namespace}
}

// A Column is the profile of one field.
type Column struct {
	// Path is like "id", "address.city" or "tags[]".
	Path string `json:"path"`
	// Type is the declared one, or else those seen, joined by "|".
	Type string `json:"type"`
	// NullShare counts absent values too. For a nested field it is a share of its parent's values.
	NullShare float64 `json:"null_share"`
	Distinct  int64   `json:"distinct_estimate"`
	// Values are text, cut at 80 characters. Min and Max are absent for mixed types.
	Min      *string  `json:"min,omitempty"`
	Max      *string  `json:"max,omitempty"`
	Examples []string `json:"examples,omitempty"`
	// Secret says that its name suggests a secret, so that no value is shown.
	Secret bool `json:"secret,omitempty"`
}

// Run profiles the source. A stream that cannot be read has its Error set, and does not stop the others.
func Run(ctx context.Context, source *connector.Connector, options Options) ([]Stream, error) {
	options.Sample, options.Masker = cmp.Or(options.Sample, DefaultSample), cmp.Or(options.Masker, &secret.Masker{})
	streams, err := choose(ctx, source, &options.Streams)
	if err != nil {
		return nil, err
	}
	profiles := make([]Stream, 0, len(streams))
	for len(profiles) < len(streams) {
		// Our own sources read one stream after another, so one start serves until a sample is full.
		batch := streams[len(profiles):]
		if !source.Spec.Has(protocol.FeatureStreamStatus) {
			batch = batch[:1]
		}
		done, err := sampleBatch(ctx, source, batch, &options)
		if err != nil {
			return nil, err
		}
		profiles = append(profiles, done...)
	}
	return profiles, nil
}

func choose(ctx context.Context, source *connector.Connector, selection *plan.Selection) ([]*plan.Stream, error) {
	if err := selection.CheckSupport(source.Spec); err != nil {
		return nil, err
	}
	client := source.Client(connector.Options{})
	defer client.Close()
	catalog, err := client.Discover(ctx, selection.Queries())
	if err != nil {
		return nil, err
	}
	if airbyte.MovesLog(source, catalog) {
		return nil, airbyte.CannotPreview(source)
	}
	anywhere := &protocol.Spec{
		DestinationModes: []protocol.DestinationMode{protocol.Overwrite, protocol.Append, protocol.AppendDedup},
		Lighter:          &protocol.SpecExtension{Features: []protocol.Feature{protocol.FeatureOwnership}},
	}
	streams, err := plan.Build(selection, catalog, plan.Ends{Source: source.Spec, Dest: anywhere})
	for _, s := range streams {
		if slices.Contains(s.Source.SupportedSyncModes, protocol.FullRefresh) {
			s.Mode, s.Cursor = plan.Overwrite, nil
		}
	}
	return streams, err
}

// sampleBatch reads the streams in order until one has more than its sample,
// and returns the profiles up to that one: at least one.
func sampleBatch(ctx context.Context, source *connector.Connector, batch []*plan.Stream, options *Options) ([]Stream, error) {
	catalog := &protocol.ConfiguredCatalog{}
	if source.Spec.Lighter != nil {
		catalog.Lighter = &protocol.CatalogOptions{Preview: true}
	}
	for _, s := range batch {
		if s.Mode != batch[0].Mode { // a source may read the modes in another order
			break
		}
		catalog.Streams = append(catalog.Streams, s.ForSource(source.Spec, ""))
	}
	client := source.Client(connector.Options{})
	defer client.Close()
	call, err := client.Read(ctx, catalog, nil)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, call.Stop)()
	idle := time.AfterFunc(DefaultPatience, call.Stop)
	defer idle.Stop()

	r := reading{call: call, options: options, rest: batch[:len(catalog.Streams)], idle: idle}
	r.next()
	for r.current != nil && err == nil {
		err = r.line()
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, io.EOF):
		r.finish(true, call.Wait())
	case errors.Is(err, errSampleFull):
		r.finish(false, nil)
	case err != nil:
		r.finish(false, err)
	}
	return r.done, nil
}

var errSampleFull = errors.New("the sample is full")

// A reading is one start of the source.
type reading struct {
	call    *connector.Call
	options *Options
	idle    *time.Timer
	scanner protocol.Scanner
	current *sampler
	rest    []*plan.Stream
	done    []Stream
}

func (r *reading) next() {
	if r.current = nil; len(r.rest) > 0 {
		r.current, r.rest = newSampler(r.rest[0], r.options), r.rest[1:]
	}
}

func (r *reading) finish(ended bool, err error) {
	p := r.current.profile()
	if p.Whole = ended && err == nil; err != nil {
		p.Error = r.options.Masker.Mask(err.Error())
	}
	r.done = append(r.done, p)
}

func (r *reading) line() error {
	line, err := r.call.Lines.Next()
	if err != nil {
		return err
	}
	s, id := &r.scanner, r.current.stream.ID()
	if s.SplitData = true; s.Scan(line) == nil && s.IsRecord {
		if string(s.Stream) != id.Name || string(s.Namespace) != id.Namespace {
			return nil
		}
		if r.current.records == r.options.Sample {
			return errSampleFull
		}
		r.idle.Reset(DefaultPatience)
		r.current.add(s.Fields)
		if r.options.observe != nil {
			r.options.observe(s.Fields)
		}
		return nil
	}
	m, err := r.call.Handle(line)
	if err != nil || m == nil || m.Trace == nil {
		return err
	}
	if e := m.Trace.Estimate; e != nil && e.Rows != nil && e.Name == id.Name && e.Namespace == id.Namespace {
		r.current.estimate = *e.Rows
	}
	if status := m.Trace.StreamStatus; status != nil && status.Stream.ID() == id {
		r.status(status.Status)
	}
	return nil
}

func (r *reading) status(status protocol.Status) {
	switch {
	case status == protocol.StatusComplete:
		r.finish(true, nil)
	case status == protocol.StatusIncomplete && len(r.call.Failures()) > 0:
		r.finish(false, r.call.Failures()[len(r.call.Failures())-1].Failure)
	case status == protocol.StatusIncomplete:
		r.call.Report(r.current.stream.ID(), &protocol.Failure{Message: "the source marked it incomplete"})
		return
	default:
		return
	}
	r.next()
}
