package source

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

// Proxy is the way to one source, in place of what the environment says.
type Proxy struct {
	Address  string `json:"address,omitempty"`
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
}

var errLocalAddress = errors.New("it is at a local address, where only the repository's own host may be")

// route opens the connections of one fetch.
type route struct {
	// own is the source's proxy, or nil.
	own        *url.URL
	remoteOnly bool
	// reach is all, unless a tenant has named the source.
	reach Reach
	// proxies has the host of each proxy in use. It may be local even if the source may not.
	proxies sync.Map
}

func newRoute(access Access) (*route, error) {
	r := &route{remoteOnly: access.remoteOnly, reach: access.reach}
	if !access.Confined {
		r.reach.Everywhere = true
	}
	if access.Proxy == (Proxy{}) {
		return r, nil
	}
	var err error
	if r.own, err = parseURL(strings.TrimSpace(access.Proxy.Address), "http", "https", "socks5"); err != nil {
		return nil, errors.New("the proxy's address " + err.Error())
	}
	if access.Proxy.Username != "" || access.Proxy.Password != "" {
		r.own.User = url.UserPassword(access.Proxy.Username, access.Proxy.Password)
	}
	return r, nil
}

// proxyFor is asked about each request, redirects included.
func (r *route) proxyFor(req *http.Request) (through *url.URL, err error) {
	if r.remoteOnly && isLocal(req.URL.Hostname()) {
		return nil, errLocalAddress
	}
	if err := r.reach.check(req.Context(), req.URL.Hostname()); err != nil {
		return nil, err
	}
	if through = r.own; through == nil {
		through, err = httpproxy.FromEnvironment().ProxyFunc()(req.URL)
	}
	if through != nil {
		r.proxies.Store(through.Hostname(), true)
	}
	return through, err
}

func (r *route) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	return r.dialerFor(host).DialContext(ctx, network, address)
}

// dialerFor checks each address as it connects, since a name may stand for another one at each look-up.
func (r *route) dialerFor(host string) *net.Dialer {
	_, isProxy := r.proxies.Load(host)
	isOperatorsProxy := isProxy && r.own == nil
	return &net.Dialer{Timeout: dialTimeout, Control: func(_, resolved string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(resolved)
		switch {
		case err != nil:
			return err
		case r.remoteOnly && !isProxy && isLocal(to.Addr().String()):
			return errLocalAddress
		case !isOperatorsProxy && !r.reach.opensHost(host) && !r.reach.covers(to.Addr()):
			return outOfReach(host)
		}
		return nil
	}}
}

// dialSSH goes through no proxy but the source's own.
func (r *route) dialSSH(ctx context.Context, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	if err := r.reach.check(ctx, host); err != nil {
		return nil, err
	}
	switch {
	case r.remoteOnly && isLocal(host):
		return nil, errLocalAddress
	case r.own == nil:
		return r.dial(ctx, "tcp", address)
	case r.own.Scheme != "socks5":
		return nil, errors.New("SSH can go only through a socks5:// proxy")
	}
	r.proxies.Store(r.own.Hostname(), true)
	socks, err := proxy.FromURL(r.own, r.dialerFor(r.own.Hostname()))
	if err != nil {
		return nil, err
	}
	return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
}

// isLocal reports whether a host is the planner's own machine, or on its link, where clouds serve credentials.
func isLocal(host string) bool {
	ip, err := netip.ParseAddr(host)
	ip = ip.Unmap()
	return isLoopback(host) || err == nil && (ip.IsLinkLocalUnicast() || ip.IsUnspecified())
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.Unmap().IsLoopback() || strings.HasSuffix("."+strings.TrimSuffix(strings.ToLower(host), "."), ".localhost")
}
