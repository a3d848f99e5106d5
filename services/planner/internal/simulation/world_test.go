package simulation

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
)

// The size of a world. It is small, so that edits often meet.
const (
	profileCount = 4
	sourceCount  = 5
	groupCount   = 2
)

// pool has the objects that sources can hold.
var pool = [...]api.ObjectID{
	{Kind: "Namespace", Name: "shop"},
	{Kind: "ConfigMap", Namespace: "shop", Name: "prices"},
	{Kind: "PersistentVolumeClaim", Namespace: "shop", Name: "data"},
	{Kind: "ConfigMap", Namespace: "default", Name: "kept"},
	{Kind: "ConfigMap", Namespace: "default", Name: "w"},
	{Kind: "ConfigMap", Namespace: "default", Name: "x"},
	{Kind: "ConfigMap", Namespace: "default", Name: "y"},
	{Kind: "ConfigMap", Namespace: "default", Name: "z"},
}

// Positions in the pool. The kept object has the mark that asks for it to be kept.
const (
	namespaceObject = 0
	volumeObject    = 2
	keptObject      = 3
)

// content has a value for each object of the pool, or 0 for an object that it lacks.
type content [len(pool)]int

// registrations has each cluster that a history may register, and its API server.
var registrations = [...]struct {
	key    api.Key
	server int
}{
	{change.ClusterKey("", "a"), 0},
	{change.ClusterKey("", "b"), 1},
	{change.ClusterKey("", "c"), 2},
	{change.ClusterKey("", "twin"), 0},
	{api.ManagementCluster(), managementServer},
}

const (
	twinCluster       = 3
	managementCluster = 4
	managementServer  = 3
)

// world is what the user has asked for. It holds no pointer, so an assignment copies it.
type world struct {
	clusters [len(registrations)]cluster
	profiles [profileCount]profile
	sources  [sourceCount]source
	// classified says that a classifier keeps the second group's label, and not the user.
	classified bool
}

type cluster struct {
	exists bool
	groups [groupCount]bool
}

type profile struct {
	exists, renamed bool
	// group selects clusters. With groupCount the profile goes only where another needs it.
	group int
	// needs names only earlier profiles, so there is no cycle.
	needs   [profileCount]bool
	entries [sourceCount]api.DeploymentType
	mode    api.SyncMode
	tier    int

	leaves, paced, continuesOnConflict, namesSet bool
}

type source struct {
	content
	// broken says that it cannot be rendered, and missing that it is not stored.
	broken, missing bool
}

func (w *world) profileKey(slot int) api.Key {
	name := "p" + strconv.Itoa(slot)
	if w.profiles[slot].renamed {
		name += "-renamed"
	}
	return api.Key{Kind: api.KindClusterProfile, Name: name}
}

// slotOf returns -1 for a profile that does not exist.
func (w *world) slotOf(key api.Key) int {
	slot := int(key.Name[1] - '0')
	if !w.profiles[slot].exists || w.profileKey(slot) != key {
		return -1
	}
	return slot
}

func (w *world) selects(slot, cluster int) bool {
	group := w.profiles[slot].group
	return group < groupCount && w.clusters[cluster].groups[group]
}

func (w *world) clusterDocument(index int) string {
	key, groups := registrations[index].key, w.clusters[index].groups
	labels := fmt.Sprintf(`"g0":"%t"`, groups[0])
	if !w.classified {
		labels += fmt.Sprintf(`,"g1":"%t"`, groups[1])
	}
	return fmt.Sprintf(`{"apiVersion":"lib.projectsveltos.io/v1beta1","kind":"SveltosCluster","metadata":{"namespace":%q,"name":%q,"labels":{%s}},`+
		`"spec":{"kubeconfigName":"access"}}`, key.Namespace, key.Name, labels)
}

