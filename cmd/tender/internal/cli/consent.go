package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/contract"
)

// errDryRun ends a command that has only shown its change, with success.
var errDryRun = errors.New("nothing was changed")

// send carries a request out. A person at the terminal is asked first if it is a mass removal, or deletes data.
func (a *app) send(ctx context.Context, c *client.Client, request client.Request, flags changeFlags) (contract.Verdict, error) {
	if flags.dryRun {
		return a.previewOnly(ctx, c, request)
	}
	var consent client.Consent
	var volumes []contract.Grant
	if flags.yes {
		consent = client.ConsentToAll
	} else if a.canAsk() {
		// A preview that fails is no danger: without consent, the planner holds what needs it.
		preview, err := c.Preview(ctx, request, client.DeletionsOnly)
		if err == nil {
			if err := a.confirmLosses(ctx, preview); err != nil {
				return contract.Verdict{}, err
			}
			volumes = volumesOf(preview)
			if preview.AwaitsApproval {
				consent = client.ConsentToMassRemoval
			}
		}
	}
	verdict, err := c.Do(ctx, request, consent)
	if verdict.AwaitsApproval > 0 {
		fmt.Fprintf(a.stderr, "warning: this withdraws add-ons from %s, which is a mass removal.\n"+
			"The removals are held until an admin runs `tender approve`; undoing the change cancels them.\n", count(verdict.AwaitsApproval, "cluster"))
	}
	if err != nil || verdict.Refusal != "" || len(volumes) == 0 {
		return verdict, err
	}
	if _, err := submit(ctx, c, client.NewRequest(contract.TypeApprove, contract.Approval{Through: verdict.Change, Volumes: volumes})); err != nil {
		return verdict, fmt.Errorf("the change is stored, but its volumes stay held until `tender approve`: %w", err)
	}
	return verdict, nil
}

// previewOnly prints what `tender plan` would. It returns a verdict only for a request that would be refused.
func (a *app) previewOnly(ctx context.Context, c *client.Client, request client.Request) (contract.Verdict, error) {
	preview, err := c.Preview(ctx, request, client.WithDiffs)
	if err != nil || len(preview.Problems) > 0 {
		return contract.Verdict{Problems: preview.Problems}, err
	}
	a.printPreview(preview, false, false)
	if err := previewError(preview); err != nil && !errors.Is(err, errDiffers) {
		return contract.Verdict{}, err
	}
	return contract.Verdict{}, errDryRun
}

// confirmLosses returns nil if there is nothing to ask about, or the answer is yes.
func (a *app) confirmLosses(ctx context.Context, preview contract.Preview) error {
	var units, objects lossLines
	untried := 0
	for _, group := range preview.Groups {
		if group.Untried {
			untried += len(group.Clusters)
		}
		for _, step := range group.Steps {
			unit := oneLine(step.Unit.String()) + " of " + displayName(step.Profile)
			if preview.AwaitsApproval && step.Move == contract.Lose {
				units.add(unit+" leaves", len(group.Clusters))
			} else if preview.AwaitsApproval && step.Major {
				units.add(unit+" loses most of its objects on", len(group.Clusters))
			}
			for _, object := range step.Objects {
				if object.Destructive {
					objects.add(oneLine(object.String())+" is deleted, with all that is in it, on", len(group.Clusters))
				}
			}
		}
	}
	if !preview.AwaitsApproval && len(objects) == 0 {
		return nil
	}
	for _, line := range slices.Concat(units, objects) {
		fmt.Fprintln(a.stdout, " ", line.text, count(line.clusters, "cluster"))
	}
	if untried > 0 {
		fmt.Fprintf(a.stdout, "  %s could not be asked. Any volume there is held for `tender approve`.\n", count(untried, "cluster"))
	}
	if preview.AwaitsApproval {
		return a.confirm(ctx, "This withdraws add-ons from "+count(preview.Losing, "cluster")+", which is a mass removal. Go ahead")
	}
	return a.confirm(ctx, "Go ahead")
}

// lossLines are the lines of a prompt, in order, each with the number of clusters that it applies to.
type lossLines []lossLine

type lossLine struct {
	text     string
	clusters int
}

func (t *lossLines) add(text string, clusters int) {
	at := slices.IndexFunc(*t, func(line lossLine) bool { return line.text == text })
	if at < 0 {
		*t = append(*t, lossLine{text, clusters})
	} else {
		(*t)[at].clusters += clusters
	}
}

// volumesOf lists what the prompt has named, each on the clusters where it was found.
func volumesOf(preview contract.Preview) (grants []contract.Grant) {
	for _, group := range preview.Groups {
		for _, step := range group.Steps {
			grant := contract.Grant{Profile: step.Profile, Clusters: group.Clusters}
			for _, object := range step.Objects {
				if object.NeedsConsent {
					grant.Objects = append(grant.Objects, object.ObjectID)
				}
			}
			if len(grant.Objects) > 0 {
				grants = append(grants, grant)
			}
		}
	}
	return grants
}
