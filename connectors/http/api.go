package httpsource

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/lighterdata/lighter/connectors/internal/template"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/httpx"
	"github.com/lighterdata/lighter/internal/infer"
	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/protocol/configspec"
)

// An api is a description with a config.
type api struct {
	*Description
	// requesting is held during a request, so that there is never more than one under way.
	requesting sync.Mutex

	config  json.RawMessage
	client  *httpx.Client
	address string
	samples map[*stream]*sample
}

func (a *api) values() template.Values { return template.Values{"config": a.config} }

func (d *Description) open(config json.RawMessage, saved httpx.SavedTokens) (_ *api, err error) {
	a := &api{Description: d, config: config, samples: map[*stream]*sample{}}
	options := httpx.Options{BaseURL: renderURL(d.BaseURL, a.values()), Header: http.Header{}, Limits: d.Limits}
	for name, text := range d.Headers {
		if value, complete := mustParse(text).Render(a.values(), nil); complete {
			options.Header.Set(name, value)
		}
	}
	if options.Auth, err = a.auth(saved); err != nil {
		return nil, err
	}
	if a.client, err = httpx.New(options); err != nil {
		return nil, fmt.Errorf("base_url: %w", err)
	}
	a.address = a.client.Address()
	if slices.ContainsFunc(mustParse(d.BaseURL).Refs, d.isSecret) {
		a.address = a.client.Base().Scheme + "://" + a.client.Base().Host
	}
	return a, nil
}

// mustParse is for text that compile has checked.
func mustParse(text string) template.Text {
	t, _ := template.Parse(text)
	return t
}

func escape(value string) string {
	return strings.NewReplacer("+", "%20", "%3A", ":").Replace(url.QueryEscape(value))
}

// renderURL takes a value at the very start as a URL, and any other as one part of it.
func renderURL(text string, values template.Values) string {
	whole := strings.HasPrefix(text, "{{")
	rendered, _ := mustParse(text).Render(values, func(value string) string {
		if whole {
			whole = false
			return value
		}
		return escape(value)
	})
	return rendered
}

// auth is nil where the token is an optional setting that was not given.
func (a *api) auth(saved httpx.SavedTokens) (httpx.Auth, error) {
	if a.Auth == nil {
		return nil, nil
	}
	filled := Description{Auth: new(*a.Auth)}
	for text := range filled.authTexts() {
		*text, _ = mustParse(*text).Render(a.values(), nil)
	}
	if _, given := mustParse(a.Auth.Token).Render(a.values(), nil); !given {
		return nil, nil
	}
	filled.Auth.TokenURL = renderURL(a.Auth.TokenURL, a.values())
	return filled.Auth.Auth(saved)
}

// Streams implements [sdk.Source].
func (a *api) Streams(ctx context.Context) ([]sdk.Stream, error) {
	var streams []sdk.Stream
	for _, s := range a.streams {
		offered := sdk.Stream{
			Name: s.Name, Schema: s.Schema, Key: s.Key, Incremental: s.cursor != nil,
			Read: func(ctx context.Context, req *sdk.Request, out *sdk.Emitter) error {
				defer a.client.Report(ctx)
				return a.read(ctx, s, req, out)
			},
		}
		var err error
		if offered.Columns, err = a.columns(ctx, s); err != nil {
			return nil, fmt.Errorf("stream %s: %w", s.Name, err)
		}
		if s.cursor != nil && slices.Contains(names(offered.Columns), s.cursor.Cursor) {
			offered.Cursor = s.cursor.Cursor
		}
		if s.Schema == nil {
			sample := cmp.Or(a.samples[s], &sample{})
			offered.Schema = protocol.Opened(protocol.SchemaWithNotes(offered.Columns, sample.notes(offered.Columns)))
		}
		streams = append(streams, offered)
	}
	return streams, nil
}

func names(columns []protocol.Column) (names []string) {
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}

// columns are those given, or those of a sample with the given types in place of the inferred.
func (a *api) columns(ctx context.Context, s *stream) ([]protocol.Column, error) {
	columns := protocol.Columns(s.Schema)
	if s.Schema == nil {
		sample, err := a.sample(ctx, s)
		switch {
		case err == nil:
			columns = sample.Columns()
		case httpx.StatusOf(err) == http.StatusForbidden || httpx.StatusOf(err) == http.StatusNotFound:
			// The other streams may be all that the user wants. Reading this one fails.
			sdk.Infof(ctx, "stream %s: its columns are unknown: %v", s.Name, err)
		default:
			return nil, err
		}
	}
	known := names(columns)
	for _, name := range slices.Concat(s.Key, slices.Sorted(maps.Keys(s.Columns))) {
		i := slices.Index(names(columns), name)
		if i < 0 && known != nil && s.Columns[name] == "" {
			return nil, protocol.Configf("its records have no field %q for the key%s", name, suggest.DidYouMean(name, known)).
				WithHint(`correct key; a nested field must first be set under add, as in id: "{{ record.node.id }}"`)
		} else if i < 0 {
			i, columns = len(columns), append(columns, protocol.Column{Name: name, Type: infer.Learnt(protocol.Type{})})
		}
		if kind := s.Columns[name]; kind != "" {
			columns[i].Type = protocol.Type{Kind: protocol.Kind(kind)}
		}
	}
	return columns, nil
}

// fingerprint stands for what a stream's cursor is a position in: its path, its
// cursor, and the settings in its request and its parents'.
func (a *api) fingerprint(s *stream) string {
	parts := []string{s.cursor.Cursor}
	for ; s != nil; s = s.parent {
		parts = append(parts, strings.ReplaceAll(s.label, " ", ""))
		for _, r := range s.refs {
			if r.Name == "config" && !a.isSecret(r) {
				parts = append(parts, cmp.Or(template.String(a.values().Get(r)), "-"))
			}
		}
	}
	return fmt.Sprintf("%016x", hash(fmt.Appendf(nil, "%q", parts)))
}

// pageSize matches the names of the parameters that only say how many records a page has.
var pageSize = regexp.MustCompile(`(?i)limit|size|per.?page|^\$?top$|^count$|max.?results`)

func selectsNothing(name string) bool {
	return pageSize.MatchString(name) || configspec.LooksSecret(name)
}

// selection stands for the rest of the description that decides which records a stream has, and what is in them.
func (a *api) selection(s *stream) string {
	var parts []any
	for ; s != nil; s = s.parent {
		_, rawQuery, _ := strings.Cut(s.Path, "?")
		query, _ := url.ParseQuery(rawQuery) // compile has checked it
		for name, value := range s.Params {
			query.Add(name, value)
		}
		maps.DeleteFunc(query, func(name string, _ []string) bool { return selectsNothing(name) })
		var body any
		_ = json.Unmarshal(s.Body, &body) // there may be none
		if members, isObject := body.(map[string]any); isObject {
			maps.DeleteFunc(members, func(name string, _ any) bool { return selectsNothing(name) })
		}
		parts = append(parts, query, body, s.Records, s.Add)
	}
	return fmt.Sprintf("%016x", hash(fmt.Append(nil, parts)))
}
