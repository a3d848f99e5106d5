package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/services/planner/internal/signature"
)

const (
	olderSignatureType = "application/vnd.dev.cosign.artifact.sig.v1+json"

	// A refusal gives this many reasons, of this length.
	mostReasons   = 3
	longestReason = 400
)

// verify returns nil if a trusted signature names the manifest, or if the registry was opened with no trust. All that is
// downloaded afterwards is checked against that manifest's digest.
func (r *registry) verify(ctx context.Context, manifest ocispec.Descriptor) error {
	if r.trust == nil {
		return nil
	}
	digest := manifest.Digest.String()
	cosign, err := r.trust.Cosign()
	if err != nil {
		return signature.Unverified(digest, err)
	}
	search := signatureSearch{registry: r, cosign: cosign, digest: digest}
	if search.amongReferrers(ctx, manifest) || search.underTag(ctx) {
		return nil
	}
	switch {
	case search.failure != nil && len(search.reasons) == 0:
		return fmt.Errorf("the signatures of %s: %w", digest, search.failure)
	case search.failure != nil:
		search.reasons = slices.Insert(search.reasons, 0, "not all signatures could be read: "+search.failure.Error())
	case len(search.reasons) == 0:
		search.reasons = []string{"it is not signed"}
	}
	return signature.Unverified(digest, errors.New(strings.Join(search.reasons, "; ")))
}

// signatureSearch looks for one good signature. A bad one, or one that cannot be downloaded, hides no other.
type signatureSearch struct {
	registry *registry
	cosign   *signature.Cosign
	digest   string

	downloads int
	// reasons say why signatures have not passed, and failure why some were not seen.
	reasons []string
	failure error
}

var errTooManySignatures = fmt.Errorf("there are more than %d", limits.Signatures)

func (s *signatureSearch) amongReferrers(ctx context.Context, manifest ocispec.Descriptor) bool {
	var holders []ocispec.Descriptor
	seen := 0
	err := s.registry.repository.Referrers(ctx, manifest, "", func(page []ocispec.Descriptor) error {
		seen += max(len(page), 1)
		if seen > limits.Tags {
			return errTooManySignatures
		}
		holders = append(holders, slices.DeleteFunc(page, isNoSignature)...)
		return nil
	})
	if err != nil {
		s.failure = registryError(err)
	}
	return slices.ContainsFunc(holders, func(holder ocispec.Descriptor) bool { return s.within(ctx, holder) })
}

// isNoSignature spares the download of what is attached for another purpose. Some registries give the type of a
// manifest's empty config, or none, in place of its own.
func isNoSignature(referrer ocispec.Descriptor) bool {
	return !slices.Contains([]string{signature.BundleMediaType, olderSignatureType, ocispec.MediaTypeEmptyJSON, ""}, referrer.ArtifactType)
}

func (s *signatureSearch) underTag(ctx context.Context) bool {
	holder, err := s.registry.resolve(ctx, strings.Replace(s.digest, ":", "-", 1)+".sig")
	if err != nil && !errors.Is(err, ErrNotFound) {
		s.failure = err
	}
	s.downloads = 0
	return err == nil && s.within(ctx, holder)
}

// within tries the layers of one manifest, the newest first.
func (s *signatureSearch) within(ctx context.Context, holder ocispec.Descriptor) bool {
	if !s.mayDownload() {
		return false
	}
	layers, err := s.registry.layers(ctx, holder)
	if err != nil {
		s.failure = err
	}
	for _, layer := range slices.Backward(layers) {
		if layer.MediaType != signature.BundleMediaType && layer.MediaType != signature.PayloadMediaType || !s.mayDownload() {
			continue
		}
		data, err := s.registry.read(ctx, layer, limits.ManifestBytes)
		if err != nil {
			s.failure = err
			continue
		}
		err = s.cosign.Verify(signature.Layer{MediaType: layer.MediaType, Data: data, Annotations: layer.Annotations}, s.digest)
		if err == nil {
			return true
		}
		if reason := wording.Shorten(err.Error(), longestReason); len(s.reasons) < mostReasons && !slices.Contains(s.reasons, reason) {
			s.reasons = append(s.reasons, reason)
		}
	}
	return false
}

// mayDownload allows a manifest and a layer for each signature.
func (s *signatureSearch) mayDownload() bool {
	s.downloads++
	if s.downloads > 2*limits.Signatures {
		s.failure = errTooManySignatures
		return false
	}
	return true
}
