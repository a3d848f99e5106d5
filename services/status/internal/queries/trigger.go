package queries

import (
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/documents"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

const mostCauses = 10

// explainTrigger returns nil unless a trigger has generated the profile.
func explainTrigger(stored *catalog.Catalog, profile api.Key) *contract.TriggerExplanation {
	entry := stored.Get(profile)
	if entry == nil || entry.Generated == nil {
		return nil
	}
	record := catalog.Lookup[*api.EventRecord](stored, api.Key{Kind: api.KindEventRecord, Name: entry.Generated.Record})
	if record == nil {
		return nil
	}
	spec := &record.Spec
	e := &contract.TriggerExplanation{
		Trigger: spec.Trigger, Record: record.Name, Cluster: spec.Cluster, CauseCount: len(spec.Resources) + len(spec.Events),
		Unconfirmed: spec.Unconfirmed, Failure: record.Status.FailureMessage,
	}
	for _, resource := range spec.Resources[:min(len(spec.Resources), mostCauses)] {
		e.Causes = append(e.Causes, resource.String())
	}
	for _, event := range spec.Events[:min(len(spec.Events), mostCauses-len(e.Causes))] {
		e.Causes = append(e.Causes, fmt.Sprintf("the event of %q about %q", event.Source, event.Subject))
	}
	return e
}

// watchingTriggers lists, in order, the triggers whose EventSource may select resources.
func watchingTriggers(stored *catalog.Catalog) (triggers []*api.EventTrigger) {
	var keys []api.Key
	for key, entry := range stored.All(api.KindEventTrigger) {
		name := entry.Object.(*api.EventTrigger).Spec.EventSourceName
		source := catalog.Lookup[*api.EventSource](stored, api.Key{Kind: api.KindEventSource, Name: name})
		if template.Has(name) || source != nil && len(source.Spec.ResourceSelectors) > 0 {
			keys = append(keys, key)
		}
	}
	for _, key := range fold.SortedKeys(keys) {
		triggers = append(triggers, catalog.Lookup[*api.EventTrigger](stored, key))
	}
	return triggers
}

// asksAbout reports whether a trigger or its EventSource is named.
func (s *scope) asksAbout(t *api.EventTrigger) bool {
	return s.named[api.KeyOf(t)] || s.named[api.Key{Kind: api.KindEventSource, Name: t.Spec.EventSourceName}]
}

// addTriggered names the profiles that the named triggers have made from resources. Those come with the clusters' answers,
// and so later than the change that is asked about.
func (s *scope) addTriggered() {
	stored := &s.fleet.Desired.Catalog
	s.triggers = watchingTriggers(stored)
	for _, t := range s.triggers {
		if !s.asksAbout(t) {
			continue
		}
		for _, key := range stored.Linked(api.KeyOf(t)) {
			record := catalog.Lookup[*api.EventRecord](stored, key)
			if len(record.Spec.Resources) == 0 && record.Spec.LeftOut == 0 {
				continue
			}
			if len(record.Status.Generated) > 0 {
				s.named[record.Status.Generated[0]] = true
			}
			s.triggeredIn = max(s.triggeredIn, s.fleet.Desired.Unplanned[key])
		}
	}
}

// addTriggers adds the source clusters whose matches are waited for. An answer that is on its way holds up any question
// about its cluster. One that is not holds up only a question about its trigger.
func (p *progressPart) addTriggers(s *scope, clusters []*fold.Cluster, skipUnreachable bool) {
	for _, t := range s.triggers {
		asked := s.asksAbout(t)
		among := slices.DeleteFunc(slices.Clone(clusters), func(c *fold.Cluster) bool {
			return !asked && !s.covers(c) || skipUnreachable && c.Unreachable() != ""
		})
		lagging := map[api.Key]bool{}
		for lag := range documents.Lags(s.fleet, t, among) {
			lagging[lag.Cluster] = true
			if asked || lag.Cause == documents.CatchingUp {
				p.addTriggerLine(t, lag.Cluster, lag.Message, lag.Cause == documents.Faulty)
			}
		}
		// An answer that is on its way may mend a record.
		for _, c := range among {
			if !asked || lagging[c.Key] {
				continue
			}
			for _, record := range catalog.RecordsOfMatches(&s.fleet.Desired.Catalog, t.Name, c.Key) {
				if failure := record.Status.FailureMessage; failure != "" {
					p.addTriggerLine(t, c.Key, api.KeyOf(record).String()+": "+failure, true)
				}
			}
		}
	}
}

func (p *progressPart) addTriggerLine(t *api.EventTrigger, cluster api.Key, message string, failed bool) {
	outstanding := note(cluster, api.KeyOf(t).String()+": "+message)
	if failed {
		outstanding.Unit.State = api.StateFailed
	}
	p.TriggerWaits = p.TriggerWaits || !failed
	p.LineCount++
	if len(p.Lines) < mostOutstanding {
		p.Lines = append(p.Lines, line{fold.UrgencyNote, outstanding})
	}
}
