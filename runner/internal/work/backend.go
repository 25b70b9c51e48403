package work

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/store"
)

// A Backend keeps the contents of one queue.
type Backend interface {
	// Update calls change with the contents, which no other worker has meanwhile. change reports whether it altered them.
	Update(ctx context.Context, change func(*Contents) bool) error
	// Changed returns a channel that is closed at the next change, or nil if the backend cannot tell.
	Changed() <-chan struct{}
}

// InMemory returns the backend for workers in one process.
func InMemory() Backend { return &memory{changed: make(chan struct{})} }

type memory struct {
	mu       sync.Mutex
	contents Contents
	changed  chan struct{}
}

func (m *memory) Update(_ context.Context, change func(*Contents) bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if change(&m.contents) {
		close(m.changed)
		m.changed = make(chan struct{})
	}
	return nil
}

func (m *memory) Changed() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.changed
}

// InStore returns the backend for the workers of a job that several processes share.
func InStore(sharing store.Sharing, job int64) Backend { return stored{sharing, job} }

type stored struct {
	sharing store.Sharing
	job     int64
}

func (s stored) Update(ctx context.Context, change func(*Contents) bool) error {
	return s.sharing.UpdateQueue(ctx, s.job, func(saved json.RawMessage) (json.RawMessage, error) {
		var contents Contents
		if err := json.Unmarshal(saved, &contents); err != nil || !change(&contents) {
			return nil, err
		}
		return protocol.Marshal(contents)
	})
}

func (stored) Changed() <-chan struct{} { return nil }
