package template

import (
	"reflect"
	"time"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/limits"
)

// maxNesting is deeper than any real object, and is what ends the walk of a value that holds itself.
const maxNesting = 100

// slotSize is what a list spends on one element. A map entry counts as three.
const slotSize = 16

// budget bounds the time and memory of one run. It is not safe for concurrent use.
//
// A worker's templates run in a child process, which has limits of its own. The budget is for the planner, which renders
// names, paths and triggers in its own process so that planning stays a pure function. Every run has a budget, so that a
// template passes or fails alike in both places.
type budget struct {
	timeLimit time.Duration
	deadline  time.Time
	// began is the process's processor time at the start.
	began time.Duration
	// spent adds up the bytes of all results, whether or not they are kept.
	spent int
}

func newBudget(timeLimit time.Duration) *budget {
	return &budget{timeLimit: timeLimit, deadline: time.Now().Add(timeLimit), began: clock.ProcessorTime()}
}

// checkTime fails once the time is up, by the clock and by the processor, so that a busy machine fails no run.
func (b *budget) checkTime() error {
	if time.Until(b.deadline) < 0 && clock.ProcessorTime()-b.began > b.timeLimit {
		return exceeded("ran for longer than the limit of %s", b.timeLimit)
	}
	return nil
}

// checkSize fails if one value of so many bytes is too large. A float cannot overflow when sizes are multiplied.
func (b *budget) checkSize(size float64) error {
	if size > limits.TemplateOutput {
		return exceeded("a value would be larger than the limit of %d MiB", limits.TemplateOutput>>20)
	}
	return nil
}

// spend counts a new value.
func (b *budget) spend(size int) error {
	b.spent += size
	if b.spent > limits.TemplateMemory {
		return exceeded("used more than the limit of %d MiB of memory", limits.TemplateMemory>>20)
	}
	return b.checkSize(float64(size))
}

// measure returns about how many bytes the value takes when written out. It fails, without walking further, on a value
// that is too large or holds itself, since printing or copying such a value would end the process.
func (b *budget) measure(value any) (int, error) {
	m := measurement{}
	m.add(value, 0)
	if m.tooDeep {
		return 0, exceeded("a value holds itself, or is nested more than %d deep", maxNesting)
	}
	return m.size, b.checkSize(float64(m.size))
}

type measurement struct {
	size    int
	tooDeep bool
}

// add reports whether to go on.
func (m *measurement) add(value any, depth int) bool {
	m.size += slotSize + depth
	m.tooDeep = m.tooDeep || depth > maxNesting
	if m.tooDeep || m.size > limits.TemplateOutput {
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
