package actor

import (
	"context"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/work"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// twinsTimeout bounds the question to the planner.
const twinsTimeout = 10 * time.Second

// settledTwins is how many twins' wants a worker remembers.
const settledTwins = 4096

// Twins implements work.Books.
func (r *run) Twins(ctx context.Context) (map[api.ObjectID]api.Key, error) {
	r.mu.Lock()
	server, twinned := r.Actor.key, r.plan.Twinned
	r.mu.Unlock()
	local := r.key.Unit.DeploymentType() == api.DeploymentLocal
	if local {
		server = api.ManagementCluster()
	}
	wanted := map[api.ObjectID]api.Key{}
	if !twinned && !local {
		return wanted, nil
	}
	asking, cancel := context.WithTimeout(ctx, twinsTimeout)
	defer cancel()
	twins, err := bus.Ask[[]wire.Twin](asking, r.bus, wire.TwinsSubject, wire.TwinsQuery{Cluster: server})
	if err != nil {
		return nil, redact.Errorf("no planner says which other clusters are this API server, so nothing is deleted yet")
	}
	all := *twins
	for cluster := range r.twinPlans {
		if !local && !slices.ContainsFunc(all, func(twin wire.Twin) bool { return twin.Cluster == cluster }) {
			all = append(all, wire.Twin{Cluster: cluster})
		}
	}
	for _, twin := range all {
		if twin.Cluster == r.Actor.key && !local {
			continue
		}
		wants, err := r.wantsOfTwin(ctx, twinPlan{twin, r.twinPlans[twin.Cluster]}, r.task.Client)
		if err == nil {
			err = wants.doubtAbout(r.key.Unit)
		}
		if err != nil {
			return nil, redact.Errorf("nothing is deleted while it is not known what the cluster %s, which is the same API server, wants: %w", twin.Cluster, err)
		}
		for _, id := range wants.objects {
			wanted[id] = twin.Cluster
		}
	}
	return wanted, nil
}

// twinPlan names a twin's stored plan or, with a blob, the one that it would get.
type twinPlan struct {
	wire.Twin
	blob api.Digest
}

// twinWants is what a twin's units want.
type twinWants struct {
	objects []api.ObjectID
	// unknown has the units that cannot be rendered, and so may want more.
	unknown []api.UnitID
	// rendered says that some of it was rendered, and may come out differently another time.
	rendered bool
}

// doubtAbout fails if a unit that cannot be rendered may want the objects of the given one. As on one cluster, objects
// move freely only among plain units.
func (w twinWants) doubtAbout(unit api.UnitID) error {
	for _, other := range w.unknown {
		if other == unit || other.Feature != api.FeatureHelm && unit.Feature != api.FeatureHelm {
			return redact.Errorf("its unit %s cannot be rendered", other)
		}
	}
	return nil
}

// wantsOfTwin renders those of a twin's units that are not deployed as their plan says.
func (s *Shared) wantsOfTwin(ctx context.Context, twin twinPlan, client *kube.Client) (wants twinWants, err error) {
	if known, settled := s.twinWants.Get(twin); settled {
		return known.(twinWants), nil
	}
	facts, err := s.readTwin(ctx, twin)
	if err != nil {
		return wants, err
	}
	render := func(job *wire.Job, revision *wire.Revision, spec *wire.Unit, view api.Digest) (whole bool) {
		task := &work.Task{Content: s.content, Client: client, Cluster: twin.Cluster, Profile: job.Profile, ID: spec.ID, Revision: revision, Spec: spec, View: view}
		objects, whole := renderForTwin(ctx, task)
		wants.objects, wants.rendered = append(wants.objects, objects...), true
		if !whole {
			wants.unknown = append(wants.unknown, spec.ID)
		}
		return whole
	}
	for _, pair := range progress.Assess(facts) {
		job := pair.Job
		keeps := job.DryRun || job.AwaitsApprovalSince != 0 || job.IsLeaving() && job.LeaveInPlace
		for i := range pair.Units {
			u := &pair.Units[i]
			if u.ID.DeploymentType() == api.DeploymentLocal || u.Inputs.Leaving && !keeps {
				continue
			}
			pending := !u.Done && !u.Inputs.Leaving && !job.DryRun
			if !pending || !render(job, pair.Revision, u.Spec, job.View) || keeps {
				wants.objects = append(wants.objects, recorded(u)...)
			}
		}
		next := facts.Revision(job.Next)
		for i := 0; next != nil && i < len(next.Units); i++ {
			render(job, next, &next.Units[i], job.NextView)
		}
	}
	if !wants.rendered {
		s.twinWants.Add(twin, wants)
	}
	return wants, ctx.Err()
}

// recorded lists the objects on a unit's record that it has not given up.
func recorded(u *progress.Unit) (objects []api.ObjectID) {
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
func renderForTwin(ctx context.Context, task *work.Task) (objects []api.ObjectID, whole bool) {
	spec := task.Spec
	if spec.Checks != nil || spec.ID.DeploymentType() == api.DeploymentLocal {
		return nil, true
	}
	if spec.Release != nil && !spec.Release.Uninstall {
		objects = append(objects, api.ReleaseID(spec.Release.Namespace, spec.Release.Name))
	}
	if spec.Hold != nil {
		return objects, false
	}
	holdings, err := task.Wants(ctx)
	for _, h := range holdings {
		objects = append(objects, h.ObjectID)
	}
	return objects, err == nil
}

func (s *Shared) readTwinsPlan(ctx context.Context, twin twinPlan) (*wire.Plan, error) {
	if twin.blob != "" {
		data, err := s.bus.Blob(ctx, twin.blob)
		if err != nil {
			return nil, err
		}
		return wire.Decode[wire.Plan](data)
	}
	plan, _, err := bus.LastOf[wire.Plan](ctx, s.bus, bus.Desired, wire.PlanSubject(twin.Shard, twin.Cluster))
	if err == nil && plan.Version < twin.Version {
		err = redact.Errorf("the store has not given its latest plan")
	}
	return &plan, err
}

// readTwin reads another cluster's plan and record from the store.
func (s *Shared) readTwin(ctx context.Context, twin twinPlan) (facts progress.Facts, err error) {
	plan, err := s.readTwinsPlan(ctx, twin)
	if err != nil {
		return facts, err
	}
	revisions := map[api.Digest]*wire.Revision{}
	for _, job := range plan.Jobs {
		for _, digest := range []api.Digest{job.Revision, job.Next} {
			if digest == "" {
				continue
			}
			if revisions[digest], err = s.revisions.Get(ctx, digest); err != nil {
				return facts, err
			}
		}
	}
	facts = progress.Facts{Plan: plan, Outcomes: progress.Outcomes{}, Revision: func(digest api.Digest) *wire.Revision { return revisions[digest] }}
	_, err = s.bus.Load(ctx, bus.Reader{
		Stream: bus.Outcomes, Subjects: wire.RecordSubjects(twin.Cluster)[:1],
		Handle: func(m bus.Message) error {
			return bus.Handle(m, func(outcome *wire.Outcome) error { facts.Outcomes.Record(outcome); return nil })
		},
	})
	return facts, err
}
