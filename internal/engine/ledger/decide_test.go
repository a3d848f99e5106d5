package ledger_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

var (
	webUnit = ledger.Key{Profile: api.Key{Kind: api.KindClusterProfile, Name: "web"}, Unit: api.UnitID{Feature: api.FeatureResources, Name: "unit"}}
	fates   = map[ledger.Action]string{ledger.Forget: "forget", ledger.Leave: "leave", ledger.Hold: "hold", ledger.Later: "later", ledger.Inspect: "look", ledger.Delete: "delete"}
)

// candidate is a live object of the unit's, which turned stale with change 5 when the unit had ten objects.
func candidate(name string, edits ...func(*ledger.Candidate)) ledger.Candidate {
	c := ledger.Candidate{OwnedObject: things[name], Live: ledger.LiveState{Exists: true, Ours: true}}
	switch name {
	case "claim":
		c.ObjectID, c.Live.Volume = api.ObjectID{Kind: "PersistentVolumeClaim", Namespace: "space", Name: name}, true
	case "operator":
		c.ObjectID = api.ObjectID{Group: "apps", Kind: "Deployment", Namespace: "space", Name: name}
	case "job":
		c.ObjectID = api.ObjectID{Group: "batch", Kind: "Job", Namespace: "space", Name: name}
	}
	c.Stale, c.StaleSince, c.UnitSize = true, 5, 10
	for _, edit := range edits {
		edit(&c)
	}
	return c
}

func kept(c *ledger.Candidate)    { c.Live.Keep = "keep" }
func edited(c *ledger.Candidate)  { c.Edited = true }
func ofThree(c *ledger.Candidate) { c.UnitSize = 3 }
func finalizing(c *ledger.Candidate) {
	c.Live.Terminating, c.Live.Finalizers = true, []string{"example.com/slow"}
}

func holding(ids ...api.ObjectID) func(*ledger.Candidate) {
	return func(c *ledger.Candidate) { c.Contents = &ledger.Contents{Staying: ids} }
}

