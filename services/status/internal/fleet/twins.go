package fleet

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"
)

// twins has the clusters of each API server that is registered more than once.
type twins map[types.UID]set

// count puts a cluster in by its plan or, with a negative sign, takes it out.
func (t twins) count(m *member, sign int) {
	if m.plan == nil || !m.plan.Twinned {
		return
	}
	server := m.plan.Server
	if t[server] == nil {
		t[server] = set{}
	}
	t[server].count(m, sign)
	if len(t[server]) == 0 {
		delete(t, server)
	}
}

// twinWarning names another registration of a cluster's API server, or is "".
func (f *Fleet) twinWarning(m *member) string {
	if m.plan == nil {
		return ""
	}
	all := f.twins[m.plan.Server]
	for _, other := range first(f, 2, all) {
		switch {
		case other == m:
		case len(all) > 2:
			return fmt.Sprintf("it is the same API server as the cluster %s and %d more", other.key.Path(), len(all)-2)
		default:
			return "it is the same API server as the cluster " + other.key.Path()
		}
	}
	return ""
}
