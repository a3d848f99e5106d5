package host

import (
	"fmt"
	"net"
	"net/url"
	"regexp"

	"github.com/tenderfleet/tender/internal/connect"
)

const longestDashboardURL = 200

// dashboardPattern allows nothing that would end a link in a chat's markup.
var dashboardPattern = regexp.MustCompile(`^https?://[\w.:\[\]-]+(/[\w.~%/-]*)?$`)

func checkDashboardURL(address string) error {
	_, err := url.Parse(address)
	if address == "" || err == nil && dashboardPattern.MatchString(address) && len(address) <= longestDashboardURL {
		return nil
	}
	return fmt.Errorf("--dashboard-url must be an address such as https://tender.example.com, of at most %d characters, with no user, query or fragment", longestDashboardURL)
}

// dashboardURL is empty if no address is given and the gateway runs elsewhere.
func (p *Process) dashboardURL(listener net.Listener) string {
	if p.DashboardURL == "" && listener != nil && p.hasGateway() {
		return p.urlOf(listener)
	}
	return p.DashboardURL
}

func (p *Process) urlOf(listener net.Listener) string {
	if p.tls != nil {
		return "https://" + connect.Reachable(listener.Addr())
	}
	return "http://" + connect.Reachable(listener.Addr())
}
