package script

import (
	"context"
	"errors"
	"math"

	lua "github.com/yuin/gopher-lua"

	"github.com/tenderfleet/tender/internal/content/template/guard"
	"github.com/tenderfleet/tender/internal/limits"
)

const (
	// maxStack counts the arguments and locals of all calls together.
	maxStack = 1 << 16
	maxList  = limits.LuaListItems + 1
)

func init() {
	// A table fills the gap up to any index below this, so at the default one assignment takes a gigabyte.
	lua.MaxArrayIndex = maxList
}

// run is one call of a program, in a state of its own.
type run struct {
	program *Program
	state   *lua.LState
	watch   *watch
	budget  *guard.Budget
	// secret says that the input may hold a Secret.
	secret bool
}

func (p *Program) start(ctx context.Context, secret bool) *run {
	const firstStack = 256
	r := &run{program: p, secret: secret}
	r.state = lua.NewState(lua.Options{
		SkipOpenLibs: true, CallStackSize: limits.LuaDepth,
		RegistrySize: firstStack, RegistryGrowStep: firstStack, RegistryMaxSize: maxStack,
	})
	// The renderer bounds the memory that is kept, so the budget need not add up all that was ever made.
	r.budget = guard.NewBudget(guard.Limits{Time: limits.LuaTime, Value: limits.LuaValue, Total: math.MaxInt})
	r.watch = newWatch(ctx, r.budget)
	r.openLibraries()
	r.state.SetContext(r.watch)
	return r
}

func (r *run) close() { r.state.Close() }

// evaluate runs the script's top level, and then its function evaluate with input as the argument and as a global.
func (r *run) evaluate(global string, input lua.LValue) (*lua.LTable, error) {
	if err := r.call(r.state.NewFunctionFromProto(r.program.compiled)); err != nil {
		return nil, err
	}
	entry, ok := r.state.G.Global.RawGetString("evaluate").(*lua.LFunction)
	if !ok {
		return nil, r.program.fault("defines no function evaluate")
	}
	r.state.G.Global.RawSetString(global, input)
	if err := r.call(entry, input); err != nil {
		var failure *Error
		if errors.As(err, &failure) {
			failure.Raised = r.watch.broken == nil
		}
		return nil, err
	}
	result, ok := r.state.Get(-1).(*lua.LTable)
	if !ok {
		return nil, r.program.fault("lua script output is not a lua table")
	}
	return result, nil
}

func (r *run) call(function *lua.LFunction, args ...lua.LValue) error {
	err := r.state.CallByParam(lua.P{Fn: function, NRet: 1, Protect: true}, args...)
	switch {
	case r.watch.Context.Err() != nil:
		return r.watch.Context.Err()
	case err != nil:
		return r.explain(err)
	case r.watch.broken != nil:
		// A last pcall caught it.
		return r.program.stopped(r.watch.broken)
	}
	return nil
}

// require ends the run for good if a limit is broken.
func (r *run) require(withinLimit error) {
	if withinLimit != nil {
		r.watch.broken = withinLimit
		r.state.RaiseError("%s", withinLimit)
	}
}

// fit ends the run before a value of that many bytes is made, if it is too large.
func (r *run) fit(size float64) { r.require(r.budget.CheckSize(size)) }
