package simulation

import (
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// server is the model of an API server.
type server struct {
	// objects has nil for an object of the pool that does not exist.
	objects [len(pool)]*object
	// foreign says that the Namespace holds an object of somebody else's.
	foreign bool
	down    bool
}

// place is an object of the pool on a server.
type place struct{ server, object int }

func (p place) String() string { return fmt.Sprintf("%s on server %d", pool[p.object], p.server) }

// object is replaced by each write, so its address serves as its resourceVersion.
type object struct {
	value int
	// owner, profile and cluster are Tender's marks. The first two are empty on an object that is somebody else's.
	owner            wire.Owner
	profile, cluster api.Key
	// shares has the clusters whose Local units have deployed it.
	shares [len(registrations)]bool
	// found is set on a Namespace that was there before a unit named it.
	found bool
}

func hashOf(value int) string {
	if value == 0 {
		return ""
	}
	return strconv.Itoa(value)
}

func indexOf(id api.ObjectID) int { return slices.Index(pool[:], id) }

func isInNamespace(index int) bool { return pool[index].Namespace == pool[namespaceObject].Name }

// owned lists a content's objects, the Namespace first.
func (c content) owned() (objects []wire.OwnedObject) {
	for index, value := range c {
		if value != 0 {
			objects = append(objects, wire.OwnedObject{ObjectID: pool[index]})
		}
	}
	return objects
}

// put makes the Namespace too if that is missing. Writing what is there already changes nothing.
func (s *server) put(index int, next object) {
	if isInNamespace(index) {
		s.ensureNamespace()
	}
	if s.objects[index] == nil || *s.objects[index] != next {
		s.objects[index] = &next
	}
}

func (s *server) ensureNamespace() {
	if s.objects[namespaceObject] == nil {
		s.objects[namespaceObject] = &object{found: true}
	}
}

// disown takes the marks of ownership off an object.
func (s *server) disown(index int) {
	if live := s.objects[index]; live != nil {
		bare := *live
		bare.owner, bare.profile, bare.found = "", api.Key{}, true
		s.put(index, bare)
	}
}

// members lists what the Namespace holds.
func (s *server) members() (members []ledger.Member) {
	for index, live := range s.objects {
		if live != nil && isInNamespace(index) {
			members = append(members, ledger.Member{ID: pool[index], UID: types.UID(pool[index].Name)})
		}
	}
	if s.foreign {
		members = append(members, ledger.Member{ID: api.ObjectID{Kind: "Secret", Namespace: pool[namespaceObject].Name, Name: "theirs"}, UID: "theirs"})
	}
	return members
}

// stateOf is what a unit of a cluster reads from an object.
func (s *server) stateOf(owned wire.OwnedObject, unit ledger.Key, cluster int) ledger.LiveState {
	index := indexOf(owned.ObjectID)
	live := s.objects[index]
	if live == nil {
		return ledger.LiveState{}
	}
	seen := ledger.LiveState{Exists: true, Found: index == namespaceObject && live.found, Volume: index == volumeObject, Ours: live.isMarked(unit, owned)}
	if index == keptObject {
		seen.Keep = "helm.sh/resource-policy"
	}
	for other, shares := range live.shares {
		own := other == cluster && isLocal(unit.Unit)
		seen.Ours = seen.Ours || shares && own
		seen.Shared = seen.Shared || shares && !own
	}
	return seen
}

func (o *object) isMarked(unit ledger.Key, owned wire.OwnedObject) bool {
	return o.owner != "" && (o.owner == ledger.OwnerOf(unit.Profile, unit.Unit) || o.owner == owned.Former)
}

func isLocal(unit api.UnitID) bool { return unit.DeploymentType() == api.DeploymentLocal }

// serverOf is where a cluster's unit deploys.
func serverOf(cluster int, unit api.UnitID) int {
	if isLocal(unit) {
		return managementServer
	}
	return registrations[cluster].server
}
