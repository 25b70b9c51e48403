package meilisearch

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
)

// maxGivenIDs bounds the memory of [upload.givenIDs]. Tests lower it.
var maxGivenIDs = 500_000

// An upload turns a spool into tasks.
type upload struct {
	*writer
	path, primaryKey string
	state            *indexState
	// deletes follow the batch, and hold no id that was added after its deletion.
	deletes map[string]bool
	queued  []task
	// givenIDs has a hash of each id so far. It is nil in an upsert, where a record replaces the one with its key.
	givenIDs map[uint64]struct{}
	// added counts the records, and repeats those whose id had been given.
	added, repeats int64
}

func (u *upload) run(ctx context.Context, st *stream) error {
	err := st.spool.Drain(func(line []byte) error {
		id, document, _ := bytes.Cut(line[1:], []byte(" "))
		if len(u.batch)+len(line) > u.BatchBytes || len(u.deletes) == maxDeletes {
			if err := u.flush(ctx, maxQueued); err != nil {
				return err
			}
		}
		if line[0] == opDelete {
			u.deletes[string(id)] = true
		} else {
			u.add(u.unlessGiven(id), document)
		}
		return nil
	})
	if err != nil {
		return err
	}
	st.spooled = 0
	if err := u.deleteSurplus(ctx); err != nil {
		return err
	}
	return u.flush(ctx, 0)
}

// deleteSurplus removes the documents of a failed commit whose numbers this one has not given again.
func (u *upload) deleteSurplus(ctx context.Context) error {
	for n := u.state.Numbered + 1; n <= u.state.Reserved; n++ {
		if len(u.deletes) == maxDeletes {
			if err := u.flush(ctx, maxQueued); err != nil {
				return err
			}
		}
		u.deletes[string(u.state.appendID(nil, n))] = true
	}
	u.state.Reserved = 0
	return nil
}

// appendID adds the id of the document with that number.
func (m *indexState) appendID(b []byte, number int64) []byte {
	b = append(b, '_')
	b = append(b, m.Series...)
	b = append(b, '-')
	return strconv.AppendInt(b, number, 10)
}

// unlessGiven returns the id, or nil if the document must be numbered so that it does not replace another.
func (u *upload) unlessGiven(id []byte) []byte {
	if u.givenIDs == nil || len(id) == 0 {
		return id
	}
	sum := sha256.Sum256(id)
	hash := binary.BigEndian.Uint64(sum[:])
	if _, isGiven := u.givenIDs[hash]; isGiven {
		u.repeats++
		return nil
	}
	if len(u.givenIDs) < maxGivenIDs {
		u.givenIDs[hash] = struct{}{}
	}
	return id
}

func (u *upload) add(id, document []byte) {
	u.added++
	delete(u.deletes, string(id))
	b := u.batch
	if cap(b)-len(b) < len(document)+maxID && len(b) > 1<<20 { // growing by steps would leave as much again in garbage
		b = slices.Grow(b, u.BatchBytes-len(b)+maxID)
	}
	if u.primaryKey == idField {
		b = append(append(b, `{"`+idField+`":"`...), id...)
		if len(id) == 0 {
			// A repeat of these rows starts from the same number, and so replaces them.
			u.state.Numbered++
			b = u.state.appendID(b, u.state.Numbered)
		}
		if b, document = append(b, '"'), bytes.TrimSpace(document[1:]); document[0] != '}' {
			b = append(b, ',')
		}
	}
	u.batch = append(append(b, document...), '\n')
}

// flush sends what is pending, and waits until no more than keep tasks are unchecked.
func (u *upload) flush(ctx context.Context, keep int) error {
	send := func(path string, query url.Values, body any) error {
		t, err := u.enqueue(ctx, http.MethodPost, path, query, body)
		u.queued = append(u.queued, t)
		return err
	}
	if len(u.batch) > 0 {
		if err := send(u.path, url.Values{"primaryKey": {u.primaryKey}}, u.batch); err != nil {
			return err
		}
	}
	u.batch = u.batch[:0]
	if len(u.deletes) > 0 {
		if err := send(u.path+"/delete-batch", nil, slices.Collect(maps.Keys(u.deletes))); err != nil {
			return err
		}
	}
	for clear(u.deletes); len(u.queued) > keep; u.queued = u.queued[1:] {
		if err := u.await(ctx, u.queued[0]); err != nil {
			return err
		}
	}
	return nil
}
