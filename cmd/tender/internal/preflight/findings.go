package preflight

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/rehearsal"
	"github.com/tenderfleet/tender/pkg/api"
)

// Findings is what a takeover would meet and do.
type Findings struct {
	// Clusters counts those that were rehearsed.
	Clusters    int            `json:"clusters"`
	Refusals    []Finding      `json:"refusals,omitempty"`
	Unserved    []UnservedKind `json:"unserved,omitempty"`
	Unreachable []Finding      `json:"unreachable,omitempty"`
	Failures    []Finding      `json:"failures,omitempty"`
	Conflicts   []Finding      `json:"conflicts,omitempty"`
	Writes      []Finding      `json:"writes,omitempty"`
	Adopted     Adopted        `json:"adopted"`
	Notes       []Finding      `json:"notes,omitempty"`
}

// Finding is about a Subject, which is an object, a release or a unit. Any field may be empty.
type Finding struct {
	Cluster api.Key    `json:"cluster,omitzero"`
	Profile api.Key    `json:"profile,omitzero"`
	Action  api.Action `json:"action,omitempty"`
	Subject string     `json:"subject,omitempty"`
	Message string     `json:"message,omitempty"`
}

// UnservedKind is a kind of Sveltos's, with its objects.
type UnservedKind struct {
	Kind    string   `json:"kind"`
	Objects []string `json:"objects"`
}

// Adopted counts what is as wanted, and would only get Tender's marks.
type Adopted struct {
	Objects  int `json:"objects"`
	Releases int `json:"releases"`
}

// Clear reports whether Tender could do all that is asked of Sveltos. A conflict is no obstacle, since Sveltos has it too.
func (f *Findings) Clear() bool {
	return len(f.Refusals)+len(f.Unserved)+len(f.Unreachable)+len(f.Failures) == 0
}

// snapshot is all that the findings follow from. Its methods do no I/O.
type snapshot struct {
	intake      rehearsal.Intake
	adjustments map[api.Key]adjustment
	clusters    []api.Cluster
	triggers    triggers
	summaries   []api.ClusterSummary
	reports     []api.ClusterReport
	classifiers []classifier
}

// classifier is what both kinds have.
type classifier struct {
	Kind     api.Kind
	Metadata struct{ Name string }
	Status   api.ClassifierStatus
}

func isReported(unit api.UnitStatus) bool {
	return unit.State == api.StateProvisioned || unit.Message == progress.MessageDryRun
}

// isFinal reports whether waiting would add nothing to what is known of a unit.
func isFinal(unit api.UnitStatus) bool {
	return isReported(unit) || unit.State == api.StateFailed || unit.State == api.StateConflict || unit.State == api.StateBlocked
}

func (s *snapshot) isFinal() bool {
	unprobed := func(c api.Cluster) bool { return c.Status.FailureMessage == "" && c.Status.ConnectionStatus == "" }
	for _, summary := range s.rehearsed() {
		if slices.ContainsFunc(summary.Status.Units, func(unit api.UnitStatus) bool { return !isFinal(unit) }) {
			return false
		}
	}
	return !slices.ContainsFunc(s.clusters, unprobed)
}

func clusterKey(clusterType, namespace, name string) api.Key {
	key := api.Key{Kind: api.KindCAPICluster, Namespace: namespace, Name: name}
	if catalog.ClusterType(key) != clusterType {
		key.Kind = api.KindCluster
	}
	return key
}

// rehearsed leaves out the summaries of unreachable clusters, and of profiles that would do nothing.
func (s *snapshot) rehearsed() []api.ClusterSummary {
	unreachable := map[api.Key]bool{}
	for i := range s.clusters {
		unreachable[api.KeyOf(&s.clusters[i])] = s.clusters[i].Status.FailureMessage != "" || s.clusters[i].Spec.PullMode
	}
	return slices.DeleteFunc(slices.Clone(s.summaries), func(summary api.ClusterSummary) bool {
		spec := summary.Spec
		return unreachable[clusterKey(spec.ClusterType, spec.ClusterNamespace, spec.ClusterName)] || s.isDryRun(spec.Profile)
	})
}

// isDryRun reports whether a profile, or the trigger that has generated it, was in DryRun before the rehearsal.
func (s *snapshot) isDryRun(profile api.Key) bool {
	if record := s.triggers.byProfile[profile]; record != nil && !record.Spec.Unconfirmed {
		return s.adjustments[api.Key{Kind: api.KindEventTrigger, Name: record.Spec.Trigger}].dryRun
	}
	return s.adjustments[profile].dryRun
}