func TestDecide(t *testing.T) {
	type all = []ledger.Candidate
	with := func(consent wire.Consent) ledger.Permissions { return ledger.Permissions{Consent: &consent} }
	twoOfThree := all{candidate("map", ofThree), candidate("other", ofThree)}
	asked := ledger.Decide(ledger.Removal{Permissions: ledger.Permissions{Unit: webUnit}, Purpose: ledger.Prune, Candidates: twoOfThree}).Requests[0].ID
	twin := api.Key{Kind: api.KindCluster, Namespace: "default", Name: "twin"}
	for name, c := range map[string]struct {
		ledger.Removal
		want string
	}{
		"an ordinary object goes":          {ledger.Removal{Candidates: all{candidate("map")}}, "delete"},
		"somebody else's is forgotten":     {ledger.Removal{Candidates: all{candidate("map", func(c *ledger.Candidate) { c.Live.Ours = false })}}, "forget"},
		"a marked one is left":             {ledger.Removal{Candidates: all{candidate("map", kept)}}, "leave"},
		"so is one that a twin wants":      {ledger.Removal{Candidates: all{candidate("map")}, Twins: map[api.ObjectID]api.Key{things["map"].ObjectID: twin}}, "leave"},
		"and the namespace of that":        {ledger.Removal{Candidates: all{candidate("space", holding())}, Twins: map[api.ObjectID]api.Key{things["map"].ObjectID: twin}}, "leave"},
		"and the objects of its release":   {ledger.Removal{Candidates: all{candidate("release"), candidate("map")}, Twins: map[api.ObjectID]api.Key{things["release"].ObjectID: twin}}, "leave forget"},
		"resources go first, CRDs last":    {ledger.Removal{Candidates: all{candidate("crd"), candidate("map"), candidate("widget")}}, "later later delete"},
		"a namespace is looked into":       {ledger.Removal{Candidates: all{candidate("space")}}, "look"},
		"an empty one goes":                {ledger.Removal{Candidates: all{candidate("space", holding())}}, "delete"},
		"one with a team's object is left": {ledger.Removal{Candidates: all{candidate("space", holding(things["map"].ObjectID))}}, "leave"},
		"and one that cannot be listed":    {ledger.Removal{Candidates: all{candidate("crd", func(c *ledger.Candidate) { c.Contents = &ledger.Contents{Unknown: "forbidden"} })}}, "leave"},

		"a volume is held, and the rest goes": {ledger.Removal{Candidates: all{candidate("claim"), candidate("map")}}, "hold delete Volume"},
		"its namespace waits for it":          {ledger.Removal{Candidates: all{candidate("claim"), candidate("space")}, Recorded: []api.ObjectID{candidate("claim").ObjectID}}, "hold later Volume"},
		"--yes does not cover a volume":       {ledger.Removal{Permissions: with(wire.Consent{Change: 5}), Candidates: all{candidate("claim")}}, "hold Volume"},
		"delete --yes does":                   {ledger.Removal{Permissions: with(wire.Consent{Change: 5, Volumes: true}), Candidates: all{candidate("claim")}}, "delete"},
		"but not one that was held before":    {ledger.Removal{Permissions: with(wire.Consent{Change: 6, Volumes: true}), Candidates: all{candidate("claim")}}, "hold Volume"},
		"the annotation covers any":           {ledger.Removal{Permissions: ledger.Permissions{DeleteVolumes: true}, Candidates: all{candidate("claim")}}, "delete"},

		"most of a unit needs a permit":                   {ledger.Removal{Candidates: twoOfThree}, "hold hold Major"},
		"which is for just those objects":                 {ledger.Removal{Permissions: with(wire.Consent{Requests: []api.Digest{asked}}), Candidates: twoOfThree}, "delete delete"},
		"and not for more":                                {ledger.Removal{Permissions: with(wire.Consent{Requests: []api.Digest{asked}}), Candidates: append(all{candidate("operator", ofThree)}, twoOfThree...)}, "hold hold hold Major"},
		"what is left does not count":                     {ledger.Removal{Candidates: all{candidate("map", ofThree), candidate("other", ofThree, kept)}}, "delete leave"},
		"a unit's only object may be renamed":             {ledger.Removal{Candidates: all{candidate("map", func(c *ledger.Candidate) { c.UnitSize = 1 })}}, "delete"},
		"but not dropped":                                 {ledger.Removal{Emptied: true, Candidates: all{candidate("map", func(c *ledger.Candidate) { c.UnitSize = 1 })}}, "hold Major"},
		"a later --yes is for its own losses":             {ledger.Removal{Permissions: with(wire.Consent{Change: 6}), Candidates: twoOfThree}, "hold hold Major"},
		"the release waits with its objects":              {ledger.Removal{Candidates: append(all{candidate("release")}, twoOfThree...)}, "hold hold hold Major"},
		"an operator waits for a finalizer":               {ledger.Removal{Candidates: all{candidate("widget", finalizing), candidate("operator"), candidate("other")}}, "hold later delete Finalizer"},
		"also for another unit's":                         {ledger.Removal{Candidates: all{candidate("operator")}, Neighbours: all{candidate("widget", finalizing)}}, "later Finalizer"},
		"until somebody consents":                         {ledger.Removal{Permissions: with(wire.Consent{Objects: []api.ObjectID{things["widget"].ObjectID}}), Candidates: all{candidate("widget", finalizing), candidate("operator")}}, "forget delete"},
		"its CRDs wait too":                               {ledger.Removal{Candidates: all{candidate("widget", finalizing), candidate("crd", holding())}}, "hold later Finalizer"},
		"a release that is wanted again keeps its volume": {ledger.Removal{Permissions: ledger.Permissions{Reinstall: true, DeleteVolumes: true}, Candidates: all{candidate("claim"), candidate("map")}}, "later delete"},
		"force acts on the user's edit":                   {ledger.Removal{Purpose: ledger.Replace, Candidates: all{candidate("map", edited)}}, "delete"},
		"and on no other":                                 {ledger.Removal{Purpose: ledger.Replace, Candidates: all{candidate("map")}}, "leave"},
		"never in a repair":                               {ledger.Removal{Permissions: ledger.Permissions{Repair: true}, Purpose: ledger.Replace, Candidates: all{candidate("map", edited)}}, "leave"},
		"and on a volume only with consent":               {ledger.Removal{Purpose: ledger.Replace, Candidates: all{candidate("claim", edited)}}, "hold Volume"},
		"a hook's namespace stays":                        {ledger.Removal{Purpose: ledger.Hook, Candidates: all{candidate("space")}}, "leave"},
		"a hook's Job runs again despite keep":            {ledger.Removal{Purpose: ledger.Hook, Candidates: all{candidate("job", kept)}}, "delete"},
	} {
		t.Run(name, func(t *testing.T) {
			c.Unit, c.Purpose = webUnit, max(c.Purpose, ledger.Prune)
			decision := ledger.Decide(c.Removal)
			var words []string
			for _, step := range decision.Steps {
				words = append(words, fates[step.Action])
			}
			for _, request := range decision.Requests {
				words = append(words, string(request.Reason))
			}
			if got := strings.Join(words, " "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestWithoutConsentNothingPreciousIsDeleted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		flag := func(name string) bool { return rapid.IntRange(0, 3).Draw(t, name) == 0 }
		removal := ledger.Removal{Permissions: ledger.Permissions{Unit: webUnit}, Purpose: ledger.Purpose(rapid.IntRange(1, 3).Draw(t, "purpose")), Twins: map[api.ObjectID]api.Key{}}
		size := rapid.IntRange(7, 14).Draw(t, "size")
		for _, name := range rapid.SliceOfDistinct(rapid.SampledFrom([]string{"map", "other", "space", "crd", "widget", "claim", "operator"}), rapid.ID).Draw(t, "names") {
			c := candidate(name, edited)
			c.UnitSize, c.Live.Ours = size, !flag("foreign")
			if flag("kept") {
				kept(&c)
			}
			if flag("twin") {
				removal.Twins[c.ObjectID] = api.Key{Name: "twin"}
			}
			if ledger.IsContainer(c.OwnedObject) && flag("looked") {
				holding(slices.Repeat([]api.ObjectID{{Name: "theirs"}}, rapid.IntRange(0, 1).Draw(t, "contents"))...)(&c)
			}
			if name == "widget" && flag("finalizing") {
				finalizing(&c)
			}
			removal.Candidates = append(removal.Candidates, c)
		}
		decision, going := ledger.Decide(removal), 0
		awaited := slices.ContainsFunc(removal.Candidates, func(c ledger.Candidate) bool { return c.Live.Terminating && c.Live.Ours })
		for _, v := range decision.Steps {
			if v.Action == ledger.Hold && len(decision.Requests) == 0 {
				t.Errorf("%s is held, and nothing is asked", v.Name)
			}
			if v.Live.Terminating {
				continue
			}
			if v.Action == ledger.Delete || v.Action == ledger.Later || v.Action == ledger.Inspect {
				going++
			}
			_, wanted := removal.Twins[v.ObjectID]
			holds := ledger.IsContainer(v.OwnedObject) && (v.Contents == nil || len(v.Contents.Staying) > 0)
			needed := v.Name == "operator" && awaited && removal.Purpose == ledger.Prune
			if v.Action == ledger.Delete && (!v.Live.Ours || v.Live.Keep != "" || v.Live.Volume || wanted || holds || needed) {
				t.Errorf("%+v is deleted", v.Candidate)
			}
		}
		if removal.Purpose == ledger.Prune && 2*going > size {
			t.Errorf("%d of %d objects go with no permit", going, size)
		}
	})
}

func TestStaying(t *testing.T) {
	member := func(name string, owners ...types.UID) ledger.Member {
		return ledger.Member{ID: api.ObjectID{Name: name}, UID: types.UID(name), Owners: owners}
	}
	edit := func(m ledger.Member, change func(*ledger.Member)) ledger.Member { change(&m); return m }
	outside := func(m *ledger.Member) { m.Outside = true }
	leaving := map[api.ObjectID]bool{{Name: "leaves"}: true, things["release"].ObjectID: true}
	for name, c := range map[string]struct {
		members []ledger.Member
		want    string
	}{
		"a team's object":                  {[]ledger.Member{member("leaves"), member("theirs")}, "[theirs]"},
		"what a leaving object owns":       {[]ledger.Member{member("pod", "set"), member("set", "leaves"), member("leaves")}, "[]"},
		"what an absent one owns":          {[]ledger.Member{member("pod", "gone")}, "[]"},
		"a second owner that stays":        {[]ledger.Member{member("a", "leaves", "theirs"), member("leaves"), member("theirs")}, "[theirs a]"},
		"an owner elsewhere":               {[]ledger.Member{member("a", "theirs"), edit(member("theirs"), outside)}, "[a]"},
		"objects that own each other":      {[]ledger.Member{member("a", "b"), member("b", "a")}, "[a b]"},
		"a leaving object that is marked":  {[]ledger.Member{edit(member("leaves"), func(m *ledger.Member) { m.Kept = true })}, "[leaves]"},
		"the record of a leaving release":  {[]ledger.Member{edit(member("record"), func(m *ledger.Member) { m.Release = things["release"].ObjectID })}, "[]"},
		"what Kubernetes puts in each one": {[]ledger.Member{edit(member("default"), func(m *ledger.Member) { m.Standard = true })}, "[]"},
	} {
		names := []string{}
		for _, id := range ledger.Staying(c.members, leaving) {
			names = append(names, id.Name)
		}
		if got := fmt.Sprint(names); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
