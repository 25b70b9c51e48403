package drift

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	// apiLookback is the default of source-http.
	apiLookback = 10 * time.Minute
	pageSize    = 4
)

// apiDialect is that of the SQLite table behind the API, which the events of tables change.
var apiDialect = dialect{
	types:        map[kind]string{integer: "INTEGER", bigInteger: "INTEGER", decimal: "REAL", text: "TEXT", timestamp: "TEXT"},
	timeLayout:   "2006-01-02T15:04:05.000Z07:00",
	oddTimes:     []func(time.Time) cell{spelled(time.RFC3339Nano, -8), spelled("2006-01-02T15:04:05.000000Z07:00", 9)},
	truncate:     sqliteDialect.truncate,
	swap:         sqliteDialect.swap,
	hasOneWriter: true,
}

// An api serves a table as pages of JSON, in the order of the cursor.
type api struct {
	*table
	url string

	mu sync.Mutex
	// served is the table as it was when the run began, or last changed.
	served tableState
	// afterFirstPage, if set, is called once, before a second page is served.
	afterFirstPage func()
}

func newAPISource(w *world) source {
	a := &api{table: newTable(w, openSQLite(w, w.path("api.db")), apiDialect, endpoint{}, apiLookback)}
	server := httptest.NewServer(a)
	w.atEnd(server.Close)
	a.url = server.URL
	w.api = a
	return a
}

func (a *api) endpoint() endpoint {
	a.publish()
	cursor := a.nameOf(timeColumn)
	incremental := map[string]any{"cursor": cursor}
	if !a.w.has("unfiltered") {
		incremental["param"] = "since"
	}
	paging := map[string]any{"type": "cursor", "param": "after", "next": "next"}
	if a.w.has("offset") {
		paging = map[string]any{"type": "offset", "param": "offset"}
	}
	stream := map[string]any{
		"name": streamName, "path": "/items", "records": "data", "key": a.nameOf(a.primaryKey), "paging": paging, "incremental": incremental,
		// The other columns are inferred.
		"columns": map[string]string{cursor: "timestamptz", codeColumn: "string", versionColumn: "integer", emailColumn: "string"},
	}
	if id, isThere := findColumn(a.columns, serialColumn); isThere {
		stream["columns"].(map[string]string)[id.name] = map[kind]string{integer: "integer", bigInteger: "integer", text: "string"}[id.kind]
	}
	return endpoint{Use: "builtin:source-http", Config: map[string]any{"base_url": a.url, "streams": []any{stream}}}
}

func (a *api) publish() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.served = a.tableState
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	offset, _ := strconv.Atoi(query.Get("offset")) // absent on the first page
	if offset > 0 || query.Has("after") {
		a.interrupt()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	since, isFiltered := position(cell{text: query.Get("since")})
	rows := where(a.served.rows, func(r row) bool {
		at, hasPosition := position(r.cells[timeColumn])
		return pageToken(r) > query.Get("after") && (!isFiltered || hasPosition && at >= since)
	})
	slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(pageToken(a), pageToken(b)) })
	rows = rows[min(offset, len(rows)):]

	var page struct {
		Data []map[string]any `json:"data"`
		Next string           `json:"next,omitempty"`
	}
	page.Data = []map[string]any{}
	for _, r := range rows[:min(pageSize, len(rows))] {
		page.Data = append(page.Data, jsonObject(a.served.columns, r, a.dialect.timeLayout))
	}
	if len(rows) > pageSize && !a.w.has("offset") {
		page.Next = pageToken(rows[pageSize-1])
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(page) // the runner reports an answer that is cut short
}

func (a *api) interrupt() {
	a.mu.Lock()
	call := a.afterFirstPage
	a.afterFirstPage = nil
	a.mu.Unlock()
	if call != nil {
		call()
	}
}

// pageToken sorts rows by their time, and then by their age.
func pageToken(r row) string {
	const sameLength = 1_000_000
	return "t" + cmp.Or(r.cells[timeColumn].text, "0") + "/" + strconv.Itoa(sameLength+r.origin)
}

// changeBetweenPages has the next run's first page followed by a change.
func (a *api) changeBetweenPages(change func()) {
	asked, done := make(chan struct{}), make(chan struct{})
	setHook := func(hook func()) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.afterFirstPage = hook
	}
	setHook(func() {
		close(asked)
		<-done
	})
	a.w.duringRun = func(ended <-chan struct{}) bool {
		a.w.duringRun = nil
		defer close(done)
		select {
		case <-ended:
			setHook(nil)
			return false
		case <-asked:
			change()
			a.publish()
			return true
		}
	}
}

func jsonObject(columns []column, r row, timeLayout string) map[string]any {
	object := map[string]any{}
	for _, c := range columns {
		value := r.cells[c.id]
		moment, isTime := parseTime(value.text)
		switch {
		case value.text == "":
			object[c.name] = nil
		case value.spelling != "":
			object[c.name] = value.spelling[1 : len(value.spelling)-1]
		case isTime:
			object[c.name] = moment.Format(timeLayout)
		case c.kind.isNumber() && json.Valid([]byte(value.text)):
			object[c.name] = json.Number(value.text)
		default:
			object[c.name] = value.text
		}
	}
	return object
}
