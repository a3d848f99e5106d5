// Package commitstatus tells GitHub and GitLab what became of the commits that a FleetSync follows.
package commitstatus

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// hashOf returns the hash in a revision such as main@sha1:HASH, or "" if the revision is not Git's.
func hashOf(commit api.Commit) string {
	hash, isGit := strings.CutPrefix(commit.Hash(), "sha1:")
	if !isGit {
		return ""
	}
	return hash
}

// refusalMark has the place of a fault and not its message, since whoever sees the repository may not be one of Tender's viewers.
func refusalMark(refused api.RefusedCommit) wire.CommitMark {
	description := "Refused, and nothing changed: " + counted(len(refused.Problems), "problem")
	if at := slices.IndexFunc(refused.Problems, func(p api.FileProblem) bool { return p.File != "" }); at >= 0 {
		first := refused.Problems[at]
		description += ", at " + first.File
		if first.Line > 0 {
			description += fmt.Sprintf(":%d", first.Line)
		}
	}
	return wire.CommitMark{Hash: hashOf(refused.Commit), State: wire.CommitFailed, Description: description}
}

func rolloutMark(applied api.AppliedCommit, progress contract.Progress) wire.CommitMark {
	mark := wire.CommitMark{Hash: hashOf(applied.Commit)}
	failed := func(o contract.Outstanding) bool {
		return o.Unit.State == api.StateFailed || o.Unit.State == api.StateConflict
	}
	waitsAtGate := func(p contract.PromotionProgress) bool { return p.Phase != api.RunCompleted }
	switch {
	case progress.Done && slices.ContainsFunc(progress.Promotions, waitsAtGate):
		mark.State, mark.Description = wire.CommitDeployed, "Deployed up to a promotion's gate"
	case progress.Done:
		mark.State, mark.Description = wire.CommitDeployed, "Deployed on "+counted(progress.Clusters, "cluster")
	case progress.Stuck || slices.ContainsFunc(progress.Outstanding, failed):
		mark.State, mark.Description = wire.CommitFailed, "Accepted, but the rollout fails or is held; see tender status"
	default:
		mark.State, mark.Description = wire.CommitRollingOut, "Accepted, and rolling out"
	}
	return mark
}

// marksDue lists what to send of the accepted commits, given the last mark that was sent and the one that holds now. It repeats
// no state: GitHub keeps only a thousand statuses for a commit, and GitLab refuses the state that a commit has already.
func marksDue(last, now wire.CommitMark) []wire.CommitMark {
	switch {
	case last.Hash != now.Hash && last.State == wire.CommitRollingOut:
		description := fmt.Sprintf("Followed by %.7s before its rollout had ended", now.Hash)
		return []wire.CommitMark{{Hash: last.Hash, State: wire.CommitSuperseded, Description: description}, now}
	case last.Hash != now.Hash:
		return []wire.CommitMark{now}
	// What goes wrong after a rollout is not the commit's doing, and a failed unit that is being tried again has not recovered.
	case last.State == now.State, last.State == wire.CommitDeployed, last.State == wire.CommitFailed && now.State == wire.CommitRollingOut:
		return nil
	}
	return []wire.CommitMark{now}
}

func counted(n int, noun string) string { return wording.OneOrMany(n, "1 "+noun, noun+"s") }
