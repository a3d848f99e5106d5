package source

import (
	"crypto/sha256"
	"fmt"
	"net/http"

	"oras.land/oras-go/v2/registry/remote"

	"github.com/tenderfleet/tender/internal/limits"
)

const digestHeader = "Docker-Content-Digest"

// headCompleter answers a HEAD from a GET where a registry leaves out the digest or the size, or has no HEAD. ORAS
// gives up on such a registry.
type headCompleter struct{ remote.Client }

func (c headCompleter) Do(req *http.Request) (*http.Response, error) {
	res, err := c.Client.Do(req)
	if err != nil || req.Method != http.MethodHead || !isIncomplete(res) {
		return res, err
	}
	res.Body.Close()
	get := req.Clone(req.Context())
	get.Method = http.MethodGet
	res, err = c.Client.Do(get)
	if err != nil || res.StatusCode != http.StatusOK {
		return res, err
	}
	defer res.Body.Close()
	manifest, err := readAtMost(res.Body, limits.ManifestBytes)
	if err != nil {
		return nil, err
	}
	head := *res
	head.Body, head.ContentLength = http.NoBody, int64(len(manifest))
	if head.Header.Get(digestHeader) == "" {
		head.Header.Set(digestHeader, fmt.Sprintf("sha256:%x", sha256.Sum256(manifest)))
	}
	return &head, nil
}

func isIncomplete(head *http.Response) bool {
	if head.StatusCode == http.StatusOK {
		return head.Header.Get(digestHeader) == "" || head.ContentLength <= 0
	}
	return head.StatusCode == http.StatusMethodNotAllowed || head.StatusCode == http.StatusNotImplemented
}
