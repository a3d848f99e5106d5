package helm

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
)

// Archive is a packed chart, which all clusters share. Only the renderer's children open it.
type Archive struct {
	data   []byte
	digest string
	// outlining lets one child make the outline for all who wait for it.
	outlining *semaphore.Weighted
	outline   atomic.Pointer[outline]
	// packed is empty until there is an outline.
	packed func() packedFiles
}

// NewArchive has no error: a fault in the archive shows when the chart is used.
func NewArchive(data []byte) (*Archive, error) {
	a := &Archive{data: data, digest: string(wire.Sum(data)), outlining: semaphore.NewWeighted(1)}
	pack := sync.OnceValue(func() packedFiles { return packFiles(a.outline.Load().Chart.Files) })
	a.packed = func() packedFiles {
		if a.outline.Load() == nil {
			return packedFiles{}
		}
		return pack()
	}
	return a, nil
}

func (a *Archive) job() renderer.Job {
	job := renderer.Job{Stage: renderer.StageChart, Digest: a.digest, Content: a.data}
	if known := a.outline.Load(); known != nil {
		job.File = known.Chart.Name()
	}
	return job
}

func (a *Archive) load(ctx context.Context, r renderer.Renderer) (*outline, error) {
	if err := a.outlining.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer a.outlining.Release(1)
	if known := a.outline.Load(); known != nil {
		return known, nil
	}
	made, err := outlineChart.Run(ctx, r, a.job(), struct{}{})
	if err == nil {
		a.outline.Store(made)
	}
	return made, err
}

// load returns an outline that all clusters share.
func (s *session) load() (*outline, error) {
	loaded, err := s.Chart.load(s.ctx, s.Renderer)
	if err == nil && loaded.OutsideSchema != "" && !s.Options.SkipSchemaValidation {
		err = fault.Lasting(errors.New(loaded.OutsideSchema))
	}
	if err != nil {
		return nil, s.fail(redact.Errorf("the chart cannot be used: %w", err))
	}
	return loaded, nil
}
