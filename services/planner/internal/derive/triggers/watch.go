package triggers

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
)

// Fleet is what the workers have reported.
type Fleet interface {
	change.Facts
	// HasAdopted reports whether each cluster of an inherited profile has that profile's add-ons on its record.
	HasAdopted(profile api.Key) bool
}

// news is what a draft brings for the triggers on resources.
type news struct {
	// edited has the triggers, EventSources and sets that have changed, and the triggers for which Sveltos's profiles have come.
	edited map[api.Key]bool
	// clusters has those that have changed, and answered those with a new answer for each EventSource.
	clusters map[api.Key]bool
	answered map[string][]api.Key
	// pauses says that a pause has begun or ended.
	pauses bool
	// forgotten has the records that the user deletes, by their trigger.
	forgotten map[string][]*api.EventRecord
	// unconfirmed has, for each trigger, the source clusters whose inherited profiles may have been adopted by now.
	unconfirmed map[string][]api.Key
}

func (g *derivation) readNews(touched []api.Key) (n news, hasAny bool) {
	n = news{
		edited: map[api.Key]bool{}, clusters: map[api.Key]bool{}, answered: map[string][]api.Key{},
		forgotten: map[string][]*api.EventRecord{}, unconfirmed: map[string][]api.Key{},
	}
	for _, fact := range g.draft.Learned() {
		if fact.Observer.Kind == api.KindEventSource {
			n.answered[fact.Observer.Name] = append(n.answered[fact.Observer.Name], fact.Cluster)
		}
	}
	for _, key := range touched {
		switch key.Kind {
		case api.KindEventTrigger, api.KindEventSource, api.KindClusterSet, api.KindRoleRequest:
			n.edited[key] = true
		case api.KindCluster, api.KindCAPICluster:
			n.clusters[key] = true
		case api.KindPause:
			n.pauses = true
		case api.KindClusterProfile:
			if cause, is := causeOfLeftover(g.current(key)); is {
				n.edited[cause.Trigger] = true
			}
		case api.KindEventRecord:
			if old := catalog.Lookup[*api.EventRecord](g.stored, key); old != nil {
				n.forgotten[old.Spec.Trigger] = append(n.forgotten[old.Spec.Trigger], old)
			}
		default:
		}
	}
	if g.draft.FromReports() {
		for _, key := range g.stored.Linked(unconfirmedLink()) {
			spec := &catalog.Lookup[*api.EventRecord](g.stored, key).Spec
			n.unconfirmed[spec.Trigger] = append(n.unconfirmed[spec.Trigger], spec.Cluster)
		}
	}
	return n, n.pauses || len(n.edited)+len(n.clusters)+len(n.answered)+len(n.forgotten)+len(n.unconfirmed) > 0
}

// followResources brings the records in line with the clusters' answers, wherever the draft may have set the two apart.
func (g *derivation) followResources(touched []api.Key) {
	n, hasAny := g.readNews(touched)
	if !hasAny {
		return
	}
	for _, key := range g.currentKeys(touched, api.KindEventTrigger) {
		t := currentAs[*api.EventTrigger](g, key)
		g.warnOfOthersSource(t, n)
		if !template.Has(t.Spec.EventSourceName) && g.queryOf(t.Spec.EventSourceName) == "" {
			continue
		}
		w := &watcher{derivation: g, trigger: t, isSource: catalog.SourceClusters(t, catalog.ChoiceFor(t, g.current)), touched: touched}
		w.follow(n)
	}
}

// currentKeys lists, in order, the objects of some kinds as the change would leave them.
func (g *derivation) currentKeys(touched []api.Key, kinds ...api.Kind) (keys []api.Key) {
	for key := range g.stored.All(kinds...) {
		keys = append(keys, key)
	}
	for _, key := range touched {
		if slices.Contains(kinds, key.Kind) && g.stored.Get(key) == nil {
			keys = append(keys, key)
		}
	}
	return sortedOnce(slices.DeleteFunc(keys, func(key api.Key) bool { return g.current(key) == nil }))
}

func sortedOnce(keys []api.Key) []api.Key {
	slices.SortFunc(keys, api.Key.Compare)
	return slices.Compact(keys)
}

// queryOf is empty unless the EventSource exists and selects resources.
func (g *derivation) queryOf(source string) api.Digest {
	query, known := g.queries[source]
	if entry := g.current(sourceKey(source)); !known && entry != nil {
		query = catalog.QueryDigest(entry.Object)
		g.queries[source] = query
	}
	return query
}

// sourceOn returns the EventSource whose resources a trigger follows on a source cluster, or nil.
func (g *derivation) sourceOn(t *api.EventTrigger, cluster *api.Cluster) *api.EventSource {
	name, err := catalog.EventSourceName(t, cluster)
	if err != nil || g.queryOf(name) == "" {
		return nil
	}
	// The cluster reads as the EventSource's owner, so only that one's triggers get what it finds.
	source := currentAs[*api.EventSource](g, sourceKey(name))
	if api.TenantOf(source) != api.TenantOf(t) || !g.shareOf(t).Reaches(cluster) {
		return nil
	}
	return source
}

// answer is nil unless it is known what matches on a cluster now. A paused cluster is not listened to.
func (g *derivation) answer(source *api.EventSource, cluster *api.Cluster) *wire.Finding {
	fact := g.fleet.Known(api.KeyOf(cluster), api.KeyOf(source), g.queryOf(source.Name))
	if fact == nil || catalog.IsPaused(cluster, g.current) {
		return nil
	}
	return fact.Finding
}

