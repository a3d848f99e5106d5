package access

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/client"
)

func binaryHeaders(id, eventType string, more ...string) []string {
	return append([]string{"ce-specversion", "1.0", "ce-source", "/test", "ce-id", id, "ce-type", eventType}, more...)
}

func TestEachModeAndFormHasTheSameEffect(t *testing.T) {
	s := newSite(t)
	token := s.token("ci", granted)
	const text = "é {{ .Cluster }} \"<&>\""
	yaml := func(name string) string {
		return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: shop, name: %s}\ndata: {value: '%s'}\n", name, text)
	}
	utf16 := func(text string) string {
		encoded := []byte{0xff, 0xfe}
		for _, r := range text {
			encoded = append(encoded, byte(r), byte(r>>8))
		}
		return string(encoded)
	}
	binary := func(name, contentType, body string) reply {
		return s.call(token, http.MethodPost, "/events", body, binaryHeaders(name, applyType, "Content-Type", contentType)...)
	}
	for name, r := range map[string]reply{
		"structured": s.post(token, "", "\uFEFF"+event("a", applyType, configMap("shop", "structured", text))+"\r\n"),
		"quoted":     s.post(token, "", event("b", applyType, strconv.Quote(yaml("quoted")))),
		"batch":      s.post(token, "", batch(event("c", applyType, configMap("shop", "batch", text)))),
		"json":       binary("json", "application/json", configMap("shop", "json", text)),
		"yaml":       binary("yaml", "application/yaml", "\uFEFF"+strings.ReplaceAll(yaml("yaml"), "\n", "\r\n")),
		"mislabeled": binary("mislabeled", "application/json", yaml("mislabeled")),
		"curl":       binary("curl", "application/x-www-form-urlencoded", yaml("curl")),
		"utf16":      binary("utf16", "", utf16(yaml("utf16"))),
	} {
		s.want(r, http.StatusOK, `"state":"Accepted"`, `"sender":"ci"`, `"effect":"created"`)
		equal(s, name, s.value(name), text)
	}

	again := s.want(s.post(token, "", event("a", applyType, configMap("shop", "structured", "other"))), http.StatusOK)
	equal(s, "repeated", again.Verdict.Repeated, true)
	equal(s, "the value after a repeat", s.value("structured"), text)

	// Data that is not JSON must not become attributes on its way.
	s.want(binary("x", "application/json", configMap("shop", "x", "")+`,"id":"forged"`), http.StatusUnprocessableEntity, `"id":"x"`)

	var large []string
	for i := range 3 {
		large = append(large, configMap("shop", fmt.Sprint("large", i), strings.Repeat("x", 700<<10)))
	}
	s.want(binary("large", "application/yaml", strings.Join(large, "\n---\n")), http.StatusOK)
	equal(s, "length", len(s.value("large2")), 700<<10)
}

