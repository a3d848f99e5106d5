package auth

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// recheckPause is the time between two looks at an agent that is letting go, or whose standing cannot be read.
const recheckPause = 500 * time.Millisecond

const agentPrefix = "agent-"

func agentUser(cluster api.Key) string { return agentPrefix + cluster.Path() }

func clusterOfUser(user string) api.Key {
	namespace, name, _ := strings.Cut(strings.TrimPrefix(user, agentPrefix), "/")
	return api.Key{Kind: api.KindCluster, Namespace: namespace, Name: name}
}

// versionOf is in lower case, as NATS keeps it.
func versionOf(key string) string { return strings.ToLower(key) }

// openAgent is a cluster whose agent may be connected with a key.
type openAgent struct {
	cluster api.Key
	key     string
}

// openAgents spares the sweeps. Plans change all the time, and a sweep lists every connection. So a change has only its own
// cluster checked, and causes a sweep only if that agent's login has ended.
type openAgents struct {
	mu sync.Mutex
	// admitted is by wire.ClusterPartOf. The doubtful ones are yet to be checked.
	admitted map[string]openAgent
	doubtful map[openAgent]bool
	woken    chan struct{}
}

func newOpenAgents() *openAgents {
	return &openAgents{admitted: map[string]openAgent{}, doubtful: map[openAgent]bool{}, woken: make(chan struct{}, 1)}
}

func partOf(cluster api.Key) string { return wire.ClusterPartOf(wire.AgentKeySubject(cluster)) }

// add has the agent checked once more, since its standing may have changed after it was read, and also the one that it replaces.
func (o *openAgents) add(cluster api.Key, key string) {
	o.doubt(partOf(cluster))
	o.mu.Lock()
	o.admitted[partOf(cluster)] = openAgent{cluster, key}
	o.mu.Unlock()
	o.doubt(partOf(cluster))
}

func (o *openAgents) doubt(part string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if agent, known := o.admitted[part]; known {
		o.queue(agent)
	}
}

func (o *openAgents) checkLater(agent openAgent) {
	time.AfterFunc(recheckPause, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.queue(agent)
	})
}

// queue needs the lock.
func (o *openAgents) queue(agent openAgent) {
	o.doubtful[agent] = true
	select {
	case o.woken <- struct{}{}:
	default:
	}
}

func (o *openAgents) takeDoubtful() map[openAgent]bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	taken := o.doubtful
	o.doubtful = map[openAgent]bool{}
	return taken
}

func (o *openAgents) has(agent openAgent) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.admitted[partOf(agent.cluster)] == agent
}

func (o *openAgents) remove(agent openAgent) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if part := partOf(agent.cluster); o.admitted[part] == agent {
		delete(o.admitted, part)
	}
}

// Ended implements Authority. It reads the store only for the connections that Watch does not follow yet.
func (a *Agents) Ended(ctx context.Context, open []Connection) (ended []Connection, _ error) {
	for _, connection := range open {
		agent := openAgent{clusterOfUser(connection.User), strings.ToUpper(connection.Version)}
		if a.open.has(agent) {
			continue
		}
		switch standing, _, err := a.standing(ctx, agent.cluster); {
		case err != nil:
			return ended, err
		case standing.Admits(agent.key):
			a.open.add(agent.cluster, agent.key)
		default:
			ended = append(ended, connection)
		}
	}
	return ended, nil
}

// Watch implements Authority. It reads nothing until there is an agent.
func (a *Agents) Watch(ctx context.Context, changed func()) {
	var following sync.WaitGroup
	defer following.Wait()
	follow := sync.OnceFunc(func() {
		following.Go(func() { a.follow(ctx, bus.Desired, wire.AllPlans) })
		following.Go(func() { a.follow(ctx, bus.Logins, wire.AllAgentKeys) })
	})
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.open.woken:
		}
		follow()
		for agent := range a.open.takeDoubtful() {
			switch standing, _, err := a.standing(ctx, agent.cluster); {
			case err == nil && !standing.Admits(agent.key):
				a.open.remove(agent)
				changed()
			case err != nil, standing.Leaving():
				a.open.checkLater(agent)
			}
		}
	}
}

func (a *Agents) follow(ctx context.Context, stream bus.Stream, filter string) {
	for ctx.Err() == nil {
		_ = a.bus.Follow(ctx, bus.Reader{Stream: stream, Subjects: []string{filter}, HeadersOnly: true, Handle: func(m bus.Message) error {
			a.open.doubt(wire.ClusterPartOf(m.Subject))
			return nil
		}})
		_ = clock.Sleep(ctx, time.Second)
	}
}
