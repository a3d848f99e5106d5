package script

import lua "github.com/yuin/gopher-lua"

// Matches calls a resource selector's evaluate with one object. With secret, an error holds no text that the script computed.
func (p *Program) Matches(object map[string]any, secret bool) (bool, error) {
	r := p.start(secret)
	defer r.state.Close()
	result, err := r.evaluate("obj", toLua(r.state, object))
	if err != nil {
		return false, err
	}
	return p.flag(result, "matching")
}

// Passes calls the evaluate of a cluster's check with all its objects. With secret, neither the message nor an error
// holds text that the script computed.
func (p *Program) Passes(objects []map[string]any, secret bool) (Health, error) {
	r := p.start(secret)
	defer r.state.Close()
	result, err := r.evaluate("resources", toLua(r.state, objects))
	if err != nil {
		return Health{}, err
	}
	return r.health(result, "pass")
}

// health reads a result's message, and the field that has its verdict.
func (r *run) health(result *lua.LTable, field string) (Health, error) {
	healthy, err := r.program.flag(result, field)
	return Health{Healthy: healthy, Message: r.publicPart(lua.LVAsString(result.RawGetString("message")))}, err
}

// flag reads a field of a result. A missing one is false.
func (p *Program) flag(result *lua.LTable, field string) (bool, error) {
	value := result.RawGetString(field)
	if value != lua.LNil && value.Type() != lua.LTBool {
		return false, p.fault("the field " + field + " must be true or false, not a " + value.Type().String())
	}
	return value == lua.LTrue, nil
}
