package triggers_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/template/seal"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	password = "hunter2hunter"
	decoded  = "{{ .Resource.data.password | b64dec }}"
)

var (
	encodedPassword = strings.TrimRight(base64.StdEncoding.EncodeToString([]byte(password)), "=")
	login           = `{apiVersion: v1, kind: Secret, type: Opaque, data: {password: ` + encodedPassword + `==},
  metadata: {namespace: shop, name: login, labels: {site: oslo}, annotations: {note: ` + password + `}}}`
)

func chart(fields string) string {
	return `helmCharts: [{repositoryURL: 'https://charts.example', chartName: db, chartVersion: 1.0.0, releaseNamespace: db, ` + fields + `}]`
}

// secretText is the text of all the generated Secrets.
func (s *store) secretText() (text string) {
	for _, key := range s.Keys() {
		if secret := catalog.Lookup[*corev1.Secret](&s.Catalog, key); secret != nil && s.Get(key).Generated != nil {
			for name, value := range secret.Data {
				text += fmt.Sprintf("%s=%s;", name, seal.Open(string(value)))
			}
		}
	}
	return text
}

func TestWhatComesFromASecretStaysInSecrets(t *testing.T) {
	const (
		inName = "would show viewers what comes from a Secret"
		tree   = "kustomizationRefs: [{kind: ConfigMap, name: tree, "
	)
	for name, c := range map[string]struct {
		spec, template string
		// inSecrets is what the generated Secrets hold, and shown is part of what viewers get.
		inSecrets, shown string
	}{
		"a ConfigMap's copy":  {withKit, decoded, "k=" + password + ";", `"kind":"Secret"`},
		"a copy of the whole": {withKit, "{{ (copy .Resource | fromYaml).data.password | b64dec }}", "k=" + password + ";", `"kind":"Secret"`},
		"patches":             {"patchesFrom: [{kind: ConfigMap, name: kit}]", decoded, "k=" + password + ";", `"patchesFrom":[{"kind":"Secret"`},
		"a chart's values": {
			chart(`releaseName: db, values: 'password: ` + decoded + `', valuesFrom: [{kind: ConfigMap, name: later, optional: true}]`), "",
			"values.yaml=password: " + password + ";", `"valuesFrom":[{"kind":"Secret"`,
		},
		"values that are no secret": {chart(`releaseName: db, values: 'name: {{ .Resource.metadata.name }}'`), "", "", `"values":"name: login"`},
		"values for the destination too": {
			chart("releaseName: db, values: 'password: " + decoded + "{{`{{ 1 }}`}}'"), "", "values.yaml=password: " + password + "{{ 1 }};", `"valuesFrom"`,
		},
		"which would change places with others": {
			chart("releaseName: db, values: '" + decoded + "{{`{{ 1 }}`}}', valuesFrom: [{kind: ConfigMap, name: kit}]"), "", "", "has both a Secret's values and a template",
		},
		"Kustomize values":             {tree + `values: {P: '` + decoded + `', S: '{{ .Resource.metadata.name }}'}}]`, "", "P=" + password + ";", `"values":{"S":"login"}`},
		"a release's name":             {chart(`releaseName: '` + decoded + `'`), "", "", "helmCharts[0].releaseName " + inName},
		"a digest in a name":           {`profileNameFormat: '{{ sha1sum .Resource.data.password }}'`, "", "", "profileNameFormat " + inName},
		"an annotation":                {tree + `path: '{{ .Resource.metadata.annotations.note }}'}]`, "", "", "path " + inName},
		"a reference":                  {`policyRefs: [{kind: ConfigMap, name: '` + decoded + `'}]`, "", "", "policyRefs[0].name " + inName},
		"a label":                      {`destinationCluster: {kind: SveltosCluster, name: '{{ .Resource.metadata.labels.site }}'}`, "", "", `"name":"oslo"`},
		"a generated ConfigMap":        {"configMapGenerator: [{name: kit, nameFormat: made}]", decoded, "", "use secretGenerator"},
		"one that holds only the name": {"configMapGenerator: [{name: kit, nameFormat: made}]", "{{ .Resource.metadata.name }}", "", `"k":"login"`},
		"a failure":                    {withKit, "{{ fail (b64dec .Resource.data.password) }}", "", "the template gave up"},
		"a function's error":           {withKit, "{{ b64dec .Resource.data.password | mustFromJson }}", "", "an argument is not valid"},
		"a key that is missing":        {withKit, "{{ (b64dec .Resource.data.password).x }}", "", "line 1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &store{t: t}
			s.apply(eventSource(collected), hub("h", "role: hub"), kit(c.template), eventTrigger(onHubs+perObject+c.spec))
			shown := s.answer("h", login)
			for _, key := range s.Keys() {
				switch object := s.Get(key).Object.(type) {
				case *api.EventRecord:
					shown += fmt.Sprint(object.ObjectMeta, object.Status)
				case *api.Profile, *corev1.ConfigMap:
					shown += string(wire.Canonical(object))
				case *corev1.Secret:
					shown += fmt.Sprint(object.ObjectMeta)
				}
			}
			if strings.Contains(shown, password) || strings.Contains(shown, encodedPassword) || !strings.Contains(shown, c.shown) {
				t.Errorf("want %q and no password in %s", c.shown, shown)
			}
			same(t, s.secretText(), c.inSecrets)
		})
	}
}

func TestOnlyAScriptSpreadsASecretToOtherMatches(t *testing.T) {
	marked := strings.Replace(service("db", 1), "metadata: {", "metadata: {annotations: {"+api.AnnotationConfidential+": 'true'}, ", 1)
	for source, want := range map[string]string{
		collected: "space-web=web",
		collected + ", aggregatedSelection: 'function evaluate() return {} end'": "",
	} {
		s := &store{t: t}
		s.apply(eventSource(source), hub("h", "role: hub"), kit("{{ .Resource.metadata.name }}"), eventTrigger(onHubs+perObject+withKit))
		s.answer("h", login, marked, service("web", 80))
		var inConfigMaps []string
		for line := range strings.SplitSeq(s.generated(), "; ") {
			if strings.Contains(line, "=") {
				inConfigMaps = append(inConfigMaps, line)
			}
		}
		same(t, strings.Join(inConfigMaps, "; "), want)
	}
}
