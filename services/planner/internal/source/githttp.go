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
	res, err := r.do(ctx, http.MethodGet, address, http.Header{"User-Agent": {gitUserAgent}}, nil)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	r.service = res.Request.URL.ResolveReference(&url.URL{Path: "../" + uploadPack})
	return decodeAdvertisement(res.Body)
}

func (r *httpRemote) upload(ctx context.Context, request []byte) (io.ReadCloser, error) {
	header := http.Header{
		"User-Agent":   {gitUserAgent},
		"Content-Type": {"application/x-" + uploadPack + "-request"},
		"Accept":       {"application/x-" + uploadPack + "-result"},
	}
	res, err := r.do(ctx, http.MethodPost, r.service, header, bytes.NewReader(request))
	if err != nil {
		return nil, err
	}
	return res.Body, nil
}
