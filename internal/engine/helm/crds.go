package helm

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
)

// crdPolicy says which CRDs of a chart's crds folders are written.
type crdPolicy int

const (
	noCRDs crdPolicy = iota
	missingCRDs
	allCRDs
)

// crdPolicy is that of an install, or else of an upgrade. Helm 4's install applies them whether or not they exist.
func (s *session) crdPolicy(loaded *outline, installs bool) crdPolicy {
	switch {
	case !loaded.HasCRDs || s.Options.SkipCRDs:
		return noCRDs
	case installs || s.Options.UpgradeOptions.UpgradeCRDs:
		return allCRDs
	case s.lacksCRDs:
		return missingCRDs
	}
	return noCRDs
}

// prepare writes the chart's crds folders, and then learns what the cluster serves. As with Helm, such CRDs belong to no
// release and are never removed.
func (s *session) prepare(policy crdPolicy) error {
	if policy != noCRDs {
		if err := s.crds().write(policy, s.steps); err != nil {
			return err
		}
	}
	return s.learnCapabilities()
}

// crdFolders are the crds folders of a release's chart and subcharts.
type crdFolders struct {
	*Release
	ctx context.Context
}

func (s *session) crds() crdFolders { return crdFolders{s.Release, s.ctx} }

// due reads what the cluster has of the CRDs that the policy writes.
func (c crdFolders) due(policy crdPolicy) ([]*apply.Item, error) {
	if policy == noCRDs {
		return nil, nil
	}
	items, err := c.observe()
	stays := func(item *apply.Item) bool {
		// A chart's own copy may be older than the one that a profile or a release is there to deploy.
		// A tenant's install leaves all, since nothing shows whose crds folder has made one.
		mayBeOthers := item.Live != nil && (hasOwner(item.Live) || c.Cluster.User() != "")
		return item.Live != nil && policy == missingCRDs || mayBeOthers && !c.Options.UpgradeOptions.UpgradeCRDs
	}
	return slices.DeleteFunc(items, stays), err
}

// wereSkipped reports whether CRDs are missing that skipCRDs may have left out. If the record does not tell that skipCRDs
// was set, all of them must be missing, since an upgrade of the chart leaves its new CRDs out too.
func (c crdFolders) wereSkipped() (bool, error) {
	items, err := c.observe()
	if err != nil {
		return false, err
	}
	exists := func(item *apply.Item) bool { return item.Live != nil }
	if c.OptionsChange == OptionsUnrecorded && slices.ContainsFunc(items, exists) {
		return false, nil
	}
	return len(slices.DeleteFunc(items, exists)) > 0, nil
}

// differ reports whether a write would change any of the CRDs. Only the server knows their defaults, so it is asked.
func (c crdFolders) differ() (bool, error) {
	items, err := c.observe()
	if err != nil {
		return false, err
	}
	for _, item := range items {
		if item.Live == nil {
			return true, nil
		}
		after, err := applyAsGuest(c.ctx, c.Cluster, item.Wanted, true)
		if err != nil {
			return false, redact.Errorf("%s: %w", kube.IDOf(item.Wanted), err)
		}
		if !reflect.DeepEqual(after.Object["spec"], item.Live.Object["spec"]) {
			return true, nil
		}
	}
	return false, nil
}

// observe reads what the cluster has of the chart's crds folders.
func (c crdFolders) observe() ([]*apply.Item, error) {
	files, err := listCRDs.Run(c.ctx, c.Renderer, c.Chart.job(), c.Values)
	if err != nil {
		return nil, err
	}
	var objects []*kube.Object
	for _, file := range files {
		inFile, err := read(file.Filename, string(file.File.Data))
		if err != nil {
			return nil, err
		}
		objects = append(objects, inFile...)
	}
	if objects, err = apply.Place(c.ctx, c.Cluster, objects, c.Namespace); err != nil {
		return nil, err
	}
	return apply.Observe(c.ctx, c.Cluster, objects)
}

func (c crdFolders) write(policy crdPolicy, steps Steps) error {
	items, err := c.due(policy)
	if err != nil {
		return err
	}
	if err := steps.Sync(c.ctx); err != nil {
		return err
	}
	var due []*apply.Item
	for _, item := range items {
		if item.Live == nil || !hasOwner(item.Live) {
			due = append(due, item)
			continue
		}
		live, err := applyAsGuest(c.ctx, c.Cluster, item.Wanted, false)
		if err == nil {
			err = apply.AwaitServed(c.ctx, c.Cluster, live)
		}
		if err != nil {
			return redact.Errorf("%s: %w", kube.IDOf(item.Wanted), err)
		}
	}
	// The server takes its time over CRDs, in which the record can be readied.
	var packing sync.WaitGroup
	defer packing.Wait()
	packing.Go(func() {
		// A panic comes again, and fails the unit, when the record is written.
		defer fault.Recover(new(error))
		c.Chart.packed()
	})
	return c.Writer(steps.Recorded()).Write(c.ctx, due)
}
