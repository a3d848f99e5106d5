package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/limits"
)

// chartAccept is what Helm sends. Without it, some servers answer with a description of the file.
const chartAccept = "application/gzip,application/octet-stream"

func (f *Fetcher) fetchChart(ctx context.Context, req Request, known string) (Artifact, error) {
	chart, access := *req.Chart, req.Access
	u, err := parseURL(chart.RepositoryURL, "https", "http", "oci")
	if err != nil {
		return Artifact{}, err
	}
	if _, err := versionFilter(chart.Version); err != nil {
		return Artifact{}, err
	}
	if u.Scheme == "oci" {
		return fetchOCIChart(ctx, u, req, known)
	}
	s, err := openSite(u, access, chart.PassCredentialsAll)
	if err != nil {
		return Artifact{}, err
	}
	defer s.close()

	entry, err := f.findChart(ctx, s, f.cachedIndex(keyOf(chart.RepositoryURL, access)), chart)
	if err != nil {
		return Artifact{}, err
	}
	if entry.Version == known {
		return unchanged(known), nil
	}
	address, err := chartAddress(s.home, entry)
	if err != nil {
		return Artifact{}, fmt.Errorf("version %s: %w", entry.Version, err)
	}
	var data []byte
	if req.Trust != nil {
		data, err = downloadSignedChart(ctx, s, address, req.Trust, chart.Name, entry.Version)
	} else {
		data, err = downloadChart(ctx, s, address, access, entry.Version)
	}
	if err != nil {
		return Artifact{}, fmt.Errorf("version %s at %s: %w", entry.Version, showURL(address.String()), err)
	}
	return Artifact{Revision: entry.Version, Data: data}, nil
}

// findChart answers an exact version from the cache if it can. A range or a miss needs an index as new as the question.
func (f *Fetcher) findChart(ctx context.Context, s *site, cache *indexCache, chart ChartRequest) (indexEntry, error) {
	asked := time.Now()
	if last := cache.last.Load(); last != nil && exactVersion(chart.Version) != nil && asked.Sub(last.checked) < maxIndexAge {
		if entry, err := last.index.find(chart.Name, chart.Version); err == nil {
			return entry, nil
		}
	}
	current, err := cache.since(ctx, asked, func(last *indexSnapshot) (*indexSnapshot, error) { return f.loadIndex(ctx, s, last) })
	if err != nil {
		return indexEntry{}, fmt.Errorf("index.yaml: %w", err)
	}
	return current.find(chart.Name, chart.Version)
}

// chartAddress resolves an index's link. A relative one keeps the repository's query, which may be its access token.
func chartAddress(repository *url.URL, entry indexEntry) (*url.URL, error) {
	if len(entry.URLs) == 0 {
		return nil, errors.New("the index gives no URL")
	}
	link, err := url.Parse(entry.URLs[0])
	if err != nil {
		return nil, errors.New("the index gives a URL that is not valid")
	}
	address := repository.JoinPath("index.yaml").ResolveReference(link)
	if link.Host == "" && link.RawQuery == "" {
		address.RawQuery = repository.RawQuery
	}
	if _, err := parseURL(address.String(), "https", "http", "oci"); err != nil {
		return nil, fmt.Errorf("the index's link %w", err)
	}
	return address, nil
}

func downloadChart(ctx context.Context, s *site, address *url.URL, access Access, version string) ([]byte, error) {
	if address.Scheme == "oci" {
		return downloadLinkedChart(ctx, s, address, access, version)
	}
	got, err := s.get(ctx, address, getOptions{accept: chartAccept}, limits.DownloadBytes)
	if err != nil {
		return nil, err
	}
	return asChart(got.body)
}

// downloadLinkedChart serves repositories that have moved their charts to a registry and kept their index.
func downloadLinkedChart(ctx context.Context, s *site, address *url.URL, access Access, version string) ([]byte, error) {
	if !s.everywhere && !strings.EqualFold(address.Host, s.home.Host) {
		access = Access{CA: access.CA, Insecure: access.Insecure, PlainHTTP: access.PlainHTTP, Confined: access.Confined, reach: access.reach}
	}
	r, err := openRegistry(address, access)
	if err != nil {
		return nil, err
	}
	defer r.close()
	if r.reference != "" {
		version = r.reference
	}
	manifest, err := r.resolve(ctx, tagOf(version))
	if err != nil {
		return nil, err
	}
	return r.chart(ctx, manifest)
}

// asChart refuses what is no chart, such as a login page, before it is pinned for a fleet.
func asChart(data []byte) ([]byte, error) {
	files, err := archive.Unpack(data)
	if err != nil {
		return nil, fmt.Errorf("not a chart: %w", err)
	}
	if _, found := packedMetadata(files); !found {
		return nil, errors.New("not a chart: the archive has no folder with a Chart.yaml")
	}
	// A server that sends a .tgz with Content-Encoding: gzip has had it unzipped on the way.
	if !bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		return archive.PackInOrder(files)
	}
	return data, nil
}

// packedMetadata returns the Chart.yaml among the files of a chart's archive.
func packedMetadata(files []archive.File) ([]byte, bool) {
	for _, file := range files {
		if _, name, _ := strings.Cut(file.Path, "/"); name == chartFile {
			return file.Data, true
		}
	}
	return nil, false
}
