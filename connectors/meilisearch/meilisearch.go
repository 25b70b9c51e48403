// Package meilisearch is destination-meilisearch.
//
// Meilisearch has no transactions, so a load is made safe to repeat instead.
// Records wait in a spool until their commit. Every document has an id that a
// repeat gives it again, and the checkpoint is written only once all tasks
// before it have succeeded. An overwrite fills another index and swaps it in.
package meilisearch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/httpx"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/protocol"
)

// Destination is destination-meilisearch.
var Destination = sdk.NewDestination(sdk.Info{
	Name:        "destination-meilisearch",
	Title:       "Meilisearch",
	Description: "A search index for each stream.",
	Modes:       []protocol.DestinationMode{protocol.Overwrite, protocol.Append, protocol.AppendDedup},
	Features:    []protocol.Feature{protocol.FeatureOwnership, protocol.FeatureRemove},
}, open)

// Config is the config of destination-meilisearch.
type Config struct {
	Host       string                                `json:"host" required:"true" example:"http://localhost:7700" doc:"The server's URL."`
	APIKey     string                                `json:"api_key" secret:"true" title:"API key" doc:"A key for documents, indexes, settings and tasks, such as the default admin key."`
	Settings   map[string]map[string]json.RawMessage `json:"settings" doc:"Meilisearch settings by index, applied when the index is first loaded and when they are edited here."`
	BatchBytes int                                   `json:"batch_bytes" default:"8388608" min:"1" max:"16777216" doc:"The size at which a batch of documents is sent."`
	httpx.Limits
}

type server struct {
	keeper.Keeper
	Config
	client *httpx.Client
}

func open(_ context.Context, cfg Config) (*server, error) {
	options := httpx.Options{Name: "meilisearch", BaseURL: cfg.Host, Limits: cfg.Limits, Explain: func(resp *httpx.Response) string {
		var p problem
		_ = json.Unmarshal(resp.Body, &p) // a proxy's page explains nothing
		return p.Error()
	}}
	if cfg.APIKey != "" {
		options.Auth = httpx.Bearer(cfg.APIKey)
	}
	client, err := httpx.New(options)
	if err != nil {
		return nil, fmt.Errorf("host: %w", err)
	}
	s := &server{Config: cfg, client: client}
	s.Keeper = keeper.New(s)
	return s, nil
}

// Check makes sure that the key can see indexes and tasks, which a search key cannot.
func (s *server) Check(ctx context.Context) error {
	for _, path := range []string{"indexes", "tasks"} {
		var list struct{ Results []json.RawMessage }
		if err := s.get(ctx, path, url.Values{"limit": {"1"}}, &list); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) Identity(context.Context) (protocol.Identity, error) {
	return protocol.Identity{Address: s.client.Address()}, nil
}

// A problem is Meilisearch's account of an error.
type problem struct{ Message, Code, Type string }

// Meilisearch quotes ids, values and whole documents between backticks, which they may hold too.
var quoted = regexp.MustCompile("(?s)`.*`|\\{.*")

func (p *problem) Error() string {
	if p.Code == "" {
		return ""
	}
	message := p.Message
	if !strings.Contains(p.Code, "settings") && p.Code != "bad_request" || strings.Contains(message, "document") {
		message = quoted.ReplaceAllString(message, "`…`")
	}
	return fmt.Sprintf("%s: %.300s", p.Code, message)
}

func (s *server) get(ctx context.Context, path string, query url.Values, into any) error {
	resp, err := s.client.Get(ctx, path, query)
	if err != nil {
		return err
	}
	return resp.JSON(into)
}

// find is get for what may not exist.
func (s *server) find(ctx context.Context, path string, query url.Values, into any) (found bool, err error) {
	if err = s.get(ctx, path, query, into); httpx.StatusOf(err) == http.StatusNotFound {
		return false, nil
	}
	return err == nil, err
}

// A task is a write that Meilisearch has queued, and not yet carried out.
type task struct {
	UID *int64 `json:"taskUid"`
}

// enqueue sends body as NDJSON if it is bytes, and as JSON otherwise.
func (s *server) enqueue(ctx context.Context, method, path string, query url.Values, body any) (t task, err error) {
	// A second swap would undo the first.
	req := httpx.Request{Method: method, URL: s.client.URL(path, query), Name: method + " " + path, Once: path == "swap-indexes"}
	if lines, ok := body.([]byte); ok {
		req.Body, req.Header = lines, http.Header{"Content-Type": {"application/x-ndjson"}}
	} else if body != nil {
		if req.Body, err = protocol.Marshal(body); err != nil {
			return t, err
		}
	}
	resp, err := s.client.Do(ctx, req)
	if err == nil && (resp.JSON(&t) != nil || t.UID == nil) {
		err = resp.NotJSON()
	}
	return t, err
}

// await returns once the task has succeeded.
func (s *server) await(ctx context.Context, t task) error {
	for pause := 2 * time.Millisecond; ; pause = min(pause*5/4, 200*time.Millisecond) {
		var status struct {
			Status, Type string
			Error        problem
		}
		if err := s.get(ctx, fmt.Sprint("tasks/", *t.UID), nil, &status); err != nil {
			return err
		}
		switch status.Status {
		case "succeeded":
			return nil
		case "canceled":
			return fmt.Errorf("task %d (%s) was canceled", *t.UID, status.Type)
		case "failed":
			f := &protocol.Failure{
				Kind: protocol.SystemError, Message: fmt.Sprintf("task %d (%s) failed", *t.UID, status.Type), Err: &status.Error,
				Hint: fmt.Sprintf("GET /tasks/%d on the server has the whole message; the checkpoint has not moved past these rows", *t.UID),
			}
			if status.Error.Type == "invalid_request" {
				f.Kind = protocol.ConfigError
			}
			return f
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// do carries out a write.
func (s *server) do(ctx context.Context, method, path string, body any) error {
	t, err := s.enqueue(ctx, method, path, nil, body)
	if err != nil {
		return err
	}
	return s.await(ctx, t)
}

// An index is told from an earlier one of its name by CreatedAt, which follows its documents through a swap.
type index struct {
	CreatedAt, PrimaryKey string
	documents             int64
}

// index returns the zero index if there is none.
func (s *server) index(ctx context.Context, uid string) (i index, err error) {
	var page struct{ Total int64 }
	found, err := s.find(ctx, "indexes/"+uid, nil, &i)
	if found {
		err = s.get(ctx, "indexes/"+uid+"/documents", url.Values{"limit": {"0"}}, &page)
	}
	i.documents = page.Total
	return i, err
}

func (s *server) create(ctx context.Context, uid, primaryKey string) (index, error) {
	if err := s.do(ctx, http.MethodPost, "indexes", map[string]string{"uid": uid, "primaryKey": primaryKey}); err != nil {
		return index{}, err
	}
	return s.index(ctx, uid)
}

func hasCode(err error, code string) bool {
	p, ok := errors.AsType[*problem](err)
	return ok && p.Code == code
}
