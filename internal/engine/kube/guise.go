package kube

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/redact"
)

const (
	// rightsLag is how long an API server's authorizer may take to learn of a role that has been written.
	rightsLag = time.Second
	// firstRightsWait is the first pause after a denial within that time. Each further one is twice as long.
	firstRightsWait = 10 * time.Millisecond
)

// guise is the user that a client impersonates.
type guise struct {
	user string
	// rightsChanged is when the user's roles were last written, or nil.
	rightsChanged atomic.Pointer[time.Time]
	// confirmed is the target that is known to honour the impersonation. confirming lets one request find out for all.
	confirmed  atomic.Pointer[target]
	confirming sync.Mutex
}

// As returns the client that impersonates a user in every request. It shares this client's kubeconfig and limits.
// A client that impersonates gives no way back to the kubeconfig's own rights, or to another user's.
func (c *Client) As(user string) *Client {
	if c.guise != nil || user == "" {
		panic("only a client with the kubeconfig's own rights can impersonate, and only a user with a name")
	}
	client, known := c.guises.Load(user)
	if !known {
		client, _ = c.guises.LoadOrStore(user, newClient(c.link, &guise{user: user}))
	}
	return client.(*Client)
}

// User is whom the client impersonates, or "".
func (c *Client) User() string {
	if c.guise == nil {
		return ""
	}
	return c.guise.user
}

// RightsChanged says that the roles of the client's user have just been written. For a moment, denied requests are sent again,
// and watches wait.
func (c *Client) RightsChanged() { c.guise.rightsChanged.Store(new(time.Now())) }

// header names the user and no groups. client-go then adds nothing of a kubeconfig that impersonates by itself.
func (g *guise) header(asked http.Header) http.Header {
	header := make(http.Header, len(asked)+1)
	maps.Copy(header, asked)
	maps.DeleteFunc(header, func(key string, _ []string) bool {
		return strings.HasPrefix(http.CanonicalHeaderKey(key), "Impersonate-")
	})
	header.Set(authenticationv1.ImpersonateUserHeader, g.user)
	return header
}

// send repeats a denied request for as long as the authorizer may not know of the user's newest roles.
func (g *guise) send(request *http.Request, exchange roundTripper) (*http.Response, error) {
	// A watch outlives the rights that it is granted with, so it waits until the authorizer knows of those that are gone.
	if changed := g.rightsChanged.Load(); changed != nil && isWatch(request) {
		if err := clock.Sleep(request.Context(), rightsLag-time.Since(*changed)); err != nil {
			return nil, err
		}
	}
	for wait := firstRightsWait; ; wait *= 2 {
		response, err := exchange(request)
		changed := g.rightsChanged.Load()
		canRepeat := request.Body == nil || request.GetBody != nil
		if err != nil || response.StatusCode != http.StatusForbidden || changed == nil || time.Since(*changed) > rightsLag || !canRepeat {
			return response, err
		}
		_ = response.Body.Close()
		if err := clock.Sleep(request.Context(), min(wait, rightsLag-time.Since(*changed))); err != nil {
			return nil, err
		}
		if request.Body != nil {
			request = request.WithContext(request.Context())
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// confirmGuise asks the cluster, once for each kubeconfig, whom it takes the client for. Behind a proxy that drops the
// header, every request would have the kubeconfig's own rights.
func (c *Client) confirmGuise(ctx context.Context, to *target) error {
	g := c.guise
	if g.confirmed.Load() == to {
		return nil
	}
	g.confirming.Lock()
	defer g.confirming.Unlock()
	if g.confirmed.Load() == to {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	const path, question = "/apis/authentication.k8s.io/v1/selfsubjectreviews", `{"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"}`
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, placeholderHost+path, strings.NewReader(question))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Accept": {"application/json"}, "Content-Type": {"application/json"}, "User-Agent": {"tender"}}
	response, err := c.sendTo(to, request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if err != nil {
		return err
	}
	if err := g.judge(response.StatusCode, answer); err != nil {
		return err
	}
	g.confirmed.Store(to)
	return nil
}

// judge reads the answer to a SelfSubjectReview.
func (g *guise) judge(code int, answer []byte) error {
	var review authenticationv1.SelfSubjectReview
	switch {
	case code == http.StatusNotFound:
		return nil // Kubernetes has the API since 1.28, and an older one cannot be asked.
	case code == http.StatusForbidden && strings.Contains(string(answer), "cannot impersonate"):
		return unconfirmedGuise{redact.Errorf("Tender's credentials for the cluster may not impersonate %s", redact.Safe(g.user))}
	case code == http.StatusForbidden && strings.Contains(string(answer), g.user):
		return nil // The denial names the user, which tells as much.
	case code/100 != 2 || json.Unmarshal(answer, &review) != nil:
		return redact.Errorf("the cluster answers HTTP %d when asked whether it takes Tender for %s", code, redact.Safe(g.user))
	case review.Status.UserInfo.Username != g.user:
		return unconfirmedGuise{redact.Errorf("the cluster ignores the impersonation of %s, as when a proxy drops the header, so nothing is sent", redact.Safe(g.user))}
	}
	return nil
}

// unconfirmedGuise is the error of a request that was not sent, though the cluster answers.
type unconfirmedGuise struct{ error }

func (u unconfirmedGuise) Unwrap() error { return u.error }
