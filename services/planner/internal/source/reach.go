package source

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Reach is where the sources that tenants name may be, besides the public internet. The zero value adds nothing.
type Reach struct {
	Everywhere bool
	hosts      []string
	networks   []netip.Prefix
}

// Open adds a host's name, an address, a network such as 10.1.0.0/16, or with * all.
func (r *Reach) Open(place string) error {
	place = strings.TrimSpace(place)
	network, errNetwork := netip.ParsePrefix(place)
	ip, errIP := netip.ParseAddr(place)
	switch {
	case place == "*":
		r.Everywhere = true
	case errNetwork == nil:
		r.networks = append(r.networks, network)
	case errIP == nil:
		r.networks = append(r.networks, netip.PrefixFrom(ip, ip.BitLen()))
	case len(validation.IsDNS1123Subdomain(strings.ToLower(place))) == 0:
		r.hosts = append(r.hosts, strings.ToLower(place))
	default:
		return fmt.Errorf("%q is none of a host's name, an address, a network such as 10.1.0.0/16, and *", place)
	}
	return nil
}

// opensHost reports whether a host may be reached whatever its name stands for.
func (r Reach) opensHost(host string) bool {
	return r.Everywhere || slices.Contains(r.hosts, strings.ToLower(host))
}

func (r Reach) covers(ip netip.Addr) bool {
	return isPublic(ip) || isWithin(r.networks, ip.Unmap())
}

// check looks a host up, since a proxy would not say where that is.
func (r Reach) check(ctx context.Context, host string) error {
	if r.opensHost(host) {
		return nil
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil || slices.ContainsFunc(ips, func(ip netip.Addr) bool { return !r.covers(ip) }) {
		return outOfReach(host)
	}
	return nil
}

// outOfReach does not tell whether the name exists.
func outOfReach(host string) error {
	return fmt.Errorf("no public address is found for %s, and a tenant's source needs one; an admin can allow the host with the planner's --tenant-sources", host)
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// nat64 has an IPv4 address in its last four bytes.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
	// internalNetworks are not private to package netip, and yet lead into a cluster or a cloud.
	internalNetworks = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("34.118.224.0/20"),  // GKE's Services.
		netip.MustParsePrefix("100.64.0.0/10"),    // Shared address space.
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent.
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/32"), // Teredo and 6to4 tunnel to any IPv4 address.
		netip.MustParsePrefix("2002::/16"),
	}
)

func isPublic(ip netip.Addr) bool {
	ip = ip.Unmap()
	if nat64.Contains(ip) {
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	return ip.IsGlobalUnicast() && !ip.IsPrivate() && (ip.Is4() || globalIPv6.Contains(ip)) && !isWithin(internalNetworks, ip)
}

func isWithin(networks []netip.Prefix, ip netip.Addr) bool {
	return slices.ContainsFunc(networks, func(network netip.Prefix) bool { return network.Contains(ip) })
}
