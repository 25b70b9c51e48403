package httpsource

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/connectors/sdk/sdktest"
	"github.com/lighterdata/lighter/protocol"
)

// accounts is an API whose records depend on the token's part before "-".
type accounts struct {
	*fixture
	stream, token string
	mode          protocol.DestinationMode
	filterKey     []byte
	events        map[string][]event
	// volatile makes each record differ with each request.
	volatile bool
	// link is a field of each record otherwise.
	link     int
	requests int
}

const (
	byTime   = "incremental: {cursor: at, format: unix, param: since}"
	byNumber = "incremental: {cursor: at, format: integer, param: since}"

	wholeMinute = 1e9 - 40
)

func hourly(count int, last int64) (events []event) {
	for id := range count {
		events = append(events, event{id, last - 3600*int64(count-1-id)})
	}
	return events
}

// newAccounts returns one whose account "a" has been loaded.
func newAccounts(t *testing.T, mode protocol.DestinationMode, stream string) *accounts {
	a := &accounts{stream: stream, mode: mode, token: "a-1", filterKey: []byte("key"), events: map[string][]event{"a": hourly(50, wholeMinute)}}
	a.fixture = newFixture(t, "", func(w http.ResponseWriter, r *http.Request) {
		a.requests++
		account, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), "-")
		since, _ := strconv.ParseInt(r.FormValue("since"), 10, 64)
		until, _ := strconv.ParseInt(r.FormValue("until"), 10, 64)
		var records []string
		link := a.link
		if a.volatile {
			link = a.requests
		}
		for _, e := range a.events[account] {
			if e.At >= since && (until == 0 || e.At <= until) {
				records = append(records, fmt.Sprintf(`{"id":%d,"at":%d,"owner":%q,"link":%d}`, e.ID, e.At, account, link))
			}
		}
		fmt.Fprintf(w, "[%s]", strings.Join(records, ","))
	})
	require.Equal(t, 50, a.sent())
	return a
}

func (a *accounts) try() *sdktest.Output {
	a.config["description_file"] = writeFile(a.T.(*testing.T), a.header+"auth: {type: bearer, token: "+a.token+"}\n"+oneStream(a.stream))
	stream := sdktest.Configure(protocol.Stream{Name: "s"}, protocol.Incremental, a.mode)
	stream.Lighter = &protocol.StreamOptions{Protection: protocol.Protection{FilterKey: a.filterKey}}
	out := a.Read(sdktest.Catalog(stream), a.states...)
	a.states = append(a.states, out.States()...)
	return out
}

func (a *accounts) sent() int {
	a.T.Helper()
	out := a.try()
	require.NoError(a.T, out.Err())
	return len(out.Records("s"))
}

func (a *accounts) saved() string { return string(a.states[len(a.states)-1].Stream.State) }

func TestAnotherAccountsTokenDoesNotReuseTheCursor(t *testing.T) {
	others := map[string][]event{"older": hourly(30, 9e8), "the same ids and times": hourly(50, wholeMinute)}
	for name, events := range others {
		for _, stream := range []string{"key: id, " + byTime, "key: id, " + byNumber, byTime} {
			t.Run(name+", "+stream, func(t *testing.T) {
				t.Parallel()
				a := newAccounts(t, protocol.Append, stream)
				a.events["b"], a.token = events, "b-1"
				out := a.try()
				require.ErrorContains(t, out.Err(), "as with another account")
				assert.Empty(t, out.Records("s"))
				assert.Empty(t, out.States())

				a.mode = protocol.AppendDedup
				assert.Equal(t, len(events), a.sent())
				assert.Zero(t, a.sent())
			})
		}
	}
}

func TestARotatedTokenGoesOn(t *testing.T) {
	for name, tt := range map[string]struct {
		change func(a *accounts)
		want   int
	}{
		"nothing is new":      {func(*accounts) {}, 0},
		"the newest are gone": {func(a *accounts) { a.events["a"] = a.events["a"][:30] }, 0},
		"all were updated":    {func(a *accounts) { a.events["a"] = hourly(50, 11e8) }, 50},
		"the store was lost":  {func(a *accounts) { a.filterKey = []byte("another") }, 0},
	} {
		for _, mode := range []protocol.DestinationMode{protocol.Append, protocol.AppendDedup} {
			a := newAccounts(t, mode, "key: id, "+byTime)
			tt.change(a)
			a.token = "a-2"
			assert.Equal(t, tt.want, a.sent(), "%s, %s", name, mode)
			before := a.requests
			assert.Zero(t, a.sent())
			assert.Equal(t, 1, a.requests-before, "the next run checks nothing")
		}
	}
}

