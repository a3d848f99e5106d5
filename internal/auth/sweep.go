package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// sweepInterval is for what no change announces, such as a NATS node that comes back after a partition.
	sweepInterval = time.Minute
	// sweepPatience is how long the nodes have to list their connections. Nobody says how many nodes there are.
	sweepPatience = 3 * time.Second

	listConnections = "$SYS.REQ.SERVER.PING.CONNZ"
	endConnection   = "$SYS.REQ.SERVER.%s.KICK"
)

// Connection is an open connection that the callout has admitted.
type Connection struct {
	User, Version string
	// LastActive is when the client last sent a message or subscribed. Pings do not count.
	LastActive time.Time

	id uint64
}

// nodeConnections is one node's answer on listConnections.
type nodeConnections struct {
	Server struct{ ID string }
	Data   struct {
		Connections []struct {
			ID         uint64    `json:"cid"`
			User       string    `json:"authorized_user"`
			LastActive time.Time `json:"last_activity"`
			Tags       []string  `json:"tags"`
		}
	}
}

// tagOf begins the tag by which NATS remembers a login's version. So any replica can judge any connection.
func tagOf(kind string) string { return "tender:" + kind + ":" }

func (n *nodeConnections) admittedBy(kind string) (open []Connection) {
	for _, c := range n.Data.Connections {
		for _, tag := range c.Tags {
			if version, is := strings.CutPrefix(tag, tagOf(kind)); is {
				open = append(open, Connection{User: c.User, Version: version, LastActive: c.LastActive, id: c.ID})
			}
		}
	}
	return open
}

// keepSweeping sweeps at each change, and goes on until every login that was under way at the change has come in.
func (c *callout) keepSweeping(ctx context.Context, changes <-chan struct{}) {
	var settled time.Time
	for ctx.Err() == nil {
		began := time.Now()
		interrupted, err := c.sweep(ctx, changes)
		pause := sweepInterval
		if err != nil && ctx.Err() == nil {
			c.log.Debug("cannot check the connections to NATS; trying again", "error", err)
			pause = time.Second
		}
		if interrupted {
			settled = time.Now().Add(LoginTimeout)
		}
		if began.Before(settled) && err == nil {
			continue
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		case <-changes:
			settled = time.Now().Add(LoginTimeout)
		}
	}
}

// sweep has each node's connections judged as soon as the node lists them. A change interrupts the wait for more nodes.
func (c *callout) sweep(ctx context.Context, changes <-chan struct{}) (interrupted bool, err error) {
	inbox, answers := c.system.NewInbox(), make(chan *nats.Msg, 64)
	sub, err := c.system.ChanSubscribe(inbox, answers)
	if err != nil {
		return false, err
	}
	defer func() { _ = sub.Unsubscribe() }()
	if err := c.system.PublishRequest(listConnections, inbox, []byte(`{"auth":true,"limit":1000000}`)); err != nil {
		return false, err
	}
	for answered := false; ; answered = true {
		select {
		case answer := <-answers:
			err = errors.Join(err, c.sweepNode(ctx, answer.Data))
		case <-changes:
			return true, err
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(sweepPatience):
			if !answered {
				return false, errors.New("no node has listed its connections")
			}
			return false, err
		}
	}
}

func (c *callout) sweepNode(ctx context.Context, answer []byte) (failure error) {
	var node nodeConnections
	if err := json.Unmarshal(answer, &node); err != nil {
		return fmt.Errorf("read a node's connections: %w", err)
	}
	for _, authority := range c.authorities {
		open := node.admittedBy(authority.Kind())
		if len(open) == 0 {
			continue
		}
		ended, err := authority.Ended(ctx, open)
		failure = errors.Join(failure, err)
		for _, connection := range ended {
			c.log.Info("ending a connection to NATS whose login has ended", "user", connection.User)
			// The next sweep shows whether it has worked.
			request := fmt.Appendf(nil, `{"cid":%d}`, connection.id)
			failure = errors.Join(failure, c.system.PublishRequest(fmt.Sprintf(endConnection, node.Server.ID), c.system.NewInbox(), request))
		}
	}
	return failure
}
