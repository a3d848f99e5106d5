package link

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/agentkey"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	// DefaultPingInterval is within the idle timeout of ordinary ingresses and proxies.
	DefaultPingInterval = 15 * time.Second
	// LongestPingInterval is what the gateway's patience allows for.
	LongestPingInterval = time.Minute
	// silentPings is how many intervals without a byte end a connection.
	silentPings = 3
	// GatewayPatience is how long the gateway keeps a connection on which nothing moves.
	GatewayPatience = silentPings * LongestPingInterval
	// LoginTimeout bounds a login on an open WebSocket.
	LoginTimeout = 20 * time.Second

	renewalLook = time.Hour
)

// Config is what a link needs. Address and Store are required.
type Config struct {
	// Address comes from the function of that name.
	Address *url.URL
	TLS     *tls.Config
	// Proxy goes by HTTPS_PROXY and NO_PROXY if it is nil.
	Proxy func(*http.Request) (*url.URL, error)
	// Token may be empty once the agent has joined.
	Token        agentkey.Token
	Store        Store
	PingInterval time.Duration
	Log          *slog.Logger
}

// Link is a connection that logs in as a cluster's agent, and reconnects by itself.
type Link struct {
	Conn    *nats.Conn
	Cluster api.Key

	log   *slog.Logger
	keys  *keys
	life  context.Context
	end   context.CancelCauseFunc
	tasks sync.WaitGroup

	mu     sync.Mutex
	socket *Socket
	// lastFailure keeps a hub that is away for days from filling the log.
	lastFailure string
}

// Open returns without waiting for the hub. The link outlives ctx, until Close.
func Open(ctx context.Context, config Config) (*Link, error) {
	l := &Link{log: cmp.Or(config.Log, slog.Default()), keys: &keys{store: config.Store, token: config.Token}}
	var err error
	if l.Cluster, err = l.keys.begin(ctx); err != nil {
		return nil, err
	}
	l.life, l.end = context.WithCancelCause(context.WithoutCancel(ctx))
	d := &dialer{Config: config, failed: l.logFailure}
	accepted := make(chan struct{}, 1)
	connected := func(*nats.Conn) {
		l.logConnected()
		select {
		case accepted <- struct{}{}:
		default:
		}
	}
	// The dialer alone says where the hub is.
	l.Conn, err = nats.Connect("nats://hub", nats.SetCustomDialer(d), nats.SkipHostLookup(),
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.ReconnectBufSize(-1), nats.Timeout(LoginTimeout),
		nats.CustomReconnectDelay(func(logins int) time.Duration { return l.prepare(d, logins) }),
		// The socket notices a stall. An answer to a ping may be late behind much data.
		nats.PingInterval(cmp.Or(config.PingInterval, DefaultPingInterval)), nats.MaxPingsOutstanding(math.MaxInt32),
		nats.UserJWT(l.keys.claim, l.keys.answer), nats.ConnectHandler(connected), nats.ReconnectHandler(connected),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) { l.refused(err) }),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { l.logFailure(err) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { l.logFailure(err) }),
		nats.ClosedHandler(func(conn *nats.Conn) { l.end(errors.Join(errors.New("the link is closed"), conn.LastError())) }),
	)
	if err != nil {
		l.end(err)
		return nil, err
	}
	l.tasks.Go(func() { l.keepKey(accepted) })
	return l, nil
}

// Life ends when no further try can help. If the hub has refused the agent, the cause wraps an agentkey.Refusal.
func (l *Link) Life() context.Context { return l.life }

// Close ends the link.
func (l *Link) Close() {
	l.end(nil)
	l.cut()
	l.Conn.Close()
	l.tasks.Wait()
}

// cut closes the present socket, after which the client opens another.
func (l *Link) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.socket != nil {
		l.socket.Close()
	}
}

// prepare readies the next login, and returns how long the client is to wait before it.
func (l *Link) prepare(d *dialer, logins int) time.Duration {
	l.cut()
	socket := d.prepare(l.life, logins)
	l.mu.Lock()
	l.socket = socket
	l.mu.Unlock()
	// During a rollout, another pod of the agent may have renewed the key.
	if err := l.keys.reload(l.life); err != nil {
		l.log.Debug("cannot read the agent's key again", "error", err)
	}
	if l.life.Err() != nil {
		l.cut()
		return math.MaxInt64
	}
	return 0
}

func (l *Link) refused(err error) {
	refusal, isRefusal := errors.AsType[agentkey.Refusal](err)
	if isRefusal && (refusal.Revokes() || !l.keys.joined()) {
		l.end(fmt.Errorf("the hub refuses the agent: %w; `tender cluster add %s --namespace %s --pull` makes a new join token", refusal, l.Cluster.Name, l.Cluster.Namespace))
		return
	}
	l.logFailure(err)
}

func (l *Link) logFailure(err error) {
	if err == nil || errors.Is(err, errNotReady) || l.life.Err() != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err.Error() != l.lastFailure {
		l.lastFailure = err.Error()
		l.log.Warn("no connection to the hub; trying again", "error", err)
	}
}

func (l *Link) logConnected() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastFailure = ""
	l.log.Info("connected to the hub")
}

// keepKey notes each login, and renews the key only while the hub is there. So an agent that is away for long keeps the one that the hub knows.
func (l *Link) keepKey(accepted <-chan struct{}) {
	for {
		select {
		case <-l.life.Done():
			return
		case <-accepted:
		case <-time.After(renewalLook):
		}
		if !l.Conn.IsConnected() {
			continue
		}
		renewed, err := l.keys.settle(l.life, time.Now())
		if err != nil && l.life.Err() == nil {
			l.log.Warn("cannot store the agent's key; trying again later", "error", err)
		}
		if renewed {
			l.log.Info("renewing the agent's key")
			l.cut()
		}
	}
}
