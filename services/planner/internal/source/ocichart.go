package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/services/planner/internal/signature"
)

const (
	chartMediaType       = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	legacyChartMediaType = "application/tar+gzip"

	// mostManifests bounds the search for a chart behind an image index.
	mostManifests = 64
)

func fetchOCIChart(ctx context.Context, u *url.URL, req Request, known string) (Artifact, error) {
	chart := *req.Chart
	r, err := openRegistry(u.JoinPath(chart.Name), req.Access)
	if err != nil {
		return Artifact{}, err
	}
	defer r.close()
	r.trust = req.Trust

	if digest := chart.digest(); digest != "" {
		return r.chartByDigest(ctx, digest, known)
	}
	tag, manifest, err := r.findVersion(ctx, chart.Version)
	if err != nil {
		return Artifact{}, err
	}
	revision := ociRevision(versionOf(tag), manifest)
	if revision == known {
		return unchanged(known), nil
	}
	data, err := r.chart(ctx, manifest)
	if err == nil && r.trust != nil {
		err = checkVersion(data, versionOf(tag))
	}
	return Artifact{Revision: revision, Data: data}, err
}

// checkVersion refuses a signed chart under another version's tag. A signature does not cover the tag, so anybody who
// can push could bring an old release back as the newest.
func checkVersion(data []byte, tagged string) error {
	version, err := versionIn(data)
	if err == nil && strings.TrimPrefix(version, "v") != strings.TrimPrefix(tagged, "v") {
		return signature.Unverified("version "+tagged, fmt.Errorf("the signed chart has the version %q", plainText(version)))
	}
	return err
}

func versionIn(data []byte) (string, error) {
	files, err := archive.Unpack(data)
	if err != nil {
		return "", err
	}
	text, _ := packedMetadata(files)
	chart, err := parseMetadata(text)
	return chart.Version, err
}

// chartByDigest looks at no tag, so the version in its revision is the chart's own.
func (r *registry) chartByDigest(ctx context.Context, digest, known string) (Artifact, error) {
	if strings.HasSuffix(known, "@"+digest) {
		return unchanged(known), nil
	}
	manifest, err := r.resolve(ctx, digest)
	if err != nil {
		return Artifact{}, err
	}
	data, err := r.chart(ctx, manifest)
	if err != nil {
		return Artifact{}, err
	}
	version, err := versionIn(data)
	return Artifact{Revision: ociRevision(version, manifest), Data: data}, err
}

// findVersion returns the tag for a version or a range. A tag in the chart's name must fit it, and then decides.
func (r *registry) findVersion(ctx context.Context, wanted string) (tag string, manifest ocispec.Descriptor, err error) {
	if r.reference != "" {
		if _, err := pickVersion(wanted, []string{versionOf(r.reference)}); err != nil {
			return "", manifest, fmt.Errorf("the tag %s in chartName does not fit chartVersion %s", r.reference, wanted)
		}
		manifest, err = r.resolve(ctx, r.reference)
		return r.reference, manifest, err
	}
	// Some registries let one pull and not list, so an exact version is tried as it is written.
	if exactVersion(wanted) != nil {
		manifest, err = r.resolve(ctx, tagOf(wanted))
		if !errors.Is(err, ErrNotFound) {
			return tagOf(wanted), manifest, err
		}
	}
	if tag, err = r.pickTag(ctx, wanted, nil); err != nil {
		return "", manifest, err
	}
	manifest, err = r.resolve(ctx, tag)
	return tag, manifest, err
}

// chart downloads the chart of a manifest, or the only one behind an image index.
func (r *registry) chart(ctx context.Context, manifest ocispec.Descriptor) ([]byte, error) {
	if err := r.verify(ctx, manifest); err != nil {
		return nil, err
	}
	layers, err := r.chartLayers(ctx, manifest)
	switch {
	case err != nil:
		return nil, err
	case len(layers) == 0:
		return nil, errors.New("not a chart: no layer has the media type " + chartMediaType)
	case len(layers) > 1:
		return nil, fmt.Errorf("the image index holds %d charts; name the manifest of one in chartName, as NAME@sha256:HEX", len(layers))
	}
	data, err := r.read(ctx, layers[0], limits.DownloadBytes)
	if err != nil {
		return nil, err
	}
	return asChart(data)
}

// chartLayers follows image indexes, and returns each different chart that it finds.
func (r *registry) chartLayers(ctx context.Context, root ocispec.Descriptor) (charts []ocispec.Descriptor, err error) {
	manifests := []ocispec.Descriptor{root}
	for next := 0; next < len(manifests); next++ {
		data, err := r.read(ctx, manifests[next], limits.ManifestBytes)
		if err != nil {
			return nil, err
		}
		var listed struct{ Manifests, Layers []ocispec.Descriptor }
		if json.Unmarshal(data, &listed) != nil {
			return nil, fmt.Errorf("not a chart: %s is neither a manifest nor an image index", manifests[next].Digest)
		}
		manifests = append(manifests, listed.Manifests...)
		if len(manifests) > mostManifests {
			return nil, fmt.Errorf("the image index lists more than %d manifests", mostManifests)
		}
		at := slices.IndexFunc(listed.Layers, isChartLayer)
		if at >= 0 && !slices.ContainsFunc(charts, func(chart ocispec.Descriptor) bool { return chart.Digest == listed.Layers[at].Digest }) {
			charts = append(charts, listed.Layers[at])
		}
	}
	return charts, nil
}

func isChartLayer(layer ocispec.Descriptor) bool {
	return layer.MediaType == chartMediaType || layer.MediaType == legacyChartMediaType
}
