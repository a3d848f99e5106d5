package progress_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// scene is one cluster. Every unit is a Helm release whose wanted digest is "new".
type scene struct {
	progress.Facts
	revisions map[api.Digest]*wire.Revision
}

func newScene() *scene {
	s := &scene{revisions: map[api.Digest]*wire.Revision{}}
	s.Facts = progress.Facts{
		Plan: &wire.Plan{Incarnation: "this", Version: 2, Probed: true}, Outcomes: progress.Outcomes{},
		Report:   &wire.Report{Incarnation: "this", Plan: 2, Connection: wire.Connection{Reachable: true}},
		Revision: func(d api.Digest) *wire.Revision { return s.revisions[d] },
	}
	return s
}

func key(profile string) api.Key { return api.Key{Kind: api.KindClusterProfile, Name: profile} }
func id(unit string) api.UnitID  { return api.UnitID{Feature: api.FeatureHelm, Name: unit} }

// job returns what stays valid until the next call.
func (s *scene) job(profile, units string, after ...string) (*wire.Job, *wire.Revision) {
	revision := &wire.Revision{}
	for name := range strings.FieldsSeq(units) {
		unit := wire.Unit{ID: id(name), Digest: "new"}
		if name == wire.PreDeployChecks || name == wire.ValidateHealths {
			unit.Checks = []api.Check{{}}
		}
		revision.Units = append(revision.Units, unit)
	}
	job := wire.Job{Profile: key(profile), Generation: 2, Revision: api.Digest(profile)}
	for _, name := range after {
		job.DependsOn = append(job.DependsOn, key(name))
	}
	s.revisions[job.Revision], s.Plan.Jobs = revision, append(s.Plan.Jobs, job)
	return &s.Plan.Jobs[len(s.Plan.Jobs)-1], revision
}

func (s *scene) outcome(profile, unit string, digest api.Digest, state api.State) *wire.Outcome {
	o := &wire.Outcome{Incarnation: "this", Profile: key(profile), Unit: id(unit), Inputs: wire.Inputs{Unit: digest}, State: state, Objects: []wire.OwnedObject{{}}}
	if state == api.StateFailed {
		o.Message, o.Attempts, o.NextRetry = "fault of "+unit, 1, time.Unix(1, 0)
	}
	s.Outcomes.Record(o)
	return o
}

// String gives each pair's state and units. A unit whose turn it is has a star.
func (s *scene) String() string {
	var pairs []string
	for _, pair := range progress.Assess(s.Facts) {
		text := strings.TrimSpace(fmt.Sprint(pair.Job.Profile.Name, " ", pair.State, " ", pair.Message))
		for _, u := range pair.Units {
			text += fmt.Sprintf(", %s=%s", u.ID.Name, u.Status.State)
			if u.Turn && !u.Lasting {
				text += "*"
			}
			if u.Status.Message != "" {
				text += " (" + u.Status.Message + ")"
			}
		}
		pairs = append(pairs, text)
	}
	return strings.Join(pairs, " | ")
}

