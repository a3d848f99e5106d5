package status_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/cloudevent"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// theirs starts a user's own server, and returns a client of it.
func (s *relayStore) theirs(options *server.Options, login ...nats.Option) (*server.Server, *nats.Conn) {
	options.Host, options.NoSigs = "127.0.0.1", true
	if options.Port == 0 {
		options.Port = server.RANDOM_PORT
	}
	started, err := server.NewServer(options)
	s.ok(err)
	started.Start()
	s.Cleanup(func() { started.Shutdown(); started.WaitForShutdown() })
	if !started.ReadyForConnections(time.Minute) {
		s.Fatal("the user's server did not start")
	}
	conn, err := nats.Connect(started.ClientURL(), login...)
	s.ok(err)
	s.Cleanup(conn.Close)
	return started, conn
}

func (s *relayStore) listenOn(format string, args ...any) {
	s.apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {namespace: projectsveltos, name: sveltos-nats}, stringData: {sveltos-nats: %q}}`,
		fmt.Sprintf(format, args...)))
}

// storedEvents lists the stored events as the planner would read them.
func (s *relayStore) storedEvents() string {
	var lines []string
	_, err := s.bus.Load(s.Context(), bus.Reader{Stream: bus.Events, Handle: func(m bus.Message) error {
		e, err := cloudevent.Structured(m.Data)
		if err == nil {
			lines = append(lines, fmt.Sprintf("%s %s %s %s", strings.TrimPrefix(m.Subject, wire.ForeignEventPrefix), cloudevent.Extension(e, wire.ExtensionSubscription), e.Type(), e.Data()))
		}
		return err
	}})
	s.ok(err)
	return "[" + strings.Join(lines, "; ") + "]"
}

func (s *relayStore) noticed() (bodies string) {
	_, err := s.bus.Load(s.Context(), bus.Reader{Stream: bus.Notices, Handle: func(m bus.Message) error { bodies += string(m.Data); return nil }})
	s.ok(err)
	return bodies
}

func structuredEvent(eventType string, data int) []byte {
	return fmt.Appendf(nil, `{"specversion": "1.0", "id": "%d", "source": "shop", "type": %q, "data":%[1]d}`, data, eventType)
}

func TestAListenerHandsOnOnlyOtherSystemsEvents(t *testing.T) {
	s := newRelayStore(t)
	options := server.Options{Username: "ann", Password: "hunter2"}
	theirs, conn := s.theirs(options.Clone(), nats.UserInfo("ann", "hunter2"))
	s.startReplica()
	s.startReplica()
	const config = "\uFEFF" + `{"nats": {"configuration": {"url": %q, "%s": ["orders.>"], "authorization": {"user": {"user": "ann", "password": %q}}}}}` + "\r\n"
	s.listenOn(config, theirs.ClientURL(), "subject", "hunter2")
	s.awaitStatus(api.KindListener, "", "Invalid", `unknown field \"subject\"`)
	s.listenOn(config, theirs.ClientURL(), "subjects", "hunter1")
	if seen := s.awaitStatus(api.KindListener, "", "Authorization Violation"); strings.Contains(seen, "hunter") {
		t.Errorf("the password shows: %s", seen)
	}
	s.listenOn(config, theirs.ClientURL(), "subjects", "hunter2")
	s.awaitStatus(api.KindListener, "nats", "Listening")

	const rewriting = `1,"type":"dev.tender.object.apply.v1"`
	s.ok(conn.Publish("orders.eu", []byte("no event")))
	s.ok(conn.Publish("orders.eu", structuredEvent(string(contract.TypeDelete), 1)))
	s.ok(conn.Publish("orders.eu", structuredEvent("placed", 2)))
	s.ok(conn.PublishMsg(&nats.Msg{Subject: "orders.us", Data: []byte(rewriting), Header: nats.Header{
		"ce-specversion": {"1.0"}, "ce-id": {"3"}, "ce-source": {"shop"}, "ce-type": {"binary"}, "content-type": {"application/json"},
	}}))
	const first = "[orders.eu orders.> placed 2; orders.us orders.> binary " + rewriting
	s.eventually(s.storedEvents, first+"]")
	s.awaitStatus(api.KindListener, "nats", `"dropped":2`, "a type of Tender's own")
	s.eventually(s.noticed, "as Malformed: Listener nats: subject orders.eu: the message has no ce-specversion header")
	s.eventually(s.noticed, "as Forbidden: Listener nats: subject orders.eu: "+string(contract.TypeDelete)+" is a type of Tender's own")

	options.Port = theirs.Addr().(*net.TCPAddr).Port
	theirs.Shutdown()
	s.awaitStatus(api.KindListener, "nats", "Failing")
	theirs, conn = s.theirs(&options, nats.UserInfo("ann", "hunter2"))
	s.awaitStatus(api.KindListener, "nats", "Listening")
	s.ok(conn.Publish("orders.eu", structuredEvent("again", 4)))
	s.eventually(s.storedEvents, first+"; orders.eu orders.> again 4]")

	s.change(wire.Change{Delete: []api.Key{api.ListenerSecret()}})
	s.eventually(func() string { return fmt.Sprint(theirs.GlobalAccount().SubscriptionInterest("orders.eu")) }, "false")
}

