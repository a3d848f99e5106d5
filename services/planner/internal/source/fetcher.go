// Package source fetches charts, URLs, Git repositories and OCI artifacts, in memory and within bounds.
//
// It reads no credential of the host but through the helpers that it is given, and no file but those of a Folder that it is given. Errors hold no password, token or query string.
package source

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/utils/lru"

	"github.com/tenderfleet/tender/internal/content/archive"
)

const (
	// longestFetch ends a fetch whose caller sets no earlier end.
	longestFetch = 5 * time.Minute

	cachedIndexes = 128
	cachedETags   = 4096
)

// ErrNotFound says that the server answered, and has no such repository, chart, version, reference or file.
var ErrNotFound = errors.New("not found")

// Artifact is the content of a source at one revision.
type Artifact struct {
	// Revision is a chart's version (with @digest in a registry), ref@sha1:commit for Git, tag@digest for an OCI
	// artifact, and the digest of the content for an HTTP URL.
	Revision string
	// Data is a chart's .tgz, or else the source's files as archive.Unpack reads them.
	Data []byte
	// Unchanged says that the known revision is current. Data is then empty.
	Unchanged bool
	// Author and Subject are those of a Git commit. Anybody who can push may have written them.
	Author, Subject string
	// Files are those in Data. Only Follow gives them, and nobody may change them.
	Files []archive.File
	// Gaps are the paths in a Git commit that give no files: submodules, and links to nothing.
	Gaps []string
}

// Fetcher fetches sources. It is safe for concurrent use.
type Fetcher struct {
	// Reach bounds the requests that are Confined. Set it before the first fetch.
	Reach Reach

	// mu makes finding or adding an index one step.
	mu      sync.Mutex
	indexes *lru.Cache
	// parsing is held while an index is parsed, which bounds the memory that this takes.
	parsing *semaphore.Weighted
	etags   *lru.Cache
	logins  *logins
}

// NewFetcher returns a fetcher with empty caches.
func NewFetcher(helpers ...Helper) *Fetcher {
	return &Fetcher{
		indexes: lru.New(cachedIndexes), parsing: semaphore.NewWeighted(1), etags: lru.New(cachedETags),
		logins: &logins{helpers: helpers, now: time.Now},
	}
}

// Fetch returns a source's current content. knownRevision is empty, or what an equal request gave before.
func (f *Fetcher) Fetch(ctx context.Context, req Request, knownRevision string) (Artifact, error) {
	return f.fetch(ctx, req, knownRevision, nil)
}

func (f *Fetcher) fetch(ctx context.Context, req Request, knownRevision string, mirror *Mirror) (Artifact, error) {
	if err := req.validate(); err != nil {
		return Artifact{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, longestFetch)
	defer cancel()

	req.Access.reach = f.Reach
	var artifact Artifact
	err := f.logins.with(ctx, req, func(req Request) (err error) {
		artifact, err = f.download(ctx, req, knownRevision, mirror)
		return err
	})
	if err != nil {
		return Artifact{}, err
	}
	return artifact, nil
}

func (f *Fetcher) download(ctx context.Context, req Request, known string, mirror *Mirror) (Artifact, error) {
	switch {
	case req.Chart != nil:
		return f.fetchChart(ctx, req, known)
	case req.URL != nil:
		return f.fetchURL(ctx, *req.URL, req.Access, known)
	case req.Git != nil:
		return fetchGit(ctx, req, known, mirror)
	}
	return fetchOCI(ctx, req, known)
}

// explain says what has failed, and without credentials.
func explain(ctx context.Context, req Request, err error) error {
	// A connection that the context closed fails in many ways, none of which names the cause.
	if ctx.Err() != nil {
		err = fmt.Errorf("the server did not finish answering: %w", ctx.Err())
	}
	return redact(fmt.Errorf("%s: %w", req.describe(), err), req.Access)
}

func (r Request) describe() string {
	switch {
	case r.Chart != nil:
		return fmt.Sprintf("chart %s in %s", r.Chart.Name, showURL(r.Chart.RepositoryURL))
	case r.URL != nil:
		return showURL(r.URL.URL)
	case r.Git != nil:
		return "Git repository " + showURL(r.Git.URL)
	}
	return "OCI repository " + showURL(r.OCI.URL)
}

func unchanged(revision string) Artifact { return Artifact{Revision: revision, Unchanged: true} }

// cacheKey keeps what one set of credentials could read from requests with other credentials.
type cacheKey [sha256.Size]byte

func keyOf(address string, access Access) cacheKey {
	encoded, _ := json.Marshal(Request{URL: &URLRequest{URL: address}, Access: access}) // Strings and bytes always encode.
	return sha256.Sum256(encoded)
}

// minSecretLength keeps a password such as "a" from being cut out of every word of a message.
const minSecretLength = 4

var urlInText = regexp.MustCompile(`\b[a-z]+://[^\s"]*[^\s":,]`)

// showURL returns an address without its user, password and query.
func showURL(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return "the address"
	}
	return u.Scheme + "://" + u.Host + u.EscapedPath()
}

// redacted is an error with cleaned text. It answers errors.Is, but does not give up the original.
type redacted struct {
	text  string
	cause error
}

func (e *redacted) Error() string        { return e.text }
func (e *redacted) Is(target error) bool { return errors.Is(e.cause, target) }

// redact removes what libraries and servers repeat in their messages: signed addresses and credentials.
func redact(err error, access Access) error {
	text := urlInText.ReplaceAllStringFunc(err.Error(), func(address string) string {
		if strings.ContainsAny(address, "?@") {
			return showURL(address)
		}
		return address
	})
	secrets := []string{access.Token, access.Password, access.Proxy.Password}
	if access.Password != "" {
		secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte(access.Username+":"+access.Password)))
	}
	if proxy := access.Proxy; proxy.Password != "" {
		secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte(proxy.Username+":"+proxy.Password)))
	}
	for _, secret := range secrets {
		secret = strings.TrimSpace(secret)
		if len(secret) >= minSecretLength {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return &redacted{text: text, cause: err}
}
