package catalog

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// basisLength keeps a verdict small, since each cluster stores one for each classifier.
const basisLength = 16

// Classifier is a stored classifier of either kind.
type Classifier struct {
	Key    api.Key
	Labels []api.ClassifierLabel
	// Query is empty if the classifier selects no resources.
	Query api.Digest
	// Basis changes with any edit that may change a verdict.
	Basis api.Digest

	versions []api.VersionConstraint
	created  time.Time
}

// NewClassifier reads a Classifier or a ManagementClusterClassifier.
func NewClassifier(object api.Object) *Classifier {
	c := &Classifier{Key: api.KeyOf(object), Labels: api.ClassifierLabelsOf(object), Query: QueryDigest(object), created: object.GetCreationTimestamp().Time}
	if classifier, is := object.(*api.Classifier); is {
		c.versions = classifier.Spec.KubernetesVersionConstraints
	}
	c.Basis = wire.Sum(append(wire.Canonical(c.versions), c.Query...))[:basisLength]
	return c
}

// Classifiers lists the stored classifiers in the order of Compare.
func Classifiers(stored *Catalog) (all []*Classifier) {
	for _, entry := range stored.All(api.KindClassifier, api.KindManagementClassifier) {
		all = append(all, NewClassifier(entry.Object))
	}
	slices.SortFunc(all, (*Classifier).Compare)
	return all
}

// Compare puts the older classifier first, which is the one to get a label that both could have. Times are stored in whole seconds.
func (c *Classifier) Compare(other *Classifier) int {
	return cmp.Or(cmp.Compare(c.created.Unix(), other.created.Unix()), c.Key.Compare(other.Key))
}

// Value is the one that the classifier gives a label.
func (c *Classifier) Value(label string) (value string, lists bool) {
	for _, each := range c.Labels {
		if each.Key == label {
			return each.Value, true
		}
	}
	return "", false
}

// Reads reports whether a selector reads one of the classifier's labels.
func (c *Classifier) Reads(selector labels.Selector) bool {
	terms, _ := selector.Requirements()
	return slices.ContainsFunc(terms, func(term labels.Requirement) bool {
		_, lists := c.Value(term.Key())
		return lists
	})
}

// Source is the cluster whose objects decide whether a cluster matches.
func (c *Classifier) Source(cluster api.Key) api.Key {
	if c.Key.Kind == api.KindManagementClassifier {
		return api.ManagementCluster()
	}
	return cluster
}

// HasJudged reports whether a cluster's stored verdict is on the classifier's present constraints.
func (c *Classifier) HasJudged(cluster *Entry) bool {
	return cluster.Classified.Verdicts[c.Key].Basis == c.Basis
}

// NeedsVersion reports whether the classifier has constraints on a cluster's version.
func (c *Classifier) NeedsVersion() bool { return len(c.versions) > 0 }

// AllowsVersion judges the version that a cluster's probes have found.
func (c *Classifier) AllowsVersion(cluster *api.Cluster) (allows, known bool) {
	if !c.NeedsVersion() {
		return true, true
	}
	actual, err := version.ParseGeneric(cluster.Status.Version)
	if err != nil {
		return false, false
	}
	return !slices.ContainsFunc(c.versions, func(constraint api.VersionConstraint) bool { return !holds(constraint, actual) }), true
}

// holds compares only as many numbers as the constraint has, so 1.31.4 equals 1.31 and is not greater.
func holds(constraint api.VersionConstraint, actual *version.Version) bool {
	wanted, err := version.ParseGeneric(constraint.Version)
	if err != nil {
		return false // Admission refuses it.
	}
	numbers := []uint{actual.Major(), actual.Minor(), actual.Patch()}
	order := slices.Compare(numbers[:min(len(numbers), len(wanted.Components()))], wanted.Components())
	switch constraint.Comparison {
	case api.VersionEqual:
		return order == 0
	case api.VersionNotEqual:
		return order != 0
	case api.VersionGreater:
		return order > 0
	case api.VersionLess:
		return order < 0
	case api.VersionNotLess:
		return order >= 0
	case api.VersionNotGreater:
		return order <= 0
	}
	return false
}

// Unjudged returns those of the classifiers that have no verdict yet on a cluster.
func Unjudged(classifiers []*Classifier, cluster *Entry) (unjudged []*Classifier) {
	for _, c := range classifiers {
		if !c.HasJudged(cluster) {
			unjudged = append(unjudged, c)
		}
	}
	return unjudged
}

// AwaitsVerdict reports whether the profile's selector fails on a cluster, and the verdicts of unjudged classifiers could mend that.
func (p *Profile) AwaitsVerdict(cluster *Entry, unjudged []*Classifier) bool {
	terms, selects := p.Selector.Requirements()
	present := labels.Set(cluster.Object.GetLabels())
	return selects && !p.Selector.Matches(present) && !slices.ContainsFunc(terms, func(term labels.Requirement) bool {
		return !term.Matches(present) && !slices.ContainsFunc(unjudged, func(c *Classifier) bool { return c.mayMeet(term, cluster) })
	})
}

// mayMeet reports whether a verdict could meet a term of a selector, by setting the term's label or by removing it.
func (c *Classifier) mayMeet(term labels.Requirement, cluster *Entry) bool {
	label := term.Key()
	owner, owned := cluster.Classified.Owners[label]
	if _, isSet := cluster.Object.GetLabels()[label]; isSet && !owned {
		return false
	}
	value, lists := c.Value(label)
	return lists && term.Matches(labels.Set{label: value}) || owner == c.Key && term.Matches(labels.Set{})
}
