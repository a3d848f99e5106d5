package change

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Grant is what a publisher or a tenant may change with one event, or a FleetSync with one commit. Nil allows all.
type Grant struct {
	// share is the zero value, which has everything, unless the holder is a tenant.
	share tenancy.Share
	// objects limits the kinds and namespaces, unless anyKind is set.
	objects api.ObjectGrant
	anyKind bool
	// clusterLabels are the label keys that it may set on a cluster, and remove.
	clusterLabels []string
	// labelsOnly says that the event can change nothing but labels, so that a cluster need not be among the kinds.
	labelsOnly bool
	// sync is the FleetSync whose grant it is, if it is no token's.
	sync *api.FleetSync
	// namedLabels has the label keys that the event names, for each cluster and classifier.
	namedLabels map[api.Key][]string
	// namedSecrets has the Secrets with which each of the event's objects would send alerts.
	namedSecrets map[api.Key][]api.Key
}

// GrantOf returns what a token may change with an event of a type. If it may not send the type at all, problem says so.
func GrantOf(token *api.TokenSpec, t contract.Type) (grant *Grant, problem string) {
	switch {
	case token.Role == api.RoleAdmin:
		return nil, ""
	case token.Role != api.RolePublisher:
		return nil, "a " + string(token.Role) + "'s token cannot send events"
	case !t.IsTenders():
		return nil, ""
	}
	grant = &Grant{clusterLabels: token.ClusterLabels, namedLabels: map[api.Key][]string{}}
	if token.Objects != nil {
		grant.objects = *token.Objects
	}
	switch t {
	case contract.TypeClusterLabel, contract.TypeLabel:
		grant.labelsOnly = true
	case contract.TypeApply, contract.TypeDelete, contract.TypeAnnotate, contract.TypeClusterRegister:
		if len(grant.objects.Kinds) == 0 {
			return nil, "the token has no grant for objects, so it cannot send " + string(t)
		}
	default:
		return nil, "only an admin's token may send " + string(t)
	}
	return grant, ""
}

func (d *Draft) grantOfSync(sync *api.FleetSync) *Grant {
	if sync.Spec.Objects == nil && sync.Spec.Tenant.IsZero() {
		return nil
	}
	grant := grantOfTenant(d.stored, sync.Spec.Tenant)
	grant.clusterLabels, grant.sync = sync.Spec.ClusterLabels, sync
	if sync.Spec.Objects != nil {
		grant.objects, grant.anyKind = *sync.Spec.Objects, false
	}
	return grant
}

func (g *Grant) allows(key api.Key) bool {
	switch {
	case g == nil:
		return true
	case g.share.CheckChange(key) != nil:
		return false
	case g.anyKind:
		return true
	}
	inNamespace := slices.Contains(g.objects.Namespaces, key.Namespace)
	if g.labelsOnly && key.Kind == api.KindCluster && len(g.clusterLabels) > 0 {
		return inNamespace || len(g.objects.Namespaces) == 0
	}
	return key.Kind.Grantable() && slices.Contains(g.objects.Kinds, key.Kind) && (inNamespace || !key.Kind.Namespaced())
}

// allowsDeleting is allows for a stored object. A classifier that goes takes its labels off the clusters.
func (g *Grant) allowsDeleting(entry *catalog.Entry) bool {
	key := api.KeyOf(entry.Object)
	if g == nil || !key.Kind.IsClassifier() {
		return g.allows(key)
	}
	return g.forbiddenOn(key, entry, nil) == nil
}

// noteObject notes what a document needs beyond its own kind: the labels that it sets on clusters, and the Secrets that it sends with.
func (g *Grant) noteObject(object api.Object) {
	key := api.KeyOf(object)
	g.noteLabels(key, object.GetLabels(), nil)
	if g != nil && key.Kind.IsClassifier() {
		g.namedLabels[key] = classifierLabels(object)
	}
	if secrets := sendsWith(object); g != nil && secrets != nil {
		if g.namedSecrets == nil {
			g.namedSecrets = map[api.Key][]api.Key{}
		}
		g.namedSecrets[key] = secrets
	}
}

