package slack

import (
	"cmp"
	"context"
	"fmt"

	"github.com/lighterdata/lighter/connectors/internal/seen"
)

// channelDigests returns, by id, a digest of what the export has for each selected channel.
func (e *export) channelDigests(ctx context.Context, r *messageRead, d *seen.Digester, digestOf func(entry) (uint64, error)) (map[string]string, error) {
	// A file's own digest covers all of its text. With no key to hide that, the messages must be read.
	byMessage := d.Columns != nil && d.KeyID == ""
	sums := map[string]uint64{}
	_, err := e.days(ctx, r.selected, func(c *channel, file entry) error {
		if !byMessage {
			e.tellAlive(ctx)
			digest, err := digestOf(file)
			sums[c.ID] += digest
			return cmp.Or(err, ctx.Err())
		}
		return e.each(ctx, file, func(raw []byte) error {
			r.row.load(raw)
			sums[c.ID] += d.Sum(r.row.encode())
			return nil
		})
	})
	digests := map[string]string{}
	for id, sum := range sums {
		digests[id] = fmt.Sprintf("%016x", d.Seal(sum))
	}
	return digests, err
}

// updateDigests returns the channels' digests, and brings those in the state to the same scheme.
func (e *export) updateDigests(ctx context.Context, r *messageRead) (map[string]string, error) {
	earlier, next, err := digesters("messages", r.state.Digest, r.req)
	if err != nil {
		return nil, err
	}
	digestOf := entry.listedDigest
	_, isFolder := e.tree.(folderTree)
	if isFolder { // new content may have the size and the time of the old
		digestOf = entry.contentDigest
	}
	digests, err := e.channelDigests(ctx, r, next, digestOf)
	if err != nil {
		return nil, err
	}
	earlierDigests := digests
	if !r.state.Digest.Equal(next.Scheme) {
		earlierDigests, err = e.channelDigests(ctx, r, earlier, digestOf)
		if err != nil {
			return nil, err
		}
	}
	byTime := earlierDigests
	if isFolder && r.state.hasOtherExport(earlierDigests) { // release 0.1.0 knew a folder's files by their sizes and times
		byTime, err = e.channelDigests(ctx, r, earlier, entry.listedDigest)
		if err != nil {
			return nil, err
		}
	}
	r.state.setDigests(next.Scheme, func(id, saved string) string {
		if saved != "" && (saved == earlierDigests[id] || saved == byTime[id]) {
			return digests[id]
		}
		return ""
	})
	return digests, nil
}

// hasOtherExport reports whether a channel was read from an export with another digest.
func (s *messageState) hasOtherExport(digests map[string]string) bool {
	for id, p := range s.Channels {
		if p.Export != "" && p.Export != digests[id] {
			return true
		}
	}
	return false
}

// dropExposedDigests is for a read of the API, which has no export to make new digests from.
func (r *messageRead) dropExposedDigests() error {
	next, err := seen.NewDigester(r.req)
	if err == nil && !next.Accepts(r.state.Digest) {
		r.state.setDigests(seen.Scheme{}, func(string, string) string { return "" })
	}
	return err
}

// setDigests replaces each channel's digest with one of another scheme.
func (s *messageState) setDigests(scheme seen.Scheme, convert func(id, saved string) string) {
	s.Digest = scheme
	for id, p := range s.Channels {
		p.Export = convert(id, p.Export)
		s.Channels[id] = p
	}
}
