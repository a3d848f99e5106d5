package access

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

const clusterLabelType = "dev.tender.cluster.label.v1"

func labelledCluster(namespace, name, labels string) string {
	return fmt.Sprintf(`{"apiVersion":"lib.projectsveltos.io/v1beta1","kind":"SveltosCluster","metadata":{"namespace":%q,"name":%q,"labels":{%s}}}`, namespace, name, labels)
}

// labels are those of the cluster shop/eu, but for Tender's own.
func (s *site) labels() map[string]string {
	s.Helper()
	var stored struct {
		Metadata struct{ Labels map[string]string }
	}
	s.must(json.Unmarshal([]byte(s.admin().run("get cluster eu -n shop -o json")), &stored))
	delete(stored.Metadata.Labels, "sveltos-agent")
	return stored.Metadata.Labels
}

func TestNoEventChangesALabelThatIsNotGranted(t *testing.T) {
	s := newSite(t)
	s.admin().pipe(labelledCluster("shop", "eu", `"env":"test"`), "apply -f -")
	const ownsClusters = " --grant-kinds SveltosCluster,Secret --grant-namespaces shop"
	for name, flags := range map[string]string{"plain": "", "other": " --grant-labels tier", "kinds": ownsClusters, "both": ownsClusters + " --grant-labels tier"} {
		token := s.token(name, "publisher"+flags)
		conn := s.connect(token)
		var events []string
		for i, attempt := range [][2]string{
			{clusterLabelType, `{"namespace":"shop","name":"eu","set":{"env":"prod"}}`},
			{clusterLabelType, `{"namespace":"shop","name":"eu","set":{"env":"test"}}`},
			{clusterLabelType, `{"namespace":"shop","name":"eu","set":{"tier":"gold"},"remove":["env"]}`},
			{clusterLabelType, `{"namespace":"shop","name":"absent","remove":["env"]}`},
			{"dev.tender.object.label.v1", `{"object":"SveltosCluster/shop/eu","set":{"env":"prod"},"overwrite":true}`},
			{"dev.tender.object.label.v1", `{"object":"SveltosCluster/shop/eu","remove":["env"]}`},
			{"dev.tender.cluster.register.v1", `{"namespace":"shop","name":"eu","kubeconfig":"k","labels":{"env":"prod"}}`},
			{applyType, labelledCluster("shop", "eu", `"env":"prod"`)},
			{applyType, labelledCluster("shop", "eu", "")},
			{applyType, labelledCluster("shop", "mine", `"env":"prod"`)},
		} {
			id := fmt.Sprint(name, i)
			s.request(conn, "tender.event.x", event(id, attempt[0], attempt[1]))
			s.mentions(s.verdictOn(conn, id), `"Forbidden"`, "no grant")
			events = append(events, event(id+"-http", attempt[0], attempt[1]))
		}
		items := s.want(s.post(token, "", batch(events...)), http.StatusForbidden, "--grant-labels").Items
		equal(s, "receipts", len(items), len(events))
		for i, item := range items {
			equal(s, name+" sends "+events[i], item.Reason, "Forbidden")
		}
	}
	equal(s, "labels", s.labels(), map[string]string{"env": "test"})
	equal(s, "clusters", len(strings.Fields(s.admin().run("get clusters -A -o name"))), 1)
}

func TestAGrantOfLabelsHoldsWithinItsNamespaces(t *testing.T) {
	s := newSite(t)
	s.admin().pipe(cluster+"\n---\n"+labelledCluster("shop", "eu", ""), "apply -f -")
	s.admin().run("label cluster eu -n shop env=test trial=yes")
	anywhere := s.token("billing", "publisher --grant-labels tier,trial")
	inShop := s.token("shop", "publisher --grant-labels tier --grant-namespaces shop")
	owner := s.token("owner", "publisher --grant-labels tier --grant-kinds SveltosCluster --grant-namespaces shop")
	s.mentions(s.admin().run("token list"), "LABELS", "tier,trial")
	s.want(s.ask(inShop, "whoami"), http.StatusOK, `"clusterLabels":["tier"]`, `"namespaces":["shop"]`)

	s.want(s.post(anywhere, "", event("1", clusterLabelType, `{"namespace":"shop","name":"eu","set":{"tier":"gold"},"remove":["trial"]}`)), http.StatusOK)
	equal(s, "labels", s.labels(), map[string]string{"env": "test", "tier": "gold"})
	s.overNATS(inShop).run("label cluster eu -n shop tier=silver --overwrite")
	equal(s, "labels", s.labels(), map[string]string{"env": "test", "tier": "silver"})
	s.overHTTP(owner).pipe(labelledCluster("shop", "eu", `"tier":"bronze"`), "apply -f -")
	equal(s, "labels", s.labels(), map[string]string{"env": "test", "tier": "bronze"})

	s.overHTTP(anywhere).run("label cluster eu tier=gold")
	s.overHTTP(inShop).fail("", "label cluster eu tier-", "outside")
	s.overHTTP(inShop).fail("", "label cm a -n shop tier=gold", "outside")
	s.overHTTP(inShop).fail("", "annotate cluster eu -n shop tier=gold", "no grant")
	s.overHTTP(inShop).fail("", "delete cluster eu -n shop", "no grant")
}
