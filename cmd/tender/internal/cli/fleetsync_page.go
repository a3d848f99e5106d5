package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

var aFleetSync = noun{"fleetsync", []api.Kind{api.KindFleetSync}}

// How much goes on one screen.
const (
	screenFleetSyncs = 5
	screenSkipped    = 10
)

func (a *app) fleetSyncStatus(ctx context.Context, c *client.Client, argument string, namespace namespaceFlag, output format) error {
	key, err := aFleetSync.find(ctx, c, argument, namespace)
	if err != nil {
		return err
	}
	items, _, err := list(ctx, c, contract.ListQuery{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name})
	switch {
	case err != nil:
		return err
	case len(items) == 0:
		return notFound(key)
	case !output.tabular():
		return output.print(a.stdout, items[0])
	}
	var sync api.FleetSync
	if err := json.Unmarshal(items[0].json, &sync); err != nil {
		return err
	}
	p := a.newPage(output == formatWide)
	p.fleetSync(&sync)
	_, err = io.WriteString(a.stdout, p.String())
	return err
}

func (p *page) fleetSync(sync *api.FleetSync) {
	status, ready := sync.Status, sync.Ready()
	p.line(0, "%s: %s", api.KeyOf(sync), ready.Reason)
	p.gap()
	rows := [][]string{{"Follows", joinSome(", in ", sync.Source().String(), sync.Spec.Path)}}
	if applied := status.Applied; applied == nil {
		rows = append(rows, []string{"In force", "no commit yet"})
	} else {
		rows = append(rows, []string{"In force", fmt.Sprintf("%s, for %s, as change %d", applied.Revision, age(applied.Time, p.now), applied.Change)})
		rows = append(rows, commitRows(applied.Commit)...)
	}
	p.table(0, append(rows, []string{"Objects", fmt.Sprint(status.Objects)}))

	if ready.Reason != api.ReasonSynced && ready.Reason != api.ReasonCommitRefused {
		p.gap()
		p.sentence(0, "For %s: %s", age(ready.LastTransitionTime, p.now), ready.Message)
	}
	if refused := status.Refused; refused != nil {
		p.gap()
		p.line(0, "Refused %s ago, and nothing of it is stored: %s", age(refused.Time, p.now), refused.Revision)
		p.table(2, commitRows(refused.Commit))
		p.gap()
		for _, problem := range refused.Problems {
			p.sentence(2, "%s", problem)
		}
	}
	p.skipped(status.Skipped)
}

// commitRows is empty for an OCI artifact.
func commitRows(commit api.Commit) [][]string {
	return slices.DeleteFunc([][]string{{"Subject", commit.Subject}, {"Author", commit.Author}}, func(row []string) bool { return row[1] == "" })
}

func (p *page) skipped(files []string) {
	if len(files) == 0 {
		return
	}
	p.gap()
	p.line(0, "Skipped, as they hold no documents of Tender's")
	shown := p.rowsToShow(len(files), screenSkipped)
	for _, file := range files[:shown] {
		p.line(2, "%s", file)
	}
	if shown < len(files) {
		p.line(2, "and %d more; -o wide lists them", len(files)-shown)
	}
}

func (p *page) fleetSyncs(o contract.Overview) {
	shown := p.rowsToShow(len(o.FleetSyncs), screenFleetSyncs)
	rows := [][]string{{"FLEETSYNC", "STATE", "IN FORCE"}}
	for _, sync := range o.FleetSyncs[:shown] {
		commit := "-"
		if sync.Applied != nil {
			commit = describeCommit(sync.Applied.Commit)
		}
		rows = append(rows, []string{displayName(sync.FleetSync), sync.Reason, commit})
	}
	p.worstFirst(rows, len(o.FleetSyncs)-shown+o.More.FleetSyncs, false)
}

// ownerOf names the FleetSync of the object that an overview is about, if it has one.
func ownerOf(o contract.Overview) string {
	if o.Of == (api.Key{}) || len(o.FleetSyncs) == 0 {
		return ""
	}
	return joinSome(", in ", o.FleetSyncs[0].FleetSync.String(), o.FleetSyncs[0].File)
}

// stalledShare counts the FleetSyncs that are in trouble, for the fleet's totals.
func stalledShare(o contract.Overview) string {
	counts := map[contract.FindingKind]int{}
	for _, f := range o.Findings {
		counts[f.Kind]++
	}
	of := func(kind contract.FindingKind) int { return counts[kind] + o.More.Findings[kind] }
	return figures(figure{of(contract.FindingCommitRefused), "with a refused commit"}, figure{of(contract.FindingFetchFailed), "unable to fetch"})
}
