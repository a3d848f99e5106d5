package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/cli/internal/access"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/document"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const kubeconfigKey = "kubeconfig"

type clusterFlags struct {
	kubeconfig, context  string
	namespace            namespaceFlag
	labels               []string
	connectTimeout       time.Duration
	createServiceAccount bool
	tokenDuration        time.Duration
	renewInterval        time.Duration
	changing             changeFlags
}

func (a *app) clusterCommand() *cobra.Command {
	var flags clusterFlags
	add := &cobra.Command{
		Use:   "add NAME [--kubeconfig FILE] [--context CONTEXT]",
		Short: "Register a cluster",
		Long: "Check the connection, then store a SveltosCluster and a Secret with its kubeconfig.\n" +
			"Only the chosen context is stored, with the files that it names inlined.",
		Example: "  tender cluster add prod --kubeconfig prod.yaml --label env=prod\n" +
			"  tender cluster add eks --context eks-admin --create-service-account",
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.addCluster(cmd.Context(), args[0], flags) },
	}
	flags.namespace.register(add)
	flags.changing.register(add)
	add.Flags().StringVar(&flags.kubeconfig, "kubeconfig", "", "kubeconfig file (default: the one that kubectl uses)")
	add.Flags().StringVar(&flags.context, "context", "", "context of the kubeconfig (default: its current one)")
	add.Flags().StringSliceVar(&flags.labels, "label", nil, "KEY=VALUE for profiles to select by; may be repeated")
	add.Flags().BoolVar(&flags.createServiceAccount, "create-service-account", false,
		"use the kubeconfig once to make a cluster-admin ServiceAccount, whose token Tender stores and renews")
	addDuration(add, &flags.connectTimeout, "connect-timeout", 15*time.Second, time.Millisecond, "how long each request to the cluster may take")
	addDuration(add, &flags.tokenDuration, "token-duration", 48*time.Hour, 10*time.Minute, "how long each of the ServiceAccount's tokens is to last")
	addDuration(add, &flags.renewInterval, "renew-interval", time.Hour, time.Second, "how often to renew the ServiceAccount's token; cut to a third of the time that the cluster grants")

	cmd := &cobra.Command{
		Use:   "cluster add NAME",
		Short: "Register clusters",
		Long:  "Register clusters. List them with `tender get clusters -A`, and forget one with `tender delete cluster NAME`.",
		Args:  arguments(0, 0),
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(add)
	return cmd
}

func (a *app) addCluster(ctx context.Context, name string, flags clusterFlags) error {
	cluster, err := flags.cluster(name)
	if err != nil {
		return err
	}
	// All that can be refused here is, before the cluster is touched.
	if _, err := admitObjects(cluster); err != nil {
		return err
	}
	reach, err := access.Load(flags.kubeconfig, flags.context, flags.connectTimeout)
	if err != nil {
		return err
	}
	return a.withClient(func(c *client.Client) error {
		if flags.createServiceAccount {
			if reach, cluster.Spec.TokenRequestRenewalOption, err = reach.ServiceAccount(ctx, flags.tokenDuration, flags.renewInterval); err != nil {
				return err
			}
		}
		if err := reach.Check(ctx); err != nil {
			return err
		}
		kubeconfig, err := reach.Kubeconfig()
		if err != nil {
			return err
		}
		admitted, err := admitObjects(cluster, &corev1.Secret{
			TypeMeta:   api.KindSecret.TypeMeta(),
			ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: cluster.KubeconfigSecret().Name},
			Data:       map[string][]byte{kubeconfigKey: kubeconfig},
		})
		if err != nil {
			return err
		}
		if command := reach.Command(); command != "" {
			fmt.Fprintf(a.stderr, "warning: the kubeconfig runs %[1]q, which the deployer refuses unless it has --allow-exec %[1]q; "+
				"--create-service-account needs no command\n", command)
		}
		return a.apply(ctx, c, admitted, "", flags.changing)
	})
}

func (f *clusterFlags) cluster(name string) (*api.Cluster, error) {
	cluster := &api.Cluster{
		TypeMeta:   api.KindCluster.TypeMeta(),
		ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace.name(), Name: name},
		Spec:       api.ClusterSpec{KubeconfigKeyName: kubeconfigKey},
	}
	if len(cluster.KubeconfigSecret().Name) > validation.DNS1123SubdomainMaxLength {
		cluster.Spec.KubeconfigName = "kubeconfig-" + string(wire.Sum([]byte(name)))
	}
	for _, label := range f.labels {
		key, value, ok := strings.Cut(label, "=")
		if !ok {
			return nil, fmt.Errorf("--label %q is not KEY=VALUE", label)
		}
		metav1.SetMetaDataLabel(&cluster.ObjectMeta, key, value)
	}
	return cluster, nil
}

// admitObjects checks objects that come from no file.
func admitObjects(objects ...api.Object) ([]admission.Admitted, error) {
	docs, err := document.Read("", wire.Canonical(objects))
	if err != nil {
		return nil, err
	}
	for i := range docs {
		docs[i].Origin = document.Origin{}
	}
	admitted, err := admission.Admit(docs, "")
	return admitted, listProblems(err)
}
