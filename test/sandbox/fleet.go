package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tenderfleet/tender/pkg/api"
)

// Fleet is Tender as separate processes on a three-node NATS cluster. It is safe for concurrent use.
type Fleet struct {
	NATS *NATS

	box    *Sandbox
	tender Tender
	name   string

	mu      sync.Mutex
	members []*Member
}

// StartFleet starts NATS and no service. The name begins those of the members' users in the audit logs.
func (s *Sandbox) StartFleet(ctx context.Context, binary, name string) (*Fleet, error) {
	f := &Fleet{box: s, name: name, tender: Tender{Binary: binary, Dir: s.path(name)}}
	err := os.Mkdir(f.tender.Dir, 0o700)
	if err == nil {
		f.NATS, err = StartNATS(ctx, f.tender.Dir)
	}
	return f, err
}

// Members lists all that were ever started.
func (f *Fleet) Members() []*Member {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.members)
}

// Close kills the members and NATS.
func (f *Fleet) Close() {
	for _, member := range f.Members() {
		member.close()
	}
	f.NATS.Close()
}

// Run runs the CLI and returns its output.
func (f *Fleet) Run(ctx context.Context, stdin string, args ...string) (string, error) {
	cmd := f.tender.Command(ctx, args...)
	cmd.Env = append(cmd.Env, "TENDER_NATS="+f.NATS.URL(), "TENDER_NATS_TOKEN="+f.NATS.Token)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("tender %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out), err
}

// ClusterDocuments returns a SveltosCluster with the label env=test, and its Secret. The kubeconfig has each worker
// read its own credentials, so that the audit log tells who asked.
func (f *Fleet) ClusterDocuments(name, address string) (string, error) {
	kubeconfig, err := Access{
		Context: name, Address: address, Authority: f.box.authority.pem.cert,
		Credentials: clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion: credentialVersion, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			Command: "sh", Args: []string{"-c", `cat "$TENDER_HOME/` + credentialFile + `"`},
		}},
	}.Kubeconfig()
	return fmt.Sprintf(`apiVersion: lib.projectsveltos.io/v1beta1
kind: SveltosCluster
metadata: {namespace: default, name: %s, labels: {env: test}}
spec: {}
---
apiVersion: v1
kind: Secret
metadata: {namespace: default, name: %[1]s-sveltos-kubeconfig}
stringData: {kubeconfig: %q}
`, name, kubeconfig), err
}

// Requests returns what any member has asked of the cluster, in the order of arrival.
func (f *Fleet) Requests(cluster *Cluster) (all Requests, err error) {
	for _, member := range f.Members() {
		requests, err := cluster.Audit.By(member.User)
		if err != nil {
			return nil, err
		}
		all = append(all, requests...)
	}
	slices.SortStableFunc(all, func(a, b Request) int { return a.Received.Compare(b.Received) })
	return all, nil
}

// Roster is the output of tender workers.
type Roster struct {
	Items  []WorkerLoad
	Shards []ShardLoad
}

// WorkerLoad is a worker in a Roster.
type WorkerLoad struct {
	Name, Shard       string
	Clusters, Backlog int
	Draining          bool
}

// ShardLoad is a shard in a Roster.
type ShardLoad struct {
	Name                       string
	Workers, Clusters, Backlog int
}

// Roster asks tender workers.
func (f *Fleet) Roster(ctx context.Context) (roster Roster, err error) {
	out, err := f.Run(ctx, "", "workers", "-o", "json")
	if err == nil {
		err = json.Unmarshal([]byte(out), &roster)
	}
	return roster, err
}

// Placement has the member that serves each cluster, by the cluster's name. It is nil for one that nobody serves.
type Placement map[string]*Member

// Of lists the clusters of a member, sorted.
func (p Placement) Of(member *Member) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p)), func(cluster string) bool { return p[cluster] != member })
}

// Placement reads the clusters' status.
func (f *Fleet) Placement(ctx context.Context) (Placement, error) {
	out, err := f.Run(ctx, "", "get", "sveltoscluster", "-o", "json")
	if err != nil {
		return nil, err
	}
	var clusters struct{ Items []api.Cluster }
	if err := json.Unmarshal([]byte(out), &clusters); err != nil {
		return nil, err
	}
	byName := map[string]*Member{}
	for _, member := range f.Members() {
		for _, name := range member.WorkerNames() {
			byName[name] = member
		}
	}
	placement := Placement{}
	for _, cluster := range clusters.Items {
		placement[cluster.Name] = byName[cluster.Status.Worker]
	}
	return placement, nil
}
