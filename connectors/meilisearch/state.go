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

	"github.com/lighterdata/lighter/connectors/sdk/keeper"
	"github.com/lighterdata/lighter/protocol"
)

const (
	// statesIndex holds an indexState for each index that was loaded, and for each connection's shared state.
	statesIndex  = "_lighter"
	stateVersion = 1
)

// An indexState says whose an index is, and how far it has been loaded.
type indexState struct {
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
	// Reserved is the highest number that a commit which did not finish may have given, or 0.
	Reserved int64 `json:"reserved,omitempty"`
	// Settings is a digest of the configured settings that were last applied.
	Settings string `json:"settings,omitempty"`
	// Staging is an index that an overwrite may have left behind.
	Staging string `json:"staging,omitempty"`

	Seq  int64           `json:"seq,omitempty"`
	Body json.RawMessage `json:"body,omitempty"`

	// Swap is written before a swap, which makes the checkpoint move with it.
	Swap *swap `json:"swap,omitempty"`
}

// A swap has happened, and Next is the state, once Index has that creation time.
type swap struct {
	Index   string      `json:"index"`
	Created string      `json:"created"`
	Next    *indexState `json:"next"`
}

// A stateDocument holds its state as text, so that Meilisearch changes no number in it.
type stateDocument struct {
	ID    string `json:"id"`
	State string `json:"mark"`
}

var notInUID = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// uidOf returns the name of a stream's index.
func uidOf(id protocol.StreamID) string { return notInUID.ReplaceAllString(id.Name, "_") }

func digest(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }

func stateID(connection string, id protocol.StreamID) string {
	if id == (protocol.StreamID{}) {
		return "shared-" + digest(connection)
	}
	return "index-" + digest(uidOf(id))
}

func (s *server) decodeState(ctx context.Context, doc stateDocument) (m indexState, err error) {
	err = json.Unmarshal([]byte(doc.State), &m)
	if newer := keeper.CheckFormat("a document of index "+statesIndex, m.Version, stateVersion); newer != nil {
		return m, newer
	}
	if err != nil {
		return m, protocol.Configf("index %s has a document that Lighter did not write, %q", statesIndex, doc.ID).
			WithHint("undo the edit to that document, or delete it if it was added by hand")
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

// state returns the zero state if there is none. A stream's may be another connection's.
func (s *server) state(ctx context.Context, connection string, id protocol.StreamID) (indexState, error) {
	var doc stateDocument
	if found, err := s.find(ctx, "indexes/"+statesIndex+"/documents/"+stateID(connection, id), nil, &doc); !found {
		return indexState{}, err
	}
	return s.decodeState(ctx, doc)
}

// save writes all of the states or none.
func (s *server) save(ctx context.Context, states ...indexState) error {
	var docs []stateDocument
	for _, m := range states {
		text, err := protocol.Marshal(m)
		if err != nil {
			return err
		}
		docs = append(docs, stateDocument{stateID(m.Connection, m.Stream), string(text)})
	}
	if docs == nil {
		return nil
	}
	found, err := s.find(ctx, "indexes/"+statesIndex, nil, &index{})
	if err == nil && !found { // a search key must not see states
		err = s.do(ctx, http.MethodPatch, "indexes/"+statesIndex+"/settings",
			map[string][]string{"displayedAttributes": {"id"}, "searchableAttributes": {"id"}})
	}
	if err != nil {
		return err
	}
	t, err := s.enqueue(ctx, http.MethodPost, "indexes/"+statesIndex+"/documents", url.Values{"primaryKey": {"id"}}, docs)
	if err != nil {
		return err
	}
	return s.await(ctx, t)
}

func (m *indexState) owner() keeper.Owner {
	return keeper.Owner{Connection: m.Connection, Stream: m.Stream}
}

func (m *indexState) of(connection string, id protocol.StreamID) bool {
	return m.Connection == connection && m.Stream == id
}

// describes reports whether i is the index that the state was written for.
func (m *indexState) describes(i index) bool {
	return m.Version > 0 && i.CreatedAt != "" && (m.Created == i.CreatedAt || m.Created == "" && i.documents == 0)
}

func (m *indexState) missing(i index) bool {
	return m.Void || !m.describes(i) || m.Filled && i.documents == 0
}

// place describes i, which has the name uid.
func (m *indexState) place(uid string, i index) keeper.Place {
	p := keeper.Place{Label: fmt.Sprintf("index %q", uid), Exists: i.CreatedAt != "", Items: "documents"}
	if m.describes(i) {
		p.Owner = m.owner()
	}
	return p
}

// ReadCheckpoints implements [keeper.Store].
func (s *server) ReadCheckpoints(ctx context.Context, connection string) ([]keeper.Stored, error) {
	const pageSize = 10 // a state can be a megabyte
	var checkpoints []keeper.Stored
	for offset := 0; ; offset += pageSize {
		var page struct{ Results []stateDocument }
		query := url.Values{"limit": {strconv.Itoa(pageSize)}, "offset": {strconv.Itoa(offset)}}
		if _, err := s.find(ctx, "indexes/"+statesIndex+"/documents", query, &page); err != nil || len(page.Results) == 0 {
			return checkpoints, err
		}
		for _, doc := range page.Results {
			m, err := s.decodeState(ctx, doc)
			if err != nil {
				return nil, err
			} else if m.Connection != connection || m.Seq == 0 {
				continue
			}
			c := keeper.Stored{Checkpoint: protocol.Checkpoint{Stream: m.Stream, Seq: m.Seq, Body: m.Body}}
			c.Covered = m.Stream != protocol.StreamID{}
			if c.Covered {
				i, err := s.index(ctx, uidOf(m.Stream))
				if err != nil {
					return nil, err
				}
				c.Intact = !m.missing(i)
			}
			checkpoints = append(checkpoints, c)
		}
	}
}

// UpdateCheckpoints implements [keeper.Store].
func (s *server) UpdateCheckpoints(ctx context.Context, connection string, _ []protocol.StreamID, update func(keeper.Swap) error) error {
	var states []indexState
	err := update(func(prior int64, c protocol.Checkpoint) (bool, error) {
		m, err := s.state(ctx, connection, c.Stream)
		if err != nil {
			return false, err
		}
		if m.Version > 0 && !m.of(connection, c.Stream) {
			return false, protocol.CodeNotOwned.Refusef("index %q holds %s", uidOf(c.Stream), m.owner()).
				WithHint("its state belongs to that stream, and cannot be set through this connection")
		}
		if m.Seq != prior {
			return false, nil
		}
		m.Version, m.Connection, m.Stream = stateVersion, connection, c.Stream
		m.Seq, m.Body = c.Seq, c.Body
		states = append(states, m)
		return true, nil
	})
	if err != nil {
		return err
	}
	return s.save(ctx, states...)
}
