package httpsource

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/internal/testenv"
	"github.com/lighterdata/lighter/protocol"
)

func (f *fixture) resumeFrom(saved state) {
	raw, err := json.Marshal(saved)
	require.NoError(f.T, err)
	f.states = []*protocol.State{protocol.NewStreamState(protocol.StreamID{Name: "s"}, raw)}
}

func tied(count int) (events []event) {
	for id := range count {
		events = append(events, event{id, 1e9})
	}
	return events
}

func TestI12ManyRecordsShareTheNewestCursor(t *testing.T) {
	for _, stream := range []string{feedStream, strings.TrimPrefix(feedStream, "key: id, ")} {
		api := &feed{pageSize: 1000, events: tied(5000)}
		f := newFixture(t, oneStream(stream+"}"), api.serve)
		assert.Len(t, f.ids("s", protocol.Append), 5000)
		for range 3 {
			assert.Empty(t, f.ids("s", protocol.Append))
		}
		api.events = append(api.events, event{5000, 1e9}, event{5001, 1e9 - 599})
		assert.Equal(t, []int{5000, 5001}, f.ids("s", protocol.Append), "one more tie, and one that is late")
	}
}

func TestI12AnAppendStopsWhereItCannotRememberItsLookback(t *testing.T) {
	api := &feed{pageSize: maxAppended + 1, events: tied(maxAppended + 1)}
	f := newFixture(t, oneStream("key: id, incremental: {cursor: at, format: unix}"), api.serve)
	out := f.sync("s", protocol.Append)
	require.ErrorContains(t, out.Err(), "more than the limit of 250000 records")
	assert.Contains(t, protocol.AsFailure(out.Err()).Hint, "--mode upsert")
	assert.Empty(t, out.States())
}

func TestI12AnOlderStateThatWasFull(t *testing.T) {
	var sent []sentRecord
	for id := range maxUpserted {
		sent = append(sent, sentRecord{1e15, hash(fmt.Appendf(nil, "1000000000\x00%d", id))})
	}
	saved := state{Version: 1, Cursor: "2001-09-09T01:46:40Z", Floor: "2001-09-09T01:46:40Z", Sent: packPairs(sent)}
	api := &feed{pageSize: 5000, events: append(tied(maxUpserted), event{9000, 1e9 + 1})}
	f := newFixture(t, oneStream(feedStream+"}"), api.serve)
	f.resumeFrom(saved)
	assert.Equal(t, []int{9000}, f.ids("s", protocol.Append))

	api.events = tied(maxUpserted + 1)
	f.resumeFrom(saved)
	assert.ErrorContains(t, f.sync("s", protocol.Append).Err(), "does not say which of them were sent")
}

func TestI12AStateOfVersion3Opens(t *testing.T) {
	api := &feed{pageSize: 5, events: tied(2)}
	f := newFixture(t, oneStream(feedStream+"}"), api.serve)
	f.states = []*protocol.State{protocol.NewStreamState(protocol.StreamID{Name: "s"}, json.RawMessage(
		`{"version":3,"cursor":"2001-09-09T01:46:40Z","request":"4a64b018200b0646","selection":"7de7bdb599c49718","sent":"AAONfqTGgADNF0rBs+c6oQ","floor":"2001-09-09T01:36:40Z"}`))}
	assert.Equal(t, []int{1}, f.ids("s", protocol.Append))
}

func TestI12AVersionIsKnownByItsKeyAndItsMoment(t *testing.T) {
	var record string
	f := newFixture(t, oneStream("key: id, incremental: {cursor: at}"), func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "["+record+"]")
	})
	sent := func(at, link string) int {
		record = fmt.Sprintf(`{"id":1,"at":%q,"link":%q}`, at, link)
		return len(f.ids("s", protocol.Append))
	}
	assert.Equal(t, 1, sent("2024-01-01T12:00:00Z", "a"))
	assert.Equal(t, 0, sent("2024-01-01T14:00:00.000+02:00", "a"), "the same moment")
	assert.Equal(t, 0, sent("2024-01-01T12:00:00Z", "a?signature=2"))
	assert.Equal(t, 1, sent("2024-01-01T04:00:00.5-08:00", "a"), "later, though it sorts first as text")

	record = `{"id":"1","at":"2024-01-01T12:00:00.5Z"},{"id":2,"at":null}`
	assert.Equal(t, []string{`{"id":2,"at":null}`}, f.sync("s", protocol.Append).Records("s"), "the key has become text")
	record = `{"id":2,"at":null,"new":1}`
	assert.Empty(t, f.ids("s", protocol.Append))
}

