// Package verify compares the rows of a source with those of a destination.
//
// It reads both ends, and keeps each row's key and a hash of its canonical form on disk,
// sorted by a hash of the key. So neither a collation nor the size of a table matters. Where
// both ends can sum up their rows in buckets, only the buckets that differ are read.
//
// A key that differs is a suspect. It is cleared if the next run would bring it, or if it no
// longer differs when both ends are read again. Start at [New].
package verify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/verify/internal/disksort"
	"github.com/lighterdata/lighter/runner/internal/verify/internal/scratch"
)

// An End is a source or a destination.
type End interface {
	// Digests returns those that it can make of the streams.
	Digests(ctx context.Context, streams []*Stream) []protocol.Digest
	Reader
}

// A Reader sends records.
type Reader interface {
	// Read writes the records of the streams to out, as JSON lines and frames. It returns the
	// error of each stream that it could not read to its end.
	Read(ctx context.Context, reads []Read, out io.Writer) map[protocol.StreamID]error
}

// A Read asks for one stream.
type Read struct {
	*Stream
	// Buckets, unless it is nil, limits the read to those of the stream's digest.
	Buckets []int
	// WholeRows asks for every column, even if only the keys are compared.
	WholeRows bool
}

// Options say what a comparison is between, and what it is for.
type Options struct {
	Source, Dest End
	// Pending reads what the next run would bring of the streams that are incremental.
	Pending Reader
	// Pause is the wait before suspects are read again, in which a replica may catch up.
	Pause time.Duration
	// Mend asks for the records that would make the copy right.
	Mend bool
	// sortMemory is for tests.
	sortMemory int
}

// A Comparison compares some streams once.
type Comparison struct {
	Options
	streams []*stream
	byID    map[protocol.StreamID]*stream

	mu      sync.Mutex // guards entries, which both ends add to
	entries disksort.Sorter
	// suspects are the keys to read again.
	suspects keySet
	// records holds the source's rows of those keys. mendRows and mendDeletes hold what is to be sent.
	records, mendRows, mendDeletes scratch.File

	step     atomic.Value // a string
	rowsRead [2]atomic.Int64
}

// A stream is a [Stream] while it is compared.
type stream struct {
	*Stream
	Result
	index int
	// buckets is nil if the ends have no digests. Otherwise it has those that differ.
	buckets []int
	// suspected counts the differences that have not been cleared yet.
	suspected Counts
	// highestResent is the highest cursor of a row that the next run would send although the destination has it.
	highestResent float64
	// truncated says that the next run would first delete every row.
	truncated bool
	// unchanged has the places of the columns that some pending record leaves out.
	unchanged []int
	// samples has some of the suspects, by their keys.
	samples map[string]*sample
}

// New returns a comparison that has read nothing yet. The caller must Close it.
func New(streams []*Stream, options Options) *Comparison {
	c := &Comparison{Options: options, byID: map[protocol.StreamID]*stream{}}
	c.entries.RunSize = options.sortMemory
	c.step.Store("starting to compare")
	for i, s := range streams {
		c.streams = append(c.streams, &stream{Stream: s, index: i, highestResent: math.Inf(-1), samples: map[string]*sample{}})
		c.byID[s.ID] = c.streams[i]
	}
	return c
}

// Close frees the temporary files.
func (c *Comparison) Close() {
	c.entries.Close()
	c.records.Close()
	c.mendRows.Close()
	c.mendDeletes.Close()
}

// Progress says what the comparison is doing. It may be called at any time.
func (c *Comparison) Progress() string {
	step := c.step.Load().(string)
	source, dest := c.rowsRead[atSource].Load(), c.rowsRead[atDest].Load()
	if source+dest == 0 {
		return step
	}
	return fmt.Sprintf("%s: %s of the source, %s of the destination", step, plural.Count(source, "row"), humanize.Comma(dest))
}

func (c *Comparison) begin(step string) {
	c.step.Store(step)
	c.rowsRead[atSource].Store(0)
	c.rowsRead[atDest].Store(0)
}

