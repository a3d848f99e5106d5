package apply

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Members lists all that a live Namespace or CRD holds, with the owners that it has elsewhere. It fails unless the
// list is whole.
func Members(ctx context.Context, cluster *kube.Client, container *kube.Object) ([]ledger.Member, error) {
	list := &memberList{cluster: cluster, ofCRD: isCRD(container), known: map[types.UID]bool{}}
	var err error
	if list.ofCRD {
		err = list.addInstances(ctx, container)
	} else {
		err = cluster.InNamespace(ctx, container.GetName(), list.add)
	}
	for err == nil && len(list.owners) > 0 {
		next := list.owners[0]
		list.owners = list.owners[1:]
		err = list.addOwner(ctx, next)
	}
	list.tieEndpoints()
	return list.members, err
}

type memberList struct {
	cluster *kube.Client
	ofCRD   bool
	members []ledger.Member
	known   map[types.UID]bool
	// owners are the references that have yet to be followed.
	owners []ownerReference
}

// ownerReference has the namespace of the object that it is on.
type ownerReference struct {
	metav1.OwnerReference
	namespace string
}

func (l *memberList) addInstances(ctx context.Context, crd *kube.Object) error {
	kind, served := servedKind(crd)
	if !served {
		return redact.Errorf("it serves no version in which to list its objects")
	}
	return l.cluster.OfKind(ctx, kind, l.add)
}

func (l *memberList) add(object wire.OwnedObject, o metav1.Object) {
	if l.known[o.GetUID()] {
		return
	}
	l.known[o.GetUID()] = true
	member := ledger.Member{
		ID: object.ObjectID, UID: o.GetUID(), Standard: isStandard(object.ObjectID, o), Kept: keepMark(o) != "", Terminating: o.GetDeletionTimestamp() != nil,
	}
	// The CRD's own deletion would hang on it, for ever if its operator has gone.
	if l.ofCRD && member.Terminating && len(o.GetFinalizers()) > 0 {
		member.Terminating, member.Kept = false, true
	}
	if labels := o.GetLabels(); object.Kind == "Secret" && labels["owner"] == "helm" && strings.HasPrefix(object.Name, "sh.helm.release.") {
		member.Release = api.ReleaseID(object.Namespace, labels["name"])
	}
	for _, reference := range o.GetOwnerReferences() {
		member.Owners = append(member.Owners, reference.UID)
		l.owners = append(l.owners, ownerReference{reference, object.Namespace})
	}
	l.members = append(l.members, member)
}

// addOwner reads an owner that is not listed. One that is gone stays unlisted.
func (l *memberList) addOwner(ctx context.Context, reference ownerReference) error {
	if l.known[reference.UID] {
		return nil
	}
	kind := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind)
	// Only the cluster knows whether the kind has namespaces, and Live finds nothing for the wrong guess.
	for _, namespace := range []string{reference.namespace, ""} {
		object := wire.OwnedObject{ObjectID: api.ObjectID{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: reference.Name}, Version: kind.Version}
		live, err := l.cluster.Live(ctx, object)
		if err != nil {
			return redact.Errorf("read %s: %w", object.ObjectID, err)
		}
		if live != nil && live.GetUID() == reference.UID {
			l.add(object, live)
			l.members[len(l.members)-1].Outside = true
			return nil
		}
	}
	l.known[reference.UID] = true
	return nil
}

// tieEndpoints has Endpoints go with their Service, as Kubernetes sees to without an owner reference.
func (l *memberList) tieEndpoints() {
	services := map[string]types.UID{}
	for _, m := range l.members {
		if m.ID.Group == "" && m.ID.Kind == "Service" {
			services[m.ID.Name] = m.UID
		}
	}
	for i := range l.members {
		if m := &l.members[i]; m.ID.Group == "" && m.ID.Kind == "Endpoints" {
			m.Owners = append(m.Owners, services[m.ID.Name])
		}
	}
}

// isStandard reports whether Kubernetes puts the object in every namespace.
func isStandard(id api.ObjectID, o metav1.Object) bool {
	if id.Group != "" {
		return false
	}
	return id.Kind == "ServiceAccount" && id.Name == "default" ||
		id.Kind == "ConfigMap" && id.Name == "kube-root-ca.crt" ||
		id.Kind == "Secret" && o.GetAnnotations()[corev1.ServiceAccountNameKey] == "default"
}
