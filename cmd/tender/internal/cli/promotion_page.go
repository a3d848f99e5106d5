package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func runWords(run api.PromotionRunSpec) string {
	switch {
	case run.Revision == 0:
		return "no run has begun"
	case run.Phase == api.RunCompleted || run.Stage == "":
		return fmt.Sprintf("revision %d is %s", run.Revision, run.Phase)
	}
	return fmt.Sprintf("revision %d is %s at the stage %s", run.Revision, run.Phase, run.Stage)
}

func isOfPromotion(f contract.Finding) bool {
	return f.Kind == contract.FindingPromotionFailed || f.Kind == contract.FindingPromotionAwaits
}

func (p *page) promotion(v promotionView) {
	p.line(0, "%s: %s", api.KeyOf(&v.Promotion), runWords(v.Run))
	if v.Run.Message != "" {
		p.wrapped(2, v.Run.Message)
	}
	if v.Run.Fetching {
		p.sentence(2, "The next revision waits for its content.")
	}
	p.gap()
	counts := map[string]api.Counts{}
	for _, stage := range v.Promotion.Status.Stages {
		counts[stage.Name] = stage.Clusters
	}
	rows := [][]string{{"STAGE", "REVISION", "STEP", "PROVISIONED", "AGE", "NOTES"}}
	for _, stage := range v.Promotion.Spec.Stages {
		run := v.Run.StageNamed(stage.Name)
		row := []string{stage.Name, "-", string(cmp.Or(run.Step, api.StageWaiting)), "-", age(run.Since, p.now), joinSome("; ", unfinishedCounts(counts[stage.Name]), p.stageNotes(run, v.Run.Revision))}
		if run.Revision != 0 {
			row[1], row[3] = fmt.Sprint(run.Revision), share(counts[stage.Name])
		}
		rows = append(rows, row)
	}
	p.table(0, rows)
	p.gap()
	for _, warning := range v.Run.Warnings {
		p.sentence(0, "Warning: %s", warning)
	}
	for _, overview := range v.Profiles {
		// The lines above say what these would.
		overview.Findings = slices.DeleteFunc(slices.Clone(overview.Findings), isOfPromotion)
		p.findings(overview)
	}
	p.gap()
	p.promotionAdvice(v)
}

func (p *page) stageNotes(stage api.StageRun, revision api.RevisionNumber) string {
	var deadline, approval string
	if left := stage.Until.Sub(p.now); left > 0 {
		words := map[api.StageStep]string{
			api.StageDeploying: "times out", api.StageVerifying: "times out", api.StageSoaking: "the soak ends", api.StageAwaitingWindow: "the window opens",
		}[stage.Step]
		if words != "" {
			deadline = words + " in " + duration.HumanDuration(left.Truncate(time.Second)+time.Second)
		}
	}
	if revision != 0 && stage.ApprovedRevision == revision {
		approval = joinSome(" by ", "approved", stage.ApprovedBy)
	}
	return joinSome("; ", deadline, approval, stage.Failure)
}

func (p *page) promotionAdvice(v promotionView) {
	name := v.Promotion.Name
	if next, err := v.gate(); err == nil && v.Run.StageNamed(v.Run.Stage).ApprovedRevision != v.Run.Revision {
		p.sentence(0, "To let it go on to %s: tender promote %s --revision %d", next, name, v.Run.Revision)
	}
	if v.Run.Phase == api.RunHalted || v.Run.Phase == api.RunRolledBack {
		p.sentence(0, "An edit starts a new run. To try this revision again: tender retry promotion %s", name)
	}
	for _, overview := range v.Profiles {
		for _, f := range overview.Findings {
			if f.Kind == contract.FindingAwaitsApproval {
				p.sentence(0, "Removals are held on %s: tender approve profile %s", count(f.ClusterCount, "cluster"), overview.Of.Name)
			}
		}
	}
	if p.wide && v.Run.Trace != "" {
		p.sentence(0, "Trace: %s", v.Run.Trace)
	}
}

// printPromotions is the part of `tender plan` that says where a change goes after the first stage.
func printPromotions(to io.Writer, promotions []contract.PromotionPreview) {
	for _, promotion := range promotions {
		if promotion.Revision == 0 {
			fmt.Fprintf(to, "\nThe promotion %s would start no run.\n", oneLine(promotion.Promotion))
		} else {
			fmt.Fprintf(to, "\nThe promotion %s would start a run of revision %d. The later stages keep what they have until their turn.\n", oneLine(promotion.Promotion), promotion.Revision)
		}
		for i, stage := range promotion.Stages {
			has := "no revision yet"
			if stage.Revision != 0 {
				has = fmt.Sprint("now at revision ", stage.Revision)
			}
			fmt.Fprintf(to, "  %d. %s: %s, %s\n", i+1, oneLine(stage.Name), count(stage.Clusters, "cluster"), has)
		}
	}
}
