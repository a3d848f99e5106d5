package host_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/cmd/tender/internal/embedded"
	"github.com/tenderfleet/tender/cmd/tender/internal/host"
	"github.com/tenderfleet/tender/internal/agentkey"
	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/link"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const patience = 90 * time.Second

// hub has a planner and a gateway. The test takes the place of the relays.
type hub struct {
	testing.TB
	nats, gateway, root string
	admin               *nats.Conn
	client              *client.Client
	bus                 *bus.Bus
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newHub(t testing.TB) *hub {
	h := &hub{TB: t, root: "root-token-of-this-test"}
	connection := connect.Options{Home: t.TempDir(), Token: h.root}
	announced, announce := io.Pipe()
	process := must(host.New([]string{"planner", host.Gateway}, host.Config{
		Connection: connection, Stdout: announce, Log: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}))
	var running sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	running.Go(func() {
		announce.CloseWithError(process.Up(ctx, embedded.Config{Home: connect.Home(connection.Home), Token: h.root}, "127.0.0.1:0"))
	})
	t.Cleanup(func() {
		stop()
		running.Wait()
	})
	must(fmt.Sscanf(must(bufio.NewReader(announced).ReadString('\n')), "Tender is ready: %s %s", &h.nats, &h.gateway))
	h.admin = must(connect.Dial(connection))
	h.client = must(client.New(h.admin))
	h.bus = must(bus.New(h.admin, "test"))
	t.Cleanup(h.admin.Close)
	return h
}

func (h *hub) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *hub) eventually(what string, holds func() bool) {
	h.Helper()
	for limit := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			h.Fatalf("waited in vain for %s", what)
		}
	}
}

func (h *hub) register(r contract.Registration) {
	h.Helper()
	if verdict := must(client.Send(h.Context(), h.client, contract.TypeClusterRegister, r, nil)); verdict.Refusal != "" {
		h.Fatal(verdict.Problems)
	}
}

func (h *hub) invite(name string) agentkey.Token {
	token := agentkey.NewToken(api.Key{Namespace: "default", Name: name})
	h.register(contract.Registration{Name: name, PullMode: true, Join: &contract.JoinToken{SHA256: token.Sum(), Seconds: 3600}})
	return token
}

type memory struct {
	atomic.Pointer[agentkey.Identity]
}

func (m *memory) Load(context.Context) (identity agentkey.Identity, _ error) {
	if stored := m.Pointer.Load(); stored != nil {
		identity = *stored
	}
	return identity, nil
}

func (m *memory) Save(_ context.Context, identity agentkey.Identity) error {
	m.Store(&identity)
	return nil
}

func (h *hub) open(config link.Config) *link.Link {
	if config.Address == nil {
		config.Address = must(link.Address(h.gateway, false))
	}
	if config.Store == nil {
		config.Store = &memory{}
	}
	config.Log = slog.New(slog.DiscardHandler)
	l := must(link.Open(h.Context(), config))
	h.Cleanup(l.Close)
	return l
}

func (h *hub) connect(config link.Config) *link.Link {
	h.Helper()
	l := h.open(config)
	h.eventually("a login", l.Conn.IsConnected)
	return l
}

func (h *hub) wantEnd(l *link.Link, reason error) {
	h.Helper()
	h.eventually("the link to end", func() bool { return l.Life().Err() != nil })
	if cause := context.Cause(l.Life()); !errors.Is(cause, reason) {
		h.Errorf("the link has ended with %v, want %v", cause, reason)
	}
}

// join logs an agent in at NATS as a gateway would, so that no gateway stands between them.
func (h *hub) join(name string) (*nats.Conn, wire.AgentLine) {
	token := h.invite(name)
	identity := must(agentkey.Identity{}.WithToken(token, time.Now()))
	proof := agentkey.Proof{Claim: must(identity.Claim(token)), Nonce: "1", Signature: must(identity.Answer("1"))}
	ticket := must(auth.NewAgents(h.bus, h.root).Vouch(h.Context(), proof))
	conn := must(nats.Connect(h.nats, nats.Timeout(patience), nats.UserInfo(auth.AgentUser, ticket.Password), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))
	h.Cleanup(conn.Close)
	return conn, ticket.Line
}

// lineOf is the one that the cluster's relay would use.
func (h *hub) lineOf(name string) wire.AgentLine {
	plan, _, err := bus.LastOf[wire.Plan](h.Context(), h.bus, bus.Desired, wire.PlansOf(api.Key{Kind: api.KindCluster, Namespace: "default", Name: name}))
	h.check(err)
	return wire.AgentLineOf(plan.Cluster, plan.Incarnation)
}

