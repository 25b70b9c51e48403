package slack

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/httpx"
	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
)

// messages reads each channel that it can. One that it cannot keeps its
// position. That fails the read if the user named the channel, or if it has been
// read before, since the archive has then stopped growing.
func (a *api) messages(ctx context.Context, r *messageRead) error {
	if err := r.dropExposedDigests(); err != nil {
		return err
	}
	var skipped, lost []string
	for _, c := range r.selected {
		h := newHistory(a, r, c)
		err := h.read(ctx)
		if codeOf(err) == "not_in_channel" && !h.began && a.Join && !c.Archived && !r.req.Options.Preview {
			if err = a.join(ctx, c); err == nil {
				h = newHistory(a, r, c)
				err = h.read(ctx)
			}
		}
		switch name := fmt.Sprintf("%s (%s)", c, codeOf(err)); {
		case err == nil:
			if err := r.finish(c, h.after); err != nil {
				return err
			}
		case !closed(err) || h.began: // a checkpoint now would commit part of a channel
			return fmt.Errorf("channel %s: %w", c, err)
		case len(a.Channels) > 0 || h.before.ReadAt != 0 && !c.Archived:
			lost = append(lost, name)
		default:
			skipped = append(skipped, name)
		}
	}
	const next = "invite the bot (/invite in the channel), set join_channels, or list them under exclude_channels; " + lossOfUnread
	if skipped != nil {
		sdk.Warnf(ctx, "these channels were not read: %s; %s", suggest.List(skipped), next)
	}
	if err := r.out.Checkpoint(r.state); err != nil || lost == nil {
		return err
	}
	return protocol.Configf("these channels cannot be read: %s", suggest.List(lost)).WithHint(next)
}

func (a *api) join(ctx context.Context, c *channel) error {
	_, err := a.client.Do(ctx, httpx.Request{
		Method: http.MethodPost, URL: a.client.URL("conversations.join", nil), Name: "POST conversations.join",
		Header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, Body: []byte(url.Values{"channel": {c.ID}}.Encode()),
	})
	if err == nil {
		sdk.Infof(ctx, "joined %s", c)
	}
	return err
}

// A history is the read of one channel. Slack lists neither edits nor new
// replies, so it looks through old messages for signs of them.
type history struct {
	api           *api
	r             *messageRead
	channel       *channel
	before, after position
	// recent is where the lookback begins, and fresh where the days to refresh do.
	recent, fresh moment
	scans, began  bool
}

func newHistory(a *api, r *messageRead, c *channel) *history {
	h := &history{api: a, r: r, channel: c, before: r.state.Channels[c.ID]}
	h.after = h.before
	h.after.ReadAt = moment(time.Now().UnixMicro())
	h.recent = h.before.Newest - moment(a.LookbackDays)*day
	h.fresh = h.before.ReadAt - moment(a.RefreshDays)*day
	h.scans = h.recent <= 0 || a.RescanDays > 0 && h.after.ReadAt-h.before.ScannedAt >= moment(a.RescanDays)*day
	return h
}

func (h *history) read(ctx context.Context) error {
	oldest := h.api.start
	if !h.scans {
		oldest = max(oldest, h.recent)
	}
	// Both bounds are exclusive. What is posted during the read is left for the next.
	query := url.Values{
		"channel": {h.channel.ID}, "limit": {historyPageSize}, "oldest": {max(0, oldest-1).String()}, "latest": {h.after.ReadAt.String()},
	}
	err := h.api.each(ctx, "conversations.history", "messages", query, func(raw []byte) error {
		h.began = true
		m, err := h.r.load(raw)
		if err != nil {
			return err
		}
		since := h.before.Newest
		if m.ts < h.recent { // only scans have watched over it
			since = h.before.Scanned
		}
		replies, _ := strconv.Atoi(h.r.row.text("reply_count"))
		lastReply := parseMoment(h.r.row.text("latest_reply"))
		answered := replies > 0 && (lastReply > since || lastReply == 0)
		if err := h.offer(m, since, answered); err != nil || !answered && (replies == 0 || lastReply < h.fresh) {
			return err
		}
		return h.readThread(ctx, m.ts, h.r.row.text("ts"), since)
	})
	if h.scans {
		h.after.Scanned, h.after.ScannedAt = h.after.Newest, h.after.ReadAt
	}
	return err
}

// offer sends the loaded message if it has changed since then. An upsert also
// gets those whose counts and reactions may have, which no field dates.
func (h *history) offer(m message, since moment, answered bool) error {
	if m.ts >= h.after.ReadAt {
		return nil
	}
	h.after.Newest = max(h.after.Newest, m.ts)
	if m.changed < h.after.ReadAt {
		h.after.Newest = max(h.after.Newest, m.changed)
	}
	if m.changed > since || h.r.req.Dedup && (answered || m.ts >= h.fresh) {
		return h.r.emit(h.channel, m)
	}
	return nil
}

func (h *history) readThread(ctx context.Context, parent moment, ts string, since moment) error {
	err := h.api.each(ctx, "conversations.replies", "messages", url.Values{"channel": {h.channel.ID}, "ts": {ts}}, func(raw []byte) error {
		m, err := h.r.load(raw)
		if err != nil || m.ts == parent || h.r.row.text("subtype") == "thread_broadcast" { // history has those
			return err
		}
		return h.offer(m, since, false)
	})
	if codeOf(err) == "thread_not_found" { // deleted since it was listed
		return nil
	}
	return err
}
