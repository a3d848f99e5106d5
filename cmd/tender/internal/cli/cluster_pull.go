package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenderfleet/tender/cmd/tender/internal/manifest"
	"github.com/tenderfleet/tender/internal/agentkey"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/link"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// localGateway is where `tender up` listens by default.
const localGateway = "http://127.0.0.1:8080"

// pullFlags are those of `cluster add --pull`.
type pullFlags struct {
	pull, printToken bool
	duration         time.Duration
	caFile           string
	agent            manifest.Agent
}

func (f *pullFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.pull, "pull", false, "store no kubeconfig, and print the manifest of an agent with a new join token")
	flags.BoolVar(&f.printToken, "print-token", false, "with --pull: print only the join token")
	addDuration(cmd, &f.duration, "join-duration", time.Hour, time.Second, "with --pull: how long the join token lasts")
	flags.StringVar(&f.agent.Server, "hub", "", "with --pull: the URL at which the agent reaches the gateway (default: --server)")
	flags.StringVar(&f.caFile, "hub-ca", "", "with --pull: file of the CA that signed the certificate there (default: --ca, unless --hub is given)")
	flags.BoolVar(&f.agent.AllowPlaintext, "allow-plaintext", false, "with --pull: let the agent use a hub beyond loopback without TLS")
	flags.StringVar(&f.agent.Image, "image", "tender:latest", "with --pull: the agent's image")
	flags.StringVar(&f.agent.Namespace, "agent-namespace", "tender-agent", "with --pull: the agent's namespace in its cluster")
}

// check refuses the flags of the other mode.
func (f *pullFlags) check(cmd *cobra.Command) error {
	unsuited, problem := []string{"print-token", "join-duration", "hub", "hub-ca", "allow-plaintext", "image", "agent-namespace"}, "means nothing without --pull"
	if f.pull {
		unsuited, problem = []string{"kubeconfig", "context", "create-service-account", "connect-timeout"}, "does not go with --pull, since the hub then never connects to the cluster"
	}
	for _, flag := range unsuited {
		if cmd.Flags().Changed(flag) {
			return fmt.Errorf("--%s %s", flag, problem)
		}
	}
	return nil
}

func (a *app) addPullCluster(cmd *cobra.Command, registration contract.Registration, flags clusterFlags) (err error) {
	agent := flags.pull.agent
	if !flags.pull.printToken {
		if agent, err = a.agentManifest(flags.pull); err != nil {
			return err
		}
	}
	agent.Token = agentkey.NewToken(api.Key{Kind: api.KindCluster, Namespace: registration.Namespace, Name: registration.Name})
	registration.PullMode, registration.Join = true, &contract.JoinToken{SHA256: agent.Token.Sum(), Seconds: int(flags.pull.duration.Seconds())}
	ctx := cmd.Context()
	return a.withClient(func(c *client.Client) error {
		// Standard output is for the manifest alone.
		aside := *a
		aside.stdout, aside.rawStdout = a.stderr, a.stderr
		verdict, err := aside.send(ctx, c, client.NewRequest(contract.TypeClusterRegister, registration), flags.changing)
		if err = errors.Join(err, refusal(verdict, nil)); err != nil {
			return err
		}
		aside.printResults(verdict.Results)
		if flags.pull.printToken {
			_, err = fmt.Fprintln(a.stdout, agent.Token)
		} else {
			err = agent.Write(a.stdout)
		}
		if err != nil {
			return err
		}
		return aside.awaitChange(ctx, c, verdict, flags.changing.waitFlags)
	})
}

// agentManifest has all but the token.
func (a *app) agentManifest(flags pullFlags) (manifest.Agent, error) {
	agent := flags.agent
	if agent.Server == "" && a.connection.Server != "" {
		agent.Server, flags.caFile = a.connection.Server, cmp.Or(flags.caFile, a.connection.CA)
	}
	agent.Server = cmp.Or(agent.Server, localGateway)
	address, err := link.Address(agent.Server, agent.AllowPlaintext)
	switch {
	case err != nil:
		return agent, err
	case validation.IsDNS1123Label(agent.Namespace) != nil:
		return agent, fmt.Errorf("--agent-namespace %q is no name of a namespace", agent.Namespace)
	case len(strings.Fields(agent.Image)) != 1:
		return agent, fmt.Errorf("--image %q is no name of an image", agent.Image)
	case link.IsLoopback(address.Hostname()):
		fmt.Fprintf(a.stderr, "warning: the manifest names the hub as %s, which no pod can reach; give the gateway's address with --hub\n", agent.Server)
	}
	if flags.caFile != "" {
		agent.CA, err = readCA(flags.caFile)
	}
	return agent, err
}

func readCA(file string) (string, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("read the hub's CA: %w", err)
	}
	certificates, err := manifest.Certificates(bytes.TrimPrefix(content, []byte("\uFEFF")))
	if err != nil {
		return "", fmt.Errorf("read the hub's CA from %s: %w", file, err)
	}
	return certificates, nil
}
