package helm

import (
	"sync"

	"github.com/tenderfleet/tender/services/deployer/internal/apply"
	"github.com/tenderfleet/tender/services/deployer/internal/fault"
	"github.com/tenderfleet/tender/services/deployer/internal/kube"
)

// prepare writes the chart's crds folders if asked, and then learns what the cluster serves. As with Helm, such CRDs
// belong to no release and are never removed.
func (s *session) prepare(loaded *outline, writeCRDs, overwrite bool) error {
	if writeCRDs && loaded.HasCRDs {
		if err := s.writeCRDs(overwrite); err != nil {
			return err
		}
	}
	return s.learnCapabilities()
}

// observeCRDs reads what the cluster has of the chart's crds folders.
func (s *session) observeCRDs() ([]*apply.Item, error) {
	files, err := listCRDs.Run(s.ctx, s.Renderer, s.Chart.job(), s.Values)
	if err != nil {
		return nil, s.fail(err)
	}
	var objects []*kube.Object
	for _, file := range files {
		inFile, err := read(file.Filename, string(file.File.Data))
		if err != nil {
			return nil, err
		}
		objects = append(objects, inFile...)
	}
	if objects, err = apply.Place(s.ctx, s.Cluster, objects, s.Namespace); err != nil {
		return nil, err
	}
	return apply.Observe(s.ctx, s.Cluster, objects)
}

func (s *session) writeCRDs(overwrite bool) error {
	items, err := s.observeCRDs()
	if err != nil {
		return err
	}
	var due []*apply.Item
	for _, item := range items {
		if item.Live == nil || overwrite {
			due = append(due, item)
		} else if apply.Condition(item.Live, "Established") == nil {
			if err := apply.AwaitServed(s.ctx, s.Cluster, item.Live); err != nil {
				return err
			}
		}
	}
	if err := s.Books.Sync(s.ctx); err != nil {
		return err
	}
	// The server takes its time over CRDs, in which the record can be readied.
	var packing sync.WaitGroup
	defer packing.Wait()
	packing.Go(func() {
		// A panic comes again, and fails the unit, when the record is written.
		defer fault.Recover(new(error))
		s.Chart.packed()
	})
	return s.Writer().Write(s.ctx, due)
}
