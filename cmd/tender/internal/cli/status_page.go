package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// How much of an overview goes on one screen.
const (
	screenFindings = 3
	screenGroups   = 5
	screenProfiles = 10
	screenNames    = 3
)

// findingHeadings has the kinds whose names do not read well as they are.
var findingHeadings = map[contract.FindingKind]string{
	contract.FindingNotReady: "Not ready", contract.FindingPromotionFailed: "Failed promotions", contract.FindingPromotionAwaits: "Promotions at a gate",
	contract.FindingCommitRefused: "Refused commits", contract.FindingFetchFailed: "Repositories that cannot be fetched",
	contract.FindingCheckFailed: "Failing checks", contract.FindingCheckUnknown: "Checks that cannot be judged",
}

func (p *page) overview(o contract.Overview) {
	noCluster := o.Of == (api.Key{}) && o.Clusters.Total == 0
	if noCluster && !o.Tenant.IsZero() {
		p.sentence(0, "Tenant %s has no cluster. An admin gives it some with a RoleRequest.", o.Tenant)
	}
	if noCluster && len(o.Profiles)+len(o.Groups)+len(o.FleetSyncs) == 0 {
		if o.Tenant.IsZero() {
			p.sentence(0, "The fleet is empty. Begin with `tender cluster add`.")
		}
		return
	}
	p.heading(o)
	for _, f := range o.Findings {
		if f.Kind != contract.FindingAwaitsApproval {
			continue
		}
		what, advice := "REMOVALS ARE HELD", "`tender approve` lets them go ahead. Undoing the change cancels them."
		if f.Message == wire.MessageDiverged {
			what, advice = "UNITS DIFFER FROM THE RESTORED BACKUP", "Applying what the clusters have now keeps them. `tender approve` takes them back to the backup."
		}
		p.gap()
		p.sentence(0, "!! %s on %s: %s", what, count(f.ClusterCount, "cluster"), displayNames(f.Profiles, f.ProfileCount, screenNames))
		p.sentence(0, "!! %s", advice)
		p.gap()
	}
	p.totals(o)
	if o.Unplanned {
		p.sentence(0, "The last change is not planned yet, so these figures are from before it.")
	}
	p.findings(o)
	if o.Of == (api.Key{}) {
		p.fleetSyncs(o)
	}
	if o.Of.Kind != api.KindClusterGroup && o.Cluster == nil {
		p.groups(o)
	}
	if !o.Of.Kind.IsProfile() {
		p.profiles(o)
	}
	if stalled := slices.IndexFunc(o.Findings, func(f contract.Finding) bool { return f.FleetSync != api.Key{} }); stalled >= 0 {
		p.gap()
		p.sentence(0, "To look closer: tender status fleetsync %s", displayName(o.Findings[stalled].FleetSync))
	}
	if slices.ContainsFunc(o.Findings, func(f contract.Finding) bool { return f.Kind == contract.FindingCheckFailed }) {
		p.gap()
		p.sentence(0, "To look closer: tender get resources --failing")
	}
	firstFailure := slices.IndexFunc(o.Findings, func(f contract.Finding) bool {
		return f.Kind == contract.FindingFailed || f.Kind == contract.FindingStuck
	})
	if firstFailure >= 0 {
		if example := o.Findings[firstFailure].Examples[0]; example.Profile.Name != "" {
			p.gap()
			p.sentence(0, "To look closer: tender explain %s %s", displayName(example.Profile), displayName(example.Cluster))
		}
	}
}

func (p *page) heading(o contract.Overview) {
	switch {
	case o.Cluster != nil:
		p.line(0, "%s: %s", o.Of, o.Cluster.Phase)
	case o.Of.Kind.IsProfile():
		p.line(0, "%s: %s", o.Of, joinSome(", ", profileWord(o.Profiles[0]), profileNotes(o.Profiles[0])))
	case o.Of.Kind == api.KindClusterGroup:
		p.line(0, "%s: %s", o.Of, groupWord(o.Groups[0]))
	}
	p.gap()
}

