package auth

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/jwt/v2"

	"github.com/tenderfleet/tender/internal/agentkey"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	// AgentsAccount has all agents. It has no JetStream, and only their subjects lead out of it.
	AgentsAccount = "AGENTS"
	// AgentUser is the name under which a gateway logs an agent in.
	AgentUser = "agent"
)

var errRestoring = errors.New("a restore is under way")

// Agents is the Authority for the agents of clusters in pull mode.
type Agents struct {
	bus  *bus.Bus
	root string
	open *openAgents
}

// NewAgents needs the root token, by which it knows a gateway.
func NewAgents(b *bus.Bus, root string) *Agents {
	return &Agents{bus: b, root: root, open: newOpenAgents()}
}

// voucher is an agent's proof with a gateway's word that the nonce is fresh. So no agent gets past the gateway's limits
// by going to NATS itself.
type voucher struct {
	Proof json.RawMessage `json:"proof"`
	MAC   []byte          `json:"mac"`
}

func (a *Agents) mac(proof []byte) []byte {
	mac := hmac.New(sha256.New, []byte("tender agent login\n"+a.root))
	mac.Write(proof)
	return mac.Sum(nil)
}

// Ticket is what a gateway needs to log an agent in, and to pass its messages on.
type Ticket struct {
	// Password is that of AgentUser.
	Password string
	Line     wire.AgentLine
}

// Vouch returns a ticket for a proof that NATS would admit now, or else the reason. It stores nothing.
func (a *Agents) Vouch(ctx context.Context, proof agentkey.Proof) (Ticket, error) {
	if !proof.Holds() {
		return Ticket{}, agentkey.ErrUnknown
	}
	standing, _, err := a.standing(ctx, proof.Cluster)
	if err != nil {
		return Ticket{}, err
	}
	key, err := standing.Judge(proof.Claim, time.Now())
	if err != nil {
		return Ticket{}, err
	}
	encoded := wire.Canonical(proof)
	password := wire.Canonical(voucher{Proof: encoded, MAC: a.mac(encoded)})
	return Ticket{Password: string(password), Line: wire.AgentLineOf(key.Cluster, key.Incarnation)}, nil
}

// Kind implements Authority.
func (*Agents) Kind() string { return "agent" }

// Admit implements Authority. A join or a renewal is stored by compare-and-set, so a token works once.
func (a *Agents) Admit(ctx context.Context, request *jwt.AuthorizationRequest) (Login, error) {
	proof, proven := a.proofIn(request.ConnectOptions)
	if !proven {
		return Login{}, ErrUnknown
	}
	key, err := a.storeKey(ctx, proof.Claim)
	for errors.Is(err, bus.ErrOvertaken) {
		key, err = a.storeKey(ctx, proof.Claim)
	}
	if errors.As(err, new(agentkey.Refusal)) {
		return Login{}, ErrUnknown
	}
	if err != nil {
		return Login{}, err
	}
	a.open.add(proof.Cluster, proof.Key)
	line := wire.AgentLineOf(key.Cluster, key.Incarnation)
	return Login{
		User: agentUser(proof.Cluster), Account: AgentsAccount, Version: versionOf(proof.Key),
		Publish: []string{line.Up}, Subscribe: []string{line.Down},
	}, nil
}

func (a *Agents) proofIn(options jwt.ConnectOptions) (proof agentkey.Proof, proven bool) {
	var v voucher
	if options.Username != AgentUser || a.root == "" || json.Unmarshal([]byte(options.Password), &v) != nil || !hmac.Equal(v.MAC, a.mac(v.Proof)) {
		return proof, false
	}
	err := json.Unmarshal(v.Proof, &proof)
	return proof, err == nil && proof.Holds()
}

func (a *Agents) storeKey(ctx context.Context, claim agentkey.Claim) (wire.AgentKey, error) {
	standing, sequence, err := a.standing(ctx, claim.Cluster)
	if err != nil {
		return wire.AgentKey{}, err
	}
	key, err := standing.Judge(claim, time.Now())
	if err != nil || key == standing.Key {
		return key, err
	}
	_, err = a.bus.Swap(ctx, bus.Compose(ctx, a.bus, wire.AgentKeySubject(claim.Cluster), wire.TypeAgentKey, key).Replacing(sequence))
	return key, err
}

// standing reads only the messages of one cluster. The sequence number is that of its key.
func (a *Agents) standing(ctx context.Context, cluster api.Key) (s agentkey.Standing, sequence uint64, err error) {
	if s.Key, sequence, err = bus.LastOf[wire.AgentKey](ctx, a.bus, bus.Logins, wire.AgentKeySubject(cluster)); err != nil {
		return s, 0, err
	}
	if s.Plan, err = a.plan(ctx, cluster); err != nil || !s.Leaving() {
		return s, sequence, err
	}
	report, _, err := bus.LastOf[wire.Report](ctx, a.bus, bus.Outcomes, wire.ReportSubject(cluster))
	s.Relayed = report.Agent != nil
	return s, sequence, err
}

// plan is the zero value for a cluster that the hub lacks. A plan that a restore has yet to bring must not look like that.
func (a *Agents) plan(ctx context.Context, cluster api.Key) (wire.Plan, error) {
	plan, found, err := bus.LastOf[wire.Plan](ctx, a.bus, bus.Desired, wire.PlansOf(cluster))
	if err != nil || found > 0 {
		return plan, err
	}
	restore, begun, err := bus.LastOf[wire.Restore](ctx, a.bus, bus.Desired, wire.RestoreSubject)
	switch {
	case err != nil, begun == 0:
		return plan, err
	case !restore.Done:
		return plan, errRestoring
	}
	plan, _, err = bus.LastOf[wire.Plan](ctx, a.bus, bus.Desired, wire.PlansOf(cluster))
	return plan, err
}
