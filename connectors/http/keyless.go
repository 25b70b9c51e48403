package httpsource

import (
	"context"
	"slices"

	"github.com/lighterdata/lighter/connectors/internal/seen"
	"github.com/lighterdata/lighter/protocol"
)

// This file checks the numbered pages of a stream with no key. An edited record looks like another there,
// so a slide cannot be mended. It fails the read.

// checkWithoutKey fails if a record may have been lost or repeated. now is the page before the current one, as it has come again.
func (w *watch) checkWithoutKey(ctx context.Context, at address, now [][]byte, current *page) error {
	const giveKey = "give the stream a key in its description, so that the read can fetch what it missed"
	was := w.previous
	skipsGrowth := len(now) > len(was) && w.Paging.Type != "offset" && len(current.records) > 0
	if len(now) < len(was) || skipsGrowth {
		return w.moved(giveKey)
	}
	if w.endHolds(now) {
		return nil
	}
	if err := waitForNewValues(ctx); err != nil {
		return err
	}
	later, err := w.readAgain(ctx, w.values, at)
	if err != nil {
		return err
	}
	w.noteVolatile(now, later)
	sample := slices.Clip(was)
	if len(current.records) > 0 {
		sample = append(sample, w.shape(current.records[0], w.values))
	}
	switch {
	case !w.tellsApart(sample):
		return &protocol.Failure{
			Kind:    protocol.TransientError,
			Message: w.label + ": its records differ too much from one request to the next to show whether any moved between pages",
			Hint:    "give the stream a key in its description; or if its list does not change while it is read, set recheck: false under paging",
		}
	case !w.endHolds(now):
		return w.moved(giveKey)
	}
	return nil
}

// endHolds reports whether the last record of the previous page is still at its place.
func (w *watch) endHolds(now [][]byte) bool {
	last := len(w.previous) - 1
	return last < 0 || w.steadySum(w.previous[last]) == w.steadySum(now[last])
}

func fieldsOf(record []byte) []fieldDigest { return appendFields(nil, &seen.Digester{}, record) }

// steadySum digests the fields of a record that are not volatile.
func (w *watch) steadySum(record []byte) (sum uint64) {
	for _, f := range fieldsOf(record) {
		if !w.volatile[f.path] {
			sum += f.value
		}
	}
	return sum
}

// noteVolatile notes the fields that differ between two answers for one page.
func (w *watch) noteVolatile(first, second [][]byte) {
	if w.volatile == nil {
		w.volatile = map[uint64]bool{}
	}
	for i := range min(len(first), len(second)) {
		balance := map[fieldDigest]int{}
		for _, f := range fieldsOf(first[i]) {
			balance[f]++
		}
		for _, f := range fieldsOf(second[i]) {
			balance[f]--
		}
		for f, n := range balance {
			if n != 0 {
				w.volatile[f.path] = true
			}
		}
	}
}

// tellsApart reports whether the other fields differ among most of the records. They do not
// if records slid between those two answers, since every field that moved then passes for volatile.
func (w *watch) tellsApart(records [][]byte) bool {
	distinct := map[uint64]bool{}
	for _, record := range records {
		distinct[w.steadySum(record)] = true
	}
	return len(w.volatile) == 0 || 2*len(distinct) > len(records)
}
