package source

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/pkg/api"
)

// Helper is a Docker credential helper that the operator allows. It logs in as the operator, so it says where and for whom.
type Helper struct {
	// Name ends that of the program docker-credential-NAME.
	Name string
	// Registries are hosts, each with the folder that the helper is kept to, if any.
	Registries []string
	// Tenants and Reviewers get the helper too. The platform always does.
	Tenants   []api.Tenant
	Reviewers bool
}

var (
	helperName     = regexp.MustCompile(`^[a-zA-Z0-9][\w.-]*$`)
	helperRegistry = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9.-]*(:\d+)?(/[a-z0-9][a-z0-9._-]*)*$`)
)

// ParseHelper reads a helper as in "name=gcr registry=gcr.io/acme tenant=teams/shop reviewers=true". Registries and
// tenants may be repeated.
func ParseHelper(text string) (h Helper, err error) {
	for _, word := range strings.Fields(text) {
		key, value, _ := strings.Cut(word, "=")
		namespace, name, _ := strings.Cut(value, "/")
		switch {
		case key == "name" && h.Name == "" && helperName.MatchString(value):
			h.Name = strings.TrimPrefix(value, helperPrefix)
		case key == "registry" && helperRegistry.MatchString(strings.TrimSuffix(value, "/")):
			h.Registries = append(h.Registries, value)
		case key == "tenant" && namespace != "" && name != "":
			h.Tenants = append(h.Tenants, api.Tenant{Namespace: namespace, Name: name})
		case key == "reviewers" && (value == "true" || value == "false"):
			h.Reviewers = value == "true"
		default:
			return h, fmt.Errorf("%q is none of name=NAME, registry=HOST[/FOLDER], tenant=NAMESPACE/NAME and reviewers=true; spaces part them", word)
		}
	}
	if h.Name == "" || len(h.Registries) == 0 {
		return h, errors.New("needs name=NAME, and registry=HOST for each registry that the helper is meant for")
	}
	return h, nil
}

func (h Helper) serves(repository *url.URL) bool {
	return slices.ContainsFunc(h.Registries, func(registry string) bool {
		host, folder, _ := strings.Cut(registry, "/")
		return dockerHost(host) == dockerHost(repository.Host) && within(folder, repository.Path)
	})
}

// ErrNotForReviewers says that a registry wants a login, and that its helper is not for a reviewer's plan.
var ErrNotForReviewers = errors.New("the credential helper is not for reviewers")

// withheld says why a request does not get the helper, or is nil if it does.
func (h Helper) withheld(req Request, repository *url.URL) error {
	access := req.Access
	plain := (access.PlainHTTP || req.OCI != nil && req.OCI.Insecure) && !isLoopback(repository.Hostname())
	switch {
	case !access.Tenant.IsZero() && !slices.Contains(h.Tenants, access.Tenant):
		return fmt.Errorf("the credential helper is not for the tenant %s", access.Tenant)
	case req.ForReviewer && !h.Reviewers:
		return ErrNotForReviewers
	case plain, access.Insecure, len(access.CA) > 0, access.Proxy != Proxy{}:
		// Each of these lets whoever writes the source read the operator's login on its way.
		return errors.New("the credential helper is not used over plain HTTP, with unchecked TLS, or with a source's own CA or proxy")
	}
	return nil
}

// helperFor returns the first helper that a request may use. If there is only one that it may not, withheld says why.
func helperFor(helpers []Helper, req Request) (helper *Helper, host string, withheld error) {
	repository := req.anonymousRegistry()
	if repository == nil {
		return nil, "", nil
	}
	for i, h := range helpers {
		if !h.serves(repository) {
			continue
		}
		if withheld = h.withheld(req, repository); withheld == nil {
			return &helpers[i], repository.Host, nil
		}
	}
	return nil, "", withheld
}

// MayUseHelper reports whether the request is for a chart or an OCIRepository in a registry, and has no login of its own.
func (r Request) MayUseHelper() bool { return r.anonymousRegistry() != nil }

func (r Request) anonymousRegistry() *url.URL {
	var address, name string
	switch access := r.Access; {
	case access.Username != "", access.Password != "", access.Token != "", len(access.DockerConfig) > 0:
	case r.Chart != nil:
		address, name = r.Chart.RepositoryURL, r.Chart.Name
	case r.OCI != nil:
		address = r.OCI.URL
	}
	u, err := parseURL(address, "oci")
	if err != nil || u.User != nil {
		return nil
	}
	// A chart's name may end in a tag or a digest.
	u = u.JoinPath(name)
	if end := strings.IndexAny(u.Path, ":@"); end >= 0 {
		u.Path = u.Path[:end]
	}
	return u
}
