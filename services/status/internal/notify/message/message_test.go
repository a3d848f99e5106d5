package message

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func TestEveryTypeOfNoticeHasATitleAndATone(t *testing.T) {
	for _, notice := range contract.Notices() {
		if _, has := kinds[notice.Type]; !has {
			t.Errorf("%s has none, so no chat would get it by default", notice.Type)
		}
	}
}

func TestPlain(t *testing.T) {
	for text, want := range map[string]string{
		"nginx@sha256:ab of <cluster> by ann@ops.example": "nginx@sha256:ab of <cluster> by ann@ops.example",
		"a\r\nBcc: b\u2028c\x00\u202e":                    "a Bcc: b c",
		"@here <@U1> x@everyone <!channel> <#C1>":         "＠here <＠U1> x＠everyone < !channel> < #C1>",
		"[a](//b) https://c WWW.d ```":                    "[a] (//b) https[:]//c WWW[.]d '''",
		"<\u200b!here> https:/\u200b/a":                   "< !here> https[:]//a",
	} {
		if got := Plain(text); got != want {
			t.Errorf("Plain(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestNoArrangementGetsPastPlain(t *testing.T) {
	live := regexp.MustCompile("[\r\n`]|\\w://|\\]\\(|<[!#@]|=\\?|(^|[^a-zA-Z0-9])@|@everyone|\\bwww\\.")
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"a", " ", "\n", "\u200b", "`", ":", "/", "://", "]", "(", "<", "!", "#", "@", "=", "?", "everyone ", "www", "."}), 0, 8)
	rapid.Check(t, func(t *rapid.T) {
		if got := Plain(strings.Join(pieces.Draw(t, "pieces"), "")); live.MatchString(got) {
			t.Fatalf("%q is left", got)
		}
	})
}

func TestOf(t *testing.T) {
	web, db := api.Key{Kind: api.KindClusterProfile, Name: "web"}, api.Key{Kind: api.KindProfile, Namespace: "shop", Name: "db"}
	oslo := contract.Affected{ClusterCount: 1, Clusters: []api.Key{{Kind: api.KindCluster, Namespace: "fleet", Name: "oslo"}}}
	many := contract.Affected{ClusterCount: 300, Clusters: oslo.Clusters}
	head := contract.Notice{Summary: "it failed: no quota"}
	unit := func(profile api.Key) contract.ProfileUnit {
		return contract.ProfileUnit{Profile: profile, UnitID: api.UnitID{Name: "u"}}
	}
	for name, c := range map[string]struct {
		kind        contract.Type
		body        []byte
		title, link string
		details     []string
	}{
		"one profile": {
			contract.TypeUnitFailed, wire.Canonical(contract.UnitNotice{Notice: head, Affected: many, Units: []contract.ProfileUnit{unit(db)}, Message: "no quota"}),
			"Deployment failed", "#/Profile/shop/db", []string{"Clusters: fleet/oslo and 299 more"},
		},
		"two profiles on one cluster": {
			contract.TypeUnitFailed, wire.Canonical(contract.UnitNotice{Notice: head, Affected: oslo, Units: []contract.ProfileUnit{unit(web), unit(db)}, Message: "no quota for pods"}),
			"Deployment failed", "#/SveltosCluster/fleet/oslo", []string{"Units: u of web, u of shop/db", "Message: no quota for pods"},
		},
		"a commit": {
			contract.TypeCommitRefused,
			wire.Canonical(contract.FleetSyncNotice{Notice: head, FleetSync: api.Key{Kind: api.KindFleetSync, Namespace: "a", Name: "b"}, Problems: []api.FileProblem{{File: "f", Line: 2, Message: "m"}}}),
			"Commit refused", "#/FleetSync/a/b", []string{"Problem: f:2: m"},
		},
		"an add-on that has not recovered": {
			contract.TypeAddonUp, []byte(`{"profile":"ClusterProfile/web","gone":true}`), "No longer wanted", "#/ClusterProfile/web", nil,
		},
		"a check that has not failed": {contract.TypeHealthCheckFailed, []byte(`{"unknown":true}`), "Health not known", "", nil},
	} {
		m := Of(contract.NoticeEvent{Type: c.kind, Data: c.body}, "https://tender.example/")
		if m.Title != c.title || m.Link != "https://tender.example/"+c.link || !slices.Equal(m.Details, c.details) || m.Summary == "" {
			t.Errorf("%s: got %q, %q, %q, %s", name, m.Title, m.Summary, m.Details, m.Link)
		}
	}
}
