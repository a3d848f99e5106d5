package source

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wording"
)

// Mirror keeps a Git repository's last commit in memory, so that the next one costs only what differs. It serves one
// request, and one fetch at a time. The zero value is ready.
type Mirror struct {
	// objects has those of commit, and is nil before the first fetch.
	objects *memory.Storage
	commit  plumbing.Hash
	reached map[plumbing.Hash]bool
	tree    treeCache
	packer  archive.Packer
}

// Follow is Fetch for a Git or OCI repository whose Files are wanted too. They are nil only if it is Unchanged.
func (f *Fetcher) Follow(ctx context.Context, req Request, knownRevision string, mirror *Mirror) (Artifact, error) {
	artifact, err := f.fetch(ctx, req, knownRevision, mirror)
	if err == nil && !artifact.Unchanged && req.Git == nil {
		artifact.Files, err = archive.Unpack(artifact.Data)
	}
	if err == nil && !artifact.Unchanged && artifact.Files == nil {
		artifact.Files = []archive.File{}
	}
	return artifact, err
}

// advance downloads what the mirror lacks of a commit, and returns all but the artifact's Data.
func (m *Mirror) advance(ctx context.Context, remote gitRemote, offered *capability.List, want gitWant, req Request) (Artifact, error) {
	verify := req.Git.Verify
	objects, base := m.objects, m.commit
	if objects == nil {
		objects, base = memory.NewStorage(), plumbing.ZeroHash
	}
	// Another name may have come to stand for the same commit. The mirror keeps no tag.
	if want.commit != base.String() || base.IsZero() || verify != nil && verify.Mode.CoversTag() {
		if err := downloadPack(ctx, remote, offered, want, objects, base); err != nil {
			return Artifact{}, err
		}
	}
	commit, err := findCommit(objects, want.commit)
	if err != nil {
		return Artifact{}, err
	}
	// This comes first, so that no address in an unsigned .gitmodules is ever asked.
	if verify != nil {
		if err := verifyCommit(objects, want, commit.Hash, verify.Mode, req.Trust); err != nil {
			m.keep(objects, base, m.reached)
			return Artifact{}, err
		}
	}
	artifact, reached, err := commitFiles(ctx, objects, commit, req, &m.tree)
	if err != nil {
		return Artifact{}, fmt.Errorf("commit %s: %w", commit.Hash, err)
	}
	m.keep(objects, commit.Hash, reached)
	subject, _, _ := strings.Cut(strings.TrimSpace(commit.Message), "\n")
	artifact.Revision, artifact.Author, artifact.Subject = want.revision(commit.Hash.String()), plainText(commit.Author.Name), plainText(subject)
	return artifact, nil
}

// plainText makes one short line of printable characters, which cannot steer a terminal.
func plainText(text string) string {
	printable := strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, wording.Shorten(text, limits.CommitTextBytes))
	return strings.Join(strings.Fields(printable), " ")
}

// keep takes a commit, and of the objects only those that its tree has reached.
func (m *Mirror) keep(objects *memory.Storage, commit plumbing.Hash, reached map[plumbing.Hash]bool) {
	unreached := func(hash plumbing.Hash, _ plumbing.EncodedObject) bool { return hash != commit && !reached[hash] }
	for _, index := range []map[plumbing.Hash]plumbing.EncodedObject{objects.Objects, objects.Commits, objects.Trees, objects.Blobs, objects.Tags} {
		maps.DeleteFunc(index, unreached)
	}
	m.objects, m.commit, m.reached = objects, commit, reached
}
