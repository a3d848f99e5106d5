package planner

import (
	"context"
	"log/slog"
	"runtime/debug"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/folder"
	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/core"
)

// folderReader reads one FleetSync's folder, away from the leader's goroutine.
type folderReader struct {
	// reader belongs to the goroutine of the reading under way, if there is one.
	reader  folder.Reader
	reading bool
	// asked is what the last reading, or the one under way, is of. It is zero if that is outdated.
	asked folderID
	last  *folder.Reading
	// judged says that the last reading has had its verdict, and refusal is that verdict unless it was to accept.
	judged  bool
	refusal *core.Refusal
	// offered says that a commit which is not taken yet would store the FleetSync.
	offered bool
}

// folderID names a folder in one commit.
type folderID struct {
	source         *tracked
	revision, path string
	// tenant decides which keys open the folder, and what it may hold.
	tenant api.Tenant
}

type finishedReading struct {
	of      *folderReader
	reading *folder.Reading
}

func (r *folderReader) forget() { r.asked = folderID{} }

// hasProblems is true during a reading too, which may yet find some.
func (r *folderReader) hasProblems() bool {
	return r.reading || r.last != nil && r.last.Problems != nil
}

// read returns a FleetSync's reader, and whether that has read the folder in the source's last fetch. If not, it will.
func (s *syncs) read(ctx context.Context, log *slog.Logger, sync *api.FleetSync, t *tracked, keys func() folder.Keys) (r *folderReader, done bool) {
	key, id := api.KeyOf(sync), folderID{t, t.latest.Revision, sync.Spec.Path, sync.Spec.Tenant}
	if s.readers[key] == nil {
		s.readers[key] = &folderReader{}
	}
	r = s.readers[key]
	r.offered = true
	if r.reading || r.asked == id {
		return r, !r.reading
	}
	r.reading, r.asked, r.last, r.judged = true, id, nil, false
	files, children := t.files, renderer.Renderer{Pool: s.pool, Owner: key.String()}
	digest := string(t.latest.Blob)
	r.reader.Source, r.reader.Keys, r.reader.Gaps = sync.Source(), keys(), t.gaps
	r.reader.Build = func(ctx context.Context, files []archive.File, dir string) ([]*unstructured.Unstructured, error) {
		return children.Kustomize(ctx, digest, files, dir, nil)
	}
	s.group.Go(func() error {
		reading := readSafely(ctx, log, &r.reader, files, id.path)
		if ctx.Err() == nil {
			select {
			case s.readings <- finishedReading{r, reading}:
			case <-ctx.Done():
			}
		}
		return nil
	})
	return r, false
}

// metFault refuses a commit that causes a panic. Otherwise the commit would stop the next planner too, and each after that.
func metFault(ctx context.Context, log *slog.Logger) []api.FileProblem {
	log.ErrorContext(ctx, "a commit has met a fault in Tender", "stack", string(debug.Stack()))
	return []api.FileProblem{{Message: "the commit has met a fault in Tender, which the planner's log describes"}}
}

func readSafely(ctx context.Context, log *slog.Logger, reader *folder.Reader, files []archive.File, dir string) (reading *folder.Reading) {
	defer func() {
		if recover() != nil {
			reading = &folder.Reading{Problems: metFault(ctx, log)}
		}
	}()
	return reader.Read(ctx, files, dir)
}

func (s *syncs) takeReading(finished finishedReading) {
	finished.of.reading, finished.of.last, s.due = false, finished.reading, true
}

// takeFetch follows each fetch of a repository, and has a reading that was interrupted made again.
func (s *syncs) takeFetch(t *tracked) {
	s.due = true
	for _, r := range s.readers {
		if r.asked.source == t && r.last != nil && r.last.Interrupted {
			r.forget()
		}
	}
}

// sweepReaders drops those of the FleetSyncs that are not stored, and that no commit has offered since the last sweep.
func (s *syncs) sweepReaders() {
	for key, r := range s.readers {
		if s.followers[key] == nil && !r.offered && !r.reading {
			delete(s.readers, key)
		}
		r.offered = false
	}
}
