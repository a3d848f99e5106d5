package script

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/tenderfleet/tender/internal/limits"
)

// maxStack counts the arguments and locals of all calls together.
const maxStack = 1 << 16

func init() {
	// A table fills the gap up to any index below this, so at the default one assignment takes a gigabyte.
	lua.MaxArrayIndex = limits.LuaListItems + 1
}

// run is one call of a program, in a state of its own.
type run struct {
	program *Program
	state   *lua.LState
	// secret says that the input may hold a Secret.
	secret bool
}

func (p *Program) start(secret bool) *run {
	const firstStack = 256
	state := lua.NewState(lua.Options{
		SkipOpenLibs: true, CallStackSize: limits.LuaDepth,
		RegistrySize: firstStack, RegistryGrowStep: firstStack, RegistryMaxSize: maxStack,
	})
	openLibraries(state)
	return &run{program: p, state: state, secret: secret}
}

// evaluate runs the script's top level, and then its function evaluate with input as the argument and as a global.
func (r *run) evaluate(global string, input lua.LValue) (*lua.LTable, error) {
	if err := r.call(r.state.NewFunctionFromProto(r.program.compiled)); err != nil {
		return nil, r.explain(err)
	}
	entry, ok := r.state.G.Global.RawGetString("evaluate").(*lua.LFunction)
	if !ok {
		return nil, r.program.fault("defines no function evaluate")
	}
	r.state.G.Global.RawSetString(global, input)
	if err := r.call(entry, input); err != nil {
		failure := r.explain(err)
		failure.Raised = true
		return nil, failure
	}
	result, ok := r.state.Get(-1).(*lua.LTable)
	if !ok {
		return nil, r.program.fault("lua script output is not a lua table")
	}
	return result, nil
}

func (r *run) call(function *lua.LFunction, args ...lua.LValue) error {
	return r.state.CallByParam(lua.P{Fn: function, NRet: 1, Protect: true}, args...)
}