func TestI8RecordsWithNoCursorArriveOnce(t *testing.T) {
	for _, mode := range []protocol.DestinationMode{protocol.Append, protocol.AppendDedup} {
		dated, undated := `{"id":1,"at":1000000000}`, `{"id":2,"at":null}`
		f := newFixture(t, oneStream("key: id, incremental: {cursor: at, format: unix, param: since}"), func(w http.ResponseWriter, r *http.Request) {
			if r.FormValue("since") == "" {
				fmt.Fprintf(w, "[%s,%s]", dated, undated)
			} else {
				fmt.Fprintf(w, "[%s]", dated)
			}
		})
		assert.Equal(t, []int{1, 2}, f.ids("s", mode))
		undated += `,{"id":3,"at":null}`
		assert.Equal(t, []int{3}, f.ids("s", mode))
		assert.Empty(t, f.ids("s", mode))
	}
}

func TestI1AnUpsertReadsAllAgainForAColumnOrAnotherSelection(t *testing.T) {
	api := &feed{pageSize: 5, events: []event{{1, 1e9}, {2, 2e8}}}
	f := newFixture(t, oneStream("params: {state: open, limit: '5'}, "+feedStream+"}"), api.serve)
	describe := func(params string) {
		f.config["description_file"] = writeFile(t, f.header+oneStream("params: {"+params+"}, "+feedStream+"}"))
	}
	f.ids("s", protocol.AppendDedup)
	filling := sdktest.Configure(protocol.Stream{Name: "s"}, protocol.Incremental, protocol.AppendDedup)
	filling.Lighter = &protocol.StreamOptions{Fill: []string{"at"}}
	assert.Len(t, f.Read(sdktest.Catalog(filling), f.states...).Records("s"), 2)

	describe("state: open, limit: '9', api_key: new")
	assert.Empty(t, f.ids("s", protocol.AppendDedup))
	describe("state: all")
	assert.ErrorContains(t, f.sync("s", protocol.Append).Err(), "may have other records before its saved cursor")
	assert.Equal(t, []int{1, 2}, f.ids("s", protocol.AppendDedup))

	for _, tt := range []struct {
		start string
		want  []int
	}{{"900000000", []int{}}, {"100000000", []int{1, 2}}} {
		f.config["description_file"] = writeFile(t, f.header+oneStream("params: {state: all}, "+feedStream+", start: '"+tt.start+"'}"))
		assert.Equal(t, tt.want, f.ids("s", protocol.AppendDedup), "a later start, then an earlier one")
	}
}

func TestI14AParentThatIsAwayForSomeRuns(t *testing.T) {
	for _, isListed := range []bool{true, false} {
		feeds := map[string]*feed{"a": {pageSize: 5, events: []event{{1, 1e9}}}, "b": {pageSize: 5, events: []event{{2, 5e8}, {3, 1e9}}}}
		var isAway bool
		f := newFixture(t, `streams:
- {name: p, path: /p}
- {name: s, parent: p, path: "/p/{{ parent.id }}", ignore_status: [404], `+feedStream+"}}", func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/p" && isAway && !isListed:
				_, _ = io.WriteString(w, `[{"id":"a"}]`)
			case r.URL.Path == "/p":
				_, _ = io.WriteString(w, `[{"id":"a"},{"id":"b"}]`)
			case r.URL.Path == "/p/b" && isAway:
				w.WriteHeader(http.StatusNotFound)
			default:
				feeds[strings.TrimPrefix(r.URL.Path, "/p/")].serve(w, r)
			}
		})
		assert.Len(t, f.ids("s", protocol.Append), 3)
		isAway = true
		feeds["a"].events = append(feeds["a"].events, event{4, 1e9 + 9000})
		feeds["b"].events = append(feeds["b"].events, event{5, 1e9 + 10})
		assert.Equal(t, []int{4}, f.ids("s", protocol.Append))
		assert.Empty(t, f.ids("s", protocol.Append))
		isAway = false
		assert.Equal(t, []int{5}, f.ids("s", protocol.Append))
	}
}

// A list is an API that is sorted by its cursor, and may change before each answer.
type list struct {
	events      []event
	newestFirst bool
	requests    int
	before      func(request int)
	clock       int64
}

const listPageSize = 3

var listPagings = map[string]string{"offset": "paging: {type: offset, param: offset}, ", "page": "paging: {type: page, param: page}, ", "link": ""}

func newList(count int) *list {
	l := &list{clock: 1e9, before: func(int) {}}
	for id := range count {
		l.put(id)
	}
	return l
}

