package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/cmd/tender/internal/follow"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

type followFlags struct {
	request           follow.Request
	namespace         namespaceFlag
	path, username    string
	interval          time.Duration
	plainHTTP         bool
	kinds, namespaces []string
	// files has the path that each flag of secretFiles names.
	files   map[string]*string
	waiting waitFlags
}

// secretFile is a flag that names a file, so that no secret stands in a command line.
type secretFile struct {
	flag, usage string
	set         func(r *follow.Request, text []byte)
}

func credential(entry string) func(*follow.Request, []byte) {
	return func(r *follow.Request, text []byte) { r.Credentials[entry] = text }
}

var secretFiles = []secretFile{
	{"password-file", "file with the password or access token, or the passphrase of the SSH key", credential(follow.PasswordKey)},
	{"ssh-key-file", "file with the private key for SSH", credential(follow.IdentityKey)},
	{"known-hosts-file", "file with the SSH server's public keys, as ssh-keyscan prints them", credential(follow.KnownHostsKey)},
	{"repository-ca-file", "file of the CA that signed the repository's certificate", credential(follow.CAKey)},
	{"sops-age-key-file", "file with the age keys that decrypt the repository's SOPS files", func(r *follow.Request, text []byte) { r.SOPSKey = text }},
	{"webhook-secret-file", "file with the secret of a push webhook", func(r *follow.Request, text []byte) { r.WebhookSecret = text }},
	{"commit-status-token-file", "file with a token that may set the status of commits", func(r *follow.Request, text []byte) { r.StatusToken = text }},
}

func (a *app) followCommand() *cobra.Command {
	flags := followFlags{files: map[string]*string{}}
	cmd := &cobra.Command{
		Use:   "follow NAME URL [--path DIR] [--branch B] [--interval D]",
		Short: "Keep the stored objects equal to a folder of a Git repository or an OCI artifact",
		Long: "Store a GitRepository or an OCIRepository, and a FleetSync that follows it, and say what became of its present commit.\n" +
			"Given a name that is followed already, it changes only what the flags name. A file may be -, for standard input.",
		Example: "  tender follow fleet https://git.example.org/ops/fleet.git --path fleet --password-file token.txt --wait\n" +
			"  tender follow shop git@git.example.org:shop/addons.git -n shop --ssh-key-file deploy-key --known-hosts-file known_hosts \\\n" +
			"    --grant-kinds Profile,ConfigMap,Secret --grant-namespaces shop",
		Args: arguments(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := flags.read(cmd, args[0], args[1])
			if err != nil {
				return err
			}
			return a.withClient(func(c *client.Client) error { return a.followRepository(cmd.Context(), c, request, flags.waiting) })
		},
	}
	flags.register(cmd)
	return cmd
}

func (f *followFlags) register(cmd *cobra.Command) {
	f.namespace.register(cmd)
	f.waiting.register(cmd)
	set, r := cmd.Flags(), &f.request
	set.StringVar(&f.path, "path", "", "folder with the documents (default: the repository's root)")
	set.StringVar(&r.Branch, "branch", "", "branch to follow (default: HEAD, the repository's default branch)")
	set.StringVar(&r.Tag, "tag", "", "tag to follow (default in a registry: latest)")
	set.StringVar(&r.SemVer, "semver", "", "follow the highest tag in a range, such as 1.x")
	addDuration(cmd, &f.interval, "interval", follow.DefaultInterval, time.Second, "how often to poll the repository")
	set.BoolVar(&f.plainHTTP, "plain-http", false, "reach a registry without TLS")
	set.StringVar(&f.username, "username", "", `user for --password-file (default "git")`)
	set.StringVar(&r.Secret, "secret", "", "stored Secret with the repository's credentials, in place of the flags that give them")
	for _, file := range secretFiles {
		f.files[file.flag] = set.String(file.flag, "", file.usage)
	}
	set.StringVar((*string)(&r.Provider), "commit-status", "", "report each commit's status to github or gitlab")
	set.StringVar(&r.APIURL, "commit-status-url", "", "root of that provider's API (default: made from the repository's host)")
	set.Var(tenantFlag{&r.Tenant}, "tenant", "bind the repository to a tenant, in whose namespace it is then stored by default")
	set.StringSliceVar(&f.kinds, "grant-kinds", nil, "limit the repository to these kinds of objects")
	set.StringSliceVar(&f.namespaces, "grant-namespaces", nil, "limit the repository to these namespaces")
	set.StringSliceVar(&r.ClusterLabels, "grant-labels", nil, "label keys that a limited repository may set on clusters, and remove")
}

