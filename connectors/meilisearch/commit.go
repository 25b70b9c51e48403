package meilisearch

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/internal/plural"
	"github.com/lighterdata/lighter/protocol"
)

const (
	// maxQueued is the most tasks that wait in Meilisearch, which indexes them faster together.
	maxQueued  = 128
	maxDeletes = 20_000
)

// A step takes one state from what it is to what the commit makes it.
type step struct {
	*stream // nil for the shared state
	// found is the state as stored; now is the same once the index is claimed.
	found, now, next indexState
	index            index
}

// Commit implements [sdk.Writer].
func (w *writer) Commit(ctx context.Context, c *sdk.Commit) error {
	steps, err := w.plan(ctx, c)
	if err != nil {
		return err
	}
	for _, s := range steps {
		if s.stream == nil {
			continue
		}
		if err := w.claim(ctx, s); err != nil {
			return err
		}
		if err := w.fill(ctx, s); err != nil {
			return blame(s.Target, err)
		}
		s.hasCommitted = true
	}
	return w.publish(ctx, steps)
}

// plan makes every check that can refuse the commit before anything is written.
func (w *writer) plan(ctx context.Context, c *sdk.Commit) (steps []*step, err error) {
	connection, byID := w.load.Connection, map[protocol.StreamID]*step{}
	for _, t := range c.Streams {
		s := &step{stream: w.streams[t.Index]}
		if s.found, s.index, err = w.admit(ctx, s.stream); err != nil {
			return nil, err
		}
		s.now = s.found
		if !s.found.of(connection, t.ID) {
			s.now = indexState{Version: stateVersion, Connection: connection, Stream: t.ID, Staging: s.found.Staging}
		}
		s.now.Void = s.now.Seq > 0 && s.found.missing(s.index)
		if s.now.Void && !t.Replace && (t.Resumes || s.hasCommitted) {
			return nil, t.Fail(sdk.LostDuringLoad("emptied or deleted"))
		}
		steps, byID[t.ID] = append(steps, s), s
	}
	swap := func(prior int64, checkpoint protocol.Checkpoint) (bool, error) {
		s := byID[checkpoint.Stream]
		if s == nil {
			s = &step{}
			if s.found, err = w.state(ctx, connection, checkpoint.Stream); err != nil {
				return false, err
			}
			s.now = indexState{Version: stateVersion, Connection: connection, Seq: s.found.Seq, Body: s.found.Body}
			s.next, steps = s.now, append(steps, s)
		}
		s.next.Seq, s.next.Body = checkpoint.Seq, checkpoint.Body
		return s.now.Seq == prior, nil
	}
	err = keeper.Advance(swap, c.Checkpoints)
	return steps, err
}

func (w *writer) unmoved(ctx context.Context, s *step) error {
	stored, err := w.state(ctx, w.load.Connection, s.now.Stream)
	if err == nil && !reflect.DeepEqual(stored, s.found) {
		return sdk.ErrCheckpointMoved
	}
	return err
}

func random() string { return rand.Text()[:10] }

// claim makes sure that the index exists and is marked as the connection's, before any document is written.
func (w *writer) claim(ctx context.Context, s *step) (err error) {
	if left := s.now.Staging; left != "" {
		if err := w.do(ctx, http.MethodDelete, "indexes/"+left, nil); err != nil && !hasCode(err, "index_not_found") {
			return err
		}
		if err := w.unmoved(ctx, s); err != nil { // a killed run's swap may have been in the queue
			return err
		}
	}
	s.now.Staging = ""
	if s.index.CreatedAt == "" {
		s.now.Created, s.now.Settings = "", ""
		if err := w.save(ctx, s.now); err != nil {
			return err
		}
		if s.index, err = w.create(ctx, s.uid, s.primaryKey); err != nil {
			return blame(s.Target, err)
		}
	}
	s.now.Created = s.index.CreatedAt
	if s.Replace {
		s.staging = statesIndex + "_staging_" + random()
		s.now.Staging = s.staging
	} else {
		s.now.Key, s.now.Series = s.idKey(), cmp.Or(s.now.Series, random())
	}
	if !s.Replace && s.key == nil && s.spooled > 0 {
		s.now.Reserved = max(s.now.Reserved, s.now.Numbered+s.spooled)
	}
	if !reflect.DeepEqual(s.now, s.found) {
		err = w.save(ctx, s.now)
	}
	s.found = s.now
	return err
}

