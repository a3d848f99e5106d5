package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// The API server refuses to proxy to loopback. Nothing dials these addresses: it only names them on its egress socket.
const (
	fluxPodIP  = "192.0.2.10"
	fluxNodeIP = "192.0.2.1"
)

// fluxObjects is Flux's source controller as the API server knows it.
const fluxObjects = `
{apiVersion: v1, kind: Node, metadata: {name: node}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: default, name: flux}, spec: {nodeName: node, containers: [{name: a, image: a}]}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: default, name: source-controller}, spec: {ports: [{name: http, port: 80, targetPort: 9090}]}}
---
apiVersion: v1
kind: Endpoints
metadata: {namespace: default, name: source-controller}
subsets: [{addresses: [{ip: ` + fluxPodIP + `, targetRef: {kind: Pod, namespace: default, name: flux}}], ports: [{name: http, port: 9090}]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: default, name: source-controller, labels: {kubernetes.io/service-name: source-controller}}
addressType: IPv4
endpoints: [{addresses: [` + fluxPodIP + `], targetRef: {kind: Pod, namespace: default, name: flux}}]
ports: [{name: http, port: 9090}]
`

// podNetwork stands in for all that is behind an API server's egress socket: Flux's pod, and the kubelet of its node.
type podNetwork struct {
	flux, kubelet string
	// closed stands for a NetworkPolicy, which shuts out the API server and not the kubelet.
	closed atomic.Bool
}

func (n *podNetwork) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.RequestURI == fluxNodeIP+":10250":
		(&tunnel{to: n.kubelet}).ServeHTTP(w, r)
	case r.RequestURI == fluxPodIP+":9090" && !n.closed.Load():
		(&tunnel{to: n.flux}).ServeHTTP(w, r)
	default:
		w.WriteHeader(http.StatusBadGateway)
	}
}

// forwardPort is the kubelet's side of kubectl port-forward.
func (n *podNetwork) forwardPort(w http.ResponseWriter, r *http.Request) {
	if _, err := httpstream.Handshake(r, w, []string{"portforward.k8s.io"}); err != nil {
		return
	}
	connection := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		if stream.Headers().Get(corev1.StreamType) != corev1.StreamTypeData || stream.Headers().Get(corev1.PortHeader) != "9090" {
			return nil
		}
		pod, err := net.Dial("tcp", n.flux)
		if err != nil {
			return err
		}
		go func() {
			defer pod.Close()
			defer stream.Close()
			<-replied
			go func() { _, _ = io.Copy(pod, stream) }()
			_, _ = io.Copy(stream, pod)
		}()
		return nil
	})
	if connection != nil {
		<-connection.CloseChan()
	}
}

// runFlux serves each file as the artifact at its path.
func (h *hub) runFlux(box *sandbox.Sandbox, artifacts map[string][]byte) *podNetwork {
	f, network := h.f, &podNetwork{}
	network.flux = f.serveHTTP(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(artifacts[r.URL.Path]) })).Listener.Addr().String()
	network.kubelet = f.serveHTTPS(http.HandlerFunc(network.forwardPort)).Listener.Addr().String()
	socket, err := net.Listen("unix", filepath.Join(box.Dir, sandbox.DeadEnd))
	f.must(err)
	egress := f.newSite(network)
	f.must(egress.Listener.Close())
	egress.Listener = socket
	egress.Start()
	h.apply(fluxObjects)
	h.do("patch", "pod", "flux", "--subresource=status", "--type=merge", "-p", `{"status": {"podIPs": [{"ip": "`+fluxPodIP+`"}], "podIP": "`+fluxPodIP+`"}}`)
	h.do("patch", "node", "node", "--subresource=status", "--type=merge", "-p", `{"status": {"addresses": [{"type": "InternalIP", "address": "`+fluxNodeIP+`"}]}}`)
	return network
}

func TestFluxAndAnOlderClusterAPIFromOutside(t *testing.T) {
	f := newStoppedFleet(t)
	h, box := f.startHub("outside")
	h.define("cluster.x-k8s.io/v1beta1", "Cluster", "clusters")
	h.define("infrastructure.cluster.x-k8s.io/v1beta1", "ToyCluster", "toyclusters")
	h.define("source.toolkit.fluxcd.io/v1", "Bucket", "buckets")
	h.installCRDs()

	artifacts := map[string][]byte{}
	for _, value := range []string{"one", "two"} {
		artifacts["/bucket/default/files/"+value+".tar.gz"] = f.tarball(tree{"a.yaml": configMap("bucket", value)})
	}
	network := h.runFlux(box, artifacts)
	bucket := func(value string) string {
		path := "/bucket/default/files/" + value + ".tar.gz"
		return document("source.toolkit.fluxcd.io/v1", "Bucket", "namespace: default, name: files", nil) +
			fmt.Sprintf("status: {artifact: {url: 'http://source-controller.default.svc.cluster.local.%s', digest: 'sha256:%x'}}", path, sha256.Sum256(artifacts[path]))
	}
	c := f.newCluster("a", spare)
	capi := func(paused bool) string {
		return document("cluster.x-k8s.io/v1beta1", "Cluster", "namespace: default, name: a, labels: {env: test}", []string{
			fmt.Sprint("paused: ", paused), "infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: ToyCluster, name: a}",
		}) + "status: {controlPlaneReady: true}"
	}
	h.apply(capi(true), bucket("one"), credentials("a-kubeconfig", "value", c.kubeconfig()),
		document("infrastructure.cluster.x-k8s.io/v1beta1", "ToyCluster", "namespace: default, name: a", []string{"region: north"}),
		templated(source("web", configMap("web", "{{ .Cluster.apiVersion }} {{ .InfrastructureProvider.spec.region }}"))),
		profile("web", everywhere, "policyRefs: [{kind: ConfigMap, name: web}, {kind: Bucket, name: files}]"))

	r := h.preflight()
	f.mentions(r.String(), "is paused", f.ns+"/web", f.ns+"/bucket")
	f.omits(r.String(), "cannot fetch", "was not over")
	equal(f, "forwarded ports while the proxy works", strings.Count(h.requests().String(), "pods"), 0)

	h.apply(capi(false))
	h.startBridge()
	c.await(values{"web": "cluster.x-k8s.io/v1beta1 north", "bucket": "one"})

	network.closed.Store(true)
	h.apply(bucket("two"))
	c.await(values{"web": "cluster.x-k8s.io/v1beta1 north", "bucket": "two"})

	h.apply(credentials("sealed", "password", ciphertext), profile("sealed", everywhere, "policyRefs: [{kind: Secret, name: sealed, optional: true}]"))
	h.awaitUnit("sealed-capi-a", "Secret/default/sealed", api.StateFailed, "is encrypted with SOPS")

	h.do("patch", "crd", "clusters.cluster.x-k8s.io", "--type=json", "-p", `[{"op": "add", "path": "/spec/versions/-", "value":
		{"name": "v1beta2", "served": true, "storage": false, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}}]`)
	c.await(values{"web": "cluster.x-k8s.io/v1beta2 north", "bucket": "two"})
}
