package apply

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// The field managers are Sveltos's and Helm's, so that what either has written passes over field by field.
const (
	ManagerPlain = "application/apply-patch"
	ManagerHelm  = "helm"
)

const (
	sveltos = "projectsveltos.io/"

	labelReason    = sveltos + "reason"
	labelManagedBy = "app.kubernetes.io/managed-by"

	annotationOwner = "tender.dev/owner"
	// annotationFound is on a Namespace that was there before a unit named it.
	annotationFound   = "tender.dev/found"
	annotationHash    = sveltos + "hash"
	annotationCluster = sveltos + "clustersummary"

	annotationRelease          = "meta.helm.sh/release-name"
	annotationReleaseNamespace = "meta.helm.sh/release-namespace"
)

// MarkConfidential is an annotation of a plain object, and a label of a release, that was made with a Secret's values.
// A later diff cannot tell which those were, and so shows none of the old values.
const MarkConfidential = api.AnnotationConfidential

// Provenance is what the marks of a plain object tell.
type Provenance struct {
	Cluster, Profile, Source api.Key
	Unit                     api.UnitID
	Tier, ReferenceTier      int32
}

// Marked reports whether a live object carries an owner's mark.
func Marked(live metav1.Object, owner wire.Owner) bool {
	a := live.GetAnnotations()
	release := api.UnitID{Feature: api.FeatureHelm, Name: a[annotationReleaseNamespace] + "/" + a[annotationRelease]}
	return owner != "" && (wire.Owner(a[annotationOwner]) == owner || ledger.OwnerOf(api.Key{}, release) == owner)
}

// ProfileOf is the profile that a plain object is marked for, by Tender or by Sveltos. A Profile is in its cluster's namespace.
func ProfileOf(o metav1.Object, clusterNamespace string) api.Key {
	a := o.GetAnnotations()
	profile := api.Key{Kind: api.Kind(a[sveltos+"owner-kind"]), Name: a[sveltos+"owner-name"]}
	if profile.Kind == api.KindProfile {
		profile.Namespace, profile.Name = clusterNamespace, strings.TrimPrefix(profile.Name, clusterNamespace+"/")
	}
	return profile
}

// ReleaseOf is the namespace/name of the release that an object is marked for, or "".
func ReleaseOf(o metav1.Object) string {
	if a := o.GetAnnotations(); a[annotationRelease] != "" {
		return a[annotationReleaseNamespace] + "/" + a[annotationRelease]
	}
	return ""
}

// Mark puts Sveltos's marks and Tender's own on a plain object.
func Mark(o *kube.Object, p Provenance) {
	hash := wire.Sum(kube.Encode(o.Object))
	Stamp(o, map[string]string{labelReason: string(p.Unit.Feature)}, map[string]string{
		annotationOwner: string(ledger.OwnerOf(p.Profile, p.Unit)), annotationHash: "sha256:" + string(hash),
		sveltos + "owner-kind": string(p.Profile.Kind), sveltos + "owner-name": p.Profile.Name,
		sveltos + "owner-tier":     strconv.Itoa(int(p.Tier)),
		sveltos + "reference-kind": string(p.Source.Kind), sveltos + "reference-namespace": p.Source.Namespace,
		sveltos + "reference-name": p.Source.Name, sveltos + "reference-tier": strconv.Itoa(int(p.ReferenceTier)),
		annotationCluster:          clusterMark(p.Cluster),
		sveltos + "deploymenttype": string(p.Unit.DeploymentType()),
	})
}

// CopyFor copies objects that Mark has marked for any cluster, as it would have marked them for this one.
func CopyFor(cluster api.Key, marked []*kube.Object) []*kube.Object {
	copies, mark := make([]*kube.Object, len(marked)), clusterMark(cluster)
	for i, o := range marked {
		copies[i] = o.DeepCopy()
		annotationsOf(copies[i])[annotationCluster] = mark
	}
	return copies
}

