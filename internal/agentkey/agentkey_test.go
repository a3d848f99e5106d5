package agentkey_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/agentkey"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

var (
	shop = api.Key{Kind: api.KindCluster, Namespace: "default", Name: "shop.eu"}
	now  = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newAgent(token agentkey.Token) agentkey.Identity {
	return must(agentkey.Identity{}.WithToken(token, now))
}

func renewed(agent agentkey.Identity, times int) agentkey.Identity {
	for range times {
		agent = must(agent.Renewed(now))
	}
	return agent
}

func TestJudge(t *testing.T) {
	first, second := agentkey.NewToken(shop), agentkey.NewToken(shop)
	agent, stranger := newAgent(first), newAgent(first)
	invited := agentkey.Standing{Plan: wire.Plan{Incarnation: "1", Access: wire.Access{
		Pull: true, Join: wire.Join{SHA256: first.Sum(), Period: first.Sum(), Expires: now.Add(time.Hour)},
	}}}
	after := func(s agentkey.Standing, who agentkey.Identity, token agentkey.Token) agentkey.Standing {
		s.Key = must(s.Judge(must(who.Claim(token)), now))
		return s
	}
	with := func(s agentkey.Standing, edit func(*agentkey.Standing)) agentkey.Standing {
		edit(&s)
		return s
	}
	expire := func(s *agentkey.Standing) { s.Plan.Access.Join.Expires = now }
	joined := after(invited, agent, first)
	invitedAgain := with(joined, func(s *agentkey.Standing) { s.Plan.Access.Join.SHA256 = second.Sum() })
	pushed := with(joined, func(s *agentkey.Standing) { s.Plan.Access.Pull = false })
	forged := renewed(stranger, 1)
	forged.Earlier[0].Key = joined.Key.Key

	for name, c := range map[string]struct {
		standing agentkey.Standing
		who      agentkey.Identity
		token    agentkey.Token
		want     error
	}{
		"a join":                           {invited, agent, first, nil},
		"no token":                         {invited, agent, "", agentkey.ErrUnknown},
		"another token":                    {invited, agent, second, agentkey.ErrUnknown},
		"an expired token":                 {with(invited, expire), agent, first, agentkey.ErrExpired},
		"a token in push mode":             {with(invited, func(s *agentkey.Standing) { s.Plan.Access.Pull = false }), agent, first, agentkey.ErrUnknown},
		"a token of a deleted cluster":     {with(invited, func(s *agentkey.Standing) { s.Plan.Gone = true }), agent, first, agentkey.ErrUnknown},
		"an empty hub":                     {agentkey.Standing{}, agent, first, agentkey.ErrUnknown},
		"a lost answer":                    {with(joined, expire), agent, first, nil},
		"the key alone":                    {joined, agent, "", nil},
		"a used token":                     {joined, stranger, first, agentkey.ErrSpent},
		"a renewal":                        {joined, renewed(agent, 1), "", nil},
		"the key before a renewal":         {after(joined, renewed(agent, 1), ""), agent, "", agentkey.ErrUnknown},
		"the oldest backup that works":     {joined, renewed(agent, limits.AgentFormerKeys), "", nil},
		"an older backup":                  {joined, renewed(agent, limits.AgentFormerKeys+1), "", agentkey.ErrUnknown},
		"a handover that is not signed":    {joined, forged, "", agentkey.ErrUnknown},
		"the key beside an unused token":   {invitedAgain, agent, first, nil},
		"a second join":                    {invitedAgain, stranger, second, nil},
		"the key before a second join":     {after(invitedAgain, stranger, second), renewed(agent, 1), first, agentkey.ErrReplaced},
		"a deleted cluster":                {with(joined, func(s *agentkey.Standing) { s.Plan.Gone = true }), agent, "", agentkey.ErrDeleted},
		"a cluster deleted long ago":       {agentkey.Standing{Key: joined.Key}, agent, "", agentkey.ErrDeleted},
		"a new cluster of that name":       {with(joined, func(s *agentkey.Standing) { s.Plan.Incarnation = "2" }), agent, "", agentkey.ErrDeleted},
		"push mode, before the agent left": {with(pushed, func(s *agentkey.Standing) { s.Relayed = true }), agent, "", nil},
		"push mode":                        {pushed, agent, "", agentkey.ErrPushed},
		"pull mode once more":              {with(joined, func(s *agentkey.Standing) { s.Plan.Access.Join = wire.Join{} }), agent, "", agentkey.ErrPushed},
	} {
		claim := must(c.who.Claim(c.token))
		key, err := c.standing.Judge(claim, now)
		if !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
		if err == nil {
			c.standing.Key = key
		}
		if c.standing.Admits(claim.Key) != (c.want == nil) {
			t.Errorf("%s: an open connection fares otherwise than a login", name)
		}
	}
}

func TestAProofHoldsForOneNonceAndOneCluster(t *testing.T) {
	agent := newAgent(agentkey.NewToken(shop))
	proof := agentkey.Proof{Claim: must(agent.Claim("")), Nonce: "1", Signature: must(agent.Answer("1"))}
	replayed, moved := proof, proof
	replayed.Nonce, moved.Cluster.Name = "2", "other"
	respelled := proof
	respelled.Cluster.Namespace, respelled.Cluster.Name = "", shop.Path()
	if respelled.Holds() {
		t.Error("it holds for another spelling of the cluster")
	}
	if !proof.Holds() || replayed.Holds() || moved.Holds() || (agentkey.Proof{}).Holds() {
		t.Errorf("it holds: %t, with another nonce: %t, for another cluster: %t", proof.Holds(), replayed.Holds(), moved.Holds())
	}
}

func TestStartingWithAToken(t *testing.T) {
	token := agentkey.NewToken(shop)
	agent := newAgent(token)
	if must(agent.WithToken(agentkey.NewToken(shop), now)).Seed != agent.Seed {
		t.Error("a key that the hub may have taken is dropped")
	}
	agent.Accepted = true
	if must(agent.WithToken(token, now)).Seed != agent.Seed || must(agent.WithToken(agentkey.NewToken(shop), now)).Seed == agent.Seed {
		t.Error("just a new token is to bring a new key")
	}
	if _, err := agent.WithToken(agentkey.NewToken(api.Key{Namespace: "default", Name: "other"}), now); err == nil {
		t.Error("one cluster's state is used for another")
	}
	month := limits.AgentKeyDays * 24 * time.Hour
	if agent.Due(now.Add(month-1)) || !agent.Due(now.Add(month)) || !agent.Due(now.Add(-month)) {
		t.Error("the key is due at the wrong time")
	}
	if read := must(agentkey.ParseToken("\uFEFF" + string(token) + "\r\n")); read != token || read.Cluster() != shop {
		t.Errorf("read %q", read)
	}
}

// NATS and the gateway both take lines of 4 KiB.
func TestTheLongestLoginFitsALine(t *testing.T) {
	token := agentkey.NewToken(api.Key{Namespace: strings.Repeat("n", 63), Name: strings.Repeat("c", 253)})
	agent := renewed(newAgent(token), 2*limits.AgentFormerKeys)
	proof := agentkey.Proof{Claim: must(agent.Claim(token)), Nonce: strings.Repeat("n", 26), Signature: must(agent.Answer(""))}
	const roomForTheRest = 400
	if size := len(wire.Canonical(string(wire.Canonical(proof)))); size > 4096-roomForTheRest {
		t.Errorf("it has %d bytes", size)
	}
}