// sendsWith lists the Secrets whose chats and mailboxes an object writes to. A signed sink has an address of its own.
func sendsWith(object api.Object) (secrets []api.Key) {
	switch object := object.(type) {
	case *api.WebhookSink:
		if !object.Spec.Signed() && object.Spec.SecretRef.Name != "" {
			secrets = append(secrets, object.Secret())
		}
	case *api.ClusterHealthCheck:
		for _, notification := range object.Spec.Notifications {
			if secret, has := notification.Secret(); has {
				secrets = append(secrets, secret)
			}
		}
	}
	return secrets
}

func classifierLabels(object api.Object) (keys []string) {
	for _, label := range api.ClassifierLabelsOf(object) {
		keys = append(keys, label.Key)
	}
	return keys
}

// noteLabels notes the labels that the event sets on a cluster or removes from it. Each needs the grant even if the
// cluster is that way already, or the verdict would tell what is stored.
func (g *Grant) noteLabels(object api.Key, set map[string]string, remove []string) {
	if g != nil && object.Kind == api.KindCluster {
		g.namedLabels[object] = slices.AppendSeq(append(g.namedLabels[object], remove...), maps.Keys(set))
	}
}

// Forbidden lists what a draft asks for and the grant does not cover. That must then be the whole answer, since any
// other would tell what is stored.
func (g *Grant) Forbidden(d *Draft) (problems []contract.Problem) {
	if g == nil {
		return nil
	}
	seen := map[api.Key]bool{}
	check := func(key api.Key) {
		if !seen[key] && key.Kind.APIVersion() != "" {
			seen[key] = true
			problems = append(problems, g.forbiddenOn(key, d.stored.Get(key), d.put[key])...)
		}
	}
	for _, result := range d.Verdict.Results {
		check(result.Object)
	}
	for _, problem := range d.Verdict.Problems {
		check(problem.Object)
	}
	return problems
}

func (g *Grant) forbiddenOn(key api.Key, old, next *catalog.Entry) (problems []contract.Problem) {
	if err := g.share.CheckChange(key); err != nil {
		return []contract.Problem{{Object: key, Message: err.Error()}}
	}
	labels, field := g.namedLabels[key], "metadata.labels"
	if key.Kind.IsClassifier() {
		field = "spec.classifierLabels"
	}
	switch {
	case !g.allows(key):
		problems = append(problems, contract.Problem{Object: key, Message: "is outside the kinds and namespaces that " + g.holder() + " is granted"})
	case key.Kind.IsClassifier() && len(g.objects.Namespaces) > 0:
		problems = append(problems, contract.Problem{Object: key, Message: "labels the clusters of every namespace, and " + g.holder() + " is granted only some namespaces"})
	case key.Kind.IsClassifier() && old != nil:
		// Any edit may take the stored classifier's labels off a cluster.
		labels = slices.Concat(labels, classifierLabels(old.Object))
	default:
		labels = slices.Concat(labels, droppedLabels(key, old, next))
	}
	for _, secret := range g.namedSecrets[key] {
		if !slices.Contains(g.objects.Namespaces, secret.Namespace) {
			message := fmt.Sprintf("sends with %s, which is outside the namespaces that %s is granted", secret, g.holder())
			problems = append(problems, contract.Problem{Object: key, Message: message})
			break
		}
	}
	slices.Sort(labels)
	for _, label := range slices.Compact(labels) {
		if !slices.Contains(g.clusterLabels, label) {
			message := fmt.Sprintf("%s has no grant to set or remove the label %.320q; an admin gives one with %s", g.holder(), label, g.labelSetting())
			// One is enough to refuse, and an event may name thousands.
			return slices.Insert(problems, 0, contract.Problem{Object: key, Field: field, Message: message})
		}
	}
	return problems
}

func (g *Grant) holder() string {
	if g.sync != nil {
		return api.KeyOf(g.sync).String()
	}
	return "the token"
}

func (g *Grant) labelSetting() string {
	if g.sync != nil {
		return "spec.clusterLabels"
	}
	return "--grant-labels"
}

// droppedLabels lists those that a stored cluster would lose, as it does when an apply leaves one out.
func droppedLabels(key api.Key, old, next *catalog.Entry) (dropped []string) {
	if key.Kind != api.KindCluster || old == nil || next == nil {
		return nil
	}
	for label := range old.Object.GetLabels() {
		if _, stays := next.Object.GetLabels()[label]; !stays {
			dropped = append(dropped, label)
		}
	}
	return dropped
}