func TestBadEventsAreNamedAndHoldUpNothing(t *testing.T) {
	s := newSite(t)
	ci, plain, viewer := s.token("ci", granted), s.token("plain", "publisher"), s.token("wall", "viewer")
	good := event("1", applyType, configMap("shop", "a", "1"))
	s.want(s.post("", "", good), http.StatusUnauthorized, "Authorization: Bearer")
	s.want(s.post(ci+"x", "", good), http.StatusUnauthorized, "unknown")
	s.want(s.post(viewer, "", good), http.StatusForbidden, "viewer")
	s.want(s.post(plain, "", good), http.StatusForbidden, "no grant")
	s.want(s.post(ci, "", event("1", applyType, configMap("other", "a", "1"))), http.StatusForbidden, "ConfigMap other/a: is outside")
	s.want(s.post(ci, "", event("1", applyType, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":"shop","name":"a"},"dta":{}}`)),
		http.StatusUnprocessableEntity, "dta")
	s.want(s.post(ci, "", "hello"), http.StatusBadRequest, "not JSON")
	s.want(s.post(ci, "", `{"specversion":"1.0","type":"t"}`), http.StatusBadRequest, "id is required")
	s.want(s.post(ci, "", "["+good), http.StatusBadRequest, "batch")
	s.want(s.post(ci, "", batch(good)+"]"), http.StatusBadRequest, "batch")
	s.want(s.post(ci, "?until=done", good), http.StatusBadRequest, "use stored, verdict or rollout")
	s.want(s.post(ci, "", good, "Content-Type", "application/cloudevents+avro"), http.StatusUnsupportedMediaType, "only JSON")
	s.want(s.post(ci, "", good, "Content-Encoding", "gzip"), http.StatusUnsupportedMediaType, "gzip")
	s.want(s.post(ci, "", event("1", "com.example", strconv.Quote(strings.Repeat("x", 256<<10)))), http.StatusRequestEntityTooLarge, "262144")
	s.want(s.post(plain, "", event("1", applyType, strconv.Quote(strings.Repeat("x", 1<<20)))), http.StatusRequestEntityTooLarge, "no grant")
	s.want(s.post(ci, "", "["+strings.Repeat("{},", 1000)+"{}]"), http.StatusRequestEntityTooLarge, "1000 events")
	s.want(s.post(ci, "", "[]"), http.StatusOK, `"items":[]`)

	r := s.post(ci, "", batch(good, `{"id":"2"}`, event("3", applyType, configMap("other", "a", "3")), event("4", applyType, configMap("shop", "a", "4"))))
	s.want(r, http.StatusBadRequest, "event 2 of 4")
	var outcomes []string
	for _, item := range r.Items {
		outcomes = append(outcomes, item.State+item.Reason)
	}
	equal(s, "the batch", outcomes, []string{"Accepted", "RefusedMalformed", "RefusedForbidden", "Accepted"})
	equal(s, "the value", s.value("a"), "4")

	if taken := s.want(s.post(plain, "", event("1", "com.example", "{}")), http.StatusConflict, "another sender"); strings.Contains(taken.text, "shop") {
		t.Errorf("another sender's verdict shows: %s", taken.text)
	}
	s.want(s.ask(plain, "receipt?source=/test&id=1"), http.StatusOK, `"state":"Pending"`)
	s.want(s.ask(ci, "receipt?source=/test&id=1"), http.StatusOK, `"state":"Done"`)
	s.want(s.ask(s.root, "receipt?source=/test&id=3"), http.StatusOK, `"state":"Refused"`, `"sender":"ci"`)
}

func TestAFloodIsToldWhenToComeBack(t *testing.T) {
	s := newSite(t)
	slow := s.token("slow", "publisher --events-per-second 1")
	var events []string
	for i := range 200 {
		events = append(events, event(strconv.Itoa(i), "com.example", "{}"))
	}
	r := s.want(s.post(slow, "", batch(events...)), http.StatusTooManyRequests, "may send 1 events a second")
	equal(s, "Retry-After", r.Header.Get("Retry-After"), "10")
	equal(s, "the tenth and the last", r.Items[9].State+" "+r.Items[199].Reason, "Accepted TooFrequent")
	s.want(s.post(s.token("other", "publisher"), "", event("other", "com.example", "{}")), http.StatusOK)
}

func TestEventsWaitForThePlannerInOrder(t *testing.T) {
	s := newSite(t)
	token := s.token("ci", granted)
	s.server.Kill()
	s.up("--services=status,gateway")
	var events []string
	for i := range 20 {
		events = append(events, event(strconv.Itoa(i), applyType, configMap("shop", "a", strconv.Itoa(i))))
	}
	s.want(s.post(token, "", batch(events...)), http.StatusAccepted, `"state":"Pending"`)
	last := s.want(s.post(token, "?until=stored", event("a b&c", applyType, configMap("shop", "a", "last"))), http.StatusAccepted)
	location := last.Header.Get("Location")
	s.want(s.call(token, http.MethodGet, location, ""), http.StatusOK, `"state":"Pending"`)

	s.server.Kill()
	s.up()
	final := s.want(s.call(token, http.MethodGet, location+"&wait=90", ""), http.StatusOK, `"state":"Done"`)
	equal(s, "the value", s.value("a"), "last")
	for i := range 20 {
		equal(s, "the number of a change", s.ask(token, fmt.Sprint("receipt?source=/test&id=", i)).Verdict.Change, final.Verdict.Change-20+i)
	}
}

func TestAnEventKeepsItsTrace(t *testing.T) {
	s := newSite(t)
	const own, requests = "11111111111111111111111111111111", "22222222222222222222222222222222"
	parent := func(id string) string { return "00-" + id + "-3333333333333333-01" }
	traced := strings.Replace(event("1", "com.example", "{}"), "{", `{"traceparent":"`+parent(own)+`",`, 1)
	r := s.want(s.post(s.root, "", batch(traced, event("2", "com.example", "{}")), "traceparent", parent(requests)), http.StatusOK)
	equal(s, "traces", []string{r.Items[0].Verdict.TraceID, r.Items[1].Verdict.TraceID}, []string{own, requests})
}

func TestARolloutIsDoneOnlyWhenItsWorkIs(t *testing.T) {
	s := newSite(t)
	token := s.token("billing", "publisher --grant-labels a")
	s.admin().pipe(cluster, "apply -f -")
	s.want(s.post(token, "?until=rollout&wait=1", event("1", "dev.tender.cluster.label.v1", `{"name":"eu","set":{"a":"b"}}`)), http.StatusAccepted)

	tender := get(client.New(s.server.HTTP, token, nil))(s)
	receipt := get(tender.Send(t.Context(), client.LabelCluster("/test", "2", client.ClusterLabels{Name: "eu", Remove: []string{"a"}})))(s)
	equal(s, "results", receipt.Verdict.Results, []client.Result{{Object: "SveltosCluster/default/eu", Effect: "configured"}})
	equal(s, "state", get(tender.WaitForVerdict(t.Context(), "/test", "2"))(s).State, client.Accepted)
	s.eventually("a wait that says what is outstanding", func() bool {
		short, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		receipt, err := tender.WaitForRollout(short, "/test", "2")
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("a rollout with no worker ended with %v", err)
		}
		return receipt.Rollout != nil && receipt.Rollout.Outstanding[0].Cluster == "SveltosCluster/default/eu"
	})

	ended := make(chan client.State)
	go func() {
		receipt, _ := tender.WaitForRollout(t.Context(), "/test", "2")
		ended <- receipt.State
	}()
	s.admin().run("delete cluster eu")
	equal(s, "state", <-ended, client.Done)

	_, err := tender.Send(t.Context(), client.Delete("/test", "3", []byte(secret)))
	_, later := tender.WaitForRollout(t.Context(), "/test", "3")
	for _, err := range []error{err, later} {
		if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Reason != "Forbidden" || !strings.Contains(refusal.Message, "no grant") {
			t.Errorf("got %v, want a refusal", err)
		}
	}
}
