package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/source"
)

// treeKey is where a ConfigMap or Secret holds a Kustomize tree.
const treeKey = "kustomize.tar.gz"

func (r *resolution) policy(index int) (wire.Unit, error) {
	unit, object, err := r.manifests(r.spec.PolicyRefs[index].Reference)
	if err != nil {
		return unit, err
	}
	m := unit.Manifests
	if object == nil {
		if m.Content.Blob == source.EmptyPage() && m.Path == "" {
			m.Content.Blob, m.Content.Tree = r.emptyContent(), false
		}
		return unit, nil
	}
	if !m.Content.Tree {
		m.Content = r.dataContent(object)
		if holdsNothing(object, m.Content) {
			m.Content.Blob = r.emptyContent()
		}
	}
	m.Subresources = strings.FieldsFunc(object.GetAnnotations()[api.AnnotationSubresources], func(c rune) bool { return c == ',' || c == ' ' })
	unit.Templated = m.Content.Template || m.Content.Lua
	return unit, nil
}

// emptyContent is the only content that the guard recognises as empty.
func (r *resolution) emptyContent() api.Digest { return r.blob(wire.Canonical(map[string][]byte{})) }

// holdsNothing reports whether no key has an object, as when the command that was to fill it has failed.
func holdsNothing(object api.Object, content wire.Content) bool {
	for _, value := range textOf(object) {
		if content.Lua {
			if script, err := document.Text(value); err != nil || strings.TrimSpace(script) != "" {
				return false
			}
		} else if !document.Empty(value) {
			return false
		}
	}
	return true
}

func (r *resolution) kustomization(index int) (wire.Unit, error) {
	ref := r.spec.KustomizationRefs[index]
	unit, object, err := r.manifests(ref.Reference)
	if unit.ID.Name == "" {
		return unit, err
	}
	if ref.TargetNamespace != "" {
		unit.ID.Name += "@" + ref.TargetNamespace
	}
	m := unit.Manifests
	if object != nil && !m.Content.Tree {
		m.Content = r.treeContent(object)
	}
	m.Content.Template, m.Content.Lua = false, false
	k := &wire.Kustomization{TargetNamespace: ref.TargetNamespace, Values: ref.Values}
	for i, component := range ref.Components {
		rendered, errRender := r.renderText(fmt.Sprintf("components[%d]", i), component)
		k.Components = append(k.Components, rendered)
		err = cmp.Or(err, errRender)
	}
	var errValues error
	k.ValuesFrom, errValues = r.valuesFrom(ref.ValuesFrom)
	m.Kustomization = k
	unit.Templated = anyTemplate(k.ValuesFrom) || slices.ContainsFunc(slices.Collect(maps.Values(k.Values)), template.Has)
	return unit, cmp.Or(err, errValues)
}

// hasSecretPath reports whether a unit's worker must be given the Secrets, to keep their values out of its errors.
func (r *resolution) hasSecretPath(m *wire.Manifests) bool {
	return m != nil && (r.secrets.inPath(m.Path) || m.Kustomization != nil && r.secrets.inPath(strings.Join(m.Kustomization.Components, " ")))
}

// treeContent takes the archive in a ConfigMap or Secret or, if there is none, its keys as the files of one folder.
func (r *resolution) treeContent(object api.Object) wire.Content {
	var packed []byte
	switch object := object.(type) {
	case *corev1.ConfigMap:
		packed = object.BinaryData[treeKey]
	case *corev1.Secret:
		packed = object.Data[treeKey]
	}
	if packed == nil {
		return r.dataContent(object)
	}
	return wire.Content{Source: api.KeyOf(object), Blob: r.blob(packed), Tree: true}
}

// manifests names the unit of a reference and pins what is remote. It also returns the object referred to, if any.
func (r *resolution) manifests(ref api.Reference) (unit wire.Unit, object api.Object, err error) {
	key := api.Key{Kind: wire.KindURL}
	if ref.RemoteURL != nil {
		key.Name = withoutSecrets(ref.RemoteURL.URL)
	} else {
		key, err = r.locate(ref.Kind, ref.Namespace, ref.Name)
	}
	if err != nil {
		return unit, nil, err
	}
	folder, err := r.renderText("path", ref.Path)
	if err != nil {
		return unit, nil, err
	}
	m := &wire.Manifests{
		Content: wire.Content{Source: key}, Path: strings.TrimPrefix(path.Clean(folder), "/"),
		Tier: ptr.Deref(ref.Tier, defaultTier), Force: ref.Force, SkipNamespaceCreation: ref.SkipNamespaceCreation,
	}
	unit.Manifests = m
	unit.ID.Name = string(key.Kind) + "/" + key.Path()
	if m.Path == "." || m.Path == "" {
		m.Path = ""
	} else {
		unit.ID.Name += ":" + r.shownPath(ref.Path, m.Path)
	}

	if ref.DeploymentType == api.DeploymentLocal {
		unit.ID.Name += api.LocalSuffix
	}

	if remote := ref.RemoteURL; remote != nil {
		m.Content.Tree = true
		m.Content.Template, unit.Templated = remote.Template, remote.Template
		m.Content.Blob, err = r.remoteURL(remote)
		if failed := new(unfetched); ref.Optional && errors.As(err, &failed) && failed.state == api.StateFailed {
			// An address that does not answer is not an empty one, so what it supplied stays.
			err = &unfetched{api.StateProvisioned, "optional, and left as it is: " + failed.message}
		}
		return unit, nil, err
	}
	object, err = r.offered(key, ref.Optional)
	if object == nil {
		return unit, nil, err
	}
	if key.Kind != api.KindConfigMap && key.Kind != api.KindSecret {
		m.Content = annotated(object)
		m.Content.Tree = true
		m.Content.Blob, err = r.repository(object)
	}
	return unit, object, err
}