func TestAssess(t *testing.T) {
	const done, failed = api.StateProvisioned, api.StateFailed
	for name, c := range map[string]struct {
		arrange func(*scene)
		want    string
	}{
		"a list goes in order": {func(s *scene) { s.job("p", "a b") }, "p Pending, a=Pending*, b=Pending (waits for a)"},
		"a failure blocks only the changed units behind it": {func(s *scene) {
			s.job("p", "a b c")
			s.outcome("p", "a", "new", failed)
			s.outcome("p", "b", "new", done)
		}, "p Failed, a=Failed* (fault of a), b=Provisioned, c=Blocked (waits for a, which has failed)"},
		"continueOnError gets past a failure, but health is not judged": {func(s *scene) {
			_, r := s.job("p", "a b validateHealths")
			r.ContinueOnError = true
			s.outcome("p", "a", "new", failed)
		}, "p Failed, a=Failed* (fault of a), b=Pending*, validateHealths=Blocked (waits for a, which has failed)"},
		"nothing gets past preDeployChecks, nor is pruned": {func(s *scene) {
			_, r := s.job("p", "preDeployChecks a")
			r.ContinueOnError = true
			s.outcome("p", "preDeployChecks", "new", failed)
			s.outcome("p", "old", "new", done)
		}, "p Failed, preDeployChecks=Failed* (fault of preDeployChecks), a=Blocked (waits for preDeployChecks, which has failed), old=Blocked (waits for preDeployChecks)"},
		"after a restore nothing is done or starts before the cluster is compared": {func(s *scene) {
			s.job("p", "a")
			s.job("q", "b")
			s.outcome("p", "a", "new", done)
			s.Plan.Restored = 7
		}, "p Pending the cluster is being compared with the restored backup, a=Provisioned | q Pending, b=Pending (the cluster is being compared with the restored backup)"},
		"a comparison that fails says why": {func(s *scene) {
			s.job("p", "a")
			s.Plan.Restored, s.Report.ComparisonFailure = 7, "etcd is away"
		}, "p Pending, a=Pending (the cluster cannot be compared with the restored backup: etcd is away)"},
		"a unit that has diverged from a backup holds its dependents up": {func(s *scene) {
			s.job("p", "a")
			s.job("q", "b", "p")
			s.outcome("p", "a", "new", done)
			s.Plan.Restored, s.Report.Compared, s.Report.Diverged = 7, 7, []wire.Divergence{{Profile: key("p"), Unit: id("a"), Reason: "moved"}}
		}, "p Blocked, a=Blocked (waits for `tender approve`: moved) | q Blocked, b=Blocked (waits for ClusterProfile p)"},
		"an error ends with its inputs": {func(s *scene) { s.job("p", "a"); s.outcome("p", "a", "old", failed) }, "p Pending, a=Pending*"},
		"another incarnation's success is none": {func(s *scene) {
			s.job("p", "a")
			s.outcome("p", "a", "new", done).Incarnation = "earlier"
		}, "p Pending, a=Pending*"},
		"the limit of failures": {func(s *scene) {
			_, r := s.job("p", "a")
			r.MaxFailures = 1
			s.outcome("p", "a", "new", failed)
		}, "p Failed, a=Failed (the maximum number of consecutive errors has been reached: fault of a)"},
		"order holds through a prerequisite that is itself done": {func(s *scene) {
			s.job("root", "a")
			s.job("mid", "a", "root")
			s.job("app", "a", "mid")
			s.outcome("root", "a", "old", done)
			s.outcome("mid", "a", "new", done)
		}, "root Pending, a=Pending* | mid Provisioned, a=Provisioned | app Blocked, a=Blocked (waits for ClusterProfile mid)"},
		"a held prerequisite is not the wanted one": {func(s *scene) {
			job, _ := s.job("base", "a")
			job.Phase = wire.AwaitsSlot
			s.outcome("base", "a", "new", done)
			s.job("app", "a", "base")
		}, "base Pending waits for its turn under maxUpdate, a=Pending (waits for its turn under maxUpdate) | app Blocked, a=Blocked (waits for ClusterProfile base)"},
		"a missing prerequisite": {func(s *scene) { s.job("app", "", "cni") }, "app Blocked waits for ClusterProfile cni, which does not exist"},
		"yesterday's success counts only once the deployer has the plan": {func(s *scene) {
			s.job("p", "a")
			s.outcome("p", "a", "new", done)
			s.Report.Plan = 1
		}, "p Pending no deployer has taken the change up yet, a=Provisioned"},
		"an unreachable cluster": {func(s *scene) {
			s.job("p", "a")
			s.outcome("p", "a", "new", api.StateProvisioning)
			s.Report.Connection = wire.Connection{Message: "refused"}
		}, "p Pending, a=Pending (the cluster is unreachable: refused)"},
		"what is dropped goes after what is new": {func(s *scene) {
			s.job("p", "a")
			s.outcome("p", "old", "new", done)
		}, "p Pending, a=Pending*, old=Pending (is removed after a)"},
		"a unit without a name may be any that seems dropped": {func(s *scene) {
			_, r := s.job("p", "helmCharts[0]")
			r.Units[0].Hold = &wire.Hold{State: failed, Message: "bad", Unnamed: true}
			s.outcome("p", "old", "new", done)
		}, "p Failed, helmCharts[0]=Failed (bad), old=Blocked (is kept while helmCharts[0] has no name, since the two may be the same)"},
		"removal runs in reverse": {func(s *scene) {
			for _, profile := range [][]string{{"base", "a"}, {"app", "a b", "base"}} {
				job, _ := s.job(profile[0], profile[1], profile[2:]...)
				job.Phase = wire.Leaving
				for unit := range strings.FieldsSeq(profile[1]) {
					s.outcome(profile[0], unit, "new", done)
				}
			}
		}, "base Blocked, a=Blocked (stays while ClusterProfile app depends on it) | app Pending, b=Pending*, a=Pending (waits for b)"},
		"a profile with nothing of its own keeps its place in the order": {func(s *scene) {
			for _, profile := range [][]string{{"base", "a"}, {"umbrella", "", "base"}, {"app", "a", "umbrella"}} {
				job, _ := s.job(profile[0], profile[1], profile[2:]...)
				job.Phase = wire.Leaving
			}
			s.outcome("base", "a", "new", done)
			s.outcome("app", "a", "new", done)
		}, "base Blocked, a=Blocked (stays while ClusterProfile umbrella depends on it) | umbrella Blocked stays while ClusterProfile app depends on it | app Pending, a=Pending*"},
		"a dropped prerequisite waits for the revision without it": {func(s *scene) {
			job, _ := s.job("app", "a")
			job.Formerly = []api.Key{key("base")}
			job, _ = s.job("base", "a")
			job.Phase = wire.Leaving
			s.outcome("base", "a", "new", done)
		}, "app Pending, a=Pending* | base Blocked, a=Blocked (stays while ClusterProfile app depends on it)"},
		"checks stand around a withdrawal": {func(s *scene) {
			job, r := s.job("p", "a")
			checks := []api.Check{{FeatureID: api.FeatureHelm}}
			job.Phase, r.PreDeleteChecks, r.PostDeleteChecks = wire.Leaving, checks, checks
			s.outcome("p", "a", "new", done)
		}, "p Pending, preDeleteChecks=Pending*, a=Pending (waits for preDeleteChecks), postDeleteChecks=Pending (waits for preDeleteChecks)"},
		"a withdrawal that is over": {func(s *scene) { job, _ := s.job("p", "a"); job.Phase = wire.Leaving }, "p Removed"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			c.arrange(s)
			if s.String() != c.want {
				t.Errorf("got  %s\nwant %s", s, c.want)
			}
		})
	}
}
