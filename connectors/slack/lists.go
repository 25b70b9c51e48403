package slack

import (
	"context"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/connectors/internal/template"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// maxListed is the most rows of a list that a state remembers, which makes about 5 MiB.
const maxListed = 500_000

func checkVersion(version, newest int) error {
	if version > newest {
		return protocol.CodeNewerFormat.Refusef("the saved state is of a newer format").WithHint("upgrade the connector")
	}
	return nil
}

type listState struct {
	Version int      `json:"version"`
	Sent    seen.Set `json:"sent"`
	// Digest says how those in Sent were made.
	Digest seen.Scheme `json:"digest,omitzero"`
}

// digesters returns the digester of a saved state, and the one for the next.
func digesters(stream string, saved seen.Scheme, req *sdk.Request) (earlier, next *seen.Digester, err error) {
	if next, err = seen.NewDigester(req); err != nil {
		return nil, nil, err
	}
	earlier, err = next.Earlier(saved, protocol.StreamID{Name: stream}, req)
	return earlier, next, err
}

// changed reads a list that has no cursor: all of it is fetched, and the rows
// that the last run did not have are sent.
func changed(stream string, list func(context.Context, func(row []byte) error) error) func(context.Context, *sdk.Request, *sdk.Emitter) error {
	return func(ctx context.Context, req *sdk.Request, out *sdk.Emitter) error {
		var before listState
		if err := req.Resume(&before); err != nil {
			return err
		}
		if err := checkVersion(before.Version, before.Digest.StateVersion()); err != nil {
			return err
		}
		earlier, next, err := digesters(stream, before.Digest, req)
		if err != nil {
			return err
		}
		if len(req.Fill) > 0 {
			before.Sent = nil
		}
		after := listState{Version: next.StateVersion(), Sent: seen.Set{}, Digest: next.Scheme}
		if err := list(ctx, func(row []byte) error {
			h := next.Sum(row)
			sent := after.Sent.Has(h) || before.Sent.Has(earlier.Sum(row))
			if len(after.Sent) < maxListed {
				after.Sent[h] = struct{}{}
			} else if !req.Dedup {
				return protocol.CodeAppendWouldRepeat.Refusef("it has more than the limit of %d rows, so the next run could not tell them from new ones", maxListed).
					WithHint("sync it with --mode upsert, or select fewer channels")
			}
			if sent {
				return nil
			}
			return out.Raw(row)
		}); err != nil {
			return err
		}
		return out.Checkpoint(after)
	}
}

func (s *source) channelRows(ctx context.Context, f func([]byte) error) error {
	r := newRow(channelLayout)
	return s.channels(ctx, func(c *channel, raw []byte) error {
		if !s.selects(c) {
			return nil
		}
		r.load(raw, "members")
		r.setText("type", c.kind)
		return f(r.encode())
	})
}

func (s *source) memberRows(ctx context.Context, f func([]byte) error) error {
	r := newRow(memberLayout)
	return s.members(ctx, s.selected, func(c *channel, user string) error {
		r.setText("channel_id", c.ID)
		r.setText("member_id", user)
		return f(r.encode())
	})
}

func (s *source) userRows(ctx context.Context, f func([]byte) error) error {
	r := newRow(userLayout)
	return s.users(ctx, func(raw []byte) error {
		r.load(raw)
		return f(r.encode())
	})
}

func (s *source) fileRows(ctx context.Context, f func([]byte) error) error {
	r, ids := newRow(fileLayout), seen.Set{}
	return s.files(ctx, s.selected, func(raw []byte) error {
		r.load(raw)
		id, mode := xxhash.Sum64(r.get("id")), r.text("mode")
		created, err := strconv.ParseInt(r.text("created"), 10, 64)
		isStub := mode == "hidden_by_limit" || mode == "tombstone" || template.String(template.Get(raw, "file_access")) == "access_denied"
		if isStub || r.get("id") == nil || ids.Has(id) || err == nil && created < s.start.unix() {
			return nil
		}
		if len(ids) < maxListed {
			ids[id] = struct{}{}
		}
		return f(r.encode())
	})
}
