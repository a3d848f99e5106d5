package catalog_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func records(names ...string) (put []wire.Record) {
	for _, name := range names {
		object := api.New(api.KindNamespace)
		object.SetName(name)
		put = append(put, (&catalog.Entry{Object: object}).Record())
	}
	return put
}

func TestFold(t *testing.T) {
	var c catalog.Catalog
	for _, step := range []struct {
		change          wire.Change
		touched, stored string
	}{
		{wire.Change{Number: 1, Put: records("a", "b")}, "[Namespace a Namespace b]", "[Namespace a Namespace b]"},
		{wire.Change{Number: 2, Delete: []api.Key{{Kind: api.KindNamespace, Name: "a"}}}, "[Namespace a]", "[Namespace b]"},
		{wire.Change{Number: 1, Put: records("a", "b")}, "[]", "[Namespace b]"},
		{wire.Change{Number: 9, Snapshot: true, Put: records("c")}, "[Namespace b Namespace c]", "[Namespace c]"},
	} {
		touched, err := c.Fold(&step.change)
		if err != nil || fmt.Sprint(touched) != step.touched || fmt.Sprint(c.Keys()) != step.stored {
			t.Fatalf("change %d touched %v and left %v, with the error %v", step.change.Number, touched, c.Keys(), err)
		}
	}
	broken := &wire.Change{Number: 10, Snapshot: true, Put: append(records("d"), wire.Record{Object: []byte("{}")})}
	if _, err := c.Fold(broken); err == nil || c.Number() != 9 || fmt.Sprint(c.Keys()) != "[Namespace c]" {
		t.Errorf("a change that cannot be read left %v, with the error %v", c.Keys(), err)
	}
}

func TestAWindowWhoseEdgesComeAtDifferentRates(t *testing.T) {
	wednesdayMorning := time.Date(2026, time.March, 4, 10, 0, 0, 0, time.UTC)
	for window, open := range map[api.ActiveWindow]bool{
		{From: "0 8 * * 1", To: "0 15 * * *"}: false,
		{From: "0 8 * * 3", To: "0 15 * * *"}: true,
		{From: "0 8 * * *", To: "0 15 * * 5"}: true,
	} {
		if got := catalog.WindowAt(&window, wednesdayMorning); got.Open != open {
			t.Errorf("%+v is %+v", window, got)
		}
	}
}

func TestAWindowOverTheWeekend(t *testing.T) {
	window := &api.ActiveWindow{From: "0 20 * * 5", To: "0 7 * * 1"}
	for at, open := range map[string]bool{
		"2026-03-06T19:59:59Z": false, "2026-03-06T20:00:00Z": true, "2026-03-08T12:00:00Z": true,
		"2026-03-09T07:00:00Z": false, "2026-03-06T21:00:00+05:00": false,
	} {
		now, err := time.Parse(time.RFC3339, at)
		if got := catalog.WindowAt(window, now); err != nil || got.Open != open || !got.NextEdge().After(now) {
			t.Errorf("at %s the window is %+v (%v)", at, got, err)
		}
	}
}
