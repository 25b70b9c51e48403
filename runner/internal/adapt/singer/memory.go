package singer

import (
	"sync"
	"time"
)

// rememberFor covers the time between a job's first command and its read.
const rememberFor = 10 * time.Minute

// A memory spares the later commands of a job from asking a tap what an earlier one did.
type memory[V comparable] struct{ values sync.Map }

func (m *memory[V]) get(key string) (V, bool) {
	stored, _ := m.values.Load(key)
	value, ok := stored.(V)
	return value, ok
}

func (m *memory[V]) put(key string, value V) {
	m.values.Store(key, value)
	time.AfterFunc(rememberFor, func() { m.values.CompareAndDelete(key, value) })
}
