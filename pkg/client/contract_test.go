package client_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/client"
	"github.com/tenderfleet/tender/pkg/contract"
)

// The client repeats a part of pkg/contract, so that its importers need none of Kubernetes's libraries.

func TestEventTypesAndStatesAreTheContracts(t *testing.T) {
	for _, c := range [][2]string{
		{client.Apply("/ci", "1", nil).Type(), string(contract.TypeApply)},
		{client.Delete("/ci", "1", nil).Type(), string(contract.TypeDelete)},
		{client.LabelCluster("/ci", "1", client.ClusterLabels{}).Type(), string(contract.TypeClusterLabel)},
		{string(client.Pending), string(contract.EventPending)},
		{string(client.Refused), string(contract.EventRefused)},
		{string(client.Accepted), string(contract.EventAccepted)},
		{string(client.Done), string(contract.EventDone)},
	} {
		if c[0] != c[1] {
			t.Errorf("the client has %q for the contract's %q", c[0], c[1])
		}
	}
}

func TestTheContractReadsTheClientsLabels(t *testing.T) {
	sent := client.ClusterLabels{Namespace: "eu", Name: "prod", Set: map[string]string{"tier": "gold"}, Remove: []string{"trial"}}
	decoder := json.NewDecoder(bytes.NewReader(client.LabelCluster("/ci", "1", sent).Data()))
	decoder.DisallowUnknownFields()
	var read contract.ClusterLabels
	if err := decoder.Decode(&read); err != nil || !reflect.DeepEqual(read, contract.ClusterLabels(sent)) {
		t.Errorf("got %+v, %v", read, err)
	}
}

func TestTheClientReadsTheContractsReceipt(t *testing.T) {
	profile := api.Key{Kind: api.KindClusterProfile, Name: "web"}
	cluster := api.Key{Kind: api.KindCluster, Namespace: "eu", Name: "prod"}
	sent, err := json.Marshal(contract.Receipt{
		Source: "/ci", ID: "1", State: contract.EventAccepted,
		Verdict: &contract.Verdict{
			Results:  []contract.Result{{Object: profile, Effect: contract.Created}},
			Problems: []contract.Problem{{Object: profile, Field: "spec", Message: "is odd"}},
			Repeated: true, TraceID: "abc", AwaitsApproval: 2,
		},
		Rollout: &contract.Progress{
			Clusters: 3, Units: 4, Provisioned: 1,
			Outstanding: []contract.Outstanding{{Cluster: cluster, Profile: profile, Unit: api.UnitStatus{Name: "db", State: api.StateFailed, Message: "no"}}},
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	want := client.Receipt{
		Source: "/ci", ID: "1", State: client.Accepted,
		Verdict: &client.Verdict{
			Results:  []client.Result{{Object: "ClusterProfile/web", Effect: "created"}},
			Problems: []client.Problem{{Object: "ClusterProfile/web", Field: "spec", Message: "is odd"}},
			Repeated: true, TraceID: "abc", Held: 2,
		},
		Rollout: &client.Rollout{
			Clusters: 3, Units: 4, Provisioned: 1,
			Outstanding: []client.Outstanding{{Cluster: "SveltosCluster/eu/prod", Profile: "ClusterProfile/web", Unit: client.Unit{Name: "db", State: "Failed", Message: "no"}}},
		},
	}
	var got client.Receipt
	if err := json.Unmarshal(sent, &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s is read as %+v, %+v (%v)", sent, got.Verdict, got.Rollout, err)
	}
}
