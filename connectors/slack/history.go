package slack

import (
	"cmp"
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
	// oldest is the first message that the read has met, or 0.
	oldest  moment
	recount *recount
}

func newHistory(a *api, r *messageRead, c *channel) *history {
	h := &history{api: a, r: r, channel: c, before: r.state.Channels[c.ID]}
	h.recount = newRecount(h.before.Spans)
	lookback := moment(a.LookbackDays) * day
	// Between scans the lookback stays where it began. Were a message to leave it, the next scan would repeat its edits.
	if h.before.Watched == 0 || a.RescanDays == 0 {
		h.before.Watched = h.before.Newest - lookback
	}
	h.after = h.before
	h.after.ReadAt, h.after.Start = moment(time.Now().UnixMicro()), a.start
	h.recent = h.before.Watched
	h.fresh = h.before.ReadAt - moment(a.RefreshDays)*day
	isDue := a.RescanDays > 0 && h.after.ReadAt-h.before.ScannedAt >= moment(a.RescanDays)*day
	reachesFurther := a.start < h.before.Start || h.before.Newest-lookback < h.recent
	h.scans = isDue || reachesFurther || h.before.Oldest == 0 || h.recent <= 0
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
		h.oldest = min(cmp.Or(h.oldest, m.ts), m.ts)
		since := h.before.sentUpTo(m.ts)
		replies, _ := strconv.Atoi(h.r.row.text("reply_count"))
		lastReply := parseMoment(h.r.row.text("latest_reply"))
		answered := replies > 0 && (lastReply > since || lastReply == 0)
		mayDiffer := answered || h.scans || m.ts >= h.fresh
		if err := h.offer(m, since, mayDiffer); err != nil || !answered && (replies == 0 || lastReply < h.fresh) {
			return err
		}
		return h.readThread(ctx, m.ts, h.r.row.text("ts"), since)
	})
	if h.scans {
		h.endScan()
	}
	h.after.Watched = max(h.after.Watched, 0)
	if err != nil {
		return err
	}
	return h.recount.check(h.r.req, h.channel)
}

func (h *history) endScan() {
	h.after.Scanned, h.after.ScannedAt = h.after.Newest, h.after.ReadAt
	h.after.Watched = h.after.Newest - moment(h.api.LookbackDays)*day
	switch {
	case h.oldest == 0:
	case h.before.Oldest == 0:
		h.after.Oldest = h.oldest
	case h.oldest > h.before.Newest: // Slack may have hidden messages that were never read
		h.after.addSpan(span{From: h.before.Oldest, To: h.before.Newest, AsOf: h.before.Newest, ByThread: true})
		h.after.Oldest = h.oldest
	default:
		h.after.Oldest = min(h.oldest, h.before.Oldest)
	}
}

// offer sends the loaded message if it has changed since then. An upsert also gets
// one that may differ in what no field dates, such as its counts and reactions.
func (h *history) offer(m message, since moment, mayDiffer bool) error {
	if m.ts >= h.after.ReadAt {
		return nil
	}
	h.recount.add(m)
	h.after.Newest = max(h.after.Newest, m.ts)
	if m.changed < h.after.ReadAt {
		h.after.Newest = max(h.after.Newest, m.changed)
	}
	isDue := m.changed > since || mayDiffer
	if !h.r.req.Dedup {
		// The next read will take an edit that was made during this one for a new one.
		comesNextTime := m.changed >= h.after.ReadAt && m.ts <= since
		isDue = m.changed > since && !comesNextTime && !h.recount.leavesOut(m)
	}
	if !isDue {
		return nil
	}
	return h.r.emit(h.channel, m)
}

func (h *history) readThread(ctx context.Context, parent moment, ts string, since moment) error {
	err := h.api.each(ctx, "conversations.replies", "messages", url.Values{"channel": {h.channel.ID}, "ts": {ts}}, func(raw []byte) error {
		m, err := h.r.load(raw)
		if err != nil || m.ts == parent || h.r.row.text("subtype") == "thread_broadcast" { // history has those
			return err
		}
		return h.offer(m, since, true)
	})
	if codeOf(err) == "thread_not_found" { // deleted since it was listed
		return nil
	}
	return err
}