func (s *snapshot) findings() *Findings {
	c := collector{claimed: map[claim]api.Key{}}
	for _, problem := range s.intake.Problems {
		c.Refusals = append(c.Refusals, Finding{Subject: problem.Object.String(), Message: strings.TrimPrefix(problem.Field+": "+problem.Message, ": ")})
	}
	for _, err := range s.intake.Unread {
		c.Failures = append(c.Failures, Finding{Message: err.Error()})
	}
	for i := range s.clusters {
		if cluster := &s.clusters[i]; cluster.Spec.PullMode {
			c.Unreachable = append(c.Unreachable, Finding{Cluster: api.KeyOf(cluster), Message: "it is in pull mode, and a preflight has no agent to look at it"})
		} else if cluster.Status.FailureMessage != "" {
			c.Unreachable = append(c.Unreachable, Finding{Cluster: api.KeyOf(cluster), Message: cluster.Status.FailureMessage})
		}
	}
	c.Clusters = len(s.clusters) - len(c.Unreachable)
	for _, each := range s.classifiers {
		found := Finding{Subject: api.Key{Kind: each.Kind, Name: each.Metadata.Name}.String(), Message: each.Status.FailureMessage}
		switch {
		case found.Message == "":
		case each.Status.Unknown > 0:
			c.Failures = append(c.Failures, found)
		case each.Status.Conflicts > 0:
			c.Conflicts = append(c.Conflicts, found)
		default:
			c.Notes = append(c.Notes, found)
		}
	}
	reports := map[[2]api.Key]api.ClusterReportStatus{}
	for _, report := range s.reports {
		cluster := clusterKey(report.Labels[api.LabelClusterType], report.Spec.ClusterNamespace, report.Spec.ClusterName)
		reports[[2]api.Key{cluster, report.Spec.Profile}] = report.Status
	}
	for _, summary := range s.rehearsed() {
		spec := summary.Spec
		at := Finding{Cluster: clusterKey(spec.ClusterType, spec.ClusterNamespace, spec.ClusterName), Profile: spec.Profile}
		c.addSummary(at, summary.Status)
		c.addReport(at, reports[[2]api.Key{at.Cluster, at.Profile}])
	}
	c.addTriggers(s.triggers)
	for _, key := range slices.SortedFunc(maps.Keys(s.adjustments), api.Key.Compare) {
		if made := s.adjustments[key]; made.generated {
			c.addGenerated(key, made, s)
		}
		for _, note := range s.adjustments[key].notes {
			c.Notes = append(c.Notes, Finding{Subject: key.String(), Message: note})
		}
	}
	return &c.Findings
}

// collector gathers findings. It knows who wants each object, since profiles in DryRun do not contend with each other.
type collector struct {
	Findings
	claimed map[claim]api.Key
}

type claim struct {
	cluster api.Key
	subject string
}

// addSummary adds what no report has: a report lists the units that failed, and not those that never ran.
func (c *collector) addSummary(at Finding, status api.ClusterSummaryStatus) {
	for _, unit := range status.Units {
		if !isReported(unit) && unit.State != api.StateFailed && unit.State != api.StateConflict {
			at.Subject, at.Message = unit.Name, cmp.Or(unit.Message, "is still "+string(unit.State))
			c.Failures = append(c.Failures, at)
		}
	}
	if len(status.Units) == 0 && status.State == api.StateBlocked {
		at.Message = status.Dependencies
		c.Failures = append(c.Failures, at)
	}
}

func (c *collector) addReport(at Finding, report api.ClusterReportStatus) {
	for _, release := range report.ReleaseReports {
		at.Subject, at.Action, at.Message = "release "+release.ReleaseNamespace+"/"+release.ChartName, release.Action, release.Message
		// A release that is to be absent, and is, has no version.
		if release.Action != api.ActionNone || release.ChartVersion != "" {
			c.add(at, &c.Adopted.Releases)
		}
	}
	for _, object := range slices.Concat(report.ResourceReports, report.KustomizeResourceReports) {
		resource := object.Resource
		kind := strings.TrimSuffix(resource.Kind+"."+resource.Group, ".")
		at.Subject = strings.TrimSpace(kind + " " + api.Key{Namespace: resource.Namespace, Name: resource.Name}.Path())
		at.Action, at.Message = object.Action, object.Message
		if resource.DeploymentType == api.DeploymentLocal {
			at.Subject += " (Local)"
		}
		c.add(at, &c.Adopted.Objects)
	}
}

func (c *collector) add(f Finding, adopted *int) {
	action := f.Action
	f.Action = ""
	switch action {
	case api.ActionError:
		c.Failures = append(c.Failures, f)
		return
	case api.ActionConflict:
		c.Conflicts = append(c.Conflicts, f)
		return
	default:
	}
	rival, contested := c.claimed[claim{f.Cluster, f.Subject}]
	if contested {
		conflict := f
		conflict.Message = rival.String() + " wants it too; the lower tier gets it, or else the first to come"
		c.Conflicts = append(c.Conflicts, conflict)
	} else {
		c.claimed[claim{f.Cluster, f.Subject}] = f.Profile
	}
	f.Action = action
	if action != api.ActionNone {
		c.Writes = append(c.Writes, f)
	} else if !contested {
		*adopted++
	}
}
