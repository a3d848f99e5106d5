package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const screenBlockers = 12

func (a *app) explainCommand() *cobra.Command {
	var namespace namespaceFlag
	var output format
	var reveal bool
	cmd := &cobra.Command{
		Use:   "explain (PROFILE CLUSTER | PROMOTION CLUSTER | promotion NAME | labels CLUSTER)",
		Short: "Say why a cluster has a profile or not, and what that waits for",
		Long: "Say why a profile matches a cluster or does not, which profiles pull it in, and what it waits for, down to the first cause.\n" +
			"For a promotion, say what its run waits for, or which stage a cluster is in and how that stage's profile fares there.\n" +
			"For labels, say which classifiers set them on the cluster, and for which objects.\n\n" +
			"Each argument is NAME, NAMESPACE/NAME, KIND/NAME or KIND/NAMESPACE/NAME.",
		Example: "  tender explain ingress eu-1\n  tender explain team-a/app team-a/eu-1 -o wide",
		Args:    arguments(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := output.refuseName(); err != nil {
				return err
			}
			return a.withClient(func(c *client.Client) error {
				if name := promotionArgument(cmd.Context(), c, args, namespace); name != "" {
					return a.promotionStatus(cmd.Context(), c, name, output)
				}
				profile, errProfile := aProfile.find(cmd.Context(), c, args[0], namespace)
				if errors.Is(errProfile, client.ErrUnavailable) || errors.Is(errProfile, client.ErrDenied) {
					return errProfile
				}
				cluster, errCluster := aCluster.find(cmd.Context(), c, args[1], namespace)
				if errProfile != nil && args[0] == "labels" {
					if errCluster != nil {
						return errCluster
					}
					return show(cmd.Context(), a, c, output, contract.AskExplanation, contract.ExplanationQuery{Cluster: cluster}, (*page).classifiedLabels)
				}
				if errProfile != nil && errCluster == nil {
					if name := promotionArgument(cmd.Context(), c, args[:1], namespace); name != "" {
						profile, errProfile = stageProfileOf(cmd.Context(), c, name, cluster)
					}
				}
				if err := errors.Join(errProfile, errCluster); err != nil {
					return err
				}
				query := contract.ExplanationQuery{Profile: profile, Cluster: cluster}
				if reveal {
					return show(cmd.Context(), a, c, output, contract.AskWithheld, query, (*page).withheldText)
				}
				return show(cmd.Context(), a, c, output, contract.AskExplanation, query, (*page).explanation)
			})
		},
	}
	namespace.registerOptional(cmd)
	cmd.Flags().BoolVar(&reveal, "reveal", false, "add the whole of each message that may quote a Secret (admins only)")
	output.register(cmd, "wide, which adds each unit's objects and recent outcomes, json or yaml")
	return cmd
}

func (p *page) explanation(e contract.Explanation) {
	p.sentence(0, "%s on %s: %s", e.Profile, e.Cluster, pairWords(e.MatrixCell))
	if e.Unplanned {
		p.sentence(0, "The last change of one of the two is not planned yet.")
	}
	p.gap()
	p.match(e.Match)
	p.labelCauses(e.Labels)
	if e.Stage != nil {
		p.sentence(0, "Promotion: %s", e.Stage.Summary)
	}
	for _, chain := range e.PulledInBy {
		names := make([]string, len(chain))
		for i, key := range chain {
			names[i] = displayName(key)
		}
		verb := "Pulled in"
		if e.Match.Matches {
			verb = "Also needed"
		}
		p.sentence(0, "%s by %s.", verb, strings.Join(names, ", which is pulled in by "))
	}
	p.blockers(e)
	if len(e.Units) == 0 {
		return
	}
	p.gap()
	rows := [][]string{{"UNIT", "STATE", "HEALTH", "OBJECTS", "AGE", "MESSAGE"}}
	for _, u := range e.Units {
		health := cmp.Or(u.Health, &api.Health{})
		u.Message = cmp.Or(u.Message, health.Message)
		rows = append(rows, []string{string(u.Feature) + " " + u.Name, string(u.State), string(health.State), fmt.Sprint(u.ObjectCount), age(u.LastTransitionTime, p.now), u.Message})
	}
	p.table(0, rows)
	if p.wide {
		for _, u := range e.Units {
			p.unit(u)
		}
	}
}

func (p *page) classifiedLabels(e contract.Explanation) {
	if len(e.Labels) == 0 {
		p.sentence(0, "There is no classifier, so no label of %s comes from one.", e.Cluster)
	}
	p.labelCauses(e.Labels)
}

func (p *page) labelCauses(causes []contract.LabelCause) {
	for _, cause := range causes {
		verb := "does not set"
		if cause.Owns {
			verb = "sets"
		}
		p.sentence(0, "%s %s %s: %s.", cause.Classifier, verb, cause.Label, cause.Summary)
	}
}

