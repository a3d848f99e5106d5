package ledger_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

var things = map[string]wire.OwnedObject{
	"map":     {ObjectID: api.ObjectID{Kind: "ConfigMap", Namespace: "space", Name: "map"}},
	"other":   {ObjectID: api.ObjectID{Kind: "ConfigMap", Namespace: "elsewhere", Name: "other"}},
	"space":   {ObjectID: api.ObjectID{Kind: "Namespace", Name: "space"}},
	"crd":     {ObjectID: api.ObjectID{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: "crd"}, Defines: "Widget.x.invalid"},
	"widget":  {ObjectID: api.ObjectID{Group: "x.invalid", Kind: "Widget", Name: "widget"}},
	"release": {ObjectID: api.ReleaseID("web", "release")},
}

func objects(names string) (all []wire.OwnedObject) {
	for name := range strings.FieldsSeq(names) {
		all = append(all, things[name])
	}
	return all
}

type option func(*ledger.Party)

func party(name, holds, wants string, options ...option) *ledger.Party {
	p := &ledger.Party{
		Key:    ledger.Key{Profile: api.Key{Kind: api.KindClusterProfile, Name: name}, Unit: api.UnitID{Feature: api.FeatureResources, Name: "unit"}},
		Change: 5, Tier: 100, ReferenceTier: 100, Objects: objects(holds), Wants: ledger.WantsOf(objects(wants)),
	}
	if strings.Contains(holds+wants, "release") {
		p.Unit.Feature, p.Release = api.FeatureHelm, things["release"].ObjectID
	}
	for _, apply := range options {
		apply(p)
	}
	return p
}

var (
	leaving    option = func(p *ledger.Party) { p.Leaving = true }
	upcoming   option = func(p *ledger.Party) { p.Upcoming = true }
	unrendered option = func(p *ledger.Party) { p.Wants = nil }
	broken     option = func(p *ledger.Party) { p.Wants.Unknown = ledger.Broken }
	earlier    option = func(p *ledger.Party) { p.Change = 1 }
	weaker     option = func(p *ledger.Party) { p.Tier = 200 }
	otherChart option = func(p *ledger.Party) { p.Unit.Feature, p.Release = api.FeatureHelm, api.ReleaseID("web", "another") }
	unnamed    option = func(p *ledger.Party) { p.Unit.Feature, p.Release = api.FeatureHelm, api.ObjectID{} }
)

func describe(render []*ledger.Party, transfers []ledger.Transfer) (words []string) {
	for _, p := range render {
		words = append(words, "render "+p.Profile.Name)
	}
	for _, t := range transfers {
		word := fmt.Sprintf("%s to %s", t.Object.Name, t.To.Profile.Name)
		if t.Contested {
			word += " by force"
		}
		words = append(words, word)
	}
	return words
}

