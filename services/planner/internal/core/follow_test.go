package core_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/folder"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/core"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

type noPins struct{}

func (noPins) Want(resolve.Want) *wire.Source        { return nil }
func (noPins) Tree(api.Digest) (archive.Tree, error) { return nil, nil }
func (noPins) Last(api.Digest) *wire.Source          { return nil }

// planner takes events and commits, and plans nothing.
type planner struct {
	*core.Core
	t *testing.T
}

func newPlanner(t *testing.T, documents ...string) planner {
	noBlobs := func(api.Digest) ([]byte, error) { return nil, errors.New("no blobs are kept") }
	c, _ := core.New(core.Config{Pins: noPins{}, Blobs: noBlobs}, core.Stored{Catalog: &catalog.Catalog{}, Histories: map[api.Key]*wire.History{}}, 0)
	p := planner{c, t}
	p.want(p.send(contract.TypeApply, join(documents...)), "")
	return p
}

func (p planner) commit(c *wire.Change) {
	if c == nil {
		return
	}
	if _, err := p.Commit(c); err != nil {
		p.t.Fatal(err)
	}
}

// want takes a part of a refusal, or "" for none.
func (p planner) want(refusal, part string) {
	p.t.Helper()
	if !strings.Contains(refusal, part) || part == "" && refusal != "" {
		p.t.Errorf("the refusal is %q, want %q", refusal, part)
	}
}

// send returns the refusal, if there is one.
func (p planner) send(kind contract.Type, data string, switches ...string) string {
	e := event.New()
	e.SetType(string(kind))
	for _, name := range switches {
		e.SetExtension(name, "true")
	}
	e.DataEncoded = []byte(data)
	accepted, verdict := p.Decide(core.Request{Event: &e, Token: p.TokenOf("")}, time.Now())
	p.commit(accepted)
	if verdict.Problems == nil {
		return ""
	}
	return fmt.Sprint(verdict.Problems)
}

type tree map[string]string

// push offers a commit to some FleetSyncs, and returns their refusals.
func (p planner) push(files tree, names ...string) string {
	var listed []archive.File
	for _, name := range slices.Sorted(maps.Keys(files)) {
		listed = append(listed, archive.File{Path: name, Data: []byte(files[name])})
	}
	commit := api.Commit{Revision: "main@sha1:" + string(wire.DigestOf(files))}
	var families []core.Family
	for _, name := range names {
		sync := p.sync(name)
		families = append(families, core.Family{{Sync: sync, Commit: commit, Folder: new(folder.Reader).Read(p.t.Context(), listed, sync.Spec.Path)}})
	}
	accepted, refusals := p.Follow(families, time.Now())
	p.commit(accepted)
	var lines []string
	standstills := map[api.Key]core.Standstill{}
	for i, refusal := range refusals {
		if refusal != nil {
			standstills[api.KeyOf(p.sync(names[i]))] = core.Standstill{Reason: api.ReasonCommitRefused, Commit: commit, Refusal: refusal}
			lines = append(lines, fmt.Sprint(names[i], " refuses ", refusal.Problems))
		}
	}
	p.commit(p.NoteStandstills(standstills, time.Now()))
	return strings.Join(lines, "\n")
}

func (p planner) sync(name string) *api.FleetSync {
	return catalog.Lookup[*api.FleetSync](p.Catalog, api.Key{Kind: api.KindFleetSync, Namespace: "default", Name: name})
}

// wantMaps lists each ConfigMap as name=value@owner.
func (p planner) wantMaps(want string) {
	p.t.Helper()
	var found []string
	for key, entry := range p.Catalog.All(api.KindConfigMap) {
		text := key.Name + "=" + entry.Object.(*corev1.ConfigMap).Data["v"]
		if entry.Synced != nil {
			text += "@" + entry.Synced.By.Name
		}
		found = append(found, text)
	}
	if got := strings.Join(slices.Sorted(slices.Values(found)), " "); got != want {
		p.t.Errorf("stored: %s\nwanted: %s", got, want)
	}
}

func join(documents ...string) string { return strings.Join(documents, "\n---\n") }

func fleetSync(name, spec string) string {
	return fmt.Sprintf("{apiVersion: tender.dev/v1, kind: FleetSync, metadata: {name: %s}, spec: {sourceRef: {kind: GitRepository, name: repo}, %s}}", name, spec)
}