func (h *hub) delete(name string) {
	h.Helper()
	cluster := map[string]any{"apiVersion": api.KindCluster.APIVersion(), "kind": api.KindCluster, "metadata": map[string]string{"namespace": "default", "name": name}}
	if verdict := must(client.Send(h.Context(), h.client, contract.TypeDelete, cluster, nil)); verdict.Refusal != "" {
		h.Fatal(verdict.Problems)
	}
}

func TestAnAgentHasOnlyItsOwnTwoSubjects(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	h.register(contract.Registration{Name: "pushed", Kubeconfig: "secret"})
	conn, own := h.join("a")
	b := h.connect(link.Config{Token: h.invite("b")})
	other := h.lineOf("b")
	up := must(h.admin.SubscribeSync(wire.AllAgentsUp))
	h.check(h.admin.Flush())

	denied := func(subject string) {
		t.Helper()
		h.check(conn.FlushTimeout(patience))
		if err := conn.LastError(); !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), `"`+subject+`"`) {
			t.Errorf("%s is not refused: %v", subject, err)
		}
	}
	for _, subject := range []string{
		other.Up, other.Down, own.Down, wire.ReportSubject(b.Cluster),
		"$JS.API.STREAM.MSG.GET.TENDER_BLOBS", "tender.query.objects", "tender.event.object.apply", "tender.loan." + string(wire.Sum([]byte("secret"))),
	} {
		h.check(conn.Publish(subject, []byte("forged")))
		denied(subject)
	}
	for _, subject := range []string{other.Down, other.Up, wire.AllAgentsDown, ">", "_INBOX.>", wire.AllBlobs} {
		must(conn.SubscribeSync(subject))
		denied(subject)
	}

	down := must(b.Conn.SubscribeSync(wire.AgentDown))
	largest := strings.Repeat("x", wire.AgentFrameSize)
	h.check(b.Conn.Publish(wire.AgentUp, []byte(largest)))
	if m := must(up.NextMsg(patience)); m.Subject != other.Up || string(m.Data) != largest {
		t.Errorf("the hub has heard %.20q on %s", m.Data, m.Subject)
	}
	h.check(errors.Join(h.admin.Publish(own.Down, []byte("other")), h.admin.Publish(other.Down, []byte(largest))))
	if m := must(down.NextMsg(patience)); string(m.Data) != largest {
		t.Errorf("the agent has heard %.20q", m.Data)
	}

	h.delete("a")
	if _, again := h.join("a"); again != h.lineOf("a") || again.Up == own.Up || again.Down == own.Down {
		t.Errorf("a new cluster of the same name has %v, and the old one had %v", again, own)
	}
}

func TestOnlyAgentsComeThroughTheWebSocketAndOnlyThroughIt(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	ws, response, err := websocket.DefaultDialer.Dial(must(link.Address(h.gateway, false)).String(), nil)
	h.check(err)
	defer response.Body.Close()
	socket := link.NewSocket(ws, patience)
	defer socket.Close()
	must(fmt.Fprintf(socket, "CONNECT {\"user\":%q,\"pass\":%q,\"auth_token\":%[2]q}\r\nPING\r\n", connect.RootUser, h.root))
	if heard, err := io.ReadAll(socket); !errors.Is(err, agentkey.ErrUnknown) || strings.Contains(string(heard), "PONG") {
		t.Errorf("the root token gets %q and %v", heard, err)
	}

	token := h.invite("a")
	identity := must(agentkey.Identity{}.WithToken(token, time.Now()))
	proof := agentkey.Proof{Claim: must(identity.Claim(token)), Nonce: "mine", Signature: must(identity.Answer("mine"))}
	if _, err := nats.Connect(h.nats, nats.Timeout(patience), nats.UserInfo(auth.AgentUser, fmt.Sprintf(`{"proof":%s}`, wire.Canonical(proof)))); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("a login that no gateway has vouched for gets %v", err)
	}
}

