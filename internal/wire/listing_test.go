package wire_test

import (
	"testing"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

func TestAChartHasOneIDHoweverItIsSpelt(t *testing.T) {
	for want, origins := range map[wire.ChartID][]contract.ChartOrigin{
		{Repository: "https://charts.invalid", Name: "web"}: {
			{URL: "https://charts.invalid", Name: "web"},
			{URL: "https://charts.invalid/", Repository: "team", Name: "team/web"},
		},
		{Repository: "oci://registry.invalid:5000/team", Name: "web"}: {
			{URL: "oci://registry.invalid:5000/team/", Name: "web:1.2.3"},
			{URL: "oci://registry.invalid:5000", Repository: "main", Name: "team/web@sha256:abc"},
			{URL: "oci://registry.invalid:5000/team/web"},
		},
	} {
		for _, origin := range origins {
			if got := wire.ChartIDOf(origin); got != want {
				t.Errorf("%+v: got %+v, want %+v", origin, got, want)
			}
		}
	}
}
