package blob

import (
	"sync"
	"time"

	"github.com/tenderfleet/tender/internal/recent"
)

// generationLife keeps content that edits have replaced from filling the budget.
const generationLife = 2 * time.Minute

// Memo keeps values that were used lately. It is safe for concurrent use. Callers share the values and must not change them.
type Memo[K comparable, V any] struct {
	mu     sync.Mutex
	values recent.Map[K, V]
	aged   time.Time
}

// NewMemo returns a memo for values whose sizes add up to about the budget.
func NewMemo[K comparable, V any](budget int) *Memo[K, V] {
	return &Memo[K, V]{values: recent.Map[K, V]{Budget: budget}}
}

// Get returns the value that is kept under a key.
func (m *Memo[K, V]) Get(key K) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values.Get(key)
}

// Put keeps a value.
func (m *Memo[K, V]) Put(key K, value V, size int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.aged) > generationLife {
		m.values.Age()
		m.aged = time.Now()
	}
	m.values.Put(key, value, size)
}
