package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner"
)

// renderReport gathers what `tender render` says on standard error. It says each thing once, with the clusters that it holds for.
type renderReport struct {
	remarks  []remark
	clusters map[remark][]api.Key
}

type remark struct {
	subject, message string
	fails            bool
}

func (r *renderReport) warn(f remark, clusters ...api.Key) {
	if r.clusters == nil {
		r.clusters = map[remark][]api.Key{}
	}
	if _, known := r.clusters[f]; !known {
		r.remarks = append(r.remarks, f)
	}
	r.clusters[f] = slices.Compact(append(r.clusters[f], clusters...))
}

func (r *renderReport) fail(f remark, cluster api.Key) {
	f.fails = true
	r.warn(f, cluster)
}

func (r *renderReport) addPlans(input *renderInput, planned *planner.OfflinePlans, rendered []renderedCluster) {
	r.addFleet(input)
	for _, warning := range planned.Warnings {
		r.warn(remark{subject: warning.Object.String(), message: joinSome(": ", warning.Field, warning.Message)})
	}
	for i, cluster := range planned.Clusters {
		for _, job := range cluster.Jobs {
			if input.shows(job.Profile) {
				r.addJob(input, cluster, job)
			}
		}
		if !slices.ContainsFunc(cluster.Jobs, func(job wire.Job) bool { return input.shows(job.Profile) }) {
			r.warn(remark{message: "no profile matches"}, cluster.Cluster)
		}
		for _, unit := range rendered[i].units {
			subject := unit.Profile.String() + ", " + unit.ID.String()
			for _, note := range unit.Notes {
				r.warn(remark{subject: subject, message: note}, cluster.Cluster)
			}
			if unit.Failure != "" {
				r.fail(remark{subject: subject, message: unit.Failure}, cluster.Cluster)
			}
		}
	}
}

// addFleet names what only a running fleet decides.
func (r *renderReport) addFleet(input *renderInput) {
	for _, object := range input.fleet.Objects {
		subject := api.KeyOf(object).String()
		switch object.(type) {
		case *api.Set:
			r.warn(remark{subject: subject, message: "chooses as if all clusters here answered at once; a running fleet may have chosen others"})
		case *api.EventTrigger:
			r.warn(remark{subject: subject, message: "makes its profiles from events and from the clusters' objects, so they are left out"})
		}
	}
}

func (r *renderReport) addJob(input *renderInput, cluster planner.OfflinePlan, job wire.Job) {
	subject := job.Profile.String()
	if job.DryRun {
		r.warn(remark{subject: subject, message: "is in DryRun, so it writes nothing and is left out"}, cluster.Cluster)
		return
	}
	for _, key := range job.DependsOn {
		at := slices.IndexFunc(cluster.Jobs, func(other wire.Job) bool { return other.Profile == key })
		if at < 0 {
			r.fail(remark{subject: subject, message: fmt.Sprintf("would wait for %s, which the files do not give this cluster", key)}, cluster.Cluster)
		} else if cluster.Jobs[at].DryRun {
			r.warn(remark{subject: subject, message: fmt.Sprintf("would wait for %s, which is in DryRun", key)}, cluster.Cluster)
		}
	}
	for _, key := range cluster.Absent[job.Profile] {
		message := "is not among the files; if Tender stores it, add it with -f"
		if slices.Contains(aRepository.kinds, key.Kind) {
			message = fmt.Sprintf("is not among the files; to read it from a working tree, add --source %s=%s", key.Path(), input.folderHint())
		}
		r.warn(remark{subject: key.String(), message: message}, cluster.Cluster)
	}
}

// print puts the failures last, and returns an error if there are any.
func (r *renderReport) print(w io.Writer) error {
	failures := 0
	for _, fails := range []bool{false, true} {
		for _, f := range r.remarks {
			if f.fails != fails {
				continue
			}
			level, where := "warning", ""
			if fails {
				level = "failed"
				failures++
			}
			if clusters := r.clusters[f]; len(clusters) > 0 {
				where = "on " + displayNames(clusters, len(clusters), 3)
			}
			fmt.Fprintln(w, oneLine(joinSome(": ", level, joinSome(" ", f.subject, where), f.message)))
		}
	}
	if failures > 0 {
		return fmt.Errorf("%s; the rest is rendered", count(failures, "failure"))
	}
	return nil
}
