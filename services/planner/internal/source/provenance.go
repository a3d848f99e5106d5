package source

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/services/planner/internal/signature"
)

// downloadSignedChart is downloadChart for a chart that must come with a provenance file.
func downloadSignedChart(ctx context.Context, s *site, address *url.URL, trust *signature.Trust, name, version string) ([]byte, error) {
	if address.Scheme == "oci" {
		return nil, signature.Unverified("the chart", errors.New("the index links to a registry: name that in repositoryURL, with signatureVerification"))
	}
	beside := *address
	beside.Path += ".prov"
	if beside.RawPath != "" {
		beside.RawPath += ".prov"
	}
	provenance, err := s.get(ctx, &beside, getOptions{}, limits.ManifestBytes)
	if errors.Is(err, ErrNotFound) {
		return nil, signature.Unverified("the chart", errors.New("it has no provenance file"))
	}
	if err != nil {
		return nil, fmt.Errorf("its provenance file: %w", err)
	}
	got, err := s.get(ctx, address, getOptions{accept: chartAccept, asStored: true}, limits.DownloadBytes)
	if err != nil {
		return nil, err
	}
	if err := trust.VerifyProvenance(name, version, got.body, provenance.body); err != nil {
		return nil, signature.Unverified("the chart", err)
	}
	// downloadChart would have had this unzipped on the way. Other bytes would deploy the chart again.
	if unzipped, err := gzip.NewReader(bytes.NewReader(got.body)); err == nil && got.zipped {
		if got.body, err = readAtMost(unzipped, limits.DownloadBytes); err != nil {
			return nil, err
		}
	}
	return asChart(got.body)
}