func (l *list) remove(id int) {
	l.events = slices.DeleteFunc(l.events, func(e event) bool { return e.ID == id })
}

func (l *list) put(id int) {
	l.remove(id)
	l.clock += 3600
	l.events = append(l.events, event{id, l.clock})
}

func (l *list) serve(w http.ResponseWriter, r *http.Request) {
	l.requests++
	l.before(l.requests)
	since, _ := strconv.ParseInt(r.FormValue("since"), 10, 64)
	events := slices.DeleteFunc(append([]event{}, l.events...), func(e event) bool { return e.At < since })
	if l.newestFirst {
		slices.Reverse(events)
	}
	page, _ := strconv.Atoi(cmp.Or(r.FormValue("page"), "1"))
	offset, _ := strconv.Atoi(r.FormValue("offset"))
	events = events[min(offset+(page-1)*listPageSize, len(events)):]
	if len(events) > listPageSize {
		w.Header().Set("Link", fmt.Sprintf("</s?since=%d&page=%d>; rel=next", since, page+1))
	}
	_ = json.NewEncoder(w).Encode(events[:min(listPageSize, len(events))])
}

const listStream = "incremental: {cursor: at, format: unix, param: since}"

func TestI13ARecordSlidesOntoAPageThatWasRead(t *testing.T) {
	changes := map[string]func(*list){
		"updated": func(l *list) { l.put(0) },
		"deleted": func(l *list) { l.remove(0) },
		"a page and more deleted": func(l *list) {
			for id := range 5 {
				l.remove(id)
			}
		},
	}
	for paging, description := range listPagings {
		for name, change := range changes {
			for _, mode := range []protocol.DestinationMode{protocol.Overwrite, protocol.Append, protocol.AppendDedup} {
				api := newList(12)
				api.before = func(request int) {
					if request == 4 { // the third page
						change(api)
					}
				}
				want := []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}
				if name == "updated" && mode != protocol.Overwrite {
					want = append(want, 0)
				}
				f := newFixture(t, oneStream("key: id, "+description+listStream), api.serve)
				assert.ElementsMatch(t, want, f.ids("s", mode), "%s, %s, %s", paging, name, mode)
			}
		}
	}
}

// Whenever a list changes once, a record that was there throughout arrives, and no version arrives twice.
func TestI13NoRecordIsLostOrRepeatedProperty(t *testing.T) {
	var api *list
	var fixtures []*fixture
	for _, paging := range []string{"offset", "page", "link"} {
		fixtures = append(fixtures, newFixture(t, oneStream("key: id, "+listPagings[paging]+listStream), func(w http.ResponseWriter, r *http.Request) { api.serve(w, r) }))
	}
	testenv.Check(t, func(rt *rapid.T) {
		f := fixtures[rapid.IntRange(0, 2).Draw(rt, "paging")]
		mode := rapid.SampledFrom([]protocol.DestinationMode{protocol.Overwrite, protocol.Append}).Draw(rt, "mode")
		f.states, api = nil, newList(rapid.IntRange(4, 12).Draw(rt, "records"))
		api.newestFirst = rapid.Bool().Draw(rt, "newest first")
		old := len(api.events)
		when := rapid.IntRange(2, 6).Draw(rt, "when")
		removed, written := rapid.SliceOfN(rapid.IntRange(0, 11), 0, 5).Draw(rt, "removed"), rapid.SliceOfN(rapid.IntRange(0, 15), 0, 4).Draw(rt, "written")
		api.before = func(request int) {
			if request != when {
				return
			}
			for _, id := range written {
				api.put(id)
			}
			for _, id := range removed {
				api.remove(id)
			}
		}
		out := f.sync("s", mode)
		require.NoError(rt, out.Err())
		records := out.Records("s")
		api.before = func(int) {}
		if mode == protocol.Append {
			records = append(records, f.sync("s", mode).Records("s")...)
		}
		counts := map[event]int{}
		for _, record := range records {
			var e event
			require.NoError(rt, json.Unmarshal([]byte(record), &e))
			if mode == protocol.Overwrite {
				e.At = 0
			}
			counts[e]++
			require.Equal(rt, 1, counts[e], "%v", e)
		}
		for _, e := range api.events {
			if mode == protocol.Overwrite {
				e.At = 0
			}
			require.True(rt, counts[e] == 1 || mode == protocol.Overwrite && e.ID >= old, "%v is missing", e)
		}
	})
}

