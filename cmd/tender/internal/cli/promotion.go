package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

var aPromotion = noun{"promotion", []api.Kind{api.KindClusterPromotion}}

// promotionView is what the commands know of one promotion, and what `tender status promotion` prints as JSON.
type promotionView struct {
	Promotion api.ClusterPromotion `json:"promotion"`
	// Run is zero until the planner has seen the promotion.
	Run api.PromotionRunSpec `json:"run"`
	// Profiles has the overviews of the profiles of the stage that the run is at.
	Profiles []contract.Overview `json:"profiles,omitempty"`
}

// readOne returns the zero object if there is none of that name.
func readOne[Object any](ctx context.Context, c *client.Client, kind api.Kind, name string) (object Object, err error) {
	listing, err := c.List(ctx, contract.ListQuery{Kind: kind, Name: name})
	if err == nil && len(listing.Items) > 0 {
		err = json.Unmarshal(listing.Items[0], &object)
	}
	return object, err
}

func readPromotion(ctx context.Context, c *client.Client, argument string) (v promotionView, err error) {
	key, err := aPromotion.find(ctx, c, argument, "")
	if err != nil {
		return v, err
	}
	if v.Promotion, err = readOne[api.ClusterPromotion](ctx, c, key.Kind, key.Name); err != nil {
		return v, err
	}
	if v.Promotion.Name == "" {
		return v, notFound(key)
	}
	run, err := readOne[api.PromotionRun](ctx, c, api.KindPromotionRun, key.Name)
	v.Run = run.Spec
	return v, err
}

// promotionArgument returns the name of the promotion that a command's arguments mean, or "". They are `promotion NAME`,
// or NAME alone. Where a profile, or another of the rivals, has the first argument as its name, that is what they mean.
func promotionArgument(ctx context.Context, c *client.Client, args []string, namespace namespaceFlag, rivals ...noun) string {
	var name string
	switch len(args) {
	case 1:
		// An error is left to the command, which goes on to look for a profile.
		key, _ := aPromotion.find(ctx, c, args[0], "")
		name = key.Name
	case 2:
		if _, isKind := aPromotion.kindOf(args[0]); isKind {
			name = args[1]
		}
	}
	named := func(rival noun) bool {
		_, err := rival.find(ctx, c, args[0], namespace)
		return err == nil
	}
	if name == "" || named(aProfile) || slices.ContainsFunc(rivals, named) {
		return ""
	}
	return name
}

// gate returns the stage after the one that the run is at, or says why there is no manual gate between the two.
func (v *promotionView) gate() (next string, err error) {
	stages, name := v.Promotion.Spec.Stages, v.Promotion.Name
	at := slices.IndexFunc(stages, func(stage api.Stage) bool { return stage.Name == v.Run.Stage })
	switch {
	case v.Run.Revision == 0 || at < 0:
		return "", v.errNoRun()
	case v.Run.Phase != api.RunProgressing:
		return "", fmt.Errorf("revision %d of %s is %s, so it waits at no gate; see `tender status promotion %[2]s`", v.Run.Revision, name, v.Run.Phase)
	case at == len(stages)-1:
		return "", fmt.Errorf("revision %d of %s is at its last stage, %s", v.Run.Revision, name, v.Run.Stage)
	case stages[at].Trigger == nil || stages[at].Trigger.Manual == nil:
		return "", fmt.Errorf("revision %d of %s is at the stage %s, which has no manual gate", v.Run.Revision, name, v.Run.Stage)
	}
	return stages[at+1].Name, nil
}

// stageOf returns the first stage that selects a cluster with these labels, or "".
func (v *promotionView) stageOf(clusterLabels labels.Set) string {
	for _, stage := range v.Promotion.Spec.Stages {
		// To Sveltos an empty selector matches nothing.
		selector, err := metav1.LabelSelectorAsSelector(stage.ClusterSelector)
		if err == nil && !selector.Empty() && selector.Matches(clusterLabels) {
			return stage.Name
		}
	}
	return ""
}

