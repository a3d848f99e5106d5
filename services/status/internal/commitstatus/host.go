package commitstatus

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/outbound"
)

// longestDescription leaves room for an ellipsis within GitHub's 140 characters. GitLab takes more.
const longestDescription = 139

// Target is a FleetSync that reports its commits. Its repository and its Secret are nil if they are not stored.
type Target struct {
	Sync       *api.FleetSync
	Repository *api.GitRepository
	Secret     *corev1.Secret
	// Objects are the repository and what belongs to the FleetSync.
	Objects []api.Key
}

// TargetOf looks up what a FleetSync with a commitStatus names.
func TargetOf(stored *catalog.Catalog, sync *api.FleetSync) Target {
	return Target{
		Sync: sync, Repository: catalog.Lookup[*api.GitRepository](stored, sync.Source()),
		Secret:  tenancy.SecretFor(sync.Spec.Tenant, catalog.Lookup[*corev1.Secret](stored, sync.Secret(sync.Spec.CommitStatus.SecretRef))),
		Objects: slices.AppendSeq([]api.Key{sync.Source()}, stored.Synced(api.KeyOf(sync))),
	}
}

// Version changes with all that the reports depend on, but for the progress of a rollout.
func (t Target) Version() string {
	version := fmt.Sprint(t.Sync.UID, "/", t.Sync.Generation)
	if t.Repository != nil && t.Secret != nil {
		version += fmt.Sprint("/", t.Repository.Generation, "/", t.Secret.ResourceVersion)
	}
	if applied := t.Sync.Status.Applied; applied != nil {
		version += fmt.Sprint("/", applied.Revision, "/", applied.Change)
	}
	if refused := t.Sync.Status.Refused; refused != nil {
		version += fmt.Sprint("/", refusalMark(*refused))
	}
	return version
}

// Check says why nothing can be sent to the target.
func (t Target) Check() error {
	_, err := newHost(t)
	return err
}

// host is a repository's place in its provider's API.
type host struct {
	provider api.GitProvider
	// statuses is the URL of a commit's statuses, but for the hash.
	statuses string
	// name tells this FleetSync's status from the others on the same commit.
	name   string
	token  string
	client *http.Client
}

func newHost(t Target) (*host, error) {
	spec := t.Sync.Spec.CommitStatus
	secret := t.Sync.Secret(spec.SecretRef)
	switch {
	case t.Repository == nil:
		return nil, fmt.Errorf("%s is no stored GitRepository", t.Sync.Source())
	case t.Secret == nil:
		return nil, fmt.Errorf("%s does not exist", secret)
	}
	h := &host{provider: spec.Provider, name: "tender/" + api.KeyOf(t.Sync).Path(), token: document.Word(t.Secret.Data[api.TokenKey])}
	if h.token == "" || strings.ContainsFunc(h.token, unicode.IsSpace) {
		return nil, fmt.Errorf("%s needs the key %s, with one token in it", secret, api.TokenKey)
	}
	var err error
	if h.statuses, err = statusesURL(*spec, t.Repository.Spec.URL); err != nil {
		return nil, err
	}
	h.client, err = outbound.NewClient(t.Secret)
	return h, err
}

func statusesURL(spec api.CommitStatus, repository string) (string, error) {
	address, err := url.Parse(repository)
	if err != nil {
		return "", errors.New("the repository's URL is not valid")
	}
	root := strings.TrimSuffix(cmp.Or(spec.APIURL, defaultAPI(spec.Provider, address)), "/")
	project := strings.TrimSuffix(strings.Trim(address.Path, "/"), ".git")
	if spec.Provider == api.GitHub {
		return url.JoinPath(root, "repos", project, "statuses/")
	}
	// A GitLab may be served under a path, which is then no part of its projects' names.
	if served, err := url.Parse(strings.TrimSuffix(root, "/api/v4")); err == nil && address.Scheme != "ssh" {
		project = strings.TrimPrefix(project, strings.TrimPrefix(served.Path+"/", "/"))
	}
	return root + "/projects/" + url.PathEscape(project) + "/statuses/", nil
}

func defaultAPI(provider api.GitProvider, repository *url.URL) string {
	site := repository.Scheme + "://" + repository.Host
	if repository.Scheme == "ssh" {
		site = "https://" + repository.Hostname()
	}
	switch name := strings.TrimPrefix(repository.Hostname(), "ssh."); {
	case provider == api.GitLab:
		return site + "/api/v4"
	case name == "github.com" || strings.HasSuffix(name, ".ghe.com"):
		return "https://api." + name
	default:
		return site + "/api/v3"
	}
}

var stateWords = map[api.GitProvider]map[wire.CommitState]string{
	api.GitHub: {wire.CommitRollingOut: "pending", wire.CommitDeployed: "success", wire.CommitFailed: "failure", wire.CommitSuperseded: "error"},
	api.GitLab: {wire.CommitRollingOut: "running", wire.CommitDeployed: "success", wire.CommitFailed: "failed", wire.CommitSuperseded: "canceled"},
}

// statusBody is what both providers take.
type statusBody struct {
	State       string `json:"state"`
	Context     string `json:"context"`
	Description string `json:"description"`
}

func (h *host) post(ctx context.Context, mark wire.CommitMark) error {
	body := statusBody{State: stateWords[h.provider][mark.State], Context: h.name, Description: describe(mark)}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.statuses+mark.Hash, bytes.NewReader(wire.Canonical(body)))
	if err != nil {
		return errors.New("the API's URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+h.token)
	err = outbound.Send(h.client, request)
	// A request whose answer was lost is sent again, and GitLab answers 400 to the state that a commit has already.
	if refusal, is := errors.AsType[*outbound.Refusal](err); is && h.provider == api.GitLab && refusal.Says("Cannot transition status") {
		return nil
	}
	return err
}

// describe fits GitHub's rules, which refuse any character of four bytes.
func describe(mark wire.CommitMark) string {
	return wording.Shorten(strings.Map(func(r rune) rune {
		if r > 0xFFFF || unicode.IsControl(r) {
			return '?'
		}
		return r
	}, mark.Description), longestDescription)
}
