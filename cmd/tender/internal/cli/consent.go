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

// send carries a request out. A person at the terminal is asked first if it is a mass removal, or takes data along.
func (a *app) send(ctx context.Context, c *client.Client, request client.Request, flags changeFlags) (contract.Verdict, error) {
	if flags.dryRun {
		return a.showOnly(ctx, c, request)
	}
	var consent client.Consent
	var volumes []contract.Grant
	if flags.yes {
		consent = client.ConsentToAll
	} else if a.canAsk() {
		// Whoever cannot have a forecast is still guarded: what needs consent is held.
		forecast, err := c.Foresee(ctx, request, client.DeletionsOnly)
		if err == nil {
			if err := a.confirmLosses(ctx, forecast); err != nil {
				return contract.Verdict{}, err
			}
			volumes = volumesOf(forecast)
			if forecast.Held {
				consent = client.ConsentToMassRemoval
			}
		}
	}
	verdict, err := c.Do(ctx, request, consent)
	if verdict.Held > 0 {
		fmt.Fprintf(a.stderr, "warning: this withdraws add-ons from %s, which is a mass removal.\n"+
			"The removals are held until an admin runs `tender approve`; undoing the change cancels them.\n", count(verdict.Held, "cluster"))
	}
	if err != nil || verdict.Refusal != "" || len(volumes) == 0 {
		return verdict, err
	}
	approved, err := c.Do(ctx, client.NewRequest(contract.TypeApprove, contract.Approval{Through: verdict.Change, Volumes: volumes}), client.NoConsent)
	if err = errors.Join(err, refusal(approved, nil)); err != nil {
		return verdict, fmt.Errorf("the change is stored, but its volumes stay held until `tender approve`: %w", err)
	}
	return verdict, nil
}

// showOnly prints what `tender plan` would. It returns a verdict only for a request that would be refused.
func (a *app) showOnly(ctx context.Context, c *client.Client, request client.Request) (contract.Verdict, error) {
	forecast, err := c.Foresee(ctx, request, client.WithDiffs)
	if err != nil || len(forecast.Problems) > 0 {
		return contract.Verdict{Problems: forecast.Problems}, err
	}
	a.printForecast(forecast, false)
	if err := judgeForecast(forecast); err != nil && !errors.Is(err, errDiffers) {
		return contract.Verdict{}, err
	}
	return contract.Verdict{}, errDryRun
}

// confirmLosses returns nil if there is nothing to ask about, or the answer is yes.
func (a *app) confirmLosses(ctx context.Context, forecast contract.Preview) error {
	var units, objects lossLines
	untried := 0
	for _, group := range forecast.Groups {
		if group.Untried {
			untried += len(group.Clusters)
		}
		for _, step := range group.Steps {
			unit := oneLine(step.Unit.String()) + " of " + spell(step.Profile)
			if forecast.Held && step.Move == contract.Lose {
				units.add(unit+" leaves", len(group.Clusters))
			} else if forecast.Held && step.Major {
				units.add(unit+" loses most of its objects on", len(group.Clusters))
			}
			for _, object := range step.Objects {
				if object.Destructive {
					objects.add(oneLine(object.String())+" is deleted, with all that is in it, on", len(group.Clusters))
				}
			}
		}
	}
	if !forecast.Held && len(objects) == 0 {
		return nil
	}
	for _, line := range slices.Concat(units, objects) {
		fmt.Fprintln(a.stdout, " ", line.text, count(line.clusters, "cluster"))
	}
	if untried > 0 {
		fmt.Fprintf(a.stdout, "  %s could not be asked. Any volume there is held for `tender approve`.\n", count(untried, "cluster"))
	}
	if forecast.Held {
		return a.confirm(ctx, "This withdraws add-ons from "+count(forecast.Losing, "cluster")+", which is a mass removal. Go ahead")
	}
	return a.confirm(ctx, "Go ahead")
}

// lossLines counts the clusters of which each line is true, in the order in which the lines came.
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
func volumesOf(forecast contract.Preview) (grants []contract.Grant) {
	for _, group := range forecast.Groups {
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
