package api

import (
	"cmp"
	"strings"
)

// ObjectID is the identity of an object on a cluster, whatever its version.
type ObjectID struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String is the form for messages, such as "Deployment web/api".
func (id ObjectID) String() string {
	return Key{Kind: Kind(id.Kind), Namespace: id.Namespace, Name: id.Name}.String()
}

// Compare orders objects by kind, namespace and name.
func (id ObjectID) Compare(other ObjectID) int {
	return cmp.Or(cmp.Compare(id.Kind, other.Kind), cmp.Compare(id.Group, other.Group), cmp.Compare(id.Namespace, other.Namespace), cmp.Compare(id.Name, other.Name))
}

// IsNamespace reports whether the object is a Namespace.
func (id ObjectID) IsNamespace() bool { return id.Group == "" && id.Kind == string(KindNamespace) }

// ReleaseID stands for a Helm release among objects, so that one set of rules settles who owns either.
func ReleaseID(namespace, name string) ObjectID {
	return ObjectID{Group: "helm.sh", Kind: "Release", Namespace: namespace, Name: name}
}

// IsRelease reports whether the ID stands for a Helm release.
func (id ObjectID) IsRelease() bool { return id == ReleaseID(id.Namespace, id.Name) }

// Health is the object's entry in a unit's health.
func (id ObjectID) Health(state HealthState, message string) ObjectHealth {
	return ObjectHealth{Group: id.Group, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name, State: state, Message: message}
}

// UnitID names a unit within its profile.
type UnitID struct {
	Feature Feature `json:"feature"`
	Name    string  `json:"name"`
	// Target is left out where LocalSuffix says the same, so that an ID equals the one in stored records and digests.
	Target DeploymentType `json:"target,omitempty"`
}

func (id UnitID) String() string { return string(id.Feature) + "/" + id.Name }

// LocalSuffix ends the name of a unit whose objects go to the management cluster.
const LocalSuffix = " (Local)"

// DeploymentType says on which cluster the unit's objects are.
func (id UnitID) DeploymentType() DeploymentType {
	switch {
	case id.Target != "":
		return id.Target
	case strings.Contains(id.Name, LocalSuffix):
		return DeploymentLocal
	}
	return DeploymentRemote
}

// For returns the ID of the unit of this name that has the given target.
func (id UnitID) For(target DeploymentType) UnitID {
	if id.DeploymentType() != target {
		id.Target = target
	}
	return id
}

// Compare orders units by feature and name.
func (id UnitID) Compare(other UnitID) int {
	return cmp.Or(cmp.Compare(id.Feature, other.Feature), cmp.Compare(id.Name, other.Name), cmp.Compare(id.Target, other.Target))
}

// Unnamed hides the name and the namespace, for an object that may have them from a Secret.
func (id ObjectID) Unnamed() ObjectID { return ObjectID{Group: id.Group, Kind: id.Kind, Name: "***"} }
