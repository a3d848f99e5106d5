// Package connect finds Tender's NATS server and connects to it.
package connect

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// Options say where NATS is. With no URL it is the embedded server of Home.
type Options struct {
	Home        string
	URL         string
	Credentials string
	Token       string
	TLSCA       string
	TLSCert     string
	TLSKey      string

	// Server, Bearer and CA are for the command line: a gateway to use in place of NATS, a token for either, and its CA.
	Server, Bearer, CA string
}

// ErrNotRunning says that nothing serves a home.
var ErrNotRunning = errors.New("no Tender is running")

// Dial connects, and keeps reconnecting for as long as the connection is open.
func Dial(o Options) (*nats.Conn, error) {
	if o.URL == "" {
		return dialHome(o)
	}
	conn, err := connectWith(o.Token, o.URL, o.natsOptions())
	if err != nil {
		return nil, fmt.Errorf("cannot connect to NATS at %s: %w", withoutCredentials(o.URL), err)
	}
	return conn, nil
}

// DialAs connects to the NATS of o.URL as another user, whose password is o.Token.
func DialAs(user string, o Options) (*nats.Conn, error) {
	return nats.Connect(o.URL, append(o.natsOptions(), nats.Token(""), nats.UserInfo(user, o.Token))...)
}

// RootToken is the token that Dial would send, or "" if it would send other credentials.
func RootToken(o Options) (string, error) {
	if o.URL != "" || o.Token != "" || o.Credentials != "" {
		return o.Token, nil
	}
	home, err := FindHome(o.Home)
	if err != nil {
		return "", err
	}
	return home.read("token")
}

// DialInProcess connects to a server in the same process.
func DialInProcess(server nats.InProcessConnProvider, token string) (*nats.Conn, error) {
	conn, err := nats.Connect("", append(Options{Token: token}.natsOptions(), nats.InProcessServer(server))...)
	if err != nil {
		return nil, fmt.Errorf("connect to the embedded NATS: %w", err)
	}
	return conn, nil
}

// Reachable is the host:port at which this host reaches a listener, which may listen on every address.
func Reachable(listener net.Addr) string {
	if tcp, ok := listener.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return fmt.Sprintf("127.0.0.1:%d", tcp.Port)
	}
	return listener.String()
}

func dialHome(o Options) (*nats.Conn, error) {
	home, err := FindHome(o.Home)
	if err != nil {
		return nil, err
	}
	if o.URL, err = home.read("url"); err != nil {
		return nil, err
	}
	if o.Token == "" && o.Credentials == "" {
		if o.Token, err = home.read("token"); err != nil {
			return nil, err
		}
	}
	notRunning := fmt.Errorf("%w in %s: start one with `tender up`, or name another with --home or --nats", ErrNotRunning, home)
	if o.URL == "" {
		return nil, notRunning
	}
	options := append(o.natsOptions(), nats.SetCustomDialer(homeDialer{home}))
	if strings.HasPrefix(o.URL, "tls://") {
		// The home says which certificate the server has, which is a stronger check than a CA gives.
		options = append(options, nats.Secure(&tls.Config{InsecureSkipVerify: true, VerifyConnection: home.checkPin}))
	}
	conn, err := connectWith(o.Token, o.URL, options)
	var unreachable *net.OpError
	switch {
	case errors.Is(err, nats.ErrNoServers), errors.As(err, &unreachable):
		return nil, notRunning
	case err != nil:
		return nil, fmt.Errorf("cannot connect to the Tender of %s: %w", home, err)
	}
	return conn, nil
}

// homeDialer follows an embedded server that restarts on another port.
type homeDialer struct{ home Home }

func (d homeDialer) Dial(network, _ string) (net.Conn, error) {
	address, err := d.home.read("url")
	if err != nil || address == "" {
		return nil, nats.ErrNoServers
	}
	_, address, _ = strings.Cut(address, "://")
	return net.DialTimeout(network, address, dialTimeout)
}

const dialTimeout = 5 * time.Second

func (o Options) natsOptions() []nats.Option {
	options := []nats.Option{
		nats.Name("tender"), nats.Timeout(dialTimeout), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond),
		nats.PingInterval(10 * time.Second), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
		// A write that waited for a reconnect could land long after its sender gave it up.
		nats.ReconnectBufSize(-1),
	}
	if o.Credentials != "" {
		options = append(options, nats.UserCredentials(o.Credentials))
	}
	if o.Token != "" {
		options = append(options, login(o.Token)...)
	}
	if o.TLSCA != "" {
		options = append(options, nats.RootCAs(o.TLSCA))
	}
	if o.TLSCert != "" || o.TLSKey != "" {
		options = append(options, nats.ClientCert(o.TLSCert, o.TLSKey))
	}
	return options
}

func withoutCredentials(urls string) string {
	var hosts []string
	for address := range strings.SplitSeq(urls, ",") {
		if parsed, err := url.Parse(strings.TrimSpace(address)); err == nil && parsed.Host != "" {
			address = parsed.Host
		}
		hosts = append(hosts, address[strings.LastIndex(address, "@")+1:])
	}
	return strings.Join(hosts, ",")
}

// Names on a NATS server.
const (
	// RootUser is the user of the root token.
	RootUser = "tender"
	// TokenPrefix begins the user of a stored token, and the account to which it is confined, if any.
	TokenPrefix = "token-"
)

var secretForm = regexp.MustCompile(`^tender_[a-z2-7]{26}_([a-z0-9-]+)$`)

// NewSecret makes the text of a token. Its prefix lets scanners find one that has leaked.
func NewSecret(name string) string { return "tender_" + strings.ToLower(rand.Text()[:26]) + "_" + name }

// NameIn is the name that a secret was made for, or "". Anybody can make up such a secret, so the name proves nothing.
func NameIn(secret string) string {
	if parts := secretForm.FindStringSubmatch(secret); parts != nil {
		return parts[1]
	}
	return ""
}

// login sends a secret both as a token and as a password, since a server with users takes no tokens unless it has a callout.
func login(secret string) []nats.Option {
	user := RootUser
	if name := NameIn(secret); name != "" {
		user = TokenPrefix + name
	}
	return []nats.Option{nats.Token(secret), nats.UserInfo(user, secret)}
}
