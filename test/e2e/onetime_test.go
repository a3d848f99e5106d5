package e2e

import (
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

const oneTime = "syncMode: OneTime"

func TestOneTimeKeepsWhatAClusterFirstGot(t *testing.T) {
	f := newFleet(t)
	early := f.addCluster("early", bare)
	f.deploy(f.allFeatures("web", "one", oneTime))
	deployed := time.Now()

	f.deploy(f.allFeatures("web", "two", oneTime))
	f.restart()
	late := f.addCluster("late", spare)
	f.wait()
	late.want(allValues("web", "two"))
	early.settle()
	early.wantNoWrites(deployed)

	f.run("label", "sveltoscluster", "late", "env-", "--wait", timeoutFlag())
	late.want(values{})
	f.deploy(f.allFeatures("web", "two"))
	early.want(allValues("web", "two"))
}

func TestOneTimeWaitsForItsSourceAndThenIgnoresTheCluster(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare, "--label", "zone=north")
	f.apply(profile("web", everywhere, oneTime, policyRefs("web")))
	c.awaitUnit("web", sourceUnit("web"), api.StateFailed, "does not exist")
	f.deploy(templated(source("web", renderedMap("web", "{{ .Cluster.metadata.labels.zone }}"))))

	f.run("label", "sveltoscluster", "a", "zone=south", "--overwrite")
	f.run("delete", "configmap", "web")
	f.wait()
	c.want(values{"web": "north"})
	f.withdraw("web")
	c.want(values{})
}
