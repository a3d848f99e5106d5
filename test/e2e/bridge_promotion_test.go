package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// TestBridgeTakesOverInMidPromotion starts where Sveltos has given dns-2 to the stages lab and pilot, and waits for
// approval to give it to the stage rest, which has dns-1.
func TestBridgeTakesOverInMidPromotion(t *testing.T) {
	f := newStoppedFleet(t)
	h, _ := f.startHub("promotion")
	h.installCRDs()
	selector := func(stage string) string { return "clusterSelector: {matchLabels: {ring: " + stage + "}}" }
	h.apply(source("dns-1", configMap("dns", "1")), source("dns-2", configMap("dns", "2")), document(
		"config.projectsveltos.io/v1beta1", "ClusterPromotion", "name: dns, finalizers: [config.projectsveltos.io/clusterpromotion]", []string{
			"profileSpec: {" + policyRefs("dns-2") + "}", "stages:",
			"- {name: lab, " + selector("lab") + ", trigger: {manual: {}}}",
			"- {name: pilot, " + selector("pilot") + ", trigger: {manual: {}}}",
			"- {name: rest, " + selector("rest") + "}",
		}))
	h.do("patch", "clusterpromotion", "dns", "--subresource=status", "--type=merge", "-p",
		`{"status": {"currentStageName": "pilot", "profileSpecHash": "c3ZlbHRvcw==", "stages": [{"name": "lab"}, {"name": "pilot"}]}}`)
	sveltosServes := func(stage string, on plane, version string) *cluster {
		c := h.register(stage, on)
		h.do("label", "sveltoscluster", stage, "ring="+stage)
		h.apply(document("config.projectsveltos.io/v1beta1", "ClusterProfile", fmt.Sprintf(
			"name: dns-%s, labels: {%s: dns}, annotations: {%s: %[1]s}, finalizers: [clusterprofilefinalizer.projectsveltos.io]", stage, api.LabelPromotion, api.AnnotationStage,
		), []string{selector(stage), policyRefs("dns-" + version)}))
		c.kubectl("", "create", "namespace", f.ns)
		c.sveltosWrites(c.sveltosMarked("dns-"+stage, configMap("dns", version)))
		return c
	}
	lab, pilot, rest := sveltosServes("lab", bare, "2"), sveltosServes("pilot", spare, "2"), sveltosServes("rest", workloads, "1")

	r := h.preflight("-o", "json")
	var found findings
	equal(f, "exit code of:\n"+r.String(), r.code, 0)
	f.must(json.Unmarshal([]byte(r.stdout), &found))
	f.wantFindings("writes", found.Writes)
	f.wantFindings("notes", found.Notes, "ClusterPromotion dns")
	equal(f, "adopted", found.Adopted, adopted{Objects: 3})

	awaitReason := func(reason string) api.ClusterPromotionStatus {
		f.t.Helper()
		h.do("wait", "--for=jsonpath={.status.conditions[0].reason}="+reason, "clusterpromotion/dns", timeoutFlag())
		return fromHub[api.ClusterPromotion](h, "clusterpromotion", "dns").Status
	}
	h.startBridge()
	status := awaitReason("AwaitingApproval")
	equal(f, "stage", status.CurrentStageName, "pilot")
	f.mentions(status.Stages[0].CurrentStatusDescription, "Successfully provisioned")
	f.mentions(status.Stages[1].CurrentStatusDescription, "Paused: Awaiting Manual Approval")
	equal(f, "step of the last stage", status.Stages[2].Step, api.StageWaiting)
	h.awaitReady("dns-rest", "Provisioned")
	h.awaitNames("clustersummaries", "dns-lab-sveltos-lab", "dns-pilot-sveltos-pilot", "dns-rest-sveltos-rest")
	for c, version := range map[*cluster]string{lab: "2", pilot: "2", rest: "1"} {
		c.want(values{"dns": version})
		equal(f, "writes to "+c.name+", which only put Tender's marks on", c.writes().Names(), []string{"dns"})
	}
	equal(f, "generation of Sveltos's profile", fromHub[api.Profile](h, "clusterprofile", "dns-rest").Generation, 1)

	// Content is staged from now on, even what only the old spec reads, and an edit of Sveltos's profile moves nothing.
	h.stopBridge()
	takenOver := time.Now()
	h.apply(source("dns-1", configMap("dns", "edited")))
	h.do("patch", "clusterprofile", "dns-rest", "--type=json", "-p", `[{"op": "replace", "path": "/spec/policyRefs/0/name", "value": "dns-2"}]`)
	h.startBridge()
	const reads = "get clusterprofile dns-rest -o jsonpath={.spec.policyRefs[0].name}"
	h.awaitText(reads, "dns-1")
	h.settle(rest)
	for _, c := range []*cluster{lab, pilot, rest} {
		f.omits(strings.Join(c.writes().Since(takenOver).Names(), " "), "dns")
	}

	h.do("patch", "clusterpromotion", "dns", "--type=json", "-p", `[{"op": "add", "path": "/spec/stages/1/trigger/manual/approved", "value": true}]`)
	awaitReason("Completed")
	rest.want(values{"dns": "2"})
	h.awaitText(reads, "dns-2")
	f.awaitNotice("promotion.completed", "has passed every stage")

	h.apply(source("dns-2", configMap("dns", "3")))
	equal(f, "stage after an edit of the content", awaitReason("AwaitingApproval").CurrentStageName, "lab")
	lab.want(values{"dns": "3"})
	pilot.want(values{"dns": "2"})
	f.awaitMetrics(f.server, map[string]float64{
		`tender_promotions{phase="Progressing"}`:                                               1,
		`tender_promotion_stage_revision{promotion="dns",stage="lab",step="AwaitingApproval"}`: float64(status.Revision + 1),
	})

	h.do("delete", "clusterpromotion", "dns", "--wait=false")
	h.awaitNames("clusterpromotions")
	h.awaitNames("clusterprofiles")
	for _, c := range []*cluster{lab, pilot, rest} {
		c.want(values{})
	}
}