func TestI13AListWithNoKey(t *testing.T) {
	api := newList(7)
	api.before = func(request int) {
		if request == 2 {
			api.remove(0)
		}
	}
	f := newFixture(t, oneStream(listPagings["offset"]+listStream), api.serve)
	out := f.sync("s", protocol.Append)
	require.ErrorContains(t, out.Err(), "moved between pages")
	assert.Equal(t, protocol.TransientError, protocol.AsFailure(out.Err()).Kind)
	assert.Empty(t, out.States())
	assert.Equal(t, []int{1, 2, 3, 4, 5, 6}, f.ids("s", protocol.Append))

	api.before = func(int) {
		for i := range api.events {
			api.events[i].At++
		}
	}
	assert.Len(t, f.ids("s", protocol.Overwrite), 6, "its records differ with each request")
}

func TestRecheckCanBeTurnedOff(t *testing.T) {
	for setting, want := range map[string]int{"": 5, ", recheck: false": 3} {
		api := newList(6)
		f := newFixture(t, oneStream("paging: {type: page, param: page"+setting+"}"), api.serve)
		assert.Len(t, f.ids("s", protocol.Overwrite), 6)
		assert.Equal(t, want, api.requests)
	}
}

func TestI1ColumnsThatChangeReloadAnUpsertAndRepeatNoAppendedRecord(t *testing.T) {
	for mode, wantAfterRetype := range map[protocol.DestinationMode]int{protocol.Append: 0, protocol.AppendDedup: 3} {
		var idType, rest string
		f := newFixture(t, oneStream("key: id, incremental: {cursor: at, format: unix}"), func(w http.ResponseWriter, _ *http.Request) {
			quote := map[string]string{"string": `"`}[idType]
			fmt.Fprintf(w, `[{"id":%s1%[1]s,"at":1%s},{"id":%[1]s2%[1]s,"at":1000000000%[2]s},{"id":%[1]s3%[1]s,"at":null%[2]s}]`, quote, rest)
		})
		sent := func(moreColumns string) int {
			schema := fmt.Sprintf(`{"properties":{"id":{"type":%q},"at":{"type":"integer"}%s}}`, idType, moreColumns)
			stream := protocol.Stream{Name: "s", JSONSchema: []byte(schema)}
			out := f.Read(sdktest.Catalog(sdktest.Configure(stream, protocol.Incremental, mode)), f.states...)
			require.NoError(t, out.Err())
			f.states = out.States()
			return len(out.Records("s"))
		}
		idType = "integer"
		assert.Equal(t, 3, sent(""))
		idType, rest = "string", `,"more":1`
		assert.Equal(t, wantAfterRetype, sent(`,"more":{"type":"integer"}`), mode)
		assert.Zero(t, sent(`,"more":{"type":"integer"}`), mode)
	}
}

func TestAnAppendStopsIfColumnsHaveChangedSinceTheUpsert(t *testing.T) {
	f := newFixture(t, oneStream(feedStream+"}"), (&feed{pageSize: 5, events: tied(2)}).serve)
	f.resumeFrom(state{Version: stateVersion, Cursor: "2001-09-09T01:46:40Z", Upserted: true, Columns: columnTypes{"gone": "string"}})
	assert.ErrorContains(t, f.sync("s", protocol.Append).Err(), "columns have changed since it was upserted")
}

func TestAnAppendWithNoKeyRepeatsNothingWhenItsFieldsChange(t *testing.T) {
	var body string
	f := newFixture(t, oneStream("incremental: {cursor: at, format: unix}"), func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, body)
	})
	for _, step := range []struct {
		what, body string
		sent       []int
	}{
		{"a first read", `[{"id":1,"at":1000,"user":{"n":5}}]`, []int{1}},
		{"new fields", `[{"id":1,"at":1000,"more":1,"user":{"n":5,"name":"a"}}, {"id":2,"at":1000,"more":1,"user":{"n":6,"name":"b"}}]`, []int{2}},
		{"another order and type", `[{"at":1000,"id":1,"more":"1","user":{"name":"a","n":5}}, {"id":2,"at":1000,"more":"1","user":{"n":6,"name":"b"}}]`, nil},
		{"another value", `[{"at":1000,"id":1,"more":"2","user":{"name":"a","n":5}}, {"id":2,"at":1000,"more":"1","user":{"n":6,"name":"b"}}]`, []int{1}},
	} {
		body = step.body
		assert.ElementsMatch(t, step.sent, f.ids("s", protocol.Append), step.what)
	}

	body = strings.ReplaceAll(body, "more", "renamed")
	out := f.sync("s", protocol.Append)
	require.ErrorContains(t, out.Err(), "dropped, renamed or retyped")
	assert.Contains(t, protocol.AsFailure(out.Err()).Hint, `a new name with "as"`)
	assert.Empty(t, out.States())
}
