// Package slack is source-slack, which reads a workspace from Slack's API or
// from an export of it, into the same streams.
//
// It is made for archives. Every stream is incremental and keyed, so no
// automatic mode replaces what was loaded, and nothing is sent that would
// delete a row or put Slack's stub for a hidden one in its place.
package slack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/httpx"
	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
)

// Source is source-slack.
var Source = sdk.NewSource(sdk.Info{
	Name:        "source-slack",
	Title:       "Slack",
	Description: "Channels, members, users, messages and files, from the API or from a workspace export.",
	Features:    []protocol.Feature{protocol.FeatureForgets},
}, open)

// Config is the config of source-slack.
type Config struct {
	APIToken   string `json:"api_token" secret:"true" title:"Token" doc:"A bot or user token. Give this or export_path."`
	BaseURL    string `json:"base_url" default:"https://slack.com/api" doc:"Where the API is."`
	ExportPath string `json:"export_path" path:"read" title:"Export" doc:"A workspace export: the zip, or the folder that it unpacks to."`

	Channels        []string `json:"channels" doc:"The only channels to read, by name or id. The run fails while one of them cannot be read."`
	ExcludeChannels []string `json:"exclude_channels" doc:"Channels to leave out, by name or id."`
	Private         bool     `json:"include_private_channels" default:"false" doc:"Read private channels too."`
	Direct          bool     `json:"include_direct_messages" default:"false" doc:"Read direct and group messages too."`
	Join            bool     `json:"join_channels" default:"false" doc:"Let the bot join the public channels that it is not in. Their members see that."`
	StartDate       string   `json:"start_date" example:"2024-01-01" doc:"Leave out messages and files from before this date or time."`

	LookbackDays int64 `json:"lookback_days" default:"90" min:"0" max:"36500" doc:"Each run looks for edits and new replies in this many days before a channel's newest activity."`
	RefreshDays  int64 `json:"refresh_days" default:"30" min:"0" max:"36500" doc:"Threads active in this many days are read again, for edited replies. An upsert also gets those days' messages again, for their reactions."`
	RescanDays   int64 `json:"rescan_days" default:"7" min:"0" max:"36500" doc:"How often a run looks through all of a channel's history instead; 0 for never."`
	httpx.Limits
}

// A workspace is the API or an export. What it passes to a callback is valid only during the call.
type workspace interface {
	teamID(ctx context.Context) (string, error)
	channels(ctx context.Context, f func(c *channel, raw []byte) error) error
	users(ctx context.Context, f func(raw []byte) error) error
	members(ctx context.Context, channels []*channel, f func(c *channel, user string) error) error
	files(ctx context.Context, channels []*channel, f func(raw []byte) error) error
	messages(ctx context.Context, r *messageRead) error
	// report puts its counts into the summary.
	report(ctx context.Context)
}

// A channel is any conversation. Direct messages have no name.
type channel struct {
	ID       string
	Name     string
	Archived bool
	// kind is the API's word: public_channel, private_channel, im or mpim.
	kind string
}

func (c *channel) String() string {
	if c.Name == "" {
		return c.ID
	}
	return "#" + c.Name
}

func (c *channel) is(name string) bool {
	name = strings.TrimPrefix(strings.TrimSpace(name), "#")
	return name == c.ID || name != "" && strings.EqualFold(name, c.Name)
}

func (c *Config) kinds() []string {
	kinds := []string{"public_channel"}
	if c.Private {
		kinds = append(kinds, "private_channel")
	}
	if c.Direct {
		kinds = append(kinds, "im", "mpim")
	}
	return kinds
}

func (c *Config) selects(ch *channel) bool {
	return slices.Contains(c.kinds(), ch.kind) && !slices.ContainsFunc(c.ExcludeChannels, ch.is) &&
		(len(c.Channels) == 0 || slices.ContainsFunc(c.Channels, ch.is))
}

type source struct {
	Config
	workspace
	start    moment
	selected []*channel // once listed
}

