package helm

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/tenderfleet/tender/internal/engine/kube"
)

const podTemplate = `"template": {"metadata": {"labels": {"app": "web"}}}`

// newestReplicaSet is a cluster on which the Deployment's newest ReplicaSet has some ready pods. It fails its first request.
type newestReplicaSet struct{ ready, requests int }

func (n *newestReplicaSet) RoundTrip(request *http.Request) (*http.Response, error) {
	n.requests++
	if n.requests == 1 {
		return jsonResponse(request, http.StatusBadGateway, nil), nil
	}
	const list = `{"items": [{"metadata": {"ownerReferences": [{"uid": "web", "controller": true}]}, "spec": {%s}, "status": {"readyReplicas": %d}}]}`
	return jsonResponse(request, http.StatusOK, fmt.Appendf(nil, list, podTemplate, n.ready)), nil
}

func TestADeploymentsReplicaSetsAreListedOnlyIfItsStatusLeavesDoubt(t *testing.T) {
	const deployment = `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "shop", "name": "web", "uid": "web", "generation": 2},
		"spec": {"replicas": 4, "selector": {"matchLabels": {"app": "web"}}, %s,
			"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1, "maxSurge": 1}}},
		"status": {"observedGeneration": %d, "replicas": %d, "updatedReplicas": %d, "readyReplicas": %d}}`
	for name, c := range map[string]struct {
		observed, pods, updated, ready, updatedAndReady int
		wantReady, wantList                             bool
	}{
		"the status is of the last generation": {1, 4, 4, 4, 4, false, false},
		"too few are ready":                    {2, 4, 4, 2, 2, false, false},
		"maxUnavailable are not ready":         {2, 4, 4, 3, 3, true, false},
		"too few are updated":                  {2, 5, 2, 5, 2, false, false},
		"old pods make up the number":          {2, 5, 3, 4, 2, false, true},
		"enough new pods beside old ones":      {2, 5, 3, 4, 3, true, true},
	} {
		cluster, live := &newestReplicaSet{ready: c.updatedAndReady}, &kube.Object{}
		if err := live.UnmarshalJSON(fmt.Appendf(nil, deployment, podTemplate, c.observed, c.pods, c.updated, c.ready)); err != nil {
			t.Fatal(err)
		}
		checker, err := newReadyChecker(cluster, false)
		if err != nil {
			t.Fatal(err)
		}
		ready, why, err := checker.judge(t.Context(), live)
		if err != nil || ready != c.wantReady || (cluster.requests > 0) != c.wantList {
			t.Errorf("%s: ready is %v (%s) after %d requests, with the error %v", name, ready, why, cluster.requests, err)
		}
	}
}
