package match

import (
	"slices"

	"k8s.io/apimachinery/pkg/selection"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
)

// hook is something that a cluster has: its key, or a label, or neither, which any cluster has. A namespace narrows the last two.
type hook struct {
	cluster                 api.Key
	namespace, label, value string
}

// index files each profile under hooks, one of which every cluster that it matches must have. So a cluster is not tested
// against the profiles that are made for other clusters.
type index struct {
	// byHook has its lists in order.
	byHook map[hook][]*catalog.Profile
	hooks  map[api.Key][]hook
}

func newIndex() index {
	return index{byHook: map[hook][]*catalog.Profile{}, hooks: map[api.Key][]hook{}}
}

func compareKey(p *catalog.Profile, key api.Key) int { return p.Key.Compare(key) }

func (x index) add(p *catalog.Profile) {
	hooks := x.selectorHooks(p)
	for cluster := range p.Named {
		hooks = append(hooks, hook{cluster: cluster})
	}
	x.hooks[p.Key] = hooks
	for _, h := range hooks {
		at, _ := slices.BinarySearchFunc(x.byHook[h], p.Key, compareKey)
		x.byHook[h] = slices.Insert(x.byHook[h], at, p)
	}
}

// selectorHooks picks, of the labels that a selector demands, the one under which the fewest profiles are filed.
func (x index) selectorHooks(p *catalog.Profile) []hook {
	requirements, selects := p.Selector.Requirements()
	if !selects {
		return nil
	}
	best, fewest := []hook{{namespace: p.Key.Namespace}}, -1
	for _, r := range requirements {
		if r.Operator() != selection.Equals && r.Operator() != selection.In {
			continue
		}
		var hooks []hook
		filed := 0
		for value := range r.Values() {
			h := hook{namespace: p.Key.Namespace, label: r.Key(), value: value}
			hooks = append(hooks, h)
			filed += len(x.byHook[h])
		}
		if fewest < 0 || filed < fewest {
			best, fewest = hooks, filed
		}
	}
	return best
}

func (x index) remove(profile api.Key) {
	for _, h := range x.hooks[profile] {
		at, _ := slices.BinarySearchFunc(x.byHook[h], profile, compareKey)
		x.byHook[h] = slices.Delete(x.byHook[h], at, at+1)
		if len(x.byHook[h]) == 0 {
			delete(x.byHook, h)
		}
	}
	delete(x.hooks, profile)
}

// matching yields the profiles that match a cluster, in the same order each time. One that both names and selects the
// cluster comes twice.
func (x index) matching(key api.Key, cluster api.Object, yield func(*catalog.Profile) bool) {
	lists := make([][]*catalog.Profile, 0, 8)
	collect := func(h hook) {
		if list := x.byHook[h]; list != nil {
			lists = append(lists, list)
		}
	}
	collect(hook{cluster: key})
	for _, namespace := range [...]string{"", key.Namespace} {
		collect(hook{namespace: namespace})
		for label, value := range cluster.GetLabels() {
			collect(hook{namespace: namespace, label: label, value: value})
		}
	}
	slices.SortStableFunc(lists, func(a, b []*catalog.Profile) int { return a[0].Key.Compare(b[0].Key) })
	for _, list := range lists {
		for _, p := range list {
			if p.Matches(key, cluster) && !yield(p) {
				return
			}
		}
	}
}
