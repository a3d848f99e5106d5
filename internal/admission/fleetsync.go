package admission

import (
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/pkg/api"
)

func checkFleetSync(c *fields.Checker, spec *api.FleetSyncSpec) {
	at := field.NewPath("spec")
	source := at.Child("sourceRef")
	c.Required(source.Child("kind"), string(spec.SourceRef.Kind))
	fields.OneOf(c, source.Child("kind"), spec.SourceRef.Kind, api.KindGitRepository, api.KindOCIRepository)
	c.Required(source.Child("name"), spec.SourceRef.Name)
	c.Name(source.Child("name"), spec.SourceRef.Name)
	if _, err := archive.Clean(strings.TrimLeft(spec.Path, "/")); err != nil {
		c.Refuse(at.Child("path"), "must be a folder within the repository")
	}
	fields.OneOf(c, at.Child("deletionPolicy"), spec.DeletionPolicy, api.SyncOrphan, api.SyncDelete)

	if !spec.Tenant.IsZero() {
		checkTenantField(c, at.Child("tenant"), spec.Tenant)
	}
	if spec.Objects != nil {
		checkGrant(c, at.Child("objects"), spec.Objects)
		if len(spec.Objects.Kinds) == 0 {
			c.Refuse(at.Child("objects", "kinds"), "is required")
		}
	}
	setsLabels := func(kind api.Kind) bool { return kind == api.KindCluster || kind.IsClassifier() }
	if len(spec.ClusterLabels) > 0 && (spec.Objects == nil || !slices.ContainsFunc(spec.Objects.Kinds, setsLabels)) {
		c.Refuse(at.Child("clusterLabels"), "limits nothing unless spec.objects has the kind %s, or a classifier", api.KindCluster)
	}
	for i, key := range spec.ClusterLabels {
		c.LabelKey(at.Child("clusterLabels").Index(i), key)
	}

	if spec.Webhook != nil {
		checkLocalSecret(c, at.Child("webhook", "secretRef"), &spec.Webhook.SecretRef)
	}
	if spec.CommitStatus != nil {
		checkCommitStatus(c, at.Child("commitStatus"), spec.CommitStatus)
		if spec.SourceRef.Kind == api.KindOCIRepository {
			c.Refuse(at.Child("commitStatus"), "is only for a GitRepository")
		}
	}
}

func checkCommitStatus(c *fields.Checker, at *field.Path, status *api.CommitStatus) {
	c.Required(at.Child("provider"), string(status.Provider))
	fields.OneOf(c, at.Child("provider"), status.Provider, api.GitHub, api.GitLab)
	c.URL(at.Child("apiURL"), status.APIURL, "https", "http")
	if address, err := url.Parse(status.APIURL); err == nil && (address.User != nil || address.RawQuery != "") {
		c.Refuse(at.Child("apiURL"), "must hold no user, password or query; the token goes in the Secret")
	}
	checkLocalSecret(c, at.Child("secretRef"), &status.SecretRef)
}
