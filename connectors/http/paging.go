package httpsource

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/connectors/internal/template"
	"github.com/lighterdata/lighter/connectors/sdk/httpx"
	"github.com/lighterdata/lighter/protocol"
)

// maxEmptyPages is how many pages in a row may have a new cursor and no records.
const maxEmptyPages = 10_000

func hash(b []byte) uint64 { return xxhash.Sum64(b) }

func (p *Paging) takesValue() bool {
	return p.Type == "page" || p.Type == "offset" || p.Type == "cursor"
}

func (p *Paging) declaresEnd() bool { return p.HasMore+p.IsLast+p.Total+p.TotalPages != "" }

var pagePlaceholder = regexp.MustCompile(`\{\{\s*page\b`)

// startingAt returns the paging with the first value that the stream's own parameters give for its Param.
// Of numbers only page 0 counts: a later one is more likely left from a copied URL than meant to skip records.
func (p *Paging) startingAt(value string) *Paging {
	starting := *p
	switch {
	case p.Type == "cursor" && p.First == "" && !pagePlaceholder.MatchString(value):
		starting.First = Scalar(value)
	case p.Type == "page" && p.Start == nil && value == "0":
		starting.Start = new(int64(0))
	}
	return &starting
}

// endsAtEmptyPage reports whether the API may be asked for a page past its last, having pointed to none.
func (p *Paging) endsAtEmptyPage() bool {
	return p.Type == "page" || p.Type == "offset" || p.NextRecord != "" || p.StopOn == "empty_page"
}

// refusals are the statuses that say nothing of where a list ends.
var refusals = []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired, http.StatusRequestTimeout}

// isPastEnd reports whether the error of a later page stands for an empty one.
func (s *stream) isPastEnd(err error) bool {
	status := httpx.StatusOf(err)
	return s.Paging.endsAtEmptyPage() && slices.Contains(s.IgnoreStatus, status) && !slices.Contains(refusals, status)
}

func emptyAnswer() *httpx.Response { return &httpx.Response{Status: http.StatusNoContent} }

// An address is what a page is asked for by.
type address struct {
	value []byte // {{ page }}
	link  *url.URL
}

// A pager is the position in one series of pages.
type pager struct {
	*Paging
	address               // of the next page
	pages, records, empty int64
	visited               seen.Set // of pages' contents and of cursors
	// promised says that the last page declared that more records follow.
	promised bool
}

// pages calls f with each record of one series of pages. A short page is never the end.
func (r *reader) pages(ctx context.Context, values template.Values, f func([]byte) error) error {
	p := &pager{Paging: r.Paging, visited: seen.Set{}}
	p.value = p.counted()
	if first, complete := r.firstCursor.Render(values, nil); complete && first != "" {
		p.value = template.Quote(first)
	}
	w := &watch{reader: r, values: values, emit: f}
	r.ignored = false
	var previous, current []uint64
	for more := true; more; previous, current = current, previous[:0] {
		if err := r.spend(); err != nil {
			return err
		}
		at := p.address
		page, err := r.fetch(ctx, values, p)
		if p.pages == 0 && slices.Contains(r.IgnoreStatus, httpx.StatusOf(err)) {
			r.ignored = true
			return nil
		}
		if !p.promised && r.isPastEnd(err) {
			page, err = r.parse(emptyAnswer())
		}
		if err != nil {
			return err
		}
		slid, err := w.turnTo(ctx, at, page)
		if err != nil {
			return err
		}
		var content uint64
		for _, record := range page.records {
			current = append(current, hash(record))
			content = content*31 + current[len(current)-1]
		}
		repeated := len(page.records) > 0 && p.revisits(content) && slid == nil
		if more, err = p.advance(page, repeated); err == nil && !more && p.pages == 1 && !r.Single {
			err = p.checkOnlyPage(page)
		}
		if err != nil {
			return fmt.Errorf("%s, page %d: %w", r.label, p.pages, err)
		}
		overlaps := r.Key != nil // a page begins with the end of the last if rows have shifted
		for i, record := range page.records {
			overlaps = overlaps && slices.Contains(previous, current[i])
			if err := w.take(r.shape(record, values), overlaps || repeated); err != nil {
				return err
			}
		}
		if err := w.recover(ctx, slid); err != nil {
			return err
		}
	}
	return w.sweep(ctx)
}

func (p *pager) revisits(h uint64) bool {
	if p.visited.Has(h) {
		return true
	}
	if !p.visited.Add(h) { // a loop shows again soon enough
		clear(p.visited)
	}
	return false
}

// counted returns the next page number or offset. An offset moves by the records
// that came, since a server may cap the page size that was asked for.
func (p *pager) counted() []byte {
	n, start := p.records, int64(0)
	switch p.Type {
	case "page":
		n, start = p.pages, 1
	case "offset":
	default:
		return nil
	}
	if p.Start != nil {
		start = *p.Start
	}
	return strconv.AppendInt(nil, start+n, 10)
}

