package httpsource

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

func TestT13TheFirstCursorOrPageIsSent(t *testing.T) {
	const cursor = "records: d, paging: {type: cursor, next: next, "
	first, second := `{"d":`+rows(0, 2)+`,"next":"x"}`, `{"d":`+rows(2, 3)+`}`
	for stream, bodies := range map[string]map[string]string{
		cursor + `param: c}, params: {c: "*"}`:                  {"c=%2A": first, "c=x": second},
		cursor + `first: "*"}, params: {q: "after:{{ page }}"}`: {"q=after%3A%2A": first, "q=after%3Ax": second},
		cursor + `param: c}, params: {c: "{{ page }}"}`:         {"": first, "c=x": second},
		"paging: {type: page, param: p}, params: {p: 0}":        {"p=0": rows(0, 2), "p=1": rows(2, 3), "p=2": "[]"},
		"paging: {type: page, param: p}, params: {p: 2}":        {"p=1": rows(0, 2), "p=2": rows(2, 3), "p=3": "[]"},
	} {
		assert.Equal(t, []int{0, 1, 2}, newFixture(t, oneStream(stream), answers(t, bodies)).ids("s", protocol.Overwrite), stream)
	}
}

func TestT13AnIgnoredStatusPastTheLastPageEndsThePaging(t *testing.T) {
	for _, tt := range []struct {
		paging string
		status int
		ends   bool
	}{
		{"type: page, param: p", 404, true},
		{"type: offset, param: p, start: 1", 400, true},
		{"type: cursor, param: p, next_from_record: id", 404, true},
		{"type: cursor, param: p, next: next, stop_on: empty_page", 404, true},
		{"type: page, param: p", 410, false},
		{"type: page, param: p", 403, false},
		{"type: page, param: p, total: total", 404, false},
		{"type: cursor, param: p, next: next", 404, false},
	} {
		f := newFixture(t, oneStream("records: d, ignore_status: [400, 403, 404], paging: {"+tt.paging+"}"), func(w http.ResponseWriter, r *http.Request) {
			if at, _ := strconv.Atoi(r.URL.Query().Get("p")); at > 1 {
				w.WriteHeader(tt.status)
				return
			}
			_, _ = io.WriteString(w, `{"d":`+rows(1, 3)+`,"next":3,"total":9}`)
		})
		if tt.ends {
			assert.Equal(t, []int{1, 2}, f.ids("s", protocol.Overwrite), tt)
		} else {
			assert.ErrorContains(t, f.sync("s", protocol.Overwrite).Err(), strconv.Itoa(tt.status), tt)
		}
	}
}

func TestT13AJSONConfigMayHaveNumbersForTexts(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "all=true&limit=100&since=5 2.10", r.URL.RawQuery+" "+r.Header.Get("Version"))
		_, _ = io.WriteString(w, rows(7, 8))
	}))
	defer server.Close()
	f := &fixture{Harness: sdktest.New(t, Source, map[string]any{"base_url": server.URL, "streams": json.RawMessage(`[{
		"name": "s", "path": "/s", "params": {"limit": 100, "all": true}, "headers": {"Version": 2.10}, "schema": {"properties": {"id": {}}},
		"incremental": {"cursor": "id", "format": "integer", "param": "since", "start": 5}}]`)})}
	require.Equal(t, []int{7}, f.ids("s", protocol.Append))
}
