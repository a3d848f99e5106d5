package wire

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// BlobSubject holds one piece of a blob.
func BlobSubject(d api.Digest, piece int) string { return fmt.Sprintf("tender.blob.%s.%d", d, piece) }

const holderPrefix = "for-"

// HolderSubject holds the subject of a message whose body is a blob.
func HolderSubject(d api.Digest, holder string) string {
	return fmt.Sprintf("tender.blob.%s.%s%.16s", d, holderPrefix, Sum([]byte(holder)))
}

// BlobOf undoes BlobSubject and HolderSubject.
func BlobOf(subject string) (d api.Digest, isHolder bool) {
	digest, rest, _ := strings.Cut(strings.TrimPrefix(subject, "tender.blob."), ".")
	return api.Digest(digest), strings.HasPrefix(rest, holderPrefix)
}

// GarbageSubject holds the last Garbage, which has the type TypeGarbage.
const (
	GarbageSubject               = "tender.condemned"
	TypeGarbage    contract.Type = "dev.tender.blob.condemn.v1"
)

// Garbage lists blobs that a planner may drop at any moment, even after it has lost the lead. Whoever needs one of
// them stores it again.
type Garbage struct {
	Blobs []api.Digest `json:"blobs"`
}

// Blobs lists the blobs that the plan names, apart from its revisions.
func (p *Plan) Blobs() []api.Digest {
	blobs := []api.Digest{p.Access.Kubeconfig, p.Access.Checks, p.Management, p.List}
	blobs = slices.AppendSeq(blobs, maps.Values(p.Queries))
	for i := range p.Jobs {
		blobs = append(blobs, p.Jobs[i].View, p.Jobs[i].NextView)
	}
	return blobs
}

// Revisions lists the revisions that the plan names.
func (p *Plan) Revisions() (revisions []api.Digest) {
	for i := range p.Jobs {
		revisions = append(append(revisions, p.Jobs[i].Revision, p.Jobs[i].Next), p.Jobs[i].Kept...)
	}
	return revisions
}

// Blobs lists the blobs that the revision names.
func (r *Revision) Blobs() (blobs []api.Digest) {
	contents := slices.Clone(r.PatchesFrom)
	for _, digest := range r.Resources {
		blobs = append(blobs, digest)
	}
	for _, job := range r.CheckJobs {
		blobs = append(blobs, job.Blob)
	}
	for _, unit := range r.Units {
		contents = append(contents, unit.Contents()...)
		if unit.Release != nil {
			blobs = append(blobs, unit.Release.Chart)
		}
	}
	for _, content := range contents {
		blobs = append(blobs, content.Blob)
		if content.Decrypted() {
			blobs = append(blobs, content.Decoy)
		}
	}
	return blobs
}
