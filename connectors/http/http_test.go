package httpsource

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// A fixture is source-http with a description of a local server.
type fixture struct {
	*sdktest.Harness
	config map[string]any
	states []*protocol.State
	// header is the part of the description that leads to the server.
	header string
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "api.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func newFixture(t *testing.T, description string, h http.HandlerFunc) *fixture {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	header := "tries: 1\nbase_url: " + server.URL + "\n"
	config := map[string]any{"description_file": writeFile(t, header+description)}
	return &fixture{Harness: sdktest.New(t, Source, config), config: config, header: header}
}

// oneStream describes stream "s" at /s. With a schema, no request is spent on a sample.
func oneStream(rest string) string {
	return "streams:\n- {name: s, path: /s, schema: {properties: {id: {}}}, " + rest + "}"
}

// sync reads a stream from the last state, as a runner would.
func (f *fixture) sync(name string, mode protocol.DestinationMode) *sdktest.Output {
	read := protocol.Incremental
	if mode == protocol.Overwrite {
		read = protocol.FullRefresh
	}
	out := f.Read(sdktest.Catalog(sdktest.Configure(protocol.Stream{Name: name}, read, mode)), f.states...)
	f.states = append(f.states, out.States()...)
	return out
}

// ids returns the ids of what a sync that must succeed brings.
func (f *fixture) ids(name string, mode protocol.DestinationMode) []int {
	f.T.Helper()
	out := f.sync(name, mode)
	require.NoError(f.T, out.Err())
	ids := []int{}
	for _, record := range out.Records(name) {
		var r struct{ ID int }
		require.NoError(f.T, json.Unmarshal([]byte(record), &r))
		ids = append(ids, r.ID)
	}
	return ids
}

func rows(from, to int) string {
	var items []string
	for id := from; id < to; id++ {
		items = append(items, fmt.Sprintf(`{"id":%d}`, id))
	}
	return "[" + strings.Join(items, ",") + "]"
}

// answers serves a body for each query string.
func answers(t *testing.T, bodies map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, found := bodies[r.URL.RawQuery]
		assert.True(t, found, "unexpected request %s", r.URL)
		if header, rest, found := strings.Cut(body, "\n\n"); found {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Set(name, value)
			body = rest
		}
		_, _ = io.WriteString(w, body)
	}
}

func TestA1Paging(t *testing.T) {
	const cursor = "records: d, paging: {type: cursor, param: c, next: m.next"
	page := func(from, to int, meta string) string { return `{"d":` + rows(from, to) + `,"m":{` + meta + `}}` }
	for name, tt := range map[string]struct {
		stream string
		bodies map[string]string
		want   int
		err    string
	}{
		"a: a short page is not the end": {stream: "paging: {type: offset, param: o}", want: 299,
			bodies: map[string]string{"o=0": rows(0, 100), "o=100": rows(100, 199), "o=199": rows(199, 299), "o=299": "[]"}},
		"a: a page is short because a row is hidden": {stream: "key: id, paging: {type: offset, param: o}", want: 299,
			bodies: map[string]string{"o=0": rows(0, 100), "o=100": rows(100, 199), "o=199": rows(198, 298), "o=299": rows(298, 299), "o=300": "[]"}},
		"b: an empty page with a new cursor": {stream: cursor + "}", want: 3,
			bodies: map[string]string{"": page(0, 2, `"next":"x"`), "c=x": page(0, 0, `"next":7`), "c=7": page(2, 3, `"next":null`)}},
		"c: the same cursor": {stream: cursor + "}", err: "paging loops",
			bodies: map[string]string{"": page(0, 2, `"next":"x"`), "c=x": page(2, 3, `"next":"x"`)}},
		"c: the same cursor with a flag": {stream: cursor + ", has_more: m.more}", want: 3,
			bodies: map[string]string{"": page(0, 2, `"next":"x","more":true`), "c=x": page(2, 3, `"next":"x","more":false`)}},
		"c: the same cursor as the end": {stream: cursor + ", stop_on: repeat}", want: 3,
			bodies: map[string]string{"": page(0, 2, `"next":"x"`), "c=x": page(2, 3, `"next":"x"`)}},
		"a cycle of cursors": {stream: cursor + "}", err: "paging loops",
			bodies: map[string]string{"": page(0, 0, `"next":"x"`), "c=x": page(0, 0, `"next":"y"`), "c=y": page(0, 0, `"next":"x"`)}},
		"an ignored page number": {stream: "paging: {type: page, param: p}", err: "paging loops",
			bodies: map[string]string{"p=1": rows(0, 2), "p=2": rows(0, 2), "p=3": rows(0, 2)}},
		"pages from 0 up to a count": {stream: "records: d, paging: {type: page, param: p, start: 0, total_pages: m.n}", want: 3,
			bodies: map[string]string{"p=0": page(0, 2, `"n":3`), "p=1": page(0, 0, `"n":3`), "p=2": page(2, 3, `"n":3`)}},
		"fewer than the total": {stream: "records: d, paging: {type: offset, param: o, total: m.n}", err: "more records follow",
			bodies: map[string]string{"o=0": page(0, 2, `"n":5`), "o=2": page(0, 0, `"n":5`)}},
		"a misspelt flag": {stream: cursor + ", has_more: m.mroe}", err: `no true or false at "m.mroe"`,
			bodies: map[string]string{"": page(0, 2, `"next":"x","more":true`)}},
		"no paging where there should be": {stream: "records: d", err: `"m.hasMore" in the answer suggests more pages`,
			bodies: map[string]string{"": page(0, 2, `"hasMore":true`)}},
		"a misspelt cursor": {stream: cursor + "}", err: `"m.next_cursor" in the answer suggests more pages`,
			bodies: map[string]string{"": page(0, 2, `"next_cursor":"x"`)}},
		"one page is all": {stream: "records: d", want: 2, bodies: map[string]string{"": page(0, 2, `"next":null,"has_more":false`)}},
		"the last record's id": {stream: "paging: {type: cursor, param: after, next_from_record: id}", want: 3,
			bodies: map[string]string{"": rows(0, 2), "after=1": rows(2, 3), "after=2": "[]"}},
		"a Link header by default": {want: 3,
			bodies: map[string]string{"": "Link: </s?p=2>; rel=next\n\n" + rows(0, 2), "p=2": rows(2, 3)}},
		"a next URL": {stream: `records: value, paging: {type: next_url, next: "@odata.nextLink"}`, want: 3,
			bodies: map[string]string{"": `{"value":` + rows(0, 2) + `,"@odata.nextLink":"\/s?t=a%2Cb"}`, "t=a%2Cb": `{"value":` + rows(2, 3) + `}`}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, oneStream(tt.stream), answers(t, tt.bodies))
			if tt.err != "" {
				assert.ErrorContains(t, f.sync("s", protocol.Overwrite).Err(), tt.err)
				return
			}
			ids := f.ids("s", protocol.Overwrite)
			require.Len(t, ids, tt.want)
			assert.IsIncreasing(t, ids)
		})
	}
}

