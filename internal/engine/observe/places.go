package observe

import (
	"log/slog"
	"sync"

	"github.com/tenderfleet/tender/internal/engine/tenant"
	"github.com/tenderfleet/tender/pkg/api"
)

// place is what one monitor may see. A tenant has rights in a few namespaces only, so it has a place for each.
type place struct {
	tenant.Actor
	namespace string
}

func placeOf(actor tenant.Actor, id api.ObjectID) place {
	if actor.Tenant.IsZero() {
		return place{Actor: actor}
	}
	return place{actor, id.Namespace}
}

// interests is what is to be watched in each place.
type interests map[place]map[api.ObjectID]Interest

func (wanted interests) add(actor tenant.Actor, id api.ObjectID, interest Interest) {
	at := placeOf(actor, id)
	if wanted[at] == nil {
		wanted[at] = map[api.ObjectID]Interest{}
	}
	wanted[at][id] = interest.With(wanted[at][id])
}

// changes is what has been observed in each place.
type changes map[place]map[api.ObjectID]Observation

func (seen changes) of(actor tenant.Actor, id api.ObjectID) (observation Observation, changed bool) {
	observation, changed = seen[placeOf(actor, id)][id]
	return observation, changed
}

// places has the observers of one cluster's units. A tenant's have monitors of their own, so that no watch shows it what
// was read with other rights.
type places struct {
	clients tenant.Clients
	log     *slog.Logger
	notify  func()
	// own is the platform's monitor on the cluster itself. management is nil while there is no way to the management cluster.
	own, management *Monitor

	observers map[place]*Observer
	// ending has the goroutines that wait for the tenants' monitors to end.
	ending sync.WaitGroup
}

// observerOf returns nil if there is no way to the object's cluster.
func (p *places) observerOf(actor tenant.Actor, id api.ObjectID) *Observer {
	return p.observerAt(placeOf(actor, id))
}

func (p *places) observerAt(at place) *Observer {
	if known := p.observers[at]; known != nil {
		return known
	}
	monitor := p.monitorAt(at)
	if monitor == nil {
		return nil
	}
	if p.observers == nil {
		p.observers = map[place]*Observer{}
	}
	p.observers[at] = monitor.Observer(p.notify)
	return p.observers[at]
}

func (p *places) monitorAt(at place) *Monitor {
	switch {
	case at.Tenant.IsZero() && at.Local:
		return p.management
	case at.Tenant.IsZero():
		return p.own
	}
	client := p.clients.ClientFor(at.Actor)
	if client == nil {
		return nil
	}
	return &Monitor{client: client, namespace: at.namespace, log: p.log}
}

func (p *places) take() (seen changes) {
	for at, observer := range p.observers {
		if news := observer.Take(); news != nil {
			if seen == nil {
				seen = changes{}
			}
			seen[at] = news
		}
	}
	return seen
}

// watch replaces all that is watched.
func (p *places) watch(wanted interests) {
	p.drop(func(at place) bool { return wanted[at] == nil })
	for at, objects := range wanted {
		if observer := p.observerAt(at); observer != nil {
			observer.Watch(objects)
		}
	}
}

// drop ends the watches in the places that pass a test.
func (p *places) drop(test func(place) bool) {
	for at, observer := range p.observers {
		if !test(at) {
			continue
		}
		observer.Watch(nil)
		delete(p.observers, at)
		if !at.Tenant.IsZero() {
			p.ending.Go(observer.m.Wait)
		}
	}
}

// close returns once the watches have ended, but for those of the management cluster that other clusters share.
func (p *places) close() {
	p.watch(nil)
	p.own.Wait()
	p.ending.Wait()
}