func open(_ context.Context, cfg Config) (s *source, err error) {
	s = &source{Config: cfg}
	if m, ok := infer.ParseMoment([]byte(cfg.StartDate)); ok {
		s.start = moment(max(0, m.Time().UnixMicro()))
	} else if cfg.StartDate != "" {
		return nil, protocol.Configf("start_date is not a date").WithHint("write it as 2024-01-31 or 2024-01-31T09:00:00Z")
	}
	switch {
	case (cfg.APIToken == "") == (cfg.ExportPath == ""):
		return nil, protocol.Configf("give either api_token or export_path").
			WithHint("to do both, sync the export first, in mode upsert or append, then change the config of the same connection")
	case cfg.APIToken != "":
		s.workspace, err = newAPI(&s.Config, s.start)
	default:
		s.workspace, err = openExport(cfg.ExportPath)
	}
	return s, err
}

// Close implements [io.Closer].
func (s *source) Close() error {
	if e, ok := s.workspace.(*export); ok {
		e.close()
	}
	return nil
}

// Check makes sure that the channels can be listed, and that those named exist.
func (s *source) Check(ctx context.Context) error {
	_, err := s.list(ctx)
	return err
}

// Identity is the workspace, whichever token or export leads to it.
func (s *source) Identity(ctx context.Context) (protocol.Identity, error) {
	id, err := s.teamID(ctx)
	return protocol.Identity{Address: "slack:" + id}, err
}

// list returns the channels to read.
func (s *source) list(ctx context.Context) ([]*channel, error) {
	if s.selected != nil {
		return s.selected, nil
	}
	var all []*channel
	var names []string
	if err := s.channels(ctx, func(c *channel, _ []byte) error {
		if slices.Contains(s.kinds(), c.kind) {
			all, names = append(all, c), append(names, c.Name)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	// An exclusion that matches nothing may be a renamed channel that is about to be archived against the user's wish.
	for key, list := range map[string][]string{"channels": s.Channels, "exclude_channels": s.ExcludeChannels} {
		for _, name := range list {
			if !slices.ContainsFunc(all, func(c *channel) bool { return c.is(name) }) {
				return nil, protocol.Configf("%s names %q, which is not among the workspace's channels%s", key, name, suggest.DidYouMean(name, names)).
					WithHint("if the channel was renamed, give its id or its new name, and remove the entry only if it is gone; " +
						"a private channel needs include_private_channels, and the bot must be invited to it")
			}
		}
	}
	s.selected = append([]*channel{}, slices.DeleteFunc(all, func(c *channel) bool { return !s.selects(c) })...)
	return s.selected, nil
}

// lossOfUnread ends a hint that suggests reading fewer channels.
const lossOfUnread = "an overwrite or a refresh removes the messages of a channel that is not read"

// Streams implements [sdk.Source].
func (s *source) Streams(context.Context) ([]sdk.Stream, error) {
	stream := func(name string, l *layout, read func(context.Context, *sdk.Request, *sdk.Emitter) error, key ...string) sdk.Stream {
		return sdk.Stream{
			Name: name, Columns: l.columns, Key: key, Incremental: true,
			Read: func(ctx context.Context, req *sdk.Request, out *sdk.Emitter) error {
				defer s.report(ctx)
				if _, err := s.list(ctx); err != nil {
					return fmt.Errorf("list the channels: %w", err)
				}
				return read(ctx, req, out)
			},
		}
	}
	return []sdk.Stream{
		stream("channels", channelLayout, changed("channels", s.channelRows), "id"),
		stream("channel_members", memberLayout, changed("channel_members", s.memberRows), "channel_id", "member_id"),
		stream("users", userLayout, changed("users", s.userRows), "id"),
		stream("messages", messageLayout, s.readMessages, "channel_id", "ts"),
		stream("files", fileLayout, changed("files", s.fileRows), "id"),
	}, nil
}