func TestARotatedTokenGoesOnIfRecordsDifferWithEachRequest(t *testing.T) {
	a := newAccounts(t, protocol.Append, "key: id, "+byNumber)
	a.volatile, a.token = true, "a-2"
	assert.Zero(t, a.sent())
}

func TestARotatedTokenGoesOnIfAFieldHasChangedInAllRecords(t *testing.T) {
	a := newAccounts(t, protocol.Append, "key: id, "+byTime)
	a.events["a"] = hourly(50, 11e8+1)
	require.Equal(t, 50, a.sent())
	a.link, a.token = 1, "a-2"
	assert.Zero(t, a.sent())
}

func TestTakingTheCredentialsOutOfTheStateHoldsForLaterRotations(t *testing.T) {
	a := newAccounts(t, protocol.Append, "key: id, "+byNumber)
	a.link, a.token = 1, "a-2"
	require.ErrorContains(t, a.try().Err(), "as with another account")
	var edited state
	require.NoError(t, json.Unmarshal([]byte(a.saved()), &edited))
	edited.Credentials = ""
	a.resumeFrom(edited)
	assert.Zero(t, a.sent())
	a.token = "a-3"
	assert.Zero(t, a.sent())
}

func TestAnAppendJudgesNewCredentialsOnceTheAPIHasRecords(t *testing.T) {
	a := newAccounts(t, protocol.Append, "key: id, "+byNumber)
	a.token = "b-1"
	assert.Zero(t, a.sent())
	a.events["b"] = hourly(5, 1e5)
	require.ErrorContains(t, a.try().Err(), "as with another account")

	a.events["a"], a.token = nil, "a-2"
	assert.Zero(t, a.sent())
	a.events["a"] = hourly(5, 11e8)
	assert.Equal(t, 5, a.sent())
}

func TestAnUpsertOfAnAPIThatDropsOldRecordsReadsNoOldWindows(t *testing.T) {
	const day = 86400
	now := time.Now().Unix()
	a := newAccounts(t, protocol.AppendDedup, "key: id, "+byTime)
	a.stream = fmt.Sprintf("key: id, incremental: {cursor: at, format: unix, param: since, end_param: until, window: 1d, start: %d}", now-100*day)
	a.states, a.events["a"] = nil, []event{{1, now - day}}
	require.Equal(t, 1, a.sent())
	a.requests, a.events["a"] = 0, []event{{2, now - 60}}
	assert.Equal(t, 1, a.sent())
	assert.Less(t, a.requests, 10)
}

func TestAStateWithNoWitnessesGainsSome(t *testing.T) {
	a := newAccounts(t, protocol.AppendDedup, "key: id, "+byTime)
	a.resumeFrom(state{Version: 1, Cursor: "2001-09-09T01:46:00Z"})
	assert.Equal(t, 1, a.sent())
	a.events["a"][49].At++
	a.token = "a-2"
	assert.Equal(t, 1, a.sent())
	a.events["b"], a.token = hourly(30, 9e8), "b-1"
	assert.Equal(t, 30, a.sent())
}

func TestAnUpsertReadsAResetAPIAgain(t *testing.T) {
	a := newAccounts(t, protocol.AppendDedup, "key: id, "+byNumber)
	a.events["a"] = hourly(5, 1e5)
	assert.Equal(t, 5, a.sent())
	assert.Zero(t, a.sent())
}

func TestAStateSaysNothingOfCredentialsWithoutTheKey(t *testing.T) {
	a := newAccounts(t, protocol.Append, "key: id, "+byTime)
	first := a.saved()
	a.filterKey = []byte("another")
	a.sent()
	assert.NotEqual(t, first, a.saved())
	a.filterKey = nil
	a.sent()
	assert.NotContains(t, a.saved(), "credentials")
}
