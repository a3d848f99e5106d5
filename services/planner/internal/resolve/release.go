package resolve

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/signature"
	"github.com/tenderfleet/tender/services/planner/internal/source"
)

const longestReleaseName = 53

func (r *resolution) release(index int) (unit wire.Unit, err error) {
	entry, decoy, err := r.renderChart(r.spec.HelmCharts[index])
	if entry.ReleaseName == "" {
		return unit, err
	}
	unit.ID.Name = entry.ReleaseNamespace + "/" + entry.ReleaseName
	unit.Release = &wire.Release{Namespace: entry.ReleaseNamespace, Name: entry.ReleaseName, Options: entry.Options}
	unit.Release.Uninstall = entry.HelmChartAction == api.HelmUninstall
	if err != nil || unit.Release.Uninstall {
		return unit, err
	}
	release := unit.Release
	release.Values = entry.Values
	var errValues, errChart error
	release.ValuesFrom, errValues = r.valuesFrom(entry.ValuesFrom)
	r.standInForValues(release.ValuesFrom)
	release.Chart, release.Origin, errChart = r.chart(entry, decoy)
	release.Origin = shownOrigin(release.Origin, entry, decoy)
	unit.Templated = template.Has(release.Values) || anyTemplate(release.ValuesFrom)
	return unit, cmp.Or(errValues, errChart)
}

// shownOrigin hides the fields that a Secret has shaped.
func shownOrigin(origin contract.ChartOrigin, entry, decoy api.HelmChart) contract.ChartOrigin {
	hide := func(field *string, shaped bool) {
		if shaped && *field != "" {
			*field = redact.Hidden
		}
	}
	hide(&origin.URL, withoutSecrets(entry.RepositoryURL) != withoutSecrets(decoy.RepositoryURL))
	hide(&origin.Name, entry.ChartName != decoy.ChartName)
	hide(&origin.Repository, entry.RepositoryName != decoy.RepositoryName)
	hide(&origin.Version, entry.ChartVersion != decoy.ChartVersion)
	return origin
}

// renderChart returns an entry with no release name if even that cannot be had, and the entry as decoys would make it.
func (r *resolution) renderChart(entry api.HelmChart) (rendered, decoy api.HelmChart, err error) {
	rest := entry
	rest.Values = ""
	if !template.Has(string(wire.Canonical(rest))) {
		return entry, entry, nil
	}
	return renderTwice(r, func(scope template.Scope) (api.HelmChart, error) { return renderEntry(entry, scope) })
}

func renderEntry(entry api.HelmChart, scope template.Scope) (api.HelmChart, error) {
	named, err := template.RenderChart(api.HelmChart{ReleaseName: entry.ReleaseName, ReleaseNamespace: entry.ReleaseNamespace}, scope)
	switch {
	case err != nil:
		return api.HelmChart{}, err
	case len(named.ReleaseName) > longestReleaseName || len(validation.IsDNS1123Subdomain(named.ReleaseName)) > 0:
		return api.HelmChart{}, redact.Errorf("releaseName renders as %q, which is not a name that Helm allows", named.ReleaseName)
	case len(validation.IsDNS1123Label(named.ReleaseNamespace)) > 0:
		return api.HelmChart{}, redact.Errorf("releaseNamespace renders as %q, which is not the name of a namespace", named.ReleaseNamespace)
	}
	rendered, err := template.RenderChart(entry, scope)
	if err != nil {
		return named, err
	}
	return rendered, nil
}

