package meilisearch

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"

	"github.com/lighterdata/lighter/connectors/sdk"
	"github.com/lighterdata/lighter/protocol"
)

const (
	// marksIndex holds a mark for each index that was loaded, and for each connection's shared state.
	marksIndex  = "_lighter"
	markVersion = 1
)

// A mark says whose an index is, and how far it has been loaded.
type mark struct {
	Version    int               `json:"version"`
	Connection string            `json:"connection"`
	Stream     protocol.StreamID `json:"stream,omitzero"`
	// Created is the index's creation time; empty from just before it is created.
	Created string `json:"created,omitempty"`
	// Filled says that the last commit left documents in it.
	Filled bool `json:"filled,omitempty"`
	// Void says that the data which the checkpoint covered is gone.
	Void bool `json:"void,omitempty"`

	// Key is what all of its ids were made from; nil if some were numbered.
	Key []string `json:"key,omitempty"`
	// Numbered counts the committed documents whose ids start with Series.
	Series   string `json:"series,omitempty"`
	Numbered int64  `json:"numbered,omitempty"`
	// Settings is a digest of the configured settings that were last applied.
	Settings string `json:"settings,omitempty"`
	// Staging is an index that an overwrite may have left behind.
	Staging string `json:"staging,omitempty"`

	Seq  int64           `json:"seq,omitempty"`
	Body json.RawMessage `json:"body,omitempty"`

	// Swap is written before a swap, which makes the checkpoint move with it.
	Swap *swap `json:"swap,omitempty"`
}

// A swap has happened, and Next is the mark, once Index has that creation time.
type swap struct {
	Index   string `json:"index"`
	Created string `json:"created"`
	Next    *mark  `json:"next"`
}

// A markDocument holds its mark as text, so that Meilisearch changes no number in it.
type markDocument struct {
	ID   string `json:"id"`
	Mark string `json:"mark"`
}

var notInUID = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// uidOf returns the name of a stream's index.
func uidOf(id protocol.StreamID) string { return notInUID.ReplaceAllString(id.Name, "_") }

func digest(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }

func markID(connection string, id protocol.StreamID) string {
	if id == (protocol.StreamID{}) {
		return "shared-" + digest(connection)
	}
	return "index-" + digest(uidOf(id))
}

func (s *server) decodeMark(ctx context.Context, doc markDocument) (m mark, err error) {
	if json.Unmarshal([]byte(doc.Mark), &m) != nil || m.Version > markVersion {
		return m, protocol.Configf("index %s holds a record of a newer format", marksIndex).WithHint("upgrade the connector")
	}
	if pending := m.Swap; pending != nil && pending.Next != nil {
		i, err := s.index(ctx, pending.Index)
		if err != nil || i.CreatedAt == pending.Created {
			return *pending.Next, err
		}
	}
	m.Swap = nil
	return m, nil
}

// mark returns the zero mark if there is none. A stream's may be another connection's.
func (s *server) mark(ctx context.Context, connection string, id protocol.StreamID) (mark, error) {
	var doc markDocument
	if found, err := s.find(ctx, "indexes/"+marksIndex+"/documents/"+markID(connection, id), nil, &doc); !found {
		return mark{}, err
	}
	return s.decodeMark(ctx, doc)
}

// save writes all of the marks or none.
func (s *server) save(ctx context.Context, marks ...mark) error {
	var docs []markDocument
	for _, m := range marks {
		text, err := protocol.Marshal(m)
		if err != nil {
			return err
		}
		docs = append(docs, markDocument{markID(m.Connection, m.Stream), string(text)})
	}
	if docs == nil {
		return nil
	}
	found, err := s.find(ctx, "indexes/"+marksIndex, nil, &index{})
	if err == nil && !found { // a search key must not see states
		err = s.do(ctx, http.MethodPatch, "indexes/"+marksIndex+"/settings",
			map[string][]string{"displayedAttributes": {"id"}, "searchableAttributes": {"id"}})
	}
	if err != nil {
		return err
	}
	t, err := s.enqueue(ctx, http.MethodPost, "indexes/"+marksIndex+"/documents", url.Values{"primaryKey": {"id"}}, docs)
	if err != nil {
		return err
	}
	return s.await(ctx, t)
}

func (m *mark) of(connection string, id protocol.StreamID) bool {
	return m.Connection == connection && m.Stream == id
}

// describes reports whether i is the index that the mark was written for.
func (m *mark) describes(i index) bool {
	return m.Version > 0 && i.CreatedAt != "" && (m.Created == i.CreatedAt || m.Created == "" && i.documents == 0)
}

func (m *mark) missing(i index) bool {
	return m.Void || !m.describes(i) || m.Filled && i.documents == 0
}

// Checkpoints implements [sdk.CheckpointKeeper].
func (s *server) Checkpoints(ctx context.Context, connection string) ([]protocol.Checkpoint, error) {
	const pageSize = 10 // a state can be a megabyte
	var checkpoints []protocol.Checkpoint
	for offset := 0; ; offset += pageSize {
		var page struct{ Results []markDocument }
		query := url.Values{"limit": {strconv.Itoa(pageSize)}, "offset": {strconv.Itoa(offset)}}
		if _, err := s.find(ctx, "indexes/"+marksIndex+"/documents", query, &page); err != nil || len(page.Results) == 0 {
			return checkpoints, err
		}
		for _, doc := range page.Results {
			m, err := s.decodeMark(ctx, doc)
			if err != nil {
				return nil, err
			} else if m.Connection != connection || m.Seq == 0 {
				continue
			}
			c := protocol.Checkpoint{Stream: m.Stream, Seq: m.Seq, Body: m.Body}
			if m.Stream != (protocol.StreamID{}) {
				i, err := s.index(ctx, uidOf(m.Stream))
				if err != nil {
					return nil, err
				}
				c.Missing = m.missing(i)
			}
			checkpoints = append(checkpoints, c)
		}
	}
}

// advanced returns the stored mark with the checkpoint in it.
func (s *server) advanced(ctx context.Context, connection string, c protocol.Checkpoint) (mark, error) {
	m, err := s.mark(ctx, connection, c.Stream)
	switch {
	case err != nil:
		return m, err
	case m.Version > 0 && !m.of(connection, c.Stream):
		return m, protocol.Configf("index %s holds stream %s of connection %s", uidOf(c.Stream), m.Stream, m.Connection).
			WithHint("its state belongs to that stream, and cannot be set through this connection")
	case m.Seq != c.Seq-1:
		return m, sdk.ErrCheckpointMoved
	}
	m.Version, m.Connection, m.Stream, m.Seq, m.Body = markVersion, connection, c.Stream, c.Seq, c.Body
	return m, nil
}

// SetCheckpoints implements [sdk.CheckpointKeeper].
func (s *server) SetCheckpoints(ctx context.Context, connection string, checkpoints []protocol.Checkpoint) (err error) {
	marks := make([]mark, len(checkpoints))
	for i, c := range checkpoints {
		if marks[i], err = s.advanced(ctx, connection, c); err != nil {
			return err
		}
	}
	return s.save(ctx, marks...)
}
