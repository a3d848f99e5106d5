package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/config"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/tenderfleet/tender/internal/limits"
)

// scpAddress is Git's short form for SSH: git@host:path.
var scpAddress = regexp.MustCompile(`^((?:[\w.-]+@)?[\w.-]+):([^:]+)$`)

// module is a repository whose tree lies in a folder of the source. The source's own is in ".".
type module struct {
	address *url.URL
	folder  string
	tree    plumbing.Hash
	depth   int
}

// submodules brings the commits of one repository's submodules into its store.
type submodules struct {
	// home is the repository's address, which access is for.
	home    *url.URL
	access  Access
	store   *memory.Storage
	entered int
}

// enter returns the submodule in a folder of its parent, or nil if .gitmodules says to leave it out.
func (s *submodules) enter(ctx context.Context, parent module, folder string, commit plumbing.Hash) (*module, error) {
	s.entered++
	switch {
	case s.entered > limits.Submodules:
		return nil, fmt.Errorf("there are more than %d submodules", limits.Submodules)
	case parent.depth == limits.SubmoduleDepth:
		return nil, fmt.Errorf("submodules lie more than %d deep", limits.SubmoduleDepth)
	}
	entry, err := s.entryOf(parent, folder)
	if err != nil || entry.Option("update") == "none" {
		return nil, err
	}
	address, err := submoduleAddress(parent.address, entry.Option("url"))
	if err != nil {
		return nil, err
	}
	if s.store.Commits[commit] == nil {
		if err := s.download(ctx, address, commit); err != nil {
			return nil, fmt.Errorf("%s: %w", showURL(address.String()), err)
		}
	}
	found, err := findCommit(s.store, commit.String())
	if err != nil {
		return nil, err
	}
	return &module{address: address, folder: folder, tree: found.TreeHash, depth: parent.depth + 1}, nil
}

func (s *submodules) entryOf(parent module, folder string) (*config.Subsection, error) {
	unlisted := errors.New(".gitmodules does not list it")
	tree, err := object.GetTree(s.store, parent.tree)
	if err != nil {
		return nil, err
	}
	file, err := tree.FindEntry(".gitmodules")
	if err != nil {
		return nil, unlisted
	}
	text, err := rawObject(s.store, plumbing.BlobObject, file.Hash)
	listed := config.New()
	if err != nil || config.NewDecoder(bytes.NewReader(asText(text))).Decode(listed) != nil {
		return nil, errors.New(".gitmodules cannot be read")
	}
	for _, entry := range listed.Section("submodule").Subsections {
		if path.Join(parent.folder, entry.Option("path")) == folder {
			return entry, nil
		}
	}
	return nil, unlisted
}

func (s *submodules) download(ctx context.Context, address *url.URL, commit plumbing.Hash) error {
	remote, err := openGit(ctx, address.String(), s.access.forSubmodule(s.home, address))
	if err != nil {
		return err
	}
	defer remote.close()
	refs, err := remote.advertise(ctx)
	if err != nil {
		return err
	}
	want, err := wantCommit(commit.String(), "", refs)
	if err != nil {
		return err
	}
	if err := downloadPack(ctx, remote, refs.Capabilities, want, s.store, plumbing.ZeroHash); err != nil {
		return err
	}
	var size int64
	for _, stored := range s.store.Objects {
		size += stored.Size()
	}
	if size > limits.GitUnpackedBytes || len(s.store.Objects) > limits.GitObjects {
		return fmt.Errorf("with its submodules the repository is larger than %d MiB unpacked, or %d objects", limits.GitUnpackedBytes>>20, limits.GitObjects)
	}
	return nil
}

// submoduleAddress reads a url of .gitmodules.
func submoduleAddress(parent *url.URL, written string) (*url.URL, error) {
	if strings.HasPrefix(written, "./") || strings.HasPrefix(written, "../") {
		address := *parent
		address.Path, address.RawPath = path.Join("/", parent.Path, written), ""
		return &address, nil
	}
	if short := scpAddress.FindStringSubmatch(written); short != nil && !strings.Contains(written, "://") && short[1] != "file" {
		written = "ssh://" + short[1] + "/" + strings.TrimPrefix(short[2], "/")
	}
	address, err := parseURL(written, "https", "http", "ssh")
	if err != nil {
		return nil, fmt.Errorf("its url %w, or begin with ../", err)
	}
	return address, nil
}

// forSubmodule keeps the credentials for the repository's own server. Whoever can push writes the submodule's address.
func (a Access) forSubmodule(home, address *url.URL) Access {
	sameHost := strings.EqualFold(home.Hostname(), address.Hostname())
	if sameHost && home.Scheme == "ssh" && address.Scheme == "ssh" || home.Scheme != "ssh" && sameServer(home, address) {
		return a
	}
	anonymous := Access{CA: a.CA, Proxy: a.Proxy, Confined: a.Confined, reach: a.reach, remoteOnly: !sameHost}
	if sameHost && address.Scheme == "ssh" {
		anonymous.Identity, anonymous.KnownHosts = a.Identity, a.KnownHosts
	}
	return anonymous
}
