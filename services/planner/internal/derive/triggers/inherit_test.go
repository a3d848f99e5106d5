package triggers_test

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
)

// sveltosLabels are those of what Sveltos has generated for the trigger space on the cluster h.
func sveltosLabels(more string) string {
	return strings.ReplaceAll("labels: {@eventtriggername: space, @clusterNamespace: default, @clustername: h, @clustertype: Sveltos, "+more+"}", "@", catalog.TriggerLabelPrefix)
}

func leftover(name, object string) string {
	return profile("name: "+name+", "+sveltosLabels("@resourcenamespace: shop, @resourcename: "+object), "tier: 9")
}

// bridge sends documents as a bridge does.
func (s *store) bridge(documents ...string) string {
	var news wire.Sync
	for _, document := range documents {
		encoded, err := yaml.YAMLToJSON([]byte(document))
		if err != nil {
			s.t.Fatal(err)
		}
		object, err := api.Decode(encoded)
		if err != nil {
			s.t.Fatal(err)
		}
		if api.KeyOf(object).Kind.Namespaced() && object.GetNamespace() == "" {
			object.SetNamespace("default")
		}
		news.Put = append(news.Put, wire.Mirrored{Key: api.KeyOf(object), Object: wire.Canonical(object)})
	}
	return s.step(func(d *change.Draft) { d.Sync(news) })
}

// adopt has the workers report that they have deployed the inherited profiles.
func (s *store) adopt() string {
	s.fleet.adopted = true
	return s.step(func(d *change.Draft) { d.Observe(&wire.Report{}) })
}

func (s *store) withdrawn() (names string) {
	for _, note := range s.Notes() {
		if note.Withdrawn {
			names += note.Key.Name + ";"
		}
	}
	return names
}

func takenOver(t *testing.T, trigger string, leftovers ...string) *store {
	s := &store{t: t}
	s.bridge(append(leftovers, eventSource(collected), eventTrigger(onHubs+trigger), kit("text"), hub("h", "role: hub"))...)
	return s
}

func TestSveltossProfilesKeepTheirNames(t *testing.T) {
	s := takenOver(t, perObject+withKit, leftover("sveltos-1", "web"), leftover("sveltos-2", "gone"))
	s.bridge(kit("edited"))
	same(t, fmt.Sprint(s.generated(), *s.profile("sveltos-1").Spec.Tier), "sveltos-1; sveltos-29")

	same(t, s.answer("h", service("web", 80), service("new", 1)), "space-new created; sveltos-1 configured")
	same(t, s.generated(), "space-new; sveltos-1; sveltos-2; space-new=edited; space-web=edited")
	// A user's change does not end the wait, so its consent cannot cover the removal.
	s.fleet.adopted = true
	s.bridge(hub("h", "role: hub, zone: a"))
	same(t, s.withdrawn(), "")
	same(t, s.adopt(), "sveltos-2 deleted")
	same(t, s.answer("h", service("new", 1)), "sveltos-1 deleted")
	same(t, s.withdrawn(), "sveltos-1;sveltos-2;")
	s.answer("h")
	same(t, s.withdrawn()+s.generated(), "sveltos-1;sveltos-2;")
}

func TestSveltossProfilesGoWithTheirTrigger(t *testing.T) {
	for _, key := range []api.Key{{Kind: api.KindEventTrigger, Name: "space"}, hubKey("h")} {
		s := takenOver(t, perObject+withKit, leftover("sveltos-1", "web"))
		s.step(func(d *change.Draft) { d.Sync(wire.Sync{Delete: []api.Key{key}}) })
		same(t, s.withdrawn()+s.generated(), "sveltos-1;")
	}
}

func TestSveltossNamesFromFormatsPassOverInPlace(t *testing.T) {
	generated := `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: projectsveltos, name: all, ` + sveltosLabels("@fromgenerator: ok") + `}, data: {k: old}}`
	s := takenOver(t, "profileNameFormat: 'of-{{ .Cluster.metadata.name }}', configMapGenerator: [{name: kit, nameFormat: all}]",
		profile("name: of-h, "+sveltosLabels(""), ""), generated)
	for range 2 {
		s.answer("h", service("web", 80))
		same(t, s.withdrawn()+s.generated(), "of-h; all=text")
		s.answer("h")
		same(t, s.withdrawn()+s.generated(), "of-h;all;")
	}
}

func TestAProfileThatComesLateOrTwiceIsWithdrawnOnceItIsAdopted(t *testing.T) {
	for trigger, late := range map[string]string{perObject: leftover("sveltos-1", "web"), "": profile("name: sveltos-1, "+sveltosLabels(""), "")} {
		s := takenOver(t, trigger+withKit)
		s.answer("h", service("web", 80))
		own := s.generated()
		s.bridge(late)
		same(t, s.Count(api.KindClusterProfile), 2)
		same(t, s.adopt(), "sveltos-1 deleted")
		same(t, s.generated(), own)
	}
}

func TestWhatATriggerDoesNotInherit(t *testing.T) {
	own := leftover("sveltos-1", "web")
	for name, document := range map[string]string{
		"another trigger's":    strings.Replace(own, "space", "other", 1),
		"another cluster's":    strings.Replace(own, "clustername: h", "clustername: i", 1),
		"that of a CloudEvent": profile("name: sveltos-1, "+sveltosLabels("@cesource: billing, @cesubject: acme"), ""),
		"a paused one":         strings.Replace(own, "labels:", "annotations: {"+api.AnnotationProfilePaused+": ''}, labels:", 1),
	} {
		t.Run(name, func(t *testing.T) {
			s := takenOver(t, perObject+withKit, document)
			s.answer("h")
			s.adopt()
			same(t, s.Count(api.KindEventRecord), 0)
			same(t, s.Count(api.KindClusterProfile), 1)
		})
	}
	s := takenOver(t, perObject+withKit)
	s.apply(own)
	same(t, s.Count(api.KindEventRecord), 0)
}
