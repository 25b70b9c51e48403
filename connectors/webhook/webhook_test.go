package webhook

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

var events = protocol.StreamID{Name: "events"}

// A fixture is the destination with a receiver.
type fixture struct {
	*sdktest.Harness
	config map[string]any
	// answer, if set, answers the nth request, counted from 0.
	answer func(n int, w http.ResponseWriter, r *http.Request)

	mu           sync.Mutex
	bodies, keys []string
}

func newFixture(t *testing.T, config string) *fixture {
	f := &fixture{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		f.mu.Lock()
		n := len(f.bodies)
		f.bodies, f.keys = append(f.bodies, string(body)), append(f.keys, r.Header.Get("Idempotency-Key"))
		f.mu.Unlock()
		if f.answer != nil {
			f.answer(n, w, r)
		}
	}))
	t.Cleanup(server.Close)
	require.NoError(t, json.Unmarshal([]byte(config), &f.config))
	f.config["url"] = server.URL + "/hooks/s3cret"
	f.Harness = sdktest.New(t, Destination, f.config)
	return f
}

// send takes records, and "state" for a checkpoint.
func (f *fixture) send(lines ...string) *sdktest.Output {
	var input []*protocol.Message
	for _, line := range lines {
		if line == "state" {
			input = append(input, sdktest.State(events, "{}"))
		} else {
			input = append(input, sdktest.Record(events, line))
		}
	}
	stream := protocol.Stream{Name: events.Name, JSONSchema: []byte(`{"properties":{"n":{},"text":{},"user":{}}}`)}
	return f.Write(sdktest.Catalog(sdktest.Configure(stream, protocol.Incremental, protocol.Append)), input...)
}

func TestA8RetriesCarryTheSameRequest(t *testing.T) {
	f := newFixture(t, `{"timeout":"1s"}`)
	f.answer = func(n int, w http.ResponseWriter, r *http.Request) {
		switch body := f.bodies[n]; {
		case n == 0:
			w.WriteHeader(http.StatusServiceUnavailable)
		case n == 1:
			<-r.Context().Done()
		case body == `{"n":"private"}`:
			http.Error(w, "cannot take "+body, http.StatusBadRequest)
		}
	}
	out := f.send(`{"n":1}`, "state", `{"n":"private"}`, `{"n":3}`, "state")
	assert.Equal(t, []string{`{"n":1}`, `{"n":1}`, `{"n":1}`, `{"n":"private"}`}, f.bodies)
	assert.Len(t, slices.Compact(slices.Clone(f.keys)), 2)
	assert.Len(t, out.States(), 1)
	require.ErrorContains(t, out.Err(), "400 Bad Request")
	assert.Equal(t, protocol.ConfigError, protocol.AsFailure(out.Err()).Kind)
	assert.NotRegexp(t, "private|s3cret", out.Err().Error())
}

func TestKeysAreTheSameInALaterRunAndDifferBetweenEvents(t *testing.T) {
	f := newFixture(t, `{}`)
	require.NoError(t, f.send(`{"n":1}`, "state", `{"n":2}`, `{"n":2}`, "state").Err())
	require.NoError(t, f.send(`{"n":2}`, `{"n":2}`, "state").Err())
	assert.Equal(t, "6b8898a47bf66c924ea85be3798a9b4d", f.keys[0], "an upgrade must not change keys")
	assert.NotEqual(t, f.keys[1], f.keys[2])
	assert.Equal(t, f.keys[1:3], f.keys[3:])
}

func TestNothingIsSentWithoutACheckpoint(t *testing.T) {
	f := newFixture(t, `{}`)
	out, reply := f.Request(protocol.Request{Command: protocol.CommandCheck})
	require.NoError(t, out.Err())
	assert.NotContains(t, fmt.Sprint(reply.Identity), "s3cret")
	assert.Error(t, f.send(`{"n":1}`).Err())
	assert.Empty(t, f.bodies)
}

func TestTemplatesAndBatches(t *testing.T) {
	f := newFixture(t, `{"batch_size":2,"batch_template":{"of":"{{ stream }}","rows":"{{ records }}"},
		"template":{"n":"{{ record.n }}","say":"{{ record.user.name }}: {{ record.text }}"},
		"headers":{"X-Own":"x"},"auth":{"type":"basic","username":"u","password":"p"}}`)
	f.answer = func(_ int, _ http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "x Basic dTpw application/json", r.Header.Get("X-Own")+" "+r.Header.Get("Authorization")+" "+r.Header.Get("Content-Type"))
	}
	require.NoError(t, f.send(`{"n":12345678901234567890,"user":{"name":"a"},"text":"\",\"x\":\n{{ key }}"}`, `{}`, `{"n":3}`, "state").Err())
	assert.Equal(t, []string{
		`{"of":"events","rows":[{"n":12345678901234567890,"say":"a: \",\"x\":\n{{ key }}"},{"n":null,"say":": "}]}`,
		`{"of":"events","rows":[{"n":3,"say":": "}]}`,
	}, f.bodies)
}

