package slack

import (
	"context"
	"fmt"

	"github.com/lighterdata/lighter/connectors/internal/seen"
)

// channelDigests returns, by id, a digest of what the export has for each selected channel.
func (e *export) channelDigests(ctx context.Context, r *messageRead, d *seen.Digester) (map[string]string, error) {
	// A file's own digest covers all of its text. With no key to hide that, the messages must be read.
	byMessage := d.Columns != nil && d.KeyID == ""
	sums := map[string]uint64{}
	_, err := e.days(ctx, r.selected, func(c *channel, file entry) error {
		if !byMessage {
			sums[c.ID] += file.digest
			return nil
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
	digests, err := e.channelDigests(ctx, r, next)
	if err != nil || r.state.Digest.Equal(next.Scheme) {
		return digests, err
	}
	earlierDigests, err := e.channelDigests(ctx, r, earlier)
	if err != nil {
		return nil, err
	}
	r.state.setDigests(next.Scheme, func(id, saved string) string {
		if saved != "" && saved == earlierDigests[id] {
			return digests[id]
		}
		return ""
	})
	return digests, nil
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
