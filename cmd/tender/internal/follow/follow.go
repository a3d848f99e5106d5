// Package follow makes the objects that `tender follow` stores. It does no I/O.
package follow

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/pkg/api"
)

// DefaultInterval is how often a repository is polled, unless the user says otherwise.
const DefaultInterval = time.Minute

// Request is what the user has said. A field that is nil or empty keeps what is stored.
type Request struct {
	Namespace, Name string
	URL             *url.URL
	Path            *string
	// At most one of Branch, Tag and SemVer is set.
	Branch, Tag, SemVer string
	Interval            *time.Duration
	PlainHTTP           *bool

	// Secret names a stored Secret with the repository's credentials. Credentials are the entries of one to be stored.
	Secret      string
	Credentials map[string][]byte

	SOPSKey, WebhookSecret []byte

	Provider    api.GitProvider
	APIURL      string
	StatusToken []byte

	Tenant        api.Tenant
	Objects       *api.ObjectGrant
	ClusterLabels []string
}

// Stored is what Tender has under the request's name. Each may be nil.
type Stored struct {
	Sync *api.FleetSync
	Git  *api.GitRepository
	OCI  *api.OCIRepository
	// Credentials is the Secret of CredentialsKey.
	Credentials *corev1.Secret
}

// Key is that of the request's object of a kind.
func (r Request) Key(kind api.Kind) api.Key {
	return api.Key{Kind: kind, Namespace: r.Namespace, Name: r.Name}
}

// CredentialsKey is where the repository's credentials are stored.
func (r Request) CredentialsKey() api.Key {
	return api.Key{Kind: api.KindSecret, Namespace: r.Namespace, Name: r.Name + "-auth"}
}

// Objects returns the Secrets, the repository and the FleetSync, in that order.
func Objects(r Request, stored Stored) ([]api.Object, error) {
	repository, spec, err := r.repository(stored)
	if err != nil {
		return nil, err
	}
	// Profiles may read a repository of that name, and would get the new one's content.
	if stored.Sync == nil && spec.URL != "" && spec.URL != r.URL.String() {
		return nil, fmt.Errorf("%s is stored with another URL; choose another name", api.KeyOf(repository))
	}
	// Credentials that were given for one host go to no other.
	before, err := url.Parse(spec.URL)
	moved := err != nil || before.Scheme != r.URL.Scheme || before.Host != r.URL.Host
	if moved {
		spec.SecretRef = nil
	}
	objects := r.setSource(spec, stored.Credentials)
	// The API is nearly always on the repository's host, and so has its CA.
	ca := r.Credentials[CAKey]
	if ca == nil && !moved && stored.Credentials != nil {
		ca = stored.Credentials.Data[CAKey]
	}
	sync, secrets := r.fleetSync(stored.Sync, api.KeyOf(repository))
	if status := sync.Spec.CommitStatus; moved && status != nil && status.APIURL == "" {
		sync.Spec.CommitStatus = nil
	}
	token, err := r.setCommitStatus(&sync.Spec, ca)
	return slices.Concat(objects, secrets, token, []api.Object{repository, sync}), err
}

func (r Request) head(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: r.Namespace, Name: name}
}

// keptHead has the labels and annotations of a stored object, which an apply without them might remove.
func keptHead(stored metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: stored.Namespace, Name: stored.Name, Labels: stored.Labels, Annotations: stored.Annotations}
}

// repository returns the stored or a new repository, with the request's ref.
func (r Request) repository(stored Stored) (api.Object, *api.SourceSpec, error) {
	if r.URL.Scheme == "oci" {
		return r.ociRepository(stored.OCI)
	}
	if r.PlainHTTP != nil {
		return nil, nil, errors.New("--plain-http is for an oci:// URL; for Git, begin the URL with http://")
	}
	git := &api.GitRepository{TypeMeta: api.KindGitRepository.TypeMeta(), ObjectMeta: r.head(r.Name)}
	git.Spec.Ref.Name = "HEAD"
	if stored.Git != nil {
		git.ObjectMeta, git.Spec = keptHead(stored.Git.ObjectMeta), stored.Git.Spec
	}
	switch {
	case r.Branch == "HEAD":
		git.Spec.Ref = api.GitRef{Name: "HEAD"}
	case cmp.Or(r.Branch, r.Tag, r.SemVer) != "":
		git.Spec.Ref = api.GitRef{Branch: r.Branch, Tag: r.Tag, SemVer: r.SemVer}
	}
	return git, &git.Spec.SourceSpec, nil
}

