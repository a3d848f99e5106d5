package shard

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
)

var workers = Workers{Namespace: "tender", Image: "tender:1", NATS: "nats://nats:4222", Secret: "credentials"}

const threeReplicas = "patch: '[{op: replace, path: /spec/replicas, value: 3}]'\n"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// live is a shard's Deployment as the sharder left it, after an edit.
func live(key api.Shard, edit func(*appsv1.Deployment)) appsv1.Deployment {
	d := must(decode(must(workers.deployment(key, 1))))
	d.ResourceVersion = "42"
	if edit != nil {
		edit(d)
	}
	return *d
}

func autoscaler(kind, name string) []autoscalingv2.HorizontalPodAutoscaler {
	target := autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: kind, Name: name}
	return []autoscalingv2.HorizontalPodAutoscaler{{Spec: autoscalingv2.HorizontalPodAutoscalerSpec{ScaleTargetRef: target}}}
}

// outline has a line for each thing decided, such as "want north x2" and "drop south".
func outline(decision Decision) (lines []string) {
	for _, w := range decision.Wanted {
		d := must(decode(w.Object()))
		lines = append(lines, strings.TrimSuffix(fmt.Sprintf("want %s x%d at %s", strings.TrimPrefix(d.Name, namePrefix), *d.Spec.Replicas, d.ResourceVersion), " at "))
	}
	for _, d := range decision.Unused {
		lines = append(lines, "drop "+strings.TrimPrefix(d.Name, namePrefix))
	}
	for _, problem := range decision.Problems {
		lines = append(lines, string(problem.Reason))
	}
	return lines
}

