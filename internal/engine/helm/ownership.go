package helm

import (
	"slices"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
)

// mayImport is Helm's check of ownership, which here also knows of inheritance.
func (g *gate) mayImport(item *apply.Item) error {
	if item.Live == nil || g.takeOwnership || g.Books.Inherited(item.Live) {
		return nil
	}
	id, owner := kube.IDOf(item.Wanted), apply.ReleaseOf(item.Live)
	switch {
	case owner == g.Namespace+"/"+g.Name:
	case owner != "":
		return redact.Errorf("%s exists and cannot be imported into the release: it belongs to the release %s; takeOwnership would take it", id, redact.Safe(owner))
	case !slices.ContainsFunc(g.former, func(h wire.OwnedObject) bool { return h.ObjectID == id }):
		return redact.Errorf("%s exists and cannot be imported into the release: it lacks Helm's ownership metadata; takeOwnership would take it", id)
	}
	return nil
}

// admission returns the check that an install or an upgrade would make of each object.
func (s *session) admission(installs bool) (func(*apply.Item) error, error) {
	former, err := s.formerObjects()
	g := &gate{session: s, former: former, takeOwnership: s.Options.UpgradeOptions.TakeOwnership}
	if installs {
		g.takeOwnership = s.Options.InstallOptions.TakeOwnership
	}
	return g.mayImport, err
}
