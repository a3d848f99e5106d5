package source

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"
	"sync"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// contentFile names a body that is no archive.
const contentFile = "content.yaml"

// EmptyPage returns the digest of what any URL gives that answers with no object.
var EmptyPage = sync.OnceValue(func() api.Digest {
	data, _ := archive.PackInOrder([]archive.File{{Path: contentFile}}) // Only a path or a size can be refused.
	return wire.Sum(data)
})

// validator is the ETag under which a server last gave a revision.
type validator struct{ etag, revision string }

func (f *Fetcher) fetchURL(ctx context.Context, request URLRequest, access Access, known string) (Artifact, error) {
	u, err := parseURL(request.URL, "https", "http", "oci")
	if err != nil {
		return Artifact{}, err
	}
	// A remoteURL's caFile wins over its insecureSkipTLSVerify.
	access.Insecure = access.Insecure && len(access.CA) == 0
	if u.Scheme == "oci" {
		return fetchOCIURL(ctx, u, access, known)
	}
	return f.fetchHTTP(ctx, u, request.Digest, access, known)
}

func (f *Fetcher) fetchHTTP(ctx context.Context, u *url.URL, digest string, access Access, known string) (Artifact, error) {
	s, err := openSite(u, access, false)
	if err != nil {
		return Artifact{}, err
	}
	defer s.close()

	key, etag := keyOf(u.String(), access), ""
	if last, ok := f.etags.Get(key); ok && last.(validator).revision == known {
		etag = last.(validator).etag
	}
	got, err := s.get(ctx, s.home, getOptions{etag: etag}, limits.DownloadBytes)
	if err != nil {
		return Artifact{}, err
	}
	if got.notModified {
		return unchanged(known), nil
	}
	artifact, err := FromBody(got.body, digest)
	if err != nil {
		return Artifact{}, err
	}
	f.etags.Add(key, validator{etag: got.etag, revision: artifact.Revision})
	if artifact.Revision == known {
		return unchanged(known), nil
	}
	return artifact, nil
}

// FromBody makes the artifact of what a URL has answered. digest is that of a URLRequest.
func FromBody(body []byte, digest string) (Artifact, error) {
	if sum := fmt.Sprintf("sha256:%x", sha256.Sum256(body)); strings.HasPrefix(digest, "sha256:") && sum != digest {
		return Artifact{}, fmt.Errorf("the download has the digest %s, not %s", sum, digest)
	}
	files, err := filesOf(body, contentFile)
	if err != nil {
		return Artifact{}, err
	}
	if len(files) == 1 && files[0].Path == contentFile && document.Empty(files[0].Data) {
		files[0].Data = nil // See EmptyPage.
	}
	// The digest is that of the packed files, so a tar that is only made anew is no change.
	data, err := archive.PackInOrder(files)
	if err != nil {
		return Artifact{}, err
	}
	return Artifact{Revision: fmt.Sprintf("sha256:%x", sha256.Sum256(data)), Data: data}, nil
}

// filesOf returns the files of a tar archive, or any other body as one file. Both may be gzipped.
func filesOf(body []byte, name string) ([]archive.File, error) {
	if archive.Is(body) {
		return archive.Unpack(body)
	}
	if unzipped, err := gzip.NewReader(bytes.NewReader(body)); err == nil {
		if body, err = readAtMost(unzipped, limits.TreeBytes); err != nil {
			return nil, err
		}
	}
	return []archive.File{{Path: name, Data: body}}, nil
}

// asText undoes what an editor adds to a text file, and leaves anything else for its parser to refuse.
func asText(data []byte) []byte {
	if text, err := document.Text(data); err == nil {
		return []byte(text)
	}
	return data
}
