package catalog

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/pkg/api"
)

// Candidates says which clusters a set may choose.
type Candidates struct {
	// namespace is empty for a ClusterSet.
	namespace string
	selector  labels.Selector
	// named has the position of each cluster in clusterRefs, from 1.
	named map[api.Key]int
}

// CandidatesOf reads a set's spec.
func CandidatesOf(set *api.Set) Candidates {
	c := Candidates{namespace: set.Namespace, selector: ClusterSelector(set.Spec.ClusterSelector), named: map[api.Key]int{}}
	for i, ref := range slices.Backward(set.Spec.ClusterRefs) {
		c.named[api.Key{Kind: api.Kind(ref.Kind), Namespace: cmp.Or(set.Namespace, ref.Namespace), Name: ref.Name}] = i + 1
	}
	return c
}

// Has reports whether a cluster is a candidate. Its entry may be nil.
func (c Candidates) Has(key api.Key, cluster *Entry) bool {
	if cluster == nil || c.namespace != "" && c.namespace != key.Namespace {
		return false
	}
	return c.named[key] != 0 || c.selector.Matches(labels.Set(cluster.Object.GetLabels()))
}

// Compare orders candidates as a set takes them: by name those that only the selector finds, and then clusterRefs as written.
func (c Candidates) Compare(a, b api.Key) int {
	return cmp.Or(cmp.Compare(c.named[a], c.named[b]), a.Compare(b))
}

// In lists the stored candidates, in order. It looks at every cluster.
func (c Candidates) In(stored *Catalog) (keys []api.Key) {
	for key, cluster := range stored.Clusters() {
		if c.Has(key, cluster) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, c.Compare)
	return keys
}

// Choice is what the sets of a profile or a trigger have chosen.
type Choice struct {
	// Clusters has, for each chosen cluster, the first set that chose it.
	Clusters map[api.Key]api.Key
	// Missing lists the sets that do not exist. Nobody knows what they would choose, so their user loses no cluster.
	Missing []api.Key
}

// ChoiceFor reads the sets that a profile or a trigger names. Get returns nil for an object that is not stored.
func ChoiceFor(user api.Object, get func(api.Key) *Entry) (choice Choice) {
	for _, key := range api.SetsOf(user) {
		entry := get(key)
		if entry == nil {
			choice.Missing = append(choice.Missing, key)
			continue
		}
		if choice.Clusters == nil {
			choice.Clusters = map[api.Key]api.Key{}
		}
		for _, cluster := range entry.Object.(*api.Set).Chosen() {
			choice.Clusters[cluster] = cmp.Or(choice.Clusters[cluster], key)
		}
	}
	return choice
}

// Warning says what follows from a missing set, or is empty.
func (c Choice) Warning() string {
	if len(c.Missing) == 0 {
		return ""
	}
	return c.Missing[0].String() + " does not exist, so no cluster is given up; create it, or stop naming it"
}

// WithSets adds the clusters that the profile's sets have chosen to Named, and returns the profile.
func (p *Profile) WithSets(stored *Catalog) *Profile {
	if len(p.Spec.SetRefs) == 0 {
		return p
	}
	p.Sets = ChoiceFor(&api.Profile{ObjectMeta: metav1.ObjectMeta{Namespace: p.Key.Namespace}, Spec: *p.Spec}, stored.Get)
	for cluster := range p.Sets.Clusters {
		p.Named[cluster] = true
	}
	return p
}