// advance reports whether another page follows, and moves to it.
func (p *pager) advance(page *page, repeated bool) (more bool, err error) {
	p.pages++
	p.records += int64(len(page.records))
	empty := len(page.records) == 0
	if empty {
		p.empty++
	} else {
		p.empty = 0
	}
	ended, promised, err := p.declaredEnd(page)
	p.promised = promised
	if err != nil || ended || p.Type == "none" || empty && p.StopOn == "empty_page" {
		return false, err
	}
	if p.value = p.counted(); p.value != nil {
		more = !empty || promised && p.Type == "page"
	} else {
		next := p.next(page)
		more = template.String(next) != "" && string(next) != "false"
		repeated = repeated || more && p.revisits(hash(next))
		p.value = next
		if more && p.Type != "cursor" {
			if p.link, err = page.URL.Parse(template.String(next)); err != nil {
				return false, protocol.Configf("the link to the next page is not a URL").WithHint("check paging")
			}
		}
	}
	switch {
	case repeated && p.StopOn == "repeat":
		return false, nil
	case repeated && more:
		return false, protocol.Configf("paging loops: the same page or cursor came back").
			WithHint("check that paging names the parameter that the API reads; if this is how it ends, set has_more, is_last or stop_on")
	case p.empty > maxEmptyPages:
		return false, protocol.Configf("paging loops: %d pages in a row had no records", maxEmptyPages).
			WithHint("if an empty page is the end, set stop_on: empty_page")
	case !more && promised:
		return false, protocol.Configf("the answer says that more records follow, but gives no way to them").WithHint("check the paths under paging")
	}
	return more, nil
}

// signsOfMore are keys by which APIs say that a page is not the last, in lower case and without separators.
var signsOfMore = strings.Fields("next nextcursor nextpage nextpagetoken nextpageurl nexttoken nexturl nextlink @odata.nextlink hasmore hasnext hasnextpage")

// checkOnlyPage keeps a description that lacks paging, or misspells it, from passing one page off as all.
func (p *pager) checkOnlyPage(page *page) error {
	if p.Type == "none" || len(page.records) == 0 || p.declaresEnd() || p.Type != "link" && p.Next != "" && p.next(page) != nil {
		return nil
	}
	signs := find(page.envelope, "", func(key string, value []byte) bool {
		return slices.Contains(signsOfMore, strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(key))) && isSet(value)
	})
	if signs == nil {
		return nil
	}
	return protocol.Configf("%q in the answer suggests more pages, which the description does not lead to", signs[0]).
		WithHint("set or correct paging; if one page is all, say paging: {type: none}")
}

// next returns the next cursor or URL as raw JSON.
func (p *pager) next(page *page) []byte {
	switch {
	case p.Type == "link":
		return template.Quote(page.Link("next"))
	case p.NextHeader != "":
		return template.Quote(page.Header.Get(p.NextHeader))
	case p.NextRecord == "":
		return bytes.Clone(template.Get(page.envelope, p.Next))
	case len(page.records) == 0:
		return nil
	}
	return bytes.Clone(template.Get(page.records[len(page.records)-1], p.NextRecord))
}

// declaredEnd returns what the page says of the end: that it has come, or that it has not.
func (p *pager) declaredEnd(page *page) (ended, promised bool, err error) {
	missing := func(key, path, what string) error {
		if len(page.records) == 0 { // an empty answer may leave out the rest too
			return nil
		}
		return protocol.Configf("the answer has no %s at %q", what, path).WithHint("correct paging.%s", key)
	}
	if p.NextRecord != "" && p.next(page) == nil {
		err = missing("next_from_record", p.NextRecord, "last record with a value")
	}
	for _, flag := range []struct {
		key, path string
		atEnd     bool
	}{{"has_more", p.HasMore, false}, {"is_last", p.IsLast, true}} {
		if flag.path == "" {
			continue
		}
		value, notFlag := strconv.ParseBool(page.text(flag.path))
		if notFlag != nil {
			return false, false, missing(flag.key, flag.path, "true or false")
		}
		ended, promised = ended || value == flag.atEnd, value != flag.atEnd
	}
	for _, count := range []struct {
		key, path string
		reached   int64
	}{{"total", p.Total, p.records}, {"total_pages", p.TotalPages, p.pages}} {
		if count.path == "" {
			continue
		}
		total, notNumber := strconv.ParseInt(page.text(count.path), 10, 64)
		if notNumber != nil {
			return false, false, missing(count.key, count.path, "number")
		}
		ended, promised = ended || count.reached >= total, promised || count.reached < total
	}
	return ended, promised, err
}