func TestBadAnswersNameTheirCause(t *testing.T) {
	for body, want := range map[string]string{
		"<!DOCTYPE html><title>Sign in</title>": "answered with HTML where JSON was expected",
		`{"d":[{"id":1},{"id"`:                  "malformed or cut short",
		`{"d":[]} {"d":[]}`:                     "malformed or cut short",
		`{"result":{"items":[]}}`:               "it has lists at: result.items",
		`{"d":{"id":1}}`:                        "single: true",
		`{"ok":false,"error":"missing_scope"}`:  "missing_scope",
		`{"d":[],"errors":[{"message":"no"}]}`:  `reports an error (it says: "no")`,
		"{\"d\":[{\"id\":\"\xe9\"}]}":           "not UTF-8",
	} {
		f := newFixture(t, oneStream("records: d, error: errors, incremental: {cursor: id, format: integer}"), answers(t, map[string]string{"": body}))
		out := f.sync("s", protocol.Append)
		require.Error(t, out.Err(), body)
		assert.Contains(t, out.Err().Error()+protocol.AsFailure(out.Err()).Hint, want)
		assert.Empty(t, out.States())
		assert.Empty(t, out.Records("s"))
	}
}

func TestRecordsArriveExactlyAndColumnsAreInferred(t *testing.T) {
	f := newFixture(t, `streams: [{name: s, path: /s, key: id, columns: {late: date}}]`, answers(t, map[string]string{
		"": "\uFEFF[\r\n {\"id\": 1,\r\n\"n\": 12345678901234567890.10, \"at\": \"2024-01-02T03:04:05Z\"},\n 7\n]",
	}))
	var kinds []string
	for _, c := range protocol.Columns(f.Discover()[0].JSONSchema) {
		kinds = append(kinds, c.Name+" "+string(c.Type.Kind))
	}
	assert.Equal(t, []string{"id integer", "n decimal", "at timestamptz", "value integer", "late date"}, kinds)
	assert.Equal(t, []string{`{"id": 1,  "n": 12345678901234567890.10, "at": "2024-01-02T03:04:05Z"}`, `{"value":7}`}, f.sync("s", protocol.Overwrite).Records("s"))
}

