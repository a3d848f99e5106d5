package agentkey

import (
	"slices"
	"time"

	"github.com/nats-io/nkeys"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Refusal is the hub's verdict on a login. It goes to the agent as it is.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Only the holder of a real key or token gets another refusal than ErrUnknown.
const (
	ErrUnknown  Refusal = "the hub knows neither the agent's key nor its join token"
	ErrExpired  Refusal = "the join token has expired"
	ErrSpent    Refusal = "the join token has been used"
	ErrReplaced Refusal = "another agent has joined as this cluster"
	ErrDeleted  Refusal = "the cluster has been deleted"
	ErrPushed   Refusal = "the cluster has been moved to push mode"
)

// Revokes reports whether the agent is to stop its work. A hub that does not know it may only be waiting for its backup.
func (r Refusal) Revokes() bool { return r == ErrReplaced || r == ErrDeleted || r == ErrPushed }

// Claim is what an agent says of itself.
type Claim struct {
	Cluster api.Key    `json:"cluster"`
	Key     string     `json:"key"`
	Earlier []Handover `json:"earlier,omitempty"`
	Token   Token      `json:"token,omitempty"`
}

// Proof is a claim, with its key's signature of a nonce.
type Proof struct {
	Claim
	Nonce     string `json:"nonce"`
	Signature []byte `json:"sig"`
}

// Holds reports whether the sender has the key that it claims.
func (p Proof) Holds() bool {
	// With the namespace inside the name, one cluster would have a second key in maps, and twice its limits.
	wellFormed := p.Cluster.Kind == api.KindCluster && p.Cluster.Namespace != "" && len(p.Earlier) <= limits.AgentFormerKeys
	return wellFormed && signs(p.Key, loginText(p.Cluster, p.Nonce), p.Signature)
}

func signs(key string, text, signature []byte) bool {
	pair, err := nkeys.FromPublicKey(key)
	return err == nil && nkeys.IsValidPublicUserKey(key) && pair.Verify(text, signature) == nil
}

// follows reports whether the claim's key is the given one, or has taken over from it.
func (c Claim) follows(key string) bool {
	next := c.Key
	for _, handover := range slices.Backward(c.Earlier) {
		if next == key {
			break
		}
		if !signs(handover.Key, handoverText(c.Cluster, next), handover.Signature) {
			return false
		}
		next = handover.Key
	}
	return next == key
}

// Standing is what the hub has of one cluster. Parts that are not stored are zero.
type Standing struct {
	Plan wire.Plan
	Key  wire.AgentKey
	// Relayed says that the last report is a relay's. In push mode, the agent has then not let go yet.
	Relayed bool
}

// Leaving reports whether the cluster is in push mode after a time in pull mode.
func (s Standing) Leaving() bool { return !s.Plan.Access.Pull && s.Plan.Access.Join.Period != "" }

// Judge returns the key that the cluster has once the claim is admitted. The caller has seen the proof of the claim's key.
func (s Standing) Judge(claim Claim, now time.Time) (wire.AgentKey, error) {
	join := s.Plan.Access.Join
	invited := !s.Plan.Gone && s.Plan.Access.Pull && claim.Token != "" && claim.Token.Sum() == join.SHA256
	spent := s.Key.Spent == join.SHA256
	switch {
	case invited && !spent && now.Before(join.Expires):
		return wire.AgentKey{
			Cluster: claim.Cluster, Incarnation: s.Plan.Incarnation, Period: join.Period, Key: claim.Key, Replaced: s.Key.Key, Spent: join.SHA256,
		}, nil
	case claim.follows(s.Key.Key):
		renewed := s.Key
		renewed.Key = claim.Key
		return renewed, s.revocation()
	case claim.follows(s.Key.Replaced):
		return s.Key, ErrReplaced
	case invited && spent:
		return s.Key, ErrSpent
	case invited:
		return s.Key, ErrExpired
	}
	return s.Key, ErrUnknown
}

// Admits reports whether a connection that was opened with a key may go on.
func (s Standing) Admits(key string) bool { return key == s.Key.Key && s.revocation() == nil }

func (s Standing) revocation() error {
	switch {
	case s.Plan.Gone, s.Plan.Incarnation != s.Key.Incarnation:
		return ErrDeleted
	case s.Plan.Access.Join.Period != s.Key.Period, !s.Plan.Access.Pull && !s.Relayed:
		return ErrPushed
	}
	return nil
}
