package web

import (
	"cmp"
	"html/template"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

// The tiles that count something other than a health.
const (
	runningTile = "running"
	pausedTile  = paused
)

// A listQuery says which connections the overview shows, and in what order.
type listQuery struct {
	Show, Search string
	// Sort is a key of [orders], with a minus in front to reverse it.
	Sort string
}

func (q listQuery) url() string {
	query := url.Values{"show": {q.Show}, "q": {q.Search}, "sort": {q.Sort}}
	maps.DeleteFunc(query, func(_ string, value []string) bool { return value[0] == "" })
	return (&url.URL{Path: "/", RawQuery: query.Encode()}).String()
}

// Toggling returns the address that turns a tile's filter on or off.
func (q listQuery) Toggling(tile string) string {
	if q.Show == tile {
		tile = ""
	}
	q.Show = tile
	return q.url()
}

// A column is a heading that sorts. Direction is as aria-sort has it.
type column struct{ Label, URL, Direction string }

// Column returns the heading for a key of [orders].
func (q listQuery) Column(key, label string) column {
	c := column{Label: label, Direction: "none"}
	switch cmp.Or(q.Sort, "status") {
	case key:
		c.Direction, key = "ascending", "-"+key
	case "-" + key:
		c.Direction = "descending"
	}
	q.Sort = key
	c.URL = q.url()
	return c
}

// A sortable is a connection with what it can be sorted by.
type sortable struct {
	*registry.Connection
	rank            int
	rows            int64
	succeeded, next time.Time
}

var orders = map[string]func(a, b sortable) int{
	"name":    func(a, b sortable) int { return cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) },
	"status":  func(a, b sortable) int { return cmp.Compare(a.rank, b.rank) },
	"success": func(a, b sortable) int { return a.succeeded.Compare(b.succeeded) },
	"rows":    func(a, b sortable) int { return cmp.Compare(a.rows, b.rows) },
	"next": func(a, b sortable) int {
		return cmp.Or(cmp.Compare(oneIf(a.next.IsZero()), oneIf(b.next.IsZero())), a.next.Compare(b.next))
	},
}

func (q listQuery) sort(list []sortable) {
	key, isReversed := strings.CutPrefix(q.Sort, "-")
	order := orders[key]
	if order == nil {
		order = orders["status"]
	}
	slices.SortStableFunc(list, order)
	if isReversed {
		slices.Reverse(list)
	}
}

// isUnder reports whether a tile counts the connection.
func (v *status) isUnder(tile string) bool {
	return v.Health == tile || tile == runningTile && v.Running || tile == pausedTile && v.Paused
}

// rows returns those of its running job or its last success, or -1.
func (v *status) rows() int64 {
	return cmp.Or(v.RunningJob, v.LastSuccess, noJob).RecordsCommitted
}

var noJob = &store.Job{RecordsCommitted: -1}

func (s *Server) overviewPage(r *request) (any, error) {
	byConnection, err := s.reg.AllLatestJobs(r.ctx)
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	data := struct {
		Total  int
		Tiles  []string
		Counts []int
		listQuery
		Rows []template.HTML
		paging
	}{
		Total: len(r.view.Connections), Tiles: []string{failing, stale, runningTile, healthy, pausedTile},
		listQuery: listQuery{query.Get("show"), query.Get("q"), query.Get("sort")},
	}
	data.Counts = make([]int, len(data.Tiles))
	search := strings.ToLower(strings.TrimSpace(data.Search))
	var listed []sortable
	for _, c := range r.view.Connections {
		v := s.statusWith(c, byConnection[c.Name])
		for i, tile := range data.Tiles {
			if v.isUnder(tile) {
				data.Counts[i]++
			}
		}
		isFound := search == "" || strings.Contains(strings.ToLower(v.Name+" "+v.Source+" "+v.Dest), search)
		if isFound && (data.Show == "" || v.isUnder(data.Show)) {
			listed = append(listed, sortable{c, slices.Index(healths, v.Health), v.rows(), cmp.Or(v.LastSuccess, noJob).FinishedAt, v.NextRun})
		}
	}
	data.sort(listed)
	listed, data.paging = paged(r, listed)
	for _, c := range listed {
		html, err := s.lines.render(s.line(r, s.statusWith(c.Connection, byConnection[c.Name])))
		if err != nil {
			return nil, err
		}
		data.Rows = append(data.Rows, html)
	}
	return page{template: "overview", Title: "Connections", Section: "connections", Poll: pollIdle, Data: data}, nil
}
