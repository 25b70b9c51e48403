package verify

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
)

// digestsAtOnce bounds the digests that are in memory.
const digestsAtOnce = 20

// compareDigests finds the buckets that need not be read.
func (c *Comparison) compareDigests(ctx context.Context) error {
	done := 0
	for some := range slices.Chunk(c.streams, digestsAtOnce) {
		c.begin(fmt.Sprintf("summing up the rows in the servers: %d of %s", done, plural.Count(len(c.streams), "stream")))
		var streams []*Stream
		for _, s := range some {
			streams = append(streams, s.Stream)
		}
		var source []protocol.Digest
		var asking sync.WaitGroup
		asking.Go(func() { source = c.Source.Digests(ctx, streams) })
		dest := c.Dest.Digests(ctx, streams)
		asking.Wait()
		for _, a := range source {
			i := slices.IndexFunc(dest, func(b protocol.Digest) bool { return b.Stream == a.Stream && b.Scheme == a.Scheme })
			if s := c.byID[a.Stream]; i >= 0 && s != nil {
				s.compareBuckets(a.Buckets, dest[i].Buckets)
			}
		}
		done += len(some)
	}
	return nil
}

// compareBuckets counts the rows of the buckets that are equal, and notes the others.
func (s *stream) compareBuckets(source, dest []protocol.Bucket) {
	unequal := map[int]protocol.Bucket{}
	for _, bucket := range source {
		unequal[bucket.ID] = bucket
	}
	for _, bucket := range dest {
		if unequal[bucket.ID] != bucket {
			unequal[bucket.ID] = bucket
			continue
		}
		delete(unequal, bucket.ID)
		s.SourceRows += bucket.Rows
		s.DestRows += bucket.Rows
	}
	s.buckets = slices.AppendSeq([]int{}, maps.Keys(unequal))
}
