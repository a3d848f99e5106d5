package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tenderfleet/tender/pkg/api"
)

// useToken gives the cluster's access an hour's token of a new administrator, which is void once the Secret anchor is deleted.
func (c *cluster) useToken() {
	c.f.t.Helper()
	c.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: tender}}", "{apiVersion: v1, kind: Secret, metadata: {name: anchor}}",
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, namespace: $NS, name: tender}]}`)
	token, err := c.Client.CoreV1().ServiceAccounts(c.f.ns).CreateToken(c.f.t.Context(), "tender", &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Secret", Name: "anchor"}},
	}, metav1.CreateOptions{})
	c.f.must(err)
	c.user, c.access.Credentials = "system:serviceaccount:"+c.f.ns+":tender", clientcmdapi.AuthInfo{Token: token.Status.Token}
}

func (c *cluster) awaitRenewal(after time.Time) api.ClusterStatus {
	c.f.t.Helper()
	return c.awaitStatus("renewed", func(s api.ClusterStatus) bool { return s.LastReconciledTokenRequestAt.After(after) }).Status
}

func TestWorkGoesOnOnceTheFirstTokenIsVoid(t *testing.T) {
	f := newFleet(t)
	c := f.newCluster("a", bare)
	c.useToken()
	f.deploy(sveltosCluster("default", "a"), c.secret(), addon("web", "one", everywhere, driftMode))
	c.awaitStatus("warned of the expiry", func(s api.ClusterStatus) bool {
		return strings.Contains(s.Warning, "expires") && time.Until(s.CredentialExpiryTime.Time) < time.Hour
	})
	renewing := func(option string) string {
		return sveltosCluster("default", "a", "kubeconfigKeyName: kubeconfig", "tokenRequestRenewalOption: {renewTokenRequestInterval: 3s, "+option+"}")
	}
	f.apply(renewing("saNamespace: $NS, saName: absent"))
	c.awaitStatus("warned of the failure", func(s api.ClusterStatus) bool { return strings.Contains(s.Warning, "absent") })
	f.apply(renewing("tokenDuration: 48h"))
	c.awaitStatus("renewed with no warning", func(s api.ClusterStatus) bool {
		return s.Warning == "" && time.Until(s.CredentialExpiryTime.Time) > 47*time.Hour
	})
	f.mentions(string(get[corev1.Secret](f, "secret", "a-sveltos-kubeconfig").Data["re-kubeconfig"]), "token")

	c.kubectl("", "delete", "secret", "anchor")
	config, err := c.access.REST()
	f.must(err)
	first, err := kubernetes.NewForConfig(config)
	f.must(err)
	f.eventually(func() error {
		_, err := first.CoreV1().Namespaces().Get(t.Context(), "default", metav1.GetOptions{})
		return missing(fmt.Sprint(err), "Unauthorized")
	})
	c.setValue("web", "edited")
	c.await(values{"web": "one"})

	f.apply(renewing("tokenDuration: 48h"), c.secret())
	f.restart()
	f.deploy(addon("web", "two", everywhere), chartProfile(release{name: "chart"}))
	c.want(values{"web": "two", "chart": "default"})
	c.awaitRenewal(time.Now())
	f.wantUnseen(c.access.Credentials.Token)
}

func TestServiceAccountReplacesAPluginThatOnlyTheClientRuns(t *testing.T) {
	f := newFleet(t)
	c := f.newCluster("a", spare)
	c.access.Credentials, _ = f.credentialPlugin(c)
	c.add("--create-service-account", "--renew-interval=2s")
	added := time.Now()
	f.deploy(addon("web", "one", everywhere))
	equal(f, "warning", c.awaitRenewal(added).Warning, "")
	f.deploy(addon("web", "two", everywhere))
	c.want(values{"web": "two"})
	equal(f, "requests with the user's own credentials", c.requests().Since(added).String(), "")
}

func TestProxyURLLeadsToTheCluster(t *testing.T) {
	f := newFleet(t)
	c := f.newCluster("a", bare)
	// Nothing but the proxy leads from the kubeconfig's address to the cluster.
	config := c.access.Config()
	for _, entry := range config.Clusters {
		entry.Server, entry.ProxyURL = "https://"+f.serveHTTP(newPage("")).Listener.Addr().String(), f.serveHTTP(&tunnel{to: c.Address}).URL
	}
	kubeconfig, err := clientcmd.Write(config)
	f.must(err)
	f.run("cluster", "add", "a", "--kubeconfig", f.file("proxied", string(kubeconfig)), "--label", "env=test")
	f.deploy(f.allFeatures("web", "one", driftMode))
	c.deleteMap("web-chart")
	c.await(allValues("web", "one"))
}