func (p *page) totals(o contract.Overview) {
	var rows [][]string
	add := func(name, text string) {
		if text != "" {
			rows = append(rows, []string{name, text})
		}
	}
	if c := o.Cluster; c != nil {
		var groups []api.Key
		for _, g := range o.Groups {
			groups = append(groups, g.Group)
		}
		add("Version", c.Version)
		add("Agent", describeAgent(c.Agent))
		add("Labels", labels.Set(c.Labels).String())
		add("Groups", displayNames(groups, len(groups)+o.More.Groups, len(groups)))
		add("Worker", joinSome(" in the shard ", cmp.Or(string(c.Worker), "none"), string(c.Shard)))
	} else {
		add("Clusters", joinSome("; ", joinSome(", ", fmt.Sprintf("%d of %d ready", o.Clusters.Ready, o.Clusters.Total), unready(o.Clusters)), inactiveCounts(o.Clusters)))
	}
	if o.Units.Total > 0 {
		health := figures(figure{o.Health.NotReady, "not ready now"}, figure{o.Health.Unknown, "of unknown health"})
		add("Units", joinSome("; ", joinSome(", ", fmt.Sprintf("%d of %d Provisioned", o.Units.Provisioned, o.Units.Total), unfinishedCounts(o.Units)), health))
	}
	if r := o.Objects; r.DesiredReady > 0 {
		add("Objects", joinSome(", ", fmt.Sprintf("%d of %d ready", r.Ready, r.DesiredReady), figures(
			figure{r.Missing, "missing"}, figure{r.NotReady, "not ready"}, figure{r.WaitApplied, "to be applied"}, figure{r.Unknown, "unknown"},
		)))
	}
	if o.Of == (api.Key{}) {
		add("FleetSyncs", stalledShare(o))
	}
	add("Belongs to", ownerOf(o))
	p.table(0, rows)
}

func unready(c contract.ClusterCounts) string {
	return figures(figure{c.Failed, "failed"}, figure{c.Progressing, "progressing"}, figure{c.NotReady, "not ready"})
}

func inactiveCounts(c contract.ClusterCounts) string {
	return figures(figure{c.Unreachable, "unreachable"}, figure{c.Paused, "paused"})
}

func (p *page) findings(o contract.Overview) {
	for rest := o.Findings; len(rest) > 0; {
		kind, end := rest[0].Kind, 0
		for end < len(rest) && rest[end].Kind == kind {
			end++
		}
		these := rest[:end]
		rest = rest[end:]
		if kind == contract.FindingAwaitsApproval {
			continue
		}
		p.gap()
		p.line(0, "%s", cmp.Or(findingHeadings[kind], string(kind)))
		shown := p.rowsToShow(len(these), screenFindings)
		for _, f := range these[:shown] {
			p.finding(f, o.Cluster != nil)
		}
		if more := len(these) - shown + o.More.Findings[kind]; more > 0 {
			p.line(2, "and %s", count(more, "other cause"))
		}
	}
}

func (p *page) finding(f contract.Finding, ofOneCluster bool) {
	if isOfPromotion(f) || f.FleetSync != (api.Key{}) {
		// Its message names the stage or the FleetSync, which may have no cluster to give as an example.
		p.wrapped(2, f.Message)
		return
	}
	what := displayNames(f.Profiles, f.ProfileCount, screenNames)
	unit := f.Examples[0].Unit
	var clusters []api.Key
	for _, example := range f.Examples {
		clusters = append(clusters, example.Cluster)
		if example.Unit != unit {
			unit = api.UnitID{}
		}
	}
	if f.ProfileCount == 1 && unit.Name != "" {
		what += " (" + unit.Name + ")"
	}
	if ofOneCluster {
		p.wrapped(2, joinSome(": ", what, f.Message))
		return
	}
	p.wrapped(2, count(f.ClusterCount, "cluster")+": "+f.Message)
	p.line(4, "%s on %s", what, displayNames(clusters, f.ClusterCount, screenNames))
	if example := f.Examples[0]; p.wide && example.Message != f.Message {
		p.line(4, "as on %s: %s", displayName(example.Cluster), example.Message)
	}
}

// wrapped gives a message two lines' worth of room. An error says most at its end, so a long one loses its middle.
func (p *page) wrapped(indent int, text string) {
	runes, room := []rune(oneLine(text)), max(2*p.width-indent, 40)
	if !p.wide && len(runes) > room {
		text = string(runes[:room/2]) + "…" + string(runes[len(runes)-(room-1)/2:])
	}
	p.sentence(indent, "%s", text)
}