// annotationsOf gives an object's own map, which the accessor would copy.
func annotationsOf(o *kube.Object) map[string]any {
	metadata, _ := o.Object["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	return annotations
}

func clusterMark(cluster api.Key) string {
	return strings.ToLower(catalog.ClusterType(cluster)) + "-" + cluster.Namespace + "-" + cluster.Name
}

// MarkForRelease puts Helm's marks on an object.
func MarkForRelease(o *kube.Object, namespace, name string) {
	Stamp(o, map[string]string{labelManagedBy: "Helm"}, map[string]string{annotationRelease: name, annotationReleaseNamespace: namespace})
}

// LabelOf selects the objects that Mark or MarkForRelease has marked for a feature.
func LabelOf(feature api.Feature) string {
	if feature == api.FeatureHelm {
		return labelManagedBy + "=Helm"
	}
	return labelReason
}

// Stamp adds labels and annotations, replacing equal keys.
func Stamp(o *kube.Object, labels, annotations map[string]string) {
	with := func(old, added map[string]string) map[string]string {
		if len(old) == 0 {
			return added // The setters copy it.
		}
		maps.Copy(old, added)
		return old
	}
	if len(labels) > 0 {
		o.SetLabels(with(o.GetLabels(), labels))
	}
	if len(annotations) > 0 {
		o.SetAnnotations(with(o.GetAnnotations(), annotations))
	}
}

// WithoutMarks returns a copy of an object without the marks that Mark and MarkConfidential stand for. One of them is
// a digest of the whole object, against which a secret value could be guessed.
func WithoutMarks(o *kube.Object) *kube.Object {
	bare := o.DeepCopy()
	annotations, labels := bare.GetAnnotations(), bare.GetLabels()
	if annotations[annotationOwner] == "" {
		return bare
	}
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return isOwnership(key) || slices.Contains([]string{annotationHash, annotationCluster, sveltos + "deploymenttype", MarkConfidential}, key)
	})
	delete(labels, labelReason)
	bare.SetAnnotations(nil)
	bare.SetLabels(nil)
	Stamp(bare, labels, annotations)
	return bare
}

// isOwnership tells the annotations that LeavePolicies strips.
func isOwnership(annotation string) bool {
	return annotation == annotationOwner || strings.HasPrefix(annotation, sveltos+"owner-") || strings.HasPrefix(annotation, sveltos+"reference-")
}

// found reports whether a live Namespace was made by somebody else, or bare.
func found(live *kube.Object) bool {
	a := live.GetAnnotations()
	return a[annotationFound] != "" || a[annotationOwner] == "" && a[sveltos+"owner-name"] == "" && a[annotationRelease] == ""
}

// Fields sums up which fields of a live object are a manager's. Whoever changes or removes one takes it from the
// manager, so the sum tells of drift from the metadata alone, and not of defaults or of what others add.
func Fields(live metav1.Object, manager string) string {
	var sets []byte
	if whole, is := live.(*kube.Object); is {
		// The accessor would convert every entry by reflection, and encode its set.
		entries, _, _ := unstructured.NestedFieldNoCopy(whole.Object, "metadata", "managedFields")
		list, _ := entries.([]any)
		for _, entry := range list {
			fields, _ := entry.(map[string]any)
			if subresource, _ := fields["subresource"].(string); fields["manager"] == manager && subresource == "" && fields["fieldsV1"] != nil {
				sets = append(sets, kube.Encode(fields["fieldsV1"])...)
			}
		}
		return strings.Clone(string(wire.Sum(sets)[:16]))
	}
	for _, entry := range live.GetManagedFields() {
		if entry.Manager == manager && entry.Subresource == "" && entry.FieldsV1 != nil {
			// Encoders order the keys differently, so the set is brought into one form.
			sets = append(sets, wire.Canonical(setOf(entry))...)
		}
	}
	return strings.Clone(string(wire.Sum(sets)[:16]))
}

// Hash is the start of the mark that tells which content a plain object was written with, or "" if it has no such mark.
func Hash(o metav1.Object) string {
	var hash string
	if whole, is := o.(*kube.Object); is {
		hash, _ = annotationsOf(whole)[annotationHash].(string)
	} else {
		hash = o.GetAnnotations()[annotationHash]
	}
	hash = strings.TrimPrefix(hash, "sha256:")
	return strings.Clone(hash[:min(len(hash), 16)]) // The record must not keep the whole mark in memory.
}

// ListMarked finds the plain objects that Tender has written for a cluster, on record or not. Each has its Hash.
// It leaves out Namespaces, CRDs and what is marked to be kept: one that is on no record may have been left on purpose.
func ListMarked(ctx context.Context, client *kube.Client, cluster api.Key) (map[wire.Owner][]wire.OwnedObject, error) {
	owned := map[wire.Owner][]wire.OwnedObject{}
	return owned, client.Labelled(ctx, labelReason, func(object wire.OwnedObject, live metav1.Object) {
		if object.IsNamespace() || object.Group == "apiextensions.k8s.io" || keepMark(live) != "" {
			return
		}
		marks := live.GetAnnotations()
		// Controllers copy marks to the objects that they make, but under their own names.
		written := slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == ManagerPlain })
		owner := wire.Owner(marks[annotationOwner])
		if written && live.GetDeletionTimestamp() == nil && marks[annotationCluster] == clusterMark(cluster) {
			object.Hash = Hash(live)
			owned[owner] = append(owned[owner], object)
		}
	})
}