func TestValuesStayText(t *testing.T) {
	const value = `a/../b?c=d&e#f "{{ config.key }}" %2F`
	f := newFixture(t, `
config: {v: {}, key: {}, unset: {}}
auth: {type: key, header: X-Key, token: "{{ config.key }}"}
streams:
- name: s
  path: "/s/{{ config.v }}/x?fixed=1"
  params: {q: "is:{{ config.v }}", gone: "{{ config.unset }}"}
  headers: {X-V: "{{ config.v }}"}
  body: {v: "{{ config.v }}", after: "{{ page }}"}
  paging: {type: cursor, next_from_header: X-Next}
`, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, []any{"POST", "/s/" + value + "/x", 3}, []any{r.Method, r.URL.Path, strings.Count(r.RequestURI, "/")})
		assert.Equal(t, map[string][]string{"q": {"is:" + value}, "fixed": {"1"}}, map[string][]string(r.URL.Query()))
		assert.Equal(t, value+"007", r.Header.Get("X-V")+r.Header.Get("X-Key"))
		var body map[string]string
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&body))
		assert.Equal(t, map[string]string{"v": value}, body)
		_, _ = io.WriteString(w, rows(0, 1))
	})
	f.config["secrets"] = map[string]string{"key": "007"}
	for v, want := range map[string]string{"..": "only dots", "a\r\nX-Other: b": "line break"} {
		f.config["values"] = map[string]string{"v": v}
		assert.ErrorContains(t, f.Check(), want)
	}
	f.config["values"] = map[string]string{"v": value}
	assert.Len(t, f.ids("s", protocol.Overwrite), 1)

	f.config["values"] = map[string]string{"key": "in the open"}
	assert.ErrorContains(t, f.Check(), "values.key is a secret")
}

func TestBadDescriptionsNameTheLine(t *testing.T) {
	const head = "base_url: https://a.test\nstreams:\n- name: s\n  path: /s\n"
	for text, want := range map[string]string{
		"":                                                   "base_url: is required",
		head + "  recrods: d":                                `:5: streams.0.recrods: unknown key (did you mean "records"?)`,
		head + "  path: /t":                                  `line 5: mapping key "path" already defined`,
		head + "  params: {a: {{ config.x }}}":               "is not valid YAML",
		head + "  params: {a: '{{ config.x }}'}":             ":5: streams.0.params.a: {{ config.x }} is not declared",
		head + "  params: {a: '{{ parent.id }}'}":            "is not known here",
		head + "  params: {a: '{{ config.x'}":                "does not start a placeholder",
		head + "  params: {a: '${TOKEN}'}":                   "is not expanded",
		head + "  paging: {type: page}":                      ":5: streams.0.paging: needs param",
		head + "  parent: s":                                 "must name a stream above",
		head + "  incremental: {cursor: a, window: 1d}":      "needs start",
		head + "  incremental: {cursor: a, lookback: 5}":     "needs a unit",
		head + "  incremental: {cursor: a, start: 1/2/2024}": "must be a date or time",
		head + "  incremental: {cursor: a, format: YYYY-MM}": "strftime",
		head + "- {name: s, path: /t}":                       ":5: streams.1.name",
		head + "---\na: b":                                   "second document",
		"a: \"b\nc: d\ne: \"f\"":                             "line 1: a quote",
		"a: &a [*a]":                                         "is not valid YAML",
	} {
		_, err := parse("api.yaml", []byte(text))
		assert.ErrorContains(t, err, want, text)
	}
}

func TestADescriptionIsServedAsAConnector(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `[{"id":1,"title":%q}]`, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	c := newSource("starter.yaml")
	var spec struct{ Properties map[string]map[string]any }
	require.NoError(t, json.Unmarshal(c.Spec().ConnectionSpecification, &spec))
	assert.Equal(t, true, spec.Properties["token"][protocol.KeywordSecret])
	assert.Len(t, sdktest.New(t, c, struct{}{}).Discover(), 1, "it needs no config and no request")

	f := &fixture{Harness: sdktest.New(t, c, map[string]string{"base_url": server.URL})}
	assert.Equal(t, []string{`{"id":1,"title":""}`}, f.sync("posts", protocol.Overwrite).Records("posts"))
	f.Config = map[string]string{"base_url": server.URL, "token": "t"}
	assert.Equal(t, []string{`{"id":1,"title":"Bearer t"}`}, f.sync("posts", protocol.Overwrite).Records("posts"))

	assert.ErrorContains(t, sdktest.New(t, newSource(writeFile(t, "stream: []")), struct{}{}).Check(), `did you mean "streams"`)
}

func TestIdentityNamesTheAccountAndNoCredentials(t *testing.T) {
	server := httptest.NewServer(answers(t, map[string]string{"": `{"id":42}`}))
	defer server.Close()
	_, reply := sdktest.New(t, Source, json.RawMessage(`{"base_url":"`+strings.Replace(server.URL, "//", "//u:pw@", 1)+`/v1/",
		"account":{"path":"/me","field":"id"},"streams":[{"name":"s","path":"/me","single":true}]}`)).Request(protocol.Request{Command: protocol.CommandCheck})
	assert.Equal(t, &protocol.Identity{Address: server.URL + "/v1 (account 42)"}, reply.Identity)
}

func FuzzDescription(f *testing.F) {
	f.Add(Starter)
	f.Add([]byte("base_url: x\n" + oneStream("body: {a: '{{ to }}'}, incremental: {cursor: a, format: '%F', window: 1d}")))
	f.Fuzz(func(t *testing.T, data []byte) {
		if d, err := parse("api.yaml", data); err == nil {
			assert.True(t, json.Valid(d.ConfigSchema()))
		}
	})
}