// watcher follows the resources of one trigger through one draft.
type watcher struct {
	*derivation
	trigger  *api.EventTrigger
	isSource func(*api.Cluster) bool
	touched  []api.Key
	room     room
}

func (w *watcher) follow(n news) {
	t := w.trigger
	edited := w.isEdited(n)
	if w.isSource(nil) {
		if edited {
			w.warn(catalog.NoClusterToWatch(t))
		}
		return
	}
	clusters := slices.Collect(maps.Keys(n.clusters))
	if edited || n.pauses {
		clusters = w.currentKeys(w.touched, api.KindCluster, api.KindCAPICluster)
	}
	if review := w.draft.Review; review != nil {
		if len(clusters) > 0 {
			review.Skip(api.KeyOf(t), "its matching objects are not rendered, since a reviewer may not read them")
		}
		return
	}
	if w.draft.Preview {
		w.warnOfUnknown(clusters)
	}
	if w.current(api.KeyOf(t)).Origin != nil {
		w.inherit(clusters)
	}
	for _, record := range n.forgotten[t.Name] {
		w.refuseToForget(record)
	}
	for source, answered := range n.answered {
		if w.mayName(source) {
			clusters = append(clusters, answered...)
		}
	}
	clusters = sortedOnce(append(clusters, n.unconfirmed[t.Name]...))
	for _, cluster := range clusters {
		w.followCluster(cluster)
	}
	if len(clusters)+len(n.forgotten[t.Name]) > 0 {
		w.revisitWaiting(clusters)
	}
}

func (w *watcher) warn(message string) {
	w.draft.Verdict.Warnings = append(w.draft.Verdict.Warnings, contract.Problem{Object: api.KeyOf(w.trigger), Message: message})
}

// LeftOutOfPlan ends the warning of a preview that cannot know a trigger's matches.
const LeftOutOfPlan = "so the plan lacks the add-ons that will come and go with that"

// warnOfUnknown keeps a plan from passing for complete. The clusters answer a new query only once it is stored.
func (w *watcher) warnOfUnknown(clusters []api.Key) {
	unknown := 0
	for _, key := range clusters {
		cluster := currentAs[*api.Cluster](w.derivation, key)
		if cluster == nil || !w.isSource(cluster) {
			continue
		}
		if source := w.sourceOn(w.trigger, cluster); source != nil && w.answer(source, cluster) == nil {
			unknown++
		}
	}
	if unknown > 0 {
		w.warn(fmt.Sprintf("what will match on %d of its source clusters is not known yet, %s", unknown, LeftOutOfPlan))
	}
}

func (w *watcher) mayName(source string) bool {
	return w.trigger.Spec.EventSourceName == source || template.Has(w.trigger.Spec.EventSourceName)
}

// isEdited reports whether the draft may change the trigger's source clusters, or what it asks of them.
func (w *watcher) isEdited(n news) bool {
	for key := range n.edited {
		if key.Kind == api.KindRoleRequest && !api.TenantOf(w.trigger).IsZero() {
			return true
		}
		if key == api.KeyOf(w.trigger) || key.Kind == api.KindEventSource && w.mayName(key.Name) || slices.Contains(api.SetsOf(w.trigger), key) {
			return true
		}
	}
	return false
}

// found is what a source cluster has answered to a query.
type found struct {
	cluster api.Key
	query   api.Digest
	matches []api.RecordedResource
}

// foundOn returns nil if the cluster is no source, or if its matches are not known.
func (w *watcher) foundOn(key api.Key) *found {
	cluster := currentAs[*api.Cluster](w.derivation, key)
	if cluster == nil || !w.isSource(cluster) {
		return nil
	}
	source := w.sourceOn(w.trigger, cluster)
	if source == nil {
		return nil
	}
	finding := w.answer(source, cluster)
	if finding == nil {
		return nil
	}
	return &found{cluster: key, query: w.queryOf(source.Name), matches: catalog.Matches(source, finding)}
}

// refuseToForget keeps a record that would only come back, after its add-ons had been removed.
func (w *watcher) refuseToForget(record *api.EventRecord) {
	if record.Spec.Unconfirmed || len(record.Spec.Resources) == 0 || w.current(api.KeyOf(record)) != nil {
		return
	}
	if w.foundOn(record.Spec.Cluster) != nil {
		w.draft.RefuseWhole("%s would come back, since %s still matches on %s; change that object, the EventSource or the trigger",
			api.KeyOf(record), record.Spec.Resources[0], record.Spec.Cluster)
	}
}

// waitingLink is a key that no object has. A record links to it while it waits for news from another of the trigger's clusters.
func waitingLink(t *api.EventTrigger) api.Key {
	return api.Key{Kind: api.KindEventRecord, Namespace: "waiting", Name: t.Name}
}

// revisitWaiting is for the records that wait for room, or for the answer of the cluster that has replaced theirs.
func (w *watcher) revisitWaiting(followed []api.Key) {
	for _, key := range w.stored.Linked(waitingLink(w.trigger)) {
		record := currentAs[*api.EventRecord](w.derivation, key)
		if record == nil {
			continue
		}
		cluster := currentAs[*api.Cluster](w.derivation, record.Spec.Cluster)
		switch {
		case cluster == nil:
		case !w.isSource(cluster):
			if !w.awaitsSuccessor(w.trigger) {
				w.due[key] = true
			}
		case !slices.Contains(followed, record.Spec.Cluster):
			w.followCluster(record.Spec.Cluster)
		}
	}
}

func sourceKey(name string) api.Key { return api.Key{Kind: api.KindEventSource, Name: name} }
