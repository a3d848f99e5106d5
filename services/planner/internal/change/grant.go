package change

import (
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Grant reports whether the sender of an event may change an object. Nil allows all.
type Grant func(api.Key) bool

func (g Grant) allows(key api.Key) bool { return g == nil || g(key) }

// GrantOf returns what a token may change with an event of a type. If it may not send the type at all, problem says so.
func GrantOf(token *api.TokenSpec, t wire.Type) (grant Grant, problem string) {
	objects := token.Objects
	switch {
	case token.Role == api.RoleAdmin:
		return nil, ""
	case token.Role != api.RolePublisher:
		return nil, "a " + string(token.Role) + "'s token cannot send events"
	case !t.IsTenders():
		return nil, ""
	case t == wire.TypeClusterLabel:
		return func(key api.Key) bool {
			return objects == nil || len(objects.Namespaces) == 0 || slices.Contains(objects.Namespaces, key.Namespace)
		}, ""
	case !slices.Contains([]wire.Type{wire.TypeApply, wire.TypeDelete, wire.TypeLabel, wire.TypeAnnotate, wire.TypeClusterRegister}, t):
		return nil, "only an admin's token may send " + string(t)
	case objects == nil:
		return nil, "the token has no grant for objects, so it cannot send " + string(t)
	}
	return func(key api.Key) bool {
		return key.Kind != api.KindToken && slices.Contains(objects.Kinds, key.Kind) &&
			(!key.Kind.Namespaced() || slices.Contains(objects.Namespaces, key.Namespace))
	}, ""
}

// Forbidden lists the objects that the event has named and the draft's grant does not cover. It must then be the whole
// answer, since any other would tell what is stored there.
func (d *Draft) Forbidden() (problems []wire.Problem) {
	if d.Grant == nil {
		return nil
	}
	seen := map[api.Key]bool{}
	check := func(key api.Key) {
		if !seen[key] && key.Kind.APIVersion() != "" && !d.Grant(key) {
			seen[key], problems = true, append(problems, wire.Problem{Object: key, Message: "is outside the kinds and namespaces that the token is granted"})
		}
	}
	for _, result := range d.verdict.Results {
		check(result.Object)
	}
	for _, problem := range d.verdict.Problems {
		check(problem.Object)
	}
	return problems
}
