package helm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/redact"
)

// failureGrace lets work that was cut short still record that its revision failed.
const failureGrace = 3 * time.Second

// recordField is the key of a revision in its Secret.
const recordField = "release"

// records is Helm's Secret storage for one release, read once. Helm asks for the history many times in an action.
type records struct {
	driver.Driver
	secrets secrets
	encoder encoder
	// history is what the cluster holds, oldest first.
	history []*release.Release
}

func newRecords(s *session) *records {
	bound := secrets{s.Cluster.Core().Secrets(s.Namespace), s}
	return &records{Driver: driver.NewSecrets(bound), secrets: bound, encoder: encoder{archive: s.Chart}}
}

func (r *records) load() (err error) {
	r.history, err = r.Driver.Query(map[string]string{"name": r.secrets.session.Name, "owner": "helm"})
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return redact.Errorf("read the release's history: %w", err)
	}
	slices.SortFunc(r.history, func(a, b *release.Release) int { return a.Version - b.Version })
	for _, rel := range r.history {
		maps.DeleteFunc(rel.Labels, func(key, _ string) bool { return slices.Contains(driver.GetSystemLabels(), key) })
		// A rollback would read such a hook on Helm's own goroutine, where nothing can recover its panic.
		rel.Hooks = slices.DeleteFunc(rel.Hooks, func(hook *release.Hook) bool { return hook == nil })
	}
	return nil
}

// last returns a copy of the newest revision, or nil.
func (r *records) last() *release.Release {
	if len(r.history) == 0 {
		return nil
	}
	return snapshot(r.history[len(r.history)-1])
}

// snapshot keeps what Helm changes in a revision apart from what is stored.
func snapshot(rel *release.Release) *release.Release {
	copied := *rel
	copied.Info, copied.Labels = new(*rel.Info), maps.Clone(rel.Labels)
	return &copied
}

func recordKey(rel *release.Release) string {
	return fmt.Sprintf("sh.helm.release.v1.%s.v%d", rel.Name, rel.Version)
}

func (r *records) index(key string) int {
	return slices.IndexFunc(r.history, func(rel *release.Release) bool { return recordKey(rel) == key })
}

func (r *records) Get(key string) (*release.Release, error) {
	if at := r.index(key); at >= 0 {
		return snapshot(r.history[at]), nil
	}
	return nil, driver.ErrReleaseNotFound
}

func (r *records) Query(labels map[string]string) (found []*release.Release, err error) {
	for _, rel := range r.history {
		if status, asked := labels["status"]; !asked || status == rel.Info.Status.String() {
			found = append(found, snapshot(rel))
		}
	}
	if found == nil {
		return nil, driver.ErrReleaseNotFound
	}
	return found, nil
}

// fits is false of a record that is left to Helm's driver, which may get it a few bytes smaller.
func fits(secret *corev1.Secret) bool { return len(secret.Data[recordField]) <= corev1.MaxSecretSize }

func (r *records) Create(key string, rel *release.Release) error {
	r.secrets.session.standIn.complete(rel)
	secret, err := r.encoder.secret(key, rel, "createdAt")
	if err != nil || !fits(secret) {
		err = r.Driver.Create(key, rel)
	} else {
		_, err = r.secrets.Create(r.secrets.session.ctx, secret, metav1.CreateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		return driver.ErrReleaseExists
	}
	if err != nil {
		return err
	}
	s := r.secrets.session
	r.history, s.seals = append(r.history, snapshot(rel)), append(s.seals, s.sealOf(rel))
	return nil
}

func (r *records) Update(key string, rel *release.Release) error {
	secret, err := r.encoder.secret(key, rel, "modifiedAt")
	if err != nil || !fits(secret) {
		err = r.Driver.Update(key, rel)
	} else {
		_, err = r.secrets.Update(r.secrets.session.ctx, secret, metav1.UpdateOptions{})
	}
	if err != nil {
		return err
	}
	if at := r.index(key); at >= 0 {
		r.history[at] = snapshot(rel)
	}
	return nil
}

func (r *records) Delete(key string) (*release.Release, error) {
	rel, err := r.Get(key)
	if err != nil {
		return nil, err
	}
	s := r.secrets.session
	if err = s.steps.Sync(s.ctx); err == nil {
		err = r.secrets.Delete(s.ctx, key, metav1.DeleteOptions{})
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, s.fail(err)
	}
	at := r.index(key)
	r.history = slices.Delete(r.history, at, at+1)
	return rel, nil
}

// secrets gives the driver's requests the session's context.
type secrets struct {
	typedcorev1.SecretInterface
	session *session
}

func (c secrets) List(_ context.Context, options metav1.ListOptions) (*corev1.SecretList, error) {
	return c.SecretInterface.List(c.session.ctx, options)
}

func (c secrets) Create(_ context.Context, secret *corev1.Secret, options metav1.CreateOptions) (created *corev1.Secret, err error) {
	s := c.session
	if size := len(secret.Data[recordField]); size > corev1.MaxSecretSize {
		return nil, s.fail(fault.Lasting(redact.Errorf(
			"the release's record takes %d bytes, and the Secret that Helm keeps it in holds 1 MiB (%d); the chart or its values must get smaller", size, corev1.MaxSecretSize)))
	}
	if err := s.steps.Sync(s.ctx); err != nil {
		return nil, s.fail(err)
	}
	create := func() (err error) {
		created, err = c.SecretInterface.Create(s.ctx, secret, options)
		return err
	}
	if asked := s.Options.InstallOptions.CreateNamespace; asked == nil || *asked {
		err = apply.InNamespace(s.ctx, s.Cluster, s.Namespace, create)
	} else {
		err = create()
	}
	return created, s.fail(err)
}

func (c secrets) Update(_ context.Context, secret *corev1.Secret, options metav1.UpdateOptions) (*corev1.Secret, error) {
	s, ctx := c.session, c.session.ctx
	if ctx.Err() != nil && secret.Labels["status"] == release.StatusFailed.String() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), failureGrace)
		defer cancel()
	} else if err := s.steps.Sync(ctx); err != nil {
		return nil, s.fail(err)
	}
	updated, err := c.SecretInterface.Update(ctx, secret, options)
	return updated, s.fail(err)
}