func (p *page) withheldText(r contract.Revelation) {
	p.explanation(r.Explanation)
	for _, withheld := range r.Withheld {
		p.gap()
		p.sentence(0, "%s %s, in full:", withheld.Unit.Feature, withheld.Unit.Name)
		for line := range strings.Lines(withheld.Text) {
			p.sentence(2, "%s", line)
		}
	}
}

func pairWords(c contract.MatrixCell) string {
	if c.State == "" {
		return "not deployed"
	}
	words := string(c.State)
	for _, note := range []struct {
		holds bool
		words string
	}{{c.NotReady, "but not ready now"}, {c.DryRun, "in DryRun"}, {c.Leaving, "leaving"}, {c.AwaitsApproval, "held for approval"}, {c.Paused, "paused"}} {
		if note.holds {
			words += ", " + note.words
		}
	}
	return words
}

func (p *page) match(m contract.Match) {
	if m.Matches {
		p.sentence(0, "It matches: %s.", m.Reason)
	} else {
		p.sentence(0, "It does not match: %s.", m.Reason)
	}
	var rows [][]string
	for _, r := range m.Requirements {
		met, found := "unmet", "the cluster has no label "+r.Label
		if r.Met {
			met = "met"
		}
		if r.Value != nil {
			found = "the cluster has " + r.Label + "=" + *r.Value
		}
		rows = append(rows, []string{met, r.Term, found})
	}
	p.table(2, rows)
}

func (p *page) blockers(e contract.Explanation) {
	if len(e.Blockers) == 0 {
		return
	}
	p.gap()
	last := len(e.Blockers) - 1
	shown := p.rowsToShow(last, screenBlockers)
	for _, b := range e.Blockers[:shown] {
		p.line(0, "%s", blockerWords(b))
	}
	if shown < last {
		p.line(0, "and so on through %d more, which -o wide lists", last-shown)
	}
	cause := e.Blockers[last]
	if last == 0 {
		p.sentence(0, "Cause: %s", blockerWords(cause))
	} else {
		p.sentence(0, "First cause: %s", blockerWords(cause))
	}
	failed := "It has failed " + count(cause.Attempts, "time")
	if cause.Attempts == 1 {
		failed = "It has failed once"
	}
	wait := e.NextRetry.Sub(p.now)
	switch {
	case cause.Lasting && cause.Attempts > 0:
		p.sentence(0, "%s, and is not tried again until an edit or `tender retry`.", failed)
	case cause.Lasting:
		p.sentence(0, "It stays so until the profile, or what that refers to, is edited.")
	case wait > 0:
		p.sentence(0, "%s. The next retry is in %s, at %s.", failed, duration.HumanDuration(wait.Truncate(time.Second)+time.Second), e.NextRetry.UTC().Format(time.RFC3339))
	case cause.Attempts > 0 && cause.State != api.StateConflict:
		p.sentence(0, "%s. The next retry is now.", failed)
	case cause.State == api.StateFailed:
		p.sentence(0, "The planner tries again by itself.")
	}
	if cause.TraceID != "" {
		p.sentence(0, "Trace: %s", cause.TraceID)
	}
}

func blockerWords(b contract.Blocker) string {
	switch {
	case b.Profile == api.Key{}:
		return b.Message
	case b.State == "":
		return displayName(b.Profile) + " " + b.Message
	}
	who, state := displayName(b.Profile), "is "+string(b.State)
	if b.Unit.Name != "" {
		who = b.Unit.Name + " of " + who
	}
	switch b.State {
	case api.StateFailed:
		state = "has Failed"
	case api.StateConflict:
		state = "is in Conflict"
	default:
	}
	return joinSome(": ", who+" "+state, b.Message)
}

func (p *page) unit(u contract.UnitDetail) {
	p.gap()
	p.line(0, "%s %s", u.Feature, u.Name)
	var rows [][]string
	add := func(name, text string) {
		if text != "" {
			rows = append(rows, []string{name, text})
		}
	}
	add("Chart", joinSome(" from ", joinSome(" ", u.Chart.Name, u.Chart.Version), u.Chart.URL))
	add("Trace", u.TraceID)
	if d := u.Drift; d.Repairs > 0 {
		add("Drift", fmt.Sprintf("%s, the last of %s %s ago", count(d.Repairs, "repair"), d.LastObject, age(d.LastRepairTime, p.now)))
	}
	for _, c := range u.History {
		add("Outcome", joinSome(": ", joinSome(", ", fmt.Sprintf("%s %s ago", c.State, age(c.Time, p.now)), figures(figure{c.Repeats, "more like it before"})), c.Message))
	}
	unready := map[api.ObjectID]string{}
	if u.Health != nil {
		for _, o := range u.Health.Unready {
			unready[api.ObjectID{Group: o.Group, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}] = joinSome(": ", string(o.State), o.Message)
		}
	}
	for _, id := range u.Objects {
		add("Object", joinSome(" is ", id.String(), unready[id]))
	}
	add("Object", figures(figure{u.ObjectCount - len(u.Objects), "more"}))
	p.table(2, rows)
}
