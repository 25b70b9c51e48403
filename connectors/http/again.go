package httpsource

import (
	"context"
	"time"

	"github.com/lighterdata/lighter/connectors/internal/template"
	"github.com/lighterdata/lighter/connectors/sdk/httpx"
)

// askAgain repeats the request for a page. It leaves the reader's own page as it is.
func (r *reader) askAgain(ctx context.Context, values template.Values, at address) (*httpx.Response, error) {
	if r.second == nil {
		r.second = r.api.newReader(r.stream)
	}
	got := r.second.download(ctx, values, &pager{address: at})
	if r.isPastEnd(got.err) {
		return emptyAnswer(), nil
	}
	return got.resp, got.err
}

// recordsOf returns the records of an answer of askAgain, in their final shape.
func (r *reader) recordsOf(resp *httpx.Response, values template.Values) ([][]byte, error) {
	page, err := r.second.parse(resp)
	if err != nil {
		return nil, err
	}
	var records [][]byte
	for _, item := range page.records {
		records = append(records, append([]byte(nil), r.second.shape(item, values)...))
	}
	return records, nil
}

func (r *reader) readAgain(ctx context.Context, values template.Values, at address) ([][]byte, error) {
	resp, err := r.askAgain(ctx, values, at)
	if err != nil {
		return nil, err
	}
	return r.recordsOf(resp, values)
}

// waitForNewValues waits until a value that holds the time of the request, such as a signed link, must have changed.
func waitForNewValues(ctx context.Context) error {
	select {
	case <-time.After(time.Second):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
