package admission

import (
	"fmt"
	"path"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/pkg/api"
)

const bucketSources = "Bucket sources, unless Flux serves them and the profile comes through the bridge"

func (r *review) checkPolicyRefs(list *field.Path, refs []api.PolicyRef) {
	for i, ref := range refs {
		r.checkReference(list.Index(i), ref.Reference)
	}
	distinct(r, list, refs, "source and path", func(ref api.PolicyRef) string { return r.contentOf(ref.Reference) })
}

func (r *review) checkKustomizations(list *field.Path, refs []api.KustomizationRef) {
	for i, ref := range refs {
		at := list.Index(i)
		r.checkReference(at, ref.Reference)
		r.checkNamespace(at.Child("targetNamespace"), ref.TargetNamespace)
		r.checkValuesFrom(at.Child("valuesFrom"), ref.ValuesFrom)
		if ref.RemoteURL != nil && ref.RemoteURL.Template {
			r.refuse(at.Child("remoteURL", "template"), "is for policyRefs only; a Kustomize tree takes values")
		}
	}
	distinct(r, list, refs, "source, path and settings", func(ref api.KustomizationRef) string {
		content := r.contentOf(ref.Reference)
		if content == "" {
			return ""
		}
		return fmt.Sprintf("%s %q %q %q %v", content, ref.TargetNamespace, ref.Components, ref.Values, ref.ValuesFrom)
	})
}

// contentOf is equal for two references that read the same files, and empty for one that names nothing.
func (r *review) contentOf(ref api.Reference) string {
	folder := path.Clean("/" + ref.Path)
	switch {
	case ref.RemoteURL != nil && ref.RemoteURL.URL != "":
		return fmt.Sprintf("%t %q %q", ref.DeploymentType == api.DeploymentLocal, ref.RemoteURL.URL, folder)
	case ref.Name == "":
		return ""
	case r.key.Kind == api.KindProfile:
		// A Profile reads its own namespace, whatever is written.
		ref.Namespace = ""
	}
	return fmt.Sprintf("%t %s %q %q %q", ref.DeploymentType == api.DeploymentLocal, ref.Kind, ref.Namespace, ref.Name, folder)
}

func (r *review) checkReference(at *field.Path, ref api.Reference) {
	r.checkTier(at.Child("tier"), ref.Tier)
	oneOf(r, at.Child("deploymentType"), ref.DeploymentType, api.DeploymentRemote, api.DeploymentLocal)
	switch remote := ref.RemoteURL; {
	case remote != nil && ref.Kind != "":
		r.refuse(at, "has both kind and remoteURL; keep one")
	case remote != nil:
		at := at.Child("remoteURL")
		r.required(at.Child("url"), remote.URL)
		r.checkURL(at.Child("url"), remote.URL, "https", "http", "oci")
		r.checkSecretReference(at.Child("secretRef"), remote.SecretRef)
	case ref.Kind == "":
		if !r.unreadable[at.Child("remoteURL").String()] {
			r.refuse(at.Child("kind"), "is required, unless there is a remoteURL")
		}
	case ref.Kind == api.KindBucket && !r.mirrored:
		r.unsupported(at.Child("kind"), bucketSources)
	case ref.Kind == api.KindBucket:
		r.checkObjectName(at, ref.Namespace, ref.Name)
	default:
		oneOf(r, at.Child("kind"), ref.Kind, api.KindConfigMap, api.KindSecret, api.KindGitRepository, api.KindOCIRepository)
		r.checkObjectName(at, ref.Namespace, ref.Name)
	}
}