func TestClaim(t *testing.T) {
	for name, c := range map[string]struct {
		wants string
		owner *ledger.Party
		want  string
	}{
		"at equal tiers the owner stays":     {"map other", party("owner", "map", "map"), "conflict map"},
		"a lower tier takes over":            {"map", party("owner", "map other", "map other", weaker), "map to me by force"},
		"what is no longer wanted is free":   {"map", party("owner", "map", ""), "map to me"},
		"so is what a leaving unit has":      {"map", party("owner", "map", "map", leaving), "map to me"},
		"a broken owner keeps what it had":   {"map", party("owner", "map", "map", broken), "conflict map"},
		"an owner's new wishes are asked":    {"map", party("owner", "map", "", unrendered), "render owner"},
		"a release passes on whole":          {"release", party("owner", "release map", "release map", weaker, unrendered), "release to me by force, map to me by force"},
		"a chart's object is in no conflict": {"map", party("owner", "release map", "release map"), ""},
		"one profile goes by reference tiers": {
			"map", party("me", "map", "map", func(p *ledger.Party) { p.Unit.Name, p.ReferenceTier = "second", 101 }), "map to me by force",
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := ledger.Claim(party("me", "", c.wants), []*ledger.Party{c.owner}, objects(c.wants), nil)
			words := describe(result.Render, result.Transfers)
			for id := range result.Conflicts {
				words = append(words, "conflict "+id.Name)
			}
			if got := strings.Join(words, ", "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestWhatIsOnNoRecordStaysWithTheProfileThatItIsMarkedFor(t *testing.T) {
	passive := func(p *ledger.Party) { p.Passive = true }
	for name, c := range map[string]struct {
		me, marked *ledger.Party
		conflict   bool
	}{
		"it wants it":             {party("me", "", "map"), party("marked", "", "map"), true},
		"it may want it":          {party("me", "", "map"), party("marked", "", "", broken), true},
		"it was refused":          {party("me", "", "map"), party("marked", "", "", passive), true},
		"it wants it no more":     {party("me", "", "map"), party("marked", "", "other"), false},
		"it has the higher tier":  {party("me", "", "map"), party("marked", "", "map", weaker), false},
		"the record says another": {party("me", "map", "map"), party("marked", "", "map"), false},
	} {
		result := ledger.Claim(c.me, []*ledger.Party{c.marked}, objects("map"), map[api.ObjectID]api.Key{things["map"].ObjectID: c.marked.Profile})
		if conflict := len(result.Conflicts) > 0; conflict != c.conflict {
			t.Errorf("%s: the result is %+v", name, result)
		}
	}
}

func TestDispose(t *testing.T) {
	for name, c := range map[string]struct {
		unwanted string
		others   []*ledger.Party
		want     string
	}{
		"nobody wants it":                        {"map", []*ledger.Party{party("b", "other", "other")}, "delete map"},
		"the lowest tier inherits":               {"map", []*ledger.Party{party("b", "", "map", weaker), party("c", "", "map")}, "map to c"},
		"every live unit is rendered first":      {"map", []*ledger.Party{party("b", "", "", unrendered), party("c", "", "", leaving, unrendered)}, "render b"},
		"a broken unit may be the heir":          {"map", []*ledger.Party{party("b", "", "", broken, earlier)}, "held"},
		"a chart broken by the same change too":  {"map", []*ledger.Party{party("b", "", "", otherChart, broken)}, "held"},
		"but not a chart that was broken before": {"map", []*ledger.Party{party("b", "", "", otherChart, broken, earlier)}, "delete map"},
		"an heir behind maxUpdate":               {"map", []*ledger.Party{party("b", "", "map", upcoming)}, "held"},
		"a release's heir gets all of it":        {"release map", []*ledger.Party{party("b", "", "release", unrendered)}, "release to b, map to b"},
		"an object outlives its release":         {"release map other", []*ledger.Party{party("b", "", "map")}, "map to b, delete release, delete other"},
		"a release without a name may be it":     {"release", []*ledger.Party{party("b", "", "", unnamed, broken, earlier)}, "held"},
		"a namespace with wanted objects":        {"space", []*ledger.Party{party("b", "map", "map")}, "abandon space"},
		"a CRD with wanted objects":              {"crd", []*ledger.Party{party("b", "", "widget")}, "abandon crd"},
		"a namespace goes after what is in it":   {"space crd", []*ledger.Party{party("b", "map", "", leaving)}, "space to b, delete crd"},
	} {
		t.Run(name, func(t *testing.T) {
			d := ledger.Dispose(party("me", c.unwanted, "", leaving), c.others, objects(c.unwanted))
			words := describe(d.Render, d.Transfers)
			for _, h := range d.Unwanted {
				words = append(words, "delete "+h.Name)
			}
			for _, h := range d.Abandon {
				words = append(words, "abandon "+h.Name)
			}
			if d.Postponed != "" {
				words = append(words, "held")
			}
			if got := strings.Join(words, ", "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestALaterEditOfTheGiverDoesNotEndAHold(t *testing.T) {
	unwanted := objects("map")
	unwanted[0].StaleSince = 1
	if d := ledger.Dispose(party("me", "map", ""), []*ledger.Party{party("b", "", "", otherChart, broken, earlier)}, unwanted); d.Postponed == "" {
		t.Errorf("the disposal is %+v", d)
	}
}

func TestNothingWantedIsDeletedAndNothingIsForgotten(t *testing.T) {
	some := rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOfDistinct(rapid.SampledFrom([]string{"map", "other", "space", "crd", "widget", "release"}), rapid.ID).Draw(t, "things"), " ")
	})
	container := map[string]string{"map": "space", "widget": "crd"}
	rapid.Check(t, func(t *rapid.T) {
		var others []*ledger.Party
		for i := range rapid.IntRange(0, 3).Draw(t, "parties") {
			options := rapid.SliceOfN(rapid.SampledFrom([]option{leaving, upcoming, broken, weaker, earlier}), 0, 2).Draw(t, "options")
			others = append(others, party(fmt.Sprint(i), some.Draw(t, "holds"), some.Draw(t, "wants"), options...))
		}
		unwanted := some.Draw(t, "unwanted")
		d := ledger.Dispose(party("me", unwanted, "", leaving), others, objects(unwanted))
		for _, other := range others {
			for id := range other.Wants.Objects {
				if !other.Leaving && slices.ContainsFunc(d.Unwanted, func(h wire.OwnedObject) bool { return h.ObjectID == id || h.Name == container[id.Name] }) {
					t.Fatalf("%s wants %s, and %v is deleted", other.Key, id, d.Unwanted)
				}
			}
		}
		if settled := len(d.Unwanted) + len(d.Transfers) + len(d.Abandon); (settled < len(objects(unwanted))) != (d.Postponed != "") {
			t.Fatalf("of %q, %d are settled, and Held is %q", unwanted, settled, d.Postponed)
		}
	})
}

func TestATryAtCreatingGivesNoRightToAnotherProfilesObject(t *testing.T) {
	unread := func(p *ledger.Party) { p.Objects[0].Unread = true }
	fromMe := func(p *ledger.Party) { p.Objects[0].Former = ledger.OwnerOf(party("me", "", "").Profile, p.Unit) }
	for name, c := range map[string]struct {
		trier     *ledger.Party
		markedFor string
		want      string
	}{
		"the marked profile takes it back":     {party("trier", "map", "map", unread), "me", "map to me by force"},
		"a third profile's stays with that":    {party("trier", "map", "map", unread), "third", "conflict with third"},
		"the try may have made it":             {party("trier", "map", "map", unread), "trier", "conflict with trier"},
		"or may be about to":                   {party("trier", "map", "map", unread), "", "conflict with trier"},
		"so may the try of its former holder":  {party("trier", "map", "map", unread, fromMe), "me", "conflict with trier"},
		"a claim after a read outweighs marks": {party("trier", "map", "map"), "me", "conflict with trier"},
	} {
		t.Run(name, func(t *testing.T) {
			marked := map[api.ObjectID]api.Key{}
			if c.markedFor != "" {
				marked[things["map"].ObjectID] = party(c.markedFor, "", "").Profile
			}
			result := ledger.Claim(party("me", "", "map"), []*ledger.Party{c.trier, party("third", "", "map")}, objects("map"), marked)
			words := describe(result.Render, result.Transfers)
			for _, owner := range result.Conflicts {
				words = append(words, "conflict with "+owner.Profile.Name)
			}
			if got := strings.Join(words, ", "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
