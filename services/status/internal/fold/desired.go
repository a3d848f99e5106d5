package fold

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Desired is the stored objects, and how far the planner has come with them.
type Desired struct {
	Catalog catalog.Catalog
	// Planned is the last change whose plans are all in.
	Planned api.ChangeNumber
	// Unplanned has the last change of each object whose plans are yet to come.
	Unplanned map[api.Key]api.ChangeNumber
	// Fetching has the sources that the planner was fetching at its last mark.
	Fetching []api.Key
	// Sources are those that a GitRepository or OCIRepository owns.
	Sources map[api.Digest]*wire.Source
	// Classifiers are the stored ones, of both kinds.
	Classifiers []*catalog.Classifier

	// listings has each owner's listing of a chart. The keys name no tenant.
	listings map[wire.ChartID]map[api.Tenant]listing
	// asker is set in a tenant's view.
	asker    api.Tenant
	verdicts map[api.Key]syncVerdicts
	// queries has the digest of each observer's query.
	queries map[api.Key]api.Digest
}

// Stored is the number of the last change.
func (d *Desired) Stored() api.ChangeNumber { return d.Catalog.Number() }

// AllPlanned reports whether the plans of the last change are in.
func (d *Desired) AllPlanned() bool { return d.Planned >= d.Stored() }

func (d *Desired) change(change *wire.Change) (touched []api.Key, err error) {
	touched, err = d.Catalog.Fold(change)
	for _, key := range touched {
		delete(d.queries, key)
		if entry := d.Catalog.Get(key); entry != nil {
			if query := catalog.QueryDigest(entry.Object); query != "" {
				d.queries[key] = query
			}
		}
	}
	if slices.ContainsFunc(touched, func(key api.Key) bool { return key.Kind.IsClassifier() }) {
		d.Classifiers = catalog.Classifiers(&d.Catalog)
	}
	if change.Number > d.Planned {
		for _, key := range touched {
			d.Unplanned[key] = change.Number
		}
	}
	return touched, err
}

// Mark takes in the planner's mark.
func (d *Desired) Mark(mark *wire.Mark) {
	d.Planned, d.Fetching = max(d.Planned, mark.Change), mark.Fetching
	maps.DeleteFunc(d.Unplanned, func(_ api.Key, change api.ChangeNumber) bool { return change <= d.Planned })
}

// Source takes in the result of a fetch.
func (d *Desired) Source(source *wire.Source) {
	d.Sources[source.ID] = source
	if source.Gone || source.Owner == (api.Key{}) {
		delete(d.Sources, source.ID)
	}
}