func repository(spec string) string {
	return "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: repo}, spec: {url: 'https://git.example.org/fleet', " + spec + "}}"
}

func configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {v: %q}}", name, value)
}

func profile(name, spec string) string {
	return fmt.Sprintf("{apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterProfile, metadata: {name: %s}, spec: {%s}}", name, spec)
}

func cluster(labels string) string {
	return "{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, metadata: {name: a, labels: {" + labels + "}}}"
}

func TestACommitIsOneChangeOrNone(t *testing.T) {
	p := newPlanner(t, fleetSync("s", ""))
	p.want(p.push(tree{"a.yaml": configMap("a", "1"), "b.yaml": configMap("b", "1"), "c.yaml": configMap("c", "1")}, "s"), "")
	good := tree{"a.yaml": configMap("a", "2"), "c.yaml": configMap("c", "1")}
	p.want(p.push(good, "s"), "")
	p.want(p.push(good, "s"), "")
	p.wantMaps("a=2@s c=1@s")
	c := p.Catalog.Get(api.Key{Kind: api.KindConfigMap, Namespace: "default", Name: "c"}).Object
	if status := p.sync("s").Status; p.Catalog.Number() != 3 || status.Applied.Change != 3 || status.Objects != 2 || c.GetResourceVersion() != "2" {
		t.Errorf("after change %d the status is %+v, and c has the version %s", p.Catalog.Number(), status, c.GetResourceVersion())
	}
	for refusal, files := range map[string]tree{
		"p.yaml:1: ClusterProfile p: spec.dependsOn: forms a cycle": {"a.yaml": configMap("a", "3"), "p.yaml": profile("p", "dependsOn: [q]"), "q.yaml": profile("q", "dependsOn: [p]")},
		"c.yaml: ConfigMap default/c: would be deleted":             {"a.yaml": configMap("a", "3"), "c.yaml": ""},
		"holds no documents": {"README.md": "Fleet"},
	} {
		p.want(p.push(files, "s"), refusal)
		noted := p.Catalog.Number()
		p.want(p.push(files, "s"), refusal)
		p.wantMaps("a=2@s c=1@s")
		if s := p.sync("s"); p.Catalog.Number() != noted || s.Ready().Reason != api.ReasonCommitRefused || s.Status.Applied.Change != 3 || s.Generation != 1 {
			t.Errorf("%s: %+v", refusal, s)
		}
	}
	p.want(p.push(good, "s"), "")
	if s := p.sync("s"); s.Status.Refused != nil || s.Ready().Reason != api.ReasonSynced {
		t.Errorf("after the revert: %+v", s.Status)
	}
}

func TestAnObjectHasOneWriter(t *testing.T) {
	p := newPlanner(t, fleetSync("s", ""), configMap("a", "1"))
	p.want(p.push(tree{"a.yaml": configMap("a", "2")}, "s"), "a.yaml:1: ConfigMap default/a: was applied by hand, and differs")
	files := tree{"a.yaml": configMap("a", "1"), "p.yaml": profile("p", "")}
	p.want(p.push(files, "s"), "")
	p.wantMaps("a=1@s")

	const owned = "belongs to FleetSync default/s"
	mirrored := wire.Sync{Put: []wire.Mirrored{{Key: api.Key{Kind: api.KindClusterProfile, Name: "p"}, Object: []byte("{}")}}}
	p.want(p.send(contract.TypeApply, configMap("a", "2")), owned+", so change a.yaml")
	p.want(p.send(contract.TypeDelete, configMap("a", ""), contract.ExtensionForce), owned)
	p.want(p.send(contract.TypeLabel, `{"object": "ConfigMap/default/a", "set": {"a": "b"}}`), owned)
	p.want(p.send(contract.TypeSync, string(wire.Canonical(mirrored))), owned)
	p.want(p.send(contract.TypePause, `{"profile": "ClusterProfile/p"}`), "")

	p.want(p.send(contract.TypeApply, configMap("a", "mended"), contract.ExtensionForce), "")
	p.want(p.push(files, "s"), "was applied by hand")
	p.wantMaps("a=mended")
	p.want(p.push(tree{"a.yaml": configMap("a", "mended")}, "s"), "")
	p.wantMaps("a=mended@s")
	p.want(p.send(contract.TypeRollback, `{"profile": "ClusterProfile/p"}`), "belonged to FleetSync default/s")
}