func secretDocument(namespace string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"Secret","metadata":{"namespace":%q,"name":"access"},"stringData":{"kubeconfig":"none"}}`, namespace)
}

func (w *world) profileDocument(slot int) string {
	p := w.profiles[slot]
	var needs, refs []string
	for other, needed := range p.needs {
		if needed {
			needs = append(needs, strconv.Quote(w.profileKey(other).Name))
		}
	}
	for index, target := range p.entries {
		if target != "" {
			refs = append(refs, fmt.Sprintf(`{"kind":"ConfigMap","namespace":"default","name":"s%d","deploymentType":%q}`, index, target))
		}
	}
	spec := fmt.Sprintf(`"clusterSelector":{"matchLabels":{"g%d":"true"}},"dependsOn":[%s],"policyRefs":[%s],"syncMode":%q,"tier":%d`,
		p.group, strings.Join(needs, ","), strings.Join(refs, ","), p.mode, p.tier)
	if p.leaves {
		spec += `,"stopMatchingBehavior":"LeavePolicies"`
	}
	if p.paced {
		spec += `,"maxUpdate":1`
	}
	if p.namesSet {
		spec += `,"setRefs":["home"]`
	}
	if p.continuesOnConflict {
		spec += `,"continueOnConflict":true`
	}
	return fmt.Sprintf(`{"apiVersion":"config.projectsveltos.io/v1beta1","kind":"ClusterProfile","metadata":{"name":%q,"labels":{"slot":"%d"}},"spec":{%s}}`,
		w.profileKey(slot).Name, slot, spec)
}

// sourceDocument holds the content as a JSON list, which stands in for manifests.
func (w *world) sourceDocument(index int) string {
	text := ""
	switch s := w.sources[index]; {
	case s.broken:
		text = "broken"
	case s.content != content{}:
		text = string(wire.Canonical(s.content))
	}
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":"default","name":"s%d"},"data":{"objects":%q}}`, index, text)
}

// request is one event of the user's.
type request struct {
	kind  contract.Type
	data  string
	prune string
	// yes is --yes.
	yes bool
}

// requestFor is the event that turns one world into the next. An edit that deletes something does nothing else.
func requestFor(before, after *world) request {
	r := request{kind: contract.TypeApply}
	var documents []string
	for i, c := range after.clusters {
		if c.exists && !before.clusters[i].exists && (i == 0 || i == managementCluster) {
			documents = append(documents, secretDocument(registrations[i].key.Namespace))
		}
		if c.exists && c != before.clusters[i] {
			documents = append(documents, after.clusterDocument(i))
		}
	}
	for i, s := range after.sources {
		switch {
		case s.missing && !before.sources[i].missing:
			return request{kind: contract.TypeDelete, data: after.sourceDocument(i)}
		case !s.missing && s != before.sources[i]:
			documents = append(documents, after.sourceDocument(i))
		}
	}
	for slot, p := range after.profiles {
		old := before.profiles[slot]
		switch {
		case old.exists && !p.exists:
			return request{kind: contract.TypeDelete, data: before.profileDocument(slot)}
		case p.exists && (!old.exists || after.profileDocument(slot) != before.profileDocument(slot)):
			documents = append(documents, after.profileDocument(slot))
		}
		if old.exists && old.renamed != p.renamed {
			r.prune = "slot=" + strconv.Itoa(slot)
		}
	}
	r.data = strings.Join(documents, "\n---\n")
	return r
}

// difference is an edit, for the log.
type difference struct{ before, after world }

func (d difference) String() (text string) {
	for i, c := range d.after.clusters {
		if c.exists && c != d.before.clusters[i] {
			text += fmt.Sprintf("\n    cluster %s%s", registrations[i].key.Name, flags(map[string]bool{"g0": c.groups[0], "g1": c.groups[1]}))
		}
	}
	for i, s := range d.after.sources {
		set := map[string]bool{"broken": s.broken, "missing": s.missing}
		for object, value := range s.content {
			set[fmt.Sprint(pool[object].Name, "=", value)] = value != 0
		}
		if s != d.before.sources[i] {
			text += fmt.Sprintf("\n    source s%d%s", i, flags(set))
		}
	}
	for slot, p := range d.after.profiles {
		set := map[string]bool{"deleted": !p.exists, "LeavePolicies": p.leaves, "maxUpdate": p.paced, "continueOnConflict": p.continuesOnConflict}
		for other, needed := range p.needs {
			set[fmt.Sprint("needs p", other)] = needed
		}
		for index, target := range p.entries {
			set[fmt.Sprint("s", index, " ", target)] = target != ""
		}
		if old := d.before.profiles[slot]; p != old && (p.exists || old.exists) {
			text += fmt.Sprintf("\n    profile %s for g%d, %s, tier %d%s", d.after.profileKey(slot).Name, p.group, p.mode, p.tier, flags(set))
		}
	}
	return text
}
