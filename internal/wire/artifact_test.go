package wire

import (
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestAnAddressServesOnlyItsOwnSource(t *testing.T) {
	source := api.Key{Kind: api.KindGitRepository, Namespace: "team", Name: "app"}
	for path, want := range map[string]bool{
		"/gitrepository/team/app/a.tar.gz":                 true,
		"/gitrepository/other/app/a.tar.gz":                false,
		"/gitrepository/team/app2/a.tar.gz":                false,
		"/gitrepository/team/app/../../other/app/a.tar.gz": false,
		"/metrics": false,
	} {
		address, _ := ServiceAddressOf("http://source.flux.svc" + path)
		if address.Serves(source) != want {
			t.Errorf("%s: want %t", path, want)
		}
	}
}

func TestServiceAddresses(t *testing.T) {
	for address, want := range map[string]ServiceAddress{
		"http://source.flux.svc.cluster.local./git/a.tar.gz": {"flux", "source", "80", "/git/a.tar.gz"},
		"http://source.flux.svc.corp:9090/a":                 {"flux", "source", "9090", "/a"},
		"http://source.flux.svc/../%2e%2e/a":                 {"flux", "source", "80", "/a"},
		"http://127.0.0.1:9090/a":                            {},
		"http://svc.example.org/a":                           {},
		"http://..svc/a":                                     {},
	} {
		if got, isService := ServiceAddressOf(address); got != want || isService != (want.Name != "") {
			t.Errorf("%s: got %+v, %t, want %+v", address, got, isService, want)
		}
	}
}