func TestDecide(t *testing.T) {
	type deployments = []appsv1.Deployment
	type patches = map[string]string
	north := Sizes{"north": 2}
	scaled := deployments{live("north", func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(7)) })}
	unmarked := deployments{live("north", func(d *appsv1.Deployment) { delete(d.Labels, labelManagedBy) })}
	leaving := deployments{live("north", func(d *appsv1.Deployment) { d.DeletionTimestamp = new(metav1.Unix(1, 0)) })}
	for name, c := range map[string]struct {
		world World
		want  []string
	}{
		"each key gets its size":        {World{Sizes: Sizes{"north": 2, "south": 1}}, []string{"want north x2", "want south x1"}},
		"a key out of use is dropped":   {World{Sizes: north, Deployments: deployments{live("south", nil)}}, []string{"want north x2", "drop south"}},
		"a hashed name is dropped too":  {World{Deployments: deployments{live("A", nil)}}, []string{"drop " + slug("A")}},
		"another's is not dropped":      {World{Deployments: unmarked}, nil},
		"another's is not taken over":   {World{Sizes: north, Deployments: unmarked}, []string{"NameTaken"}},
		"a user's copy is not dropped":  {World{Deployments: deployments{live("north", func(d *appsv1.Deployment) { d.Name += "-debug" })}}, nil},
		"one that is going is awaited":  {World{Sizes: north, Deployments: leaving}, nil},
		"and not deleted again":         {World{Deployments: leaving}, nil},
		"scaling by hand is undone":     {World{Sizes: north, Deployments: scaled}, []string{"want north x2"}},
		"a patch sets the replicas":     {World{Sizes: north, Patches: patches{"p": threeReplicas}}, []string{"want north x3"}},
		"patches go in order of key":    {World{Sizes: north, Patches: patches{"b": threeReplicas, "a": "patch: 'spec: {replicas: 4}'"}}, []string{"want north x3"}},
		"an autoscaler beats a patch":   {World{Sizes: north, Patches: patches{"p": threeReplicas}, Deployments: scaled, Autoscalers: autoscaler("Deployment", Name("north"))}, []string{"want north x7 at 42"}},
		"an autoscaler may come first":  {World{Sizes: north, Autoscalers: autoscaler("Deployment", Name("north"))}, []string{"want north x2"}},
		"another's autoscaler":          {World{Sizes: north, Deployments: scaled, Autoscalers: autoscaler("StatefulSet", Name("north"))}, []string{"want north x2"}},
		"a general patch and no shard":  {World{Patches: patches{"p": threeReplicas}}, nil},
		"an unmatched patch holds none": {World{Sizes: north, Patches: patches{"p": threeReplicas + "target: {name: sc-manager.*}"}}, []string{"want north x2", "UnmatchedPatch"}},
		"a bad patch holds all but removals": {
			World{Sizes: north, Patches: patches{"good": threeReplicas, "bad": "["}, Deployments: deployments{live("south", nil)}}, []string{"drop south", "BadPatch"},
		},
		"a patch that fails on one shard holds all": {
			World{Sizes: Sizes{"north": 1, "south": 1}, Patches: patches{"p": "patch: 'spec: {replica: 1}'\ntarget: {name: .*-south}"}}, []string{"BadPatch"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.world.Workers = workers
			if got := outline(must(Decide(c.world))); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestTargets(t *testing.T) {
	for target, want := range map[string][]api.Shard{
		"null":                                            {"EU.west", "north"},
		"{group: apps, kind: Deployment}":                 {"EU.west", "north"},
		"{name: tender-deployer-north}":                   {"north"},
		"{name: addon-controller-north}":                  {"north"},
		"{name: addon-controller-EU.west}":                {"EU.west"},
		"{name: addon-controller.*}":                      {"EU.west", "north"},
		"{name: .*-north, namespace: tender}":             {"north"},
		"{namespace: projectsveltos}":                     {"EU.west", "north"},
		"{labelSelector: tender.dev/shard=north}":         {"north"},
		"{labelSelector: control-plane=addon-controller}": {"EU.west", "north"},
		"{name: addon-controller}":                        nil,
		"{name: addon-controller-south}":                  nil,
		"{kind: StatefulSet}":                             nil,
		"{namespace: other}":                              nil,
	} {
		decision := must(Decide(World{Workers: workers, Sizes: Sizes{"north": 1, "EU.west": 1}, Patches: map[string]string{"p": threeReplicas + "target: " + target}}))
		var got []api.Shard
		for _, w := range decision.Wanted {
			d := must(decode(w.Object()))
			key, _ := keyOf(d)
			if *d.Spec.Replicas == 3 {
				got = append(got, key)
			}
		}
		reported := len(decision.Problems) == 1 && strings.HasPrefix(decision.Problems[0].Message, `patch "p" matches nothing`)
		if !slices.Equal(got, want) || reported != (want == nil) {
			t.Errorf("target %s: patched %q, want %q; problems: %v", target, got, want, decision.Problems)
		}
	}
}

const sveltosPatch = `patch: |
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: ignored, namespace: projectsveltos}
  spec:
    template:
      spec:
        imagePullSecrets: [{name: pull}]
        initContainers: [{name: initialization, image: other}]
        containers:
        - name: controller
          env: [{name: HTTPS_PROXY, value: proxy}]
target: {kind: Deployment, name: addon-controller.*}
`

func TestPatchesWrittenForSveltosFit(t *testing.T) {
	for saved, text := range map[string]string{"clean": sveltosPatch, "on Windows": "\ufeff" + strings.ReplaceAll(sveltosPatch, "\n", "\r\n")} {
		decision := must(Decide(World{Workers: workers, Sizes: Sizes{"north": 1}, Patches: map[string]string{"merge": text, "json": `patch: |
  - {op: replace, path: /spec/template/spec/containers/0/resources/limits/memory, value: 2Gi}
  - {op: replace, path: /spec/template/spec/containers/0/resources/limits/cpu, value: 2}
  - {op: add, path: /spec/template/spec/containers/0/args/-, value: --concurrency=8}
  - {op: add, path: /metadata/labels, value: {team: a}}
  - {op: add, path: /spec/template/metadata/labels, value: {team: a}}
`}}))
		if len(decision.Problems) > 0 {
			t.Fatalf("%s: %v", saved, decision.Problems)
		}
		d := must(decode(decision.Wanted[0].Object()))
		pod := d.Spec.Template.Spec
		c := pod.Containers[0]
		got := fmt.Sprintln(len(pod.Containers), len(pod.InitContainers), pod.ImagePullSecrets, c.Image, len(c.Env), c.Resources.Limits.Memory(), c.Resources.Limits.Cpu(), c.Args[len(c.Args)-1])
		if want := "1 0 [{pull}] tender:1 2 2Gi 2 --concurrency=8\n"; got != want {
			t.Errorf("%s: got %q, want %q", saved, got, want)
		}
		labels := selector("north")
		labels["team"] = "a"
		if _, marked := keyOf(d); !marked || !maps.Equal(d.Spec.Template.Labels, labels) {
			t.Errorf("%s: the marks are lost: %v, %v", saved, d.ObjectMeta, d.Spec.Template.Labels)
		}
	}
}

func TestBadPatchesNameTheirKeyAndCause(t *testing.T) {
	for text, cause := range map[string]string{
		"":                                    "field patch",
		"patch: ''":                           "field patch",
		"patch: [":                            "line 1",
		threeReplicas + "targets: {}":         "targets",
		threeReplicas + "target: {name: (}":   "target.name",
		"patch: '[{op: put, path: /a}]'":      "op must be",
		"patch: 'spec: {replica: 1}'":         `unknown field "spec.replica"`,
		"patch: 'spec: {replicas: many}'":     "spec.replicas",
		"patch: 'metadata: {labels: {a: 1}}'": "metadata.labels",
		"patch: '$patch: delete'":             "would delete",
		"patch: 'spec: {selector: {matchLabels: {a: b}}}'":                       "selector cannot change",
		"patch: '[{op: remove, path: /spec/none}]'":                              "does not exist",
		"patch: '[{op: remove, path: /spec}]'":                                   "selector cannot change",
		"patch: '[{op: replace, path: /metadata/name, value: other}]'":           "name and the namespace cannot change",
		"patch: '[{op: remove, path: /spec/template/spec/containers/0/args/2}]'": "--shard-key=north",
	} {
		decision := must(Decide(World{Workers: workers, Sizes: Sizes{"north": 1}, Patches: map[string]string{"mine": text}}))
		if p := decision.Problems; len(decision.Wanted) > 0 || len(p) != 1 || !strings.HasPrefix(p[0].Message, `patch "mine"`) || !strings.Contains(p[0].Message, cause) {
			t.Errorf("%s: got %q and %v, want one problem with %q", text, outline(decision), p, cause)
		}
	}
}

func TestAKeyIsNoVariable(t *testing.T) {
	got, want := live("$(TENDER_NATS_TOKEN)", nil).Spec.Template.Spec.Containers[0].Args, "--shard-key=$$(TENDER_NATS_TOKEN)"
	if !slices.Contains(got, want) {
		t.Errorf("got %q, want %q among them", got, want)
	}
}
