package promoter_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

const (
	repository = "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {namespace: default, name: repo}, spec: {url: 'https://git.invalid/repo'}}"
	readsFiles = "kustomizationRefs: [{kind: ConfigMap, namespace: default, name: kit, valuesFrom: [" +
		"{kind: GitRepository, namespace: default, name: repo, path: common}, " +
		"{kind: GitRepository, namespace: default, name: repo, path: '{{ .ClusterName }}', optional: true}]}]"
)

// commit gives the one source in use the files of a list such as "common=c1 prod=p1".
func (w *world) commit(files string) {
	var tree []archive.File
	for word := range strings.FieldsSeq(files) {
		path, text, _ := strings.Cut(word, "=")
		tree = append(tree, archive.File{Path: path, Data: []byte(text)})
	}
	data, err := archive.Pack(tree)
	w.must(err)
	w.blobs[wire.Sum(data)] = data
	for id := range w.fetched {
		pin := &wire.Source{ID: id, Revision: files, Blob: wire.Sum(data)}
		w.core.Histories.Fetch(pin)
		w.fetched[id] = pin
		w.core.Fleet.Touch(resolve.SourceKey(id))
	}
	w.settle(nil, guard.Cause{})
}

// expectValues takes the texts of the files that a cluster is to have, such as "c1+p1".
func (w *world) expectValues(cluster, want string) {
	w.t.Helper()
	var texts []string
	for _, job := range w.plans[change.ClusterKey("", cluster)].Jobs {
		for _, content := range decode[wire.Revision](w, job.Revision).Units[0].Manifests.Kustomization.ValuesFrom {
			texts = append(texts, string(slices.Collect(maps.Values(*decode[map[string][]byte](w, content.Blob)))[0]))
		}
	}
	if got := strings.Join(texts, "+"); got != want {
		w.t.Fatalf("%s has %q, want %q", cluster, got, want)
	}
}

func (w *world) expectVersions(want int) {
	w.t.Helper()
	versions, err := w.core.Histories.Versions(contract.HistoryQuery{Profile: api.Key{Kind: api.KindClusterProfile, Name: "web"}}, nil)
	w.must(err)
	if len(versions.Items) != want {
		w.t.Fatalf("the history has %+v, want %d versions", versions.Items, want)
	}
}

func newWorldWithFiles(t *testing.T) *world {
	w := newWorld(t, "dev", "prod")
	w.apply(repository, "{apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterProfile, metadata: {name: web}, "+
		"spec: {clusterSelector: {matchExpressions: [{key: ring, operator: Exists}]}, "+readsFiles+"}}")
	w.commit("common=c1 prod=p1")
	return w
}

func TestACommitReachesOnlyTheClustersWhoseFilesItTouches(t *testing.T) {
	w := newWorldWithFiles(t)
	w.expectValues("dev", "c1")
	w.expectValues("prod", "c1+p1")

	published := w.published
	w.commit("common=c1 prod=p1 README=new")
	w.expectVersions(1)
	if w.published != published {
		t.Errorf("a commit to another file made %d plans", w.published-published)
	}

	w.commit("common=c1 prod=p1 dev=d1")
	w.expectValues("dev", "c1+d1")
	w.expectVersions(2)
	if w.published != published+1 {
		t.Errorf("a commit to one cluster's file made %d plans", w.published-published)
	}
}

func TestRollbackKeepsAFileUntilThatIsEdited(t *testing.T) {
	w := newWorldWithFiles(t)
	rollBack := func() { w.send(contract.TypeRollback, `{"profile":"ClusterProfile/web"}`) }
	w.commit("common=c1 prod=bad dev=bad")
	rollBack()
	w.expectValues("dev", "c1")
	w.expectValues("prod", "c1+p1")

	w.commit("common=c1 prod=bad dev=bad README=new")
	w.expectValues("dev", "c1")
	w.expectValues("prod", "c1+p1")
	w.expectVersions(3)

	w.commit("common=c2 prod=bad dev=bad")
	w.expectValues("prod", "c2+p1")
	w.commit("common=c2 prod=p2 dev=bad")
	w.expectValues("dev", "c2")
	w.expectValues("prod", "c2+p2")

	// The version before had a file that no commit has together with the others.
	rollBack()
	w.expectValues("prod", "c2+p1")
}

func TestStagesKeepTheFilesOfTheirRevision(t *testing.T) {
	w := newWorld(t, "dev", "prod")
	w.apply(repository, promotion(readsFiles, "", stage("dev"), stage("prod")))
	w.commit("common=c1 prod=p1")
	w.ready("dev", "prod")
	w.expectValues("prod", "c1+p1")

	w.commit("common=c1 prod=p1 README=new")
	if run := w.run(); run.Revision != 1 {
		t.Fatalf("a commit to another file started the run of revision %d", run.Revision)
	}

	w.commit("common=c2 prod=p2")
	w.expectValues("dev", "c2")
	w.expectValues("prod", "c1+p1")
	w.ready("dev")
	w.expectValues("prod", "c2+p2")
}
