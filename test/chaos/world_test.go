package chaos

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/test/sandbox"
)

// namespace holds all that is deployed, on each cluster.
const namespace = "chaos"

// world is what the user has asked for. It shares no code with Tender.
type world struct {
	repository string
	clusters   []*cluster
	// profiles need only earlier ones, so there is no cycle.
	profiles []*profile
	// scripted has the profiles that follow a script, by name.
	scripted map[string]*scripted
	// serial makes names and values that were never used before.
	serial int
}

type cluster struct {
	name   string
	groups map[string]bool
	shard  string
}

type profile struct {
	// id is a label that outlasts a rename.
	id   int
	name string
	// group selects clusters. Without one, a profile goes only where another needs it.
	group   string
	needs   []*profile
	bundles []*bundle
	// paced gives it a maxUpdate of 1.
	paced bool
}

// bundle is a release or a source of manifests. Each object is a ConfigMap with one value, and is in one bundle.
type bundle struct {
	name    string
	release bool
	objects map[string]int
}

func (w *world) next() int { w.serial++; return w.serial }

func chart() sandbox.Chart {
	return sandbox.NewChart("bundle", "1.0.0", map[string]string{"templates/objects.yaml": `{{- range $name, $value := .Values.objects }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ $name }} }, data: {value: "{{ $value }}"}}
{{- end }}`})
}

// documents has the profiles and their sources, sorted.
func (w *world) documents() (documents []string) {
	for _, p := range w.profiles {
		var needs, releases, sources []string
		for _, needed := range p.needs {
			needs = append(needs, needed.name)
		}
		for _, b := range p.bundles {
			if b.release {
				objects, _ := json.Marshal(b.objects) // Numbers always encode.
				releases = append(releases, fmt.Sprintf("{repositoryURL: %q, repositoryName: chaos, chartName: bundle, chartVersion: 1.0.0, "+
					"releaseNamespace: %s, releaseName: %s, values: %q}", w.repository, namespace, b.name, "objects: "+string(objects)))
			} else {
				sources = append(sources, "{kind: ConfigMap, namespace: default, name: "+b.name+"}")
				documents = append(documents, b.source())
			}
		}
		document := fmt.Sprintf(`apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata: {name: %s, labels: {id: "%d"}}
spec:
  dependsOn: [%s]
  helmCharts: [%s]
  policyRefs: [%s]
`, p.name, p.id, strings.Join(needs, ", "), strings.Join(releases, ", "), strings.Join(sources, ", "))
		if p.group != "" {
			document += "  clusterSelector: {matchLabels: {" + p.group + ": member}}\n"
		}
		if p.paced {
			document += "  maxUpdate: 1\n"
		}
		documents = append(documents, document)
	}
	return documents
}

func (b *bundle) source() string {
	var manifests strings.Builder
	for _, name := range slices.Sorted(maps.Keys(b.objects)) {
		fmt.Fprintf(&manifests, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}, data: {value: '%d'}}\n", namespace, name, b.objects[name])
	}
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: default, name: %s}\ndata: {content.yaml: %q}\n", b.name, &manifests)
}

// wish is what one cluster is to hold after one edit.
type wish struct {
	objects map[string]wanted
	// needs has the prerequisites of every profile that is on the cluster.
	needs map[string][]string
	// paced has those with maxUpdate.
	paced    []string
	releases []string
	shard    string
}

type wanted struct {
	value   int
	profile string
}

func (w *world) wishOf(c *cluster) wish {
	result := wish{objects: map[string]wanted{}, needs: map[string][]string{}, shard: c.shard}
	needed := map[*profile]bool{}
	for _, p := range slices.Backward(w.profiles) {
		if !needed[p] && !c.groups[p.group] {
			continue
		}
		result.needs[p.name] = []string{}
		if p.paced {
			result.paced = append(result.paced, p.name)
		}
		for _, prerequisite := range p.needs {
			needed[prerequisite] = true
			result.needs[p.name] = append(result.needs[p.name], prerequisite.name)
		}
		for _, b := range p.bundles {
			if b.release {
				result.releases = append(result.releases, b.name)
			}
			for name, value := range b.objects {
				result.objects[name] = wanted{value, p.name}
			}
		}
	}
	w.addScripted(result, c.name)
	slices.Sort(result.releases)
	return result
}
