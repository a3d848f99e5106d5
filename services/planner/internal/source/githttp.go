package source

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
)

const (
	uploadPack = "git-upload-pack"
	// gitUserAgent begins as Git's does, since some hosts speak the protocol to nothing else.
	gitUserAgent = "git/2.0 (" + userAgent + ")"
)

// httpRemote speaks Git's smart HTTP protocol.
type httpRemote struct {
	*site
	// service is where the repository turned out to be, after redirects.
	service *url.URL
}

func (r *httpRemote) advertise(ctx context.Context) (*packp.AdvRefs, error) {
	address := r.home.JoinPath("info", "refs")
	address.RawQuery = "service=" + uploadPack
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", gitUserAgent)
	res, err := r.do(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	r.service = res.Request.URL.ResolveReference(&url.URL{Path: "../" + uploadPack})
	return decodeAdvertisement(res.Body)
}

func (r *httpRemote) upload(ctx context.Context, request []byte) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, r.service.String(), bytes.NewReader(request))
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", gitUserAgent)
	req.Header.Set("Content-Type", "application/x-"+uploadPack+"-request")
	req.Header.Set("Accept", "application/x-"+uploadPack+"-result")
	res, err := r.do(req)
	if err != nil {
		return nil, err
	}
	return res.Body, nil
}
