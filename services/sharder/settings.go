package sharder

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tenderfleet/tender/services/sharder/internal/shard"
)

// Deployments says where and how the shards' workers run. Without an Image, the sharder keeps no Deployments.
type Deployments struct {
	Image string
	// Kubeconfig is a file. Without one, the sharder must run in a pod.
	Kubeconfig string
	// Namespace defaults to that of the kubeconfig's context, or of the pod.
	Namespace string
	// Patches names a ConfigMap.
	Patches string
	// NATS is the URL for the workers. It defaults to the sharder's own.
	NATS string
	// Secret names the Secret with the workers' credentials.
	Secret string
}

func (d Deployments) check() error {
	if d.Image == "" && d.Patches+d.NATS+d.Secret != "" {
		return errors.New("--shard-components-config, --worker-nats and --worker-secret need --image")
	}
	if strings.ContainsAny(d.Image, " \t\r\n") {
		return fmt.Errorf("--image %q has white space in it", d.Image)
	}
	if strings.Contains(d.NATS, "@") {
		return errors.New("--worker-nats has credentials in it, which would show in the Deployments; put them in a Secret, and name it with --worker-secret")
	}
	return cmp.Or(
		checkName("--namespace", d.Namespace, validation.IsDNS1123Label),
		checkName("--shard-components-config", d.Patches, validation.IsDNS1123Subdomain),
		checkName("--worker-secret", d.Secret, validation.IsDNS1123Subdomain),
	)
}

func checkName(flag, name string, faults func(string) []string) error {
	if found := faults(name); name != "" && len(found) > 0 {
		return fmt.Errorf("%s %q is not a valid name: %s", flag, name, found[0])
	}
	return nil
}

// resolve fills in the defaults.
func (d Deployments) resolve(own nats.Options) (*rest.Config, shard.Workers, error) {
	workers := shard.Workers{Image: d.Image, NATS: cmp.Or(d.NATS, publicURL(own)), Secret: d.Secret, Namespace: d.Namespace}
	if workers.NATS == "" {
		return nil, workers, errors.New("with `tender up`, --image needs --worker-nats: the URL at which pods reach this process's NATS")
	}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(&clientcmd.ClientConfigLoadingRules{ExplicitPath: d.Kubeconfig}, &clientcmd.ConfigOverrides{})
	config, err := loader.ClientConfig()
	if err == nil && workers.Namespace == "" {
		workers.Namespace, _, err = loader.Namespace()
	}
	switch {
	case err != nil && d.Kubeconfig == "":
		return nil, workers, errors.New("--image needs --kubeconfig, except in a pod that has a service account's token")
	case clientcmd.IsEmptyConfig(err):
		return nil, workers, fmt.Errorf("--kubeconfig %s has no current context", d.Kubeconfig)
	case err != nil:
		return nil, workers, fmt.Errorf("--kubeconfig: %w", err)
	}
	config.QPS, config.UserAgent = -1, shard.Manager
	return config, workers, nil
}

// publicURL is the same for every replica, and has no credentials. It is empty for a connection within one process.
func publicURL(own nats.Options) string {
	if own.InProcessServer != nil {
		return ""
	}
	urls := slices.Clone(own.Servers)
	for i, url := range urls {
		scheme, address, found := strings.Cut(url, "://")
		if !found {
			scheme, address = "nats", url
		}
		urls[i] = scheme + "://" + address[strings.LastIndex(address, "@")+1:]
	}
	slices.Sort(urls)
	return strings.Join(urls, ",")
}
