package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/signature"
)

const (
	defaultBranch = "master"
	headName      = "HEAD"
	branchPrefix  = "refs/heads/"
	tagPrefix     = "refs/tags/"

	maxAdvertisement = 64 << 20
)

// gitRemote carries Git's upload-pack exchange. go-git's own transports are not used: the one for SSH ignores the
// context while it connects and reads the host's SSH settings, and neither bounds what it receives.
type gitRemote interface {
	// advertise returns the server's list of references.
	advertise(ctx context.Context) (*packp.AdvRefs, error)
	// upload sends a request, once, and returns the answer.
	upload(ctx context.Context, request []byte) (io.ReadCloser, error)
	close()
}

// errDifference says that what a server sent as the difference from the last commit did not make up the next one.
var errDifference = errors.New("the difference is of no use")

// fetchGit takes a nil mirror for a repository that nothing follows.
func fetchGit(ctx context.Context, req Request, known string, mirror *Mirror) (Artifact, error) {
	artifact, err := fetchCommit(ctx, req, known, mirror)
	if errors.Is(err, errDifference) {
		mirror.objects = nil
		return fetchCommit(ctx, req, known, mirror)
	}
	return artifact, err
}

func fetchCommit(ctx context.Context, req Request, known string, mirror *Mirror) (Artifact, error) {
	remote, err := openGit(ctx, req.Git.URL, req.Access)
	if err != nil {
		return Artifact{}, err
	}
	defer remote.close()

	refs, err := remote.advertise(ctx)
	if err != nil {
		return Artifact{}, err
	}
	want, err := pickCommit(req.Git.Ref, refs)
	if err != nil {
		return Artifact{}, err
	}
	// The commit may be abbreviated, and the known revision never is.
	if strings.HasPrefix(known, want.revision(want.commit)) {
		return unchanged(known), nil
	}
	if mirror == nil {
		artifact, err := new(Mirror).advance(ctx, remote, refs.Capabilities, want, req)
		if err == nil {
			artifact.Data, err = archive.Pack(artifact.Files)
		}
		artifact.Files = nil
		return artifact, err
	}
	artifact, err := mirror.advance(ctx, remote, refs.Capabilities, want, req)
	switch {
	case err == nil:
		artifact.Data, err = mirror.packer.Pack(artifact.Files)
	case mirror.objects != nil && ctx.Err() == nil && !errors.Is(err, signature.ErrUnverified):
		err = errDifference
	}
	return artifact, err
}

func openGit(ctx context.Context, address string, access Access) (gitRemote, error) {
	u, err := parseURL(address, "https", "http", "ssh")
	if err != nil {
		return nil, err
	}
	if u.Scheme == "ssh" {
		return dialSSH(ctx, u, access)
	}
	s, err := openSite(u, access, false)
	if err != nil {
		return nil, err
	}
	return &httpRemote{site: s}, nil
}

func decodeAdvertisement(r io.Reader) (*packp.AdvRefs, error) {
	refs := packp.NewAdvRefs()
	err := refs.Decode(io.LimitReader(r, maxAdvertisement))
	switch {
	case errors.Is(err, packp.ErrEmptyAdvRefs), err == nil && refs.IsEmpty():
		return nil, fmt.Errorf("%w: the repository is empty", ErrNotFound)
	case err != nil:
		return nil, errNoGit
	}
	return refs, nil
}

var errNoGit = errors.New("the answer is not that of a Git server with a SHA-1 repository")

// gitWant is what to ask of a server, and which commit to take from the answer.
type gitWant struct {
	// name is the branch, tag or reference, if there is one.
	name string
	// commit is a hash or the start of one.
	commit string
	tips   []plumbing.Hash
	// history says that the commit lies somewhere behind the tips.
	history bool
}

func (w gitWant) revision(commit string) string {
	if w.name == "" {
		return "sha1:" + commit
	}
	return w.name + "@sha1:" + commit
}

func pickCommit(ref api.GitRef, refs *packp.AdvRefs) (gitWant, error) {
	switch {
	case ref.Commit != "":
		return wantCommit(strings.ToLower(ref.Commit), ref.Branch, refs)
	case ref.Name == headName:
		return wantHead(refs)
	case ref.Name != "":
		return wantReference("reference", "", strings.TrimSuffix(ref.Name, "^{}"), refs)
	case ref.SemVer != "":
		var tags []string
		for name := range refs.References {
			if tag, isTag := strings.CutPrefix(name, tagPrefix); isTag {
				tags = append(tags, tag)
			}
		}
		slices.Sort(tags)
		tag, err := pickVersion(ref.SemVer, tags)
		if err != nil {
			return gitWant{}, fmt.Errorf("a tag for %w", err)
		}
		return wantReference("tag", tagPrefix, tag, refs)
	case ref.Tag != "":
		return wantReference("tag", tagPrefix, ref.Tag, refs)
	}
	want, err := wantReference("branch", branchPrefix, cmp.Or(ref.Branch, defaultBranch), refs)
	if err != nil && ref.Branch == "" {
		err = fmt.Errorf("%w (it is the default: set ref.branch for another)", err)
	}
	return want, err
}

// wantHead asks for the default branch. A server that does not say which that is gives the revision the name HEAD.
func wantHead(refs *packp.AdvRefs) (gitWant, error) {
	for _, link := range refs.Capabilities.Get(capability.SymRef) {
		if branch, isHead := strings.CutPrefix(link, headName+":"+branchPrefix); isHead {
			return wantReference("the default branch", branchPrefix, branch, refs)
		}
	}
	if refs.Head == nil {
		return gitWant{}, fmt.Errorf("the default branch: %w; name a branch that exists", ErrNotFound)
	}
	return gitWant{name: headName, commit: refs.Head.String(), tips: []plumbing.Hash{*refs.Head}}, nil
}

func wantReference(kind, prefix, name string, refs *packp.AdvRefs) (gitWant, error) {
	tip, found := refs.References[prefix+name]
	if !found {
		return gitWant{}, fmt.Errorf("%s %s: %w", kind, name, ErrNotFound)
	}
	commit, annotated := refs.Peeled[prefix+name]
	if !annotated {
		commit = tip
	}
	return gitWant{name: name, commit: commit.String(), tips: []plumbing.Hash{tip}}, nil
}

// wantCommit asks for the commit alone where the server allows that, and otherwise for the history that may hold it.
func wantCommit(commit, branch string, refs *packp.AdvRefs) (gitWant, error) {
	if plumbing.IsHash(commit) {
		hash := plumbing.NewHash(commit)
		if refs.Capabilities.Supports(capability.AllowReachableSHA1InWant) || slices.Contains(slices.Collect(maps.Values(refs.References)), hash) {
			return gitWant{name: branch, commit: commit, tips: []plumbing.Hash{hash}}, nil
		}
	}
	want := gitWant{name: branch, commit: commit, history: true}
	for name, tip := range refs.References {
		if name == branchPrefix+branch || branch == "" && (strings.HasPrefix(name, branchPrefix) || strings.HasPrefix(name, tagPrefix)) {
			want.tips = append(want.tips, tip)
		}
	}
	if len(want.tips) == 0 {
		return gitWant{}, fmt.Errorf("branch %s: %w", branch, ErrNotFound)
	}
	return want, nil
}
