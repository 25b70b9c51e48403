package httpsource

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

type event struct {
	ID int   `json:"id"`
	At int64 `json:"at"`
}

// A feed serves events newest first, in pages, between the Unix times since and until.
type feed struct {
	events    []event
	pageSize  int
	exclusive bool
	fails     func(r *http.Request) bool
	queries   []string
}

func (f *feed) serve(w http.ResponseWriter, r *http.Request) {
	f.queries = append(f.queries, r.URL.RawQuery)
	if f.fails != nil && f.fails(r) {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	number := func(name string, standard int64) int64 {
		if n, err := strconv.ParseInt(r.FormValue(name), 10, 64); err == nil {
			return n
		}
		return standard
	}
	since, until := number("since", 0), number("until", 1<<40)
	events := slices.DeleteFunc(append([]event{}, f.events...), func(e event) bool {
		return e.At < since || e.At > until || f.exclusive && (e.At == since || e.At == until)
	})
	slices.SortStableFunc(events, func(a, b event) int { return int(b.At - a.At) })
	from := min(len(events), int(number("p", 1)-1)*f.pageSize)
	_ = json.NewEncoder(w).Encode(events[from:min(len(events), from+f.pageSize)])
}

const feedStream = "key: id, paging: {type: page, param: p}, incremental: {cursor: at, format: unix, param: since"

func TestA2TheCursorStaysUntilAllPagesAreRead(t *testing.T) {
	api := &feed{pageSize: 1, events: []event{{1, 1e9}}}
	f := newFixture(t, oneStream(feedStream+"}"), api.serve)
	require.Equal(t, []int{1}, f.ids("s", protocol.Append))

	api.events = append(api.events, event{2, 1e9 + 1e4}, event{3, 1e9 + 2e4}, event{4, 1e9 + 3e4})
	api.fails = func(r *http.Request) bool { return r.FormValue("p") == "2" }
	out := f.sync("s", protocol.Append)
	assert.ErrorContains(t, out.Err(), "500")
	assert.Empty(t, out.States())

	api.fails = nil
	assert.Equal(t, []int{4, 3, 2}, f.ids("s", protocol.Append))
	assert.Empty(t, f.ids("s", protocol.Append))
}

// Whatever the bounds mean to the API, each record arrives once: ties, late ones, and those on a window's edge.
func TestEachRecordArrivesOnce(t *testing.T) {
	start := time.Now().Unix() - 3000
	api := &feed{pageSize: 7}
	fixtures := []*fixture{
		newFixture(t, oneStream(feedStream+"}"), api.serve),
		newFixture(t, oneStream(fmt.Sprintf("%s, start: %d, end_param: until, window: 1000s}", feedStream, start)), api.serve),
	}
	testenv.Check(t, func(t *rapid.T) {
		f := fixtures[rapid.IntRange(0, 1).Draw(t, "windows")]
		mode := rapid.SampledFrom([]protocol.DestinationMode{protocol.Append, protocol.AppendDedup}).Draw(t, "mode")
		f.states, api.events, api.exclusive = nil, nil, rapid.Bool().Draw(t, "exclusive")
		newest := start + 1
		for range 3 {
			want := []int{}
			for range rapid.IntRange(0, 5).Draw(t, "events") {
				step := rapid.SampledFrom([]int64{-599, -1, 0, 1, 998, 999, 1000}).Draw(t, "step")
				e := event{len(api.events), min(start+2900, max(start+1, newest+step))}
				api.events, want, newest = append(api.events, e), append(want, e.ID), max(newest, e.At)
			}
			require.ElementsMatch(t, want, f.ids("s", mode))
		}
	})
}

func TestAFailedWindowKeepsTheEarlierOnes(t *testing.T) {
	start := time.Now().Unix() - 3*86400 + 60
	api := &feed{pageSize: 5, events: []event{{1, start + 10}, {2, start + 86400 + 10}, {3, start + 2*86400 + 10}}}
	api.fails = func(*http.Request) bool { return len(api.queries) > 6 }
	f := newFixture(t, oneStream(fmt.Sprintf("%s, start: %d, end_param: until, window: 1d}", feedStream, start)), api.serve)
	out := f.sync("s", protocol.Append)
	require.Error(t, out.Err())
	assert.Len(t, out.Records("s"), 2)
	assert.Equal(t, fmt.Sprintf("p=1&since=%d&until=%d", start, start+86400), api.queries[0])
	api.fails = nil
	assert.Equal(t, []int{3}, f.ids("s", protocol.Append))
}

func TestColumnsAreFoundWhicheverWindowHasRecords(t *testing.T) {
	now := time.Now().Unix()
	for at, limited := range map[int64]bool{now - 50*86400: false, now - 86400: true} {
		api := &feed{pageSize: 5, events: []event{{1, at}}}
		start := fmt.Sprint(now - 100*86400)
		f := newFixture(t, "streams: [{name: s, path: /s, "+feedStream+", start: "+start+", end_param: until, window: 1d}}]",
			func(w http.ResponseWriter, r *http.Request) {
				if limited && r.FormValue("since") == start {
					http.Error(w, "the span is too long", http.StatusBadRequest)
					return
				}
				api.serve(w, r)
			})
		assert.Equal(t, []string{"id", "at"}, names(protocol.Columns(f.Discover()[0].JSONSchema)))
	}
}

func TestARecordFromTheFutureDoesNotHideOthers(t *testing.T) {
	now := time.Now().Unix()
	api := &feed{pageSize: 5, events: []event{{1, now + 1e6}}}
	f := newFixture(t, oneStream(feedStream+"}"), api.serve)
	assert.Equal(t, []int{1}, f.ids("s", protocol.Append))
	api.events = append(api.events, event{2, now})
	assert.Equal(t, []int{2}, f.ids("s", protocol.Append))
}

func TestStateStaysSmall(t *testing.T) {
	const count = 5 * maxUpserted
	for mode, secondsApart := range map[protocol.DestinationMode]float64{protocol.Append: 1, protocol.AppendDedup: 0.01} {
		api := &feed{pageSize: 5000}
		for id := range count {
			api.events = append(api.events, event{id, 1e9 + int64(float64(id)*secondsApart)})
		}
		f := newFixture(t, oneStream(feedStream+"}"), api.serve)
		assert.Len(t, f.ids("s", mode), count)
		assert.Less(t, len(f.states[0].Stream.State), 100<<10)
	}
}

func TestAnUpsertSeesChangesWithinOneDay(t *testing.T) {
	var status string
	f := newFixture(t, oneStream("key: id, incremental: {cursor: day, format: '%d/%m/%Y', param: d}"), func(w http.ResponseWriter, r *http.Request) {
		assert.Contains(t, []string{"", "01/03/2024"}, r.FormValue("d"))
		fmt.Fprintf(w, `[{"id":1,"day":"02\/03\/2024","status":%q}]`, status)
	})
	var counts []int
	for _, status = range []string{"a", "a", "b", "a"} {
		counts = append(counts, len(f.ids("s", protocol.AppendDedup)))
	}
	assert.Equal(t, []int{1, 0, 1, 1}, counts)
}

func TestChildrenOfANewParentAreReadFromTheStart(t *testing.T) {
	parents := `[{"id":"a b"},{"id":"gone"},{"id":null}]`
	feeds := map[string]*feed{"a b": {pageSize: 5, events: []event{{1, 1e9}}}, "new": {pageSize: 5, events: []event{{2, 5e8}}}}
	f := newFixture(t, `streams:
- {name: p, path: /p}
- {name: s, parent: p, path: "/p/{{ parent.id }}", add: {p: "{{ parent.id }}"}, ignore_status: [404], `+feedStream+"}}",
		func(w http.ResponseWriter, r *http.Request) {
			if api := feeds[strings.TrimPrefix(r.URL.Path, "/p/")]; api != nil {
				api.serve(w, r)
			} else if r.URL.Path == "/p" {
				_, _ = io.WriteString(w, parents)
			} else {
				w.WriteHeader(http.StatusNotFound)
			}
		})
	assert.Equal(t, []string{`{"id":1,"at":1000000000,"p":"a b"}`}, f.sync("s", protocol.Append).Records("s"))
	parents = `[{"id":"a b"},{"id":"new"}]`
	assert.Equal(t, []int{2}, f.ids("s", protocol.Append))
	assert.Empty(t, f.ids("s", protocol.Append))
}

func TestACursorBelongsToItsRequest(t *testing.T) {
	api := &feed{pageSize: 5, events: []event{{1, 1e9}}}
	f := newFixture(t, "config: {repo: {}}\n"+oneStream("params: {r: '{{ config.repo }}'}, "+feedStream+"}"), api.serve)
	f.config["values"] = map[string]string{"repo": "one"}
	f.ids("s", protocol.Append)
	f.config["values"] = map[string]string{"repo": "two"}
	assert.ErrorContains(t, f.sync("s", protocol.Append).Err(), "not those that its saved cursor belongs to")
}

func TestSavedStates(t *testing.T) {
	api := &feed{pageSize: 5, events: []event{{1, 1e9 - 1e4}, {2, 1e9}, {3, 1e9}}}
	f := newFixture(t, oneStream(feedStream+"}"), api.serve)
	resume := func(state string) {
		f.states = []*protocol.State{protocol.NewStreamState(protocol.StreamID{Name: "s"}, json.RawMessage(state))}
	}
	resume(`{"version":1,"cursor":"2001-09-09T01:46:40Z","request":"4a64b018200b0646","sent":"AAONfqTGgACoAV6IP8iUjg","floor":"2001-09-09T01:36:40Z"}`)
	assert.Equal(t, []int{3}, f.ids("s", protocol.Append))
	resume(`{"cursor":"2001-09-09T01:46:40Z"}`)
	assert.Equal(t, []int{2, 3}, f.ids("s", protocol.Append))
	resume(`{"version":4}`)
	assert.ErrorContains(t, f.sync("s", protocol.Append).Err(), "newer format")
}

func TestACursorThatIsNotThere(t *testing.T) {
	for body, want := range map[string]string{`[{"id":1}]`: `no record has the cursor "at"`, `[{"at":1700000000000}]`: "not in the format"} {
		f := newFixture(t, oneStream("incremental: {cursor: at, format: unix}"), answers(t, map[string]string{"": body}))
		assert.ErrorContains(t, f.sync("s", protocol.Append).Err(), want)
	}
}
