package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
)

const defaultTag = "latest"

var pinnedByDigest = regexp.MustCompile(`^oci://.*@sha\d+:[0-9a-f]+$`)

func fetchOCI(ctx context.Context, req Request, known string) (Artifact, error) {
	spec, access := req.OCI, req.Access
	u, err := parseURL(spec.URL, "oci")
	if err != nil {
		return Artifact{}, err
	}
	access.PlainHTTP = access.PlainHTTP || spec.Insecure
	r, err := openRegistry(u, access)
	if err != nil {
		return Artifact{}, err
	}
	defer r.close()
	r.trust = req.Trust

	reference, err := r.pickReference(ctx, spec.Ref)
	if err != nil {
		return Artifact{}, err
	}
	return r.artifact(ctx, reference, known, func(layers []ocispec.Descriptor) ([]byte, error) {
		wanted := spec.LayerSelector.MediaType
		i := slices.IndexFunc(layers, func(l ocispec.Descriptor) bool { return wanted == "" || l.MediaType == wanted })
		if i < 0 {
			return nil, fmt.Errorf("%s has no layer of the media type %s", reference, wanted)
		}
		files, err := r.files(ctx, layers[i:i+1])
		if err != nil {
			return nil, err
		}
		return archive.PackInOrder(withoutIgnored(files, spec.Ignore))
	})
}

func fetchOCIURL(ctx context.Context, u *url.URL, access Access, known string) (Artifact, error) {
	r, err := openRegistry(u, access)
	if err != nil {
		return Artifact{}, err
	}
	defer r.close()
	return r.artifact(ctx, cmp.Or(r.reference, defaultTag), known, func(layers []ocispec.Descriptor) ([]byte, error) {
		files, err := r.files(ctx, layers)
		if err != nil {
			return nil, err
		}
		return archive.PackInOrder(files)
	})
}

func (r *registry) pickReference(ctx context.Context, ref api.OCIRef) (string, error) {
	switch {
	case r.reference != "":
		return "", errors.New("the URL must name no tag or digest: use ref")
	case ref.Digest != "", ref.SemVer == "":
		return cmp.Or(ref.Digest, ref.Tag, defaultTag), nil
	}
	filter, err := regexp.Compile(ref.SemVerFilter)
	if err != nil {
		return "", fmt.Errorf("semverFilter: %w", err)
	}
	return r.pickTag(ctx, ref.SemVer, filter)
}

// artifact calls pack unless the reference still leads to the known revision.
func (r *registry) artifact(ctx context.Context, reference, known string, pack func([]ocispec.Descriptor) ([]byte, error)) (Artifact, error) {
	manifest, err := r.resolve(ctx, reference)
	if err != nil {
		return Artifact{}, err
	}
	revision := ociRevision(reference, manifest)
	if revision == known {
		return unchanged(known), nil
	}
	if err := r.verify(ctx, manifest); err != nil {
		return Artifact{}, err
	}
	layers, err := r.layers(ctx, manifest)
	if err != nil {
		return Artifact{}, err
	}
	data, err := pack(layers)
	return Artifact{Revision: revision, Data: data}, err
}

func ociRevision(reference string, manifest ocispec.Descriptor) string {
	if reference == manifest.Digest.String() {
		return reference
	}
	return reference + "@" + manifest.Digest.String()
}

// files returns the files of layers, in order. Of two files with one path, the later file keeps the path, as a tree
// needs. The earlier file moves into a folder, since its manifests count too.
func (r *registry) files(ctx context.Context, layers []ocispec.Descriptor) ([]archive.File, error) {
	var (
		all        []archive.File
		downloaded int64
		quota      archive.Quota
		places     = map[string]int{}
	)
	for i, layer := range layers {
		downloaded += layer.Size
		if downloaded > limits.DownloadBytes {
			return nil, tooLarge(limits.DownloadBytes)
		}
		data, err := r.read(ctx, layer, limits.DownloadBytes)
		if err != nil {
			return nil, err
		}
		name := contentFile
		if i > 0 {
			name = fmt.Sprintf("content-%d.yaml", i+1)
		}
		files, err := filesOf(data, name)
		if err != nil {
			return nil, fmt.Errorf("layer %d: %w", i+1, err)
		}
		for _, file := range files {
			if err := quota.Add(int64(len(file.Data))); err != nil {
				return nil, err
			}
			if earlier, taken := places[file.Path]; taken {
				all[earlier].Path = fmt.Sprintf("before-layer-%d/%s", i+1, file.Path)
			}
			places[file.Path] = len(all)
			all = append(all, file)
		}
	}
	return all, nil
}
