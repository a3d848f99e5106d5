package resolve

import (
	"net/url"
	"reflect"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/source"
)

const (
	unnamedCredentials unchecked = "its source is not fetched, since no stored object uses these credentials for this address in this way"
	unnamedServer      unchecked = "its URL is not fetched, since no stored object has a URL on that server"
	unnamedSubmodules  unchecked = "its source is not fetched, since its submodules would get its credentials, and no stored object has this ref"
	unpassed           unchecked = "its chart cannot be fetched without passCredentialsAll, which a reviewer's plan leaves off"
	// NotFetched is the failure of a source that a reviewer's plan has had no room for.
	NotFetched = "its source is not fetched, since the plan has reached its limit of fetches"
	// NoHelper is the failure of a source that needs a credential helper which is not for reviewers.
	NoHelper = "its source is not fetched, since the registry's credential helper is not for reviewers"
)

// namedSources is what the stored objects fetch.
type namedSources struct {
	wants  map[api.Digest]bool
	routes map[api.Digest]bool
	// servers has those of remoteURLs.
	servers map[namedServer]bool
}

// namedServer keeps tenants' servers apart, or a tenant could name any for a reviewer to read with the platform's reach.
type namedServer struct {
	address  string
	confined bool
}

// nameSources adds the stored repositories that nothing reads yet. It leaves out the addresses that a Secret has shaped,
// since finding one would confirm a guess.
func nameSources(stored *catalog.Catalog, wanted []Want) namedSources {
	n := namedSources{wants: map[api.Digest]bool{}, routes: map[api.Digest]bool{}, servers: map[namedServer]bool{}}
	for _, want := range wanted {
		n.add(want)
	}
	resolver := New(stored, n)
	for key, entry := range stored.All(api.KindGitRepository, api.KindOCIRepository) {
		r := &resolution{Resolver: resolver, profile: key, memo: &memo{}}
		_, _ = r.repository(entry.Object) // Only its want counts.
	}
	return n
}

// Want implements Pins.
func (n namedSources) Want(want Want) *wire.Source {
	n.add(want)
	return nil
}

// Tree implements Pins. Nothing is fetched, so it is never asked.
func (namedSources) Tree(api.Digest) (archive.Tree, error) { return nil, nil }

func (n namedSources) add(want Want) {
	if want.Confidential || want.Request == nil {
		return
	}
	n.wants[want.ID()], n.routes[routeOf(want.Request)] = true, true
	if want.Request.URL != nil && want.Owner == (api.Key{}) {
		n.servers[serverOf(want.Request)] = true
	}
}

// routeOf covers where a request's credentials go and how the way there is guarded, and not which chart, version or
// commit it asks for.
func routeOf(request *source.Request) api.Digest {
	route := source.Request{URL: request.URL, Access: request.Access}
	switch {
	case request.Chart != nil:
		route.Chart = &source.ChartRequest{RepositoryURL: request.Chart.RepositoryURL}
	case request.Git != nil:
		route.Git = &api.GitRepositorySpec{SourceSpec: api.SourceSpec{URL: request.Git.URL}}
	case request.OCI != nil:
		route.OCI = &api.OCIRepositorySpec{SourceSpec: api.SourceSpec{URL: request.OCI.URL}}
	}
	return wire.DigestOf(route)
}

func addressOf(request *source.Request) string {
	switch {
	case request.Chart != nil:
		return request.Chart.RepositoryURL
	case request.Git != nil:
		return request.Git.URL
	case request.OCI != nil:
		return request.OCI.URL
	}
	return request.URL.URL
}

func serverOf(request *source.Request) namedServer {
	address := request.URL.URL
	if parsed, err := url.Parse(address); err == nil {
		address = parsed.Scheme + "://" + parsed.Host
	}
	return namedServer{address, request.Access.Confined}
}

// hasCredentials counts a login or a query in the address too: a stored template may have it around a host that a
// cluster's label supplies.
func hasCredentials(request *source.Request) bool {
	access := request.Access
	anonymous := source.Access{CA: access.CA, KnownHosts: access.KnownHosts, Insecure: access.Insecure, PlainHTTP: access.PlainHTTP, Tenant: access.Tenant, Confined: access.Confined}
	parsed, err := url.Parse(addressOf(request))
	return !reflect.DeepEqual(access, anonymous) || err != nil || parsed.User != nil || parsed.RawQuery != ""
}

// refusal is empty for a source that a reviewer's plan may fetch.
func (n namedSources) refusal(want Want) unchecked {
	request := want.Request
	switch {
	case want.Confidential:
		return shapedBySecret
	case request == nil, n.wants[want.ID()]:
		return ""
	case hasCredentials(request) && !n.routes[routeOf(request)]:
		return unnamedCredentials
	case hasCredentials(request) && request.Git != nil && request.Git.RecurseSubmodules:
		// The commit may be the reviewer's own, and name any other repository on the server.
		return unnamedSubmodules
	case request.URL != nil && (want.Owner != api.Key{} || !n.servers[serverOf(request)]):
		// The plan would show any page that the planner can reach. A chart, Git or OCI server must speak its protocol.
		return unnamedServer
	}
	return ""
}

// fetchedForReview is the one way by which a reviewer's plan asks for a source.
func (r *resolution) fetchedForReview(what string, want Want) (wire.Source, error) {
	named := r.review.named
	if why := named.refusal(want); why != "" {
		return wire.Source{}, why
	}
	// The index may have another chart, or another version, on any host.
	request := want.Request
	withheld := request != nil && request.Chart != nil && request.Chart.PassCredentialsAll && hasCredentials(request) && !named.wants[want.ID()]
	if withheld {
		request.Chart.PassCredentialsAll = false
	}
	pin, err := r.pinned(what, want)
	if err == nil {
		return pin, nil
	}
	switch last := r.pins.Want(want); {
	case last != nil && (last.Failure == NotFetched || last.Failure == NoHelper):
		err = unchecked(last.Failure)
	case last != nil && withheld:
		err = unpassed
	}
	return pin, err
}
