package status

import (
	"context"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/services/status/internal/notify"
	"github.com/tenderfleet/tender/services/status/internal/notify/alerts"
)

// ongoing reads the record from the store, where it is before its notices are published. A share's collector may be
// older, and would end an alert that has just begun.
var ongoing = call[struct{}, alerts.Ongoing]{"ongoing", func(ctx context.Context, h *holding, _ struct{}) (part alerts.Ongoing, err error) {
	notified, err := notify.LoadNotified(ctx, h.bus, h.log, h.fleet.Partitions)
	if err != nil || h.catchUp(ctx) != nil {
		return part, bus.ErrBehind
	}
	h.assessed(ctx, func() { part = notify.Ongoing(h.fleet, notified) })
	return part, nil
}}

// askOngoing says which notices of faults still hold, in the whole fleet.
func askOngoing(ctx context.Context, r *replica) (alerts.Ongoing, error) {
	ctx, cancel := context.WithTimeout(ctx, queryLimit)
	defer cancel()
	sum := alerts.Ongoing{Clusters: map[string]int{}}
	err := withTeam(ctx, r, func(t *team) error {
		parts, err := ongoing.onAll(ctx, r, t, struct{}{})
		for _, part := range parts {
			sum.Objects = append(sum.Objects, part.Objects...)
			for id, count := range part.Clusters {
				sum.Clusters[id] += count
			}
		}
		return err
	})
	return sum, err
}
