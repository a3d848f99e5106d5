package render

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenderfleet/tender/internal/content/template/seal"
	"github.com/tenderfleet/tender/internal/wire"
)

// CheckJob returns a copy of a check's Job. It is no template, and gets none of the profile's patches.
func (s *Store) CheckJob(ctx context.Context, revision *wire.Revision, job *wire.CheckJob) (map[string]any, error) {
	shared, err := s.objects.Get(ctx, job.Blob)
	if err != nil {
		return nil, err
	}
	content := runtime.DeepCopyJSON(shared)
	if revision.Sealed {
		content = seal.OpenParsed(content)
	}
	return content, nil
}
