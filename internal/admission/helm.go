package admission

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/pkg/api"
)

const maxReleaseName = 53

// checkCharts leaves values alone: a fault in them fails that release, and holds up no other.
func (r *review) checkCharts(list *field.Path, charts []api.HelmChart) {
	for i, chart := range charts {
		at := list.Index(i)
		r.checkChartLocation(at, chart)
		r.required(at.Child("releaseName"), chart.ReleaseName)
		if name := literal(chart.ReleaseName); len(name) > maxReleaseName {
			r.refuse(at.Child("releaseName"), "has %d characters, and Helm allows %d", len(name), maxReleaseName)
		} else {
			r.checkName(at.Child("releaseName"), name)
		}
		r.required(at.Child("releaseNamespace"), chart.ReleaseNamespace)
		r.checkNamespace(at.Child("releaseNamespace"), literal(chart.ReleaseNamespace))
		r.checkValuesFrom(at.Child("valuesFrom"), chart.ValuesFrom)
		oneOf(r, at.Child("helmChartAction"), chart.HelmChartAction, api.HelmInstall, api.HelmUninstall)
		oneOf(r, at.Child("options", "postRenderStrategy"), chart.Options.PostRenderStrategy,
			api.PostRenderCombined, api.PostRenderSeparate, api.PostRenderNoHooks)
		oneOf(r, at.Child("options", "uninstallOptions", "deletionPropagation"), chart.Options.UninstallOptions.DeletionPropagation,
			"background", "foreground", "orphan")
		if registry := chart.RegistryCredentialsConfig; registry != nil {
			at := at.Child("registryCredentialsConfig")
			r.checkSecretReference(at.Child("credentials"), registry.Credentials)
			r.checkSecretReference(at.Child("ca"), registry.CA)
			r.checkDataKey(at.Child("key"), literal(registry.Key))
		}
	}
	distinct(r, list, charts, "releaseNamespace and releaseName", func(chart api.HelmChart) string {
		if chart.ReleaseName == "" {
			return ""
		}
		return chart.ReleaseNamespace + "/" + chart.ReleaseName
	})
}

func (r *review) checkChartLocation(at *field.Path, chart api.HelmChart) {
	address := at.Child("repositoryURL")
	r.required(address, chart.RepositoryURL)
	scheme, rest, _ := strings.Cut(chart.RepositoryURL, "://")
	switch strings.ToLower(scheme) {
	case "gitrepository", "ocirepository", "bucket":
		if strings.EqualFold(scheme, "bucket") && !r.mirrored {
			r.unsupported(address, bucketSources)
			return
		}
		if namespace, name, _ := strings.Cut(rest, "/"); !isTemplate(rest) && (namespace == "" || name == "") {
			r.refuse(address, "must have the form %s://namespace/name/path", scheme)
		}
		return
	case "http", "https", "oci":
		if chart.HelmChartAction != api.HelmUninstall {
			r.required(at.Child("chartName"), chart.ChartName)
			r.required(at.Child("chartVersion"), chart.ChartVersion)
		}
	}
	r.checkURL(address, literal(chart.RepositoryURL), "https", "http", "oci", "gitrepository", "ocirepository")
}

func (r *review) checkValuesFrom(list *field.Path, refs []api.ValueFrom) {
	for i, ref := range refs {
		at := list.Index(i)
		r.required(at.Child("kind"), string(ref.Kind))
		oneOf(r, at.Child("kind"), ref.Kind, api.KindConfigMap, api.KindSecret)
		r.checkObjectName(at, ref.Namespace, ref.Name)
	}
}
