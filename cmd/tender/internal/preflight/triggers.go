package preflight

import (
	"context"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/api"
)

// triggers is what has become of the triggers, and of the profiles that Sveltos has generated for them.
type triggers struct {
	all     []api.EventTrigger
	records []api.EventRecord
	// byProfile has the record of each generated profile, and stored all the ClusterProfiles.
	byProfile map[api.Key]*api.EventRecord
	stored    map[api.Key]bool
}

func (t *triggers) read(ctx context.Context, tender *client.Client) (err error) {
	if t.all, err = list[api.EventTrigger](ctx, tender, api.KindEventTrigger); err != nil {
		return err
	}
	if t.records, err = list[api.EventRecord](ctx, tender, api.KindEventRecord); err != nil {
		return err
	}
	profiles, err := list[api.Profile](ctx, tender, api.KindClusterProfile)
	t.byProfile, t.stored = map[api.Key]*api.EventRecord{}, map[api.Key]bool{}
	for i := range t.records {
		if generated := t.records[i].Status.Generated; len(generated) > 0 {
			t.byProfile[generated[0]] = &t.records[i]
		}
	}
	for i := range profiles {
		t.stored[api.KeyOf(&profiles[i])] = true
	}
	return err
}

// isFinal reports whether each source cluster has answered or has failed to, and the records follow the answers.
func (t *triggers) isFinal() bool {
	awaitsTemplate := func(record api.EventRecord) bool {
		return strings.Contains(record.Status.FailureMessage, catalog.WaitsForBridge)
	}
	return !slices.ContainsFunc(t.records, awaitsTemplate) && !slices.ContainsFunc(t.all, func(trigger api.EventTrigger) bool {
		return slices.ContainsFunc(trigger.Status.ClusterInfo, func(info api.SourceClusterInfo) bool { return info.Status == api.StateProvisioning })
	})
}

// addTriggers adds the source clusters whose matches are not known, and the matches that cannot be rendered.
func (c *collector) addTriggers(t triggers) {
	for i := range t.all {
		trigger := &t.all[i]
		for _, info := range trigger.Status.ClusterInfo {
			cluster := api.Key{Kind: api.Kind(info.Cluster.Kind), Namespace: info.Cluster.Namespace, Name: info.Cluster.Name}
			isListed := slices.ContainsFunc(c.Unreachable, func(f Finding) bool { return f.Cluster == cluster })
			// Without a hash there is no EventSource, and Sveltos does nothing either.
			if info.Status == api.StateFailed && len(info.Hash) > 0 && !isListed {
				c.Failures = append(c.Failures, Finding{Cluster: cluster, Subject: api.KeyOf(trigger).String(), Message: info.FailureMessage})
			}
		}
	}
	for _, record := range t.records {
		if record.Status.FailureMessage == "" {
			continue
		}
		subject := api.Key{Kind: api.KindEventTrigger, Name: record.Spec.Trigger}.String()
		if len(record.Spec.Resources) == 1 {
			subject += ", " + record.Spec.Resources[0].String()
		}
		c.Failures = append(c.Failures, Finding{Cluster: record.Spec.Cluster, Subject: subject, Message: record.Status.FailureMessage})
	}
}

const noteInTheOpen = "comes from a Secret, and Sveltos may have rendered that into its values or a ConfigMap, which Tender's viewers would read; " +
	"give its trigger a Secret as the template first"

// rendersInTheOpen reports whether a generated profile has inline values, or refers to a ConfigMap that Sveltos has rendered.
func rendersInTheOpen(spec *api.ProfileSpec) bool {
	var values []api.ValueFrom
	inline := false
	for _, chart := range spec.HelmCharts {
		values, inline = append(values, chart.ValuesFrom...), inline || chart.Values != ""
	}
	for _, ref := range spec.KustomizationRefs {
		values, inline = append(values, ref.ValuesFrom...), inline || len(ref.Values) > 0
	}
	for _, ref := range spec.PolicyRefs {
		values = append(values, api.ValueFrom{Kind: ref.Kind, Namespace: ref.Namespace})
	}
	return inline || slices.ContainsFunc(values, func(ref api.ValueFrom) bool {
		return ref.Kind == api.KindConfigMap && ref.Namespace == api.SveltosNamespace
	})
}

// addGenerated says what becomes of a profile that Sveltos has generated, unless its trigger simply goes on with it.
func (c *collector) addGenerated(profile api.Key, made adjustment, s *snapshot) {
	isRefused := slices.ContainsFunc(c.Refusals, func(f Finding) bool { return f.Subject == profile.String() })
	switch record := s.triggers.byProfile[profile]; {
	case isRefused:
	case record != nil:
		if made.inTheOpen && slices.ContainsFunc(record.Spec.Resources, func(match api.RecordedResource) bool { return match.Confidential }) {
			c.Notes = append(c.Notes, Finding{Subject: profile.String(), Message: noteInTheOpen})
		}
	case s.triggers.stored[profile]:
		c.Notes = append(c.Notes, Finding{Subject: profile.String(), Message: noteGenerated})
	case made.leaves || made.dryRun:
		c.Writes = append(c.Writes, Finding{Action: api.ActionDelete, Subject: profile.String(), Message: "its trigger no longer generates it; its add-ons stay"})
	default:
		c.Writes = append(c.Writes, Finding{
			Action: api.ActionDelete, Subject: profile.String(), Message: "its trigger no longer generates it; the add-ons that no other profile wants go with it",
		})
	}
}
