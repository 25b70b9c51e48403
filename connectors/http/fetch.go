package httpsource

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/template"
	"github.com/lighterdata/lighter/connectors/sdk/httpx"
	"github.com/lighterdata/lighter/protocol"
)

// request builds the request for a page: at link, or if that is nil at the stream's own URL.
func (r *reader) request(values template.Values, link *url.URL) (req httpx.Request, err error) {
	req = httpx.Request{Method: r.Method, Name: r.label, Buffer: &r.buffers[r.fetched%2]}
	r.fetched++
	path, _ := r.path.Render(values, func(value string) string {
		if strings.Trim(value, ".") == "" {
			err = protocol.Configf("%s: a value for the path is missing, empty or only dots", r.label).
				WithHint("check the names in its placeholders, and that their settings are given")
		}
		return escape(value)
	})
	query := url.Values{}
	for _, f := range r.params {
		if value, complete := f.value.Render(values, nil); complete {
			query.Add(f.name, value)
		}
	}
	req.URL, req.Header = cmp.Or(link, r.api.client.URL(path, query)), http.Header{}
	for _, f := range r.headers {
		if value, complete := f.value.Render(values, nil); complete {
			req.Header.Set(f.name, value)
		}
	}
	if r.body != nil {
		req.Body = r.body.Append(nil, values, template.Style{OmitNull: true})
	}
	return req, err
}

func (a *api) do(ctx context.Context, req httpx.Request) (*httpx.Response, error) {
	a.requesting.Lock()
	defer a.requesting.Unlock()
	return a.client.Do(ctx, req)
}

// A download is an answer that is on its way.
type download struct {
	resp *httpx.Response
	err  error
}

// fetch gets a page. Given a pager that is sure of the page after it, it asks
// for that before it parses this one, and the next call takes that answer.
// There is never more than one request under way, and it is wasted only if this page is an error.
func (r *reader) fetch(ctx context.Context, values template.Values, p *pager) (*page, error) {
	got := r.download(ctx, values, p)
	if got.err != nil {
		return nil, got.err
	}
	if r.eager {
		r.fetchAhead(ctx, values, p, got.resp)
	}
	return r.parse(got.resp)
}

func (r *reader) download(ctx context.Context, values template.Values, p *pager) (got download) {
	if r.ahead != nil {
		got, r.ahead = <-r.ahead, nil
		return got
	}
	values["page"] = p.value
	req, err := r.request(values, p.link)
	if err != nil {
		return download{err: err}
	}
	got.resp, got.err = r.api.do(ctx, req)
	return got
}

func (r *reader) parse(resp *httpx.Response) (*page, error) {
	r.page.Response = resp
	if err := r.page.split(&r.Stream); err != nil {
		return nil, fmt.Errorf("%s: %w", r.label, err)
	}
	return &r.page, nil
}

// maxAhead is the largest page beside which another is held.
const maxAhead = 4 << 20

func (r *reader) fetchAhead(ctx context.Context, values template.Values, p *pager, resp *httpx.Response) {
	if p.declaresEnd() || p.StopOn != "" || len(resp.Body) > maxAhead {
		return
	}
	next := pager{Paging: p.Paging, pages: p.pages + 1}
	switch {
	case p.Type == "page" && !r.Single && template.Get(resp.Body, strings.TrimPrefix(r.Records+".0", ".")) != nil:
		values["page"] = next.counted()
	case p.Type == "link" && resp.Link("next") != "":
		if next.link, _ = resp.URL.Parse(resp.Link("next")); next.link == nil {
			return
		}
	default:
		return
	}
	if req, err := r.request(values, next.link); err == nil { // else the next call reports it
		ahead := make(chan download, 1)
		r.ahead = ahead
		go func() {
			resp, err := r.api.do(ctx, req)
			ahead <- download{resp, err}
		}()
	}
}
