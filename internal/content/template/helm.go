package template

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/pkg/api"
)

// RenderChart renders every string of a Helm entry but Values. The names in valuesFrom also see .ClusterName and
// .ClusterNamespace. The entry names a release, so there is no random or clock function.
func RenderChart(entry api.HelmChart, s Scope) (api.HelmChart, error) {
	var failure error
	rendered := walkChart(entry, func(name, text string, withNames bool) string {
		if failure != nil {
			return text
		}
		env := fullContext(s)
		env.identity = true
		if withNames {
			maps.Copy(env.root.(map[string]any), clusterNames(s.Cluster))
		}
		text, failure = newRun(env).render(name, text)
		return text
	})
	if failure != nil {
		return api.HelmChart{}, failure
	}
	return rendered, nil
}

// walkChart returns a copy of the entry in which each template but Values is replaced by what visit makes of it.
func walkChart(entry api.HelmChart, visit func(name, text string, withNames bool) string) api.HelmChart {
	c := chartWalker{visit: visit}
	c.field("repositoryURL", &entry.RepositoryURL)
	c.field("repositoryName", &entry.RepositoryName)
	c.field("chartName", &entry.ChartName)
	c.field("chartVersion", &entry.ChartVersion)
	c.field("releaseName", &entry.ReleaseName)
	c.field("releaseNamespace", &entry.ReleaseNamespace)
	c.field("helmChartAction", (*string)(&entry.HelmChartAction))
	c.field("options.description", &entry.Options.Description)
	c.field("options.postRenderStrategy", (*string)(&entry.Options.PostRenderStrategy))
	c.field("options.uninstallOptions.deletionPropagation", &entry.Options.UninstallOptions.DeletionPropagation)
	entry.Options.Labels = c.labels(entry.Options.Labels)

	if entry.RegistryCredentialsConfig != nil {
		config := *entry.RegistryCredentialsConfig
		c.field("registryCredentialsConfig.key", &config.Key)
		config.Credentials = c.secret("registryCredentialsConfig.credentials", config.Credentials)
		config.CA = c.secret("registryCredentialsConfig.ca", config.CA)
		entry.RegistryCredentialsConfig = &config
	}

	if entry.SignatureVerification != nil {
		signed := *entry.SignatureVerification
		signed.SecretRef = c.secret("signatureVerification.secretRef", signed.SecretRef)
		signed.TrustedRootSecretRef = c.secret("signatureVerification.trustedRootSecretRef", signed.TrustedRootSecretRef)
		signed.MatchOIDCIdentity = slices.Clone(signed.MatchOIDCIdentity)
		for i := range signed.MatchOIDCIdentity {
			identity, at := &signed.MatchOIDCIdentity[i], fmt.Sprintf("signatureVerification.matchOIDCIdentity[%d]", i)
			c.field(at+".issuer", &identity.Issuer)
			c.field(at+".subject", &identity.Subject)
		}
		entry.SignatureVerification = &signed
	}
	if signed := entry.ProvenanceVerification; signed != nil {
		entry.ProvenanceVerification = &api.ProvenanceVerification{KeyringSecretRef: c.secret("provenanceVerification.keyringSecretRef", signed.KeyringSecretRef)}
	}

	c.withNames = true
	entry.ValuesFrom = slices.Clone(entry.ValuesFrom)
	for i := range entry.ValuesFrom {
		from, at := &entry.ValuesFrom[i], fmt.Sprintf("valuesFrom[%d]", i)
		c.field(at+".kind", (*string)(&from.Kind))
		c.field(at+".name", &from.Name)
		c.field(at+".namespace", &from.Namespace)
	}
	return entry
}

type chartWalker struct {
	visit     func(name, text string, withNames bool) string
	withNames bool
}

func (c *chartWalker) field(name string, text *string) {
	if Has(*text) {
		*text = c.visit(name, *text, c.withNames)
	}
}

func (c *chartWalker) secret(name string, ref *corev1.SecretReference) *corev1.SecretReference {
	if ref == nil {
		return nil
	}
	rendered := *ref
	c.field(name+".name", &rendered.Name)
	c.field(name+".namespace", &rendered.Namespace)
	return &rendered
}

func (c *chartWalker) labels(labels map[string]string) map[string]string {
	if labels == nil {
		return nil
	}
	rendered := make(map[string]string, len(labels))
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		name, value := "options.labels["+key+"]", labels[key]
		c.field(name, &key)
		c.field(name, &value)
		rendered[key] = value
	}
	return rendered
}

// RenderValues renders the inline values of a Helm entry as Sveltos does: twice, and the first time indented by two
// spaces, so that "nindent 4" comes out as two. Values whose output would not fit that indentation, which Sveltos
// cannot read, are rendered where they stand.
func RenderValues(name, values string, s Scope) (string, error) {
	if !Has(values) {
		return values, nil
	}
	r, first, err := renderFirstPass(name, values, s)
	if err != nil || !Has(first) {
		return first, err
	}
	// This text holds data, so it is not cached and its errors tell nothing of it.
	p, err := compile(first)
	if err == nil {
		var second string
		if second, err = r.execute(p, first); err == nil {
			return second, nil
		}
	}
	failure := explain(name+" (second pass)", err)
	failure.Message = "inline values are rendered twice, and the output of the first pass is not a valid template: " +
		"escape literal braces twice, or move them to valuesFrom"
	return "", failure
}

const shift = "  "

func renderFirstPass(name, values string, s Scope) (*run, string, error) {
	if strings.Contains(values, "\n") {
		r := newRun(fullContext(s))
		out, err := r.render(name, shifted(values))
		if err != nil {
			return nil, "", err
		}
		if out, fits := unshifted(out); fits {
			return r, out, nil
		}
	}
	r := newRun(fullContext(s))
	out, err := r.render(name, values)
	return r, out, err
}

func shifted(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if strings.Trim(line, "\r\n") != "" {
			out.WriteString(shift)
		}
		out.WriteString(line)
	}
	return out.String()
}

func unshifted(text string) (string, bool) {
	var out strings.Builder
	for line := range strings.Lines(text) {
		rest, indented := strings.CutPrefix(line, shift)
		if !indented {
			rest = strings.TrimLeft(line, " ")
			if strings.TrimSpace(rest) != "" {
				return "", false
			}
		}
		out.WriteString(rest)
	}
	return out.String(), true
}
