package helm

import (
	"bytes"
	"slices"

	"helm.sh/helm/v3/pkg/release"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func read(name, manifest string) ([]*kube.Object, error) {
	docs, err := document.Read(name, []byte(manifest))
	objects := make([]*kube.Object, len(docs))
	for i, doc := range docs {
		objects[i] = &kube.Object{Object: doc.Content}
	}
	return objects, err
}

// objects reads and places a manifest. Helm hands the same text over several times, so it is read once.
func (s *session) objects(manifest string) ([]*kube.Object, error) {
	if objects, known := s.parsed[manifest]; known {
		return objects, nil
	}
	objects, err := read("the chart's output", manifest)
	if err == nil {
		objects, err = apply.Place(s.ctx, s.Cluster, objects, s.Namespace)
	}
	if err == nil {
		s.parsed[manifest] = objects
	}
	return objects, err
}

// storedObjects returns a revision's objects as they are written. Their kinds need not be served any more.
func (s *session) storedObjects(rel *release.Release) ([]*kube.Object, error) {
	objects, err := s.objects(rel.Manifest)
	if err != nil {
		return nil, redact.Errorf("read the manifest of revision %d: %w", rel.Version, err)
	}
	for _, o := range objects {
		apply.MarkForRelease(o, s.Namespace, s.Name)
	}
	return objects, nil
}

// formerObjects lists what the last deployed revision, and each attempt since, may have made.
func (s *session) formerObjects() (former []wire.OwnedObject, err error) {
	for _, rel := range slices.Backward(s.records.history) {
		if rel.Info.Status == release.StatusUninstalled {
			break
		}
		objects, err := s.storedObjects(rel)
		if err != nil {
			return nil, err
		}
		former = append(former, apply.AllOwned(objects)...)
		if rel.Info.Status == release.StatusDeployed {
			break
		}
	}
	return former, nil
}

// finished returns a chart's objects as they are written: patched, placed and marked.
func (s *session) finished(made *rendered) ([]*kube.Object, error) {
	objects, err := s.patched(made)
	if err != nil {
		return nil, err
	}
	if objects, err = apply.Place(s.ctx, s.Cluster, objects, s.Namespace); err != nil {
		return nil, err
	}
	for _, o := range objects {
		if o.GetName() == "" {
			return nil, redact.Errorf("a %s of the chart has no metadata.name", o.GetKind())
		}
		apply.MarkForRelease(o, s.Namespace, s.Name)
	}
	s.parsed[made.Manifest] = objects
	return objects, nil
}

// gate is Helm's post-renderer: the one call that comes after rendering and before the first write.
type gate struct {
	*session
	admission *Admission
}

// Run implements postrender.PostRenderer. What Helm passes is the stand-in's output, which is empty.
func (g *gate) Run(*bytes.Buffer) (*bytes.Buffer, error) {
	objects, err := g.finished(g.standIn.rendered)
	if err == nil {
		err = g.admit(objects)
	}
	return bytes.NewBufferString(g.standIn.Manifest), g.fail(err)
}

// admit puts the objects on record, and refuses those that are not the release's to write.
func (g *gate) admit(objects []*kube.Object) error {
	if err := g.steps.Claim(g.ctx, apply.AllOwned(objects), g.admission.former); err != nil {
		return err
	}
	if err := apply.Served(g.ctx, g.Cluster, objects); err != nil {
		return err
	}
	items, err := apply.ObserveForWriting(g.ctx, g.Cluster, objects)
	if err != nil {
		return err
	}
	recorded := g.steps.Recorded()
	g.observed = map[api.ObjectID]*apply.Item{}
	for _, item := range items {
		g.observed[kube.IDOf(item.Wanted)] = item
		if err := g.admission.Check(item, recorded); err != nil {
			return err
		}
	}
	return nil
}
