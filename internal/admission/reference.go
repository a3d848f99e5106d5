package admission

import (
	"fmt"
	"path"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/pkg/api"
)

const bucketSources = "Bucket sources, unless Flux serves them and the profile comes through the bridge"

func (p profileRules) checkPolicyRefs(c *fields.Checker, list *field.Path, refs []api.PolicyRef) {
	for i, ref := range refs {
		p.checkReference(c, list.Index(i), ref.Reference)
	}
	fields.Distinct(c, list, refs, "source and path", func(ref api.PolicyRef) string { return p.contentOf(ref.Reference) })
}

func (p profileRules) checkKustomizations(c *fields.Checker, list *field.Path, refs []api.KustomizationRef) {
	for i, ref := range refs {
		at := list.Index(i)
		p.checkReference(c, at, ref.Reference)
		c.Namespace(at.Child("targetNamespace"), ref.TargetNamespace)
		checkValuesFrom(c, at.Child("valuesFrom"), ref.ValuesFrom)
		if ref.RemoteURL != nil && ref.RemoteURL.Template {
			c.Refuse(at.Child("remoteURL", "template"), "is for policyRefs only; a Kustomize tree takes values")
		}
	}
	fields.Distinct(c, list, refs, "source, path and settings", func(ref api.KustomizationRef) string {
		content := p.contentOf(ref.Reference)
		if content == "" {
			return ""
		}
		return fmt.Sprintf("%s %q %q %q %v", content, ref.TargetNamespace, ref.Components, ref.Values, ref.ValuesFrom)
	})
}

// contentOf is equal for two references that read the same files, and empty for one that names nothing.
func (p profileRules) contentOf(ref api.Reference) string {
	folder := path.Clean("/" + ref.Path)
	switch {
	case ref.RemoteURL != nil && ref.RemoteURL.URL != "":
		return fmt.Sprintf("%t %q %q", ref.DeploymentType == api.DeploymentLocal, ref.RemoteURL.URL, folder)
	case ref.Name == "":
		return ""
	case p.kind == api.KindProfile:
		// A Profile reads its own namespace, whatever is written.
		ref.Namespace = ""
	}
	return fmt.Sprintf("%t %s %q %q %q", ref.DeploymentType == api.DeploymentLocal, ref.Kind, ref.Namespace, ref.Name, folder)
}

func (p profileRules) checkReference(c *fields.Checker, at *field.Path, ref api.Reference) {
	checkTier(c, at.Child("tier"), ref.Tier)
	fields.OneOf(c, at.Child("deploymentType"), ref.DeploymentType, api.DeploymentRemote, api.DeploymentLocal)
	switch remote := ref.RemoteURL; {
	case remote != nil && ref.Kind != "":
		c.Refuse(at, "has both kind and remoteURL; keep one")
	case remote != nil:
		at := at.Child("remoteURL")
		c.Required(at.Child("url"), remote.URL)
		c.URL(at.Child("url"), remote.URL, "https", "http", "oci")
		c.SecretReference(at.Child("secretRef"), remote.SecretRef)
	case ref.Kind == "":
		if !c.Unreadable(at.Child("remoteURL")) {
			c.Refuse(at.Child("kind"), "is required, unless there is a remoteURL")
		}
	case ref.Kind == api.KindBucket && !p.bridged:
		c.Unsupported(at.Child("kind"), bucketSources)
	case ref.Kind == api.KindBucket:
		c.ObjectName(at, ref.Namespace, ref.Name)
	default:
		fields.OneOf(c, at.Child("kind"), ref.Kind, api.KindConfigMap, api.KindSecret, api.KindGitRepository, api.KindOCIRepository)
		c.ObjectName(at, ref.Namespace, ref.Name)
	}
}
