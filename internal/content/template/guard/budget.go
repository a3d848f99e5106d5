// Package guard bounds the time and memory that a user's template or script may spend in library functions.
package guard

import (
	"fmt"
	"reflect"
	"time"

	"github.com/tenderfleet/tender/internal/clock"
)

// Limits are the bounds of one run.
type Limits struct {
	Time time.Duration
	// Value is the most bytes in one string, list or map, with all that it holds.
	Value int
	// Total is the most bytes in all results together, whether or not they are kept.
	Total int
}

// maxNesting is deeper than any real object, and is what ends the walk of a value that holds itself.
const maxNesting = 100

// slotSize is what a list spends on one element. A map entry counts as three.
const slotSize = 16

// Error is a message that holds none of the user's data, and so may be shown anywhere.
type Error string

func (e Error) Error() string { return string(e) }

// Errorf formats an Error. The caller vouches for the arguments.
func Errorf(format string, args ...any) error { return Error(fmt.Sprintf(format, args...)) }

// LimitError is an Error which says that a limit has been passed.
type LimitError string

func (e LimitError) Error() string { return string(e) }
func (e LimitError) Unwrap() error { return Error(e) }

// Exceeded formats a LimitError. The caller vouches for the arguments.
func Exceeded(format string, args ...any) error { return LimitError(fmt.Sprintf(format, args...)) }

// Budget is what is left to one run. It is not safe for concurrent use.
type Budget struct {
	limits   Limits
	deadline time.Time
	// began is the process's processor time.
	began time.Duration
	spent int
}

// NewBudget starts the clock.
func NewBudget(limits Limits) *Budget {
	return &Budget{limits: limits, deadline: time.Now().Add(limits.Time), began: clock.ProcessorTime()}
}

// CheckTime fails once the time is up, by the clock and by the processor, so that a busy machine fails no run.
func (b *Budget) CheckTime() error {
	if time.Until(b.deadline) < 0 && clock.ProcessorTime()-b.began > b.limits.Time {
		return Exceeded("ran for longer than the limit of %s", b.limits.Time)
	}
	return nil
}

// CheckSize fails if one value of so many bytes is too large. A float cannot overflow when sizes are multiplied.
func (b *Budget) CheckSize(size float64) error {
	if size > float64(b.limits.Value) {
		return Exceeded("a value would be larger than the limit of %d MiB", b.limits.Value>>20)
	}
	return nil
}

// Spend counts a new value.
func (b *Budget) Spend(size int) error {
	b.spent += size
	if b.spent > b.limits.Total {
		return Exceeded("used more than the limit of %d MiB of memory", b.limits.Total>>20)
	}
	return b.CheckSize(float64(size))
}

// Measure returns about how many bytes the value takes when written out. It fails, without walking further, on one
// that is too large or holds itself: printing or copying that would end the process.
func (b *Budget) Measure(value any) (int, error) {
	m := measurement{limit: b.limits.Value}
	m.add(value, 0)
	if m.tooDeep {
		return 0, Exceeded("a value holds itself, or is nested more than %d deep", maxNesting)
	}
	return m.size, b.CheckSize(float64(m.size))
}

type measurement struct {
	size, limit int
	tooDeep     bool
}

// add reports whether to go on.
func (m *measurement) add(value any, depth int) bool {
	m.size += slotSize + depth
	m.tooDeep = m.tooDeep || depth > maxNesting
	if m.tooDeep || m.size > m.limit {
		return false
	}
	switch v := value.(type) {
	case string:
		m.size += len(v)
	case map[string]any:
		for key, item := range v {
			m.size += len(key)
			if !m.add(item, depth+1) {
				return false
			}
		}
	default:
		return m.addAny(reflect.ValueOf(value), depth)
	}
	return true
}

func (m *measurement) addAny(v reflect.Value, depth int) bool {
	switch v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			if !m.add(v.Index(i).Interface(), depth+1) {
				return false
			}
		}
	case reflect.Map:
		for key, item := range v.Seq2() {
			if !m.add(key.Interface(), depth+1) || !m.add(item.Interface(), depth+1) {
				return false
			}
		}
	default:
	}
	return true
}

// ownSize is the size of a value without what its elements point to.
func ownSize(v reflect.Value) int {
	switch v.Kind() {
	case reflect.Interface:
		return ownSize(v.Elem())
	case reflect.String:
		return v.Len()
	case reflect.Slice:
		return v.Len() * slotSize
	case reflect.Map:
		return v.Len() * 3 * slotSize
	default:
		return 0
	}
}
