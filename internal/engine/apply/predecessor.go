package apply

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/wire"
)

// Server-side apply removes a dropped field only if the writer alone has applied it. So whoever deployed an object
// before must give way, or the field would stay for ever.

// role is how the writer treats an entry of managedFields.
type role int

const (
	// independent keeps all its fields: a controller, or a tool that applies under a name of its own.
	independent role = iota
	// editor gives up a field that the writer has applied too, once the writer drops it.
	editor
	// creator is an editor whose entry has the server's defaults, which go with the struct that they are in.
	creator
	// predecessor deployed the object before, and all its fields become the writer's.
	predecessor
	// applier is the writer's own entry.
	applier
)

// management is the managedFields of a live object, as they bear on a write.
type management struct {
	// own is the writer's entry but for its fields, and kept has the entries that do not pass into it.
	own  metav1.ManagedFieldsEntry
	kept []metav1.ManagedFieldsEntry
	// gains says that the writer is to have more fields than the live object shows.
	gains bool
	// due is who should own each field, by the roles. actual is who would for server-side apply, after the handover.
	due, actual claims
	// shared says that due and actual differ.
	shared bool
}

// entries is managedFields once the writer has what it gains.
func (m management) entries() []metav1.ManagedFieldsEntry {
	m.own.FieldsV1 = &metav1.FieldsV1{}
	m.own.FieldsV1.SetRawBytes(wire.Canonical(m.due.own))
	return append(slices.Clone(m.kept), m.own)
}

// claim adds the wanted fields that others have written, as an apply would. An update claims only what it changes.
func (m *management) claim(wanted *kube.Object) {
	m.due.own = m.due.own.plus(wantedOf(m.due.all, wanted.Object))
	m.own.APIVersion = cmp.Or(m.own.APIVersion, wanted.GetAPIVersion())
	m.gains = m.due.own != nil
}

// appliedByKubectl tells the entries of kubectl apply, client-side and server-side.
func appliedByKubectl(entry metav1.ManagedFieldsEntry, set fieldSet) bool {
	savedConfig := set.hasAnnotation(corev1.LastAppliedConfigAnnotation) && strings.HasPrefix(entry.Manager, "kubectl")
	serverSide := entry.Manager == "kubectl" && entry.Operation == metav1.ManagedFieldsOperationApply
	return entry.Manager == "kubectl-client-side-apply" || savedConfig || serverSide
}

// roleOf tells a predecessor by the mark that it wrote, since Sveltos and the helm command go by the names of their binaries.
func roleOf(entry metav1.ManagedFieldsEntry, set fieldSet, manager string, created metav1.Time) role {
	mark, sibling := annotationHash, ManagerHelm
	if manager == ManagerHelm {
		mark, sibling = annotationRelease, ManagerPlain
	}
	updated := entry.Operation == metav1.ManagedFieldsOperationUpdate
	switch {
	case entry.Subresource != "":
		return independent
	case entry.Manager == manager && !updated:
		return applier
	case entry.Manager == manager, entry.Manager != sibling && set.hasAnnotation(mark):
		return predecessor
	case entry.Manager == ManagerPlain && !set.hasAnnotation(annotationHash):
		// Sveltos adds extra labels to a release by applying each whole object again, without a plain object's marks.
		return predecessor
	case entry.Manager == ManagerPlain:
		// A plain unit may add to a release's object.
		return independent
	}
	deployed := entry.Manager == sibling || set.hasAnnotation(annotationRelease) || appliedByKubectl(entry, set) ||
		slices.Contains([]string{"kubectl-create", "kubectl-replace", "before-first-apply"}, entry.Manager)
	switch {
	case deployed && updated:
		return creator
	case deployed, strings.HasPrefix(entry.Manager, "kubectl"):
		return editor
	case updated && entry.Time != nil && !entry.Time.After(created.Time):
		return creator
	}
	return independent
}

// managementOf sorts a live object's entries. The managers that the writer succeeds are predecessors too.
func managementOf(live *kube.Object, manager string, succeeded ...string) (m management) {
	var edited, created fieldSet
	var creators []fieldSet
	m.own = metav1.ManagedFieldsEntry{Manager: manager, Operation: metav1.ManagedFieldsOperationApply, FieldsType: "FieldsV1"}
	for _, entry := range live.GetManagedFields() {
		set := setOf(entry)
		role := roleOf(entry, set, manager, live.GetCreationTimestamp())
		if entry.Subresource == "" && slices.Contains(succeeded, entry.Manager) {
			role = predecessor
		}
		if IsSecret(live) && set["f:stringData"] != nil {
			// The server stores these keys in data, where an apply of stringData claims nothing.
			set["f:data"] = set["f:data"].plus(set["f:stringData"])
			delete(set, "f:stringData")
			m.gains = m.gains || role == applier
		}
		switch role {
		case applier, predecessor:
			if role == applier || m.own.APIVersion == "" {
				m.own.APIVersion, m.own.Time = entry.APIVersion, entry.Time
			}
			m.due.own = m.due.own.plus(set)
			m.gains = m.gains || role == predecessor
			continue
		case creator:
			creators = append(creators, set)
		case editor:
			edited = edited.plus(set)
		case independent:
			m.due.others = m.due.others.plus(set)
		}
		m.kept = append(m.kept, entry)
	}
	for _, set := range creators {
		// Times are in seconds, so a controller that was quick looks like a creator. But it has written other fields.
		if set.meets(m.due.own) {
			created = created.plus(set)
		} else {
			edited = edited.plus(set)
		}
	}
	m.actual = claims{own: m.due.own, others: m.due.others.plus(edited).plus(created)}
	m.due.all = m.actual.own.plus(m.actual.others)
	m.actual.all = m.due.all
	m.due.others = m.due.others.plus(edited.minus(m.due.own))
	m.shared = m.due.own != nil && (edited != nil || created != nil)
	return m
}

// kubectlAppliers lists the managers by which kubectl apply has deployed an object, unless the writer has since.
// What somebody applies later is an addition, and stays.
func kubectlAppliers(live *kube.Object, manager string) (managers []string) {
	for _, entry := range live.GetManagedFields() {
		set := setOf(entry)
		switch role := roleOf(entry, set, manager, live.GetCreationTimestamp()); {
		case role == applier, role == predecessor:
			return nil
		case role != independent && appliedByKubectl(entry, set):
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

// soleWriter reports, cheaply, whether an object has nothing but the manager's apply, and what subresources have written.
func soleWriter(live *kube.Object, manager string) bool {
	entries, _ := descend(live.Object, []string{"metadata", "managedFields"}).([]any)
	return !slices.ContainsFunc(entries, func(entry any) bool {
		fields, _ := entry.(map[string]any)
		own := fields["manager"] == manager && fields["operation"] == string(metav1.ManagedFieldsOperationApply)
		// Tender never sends stringData, so that is from Helm or Sveltos under the same name.
		return fields["subresource"] == nil && (!own || descend(fields, []string{"fieldsV1", "f:stringData"}) != nil)
	})
}

func setOf(entry metav1.ManagedFieldsEntry) (set fieldSet) {
	if entry.FieldsV1 != nil {
		_ = json.Unmarshal(entry.FieldsV1.GetRawBytes(), &set) // The server has checked it.
	}
	return set
}
