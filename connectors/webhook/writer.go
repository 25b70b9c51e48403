package webhook

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/lighterdata/lighter/connectors/internal/template"
	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/httpx"
	"github.com/lighterdata/lighter/connectors/sdk/spool"
	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
)

const (
	maxBatchBytes = 1 << 20
	// maxTwins is how many rows without a key are remembered, to tell equal ones apart.
	maxTwins  = 200_000
	keyLength = 32
)

type writer struct {
	*hook
	record     *template.JSON
	style      template.Style
	connection string
	spools     []spool.Spool
	twins      map[[16]byte]int32
	line       []byte
}

// Begin implements [sdk.Destination].
func (h *hook) Begin(_ context.Context, load *sdk.Load) (_ sdk.Writer, err error) {
	w := &writer{hook: h, record: h.record, connection: load.Connection, spools: make([]spool.Spool, len(load.Streams)), twins: map[[16]byte]int32{}}
	if h.slack {
		w.style = slackStyle
	}
	if w.record == nil {
		w.record, err = template.ParseJSON([]byte(slackTemplate))
		return w, err
	}
	// A template may serve several streams, so a column need only be in one.
	var columns []string
	for _, t := range load.Streams {
		if t.Columns == nil {
			return w, nil
		}
		for _, c := range t.Columns {
			columns = append(columns, c.Name)
		}
	}
	for _, ref := range w.record.Refs {
		if ref.Name == "record" && ref.Path != "" && !slices.ContainsFunc(columns, func(name string) bool { return strings.HasPrefix(ref.Path+".", name+".") }) {
			return nil, protocol.Configf("template: %s names no column%s", ref, suggest.DidYouMean(ref.Path, columns))
		}
	}
	return w, nil
}

// key depends on the connection, the stream and the row alone. Equal rows of a
// stream with no key are different events, so they are also counted.
func (w *writer) key(r *sdk.Record) []byte {
	w.line = append(fmt.Appendf(w.line[:0], "%q %q %q ", w.connection, r.Stream.ID.Namespace, r.Stream.ID.Name), r.Data...)
	sum := sha256.Sum256(w.line)
	if row := [16]byte(sum[:]); r.Stream.Key == nil {
		if len(w.twins) == maxTwins {
			clear(w.twins)
		}
		if w.twins[row]++; w.twins[row] > 1 {
			sum = sha256.Sum256(strconv.AppendInt(row[:], int64(w.twins[row]), 10))
		}
	}
	return hex.AppendEncode(nil, sum[:keyLength/2])
}

func values(t *sdk.Target, key []byte) template.Values {
	return template.Values{"stream": template.Quote(t.ID.Name), "key": protocol.AppendString(nil, key)}
}

// Write spools the record's key and payload.
func (w *writer) Write(_ context.Context, r *sdk.Record) error {
	key := w.key(r)
	v := values(r.Stream, key)
	v["record"] = r.Data
	w.line = w.record.Append(append(w.line[:0], key...), v, w.style)
	if w.slack {
		if err := checkSlack(w.line[keyLength:]); err != nil {
			return r.Stream.Fail(err)
		}
	}
	return w.spools[r.Stream.Index].Add(w.line)
}

func (w *writer) Commit(ctx context.Context, c *sdk.Commit) error {
	for _, t := range c.Streams {
		sent, err := w.drain(ctx, t)
		if err == nil {
			continue
		}
		if sent > 0 {
			err = fmt.Errorf("after %s of stream %s that the next run will send again: %w", plural.Count(sent, "row"), t.ID, err)
		}
		if refusesRow(err) {
			return t.Fail(err)
		}
		return err
	}
	return nil
}

// refusesRow reports whether the receiver objects to what was sent, and so may take another stream's rows.
func refusesRow(err error) bool {
	switch httpx.StatusOf(err) {
	case http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return true
	}
	return errors.As(err, new(refusedMessage))
}

// drain sends a stream's spool, and returns how many rows were accepted.
func (w *writer) drain(ctx context.Context, t *sdk.Target) (int64, error) {
	var sent atomic.Int64
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(w.Concurrency)
	var keys, list []byte
	flush := func() {
		rows := int64(len(keys) / keyLength)
		req := w.request(t, keys, list)
		keys, list = nil, nil
		requests.Go(func() error {
			_, err := w.client.Do(ctx, req)
			if err == nil {
				sent.Add(rows)
			}
			return err
		})
	}
	err := w.spools[t.Index].Drain(func(line []byte) error {
		if len(keys) == w.BatchSize*keyLength || len(keys) > 0 && len(list)+len(line) > maxBatchBytes {
			flush()
		}
		keys, list = append(keys, line[:keyLength]...), append(append(list, ','), line[keyLength:]...)
		return ctx.Err()
	})
	if err == nil && keys != nil {
		flush()
	}
	if failed := requests.Wait(); failed != nil {
		err = failed
	}
	if status, ok := errors.AsType[*httpx.StatusError](err); ok && status.Status == http.StatusBadRequest {
		err = &protocol.Failure{Kind: protocol.ConfigError, Err: err, Hint: "the receiver refuses this payload; its own log should say why. Correct template, or the row"}
	}
	return sent.Load(), err
}

// request takes the rows' keys, and their payloads with a comma before each.
func (w *writer) request(t *sdk.Target, keys, list []byte) httpx.Request {
	key, body := keys, list[1:]
	if len(keys) > keyLength {
		sum := sha256.Sum256(keys)
		key = hex.AppendEncode(nil, sum[:keyLength/2])
	}
	if w.batch != nil {
		v := values(t, key)
		v["records"] = bytes.Join([][]byte{{'['}, body, {']'}}, nil)
		body = w.batch.Append(nil, v, template.Style{})
	}
	req := httpx.Request{Method: w.Method, Body: body, Header: http.Header{}}
	if w.IdempotencyHeader != "" {
		req.Header.Set(w.IdempotencyHeader, string(key))
	}
	return req
}

func (w *writer) Discard(_ context.Context, streams []*sdk.Target) error {
	for _, t := range streams {
		w.spools[t.Index].Drop()
	}
	return nil
}

func (w *writer) Close(ctx context.Context) error {
	for i := range w.spools {
		w.spools[i].Drop()
	}
	w.client.Report(ctx)
	return nil
}