func (a *app) promotionStatus(ctx context.Context, c *client.Client, argument string, output format) error {
	v, err := readPromotion(ctx, c, argument)
	if err != nil {
		return err
	}
	if name, stage := v.Promotion.Name, v.Run.Stage; stage != "" {
		for _, profile := range []api.Key{api.StageProfile(name, stage), api.VerificationProfile(name, stage)} {
			overview, err := client.Ask(ctx, c, contract.AskOverview, contract.OverviewQuery{Of: profile})
			if err == nil {
				v.Profiles = append(v.Profiles, overview)
			} else if !errors.Is(err, contract.ErrNotFound) {
				return err
			}
		}
	}
	if !output.tabular() {
		return output.printValue(a.stdout, v)
	}
	p := a.newPage(output == formatWide)
	p.promotion(v)
	_, err = io.WriteString(a.stdout, p.String())
	return err
}

// stageProfileOf returns the profile of the stage that a cluster is in.
func stageProfileOf(ctx context.Context, c *client.Client, promotion string, cluster api.Key) (api.Key, error) {
	v, err := readPromotion(ctx, c, promotion)
	if err != nil {
		return api.Key{}, err
	}
	overview, err := client.Ask(ctx, c, contract.AskOverview, contract.OverviewQuery{Of: cluster})
	if err != nil {
		return api.Key{}, err
	}
	stage := v.stageOf(overview.Cluster.Labels)
	if stage == "" {
		return api.Key{}, fmt.Errorf("no stage of %s selects %s, whose labels are {%s}", promotion, cluster, labels.Set(overview.Cluster.Labels))
	}
	if v.Run.StageNamed(stage).Revision == 0 {
		return api.Key{}, fmt.Errorf("%s is in the stage %s, which no run has reached; %s", cluster, stage, runWords(v.Run))
	}
	return api.StageProfile(promotion, stage), nil
}

// currentProfileOf returns the profile of the stage that a promotion's run is at. A retry of it is a retry of the run.
func currentProfileOf(ctx context.Context, c *client.Client, promotion string) (api.Key, error) {
	v, err := readPromotion(ctx, c, promotion)
	if err != nil {
		return api.Key{}, err
	}
	// The run's own stage may have been renamed since it failed.
	for _, stage := range slices.Concat([]api.StageRun{v.Run.StageNamed(v.Run.Stage)}, v.Run.Stages, v.Run.Retired) {
		if stage.Revision != 0 {
			return api.StageProfile(v.Promotion.Name, stage.Name), nil
		}
	}
	return api.Key{}, v.errNoRun()
}

func (v *promotionView) errNoRun() error {
	return fmt.Errorf("no run of %s has begun; see `tender status promotion %[1]s`", v.Promotion.Name)
}

func (a *app) promotionHistory(ctx context.Context, c *client.Client, argument string, flags historyFlags) error {
	v, err := readPromotion(ctx, c, argument)
	switch {
	case err != nil:
		return err
	case flags.version != 0:
		return errors.New("--show is for a profile; `tender promote` shows how the revision at a gate differs from the next stage's")
	case !flags.output.tabular():
		return flags.output.printValue(a.stdout, map[string][]api.PastRun{"items": append([]api.PastRun{}, v.Run.History...)})
	}
	rows := [][]string{{"REVISION", "TIME", "BY", "CHANGE", "OUTCOME", "STAGE", "WHAT"}}
	for _, run := range v.Run.History {
		rows = append(rows, []string{
			fmt.Sprint(run.Revision), localTime(run.Started.Time), cmp.Or(oneLine(run.Author), "-"), cmp.Or(nonZero(int(run.Change)), "-"),
			string(run.Phase), cmp.Or(run.Stage, "-"), oneLine(run.Cause),
		})
	}
	return new(aligner).print(a.stdout, rows)
}
