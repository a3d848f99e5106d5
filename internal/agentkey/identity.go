package agentkey

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nkeys"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
)

const keyLife = limits.AgentKeyDays * 24 * time.Hour

// Identity is what an agent keeps of its key. It stores each new one before it shows it, so that no kill or lost answer
// leaves the hub with a key that the agent lacks.
type Identity struct {
	Cluster api.Key   `json:"cluster"`
	Seed    string    `json:"seed"`
	Made    time.Time `json:"made"`
	// Earlier leads from the agent's former keys to this one, oldest first. A hub that was restored knows one of those.
	Earlier []Handover `json:"earlier,omitempty"`
	// Token is the sum of the last join token that the agent was given.
	Token api.Digest `json:"token"`
	// Accepted says that the hub has taken this key.
	Accepted bool `json:"accepted,omitempty"`
}

// Handover is a former key, with its signature of the key that came next.
type Handover struct {
	Key       string `json:"key"`
	Signature []byte `json:"sig"`
}

// Joined reports whether the hub has ever taken a key of the agent's.
func (i Identity) Joined() bool { return i.Accepted || len(i.Earlier) > 0 }

// WithToken is the identity of an agent that starts with a token, which may be empty. A new token gets a new key, so
// that joining again ends one that was stolen.
func (i Identity) WithToken(token Token, now time.Time) (Identity, error) {
	switch {
	case token == "" && i.Seed == "":
		return i, errors.New("the agent has not joined yet; give it a token from `tender cluster add NAME --pull` with --join-token")
	case token == "", token.Sum() == i.Token:
		return i, nil
	case i.Joined() && token.Cluster() != i.Cluster:
		return i, fmt.Errorf("the join token is for the cluster %s, and the agent's state is that of %s; give it another place for its state",
			token.Cluster().Path(), i.Cluster.Path())
	}
	i.Cluster, i.Token = token.Cluster(), token.Sum()
	if i.Seed != "" && !i.Accepted {
		return i, nil // The hub may have taken this key, and its answer be lost.
	}
	return i.Renewed(now)
}

// Due reports whether the key is to be renewed. A clock that has been set back must not put that off.
func (i Identity) Due(now time.Time) bool { return i.Accepted && now.Sub(i.Made).Abs() >= keyLife }

// Renewed has a new key, to which the present one, if there is any, hands over.
func (i Identity) Renewed(now time.Time) (Identity, error) {
	next, err := nkeys.CreateUser()
	if err != nil {
		return i, err
	}
	seed, seedErr := next.Seed()
	public, publicErr := next.PublicKey()
	if err := errors.Join(seedErr, publicErr); err != nil {
		return i, err
	}
	if i.Seed != "" {
		var handover Handover
		if handover.Key, handover.Signature, err = i.sign(handoverText(i.Cluster, public)); err != nil {
			return i, err
		}
		earlier := append(slices.Clone(i.Earlier), handover)
		i.Earlier = earlier[max(0, len(earlier)-limits.AgentFormerKeys):]
	}
	i.Seed, i.Made, i.Accepted = string(seed), now.UTC(), false
	return i, nil
}

// Claim is what the agent says of itself at a login. The token may be empty.
func (i Identity) Claim(token Token) (Claim, error) {
	key, _, err := i.sign(nil)
	return Claim{Cluster: i.Cluster, Key: key, Earlier: i.Earlier, Token: token}, err
}

// Answer signs a gateway's nonce.
func (i Identity) Answer(nonce string) ([]byte, error) {
	_, signature, err := i.sign(loginText(i.Cluster, nonce))
	return signature, err
}

func (i Identity) sign(text []byte) (key string, signature []byte, err error) {
	pair, err := nkeys.FromSeed([]byte(i.Seed))
	if err != nil {
		return "", nil, fmt.Errorf("read the agent's key: %w", err)
	}
	if key, err = pair.PublicKey(); err != nil {
		return "", nil, err
	}
	signature, err = pair.Sign(text)
	return key, signature, err
}

// The two texts begin differently, so that no nonce can make an agent hand its key over.
func handoverText(cluster api.Key, next string) []byte {
	return []byte("tender handover\n" + cluster.Path() + "\n" + next)
}

func loginText(cluster api.Key, nonce string) []byte {
	return []byte("tender login\n" + cluster.Path() + "\n" + nonce)
}
