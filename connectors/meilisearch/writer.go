package meilisearch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/connectors/sdk/httpx"
	"github.com/lighterdata/lighter/connectors/sdk/spool"
	"github.com/lighterdata/lighter/internal/suggest"
	"github.com/lighterdata/lighter/protocol"
)

type writer struct {
	*server
	load    *sdk.Load
	streams []*stream
	line    []byte
	batch   []byte
}

type stream struct {
	*sdk.Target
	uid, primaryKey string
	// key holds the positions of the columns that ids are made from; nil if documents are numbered.
	key   []int
	spool spool.Spool
	// spooled counts the records in it.
	spooled int64
	// staging is an index of this load's that has yet to be deleted.
	staging string
	// hasCommitted says that this load has changed the index.
	hasCommitted bool
}

// Begin implements [sdk.Destination]. It writes nothing.
func (s *server) Begin(ctx context.Context, load *sdk.Load) (sdk.Writer, error) {
	w := &writer{server: s, load: load}
	byUID := map[string]protocol.StreamID{}
	for _, t := range load.Streams {
		st := &stream{Target: t, uid: uidOf(t.ID)}
		if other, taken := byUID[st.uid]; taken {
			return nil, clash(other, t.ID)
		}
		if err := checkName(t.ID); err != nil {
			return nil, t.Fail(err)
		}
		m, i, err := w.admit(ctx, st)
		if err != nil {
			return nil, err
		}
		if err := st.chooseIDs(m, i); err != nil {
			return nil, t.Fail(err)
		}
		w.streams, byUID[st.uid] = append(w.streams, st), t.ID
	}
	for uid := range s.Settings {
		if _, loaded := byUID[uid]; !loaded && len(byUID) > 0 {
			sdk.Infof(ctx, "settings for index %s are not used by these streams%s", uid, suggest.DidYouMean(uid, slices.Sorted(maps.Keys(byUID))))
		}
	}
	return w, nil
}

// admit returns the stream's state and index, if the load may write to that.
func (w *writer) admit(ctx context.Context, st *stream) (m indexState, i index, err error) {
	if m, err = w.state(ctx, w.load.Connection, st.ID); err != nil {
		return m, i, err
	}
	if i, err = w.index(ctx, st.uid); err != nil {
		return m, i, blame(st.Target, err)
	}
	return m, i, st.Fail(m.place(st.uid, i).Admit(w.load.Connection, st.Target))
}

// blame states an error of a request about the stream's own index as the stream's,
// unless it is about the server or the key as a whole.
func blame(t *sdk.Target, err error) error {
	p, failedTask := errors.AsType[*problem](err)
	switch status := httpx.StatusOf(err); {
	case failedTask && p.Type == "invalid_request":
	case status == http.StatusBadRequest, status == http.StatusForbidden, status == http.StatusRequestEntityTooLarge:
	default:
		return err
	}
	return t.Fail(err)
}

// replaceHint is for an index whose ids do not fit. No reload that keeps its documents can change those.
func (st *stream) replaceHint() string {
	return fmt.Sprintf(`write to a new index with "as". Or replace this one with %s --discard-history, which loses each document that the source no longer has`,
		protocol.StreamFlag("--refresh", st.ID))
}

// chooseIDs settles how documents are identified, which must fit those that are already there.
func (st *stream) chooseIDs(m indexState, i index) error {
	if st.Dedup || st.Replace && !st.Incremental { // an append keeps every record, whatever its key
		for _, name := range st.Key {
			st.key = append(st.key, slices.IndexFunc(st.Columns, func(c protocol.Column) bool { return c.Name == name }))
		}
	}
	st.primaryKey = idField
	if st.Dedup && len(st.key) == 1 {
		t := st.Columns[st.key[0]].Type
		if t.Kind == protocol.KindUUID || t.Kind == protocol.KindInteger && t.Bits > 0 && t.Bits <= 64 {
			st.primaryKey = st.Key[0]
		}
	}
	if st.Replace {
		return nil
	}
	st.primaryKey = cmp.Or(i.PrimaryKey, st.primaryKey)
	switch {
	case st.primaryKey != idField && (!st.Dedup || !slices.Equal(st.Key, []string{st.primaryKey})):
		return protocol.CodeSettingsChanged.Refusef("index %s has the primary key %q, so it can only be upserted by that column", st.uid, st.primaryKey).
			WithHint("use mode upsert with that key, or %s", st.replaceHint())
	case st.primaryKey == idField && st.Dedup && i.documents > 0 && m.describes(i) && !slices.Equal(m.Key, st.Key):
		return protocol.CodeSettingsChanged.Refusef("index %s has documents whose ids were not made from the key %q, so an upsert would repeat them", st.uid, st.Key).
			WithHint("%s", st.replaceHint())
	}
	return nil
}

// Write spools a line of the form "OP ID DOCUMENT", with no id for a document to be numbered.
func (w *writer) Write(_ context.Context, r *sdk.Record) (err error) {
	st, op := w.streams[r.Stream.Index], opAdd
	if st.Dedup && r.Deleted {
		op = opDelete
	}
	if w.line, err = st.appendID(append(w.line[:0], op), r); err != nil {
		return st.Fail(err)
	}
	w.line = append(w.line, ' ')
	if op == opAdd {
		w.line = appendDocument(w.line, r)
	}
	st.spooled++
	return st.spool.Add(w.line)
}

const opAdd, opDelete byte = '+', '-'

func (w *writer) Discard(_ context.Context, streams []*sdk.Target) error {
	for _, t := range streams {
		w.streams[t.Index].spool.Drop()
		w.streams[t.Index].spooled = 0
	}
	return nil
}

func (w *writer) Close(ctx context.Context) error {
	for _, st := range w.streams {
		if st.spool.Drop(); st.staging != "" {
			_, _ = w.enqueue(ctx, http.MethodDelete, "indexes/"+st.staging, nil, nil) // else the next commit deletes it
		}
	}
	w.client.Report(ctx)
	return nil
}