func TestAnObjectMovesBetweenFleetSyncsInPlace(t *testing.T) {
	p := newPlanner(t, fleetSync("x", "path: x"), fleetSync("z", "path: z"))
	with := func(more tree) tree {
		maps.Copy(more, tree{"x/x.yaml": profile("x", ""), "z/z.yaml": profile("z", "")})
		return more
	}
	p.want(p.push(with(tree{"x/a.yaml": configMap("a", "1")}), "x", "z"), "")
	key := api.Key{Kind: api.KindConfigMap, Namespace: "default", Name: "a"}
	uid := p.Catalog.Get(key).Object.GetUID()
	p.want(p.push(with(tree{"x/a.yaml": configMap("a", "1"), "z/a.yaml": configMap("a", "1")}), "x", "z"), "is in the folders of both")
	p.want(p.push(with(tree{"z/a.yaml": configMap("a", "2")}), "x", "z"), "")
	p.wantMaps("a=2@z")

	// From here on each has a repository of its own.
	back := with(tree{"x/a.yaml": configMap("a", "3")})
	p.want(p.push(back, "x"), "belongs to FleetSync default/z; remove it from z/a.yaml")
	p.want(p.push(with(tree{}), "z"), "")
	p.wantMaps("a=2@x")
	p.want(p.push(back, "x"), "")
	p.wantMaps("a=3@x")
	if p.Catalog.Get(key).Object.GetUID() != uid {
		t.Error("the object was made anew")
	}
}

func TestFleetSyncsOfOneRepositoryTakeACommitTogether(t *testing.T) {
	p := newPlanner(t, fleetSync("x", "path: x"), fleetSync("z", "path: z"))
	p.want(p.push(tree{"x/a.yaml": configMap("a", "1")}, "x", "z"), `z refuses [the repository has no folder "z"`)
	p.wantMaps("a=1@x")
	p.want(p.push(tree{"x/a.yaml": "{", "z/b.yaml": configMap("b", "1")}, "x", "z"), "z refuses [x/a.yaml:1")
	p.want(p.push(tree{"x/a.yaml": configMap("a", "1"), "z/b.yaml": configMap("b", "1")}, "x", "z"), "")
	p.want(p.push(tree{"x/a.yaml": configMap("a", "2"), "z/b.yaml": "{"}, "x", "z"), "x refuses [z/b.yaml:1")
	p.wantMaps("a=1@x b=1@z")
}

func TestAnObjectThatMovesToARefusedFolderIsNotDeleted(t *testing.T) {
	p := newPlanner(t, fleetSync("x", "path: x"), fleetSync("z", "path: z"))
	p.want(p.push(tree{"x/x.yaml": profile("x", ""), "x/a.yaml": configMap("a", "1")}, "x"), "")
	moved := tree{"x/x.yaml": profile("x", ""), "z/a.yaml": configMap("a", "2"), "z/b.yaml": "{"}
	refusals := p.push(moved, "x", "z")
	p.want(refusals, "x refuses [x/a.yaml: ConfigMap default/a: would be deleted, since it has moved to z/a.yaml")
	p.want(refusals, "z refuses [z/b.yaml:1")
	p.wantMaps("a=1@x")
	delete(moved, "z/b.yaml")
	p.want(p.push(moved, "x", "z"), "")
	p.wantMaps("a=2@z")
}

func TestARepositoryCannotCutItselfOff(t *testing.T) {
	const secret, ref = "{apiVersion: v1, kind: Secret, metadata: {name: key}}", "secretRef: {name: key}"
	self := join(fleetSync("s", ""), repository(ref), secret)
	p := newPlanner(t, self)
	p.want(p.push(tree{"self.yaml": self}, "s"), "")
	for refusal, documents := range map[string]string{
		"spec.path: cannot be changed":    join(fleetSync("s", "path: other"), repository(ref), secret),
		"spec.ref: cannot be changed":     join(fleetSync("s", ""), repository(ref+", ref: {branch: dev}"), secret),
		"spec.suspend: cannot be changed": join(fleetSync("s", ""), repository(ref+", suspend: true"), secret),
		"names Secret default/none":       join(fleetSync("s", ""), repository("secretRef: {name: none}"), secret),
	} {
		p.want(p.push(tree{"self.yaml": documents}, "s"), refusal)
	}
	p.want(p.push(tree{"self.yaml": join(fleetSync("s", "deletionPolicy: Delete"), repository(ref+", interval: 1m"), secret)}, "s"), "")
	if s := p.sync("s"); s.Generation != 2 || s.Ready().Reason != api.ReasonSynced {
		t.Errorf("after an edit of itself: %+v", s)
	}
	p.want(p.push(tree{"a.yaml": configMap("a", "1")}, "s"), "")
	if keys := p.Catalog.Keys(); len(keys) != 4 || p.Catalog.CountSynced(api.KeyOf(p.sync("s"))) != 1 {
		t.Errorf("after they were dropped the store has %v", keys)
	}
}