func TestBadConfigsSendNothing(t *testing.T) {
	for config, want := range map[string]string{
		`{"template":{"a":"{{ record.txet }}"}}`:   `did you mean "text"`,
		`{"template":{"a":"{{ text }}"}}`:          "is not known",
		`{"template":"{\"a\": {{ record.n }}}"}`:   "must be a JSON structure",
		`{"batch_template":{"a":"{{ stream }}"}}`:  "no row would be sent",
		`{"format":"slack","concurrency":2}`:       "one message at a time",
		`{"format":"slack"}`:                       "has no text",
		`{"auth":{"type":"key","token":"s3cret"}}`: "either header or param",
	} {
		f := newFixture(t, config)
		assert.ErrorContains(t, f.send(`{"n":1}`, "state").Err(), want)
		assert.Empty(t, f.bodies)
	}
}

func TestConcurrentRequestsAllEndBeforeTheCheckpoint(t *testing.T) {
	f := newFixture(t, `{"concurrency":4}`)
	var together sync.WaitGroup
	together.Add(4)
	f.answer = func(n int, w http.ResponseWriter, _ *http.Request) {
		if n < 4 {
			together.Done()
			together.Wait()
		} else if n == 21 {
			w.WriteHeader(http.StatusGone)
		}
	}
	rows := slices.Repeat([]string{`{"n":1}`}, 20)
	out := f.send(slices.Concat(rows, []string{"state"}, rows, []string{"state"})...)
	assert.ErrorContains(t, out.Err(), "410")
	assert.Len(t, out.States(), 1)
}

func TestSlack(t *testing.T) {
	f := newFixture(t, `{"format":"slack"}`)
	f.answer = func(n int, w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, []string{"ok", `{"ok":true}`, `{"ok":false,"error":"not_in_channel"}`}[n])
	}
	began := time.Now()
	out := f.send(`{"text":"<!channel> & <https://a.test|b>","channel":null}`, `{"text":7,"channel":"C1","thread_ts":1512085950.000210}`, "state", `{"text":"x"}`, "state")
	assert.GreaterOrEqual(t, time.Since(began), 2*time.Second)
	assert.Equal(t, []string{
		`{"text":"&lt;!channel&gt; &amp; &lt;https://a.test|b&gt;"}`, `{"text":"7","channel":"C1","thread_ts":"1512085950.000210"}`, `{"text":"x"}`,
	}, f.bodies)
	assert.ErrorContains(t, out.Err(), "not_in_channel")
	assert.Len(t, out.States(), 1)

	assert.ErrorContains(t, f.send(`{"text":"`+strings.Repeat("x", maxSlackText+1)+`"}`, "state").Err(), "40000 characters")

	h, err := open(t.Context(), Config{URL: "https://hooks.slack.com/services/T/B/x"})
	require.NoError(t, err)
	assert.True(t, h.slack, "Slack's own URLs are escaped for without being told")
}

func TestG10ARefusedRowIsItsStreamsTrouble(t *testing.T) {
	tests := []struct {
		config string
		status int
		body   string
		want   protocol.StreamID
	}{
		{`{}`, http.StatusBadRequest, "", events},
		{`{}`, http.StatusUnprocessableEntity, "", events},
		{`{}`, http.StatusUnauthorized, "", protocol.StreamID{}},
		{`{"tries":1}`, http.StatusServiceUnavailable, "", protocol.StreamID{}},
		{`{"format":"slack"}`, http.StatusOK, `{"ok":false,"error":"channel_not_found"}`, events},
		{`{"format":"slack"}`, http.StatusOK, `{"ok":false,"error":"invalid_auth"}`, protocol.StreamID{}},
	}
	for _, tt := range tests {
		f := newFixture(t, tt.config)
		f.answer = func(_ int, w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(tt.status)
			fmt.Fprint(w, tt.body)
		}
		out := f.send(`{"text":"hello"}`, "state")
		require.Error(t, out.Err(), "%+v", tt)
		assert.Equal(t, tt.want, out.FailedStream(), "%+v", tt)
		assert.Empty(t, out.States())
	}
}
