package link

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"github.com/gorilla/websocket"

	"github.com/tenderfleet/tender/internal/clock"
)

const (
	// dialTimeout leaves a busy hub time for a whole fleet's TLS.
	dialTimeout = 20 * time.Second
	firstPause  = 500 * time.Millisecond
	// longestPause brings all agents back well within a minute of the hub.
	longestPause = 15 * time.Second
)

// Address checks a gateway's URL, and returns that of its WebSocket.
func Address(server string, allowPlaintext bool) (*url.URL, error) {
	address, err := url.Parse(server)
	if err != nil || address.Hostname() == "" || address.Scheme != "https" && address.Scheme != "http" {
		return nil, errors.New("the hub's address must be the URL of its gateway, such as https://tender.example.com")
	}
	if address.User != nil || address.RawQuery != "" || address.Fragment != "" {
		return nil, errors.New("the hub's address must have no login, query or fragment")
	}
	if address.Scheme == "http" && !allowPlaintext && !IsLoopback(address.Hostname()) {
		return nil, fmt.Errorf("%s would carry Secrets over the network in the clear: use https, or give --allow-plaintext if something else protects it", server)
	}
	address = address.JoinPath(Path)
	address.Scheme = map[string]string{"https": "wss", "http": "ws"}[address.Scheme]
	return address, nil
}

// IsLoopback reports whether a host's name or address means this machine.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

// TrustOnly is the TLS of an agent that is given the hub's CA.
func TrustOnly(ca []byte) (*tls.Config, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return nil, errors.New("it has no certificate in PEM")
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}, nil
}

// pause is the wait after some failures in a row. It is drawn, so that a fleet does not come back all at once.
func pause(failures int) time.Duration {
	longest := min(firstPause<<min(failures, 8), longestPause)
	return longest/4 + rand.N(longest*3/4)
}

// dialer opens the link's sockets. The NATS client dials with its lock held, so a hub that does not answer would block
// all who use the connection. It pauses without the lock, so prepare does the slow part in place of that pause.
type dialer struct {
	Config

	failed func(error)
	// Only the NATS client's reconnecting goroutine uses these.
	began bool
	ready *Socket
}

var errNotReady = errors.New("no socket is open yet")

// Dial implements nats.CustomDialer.
func (d *dialer) Dial(string, string) (net.Conn, error) {
	if d.ready == nil {
		return nil, errNotReady
	}
	socket := d.ready
	d.ready = nil
	return socket, nil
}

// prepare returns once a socket is open, or nil when ctx ends. Logins counts those that have been tried in a row, from 1.
func (d *dialer) prepare(ctx context.Context, logins int) *Socket {
	for failures := logins - 1; ; failures++ {
		if d.began && clock.Sleep(ctx, pause(failures)) != nil {
			return nil
		}
		d.began = true
		var err error
		if d.ready, err = d.open(ctx); err == nil || ctx.Err() != nil {
			return d.ready
		}
		d.failed(err)
	}
}

func (d *dialer) open(ctx context.Context) (*Socket, error) {
	opener := websocket.Dialer{Proxy: d.Proxy, TLSClientConfig: d.TLS, HandshakeTimeout: dialTimeout}
	if opener.Proxy == nil {
		opener.Proxy = http.ProxyFromEnvironment
	}
	ws, response, err := opener.DialContext(ctx, d.Address.String(), nil)
	if response != nil {
		response.Body.Close()
	}
	if errors.Is(err, websocket.ErrBadHandshake) {
		return nil, fmt.Errorf("%s answers %s, and opens no WebSocket", d.Address, response.Status)
	}
	if err != nil {
		return nil, err
	}
	return NewSocket(ws, silentPings*cmp.Or(d.PingInterval, DefaultPingInterval)), nil
}