func TestAJetStreamMessageIsAcknowledgedOnlyOnceStored(t *testing.T) {
	s := newRelayStore(t)
	theirs, conn := s.theirs(&server.Options{JetStream: true, StoreDir: t.TempDir(), Authorization: "open"}, nats.Token("open"))
	js, err := jetstream.New(conn)
	s.ok(err)
	send := func(subject string, n int) {
		_, err := js.Publish(t.Context(), subject, structuredEvent("placed", n))
		s.ok(err)
	}
	stop := s.startReplica()
	s.listenOn(`{"jetstream": {"configuration": {"url": %q, "streams": [{"name": "ORDERS", "subjects": ["a"]}, {"name": "ORDERS"}]}}}`, theirs.ClientURL())
	s.awaitStatus(api.KindListener, "jetstream", "Invalid", "twice")
	s.listenOn(`{"jetstream": {"configuration": {"url": %q, "streams": [{"name": "ORDERS", "subjects": ["orders.eu.*"]}], "authorization": {"token": "open"}}}}`, theirs.ClientURL())
	s.awaitStatus(api.KindListener, "jetstream", "stream ORDERS", "stream not found")
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders.>"}})
	s.ok(err)
	progress := func() string {
		consumer, err := stream.Consumer(t.Context(), "tender")
		s.ok(err)
		return fmt.Sprint("delivered ", consumer.CachedInfo().Delivered.Stream, ", unacknowledged ", consumer.CachedInfo().NumAckPending)
	}
	send("orders.us.1", 1)
	send("orders.eu.1", 2)
	s.eventually(s.storedEvents, "[orders.eu.1 orders.eu.* placed 2]")

	ours, err := jetstream.New(s.bus.Conn())
	s.ok(err)
	s.ok(ours.DeleteStream(t.Context(), string(bus.Events)))
	send("orders.eu.1", 3)
	send("orders.eu.2", 4)
	s.eventually(progress, "delivered 3, unacknowledged 1")
	stop()
	s.startReplica()
	s.eventually(s.storedEvents, "[orders.eu.1 orders.eu.* placed 3; orders.eu.2 orders.eu.* placed 4]")
	s.eventually(progress, "delivered 4, unacknowledged 0")
}

func TestAListenerShowsItsCertificate(t *testing.T) {
	s := newRelayStore(t)
	// This lends its certificate, which is for 127.0.0.1.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	pair, roots := lender.TLS.Certificates[0], x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	s.ok(err)
	encoded := func(kind string, der []byte) string {
		return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	both := &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: roots, ClientAuth: tls.RequireAnyClientCert, MinVersion: tls.VersionTLS12}
	theirs, _ := s.theirs(&server.Options{TLS: true, TLSConfig: both, TLSTimeout: 30}, nats.Secure(both))
	s.startReplica()
	const config = `{"nats": {"configuration": {"url": %q, "subjects": ["a"], "authorization": {"rootCA": %q%s}}}}`
	certificate := encoded("CERTIFICATE", pair.Certificate[0])
	s.listenOn(config, theirs.ClientURL(), certificate, "")
	s.awaitStatus(api.KindListener, "nats", "Failing")
	s.listenOn(config, theirs.ClientURL(), certificate, fmt.Sprintf(`, "clientCert": {"certPem": %q, "keyPem": %q}`, certificate, encoded("PRIVATE KEY", key)))
	s.awaitStatus(api.KindListener, "nats", "Listening")
}
