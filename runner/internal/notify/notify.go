// Package notify posts the outcome of a run to Slack and to plain webhooks.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lighterdata/lighter/runner/internal/engine"
)

const (
	attempts       = 3
	requestTimeout = 10 * time.Second
	maxRetryWait   = 10 * time.Second
)

// A Target is one place to notify. Its URL and headers are secrets.
type Target struct {
	URL string `json:"url"`
	// When is [Failure] alone if empty.
	When []Event `json:"when,omitempty"`
	// Format is "slack" or "json". If empty, the URL's host decides.
	Format  string            `json:"format,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// payload is the body for a plain webhook. Its text suits services that imitate Slack.
type payload struct {
	Text   string  `json:"text"`
	Events []Event `json:"events"`
	Link   string  `json:"link,omitempty"`
	*engine.Result
}

// Send posts the result if the target wants to hear of it. link leads to the
// job, and may be empty. The error never holds the URL.
func (t Target) Send(ctx context.Context, r *engine.Result, link string) error {
	events := eventsOf(r)
	wanted := func(e Event) bool { return slices.Contains(t.When, e) || len(t.When) == 0 && e == Failure }
	if !slices.ContainsFunc(events, wanted) {
		return nil
	}
	target, err := url.Parse(t.URL)
	if err != nil {
		return errors.New("its URL is malformed")
	}
	text := slackText(r, link)
	var message any = payload{text, events, link, r}
	if t.Format == "slack" || t.Format == "" && strings.HasPrefix(target.Host, "hooks.slack") {
		message = map[string]any{"text": text, "unfurl_links": false}
	}
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		wait, err := t.post(ctx, body)
		if err == nil {
			return nil
		}
		if wait == 0 || attempt == attempts {
			return fmt.Errorf("%s: %w", target.Hostname(), err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
	}
}

// client follows no redirect, which would carry the headers to another host.
var client = &http.Client{
	Timeout:       requestTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// post returns with an error how long to wait before trying again, or 0 if that cannot help.
func (t Target) post(ctx context.Context, body []byte) (time.Duration, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, t.URL, bytes.NewReader(body))
	if err != nil {
		return 0, errors.Unwrap(err)
	}
	req.Header.Set("Content-Type", "application/json")
	for name, value := range t.Headers {
		req.Header.Set(name, value)
	}
	resp, err := client.Do(req)
	if err != nil {
		return time.Second, errors.Unwrap(err) // the wrapper quotes the URL
	}
	defer resp.Body.Close()
	if resp.StatusCode < http.StatusMultipleChoices {
		return 0, nil
	}
	err = fmt.Errorf("it answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	if resp.StatusCode != http.StatusTooManyRequests && resp.StatusCode < http.StatusInternalServerError {
		return 0, err
	}
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	return min(time.Duration(max(seconds, 1))*time.Second, maxRetryWait), err
}

// JobLink returns the address of the CI job that the environment describes, or "".
func JobLink(getenv func(string) string) string {
	for _, name := range []string{"LIGHTER_JOB_URL", "CI_JOB_URL", "CIRCLE_BUILD_URL", "BUILDKITE_BUILD_URL", "BUILD_URL"} {
		if link := getenv(name); link != "" {
			return link
		}
	}
	if run := getenv("GITHUB_RUN_ID"); run != "" {
		return fmt.Sprintf("%s/%s/actions/runs/%s", getenv("GITHUB_SERVER_URL"), getenv("GITHUB_REPOSITORY"), run)
	}
	return ""
}
