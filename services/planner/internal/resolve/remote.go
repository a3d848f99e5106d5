package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/source"
)

// Want asks for a source. One of Request and Pack is set.
type Want struct {
	Request *source.Request `json:"request,omitempty"`
	Pack    *Pack           `json:"pack,omitempty"`
	// Owner is the GitRepository or OCIRepository, if one describes the source.
	Owner api.Key `json:"owner,omitzero"`

	// These say when to fetch and not what, so they are no part of the ID. Zero means the default.
	Interval  time.Duration `json:"-"`
	Timeout   time.Duration `json:"-"`
	Suspended bool          `json:"-"`
	// Confidential says that a template has put a Secret's value into the address, which a failure would quote.
	Confidential bool `json:"-"`
	// Chart is set for a chart in a repository.
	Chart wire.ChartID `json:"-"`
}

// Pack asks for the chart in a folder of a tree.
type Pack struct {
	Tree               api.Digest `json:"tree"`
	Path               string     `json:"path"`
	UpdateDependencies bool       `json:"updateDependencies,omitempty"`
	// Confined is source.Access.Confined for the dependencies.
	Confined bool `json:"confined,omitempty"`
}

// ID covers the credentials too, so that no profile gets content through another's.
func (w Want) ID() api.Digest { return wire.DigestOf(w) }

// SourceKey stands for a source among the things that results are made from.
func SourceKey(id api.Digest) api.Key { return api.Key{Kind: "Source", Name: string(id)} }

// unfetched is the error of a source that has no content now, and is being asked again.
type unfetched struct {
	state   api.State
	message string
}

func (u *unfetched) Error() string { return u.message }

// Public leaves out the address and what its server said.
func (u *unfetched) Public() string {
	if u.state == api.StatePending {
		return "fetching the source"
	}
	return "cannot fetch the source: " + redact.Public(errors.New(u.message))
}

func (r *resolution) fetched(what string, want Want) (wire.Source, error) {
	want.Confidential = r.secrets.shaped
	if r.review != nil {
		return r.fetchedForReview(what, want)
	}
	return r.pinned(what, want)
}

func (r *resolution) pinned(what string, want Want) (wire.Source, error) {
	return usable(what, want, r.pinOf(what, want))
}

// usable returns a pin, which may be nil, if it has content to deploy.
func usable(what string, want Want, pin *wire.Source) (wire.Source, error) {
	switch {
	case want.Suspended && (pin == nil || pin.Blob == ""):
		return wire.Source{}, redact.Errorf("%s is suspended and has not been fetched as it is now", what)
	case pin == nil:
		return wire.Source{}, &unfetched{api.StatePending, "fetching " + what}
	case pin.Failure != "" && !want.Suspended:
		return wire.Source{}, &unfetched{api.StateFailed, fmt.Sprintf("cannot fetch %s: %s", what, pin.Failure)}
	default:
		return *pin, nil
	}
}

func (r *resolution) remoteURL(remote *api.RemoteURL) (api.Digest, error) {
	var access source.Access
	if ref := remote.SecretRef; ref != nil {
		key, err := r.locate(api.KindSecret, ref.Namespace, ref.Name)
		if err != nil {
			return "", err
		}
		secret, err := r.offeredBy(r.getCredential, key, false)
		if err != nil {
			return "", err
		}
		access = accessIn(r.credential(secret.(*corev1.Secret)))
	}
	access.Insecure, access.PlainHTTP = remote.InsecureSkipTLSVerify && len(access.CA) == 0, remote.PlainHTTP
	access.Confined = !r.share.Tenant.IsZero()
	request := &source.Request{URL: &source.URLRequest{URL: remote.URL}, Access: access}
	pin, err := r.fetched(withoutSecrets(remote.URL), Want{Request: request, Interval: duration(remote.Interval)})
	return pin.Blob, err
}

// repository returns the tree of a GitRepository, an OCIRepository or a Bucket.
func (r *resolution) repository(object api.Object) (api.Digest, error) {
	want, err := r.repositoryWant(object)
	if err != nil {
		return "", err
	}
	pin, err := r.fetched(want.Owner.String(), want)
	if err == nil {
		err = r.recheckRepository(object, want, pin)
	}
	if err != nil {
		return "", err
	}
	return pin.Blob, nil
}

// Followed returns what a FleetSync wants fetched. That is the very source which profiles read through the same document.
func (r *Resolver) Followed(sync *api.FleetSync) (Want, error) {
	switch entry := r.stored.Get(sync.Source()); {
	case entry == nil:
		return Want{}, fmt.Errorf("%s does not exist", sync.Source())
	case entry.Origin != nil:
		return Want{}, fmt.Errorf("%s belongs to the bridge; a FleetSync needs a repository that Tender stores and fetches itself", sync.Source())
	case !api.TenantOf(entry.Object).IsZero() && api.TenantOf(entry.Object) != sync.Spec.Tenant:
		return Want{}, fmt.Errorf("%s belongs to tenant %s, so only a FleetSync with that spec.tenant may follow it", sync.Source(), api.TenantOf(entry.Object))
	default:
		return (&resolution{Resolver: r, profile: api.KeyOf(sync), share: r.shareOf(api.TenantOf(entry.Object)), memo: &memo{}}).repositoryWant(entry.Object)
	}
}

