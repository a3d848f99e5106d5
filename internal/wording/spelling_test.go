package wording_test

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/wording"
)

func TestNearest(t *testing.T) {
	names := []string{"a", "dns", "ingress", "ingress-2", "cert-manager"}
	for word, want := range map[string]string{
		"ingres": "ingress", "INGRESS": "ingress", "ingress2": "ingress", "ingress-3": "ingress-2", "certmanger": "cert-manager",
		"dsn": "dns", "b": "", "": "", "postgres": "", strings.Repeat("x", 1<<20): "",
	} {
		if got := wording.Nearest(word, names); got != want {
			t.Errorf("Nearest(%.20q) = %q, want %q", word, got, want)
		}
	}
}
