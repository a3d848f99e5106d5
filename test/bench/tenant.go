package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

const (
	tenantName = "as a tenant"
	// tenantLimit is how much longer, in per cent, the Helm workload may take as a tenant.
	tenantLimit = 10
)

// reportTenant times a workload as the platform and as a tenant. They take turns in going first, since the API servers
// fill up with each run.
func (b *bench) reportTenant(ctx context.Context, out io.Writer, w workload, runs int) error {
	samples := map[bool][]sample{}
	for round := range runs + 1 {
		for _, asTenant := range []bool{round%2 == 0, round%2 != 0} {
			cost, err := b.trial(ctx, w, b.runWithRoles(asTenant))
			if err != nil {
				return err
			}
			if round > 0 {
				samples[asTenant] = append(samples[asTenant], cost)
			}
		}
	}
	cost := 100 * (median(samples[true]).elapsed.Seconds()/median(samples[false]).elapsed.Seconds() - 1)
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nWORKLOAD\tAS\tTIME\tRANGE\tREQUESTS\tWRITES\tCPU\tCOST")
	fmt.Fprintf(table, "%s\tadmin\t%s\t%s\t\n", w.name, columns(samples[false]), medianCPU(samples[false]))
	fmt.Fprintf(table, "\ttenant\t%s\t%s\t%+.1f%% %s\n", columns(samples[true]), medianCPU(samples[true]), cost, verdict(cost, tenantLimit))
	return table.Flush()
}

// runWithRoles deploys a RoleRequest before the time is taken, also for the platform, so that only the labels differ.
func (b *bench) runWithRoles(asTenant bool) contender {
	return func(ctx context.Context, w workload, name string) (began time.Time, cost sample, err error) {
		tender, err := b.startTender(ctx, name, b.planes(w))
		if err != nil {
			return began, cost, err
		}
		defer tender.Kill()
		if err := command(ctx, tender.Tender, roleRequest(name), "apply", "-f", "-", "--wait"); err != nil {
			return began, cost, err
		}
		documents := w.documents(name)
		if !asTenant {
			return b.deploy(ctx, tender, documents)
		}
		labels := fmt.Sprintf("metadata: {labels: {%s: default, %s: %s}, ", api.LabelTenantNamespace, api.LabelTenantName, name)
		for i := range documents {
			documents[i] = strings.Replace(documents[i], "metadata: {", labels, 1)
		}
		if began, cost, err = b.deploy(ctx, tender, documents); err != nil {
			return began, cost, err
		}
		requests, err := b.audit(name, began, new(sample))
		if own := requests.Writes().Where(func(r sandbox.Request) bool { return r.As == "" }); len(own) > 0 {
			return began, cost, fmt.Errorf("%d writes were not the tenant's", len(own))
		}
		return began, cost, err
	}
}

// roleRequest gives the tenant default/NAMESPACE all rights in that namespace.
func roleRequest(namespace string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: ConfigMap
metadata: {namespace: default, name: roles}
data:
  role.yaml: |
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {namespace: %[1]s, name: all}
    rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]
---
apiVersion: lib.projectsveltos.io/v1beta1
kind: RoleRequest
metadata: {name: bench}
spec:
  serviceAccountNamespace: default
  serviceAccountName: %[1]s
  %[2]s
  roleRefs: [{kind: ConfigMap, namespace: default, name: roles}]
`, namespace, everywhere)
}