// Run returns a result for each stream, in their order.
func (c *Comparison) Run(ctx context.Context) ([]Result, error) {
	steps := []func(context.Context) error{c.compareDigests, c.compareRows, c.clearPending, c.readSuspectsAgain, c.conclude}
	for _, step := range steps {
		if err := errors.Join(step(ctx), context.Cause(ctx)); err != nil {
			return nil, err
		}
	}
	results := make([]Result, len(c.streams))
	for i, s := range c.streams {
		results[i] = s.Result
	}
	return results, nil
}

// where returns the streams that have not failed, and meet a condition.
func (c *Comparison) where(condition func(*stream) bool) []*stream {
	return slices.DeleteFunc(slices.Clone(c.streams), func(s *stream) bool { return s.Err != nil || !condition(s) })
}

func (s *stream) hasSuspects() bool { return s.suspected.Total() > 0 }

// compareRows reads what the digests have not shown to be equal, and counts the suspects.
func (c *Comparison) compareRows(ctx context.Context) error {
	c.begin("reading")
	streams := c.where(func(s *stream) bool { return s.buckets == nil || len(s.buckets) > 0 })
	if err := c.readBoth(ctx, streams, firstSource, firstDest); err != nil {
		return err
	}
	c.begin("comparing")
	return c.eachKey(ctx, nil, func(s *stream, k *key) error {
		first := &k.rounds[firstRound]
		s.SourceRows += s.sourceRows(first)
		s.DestRows += first.dest.rows
		s.suspected.Add(s.differences(first))
		s.Newer = s.suspected.Total() // until they are shown to be wrong
		return nil
	})
}

// clearPending clears the suspects that the next run would mend, and notes the others.
func (c *Comparison) clearPending(ctx context.Context) error {
	if err := c.readPending(ctx); err != nil {
		return err
	}
	streams := c.where((*stream).hasSuspects)
	if len(streams) == 0 {
		return nil
	}
	for _, s := range streams {
		s.suspected = Counts{}
	}
	c.begin("comparing")
	return c.eachKey(ctx, nil, func(s *stream, k *key) error {
		if suspected := s.unexplained(k); suspected.Total() > 0 {
			s.suspected.Add(suspected)
			s.addSample(k, suspected)
			c.suspects.add(k.prefix)
		}
		return nil
	})
}

func (c *Comparison) readPending(ctx context.Context) error {
	streams := c.where(func(s *stream) bool { return s.hasSuspects() && s.Incremental })
	if len(streams) == 0 {
		return nil
	}
	c.begin("reading what the next run would bring")
	failures, err := c.read(ctx, c.Pending, streams, pending)
	if err != nil {
		return err
	}
	c.fail(failures)
	return c.eachKey(ctx, nil, func(s *stream, k *key) error {
		if k.resent && k.cursor > s.highestResent {
			s.highestResent = k.cursor
		}
		return nil
	})
}

func (c *Comparison) readSuspectsAgain(ctx context.Context) error {
	streams := c.where((*stream).hasSuspects)
	if len(streams) == 0 {
		return nil
	}
	c.begin("checking the differences again")
	select {
	case <-ctx.Done():
		return nil
	case <-time.After(c.Pause):
	}
	return c.readBoth(ctx, streams, secondSource, secondDest)
}

// conclude counts the suspects that were not cleared.
func (c *Comparison) conclude(ctx context.Context) error {
	if len(c.where((*stream).hasSuspects)) == 0 {
		return nil
	}
	c.begin("comparing")
	mender := &mender{Comparison: c}
	err := c.eachKey(ctx, mender.addVersion, func(s *stream, k *key) error {
		wrong := s.wrong(k)
		if wrong.Total() == 0 {
			return nil
		}
		s.Add(wrong)
		s.Newer -= wrong.Total()
		s.RepeatsKeys = s.RepeatsKeys || k.rounds[secondRound].source.rows > 1
		s.addExample(k, wrong)
		return mender.addKey(s, k)
	})
	if err != nil {
		return err
	}
	return mender.finish()
}

func (c *Comparison) fail(failures map[protocol.StreamID]error) {
	for id, err := range failures {
		if s := c.byID[id]; s.Err == nil {
			s.Err = err
		}
	}
}