func (r Request) ociRepository(stored *api.OCIRepository) (api.Object, *api.SourceSpec, error) {
	if r.Branch != "" {
		return nil, nil, errors.New("a registry has no branches; use --tag or --semver")
	}
	oci := &api.OCIRepository{TypeMeta: api.KindOCIRepository.TypeMeta(), ObjectMeta: r.head(r.Name)}
	if stored != nil {
		oci.ObjectMeta, oci.Spec = keptHead(stored.ObjectMeta), stored.Spec
	}
	if cmp.Or(r.Tag, r.SemVer) != "" {
		oci.Spec.Ref = api.OCIRef{Tag: r.Tag, SemVer: r.SemVer}
	}
	if r.PlainHTTP != nil {
		oci.Spec.Insecure = *r.PlainHTTP
	}
	return oci, &oci.Spec.SourceSpec, nil
}

// setSource sets the address, the interval and the credentials. It returns the credentials' Secret, if that is to be stored.
func (r Request) setSource(spec *api.SourceSpec, stored *corev1.Secret) []api.Object {
	spec.URL = r.URL.String()
	if r.Interval != nil {
		spec.Interval = &metav1.Duration{Duration: *r.Interval}
	}
	spec.Interval = cmp.Or(spec.Interval, &metav1.Duration{Duration: DefaultInterval})
	if r.Secret != "" {
		spec.SecretRef = &corev1.LocalObjectReference{Name: r.Secret}
	}
	if len(r.Credentials) == 0 {
		return nil
	}
	name := r.CredentialsKey().Name
	var kept map[string][]byte
	if stored != nil && spec.SecretRef != nil && spec.SecretRef.Name == name {
		kept = stored.Data
	}
	spec.SecretRef = &corev1.LocalObjectReference{Name: name}
	return []api.Object{r.secret(name, mergeCredentials(kept, r.Credentials))}
}

func (r Request) secret(name string, data map[string][]byte) *corev1.Secret {
	return &corev1.Secret{TypeMeta: api.KindSecret.TypeMeta(), ObjectMeta: r.head(name), Data: data}
}

// fleetSync also returns the Secrets that the request has for it.
func (r Request) fleetSync(stored *api.FleetSync, repository api.Key) (sync *api.FleetSync, secrets []api.Object) {
	sync = &api.FleetSync{TypeMeta: api.KindFleetSync.TypeMeta(), ObjectMeta: r.head(r.Name)}
	if stored != nil {
		sync.ObjectMeta, sync.Spec = keptHead(stored.ObjectMeta), stored.Spec
	}
	spec := &sync.Spec
	spec.SourceRef = api.SyncSource{Kind: repository.Kind, Name: repository.Name}
	if r.Path != nil {
		spec.Path = *r.Path
	}
	spec.Tenant, spec.Objects = cmp.Or(r.Tenant, spec.Tenant), cmp.Or(r.Objects, spec.Objects)
	if r.ClusterLabels != nil {
		spec.ClusterLabels = r.ClusterLabels
	}
	add := func(suffix, entry string, value []byte) *corev1.Secret {
		secret := r.secret(r.Name+suffix, map[string][]byte{entry: value})
		secrets = append(secrets, secret)
		return secret
	}
	if r.SOPSKey != nil {
		key := add("-sops", "identity"+api.SOPSKeySuffix, r.SOPSKey)
		key.Labels = map[string]string{api.LabelSOPSKey: "true"}
		tenancy.Stamp(key, spec.Tenant)
	}
	if r.WebhookSecret != nil {
		spec.Webhook = &api.PushWebhook{SecretRef: corev1.LocalObjectReference{Name: add("-webhook", api.TokenKey, r.WebhookSecret).Name}}
	}
	return sync, secrets
}

// setCommitStatus returns the token's Secret, if that is to be stored.
func (r Request) setCommitStatus(spec *api.FleetSyncSpec, ca []byte) (secrets []api.Object, err error) {
	if r.Provider == "" && r.APIURL == "" && r.StatusToken == nil {
		return nil, nil
	}
	status := *cmp.Or(spec.CommitStatus, &api.CommitStatus{})
	status.Provider, status.APIURL = cmp.Or(r.Provider, status.Provider), cmp.Or(r.APIURL, status.APIURL)
	if r.StatusToken != nil {
		secret := r.secret(r.Name+"-status", map[string][]byte{api.TokenKey: r.StatusToken})
		if ca != nil {
			secret.Data[CAKey] = ca
		}
		status.SecretRef.Name, secrets = secret.Name, []api.Object{secret}
	}
	if status.Provider == "" || status.SecretRef.Name == "" {
		return nil, errors.New("to report a commit's status, give both --commit-status and --commit-status-token-file")
	}
	spec.CommitStatus = &status
	return secrets, nil
}
