package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/cmd/tender/internal/access"
	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

type clusterFlags struct {
	kubeconfig, context  string
	namespace            namespaceFlag
	labels               []string
	connectTimeout       time.Duration
	createServiceAccount bool
	tokenDuration        time.Duration
	renewInterval        time.Duration
	changing             changeFlags
	pull                 pullFlags
}

func (a *app) clusterCommand() *cobra.Command {
	var flags clusterFlags
	add := &cobra.Command{
		Use:   "add NAME [--kubeconfig FILE] [--context CONTEXT] [--pull]",
		Short: "Register a cluster, or give it new credentials",
		Long: "Check the connection, then store a SveltosCluster and a Secret with its kubeconfig.\n" +
			"Only the chosen context is stored, with the files that it names inlined.\n" +
			"A cluster that is stored already keeps its labels, annotations and spec, unless a flag changes them.\n" +
			"With --pull, store only the SveltosCluster, and print the manifest to apply on that cluster.",
		Example: "  tender cluster add prod --kubeconfig prod.yaml --label env=prod\n" +
			"  tender cluster add eks --context eks-admin --create-service-account\n" +
			"  tender cluster add shop --pull --hub https://tender.example.com | kubectl --context shop apply -f -",
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.addCluster(cmd, args[0], flags) },
	}
	flags.namespace.register(add)
	flags.changing.register(add)
	flags.pull.register(add)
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

func (a *app) addCluster(cmd *cobra.Command, name string, flags clusterFlags) error {
	// Check the flags before the cluster is touched.
	registration, err := flags.registration(cmd, name)
	if err = errors.Join(flags.pull.check(cmd), err); err != nil {
		return err
	}
	if flags.pull.pull {
		return a.addPullCluster(cmd, registration, flags)
	}
	cluster, err := access.Load(flags.kubeconfig, flags.context, flags.connectTimeout)
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	return a.withClient(func(c *client.Client) error {
		if flags.createServiceAccount {
			cluster, registration.Renewal, err = cluster.ServiceAccount(ctx, flags.tokenDuration, flags.renewInterval)
			if err != nil {
				return err
			}
		}
		if err := cluster.Check(ctx); err != nil {
			return err
		}
		kubeconfig, err := cluster.Kubeconfig()
		if err != nil {
			return err
		}
		registration.Kubeconfig = string(kubeconfig)
		registration.Server = cluster.Server(ctx)
		if command := cluster.Command(); command != "" {
			fmt.Fprintf(a.stderr, "warning: the kubeconfig runs %[1]q, which the deployer refuses unless it has --allow-exec %[1]q; "+
				"--create-service-account needs no command\n", command)
		}
		verdict, err := a.send(ctx, c, client.NewRequest(contract.TypeClusterRegister, registration), flags.changing)
		if err = errors.Join(err, refusal(verdict, nil)); err != nil {
			return err
		}
		if len(verdict.Twins) > 0 {
			fmt.Fprintf(a.stderr, "warning: this is the same API server as the cluster %s. Each gets its own profiles there, and neither deletes what the other wants.\n",
				displayNames(verdict.Twins, len(verdict.Twins), len(verdict.Twins)))
		}
		a.printResults(verdict.Results)
		return a.awaitChange(ctx, c, verdict, flags.changing.waitFlags)
	})
}

// registration has all but the credentials.
func (f *clusterFlags) registration(cmd *cobra.Command, name string) (contract.Registration, error) {
	for _, flag := range []string{"token-duration", "renew-interval"} {
		if cmd.Flags().Changed(flag) && !f.createServiceAccount {
			return contract.Registration{}, fmt.Errorf("--%s means nothing without --create-service-account", flag)
		}
	}
	head := metav1.ObjectMeta{Namespace: f.namespace.name(), Name: name}
	for _, label := range f.labels {
		key, value, ok := strings.Cut(label, "=")
		if !ok {
			return contract.Registration{}, fmt.Errorf("--label %q is not KEY=VALUE", label)
		}
		metav1.SetMetaDataLabel(&head, key, value)
	}
	err := listProblems(admitObject(&api.Cluster{TypeMeta: api.KindCluster.TypeMeta(), ObjectMeta: head}))
	return contract.Registration{
		Namespace: head.Namespace, Name: name, Labels: head.Labels,
		KeepTokenDuration: !given(cmd, "token-duration"), KeepRenewInterval: !given(cmd, "renew-interval"),
	}, err
}

// admitObject checks an object that comes from no file.
func admitObject(object api.Object) error {
	_, err := admission.AdmitGenerated(object, false)
	return err
}
