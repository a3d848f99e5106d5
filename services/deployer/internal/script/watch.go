package script

import (
	"context"
	"reflect"
	"runtime/metrics"

	lua "github.com/yuin/gopher-lua"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/template/guard"
)

const (
	// stepsPerLook is few, since a few instructions can make a value of limits.LuaValue.
	stepsPerLook = 32
	// allocationsPerCount is how much the process may allocate before a script's memory is counted again.
	allocationsPerCount = limits.LuaMemory / 2
)

// watch keeps a run to its limits of time and memory. gopher-lua has no hooks, but it asks its context for Done before
// every instruction, on the goroutine that runs the script.
type watch struct {
	context.Context
	state  *lua.LState
	budget *guard.Budget
	// broken stays set, so that pcall cannot carry on.
	broken error

	steps       int
	allocated   []metrics.Sample
	nextCountAt uint64
	ended       chan struct{}
}

func newWatch(ctx context.Context, state *lua.LState, budget *guard.Budget) *watch {
	w := &watch{Context: ctx, state: state, budget: budget, allocated: []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}, ended: make(chan struct{})}
	close(w.ended)
	w.nextCountAt = w.allocations() + allocationsPerCount
	return w
}

func (w *watch) Done() <-chan struct{} {
	if w.step() != nil {
		return w.ended
	}
	return nil
}

func (w *watch) Err() error { return w.broken }

// step counts a unit of work, and fails once the run must end.
func (w *watch) step() error {
	if w.steps++; w.broken == nil && w.steps%stepsPerLook == 0 {
		w.broken = w.look()
	}
	return w.broken
}

func (w *watch) look() error {
	if err := w.Context.Err(); err != nil {
		return err
	}
	// What the process allocates says only when to count. The verdict rests on the script's own values.
	if w.allocations() > w.nextCountAt {
		if !holdsAtMost(w.state, limits.LuaMemory) {
			return guard.Errorf("used more than the limit of %d MiB of memory", limits.LuaMemory>>20)
		}
		w.nextCountAt = w.allocations() + allocationsPerCount
	}
	return w.budget.CheckTime()
}

func (w *watch) allocations() uint64 {
	metrics.Read(w.allocated)
	return w.allocated[0].Value.Uint64()
}

// holdsAtMost adds up all that a state can reach. It goes by reflection, since Lua's API shows neither varargs nor
// the empty slots of a table.
func holdsAtMost(state *lua.LState, limit int) bool {
	c := census{seen: map[uintptr]int{}, pending: []reflect.Value{reflect.ValueOf(state)}}
	for len(c.pending) > 0 && c.size <= limit {
		last := len(c.pending) - 1
		next := c.pending[last]
		c.pending = c.pending[:last]
		c.count(next)
	}
	return c.size <= limit
}

type census struct {
	size int
	// seen holds the bytes that are counted at each address.
	seen    map[uintptr]int
	pending []reflect.Value
}

const (
	// shortString is not worth telling apart from its copies.
	shortString = 64
	// mapSlot is about what an entry of a map takes, and mapSlots how many gopher-lua makes room for at first.
	mapSlot, mapSlots = 48, 16
)

// add counts the bytes at an address once, and reports whether they are new.
func (c *census) add(address uintptr, size int) bool {
	counted, seen := c.seen[address]
	if !seen || size > counted {
		c.size += size - counted
		c.seen[address] = size
	}
	return !seen
}

func (c *census) count(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		if v.Len() <= shortString {
			c.size += v.Len()
		} else {
			c.add(v.Pointer(), v.Len())
		}
	case reflect.Interface:
		c.count(v.Elem())
	case reflect.Pointer:
		// The watch leads to the caller's context, and compiled code is no part of a run.
		foreign := v.Type() == reflect.TypeFor[*watch]() || v.Type() == reflect.TypeFor[*lua.FunctionProto]()
		if !v.IsNil() && !foreign && c.add(v.Pointer(), int(v.Type().Elem().Size())) {
			c.pending = append(c.pending, v.Elem())
		}
	case reflect.Struct:
		for i := range v.NumField() {
			c.count(v.Field(i))
		}
	case reflect.Slice:
		c.size += v.Cap() * int(v.Type().Elem().Size())
		for i := range v.Len() {
			c.count(v.Index(i))
		}
	case reflect.Map:
		if !v.IsNil() {
			c.size += max(v.Len(), mapSlots) * mapSlot
		}
		for entry := v.MapRange(); entry.Next(); {
			c.count(entry.Key())
			c.count(entry.Value())
		}
	default:
	}
}