func TestDeletingAFleetSync(t *testing.T) {
	for name, test := range map[string]struct {
		spec     string
		switches []string
		want     string
	}{
		"leaves its objects":   {want: "a=1"},
		"unless its spec says": {spec: "deletionPolicy: Delete"},
		"or the event does":    {switches: []string{contract.ExtensionWithObjects}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlanner(t, fleetSync("s", test.spec))
			p.want(p.push(tree{"a.yaml": configMap("a", "1"), "self.yaml": fleetSync("s", test.spec)}, "s"), "")
			p.want(p.send(contract.TypeDelete, fleetSync("s", ""), test.switches...), "")
			p.wantMaps(test.want)
		})
	}
}

func TestALimitedFleetSyncStaysWithinItsGrant(t *testing.T) {
	p := newPlanner(t, fleetSync("s", ""))
	p.want(p.push(tree{"p.yaml": profile("p", "")}, "s"), "")
	p.want(p.send(contract.TypeApply, fleetSync("s", "objects: {kinds: [FleetSync], namespaces: [default]}")), "FleetSync cannot be granted")
	p.want(p.send(contract.TypeApply, fleetSync("s", "objects: {kinds: [ConfigMap, SveltosCluster], namespaces: [default]}, clusterLabels: [team]")), "")
	const outside = "is outside the kinds and namespaces that FleetSync default/s is granted"
	for document, refusal := range map[string]string{
		profile("p", ""):       outside,
		fleetSync("wider", ""): outside,
		"{apiVersion: v1, kind: ConfigMap, metadata: {namespace: other, name: a}}":                                                    outside,
		"{apiVersion: tender.dev/v1, kind: Token, metadata: {name: t}, spec: {role: admin, sha256: " + strings.Repeat("a", 64) + "}}": outside,
		cluster("env: prod"): `no grant to set or remove the label "env"`,
	} {
		p.want(p.push(tree{"a.yaml": document}, "s"), refusal)
	}
	p.want(p.push(tree{"a.yaml": cluster("team: web")}, "s"), "")
	if left := p.Catalog.Get(api.Key{Kind: api.KindClusterProfile, Name: "p"}); left == nil || left.Synced != nil {
		t.Errorf("what it may no longer change is %+v", left)
	}
}

func TestARepositoryLabelsARegisteredCluster(t *testing.T) {
	p := newPlanner(t, fleetSync("s", ""))
	register := func(more string) string {
		return p.send(contract.TypeClusterRegister, `{"name": "a", "kubeconfig": "x"`+more+"}")
	}
	p.want(register(`, "labels": {"site": "eu"}, "renewal": {"renewTokenRequestInterval": "1h"}`), "")
	p.want(p.push(tree{"a.yaml": cluster("env: dev, ring: one")}, "s"), "")
	p.want(register(`, "labels": {"site": "eu"}`), "")
	p.want(register(`, "labels": {"env": "other"}`), "belongs to FleetSync default/s")
	p.want(p.push(tree{"a.yaml": cluster("env: prod")}, "s"), "")
	key := api.Key{Kind: api.KindCluster, Namespace: "default", Name: "a"}
	p.want(p.send(contract.TypeRenew, string(wire.Canonical(wire.Renewal{Cluster: key, Replaces: wire.Sum([]byte("x")), Kubeconfig: []byte("z")}))), "")
	c := catalog.Lookup[*api.Cluster](p.Catalog, key)
	if kubeconfig, err := resolve.Kubeconfig(p.Catalog, c); string(kubeconfig) != "z" || fmt.Sprint(c.Labels) != "map[env:prod site:eu sveltos-agent:present]" {
		t.Errorf("the cluster has the kubeconfig %q (%v) and the labels %v", kubeconfig, err, c.Labels)
	}
}
