package actor

import (
	"context"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/deployer/internal/kube"
	"github.com/tenderfleet/tender/services/deployer/internal/work"
)

// twinsTimeout bounds the question to the planner.
const twinsTimeout = 10 * time.Second

// settledTwins is how many twins' wants a worker remembers.
const settledTwins = 4096

// Twins implements work.Books.
func (r *run) Twins(ctx context.Context) (map[wire.ObjectID]api.Key, error) {
	r.mu.Lock()
	server, twinned := r.Actor.key, r.plan.Twinned
	r.mu.Unlock()
	local := r.key.Unit.DeploymentType() == api.DeploymentLocal
	if local {
		server = api.ManagementCluster()
	}
	wanted := map[wire.ObjectID]api.Key{}
	if !twinned && !local {
		return wanted, nil
	}
	asking, cancel := context.WithTimeout(ctx, twinsTimeout)
	defer cancel()
	twins, err := bus.Ask[[]wire.Twin](asking, r.bus, wire.TwinsSubject, wire.TwinsQuery{Cluster: server})
	if err != nil {
		return nil, redact.Errorf("no planner says which other clusters are this API server, so nothing is deleted yet")
	}
	for _, twin := range *twins {
		if twin.Cluster == r.Actor.key && !local {
			continue
		}
		objects, err := r.wantsOfTwin(ctx, twin, r.task.Client)
		if err != nil {
			return nil, redact.Errorf("find out what the cluster %s, which is the same API server, wants: %w", twin.Cluster, err)
		}
		for _, id := range objects {
			wanted[id] = twin.Cluster
		}
	}
	return wanted, nil
}

// wantsOfTwin lists what another registration's units want. It renders those that are not deployed as their plan says.
func (s *Shared) wantsOfTwin(ctx context.Context, twin wire.Twin, client *kube.Client) ([]wire.ObjectID, error) {
	if known, settled := s.twinWants.Get(twin); settled {
		return known.([]wire.ObjectID), nil
	}
	facts, err := s.readTwin(ctx, twin)
	if err != nil {
		return nil, err
	}
	var wanted []wire.ObjectID
	settled := true
	for _, pair := range progress.Assess(facts) {
		job := pair.Job
		keeps := job.DryRun || job.Withheld != 0 || job.Leaving && job.LeaveInPlace
		for i := range pair.Units {
			u := &pair.Units[i]
			if u.ID.DeploymentType() == api.DeploymentLocal || u.Inputs.Leaving && !keeps {
				continue
			}
			if !u.Done && !u.Inputs.Leaving && !job.DryRun {
				rendered, whole := s.renderForTwin(ctx, twin.Cluster, client, job, pair.Revision, u.Spec, job.View)
				wanted, settled = append(wanted, rendered...), false
				if whole && !keeps {
					continue
				}
			}
			wanted = append(wanted, recorded(u)...)
		}
		next := facts.Revision(job.Next)
		for i := 0; next != nil && i < len(next.Units); i++ {
			rendered, _ := s.renderForTwin(ctx, twin.Cluster, client, job, next, &next.Units[i], job.NextView)
			wanted, settled = append(wanted, rendered...), false
		}
	}
	if settled && ctx.Err() == nil {
		s.twinWants.Add(twin, wanted)
	}
	return wanted, ctx.Err()
}

// recorded lists the objects on a unit's record that it has not given up.
func recorded(u *progress.Unit) (objects []wire.ObjectID) {
	if u.Outcome == nil || u.Spec != nil && u.Spec.Release != nil && u.Spec.Release.Uninstall {
		return nil
	}
	for _, h := range u.Outcome.Objects {
		if !h.Stale {
			objects = append(objects, h.ObjectID)
		}
	}
	return objects
}

// renderForTwin reports whether the list is whole.
func (s *Shared) renderForTwin(ctx context.Context, twin api.Key, client *kube.Client, job *wire.Job, revision *wire.Revision, spec *wire.Unit, view wire.Digest) (objects []wire.ObjectID, whole bool) {
	if spec.Checks != nil || spec.ID.DeploymentType() == api.DeploymentLocal {
		return nil, true
	}
	if spec.Release != nil && !spec.Release.Uninstall {
		objects = append(objects, wire.ReleaseID(spec.Release.Namespace, spec.Release.Name))
	}
	if spec.Hold != nil {
		return objects, false
	}
	task := &work.Task{Content: s.content, Client: client, Cluster: twin, Profile: job.Profile, ID: spec.ID, Revision: revision, Spec: spec, View: view}
	holdings, err := task.Wants(ctx)
	for _, h := range holdings {
		objects = append(objects, h.ObjectID)
	}
	return objects, err == nil
}

// readTwin reads another cluster's plan and record from the store.
func (s *Shared) readTwin(ctx context.Context, twin wire.Twin) (facts progress.Facts, err error) {
	plan, _, err := bus.LastOf[wire.Plan](ctx, s.bus, bus.Desired, wire.PlanSubject(twin.Shard, twin.Cluster))
	if err != nil {
		return facts, err
	}
	if plan.Version < twin.Version {
		return facts, redact.Errorf("the store has not given its latest plan")
	}
	revisions := map[wire.Digest]*wire.Revision{}
	for _, job := range plan.Jobs {
		for _, digest := range []wire.Digest{job.Revision, job.Next} {
			if digest == "" {
				continue
			}
			if revisions[digest], err = s.revisions.Get(ctx, digest); err != nil {
				return facts, err
			}
		}
	}
	facts = progress.Facts{Plan: &plan, Outcomes: progress.Outcomes{}, Revision: func(digest wire.Digest) *wire.Revision { return revisions[digest] }}
	_, err = s.bus.Load(ctx, bus.Reader{
		Stream: bus.Outcomes, Subjects: wire.RecordSubjects(twin.Cluster)[:1],
		Handle: func(m bus.Message) error {
			return bus.Handle(m, func(outcome *wire.Outcome) error { facts.Outcomes.Record(outcome); return nil })
		},
	})
	return facts, err
}
