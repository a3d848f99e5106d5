package admission

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/pkg/api"
)

const maxReleaseName = 53

// checkCharts leaves values alone: a fault in them fails that release, and holds up no other.
func (p profileRules) checkCharts(c *fields.Checker, list *field.Path, charts []api.HelmChart) {
	for i, chart := range charts {
		at := list.Index(i)
		p.checkChartLocation(c, at, chart)
		checkChartVerification(c, at, chart)
		c.Required(at.Child("releaseName"), chart.ReleaseName)
		if name := fields.Literal(chart.ReleaseName); len(name) > maxReleaseName {
			c.Refuse(at.Child("releaseName"), "has %d characters, and Helm allows %d", len(name), maxReleaseName)
		} else {
			c.Name(at.Child("releaseName"), name)
		}
		c.Required(at.Child("releaseNamespace"), chart.ReleaseNamespace)
		c.Namespace(at.Child("releaseNamespace"), fields.Literal(chart.ReleaseNamespace))
		checkValuesFrom(c, at.Child("valuesFrom"), chart.ValuesFrom)
		fields.OneOf(c, at.Child("helmChartAction"), chart.HelmChartAction, api.HelmInstall, api.HelmUninstall)
		fields.OneOf(c, at.Child("options", "postRenderStrategy"), chart.Options.PostRenderStrategy,
			api.PostRenderCombined, api.PostRenderSeparate, api.PostRenderNoHooks)
		fields.OneOf(c, at.Child("options", "uninstallOptions", "deletionPropagation"), chart.Options.UninstallOptions.DeletionPropagation,
			"background", "foreground", "orphan")
		if registry := chart.RegistryCredentialsConfig; registry != nil {
			at := at.Child("registryCredentialsConfig")
			c.SecretReference(at.Child("credentials"), registry.Credentials)
			c.SecretReference(at.Child("ca"), registry.CA)
			c.DataKey(at.Child("key"), fields.Literal(registry.Key))
		}
	}
	fields.Distinct(c, list, charts, "releaseNamespace and releaseName", func(chart api.HelmChart) string {
		if chart.ReleaseName == "" {
			return ""
		}
		return chart.ReleaseNamespace + "/" + chart.ReleaseName
	})
}

func (p profileRules) checkChartLocation(c *fields.Checker, at *field.Path, chart api.HelmChart) {
	address := at.Child("repositoryURL")
	c.Required(address, chart.RepositoryURL)
	scheme, rest, _ := strings.Cut(chart.RepositoryURL, "://")
	switch strings.ToLower(scheme) {
	case "gitrepository", "ocirepository", "bucket":
		if strings.EqualFold(scheme, "bucket") && !p.bridged {
			c.Unsupported(address, bucketSources)
			return
		}
		if namespace, name, _ := strings.Cut(rest, "/"); !fields.IsTemplate(rest) && (namespace == "" || name == "") {
			c.Refuse(address, "must have the form %s://namespace/name/path", scheme)
		}
		return
	case "http", "https", "oci":
		if chart.HelmChartAction != api.HelmUninstall {
			c.Required(at.Child("chartName"), chart.ChartName)
			c.Required(at.Child("chartVersion"), chart.ChartVersion)
		}
	}
	c.URL(address, fields.Literal(chart.RepositoryURL), "https", "http", "oci", "gitrepository", "ocirepository")
}

func checkValuesFrom(c *fields.Checker, list *field.Path, refs []api.ValueFrom) {
	for i, ref := range refs {
		at := list.Index(i)
		c.Required(at.Child("kind"), string(ref.Kind))
		fields.OneOf(c, at.Child("kind"), ref.Kind, api.KindConfigMap, api.KindSecret, api.KindGitRepository, api.KindOCIRepository)
		c.ObjectName(at, ref.Namespace, ref.Name)
		switch {
		case ref.IsFile():
			c.Required(at.Child("path"), ref.Path)
			if _, err := archive.FilePath(ref.Path); err != nil && strings.TrimSpace(fields.Literal(ref.Path)) != "" {
				c.Refuse(at.Child("path"), "%v", err)
			}
		case ref.Path != "" && (ref.Kind == api.KindConfigMap || ref.Kind == api.KindSecret):
			c.Refuse(at.Child("path"), "is for a GitRepository or OCIRepository; all keys of a %s are read", ref.Kind)
		}
	}
}
