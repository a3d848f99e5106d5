// Package helm installs, upgrades and uninstalls ordinary Helm releases. It is the only package that imports Helm.
//
// Helm 4's library renders, in a child process. Helm 3's orders hooks and keeps the records. Every request to the cluster
// is Tender's own, so that it can be cancelled, is on record before it is sent, and deletes only what nothing else wants.
package helm

import (
	"context"
	"errors"
	"io"
	"log"
	"slices"
	"strings"
	"sync"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/render"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	defaultTimeout = 5 * time.Minute
	defaultHistory = 2
)

// Release is one release on one cluster, and what is wanted of it.
type Release struct {
	Cluster         *kube.Client
	Namespace, Name string
	Options         api.HelmOptions
	Exclusions      []api.DriftExclusion
	// Secrets is updated when the chart looks a Secret up, and when a stored revision turns out to be made with one.
	Secrets *render.Secrets

	// Seal is that of the revision which Tender last made or trusted, or "". Deploy renews it.
	Seal string
	// Exposed, if set, reports whether a tenant that does not own the release may write its records.
	Exposed func(context.Context) (bool, error)

	// The rest is not needed to uninstall.
	Chart    *Archive
	Values   map[string]any
	Renderer renderer.Renderer
	Renders  *Renders
	// Digest covers the chart, the values and all that Finish does.
	Digest api.Digest
	// Finish applies the profile's patches, labels and annotations. Alters says whether that may change anything.
	Finish func([]*kube.Object) ([]*kube.Object, error)
	Alters bool
	// Stamp is the part of Finish that adds the labels and annotations.
	Stamp func([]*kube.Object)
	// OptionsChange says whether the release was deployed with other options.
	OptionsChange OptionsChange
	// Skipped is what the recorded options have left out.
	Skipped wire.Skips
	// Failures counts the attempts that failed in a row.
	Failures int
	// OnLookup, if set, is told each path that the chart asks the cluster for.
	OnLookup func(path string)
}

// Steps are the parts of an action that Tender does itself. Helm decides when each is due, between its hooks and its
// writes of the release's record, so these are the only calls that go back up to the caller.
type Steps interface {
	// Claim puts the release's objects on record. Those of its earlier revisions go on record as stale, unless wanted.
	Claim(ctx context.Context, wanted, former []wire.OwnedObject) error
	// Sync returns once the record is on disk. It comes before any write.
	Sync(ctx context.Context) error
	// Written records the state in which items were left.
	Written(items []*apply.Item)
	// Prune deletes the stale objects, as far as nothing else wants them.
	Prune(ctx context.Context) error
	// Discard removes the objects of a release that is uninstalled.
	Discard(ctx context.Context, objects []wire.OwnedObject, propagation metav1.DeletionPropagation) error
	// Undo removes those of the objects that the failed action has made.
	Undo(ctx context.Context, objects []wire.OwnedObject) error
	// Wait says that the action has nothing to do but wait, and for what.
	Wait(message string)
	// Recorded lists the objects on the unit's record, the stale ones too.
	Recorded() []wire.OwnedObject
	// Permissions says what the unit has been allowed to delete.
	Permissions() ledger.Permissions
}

// session is one action on a release. Helm's interfaces take no context, so it carries one.
type session struct {
	*Release
	ctx context.Context
	// steps is nil in a session that only reads.
	steps   Steps
	config  *action.Configuration
	records *records
	// seals are those of the revisions that may be carried out.
	seals []string
	// standIn is set for an install or an upgrade.
	standIn *standIn
	// observed is the live state of the release's objects, from the check before the first write.
	observed map[api.ObjectID]*apply.Item
	// replaced has the objects of the deployed revision, until an upgrade has written its own.
	replaced map[api.ObjectID]*kube.Object
	// parsed has the objects of each manifest that has been read.
	parsed map[string][]*kube.Object
	// cause is the first error that Tender has handed to Helm, which passes on only its text, and sometimes not that.
	cause  error
	opened time.Time
	// lacksCRDs says that an upgrade is due for CRDs that skipCRDs had left out.
	lacksCRDs bool
	// deletedHooks are those that may still be going, by their finalizers.
	deletedHooks map[api.ObjectID]*kube.Object
	// uninstalling tells Tender's own uninstall from the one by which Helm undoes an atomic install.
	uninstalling bool
}

// silenceHelm stops Helm's warnings on the standard logger, which quote values.
var silenceHelm = sync.OnceFunc(func() { log.SetOutput(io.Discard) })

// newSession knows none of the release's revisions.
func (r *Release) newSession(ctx context.Context) *session {
	silenceHelm()
	s := &session{Release: r, ctx: ctx, opened: time.Now(), parsed: map[string][]*kube.Object{}, deletedHooks: map[api.ObjectID]*kube.Object{}}
	s.records, s.seals = newRecords(s), []string{r.Seal}
	s.config = &action.Configuration{
		KubeClient: guardedCluster{cluster{s}, s}, Releases: storage.Init(guardedRecords{s.records, s}),
		Log: func(string, ...any) {}, HookOutputFunc: func(_, _, _ string) io.Writer { return io.Discard },
	}
	s.config.Releases.MaxHistory = s.maxHistory()
	return s
}

func (r *Release) open(ctx context.Context) (*session, error) {
	s := r.newSession(ctx)
	err := s.records.load()
	if slices.ContainsFunc(s.records.history, func(rel *release.Release) bool { return rel.Labels[apply.MarkConfidential] != "" }) {
		r.Secrets.Deployed = true
	}
	return s, err
}

func (r *Release) timeout() time.Duration {
	if t := r.Options.Timeout; t != nil && t.Duration > 0 {
		return t.Duration
	}
	return defaultTimeout
}

func (r *Release) maxHistory() int {
	if asked := r.Options.UpgradeOptions.MaxHistory; asked != nil {
		return max(1, int(*asked))
	}
	return defaultHistory
}

// Writer is how the release's objects are written, given those on the unit's record.
func (r *Release) Writer(recorded []wire.OwnedObject) *apply.Writer {
	return &apply.Writer{
		Cluster: r.Cluster, Manager: apply.ManagerHelm, Exclusions: r.Exclusions, Lenient: r.Options.DisableOpenAPIValidation, Record: recorded,
	}
}

// fail notes an error on its way into Helm, so that explain can restore it.
func (s *session) fail(err error) error {
	if s.cause == nil {
		s.cause = err
	}
	return err
}

// explain gives Helm's error its cause back.
func (s *session) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case s.cause == nil:
		return errors.New(strings.TrimSpace(err.Error()))
	case s.cause.Error() == "", strings.Contains(err.Error(), "post render"), !strings.Contains(err.Error(), s.cause.Error()):
		return s.cause
	}
	return caused{err.Error(), s.cause}
}

type caused struct {
	text  string
	cause error
}

func (c caused) Error() string { return c.text }
func (c caused) Unwrap() error { return c.cause }
