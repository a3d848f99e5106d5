// Package agents is the gateway's WebSocket for agents. It passes each on to NATS with a login of its own, and lets
// through only what an agent needs.
package agents

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/tenderfleet/tender/internal/agentkey"
	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/link"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	// loginsAtOnce bounds what strangers can make the store read.
	loginsAtOnce = 32
	// bufferSize is small since each connection keeps two. It is also the longest line.
	bufferSize = 4 << 10
)

// errUnavailable is all that an agent learns of a fault in the hub.
var errUnavailable = errors.New("the hub cannot take the agent now; the gateway's log says why")

// Door takes agents' connections.
type Door struct {
	bus      *bus.Bus
	agents   *auth.Agents
	log      *slog.Logger
	upgrader websocket.Upgrader
	logins   chan struct{}
	seats    seats
	// running ends when the gateway stops, and with it every connection.
	running context.Context
}

// New needs the root token, with which it vouches for logins.
func New(running context.Context, b *bus.Bus, root string, log *slog.Logger) *Door {
	return &Door{
		bus: b, agents: auth.NewAgents(b, root), log: log, running: running, logins: make(chan struct{}, loginsAtOnce),
		upgrader: websocket.Upgrader{HandshakeTimeout: link.LoginTimeout, ReadBufferSize: 512, WriteBufferSize: bufferSize, WriteBufferPool: &sync.Pool{}},
	}
}

// ServeHTTP returns at once, which frees what the HTTP server keeps for a request.
func (d *Door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// After an error, the upgrader has answered.
	if ws, err := d.upgrader.Upgrade(w, r, nil); err == nil {
		go d.serve(link.NewSocket(ws, link.GatewayPatience))
	}
}

func (d *Door) serve(socket *link.Socket) {
	defer socket.Close()
	agent := bufio.NewReaderSize(socket, bufferSize)
	server, err := d.logIn(socket, agent)
	if err != nil {
		socket.End(err)
		return
	}
	var passing sync.WaitGroup
	ctx, end := context.WithCancel(d.running)
	context.AfterFunc(ctx, func() {
		server.Close()
		socket.Close()
	})
	seat, leave := d.seats.take(server.cluster, end)
	defer leave()
	passing.Go(func() {
		defer end()
		_, _ = io.CopyBuffer(struct{ io.Writer }{socket}, struct{ io.Reader }{server}, make([]byte, bufferSize)) // Either side has gone.
	})
	err = pass(server, agent, server.line, func(size int) error { return seat.wait(ctx, size) })
	if errors.As(err, new(violation)) {
		d.log.Warn("ending an agent's connection", "cluster", server.cluster.Path(), "error", err)
		socket.End(err)
	}
	end()
	passing.Wait()
}

// login is a connection to NATS on which an agent is logged in.
type login struct {
	net.Conn

	cluster api.Key
	line    wire.AgentLine
}

// logIn returns only errors that the agent may read.
func (d *Door) logIn(socket *link.Socket, agent *bufio.Reader) (server login, err error) {
	ctx, cancel := context.WithTimeout(d.running, link.LoginTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { socket.End(errors.New("the login has taken too long")) })()
	proof, err := challenge(socket, agent)
	if err != nil {
		return server, err
	}
	select {
	case d.logins <- struct{}{}:
		defer func() { <-d.logins }()
	case <-ctx.Done():
		return server, errUnavailable
	}
	ticket, err := d.agents.Vouch(ctx, proof)
	if err == nil {
		server.cluster, server.line = proof.Cluster, ticket.Line
		server.Conn, err = d.openAs(ctx, ticket.Password)
	}
	if err != nil && !errors.As(err, new(agentkey.Refusal)) {
		if d.running.Err() == nil {
			d.log.Warn("cannot log an agent in", "cluster", fmt.Sprintf("%.320s", proof.Cluster.Path()), "error", err)
		}
		err = errUnavailable
	}
	return server, err
}

// challenge greets as a NATS server does, and reads the CONNECT. Of that it takes only the claim and the signature, so no
// other credential reaches NATS.
func challenge(to io.Writer, agent *bufio.Reader) (agentkey.Proof, error) {
	proof := agentkey.Proof{Nonce: rand.Text()}
	const info = `INFO {"server_id":"tender","proto":1,"auth_required":true,"max_payload":%d,"nonce":%q}` + "\r\n"
	if _, err := fmt.Fprintf(to, info, wire.AgentFrameSize, proof.Nonce); err != nil {
		return proof, err
	}
	line, err := readLine(agent)
	if err != nil {
		return proof, err
	}
	var options struct{ JWT, Sig string }
	text, isConnect := strings.CutPrefix(line, "CONNECT ")
	if !isConnect || json.Unmarshal([]byte(text), &options) != nil || json.Unmarshal([]byte(options.JWT), &proof.Claim) != nil {
		return proof, agentkey.ErrUnknown
	}
	if proof.Signature, err = base64.RawURLEncoding.DecodeString(options.Sig); err != nil {
		return proof, agentkey.ErrUnknown
	}
	return proof, nil
}

// openAs asks for protocol 0, in which NATS tells the agent nothing of its nodes.
func (d *Door) openAs(ctx context.Context, password string) (net.Conn, error) {
	deadline, _ := ctx.Deadline()
	server, err := connect.Beside(d.bus.Conn(), deadline)
	if err != nil {
		return nil, err
	}
	const login = `CONNECT {"verbose":false,"protocol":0,"user":%q,"pass":%s}` + "\r\nPING\r\n"
	_, err = fmt.Fprintf(server, login, auth.AgentUser, wire.Canonical(password))
	// NATS may ping during a slow login. The agent's first PONG makes up for that.
	answer := []byte(ping)
	for err == nil && string(answer) == ping {
		_, err = io.ReadFull(server, answer)
	}
	if err == nil && string(answer) != pong {
		err = errors.New("NATS has refused the login; unless another agent was first with the token, it lacks the auth callout or the account " + auth.AgentsAccount)
	}
	if err = errors.Join(err, server.SetDeadline(time.Time{})); err != nil {
		server.Close()
		return nil, err
	}
	return server, nil
}
