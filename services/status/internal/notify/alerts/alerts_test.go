package alerts_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/notify/alerts"
	"github.com/tenderfleet/tender/services/status/internal/notify/message"
)

var (
	now     = time.Unix(1e9, 0)
	objects = []api.Key{{Kind: api.KindClusterPromotion, Name: "a"}, {Kind: api.KindClusterPromotion, Name: "b"}}
)

// notice reads a text such as "promotion.failed:a", which is also its ID.
func notice(text string) message.Message {
	short, object, about := strings.Cut(text, ":")
	m := message.Of(contract.NoticeEvent{ID: text, Type: contract.Type("dev.tender." + short + ".v1"), Time: now}, "http://d")
	if about {
		m.Subject.Object = api.Key{Kind: api.KindClusterPromotion, Name: object}
	}
	return m
}

func firing(all []wire.Alert) (ids string) {
	for _, alert := range alerts.Firing(all) {
		ids += " " + alert.Labels["notice"]
	}
	return strings.TrimSpace(ids)
}

func TestWhatFires(t *testing.T) {
	for name, c := range map[string]struct{ notices, ongoing, want string }{
		"a recovery of some clusters ends nothing":   {"unit.failed unit.recovered", "unit.failed", "unit.failed"},
		"the last cluster needs no notice to end it": {"unit.failed cluster.down", "cluster.down", "cluster.down"},
		"a notice that is taken twice":               {"cluster.down cluster.down", "cluster.down", "cluster.down"},
		"a notice with no recovery is not kept up":   {"change.refused drift.repaired", "", ""},
		"a rollback does not mend a promotion":       {"promotion.failed:a promotion.rolledback:a", "", "promotion.failed:a"},
		"only its own next run does":                 {"promotion.failed:a promotion.failed:b promotion.started:a", "", "promotion.failed:b"},
		"an approval":                                {"promotion.awaiting:a promotion.stage.passed:a", "", ""},
		"a fetch does not mend a commit":             {"fleetsync.refused:a fleetsync.down:a fleetsync.up:a", "", "fleetsync.refused:a"},
		"a deleted object":                           {"fleetsync.down:deleted", "", ""},
	} {
		var all []wire.Alert
		for text := range strings.FieldsSeq(c.notices) {
			m := notice(text)
			all = alerts.Take(all, m, m.Tone != message.Routine || m.Notice.Type == contract.TypeDriftRepaired, now)
		}
		all = alerts.Review(all, alerts.Ongoing{Clusters: map[string]int{c.ongoing: 1}, Objects: objects}, now)
		if got := firing(all); got != c.want {
			t.Errorf("%s: %q fire, want %q", name, got, c.want)
		}
	}
}

func TestAlertsBeyondTheLimitShareOneAndAllFitInAMessage(t *testing.T) {
	var all []wire.Alert
	ongoing := alerts.Ongoing{Clusters: map[string]int{}}
	for i := range 2000 {
		m := notice("cluster.down")
		m.Notice.ID, m.Summary, m.Details = fmt.Sprintf("%028d", i), strings.Repeat("s", 300), []string{strings.Repeat("d", 9000)}
		all, ongoing.Clusters[m.Notice.ID] = alerts.Take(all, m, true, now), 1
	}
	all = alerts.Review(all, ongoing, now)
	if size := len(wire.Canonical(all)); len(all) != alerts.Most+1 || all[alerts.Most].Clusters != 2000-alerts.Most || size > bus.LargestBody/2 {
		t.Fatalf("%d alerts in %d bytes", len(all), size)
	}
	last := alerts.Ongoing{Clusters: map[string]int{fmt.Sprintf("%028d", 1999): 1}}
	if got := firing(alerts.Review(all, last, now)); got != "more" {
		t.Errorf("%q fire while the last fault lasts", got)
	}
	if got := firing(alerts.Review(all, alerts.Ongoing{}, now)); got != "" {
		t.Errorf("%q fire after it", got)
	}
}