func (st *stream) idKey() []string {
	if st.key == nil {
		return nil
	}
	return st.Key
}

// fill sends the stream's spool, to a new index if that is to be swapped in, and completes s.next.
func (w *writer) fill(ctx context.Context, s *step) (err error) {
	next, uid := s.now, cmp.Or(s.staging, s.uid)
	next.Void, next.Key = false, s.idKey()
	if s.next.Seq > 0 {
		next.Seq, next.Body = s.next.Seq, s.next.Body
	}
	settings := map[string]json.RawMessage{}
	if s.Replace {
		next.Series, next.Numbered, next.Reserved = random(), 0, 0
		if _, err = w.create(ctx, uid, s.primaryKey); err == nil {
			err = w.get(ctx, "indexes/"+s.uid+"/settings", nil, &settings)
		}
	}
	if configured := digest(fmt.Sprintf("%s", w.Settings[s.uid])); configured != next.Settings {
		next.Settings = configured
		maps.Copy(settings, w.Settings[s.uid])
	}
	if err == nil && len(settings) > 0 {
		err = w.do(ctx, http.MethodPatch, "indexes/"+uid+"/settings", settings)
	}
	if err != nil {
		return err
	}
	u := &upload{writer: w, path: "indexes/" + uid + "/documents", primaryKey: s.primaryKey, state: &next, deletes: map[string]bool{}}
	if !s.Dedup {
		u.givenIDs = map[uint64]struct{}{}
	}
	if err := u.run(ctx, s.stream); err != nil {
		return err
	}
	if u.repeats > 0 {
		next.Key = nil // an upsert would not find the numbered documents
		sdk.Infof(ctx, "stream %s: %s had the key of an earlier one, and got a running number for an id", s.ID, plural.Count(u.repeats, "record"))
	}
	filled, err := w.index(ctx, uid)
	if merged := u.added - filled.documents; err == nil && s.Replace && !s.Dedup && merged > 0 {
		return protocol.CodeKeyNotUsable.Refusef("%s had the key of an earlier one, which an overwrite can mend only for its first %s",
			plural.Count(merged, "record"), plural.Count(int64(maxGivenIDs), "key")).
			WithHint("the index is as it was. Name a key that identifies a row, or use mode upsert to keep the last record of each key")
	}
	next.Created, next.Filled = filled.CreatedAt, filled.documents > 0
	s.next = next
	return err
}

// publish swaps in the replaced indexes, all at once, and moves the checkpoints.
func (w *writer) publish(ctx context.Context, steps []*step) error {
	var swaps []map[string][]string
	var witness swap
	for _, s := range steps {
		// There is no compare-and-swap, so this is as late as a rival can be noticed.
		if err := w.unmoved(ctx, s); err != nil {
			return err
		}
		if s.stream != nil && s.Replace {
			swaps = append(swaps, map[string][]string{"indexes": {s.uid, s.staging}})
			witness = swap{Index: s.uid, Created: s.next.Created}
		}
	}
	states := make([]indexState, len(steps))
	if swaps != nil {
		for i, s := range steps {
			states[i] = s.now
			states[i].Swap = &swap{witness.Index, witness.Created, &s.next}
		}
		if err := w.save(ctx, states...); err != nil {
			return err
		}
		if err := w.do(ctx, http.MethodPost, "swap-indexes", swaps); err != nil {
			return err
		}
	}
	for i, s := range steps {
		if s.stream != nil && s.Replace {
			if _, err := w.enqueue(ctx, http.MethodDelete, "indexes/"+s.staging, nil, nil); err != nil {
				return err
			}
			live, err := w.index(ctx, s.uid)
			if err != nil {
				return err
			}
			s.staging, s.next.Staging, s.next.Created = "", "", live.CreatedAt
		}
		states[i] = s.next
	}
	return w.save(ctx, states...)
}
