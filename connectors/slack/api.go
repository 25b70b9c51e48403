package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/template"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/httpx"
	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
)

const (
	pageSize = "200"
	// History is scanned again on every run, so it takes larger pages.
	historyPageSize = "500"
)

// An api is a workspace behind Slack's Web API.
type api struct {
	*Config
	start  moment
	client *httpx.Client
}

func newAPI(cfg *Config, start moment) (*api, error) {
	client, err := httpx.New(httpx.Options{
		Name: "slack", BaseURL: cfg.BaseURL, Auth: httpx.Bearer(cfg.APIToken), Limits: cfg.Limits, Inspect: inspect,
	})
	if err != nil {
		return nil, fmt.Errorf("base_url: %w", err)
	}
	return &api{cfg, start, client}, nil
}

func (a *api) report(ctx context.Context) { a.client.Report(ctx) }

// A refusal is the code in an answer with "ok": false.
type refusal string

func (r refusal) Error() string { return "Slack answered " + string(r) }

func codeOf(err error) string {
	code, _ := errors.AsType[refusal](err)
	return string(code)
}

func inspect(resp *httpx.Response) error {
	var answer struct {
		OK            *bool
		Error, Needed string
	}
	if err := resp.JSON(&answer); err != nil || answer.OK == nil {
		return resp.NotJSON()
	} else if *answer.OK {
		return nil
	}
	f := &protocol.Failure{Kind: protocol.ConfigError, Err: refusal(fmt.Sprintf("%.80s", answer.Error))}
	switch answer.Error {
	case "ratelimited", "internal_error", "fatal_error", "service_unavailable", "request_timeout":
		f.Kind = protocol.TransientError
	case "invalid_cursor": // it expired; only a new attempt helps
		f.Kind = protocol.SystemError
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive":
		f.Message, f.Hint = "the token is not valid", "copy api_token again from the app's OAuth & Permissions page"
	case "missing_scope":
		f.Message = fmt.Sprintf("the token lacks the scope %.120s", cmp.Or(answer.Needed, "for this method"))
		f.Hint = "add it on the app's OAuth & Permissions page, and reinstall the app"
	}
	return f
}

// items calls f with each item of the list under key.
func items(resp *httpx.Response, key string, f func([]byte) error) error {
	var list []json.RawMessage
	if json.Unmarshal(template.Get(resp.Body, key), &list) != nil {
		return resp.NotJSON()
	}
	for _, item := range list {
		if err := f(item); err != nil {
			return err
		}
	}
	return nil
}

// each calls f with each item in all pages of a method.
func (a *api) each(ctx context.Context, method, key string, query url.Values, f func([]byte) error) error {
	query.Set("limit", cmp.Or(query.Get("limit"), pageSize))
	for visited := map[string]bool{}; ; {
		resp, err := a.client.Get(ctx, method, query)
		if err == nil {
			err = items(resp, key, f)
		}
		if err != nil {
			return err
		}
		switch cursor := textAt(resp.Body, "response_metadata.next_cursor"); {
		case visited[cursor]:
			return fmt.Errorf("%s: paging loops: the same cursor came back", method)
		case cursor == "" && textAt(resp.Body, "has_more") == "true":
			return fmt.Errorf("%s: the answer says that more follows, but has no cursor", method)
		case cursor == "":
			return nil
		default:
			visited[cursor] = true
			query.Set("cursor", cursor)
		}
	}
}

func (a *api) teamID(ctx context.Context) (string, error) {
	resp, err := a.client.Get(ctx, "auth.test", nil)
	if err != nil {
		return "", err
	}
	return cmp.Or(textAt(resp.Body, "team_id"), textAt(resp.Body, "enterprise_id")), nil
}

func (a *api) channels(ctx context.Context, f func(*channel, []byte) error) error {
	return a.each(ctx, "conversations.list", "channels", url.Values{"types": {strings.Join(a.kinds(), ",")}}, func(raw []byte) error {
		c := &channel{ID: textAt(raw, "id"), Name: textAt(raw, "name"), Archived: textAt(raw, "is_archived") == "true", kind: "public_channel"}
		for _, flag := range [][2]string{{"is_private", "private_channel"}, {"is_im", "im"}, {"is_mpim", "mpim"}} {
			if textAt(raw, flag[0]) == "true" {
				c.kind = flag[1]
			}
		}
		return f(c, raw)
	})
}

func (a *api) users(ctx context.Context, f func([]byte) error) error {
	return a.each(ctx, "users.list", "members", url.Values{}, f)
}

// closed reports whether err is about one channel alone.
func closed(err error) bool {
	return slices.Contains([]string{"not_in_channel", "channel_not_found", "is_archived", "method_not_supported_for_channel_type"}, codeOf(err))
}

func (a *api) members(ctx context.Context, channels []*channel, f func(*channel, string) error) error {
	var missed []string
	for _, c := range channels {
		err := a.each(ctx, "conversations.members", "members", url.Values{"channel": {c.ID}}, func(id []byte) error {
			return f(c, template.String(id))
		})
		if closed(err) {
			missed = append(missed, fmt.Sprintf("%s (%s)", c, codeOf(err)))
		} else if err != nil {
			return fmt.Errorf("channel %s: %w", c, err)
		}
	}
	if missed != nil {
		sdk.Warnf(ctx, "the members of these channels could not be read: %s", suggest.List(missed))
	}
	return nil
}

// maxListings is how often the files are listed in a row while their number changes.
const maxListings = 5

// files lists all each time, since joining a channel makes old ones visible. It may give a file twice.
func (a *api) files(ctx context.Context, channels []*channel, f func([]byte) error) error {
	selected := map[string]bool{}
	for _, c := range channels {
		selected[c.ID] = true
	}
	ifSelected := func(raw []byte) error {
		var shared struct{ Channels, Groups, IMs []string }
		_ = json.Unmarshal(raw, &shared) // what does not fit is shared nowhere
		if !slices.ContainsFunc(slices.Concat(shared.Channels, shared.Groups, shared.IMs), func(id string) bool { return selected[id] }) {
			return nil
		}
		return f(raw)
	}
	for range maxListings {
		shrank, err := a.listFiles(ctx, ifSelected)
		if err != nil || !shrank {
			return err
		}
	}
	return &protocol.Failure{Kind: protocol.TransientError, Message: "files.list: files were deleted each time that they were listed"}
}

// listFiles reports whether the list shrank meanwhile. Its pages are numbered, so a file then slides onto one that has been read.
func (a *api) listFiles(ctx context.Context, f func([]byte) error) (shrank bool, err error) {
	query := url.Values{"count": {pageSize}, "ts_from": {strconv.FormatInt(a.start.unix(), 10)}}
	total := 0
	for page, pages := 1, 1; page <= pages; page++ {
		query.Set("page", strconv.Itoa(page))
		resp, err := a.client.Get(ctx, "files.list", query)
		if err != nil {
			return false, err
		}
		before := total
		total, _ = strconv.Atoi(textAt(resp.Body, "paging.total"))
		pages, _ = strconv.Atoi(textAt(resp.Body, "paging.pages"))
		shrank = shrank || total < before
		if err := items(resp, "files", f); err != nil {
			return false, err
		}
	}
	return shrank, nil
}
