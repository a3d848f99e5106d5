package e2e

import (
	"slices"
	"testing"
	"time"
)

func TestUpgradeWritesOnlyWhatDiffersOnTheCluster(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	at := func(values string) string {
		return chartProfile(release{name: "web", values: "{extra: [edited, deleted], " + values + "}"})
	}
	f.deploy(at("port: 80"))
	c.kubectl("", "patch", "configmap", "edited", "--patch", `{"data": {"value": "by hand"}}`)
	c.kubectl("", "delete", "configmap", "deleted")
	before := time.Now()

	f.deploy(at("port: 81"))
	c.want(values{"web": "default", "edited": "default", "deleted": "default"})
	writes := c.writes().Since(before)
	equal(f, "ConfigMaps written", slices.Sorted(slices.Values(writes.On("configmaps").Names())), []string{"deleted", "edited"})
	equal(f, "Services written", writes.On("services").Names(), []string{"web"})
}
