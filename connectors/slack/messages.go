package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/connectors/internal/template"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

// A moment is a ts as Unix microseconds, which is exact where a float is not.
type moment int64

const day = moment(24 * time.Hour / time.Microsecond)

// parseMoment returns 0 for what is not a ts.
func parseMoment(ts string) moment {
	whole, fraction, _ := strings.Cut(ts, ".")
	seconds, err := strconv.ParseUint(whole, 10, 36)
	micros, fractionErr := strconv.ParseUint((fraction + "000000")[:6], 10, 32)
	if err != nil || fractionErr != nil {
		return 0
	}
	return moment(seconds*1e6 + micros)
}

func (m moment) unix() int64    { return int64(m / 1e6) }
func (m moment) String() string { return fmt.Sprintf("%d.%06d", m/1e6, m%1e6) }

// MarshalText implements [encoding.TextMarshaler].
func (m moment) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (m *moment) UnmarshalText(text []byte) error {
	if *m = parseMoment(string(text)); *m == 0 && strings.Trim(string(text), "0.") != "" {
		return errors.New(`a ts is written as "1512085950.000216"`)
	}
	return nil
}

const messageStateVersion = 3

// messageState grows with the channels, and not with their messages.
type messageState struct {
	Version  int                 `json:"version"`
	Channels map[string]position `json:"channels"`
	// Digest says how each Export was made.
	Digest seen.Scheme `json:"digest,omitzero"`
}

// A position is how far one channel has been read.
type position struct {
	// Newest is the last post, reply or edit that the API gave, as of ReadAt.
	Newest moment `json:"newest,omitempty"`
	ReadAt moment `json:"read_at,omitempty"`
	// Scanned and ScannedAt are the same for the last look through all of its history.
	Scanned   moment `json:"scanned,omitempty"`
	ScannedAt moment `json:"scanned_at,omitempty"`
	// Export is a digest of the channel's files in the last export.
	Export string `json:"export,omitempty"`

	// The rest came with version 3.

	// Start is start_date as the last read had it.
	Start moment `json:"start,omitempty"`
	// Oldest is the first message from which on the API has been read without a gap.
	Oldest moment `json:"oldest,omitempty"`
	// Watched is the first moment that each run has looked at since the last scan.
	Watched moment `json:"watched,omitempty"`
	// Spans are what else has been sent, the oldest first.
	Spans []span `json:"spans,omitempty"`
}

// A messageRead is one read of the messages stream.
type messageRead struct {
	*source
	req      *sdk.Request
	out      *sdk.Emitter
	state    messageState
	names    map[string]string // of users and channels, by id
	row      *row
	finished int
}

func (s *source) readMessages(ctx context.Context, req *sdk.Request, out *sdk.Emitter) error {
	if err := checkCopies(req); err != nil {
		return err
	}
	r := &messageRead{source: s, req: req, out: out, names: map[string]string{}, row: newRow(messageLayout)}
	if err := req.Resume(&r.state); err != nil {
		return err
	}
	if err := checkVersion(r.state.Version, messageStateVersion); err != nil {
		return err
	}
	r.state.Version = messageStateVersion
	if r.state.Channels == nil {
		r.state.Channels = map[string]position{}
	}
	if len(req.Fill) > 0 {
		for id, p := range r.state.Channels {
			r.state.Channels[id] = position{ReadAt: p.ReadAt, Spans: p.Spans} // so that all is sent again
		}
	}
	for _, c := range s.selected {
		r.names[c.ID] = c.Name
	}
	err := s.users(ctx, func(user []byte) error {
		r.names[textAt(user, "id")] = cmp.Or(textAt(user, "profile.real_name"), textAt(user, "real_name"), textAt(user, "name"))
		return nil
	})
	if codeOf(err) == "missing_scope" {
		sdk.Warnf(ctx, "messages lack their authors' names, since the token has no users:read scope")
	} else if err != nil {
		return err
	}
	return s.messages(ctx, r)
}

func textAt(raw []byte, path string) string { return template.String(template.Get(raw, path)) }

// A message is the one that the read's row holds.
type message struct {
	ts moment
	// changed is when it was posted or last edited.
	changed moment
	// thread is the ts of the message that it replies to, or its own.
	thread moment
	// isStub says that it stands for a deleted one.
	isStub bool
}

func (r *messageRead) load(raw []byte) (message, error) {
	r.row.load(raw)
	ts := parseMoment(r.row.text("ts"))
	if ts == 0 {
		return message{}, protocol.Configf("a message has no ts of the form \"1512085950.000216\"")
	}
	m := message{ts: ts, changed: max(ts, parseMoment(textAt(r.row.get("edited"), "ts"))), thread: ts, isStub: r.row.text("subtype") == "tombstone"}
	if r.row.text("subtype") != "thread_broadcast" { // history has those
		m.thread = cmp.Or(parseMoment(r.row.text("thread_ts")), ts)
	}
	return m, nil
}

// emit sends the loaded message, unless it is the stub that stands for a deleted one.
func (r *messageRead) emit(c *channel, m message) error {
	row := r.row
	if m.ts < r.start || m.isStub {
		return nil
	}
	author := r.names[row.text("user")]
	for _, path := range []string{"username", "user_profile.real_name", "bot_profile.name"} {
		if author == "" {
			author = textAt(row.get("details"), path)
		}
	}
	text := row.text("text")
	if text == "" {
		text = textAt(row.get("attachments"), "0.fallback")
	}
	row.setText("channel_id", c.ID)
	row.setText("channel_name", c.Name)
	row.setText("user_name", author)
	row.setText("posted_at", time.UnixMicro(int64(m.ts)).UTC().Format("2006-01-02T15:04:05.000000Z"))
	row.setText("plain_text", plain(text, r.names))
	return r.out.Raw(row.encode())
}

// finish records that all of a channel has been sent. The state holds every
// channel, so it is saved about a hundred times in a read, however many there are.
func (r *messageRead) finish(c *channel, p position) error {
	r.state.Channels[c.ID] = p
	r.finished++
	if r.finished%(1+len(r.selected)/100) != 0 {
		return nil
	}
	return r.out.Checkpoint(r.state)
}

var (
	markup    = regexp.MustCompile(`<[^<>]+>`)
	unescaper = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
)

// plain returns a message as Slack shows it, with names for mentions.
func plain(text string, names map[string]string) string {
	if !strings.ContainsAny(text, "<&") {
		return text
	}
	return unescaper.Replace(markup.ReplaceAllStringFunc(text, func(m string) string {
		target, label, _ := strings.Cut(m[1:len(m)-1], "|")
		switch {
		case strings.HasPrefix(target, "@"), strings.HasPrefix(target, "#"):
			return target[:1] + cmp.Or(names[target[1:]], label, target[1:])
		case strings.HasPrefix(target, "!"):
			return cmp.Or(label, "@"+target[1:])
		case strings.HasSuffix(target, label):
			return cmp.Or(label, target)
		}
		return label + " (" + target + ")"
	}))
}
