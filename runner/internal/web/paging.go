package web

import (
	"net/url"
	"strconv"
)

// How many rows a page lists.
const (
	connectionsPerPage = 20
	jobsPerPage        = 25
	linesPerPage       = 500
)

// withQuery returns the request's address with one parameter set.
func withQuery(r *request, name string, value int64) string {
	query := r.URL.Query()
	query.Del("done")
	query.Set(name, strconv.FormatInt(value, 10))
	return (&url.URL{Path: r.URL.Path, RawQuery: query.Encode()}).String()
}

type paging struct{ Previous, Next string }

// paged returns the items on the page that the request asks for.
func paged[T any](r *request, items []T) ([]T, paging) {
	var p paging
	n, _ := number(r, "page", 1)
	last := int64(max(1, (len(items)+connectionsPerPage-1)/connectionsPerPage))
	if n = min(max(n, 1), last); n > 1 {
		p.Previous = withQuery(r, "page", n-1)
	}
	if n < last {
		p.Next = withQuery(r, "page", n+1)
	}
	return items[(n-1)*connectionsPerPage : min(int(n)*connectionsPerPage, len(items))], p
}