func TestTheLifeOfAKey(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	token, stores := h.invite("a"), map[*link.Link]*memory{}
	for range 5 {
		store := &memory{}
		stores[h.open(link.Config{Token: token, Store: store})] = store
	}
	var winner *link.Link
	h.eventually("all but one to be refused", func() bool {
		alive := 0
		for l := range stores {
			if l.Life().Err() == nil {
				alive, winner = alive+1, l
			}
		}
		return alive == 1 && must(stores[winner].Load(t.Context())).Accepted
	})
	winner.Close()

	// The hub's answer was lost, and the agent comes back after a year.
	store := stores[winner]
	old := must(store.Load(t.Context()))
	old.Accepted, old.Made = false, old.Made.AddDate(-1, 0, 0)
	store.Store(&old)
	first := h.open(link.Config{Token: token, Store: store})
	h.eventually("a renewal", func() bool {
		now := must(store.Load(t.Context()))
		return now.Seed != old.Seed && now.Accepted && first.Conn.IsConnected()
	})
	copied := &memory{}
	copied.Store(&old)
	h.wantEnd(h.open(link.Config{Store: copied}), agentkey.ErrUnknown)

	second := h.connect(link.Config{Token: h.invite("a")})
	h.wantEnd(first, agentkey.ErrReplaced)
	h.register(contract.Registration{Name: "a", Kubeconfig: "push"})
	h.wantEnd(second, agentkey.ErrPushed)
}

func TestARevokedAgentWithProbesStaysAndIsNotReady(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	cluster := httptest.NewServer(http.NotFoundHandler())
	defer cluster.Close()
	announced, announce := io.Pipe()
	a := host.Agent{
		Link: link.Config{Address: must(link.Address(h.gateway, false)), Token: h.invite("a")},
		Home: t.TempDir(), Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), HTTP: "127.0.0.1:0", Stdout: announce,
	}
	a.Log = slog.New(slog.DiscardHandler)
	h.check(os.WriteFile(a.Kubeconfig, fmt.Appendf(nil, "{clusters: [{name: a, cluster: {server: %q}}], contexts: [{name: a, context: {cluster: a}}], current-context: a, apiVersion: v1, kind: Config}", cluster.URL), 0o600))
	up := must(h.admin.SubscribeSync(wire.AllAgentsUp))
	h.check(h.admin.Flush())
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		err := a.Run(ctx)
		announce.CloseWithError(err)
		ended <- err
	}()
	var probes string
	must(fmt.Sscanf(must(bufio.NewReader(announced).ReadString('\n')), "agent is ready: %s", &probes))
	must(up.NextMsg(patience))

	h.delete("a")
	h.eventually("the reason in /readyz", func() bool {
		response, err := http.Get(probes + "/readyz")
		h.check(err)
		defer response.Body.Close()
		return response.StatusCode == http.StatusServiceUnavailable && strings.Contains(string(must(io.ReadAll(response.Body))), agentkey.ErrDeleted.Error())
	})
	stop()
	h.check(<-ended)
}

// proxy is one as HTTPS_PROXY names. It leads to one address, whichever is asked for.
type proxy struct {
	target string
	// tunnels counts those that were opened. Those up to stalled carry nothing more, and stay open.
	tunnels, stalled atomic.Int32
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	from, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer from.Close()
	to, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer to.Close()
	tunnel := p.tunnels.Add(1)
	fmt.Fprint(from, "HTTP/1.1 200 OK\r\n\r\n")
	carry := func(to io.Writer, from io.Reader) {
		for buffer := make([]byte, 4096); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if tunnel > p.stalled.Load() {
				_, _ = to.Write(buffer[:n])
			}
		}
	}
	go carry(from, to)
	carry(to, from)
}

func TestThroughAProxyAndAnIngress(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	ingress := httptest.NewTLSServer(http.StripPrefix("/tender", httputil.NewSingleHostReverseProxy(must(url.Parse(h.gateway)))))
	defer ingress.Close()
	p := &proxy{target: ingress.Listener.Addr().String()}
	server := httptest.NewServer(p)
	defer server.Close()

	l := h.connect(link.Config{
		Token: h.invite("a"), Address: must(link.Address(ingress.URL+"/tender/", false)), Proxy: http.ProxyURL(must(url.Parse(server.URL))), PingInterval: 500 * time.Millisecond,
		TLS: &tls.Config{RootCAs: ingress.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs},
	})
	p.stalled.Store(p.tunnels.Load())
	h.eventually("the stall to be noticed", func() bool { return p.tunnels.Load() > p.stalled.Load() && l.Conn.FlushTimeout(time.Second) == nil })
}

// BenchmarkAgentConnections counts the agents' own ends too, which are in the same process.
func BenchmarkAgentConnections(b *testing.B) {
	const agents = 500
	inUse := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapInuse + stats.StackInuse
	}
	h := newHub(b)
	for round := 0; b.Loop(); round++ {
		var tokens []agentkey.Token
		for i := range agents {
			tokens = append(tokens, h.invite(fmt.Sprint("c", round, "-", i)))
		}
		before := inUse()
		for _, token := range tokens {
			h.connect(link.Config{Token: token})
		}
		b.ReportMetric(float64(inUse()-before)/agents/1024, "KiB/agent")
	}
}
