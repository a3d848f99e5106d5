package division

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	// HelloInterval is how often a replica says that it runs.
	HelloInterval = 500 * time.Millisecond
	// silenceLimit leaves the others about half of a lease in which to load the share of a replica that has frozen.
	silenceLimit = 2 * time.Second
)

// Hello is what a replica tells the others.
type Hello struct {
	Replica Replica `json:"replica"`
	// Holds has the divisions of which it has loaded its share.
	Holds []Division `json:"holds,omitempty"`
	// Leaving asks the others to divide the fleet without it, and Gone says that it answers no more.
	Leaving bool `json:"leaving,omitempty"`
	Gone    bool `json:"gone,omitempty"`
	// Reconnects counts its new connections to NATS. Each may have cost a question or an answer.
	Reconnects uint64 `json:"reconnects,omitempty"`
}

// Peers has the last hello of each replica that is taken for alive, the own one included.
type Peers map[Replica]peer

type peer struct {
	Hello
	heard time.Time
}

// Hear takes in a hello, and reports whether its sender is new.
func (p Peers) Hear(hello Hello, now time.Time) (isNew bool) {
	_, known := p[hello.Replica]
	p[hello.Replica] = peer{hello, now}
	if hello.Gone {
		delete(p, hello.Replica)
	}
	return !known && !hello.Gone
}

// Expire forgets the replicas that have been silent for too long, counting from when the listener could last hear.
func (p Peers) Expire(listeningSince, now time.Time) {
	maps.DeleteFunc(p, func(_ Replica, each peer) bool {
		return min(now.Sub(each.heard), now.Sub(listeningSince)) > silenceLimit
	})
}

// Wanted is the division among the replicas that stay.
func (p Peers) Wanted() Division {
	return Among(slices.DeleteFunc(slices.Collect(maps.Keys(p)), func(replica Replica) bool { return p[replica].Leaving })...)
}

// Ready reports whether every replica of a division is alive and has loaded its share.
func (p Peers) Ready(d Division) bool {
	return d != "" && !slices.ContainsFunc(d.Replicas(), func(replica Replica) bool { return !slices.Contains(p[replica].Holds, d) })
}

// Connections changes whenever a replica of the division connects anew.
func (p Peers) Connections(d Division) string {
	var counts []uint64
	for _, replica := range d.Replicas() {
		counts = append(counts, p[replica].Reconnects)
	}
	return fmt.Sprint(counts)
}
