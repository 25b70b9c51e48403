package webhook

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/lighterdata/lighter/connectors/internal/template"
	"github.com/lighterdata/lighter/connectors/sdk/httpx"
	"github.com/lighterdata/lighter/protocol"
)

// maxSlackText is where Slack cuts a message without saying so.
const maxSlackText = 40_000

var (
	slackHost = regexp.MustCompile(`(?i)(^|\.)slack(-gov)?\.com$`)
	// Unescaped, < and > would make links and mentions of a row's text.
	slackStyle = template.Style{OmitNull: true, Escape: strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace}
)

const slackTemplate = `{"text":"{{ record.text }}","channel":"{{ record.channel }}","thread_ts":"{{ record.thread_ts }}"}`

func checkSlack(payload []byte) error {
	text := template.String(template.Get(payload, "text"))
	switch {
	case utf8.RuneCountInString(text) > maxSlackText:
		return protocol.Configf("a message has more than the %d characters that Slack keeps", maxSlackText).WithHint("shorten the text in the source's query")
	case text == "" && template.Get(payload, "blocks") == nil && template.Get(payload, "attachments") == nil:
		return protocol.Configf("a message has no text, which Slack refuses").WithHint("give the stream a column named text that is never empty, or a template")
	}
	return nil
}

// inspectSlack finds the errors that chat.postMessage reports under status 200.
// An incoming webhook answers with a plain "ok".
func inspectSlack(resp *httpx.Response) error {
	var answer struct{ OK bool }
	if strings.TrimSpace(string(resp.Body)) == "ok" || len(resp.Body) == 0 || json.Unmarshal(resp.Body, &answer) == nil && answer.OK {
		return nil
	}
	code := template.String(template.Get(resp.Body, "error"))
	f := protocol.Configf("Slack answered %.60s", cmp.Or(code, "with something other than ok")).
		WithHint("check the URL and the token, and that the bot is in the channel")
	switch code {
	case "ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout":
		f.Kind, f.Hint = protocol.TransientError, ""
	case "channel_not_found", "not_in_channel", "is_archived", "cannot_reply_to_message",
		"no_text", "msg_too_long", "invalid_blocks", "invalid_blocks_format", "too_many_attachments":
		return refusedMessage{f}
	}
	return f
}

// A refusedMessage is Slack's objection to one message, or to the channel that its row names.
type refusedMessage struct{ error }

func (r refusedMessage) Unwrap() error { return r.error }
