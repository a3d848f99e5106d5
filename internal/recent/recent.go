// Package recent has a map that forgets what has not been used lately.
package recent

// Map is a least-recently-used cache with no list. It has two generations: when the young one is full, the old one goes.
// It is not safe for concurrent use.
type Map[Key comparable, Value any] struct {
	// Budget bounds the sum of the values' weights, roughly.
	Budget int

	young, old  map[Key]entry[Value]
	youngWeight int
}

type entry[Value any] struct {
	value  Value
	weight int
}

// Get returns a value, which counts as a use of it.
func (m *Map[Key, Value]) Get(key Key) (value Value, found bool) {
	e, found := m.young[key]
	if !found {
		e, found = m.old[key]
		if found {
			m.Put(key, e.value, e.weight)
		}
	}
	return e.value, found
}

// Put keeps a value, however heavy, at least until the next Put.
func (m *Map[Key, Value]) Put(key Key, value Value, weight int) {
	if m.young == nil || m.youngWeight+weight > m.Budget/2 {
		m.Age()
	}
	m.young[key] = entry[Value]{value, weight}
	m.youngWeight += weight
}

// Age forgets the values that have not been used since the map last aged.
func (m *Map[Key, Value]) Age() {
	m.old, m.young, m.youngWeight = m.young, map[Key]entry[Value]{}, 0
}
