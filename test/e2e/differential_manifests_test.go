package e2e

import (
	"fmt"
	"slices"
	"testing"
)

// manifestCase is one object's life, in three versions. Where a version is "", the object is absent.
type manifestCase struct {
	versions [3]string
	// byHand is a kubectl command that runs after the install.
	byHand []string
	// helmFails says that Helm 4 refuses one of the versions, so only kubectl is compared.
	helmFails bool
}

func manifestCases() []manifestCase {
	secret := func(keys string) string {
		return "apiVersion: v1\nkind: Secret\nmetadata: {namespace: $NS, name: keys}\ndata: {" + keys + "}\n"
	}
	labelled := func(labels string) string {
		return "apiVersion: v1\nkind: ServiceAccount\nmetadata: {namespace: $NS, name: labelled, labels: {" + labels + "}}\n"
	}
	volume := func(source string) string {
		return workload("Deployment", "volume", "", "volumes: [{name: files, "+source+"}]")
	}
	probed := func(handler string) string { return app("probed", "", "livenessProbe: {"+handler+"}") }
	return []manifestCase{
		{versions: [3]string{settings("keys", "a: x, b: x"), settings("keys", "a: z, c: x"), settings("keys", "c: x")},
			byHand: []string{"patch", "configmap", "keys", "-p", `{"data": {"a": "edited", "added": "by hand"}}`}},
		{versions: [3]string{secret("a: eA==, b: eA=="), secret("a: eQ=="), secret("b: eA==")}},
		{versions: [3]string{labelled("a: x, b: x"), labelled("a: z"), labelled("c: x")}, byHand: []string{"label", "serviceaccount", "labelled", "added=x"}},
		{versions: [3]string{configMap("comes-and-goes", "one"), "", configMap("comes-and-goes", "three")}},
		{versions: [3]string{app("env", "", envByValue), app("env", "", envByField), app("env", "", "")}},
		{versions: [3]string{app("scaled", "replicas: 2", ""), app("scaled", "replicas: 3", ""), app("scaled", "", "")},
			byHand: []string{"scale", "deployment/scaled", "--replicas=5"}},
		{versions: [3]string{probed("httpGet: {port: 80}"), probed("exec: {command: [check]}"), app("probed", "", "")}},
		{versions: [3]string{volume("emptyDir: {}"), volume("configMap: {name: keys}"), volume("secret: {secretName: keys}")}},
		{versions: [3]string{service("ports", "{name: a, port: 80}"), service("ports", "{name: a, port: 81}, {name: b, port: 90}"), service("ports", "{name: b, port: 90}")},
			byHand: []string{"patch", "service", "ports", "-p", `{"spec": {"sessionAffinity": "ClientIP"}}`}},
		{versions: [3]string{widget("sized") + "spec: {color: red, shape: round}", widget("sized") + "spec: {color: blue}", widget("sized") + "spec: {shape: flat}"}},
		{helmFails: true, versions: [3]string{widget("nulled") + "spec: {color: null, shape: round}", widget("nulled") + "spec: {color: red}", widget("nulled") + "spec: {color: null}"}},
		{helmFails: true, versions: [3]string{app("twice", "", envTwice), app("twice", "minReadySeconds: 5", envTwice), app("twice", "", envTwice)}},
		{helmFails: true, versions: [3]string{app("recreated", "", ""), app("recreated", "strategy: {type: Recreate}", ""), app("recreated", "strategy: {type: RollingUpdate}", "")}},
	}
}

func TestManifestsEndAsWithTheReferenceTool(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"kubectl", "helm"} {
		t.Run(tool, func(t *testing.T) {
			f := newFleet(t)
			p := f.newComparison(bare, widgetsPath)
			ours, theirs := &carrier{cluster: p.tender, asChart: tool == "helm"}, p.reference
			cases := slices.DeleteFunc(manifestCases(), func(c manifestCase) bool { return c.helmFails && ours.asChart })
			p.both(func(c *cluster) {
				c.makeNamespace()
				c.defineTypedWidgets()
			})
			var manifests []string
			for version := range 3 {
				manifests = nil
				for _, c := range cases {
					if c.versions[version] != "" {
						manifests = append(manifests, c.versions[version])
					} else if !ours.asChart {
						theirs.kubectl(c.versions[version-1], "delete", "-f", "-")
					}
				}
				f.deploy(ours.next(manifests...))
				if ours.asChart {
					name := fmt.Sprintf("reference%d", version)
					theirs.f.publish(name, tree{"templates/all.yaml": join(manifests...)})
					theirs.helm("upgrade", "--install", "web", f.repo.URL()+"/"+name+"-1.0.0.tgz", "--server-side=true", "--force-conflicts")
				} else {
					theirs.kubectl(join(manifests...), "apply", "-f", "-")
				}
				equal(f, "objects compared", len(p.wantSame(fmt.Sprintf("at version %d", version+1))), len(manifests))
				for _, c := range cases {
					if version == 0 && c.byHand != nil {
						p.both(func(side *cluster) { side.kubectl("", c.byHand...) })
					}
				}
			}
			f.withdraw("web")
			if ours.asChart {
				theirs.helm("uninstall", "web")
			} else {
				theirs.kubectl(join(manifests...), "delete", "-f", "-")
			}
			equal(f, "objects after the removal", len(p.wantSame("after the removal")), 0)
		})
	}
}