func (r *resolution) chart(entry, decoy api.HelmChart) (api.Digest, contract.ChartOrigin, error) {
	if name, why := admission.UnsuitedVerification(entry); name != "" {
		return "", contract.ChartOrigin{}, fmt.Errorf("%s %s", name, why)
	}
	scheme, rest, _ := strings.Cut(entry.RepositoryURL, "://")
	switch strings.ToLower(scheme) {
	case "gitrepository":
		return r.chartInTree(api.KindGitRepository, rest, entry)
	case "bucket":
		return r.chartInTree(api.KindBucket, rest, entry)
	case "ocirepository":
		return r.chartInTree(api.KindOCIRepository, rest, entry)
	}
	request := &source.ChartRequest{
		RepositoryURL: entry.RepositoryURL, Name: strings.TrimPrefix(entry.ChartName, entry.RepositoryName+"/"),
		Version: entry.ChartVersion, PassCredentialsAll: entry.Options.PassCredentialsAll,
	}
	origin := contract.ChartOrigin{URL: withoutSecrets(entry.RepositoryURL), Repository: entry.RepositoryName, Name: entry.ChartName, Version: entry.ChartVersion}
	access, err := r.registryAccess(entry.RegistryCredentialsConfig)
	if err != nil {
		return "", origin, err
	}
	access.Confined = !r.share.Tenant.IsZero()
	what := fmt.Sprintf("chart %s %s from %s", request.Name, request.Version, origin.URL)
	shown := wire.ChartIDOf(shownOrigin(origin, entry, decoy))
	shown.Tenant = r.share.Tenant
	want := Want{Request: &source.Request{Chart: request, Access: access}, Chart: shown}
	r.nameAsker(want.Request)
	pin, err := r.fetchedChart(what, want, entry)
	if err != nil {
		return "", origin, err
	}
	origin.Version, _, _ = strings.Cut(pin.Revision, "@")
	return pin.Blob, origin, nil
}

// fetchedChart adds to a want what its entry trusts.
func (r *resolution) fetchedChart(what string, want Want, entry api.HelmChart) (pin wire.Source, err error) {
	trust := func() (*signature.Trust, error) { return r.chartTrust(entry) }
	if want.Request.Trust, err = trust(); err != nil {
		return pin, err
	}
	if pin, err = r.fetched(what, want); err != nil || !r.keepsContent() {
		return pin, err
	}
	if want, err = r.withStoredTrust(want, trust); err != nil {
		return pin, err
	}
	return pin, r.recheck(what, want, pin)
}

func (r *resolution) chartInTree(kind api.Kind, address string, entry api.HelmChart) (api.Digest, contract.ChartOrigin, error) {
	origin := contract.ChartOrigin{URL: entry.RepositoryURL}
	namespace, rest, _ := strings.Cut(address, "/")
	name, path, _ := strings.Cut(rest, "/")
	key, err := r.locate(kind, namespace, name)
	if err != nil {
		return "", origin, err
	}
	object, err := r.get(key)
	if object == nil {
		return "", origin, cmp.Or(err, r.missing(key))
	}
	tree, err := r.repository(object)
	if err != nil {
		return "", origin, err
	}
	// No signature of the repository's covers a dependency from elsewhere.
	stored := r.stored.Get(key)
	verified := isVerified(object) || stored != nil && isVerified(stored.Object)
	pack := &Pack{Tree: tree, Path: path, UpdateDependencies: entry.Options.DependencyUpdate && !verified}
	pack.Confined = pack.UpdateDependencies && !r.share.Tenant.IsZero()
	pin, err := r.fetched(fmt.Sprintf("the chart at %q in %s", path, key), Want{Pack: pack})
	return pin.Blob, origin, err
}

func (r *resolution) registryAccess(config *api.RegistryCredentials) (access source.Access, err error) {
	if config == nil {
		return access, nil
	}
	access.Insecure, access.PlainHTTP = config.InsecureSkipTLSVerify, config.PlainHTTP
	if ref := config.CA; ref != nil {
		secret, err := r.secret(ref.Namespace, ref.Name)
		if err != nil {
			return access, err
		}
		access.CA = secret.Data["ca.crt"]
		if len(access.CA) == 0 {
			return access, fmt.Errorf("%s has no key ca.crt", api.KeyOf(secret))
		}
	}
	ref := config.Credentials
	if ref == nil {
		return access, nil
	}
	secret, err := r.secret(ref.Namespace, ref.Name)
	if err != nil {
		return access, err
	}
	access.Username, access.Password = line(secret.Data["username"]), line(secret.Data["password"])
	if access.Username == "" {
		access.DockerConfig = dockerConfig(secret, config.Key)
	}
	if access.Username == "" && access.DockerConfig == nil {
		return access, fmt.Errorf("%s has neither the keys username and password nor a Docker config under %s",
			api.KeyOf(secret), cmp.Or(config.Key, corev1.DockerConfigJsonKey))
	}
	return access, nil
}

func dockerConfig(secret *corev1.Secret, key string) []byte {
	if key == "" && len(secret.Data) == 1 {
		for _, only := range secret.Data {
			return only
		}
	}
	return secret.Data[cmp.Or(key, corev1.DockerConfigJsonKey)]
}
