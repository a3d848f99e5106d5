package planner

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/plan"
)

// These bound the clusters that are asked for a dry run at one time.
const (
	dryRunsAtOnce       = 32
	reviewDryRunsAtOnce = 8
)

// runDry has each cluster's worker add the objects to its steps. Without all, it passes over the clusters that only gain units.
func (r *previewer) runDry(ctx context.Context, clusters []plan.ClusterPreview, groups []contract.PreviewGroup, all bool) error {
	twins := r.lendTwins(clusters)
	var management map[api.Key]api.Digest
	if at := slices.IndexFunc(clusters, func(c plan.ClusterPreview) bool { return c.Plan.Cluster == api.ManagementCluster() }); at >= 0 {
		management = twins[clusters[at].Plan.Server]
	}
	end, err := r.bus.Lend(r.content)
	if err != nil {
		return err
	}
	defer end()
	var group errgroup.Group
	group.SetLimit(dryRunsAtOnce)
	if r.review != nil {
		group.SetLimit(reviewDryRunsAtOnce)
	}
	for i, cluster := range clusters {
		mayDelete := slices.ContainsFunc(cluster.Steps, func(step contract.Step) bool { return step.Move != contract.Gain })
		if cluster.Plan.Gone || !all && !mayDelete {
			continue
		}
		group.Go(func() error {
			request := wire.DryRunRequest{Plan: *cluster.Plan, Steps: cluster.Steps, Twins: twins[cluster.Plan.Server], Management: management, Review: cluster.Review}
			if steps, why := r.askWorker(ctx, cluster, request); why == "" {
				groups[i].Steps, clusters[i].Steps = steps, steps
			} else {
				groups[i].Note, groups[i].Untried = "no dry run: "+why, true
			}
			return nil
		})
	}
	return group.Wait()
}

// lendTwins adds the plans of twins and of the management cluster to the content, and returns their blobs by API server.
func (r *previewer) lendTwins(clusters []plan.ClusterPreview) map[types.UID]map[api.Key]api.Digest {
	twins := map[types.UID]map[api.Key]api.Digest{}
	for _, cluster := range clusters {
		p := cluster.Plan
		if !p.Twinned && p.Cluster != api.ManagementCluster() {
			continue
		}
		if twins[p.Server] == nil {
			twins[p.Server] = map[api.Key]api.Digest{}
		}
		data := wire.Canonical(p)
		digest := wire.Sum(data)
		r.content[digest] = data
		twins[p.Server][p.Cluster] = digest
	}
	return twins
}

func (r *previewer) askWorker(ctx context.Context, cluster plan.ClusterPreview, request wire.DryRunRequest) (steps []contract.Step, whyNot string) {
	if cluster.New {
		return nil, "the cluster is new"
	}
	if r.review.isFull() {
		return nil, "the plan has reached its limit of diffs"
	}
	ctx, cancel := context.WithTimeout(ctx, contract.DryRunTime)
	defer cancel()
	claim, _, err := bus.LastOf[wire.Claim](ctx, r.bus, bus.Outcomes, wire.ClaimSubject(cluster.Plan.Cluster))
	if err == nil && claim.Worker == "" {
		return nil, "no worker serves the cluster"
	}
	var tried *[]contract.Step
	if err == nil {
		tried, err = bus.Ask[[]contract.Step](ctx, r.bus, wire.DryRunSubject(claim.Worker), request)
	}
	refusal, refused := errors.AsType[bus.Refusal](err)
	switch {
	case err == nil:
		r.review.keepDiffs(*tried)
		return *tried, ""
	case refused:
		return nil, string(refusal)
	}
	return nil, "the cluster's worker did not answer in time"
}

// gather joins the clusters that have the same steps, and numbers the diffs.
func gather(single []contract.PreviewGroup) (groups []contract.PreviewGroup, diffs []string) {
	places := map[api.Digest]int{}
	for _, group := range single {
		digest := wire.DigestOf(contract.PreviewGroup{Note: group.Note, Steps: group.Steps})
		if at, seen := places[digest]; seen {
			groups[at].Clusters = append(groups[at].Clusters, group.Clusters...)
		} else {
			places[digest] = len(groups)
			groups = append(groups, group)
		}
	}
	slices.SortStableFunc(groups, func(a, b contract.PreviewGroup) int { return len(b.Clusters) - len(a.Clusters) })
	numbers := map[string]int{}
	for _, group := range groups {
		for _, step := range group.Steps {
			for i := range step.Objects {
				object := &step.Objects[i]
				if object.Message == "" || object.Action != api.ActionCreate && object.Action != api.ActionUpdate {
					continue
				}
				if numbers[object.Message] == 0 {
					diffs = append(diffs, object.Message)
					numbers[object.Message] = len(diffs)
				}
				object.Diff, object.Message = numbers[object.Message], ""
			}
		}
	}
	return groups, diffs
}
