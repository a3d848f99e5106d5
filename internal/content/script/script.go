// Package script runs users' Lua, which generates resources or checks health, and compiles the CEL rules of checks.
//
// Every run has a fresh state and cannot reach the host. Nothing here bounds its time or memory, so Generate and Judge
// belong in a child of package renderer. Compile is safe anywhere. Errors give the name and the line. When a script was
// given a Secret, they hold no text that the script computed.
package script

import (
	"maps"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/tenderfleet/tender/internal/limits"
)

// Generate calls a script's evaluate with the objects of templateResourceRefs, and returns the YAML or JSON that it made.
func Generate(name, code string, resources map[string]map[string]any) (string, error) {
	p, err := Compile(name, code)
	if err != nil || strings.TrimSpace(p.code) == "" {
		return "", err
	}
	r := p.start(slices.ContainsFunc(slices.Collect(maps.Values(resources)), mayBeSecret))
	defer r.state.Close()

	input := toLua(r.state, resources)
	r.state.SetGlobal("resources", input)
	result, err := r.evaluate("resources", input)
	if err != nil {
		return "", err
	}
	switch text := result.RawGetString("resources").(type) {
	case lua.LString:
		return string(text), nil
	case *lua.LNilType:
		return "", nil
	default:
		return "", p.fault("the field resources must be a string of YAML or JSON, not a " + text.Type().String())
	}
}

// Health is what a check's script says of an object.
type Health struct {
	Healthy bool
	Message string
}

// Judge calls a check's evaluate with an object, which is nil for a check of metrics alone.
func (p *Program) Judge(object map[string]any, metrics map[string]float64) (Health, error) {
	r := p.start(object != nil && mayBeSecret(object))
	defer r.state.Close()

	input := lua.LNil
	if object != nil {
		input = toLua(r.state, object)
	}
	r.state.SetGlobal("metrics", toLua(r.state, metrics))
	result, err := r.evaluate("obj", input)
	if err != nil {
		return Health{}, err
	}
	return r.health(result, "healthy")
}

// mayBeSecret is true of an object without a kind too, since watchFields can have removed it.
func mayBeSecret(object map[string]any) bool {
	return object["kind"] == "Secret" || object["kind"] == nil
}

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