func (p *page) groups(o contract.Overview) {
	shown := p.rowsToShow(len(o.Groups), screenGroups)
	rows := [][]string{{"GROUP", "STATE", "READY", "NOTES"}}
	for _, g := range o.Groups[:shown] {
		rows = append(rows, []string{
			displayName(g.Group), groupWord(g), fmt.Sprintf("%d/%d", g.Clusters.Ready, g.Clusters.Total), joinSome("; ", unready(g.Clusters), inactiveCounts(g.Clusters)),
		})
	}
	p.worstFirst(rows, len(o.Groups)-shown+o.More.Groups, shown < len(o.Groups) && o.Groups[shown].Phase == contract.PhaseReady)
}

func (p *page) profiles(o contract.Overview) {
	shown := p.rowsToShow(len(o.Profiles), screenProfiles)
	rows := [][]string{{"PROFILE", "STATE", "READY", "NOTES"}}
	if o.Cluster != nil {
		shown = p.rowsToShow(len(o.Profiles), 2*screenProfiles)
		rows[0] = []string{"PROFILE", "STATE", "NOTES"}
	}
	for _, profile := range o.Profiles[:shown] {
		row := []string{displayName(profile.Profile), profileWord(profile), readyShare(profile), joinSome("; ", profileFigures(profile), profileNotes(profile))}
		if o.Cluster != nil {
			row = []string{row[0], row[1], joinSome("; ", profileNotes(profile), profile.Message)}
		}
		rows = append(rows, row)
	}
	p.worstFirst(rows, len(o.Profiles)-shown+o.More.Profiles, shown < len(o.Profiles) && o.Profiles[shown].Phase == contract.PhaseReady)
}

func (p *page) worstFirst(rows [][]string, more int, restIsReady bool) {
	if len(rows) == 1 {
		return
	}
	p.gap()
	p.table(0, rows)
	switch {
	case restIsReady:
		p.line(0, "and %d more, with no trouble", more)
	case more > 0 && p.wide:
		p.line(0, "and %d more", more)
	case more > 0:
		p.line(0, "and %d more; -o wide lists them", more)
	}
}

func groupWord(g contract.GroupOverview) string {
	if g.Clusters.Total == 0 {
		return "Empty"
	}
	return string(g.Phase)
}

// profileWord is the state of a profile's worst cluster, unless NoClusters, NotReady or DryRun says more.
func profileWord(p contract.ProfileOverview) string {
	switch {
	case p.Clusters.Total == 0:
		return "NoClusters"
	case p.Phase == contract.PhaseNotReady:
		return string(p.Phase)
	case p.DryRun > 0 && p.State == api.StatePending && p.Phase == contract.PhaseReady:
		return string(api.SyncDryRun)
	}
	return string(p.State)
}

func readyShare(p contract.ProfileOverview) string {
	return fmt.Sprintf("%d/%d", p.Clusters.Provisioned-p.NotReady, p.Clusters.Total)
}

func profileFigures(p contract.ProfileOverview) string {
	if min(p.DryRun, p.Clusters.Pending) == p.Clusters.Total {
		return ""
	}
	return joinSome(", ", unfinishedCounts(p.Clusters), figures(figure{p.NotReady, "not ready"}))
}

func profileNotes(p contract.ProfileOverview) (notes string) {
	note := func(clusters int, words string) {
		if clusters > 0 && clusters < p.Clusters.Total {
			words += fmt.Sprint(" on ", clusters)
		}
		if clusters > 0 {
			notes = joinSome(", ", notes, words)
		}
	}
	if p.Deleted {
		notes = "deleted"
	}
	note(p.AwaitsApproval, "held for approval")
	note(p.Paused, "paused")
	if p.RolledBack != "" {
		notes = joinSome(", ", notes, "rolled back to version "+p.RolledBack)
	}
	return notes
}

// describeAgent is empty for a cluster in push mode.
func describeAgent(agent *api.AgentStatus) string {
	switch {
	case agent == nil:
		return ""
	case agent.State == api.AgentNotJoined:
		return "not joined yet"
	case !agent.LastSeenTime.IsZero():
		return agent.Version + ", last seen " + timestamp(agent.LastSeenTime)
	case len(agent.Lacks) > 0:
		return agent.Version + ", lacks " + strings.Join(agent.Lacks, ", ")
	}
	return agent.Version + ", " + strings.ToLower(string(agent.State))
}