// repositoryWant has the request even if a credential is missing.
func (r *resolution) repositoryWant(object api.Object) (Want, error) {
	want := Want{Owner: api.KeyOf(object), Request: &source.Request{}}
	var common *api.SourceSpec
	var certificates *corev1.LocalObjectReference
	var artifact *api.Artifact
	switch object := object.(type) {
	case *api.GitRepository:
		spec := object.Spec
		want.Request.Git, common, artifact = &spec, &spec.SourceSpec, object.Status.Artifact
	case *api.OCIRepository:
		spec := object.Spec
		want.Request.OCI, common, certificates, artifact = &spec, &spec.SourceSpec, spec.CertSecretRef, object.Status.Artifact
	case *api.Bucket:
		artifact = object.Status.Artifact
	}
	if artifact != nil {
		want.Request = &source.Request{URL: &source.URLRequest{URL: artifact.URL, Digest: artifact.Digest}}
		return want, unverifiedByFlux(object)
	}
	if common == nil {
		return want, fmt.Errorf("%s has no artifact yet, and Tender cannot fetch it without Flux's source controller", want.Owner)
	}
	want.Interval, want.Timeout, want.Suspended = duration(common.Interval), duration(common.Timeout), common.Suspend
	common.Interval, common.Timeout, common.Suspend = nil, nil, false

	access := &want.Request.Access
	if ref := common.SecretRef; ref != nil {
		secret, err := r.secretOf(object, ref.Name)
		if err != nil {
			return want, err
		}
		*access = accessIn(secret)
	}
	if certificates != nil {
		secret, err := r.secretOf(object, certificates.Name)
		if err != nil {
			return want, err
		}
		tls := accessIn(secret)
		access.CA, access.ClientCert, access.ClientKey = tls.CA, tls.ClientCert, tls.ClientKey
	}
	access.PlainHTTP = want.Request.OCI != nil && want.Request.OCI.Insecure
	access.Confined = !api.TenantOf(object).IsZero()
	var err error
	if access.Proxy, err = r.proxy(object, common.ProxySecretRef); err != nil {
		return want, err
	}
	r.nameAsker(want.Request)
	want.Request.Trust, err = r.repositoryTrust(object, want)
	return want, err
}

func (r *resolution) proxy(repository api.Object, ref *corev1.LocalObjectReference) (source.Proxy, error) {
	if ref == nil {
		return source.Proxy{}, nil
	}
	secret, err := r.secretOf(repository, ref.Name)
	if err != nil {
		return source.Proxy{}, err
	}
	proxy := source.Proxy{Address: line(secret.Data["address"]), Username: line(secret.Data["username"]), Password: line(secret.Data["password"])}
	if proxy.Address == "" {
		return source.Proxy{}, fmt.Errorf("%s has no key address", api.KeyOf(secret))
	}
	return proxy, nil
}

// nameAsker says which tenant asks, in a request that a credential helper may serve, and in one for a chart, whose
// list of versions is that tenant's alone.
func (r *resolution) nameAsker(request *source.Request) {
	if request.Chart == nil && !request.MayUseHelper() {
		return
	}
	request.Access.Tenant = r.share.Tenant
	if sync := catalog.Lookup[*api.FleetSync](r.stored, r.profile); sync != nil {
		request.Access.Tenant = sync.Spec.Tenant
	}
}

// accessIn reads the keys that Sveltos and Flux give meaning to.
func accessIn(secret *corev1.Secret) source.Access {
	first := func(keys ...string) []byte {
		for _, key := range keys {
			if len(secret.Data[key]) > 0 {
				return secret.Data[key]
			}
		}
		return nil
	}
	return source.Access{
		Username: line(first("username")), Password: line(first("password")), Token: line(first("token", "bearerToken")),
		DockerConfig: first(corev1.DockerConfigJsonKey), Identity: first("identity"), KnownHosts: first("known_hosts"),
		CA: first("ca.crt", "caFile"), ClientCert: first("tls.crt", "certFile"), ClientKey: first("tls.key", "keyFile"),
	}
}

// line drops the line end that a credential gets from the file it was saved in.
func line(value []byte) string { return strings.TrimRight(string(value), "\r\n") }

// withoutSecrets drops the parts of an address that may hold a credential.
func withoutSecrets(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "an invalid URL"
	}
	parsed.User, parsed.RawQuery, parsed.Fragment = nil, "", ""
	return parsed.String()
}

func duration(d *metav1.Duration) time.Duration { return cmp.Or(d, &metav1.Duration{}).Duration }