func (f *followFlags) read(cmd *cobra.Command, name, address string) (follow.Request, error) {
	r := f.request
	r.Namespace, r.Name, r.Objects = f.namespace.name(), name, grantOf(f.kinds, f.namespaces)
	if !r.Tenant.IsZero() && !given(cmd, "namespace") {
		r.Namespace = r.Tenant.Namespace
	}
	if r.Branch != "" && r.Tag+r.SemVer != "" || r.Tag != "" && r.SemVer != "" {
		return r, errors.New("give only one of --branch, --tag and --semver")
	}
	if given(cmd, "path") {
		r.Path = &f.path
	}
	if given(cmd, "interval") {
		r.Interval = &f.interval
	}
	if given(cmd, "plain-http") {
		r.PlainHTTP = &f.plainHTTP
	}
	r.Credentials = map[string][]byte{}
	if f.username != "" {
		r.Credentials[follow.UsernameKey] = []byte(f.username)
	}
	for _, file := range secretFiles {
		if path := *f.files[file.flag]; path != "" {
			text, err := readSecretFile(path, cmd.InOrStdin())
			if err != nil {
				return r, fmt.Errorf("--%s: %w", file.flag, err)
			}
			file.set(&r, []byte(text))
		}
	}
	if err := r.SetURL(address); err != nil {
		return r, err
	}
	if r.Secret != "" && len(r.Credentials) > 0 {
		return r, errors.New("--secret names the credentials, so give no others")
	}
	return r, nil
}

func readSecretFile(path string, stdin io.Reader) (string, error) {
	read := func() ([]byte, error) { return os.ReadFile(path) }
	if path == "-" {
		read = func() ([]byte, error) { return io.ReadAll(stdin) }
	}
	data, err := read()
	if err != nil {
		return "", err
	}
	text, err := document.Text(data)
	if err == nil && document.Word(data) == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	return text, err
}

func (a *app) followRepository(ctx context.Context, c *client.Client, request follow.Request, flags waitFlags) error {
	stored, err := storedFor(ctx, c, request)
	if err != nil {
		return err
	}
	objects, err := follow.Objects(request, stored)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := listProblems(admitObject(object)); err != nil {
			return err
		}
	}
	verdict, err := submit(ctx, c, client.Applying(objects, ""))
	if err != nil {
		return err
	}
	a.printResults(verdict.Results)
	sync, err := awaitCommit(ctx, c, request.Key(api.KindFleetSync), flags.timeout)
	if err != nil {
		return err
	}
	if err := a.printFollowed(sync); err != nil || !flags.wait {
		return err
	}
	work := contract.ProgressQuery{Objects: []api.Key{api.KeyOf(sync)}, SkipUnreachable: flags.skipUnreachable}
	work.Change = sync.Status.Applied.Change
	return a.await(ctx, c, work, flags.timeout)
}

func storedFor(ctx context.Context, c *client.Client, r follow.Request) (stored follow.Stored, err error) {
	if stored.Sync, err = client.Get[api.FleetSync](ctx, c, r.Key(api.KindFleetSync)); err != nil {
		return stored, err
	}
	if stored.Git, err = client.Get[api.GitRepository](ctx, c, r.Key(api.KindGitRepository)); err != nil {
		return stored, err
	}
	if stored.OCI, err = client.Get[api.OCIRepository](ctx, c, r.Key(api.KindOCIRepository)); err != nil {
		return stored, err
	}
	stored.Credentials, err = client.Get[corev1.Secret](ctx, c, r.CredentialsKey())
	return stored, err
}
