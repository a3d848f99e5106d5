package helm

import (
	"cmp"
	"context"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/release"

	"github.com/tenderfleet/tender/internal/wire"
)

// Installed is a release as it was found, before it is uninstalled.
type Installed struct {
	session *session
	// Exists is false if there is nothing to uninstall. Ours says that Tender made or adopted the release.
	Exists, Ours bool
	// Objects are those of every revision that may have left some.
	Objects []wire.OwnedObject
}

// Find reads the release's records.
func (r *Release) Find(ctx context.Context) (*Installed, error) {
	s, err := r.open(ctx)
	if err != nil {
		return nil, err
	}
	return s.find()
}

// FindWhenIdle is Find, once no helm command is at work on the release.
func (r *Release) FindWhenIdle(ctx context.Context) (*Installed, error) {
	s, err := r.openWhenIdle(ctx)
	if err != nil {
		return nil, err
	}
	return s.find()
}

func (s *session) find() (_ *Installed, err error) {
	found, last := &Installed{session: s}, s.records.last()
	if last == nil || last.Info.Status == release.StatusUninstalled && s.Options.UninstallOptions.KeepHistory {
		return found, nil
	}
	found.Exists, found.Ours = true, last.Labels[labelDigest] != ""
	found.Objects, err = s.formerObjects()
	return found, err
}

// Uninstall runs the hooks, discards the objects, and ends the release's records.
func (i *Installed) Uninstall(steps Steps) error {
	i.session.steps = steps
	return i.session.explain(i.session.uninstall(i.session.Options.UninstallOptions.KeepHistory))
}

func (s *session) uninstall(keepHistory bool) error {
	o := s.Options.UninstallOptions
	trusted, err := s.trusts(s.records.last())
	if err != nil {
		return err
	}
	s.uninstalling = true
	defer func() { s.uninstalling = false }()
	skipHooksThatRan(s.records.last()) // The copy shares its hooks with the record.
	uninstall := action.NewUninstall(s.config)
	uninstall.KeepHistory, uninstall.DisableHooks = keepHistory, s.Options.DisableHooks || o.DisableHooks || !trusted
	uninstall.DeletionPropagation, uninstall.Timeout = cmp.Or(o.DeletionPropagation, "background"), s.timeout()
	if _, err := uninstall.Run(s.Name); err != nil {
		return err
	}
	return s.cause // Helm passes over a record that it could not write.
}
