package auth

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

var update = flag.Bool("update", false, "write deploy/nats/guests.conf")

func TestTheShippedConfigurationFitsTheCallout(t *testing.T) {
	const folder = "../../deploy/nats/"
	var want strings.Builder
	want.WriteString("# Tender lends each of these accounts to one token. See docs/security.md.\n" +
		"# Made by `go test ./internal/auth -run Shipped -update`.\n")
	for n := wire.GuestNumber(1); n <= limits.GuestAccounts; n++ {
		fmt.Fprintf(&want, "%q {imports: [{service: {account: TENDER, subject: %q}, to: %q}, {service: {account: TENDER, subject: %q}, to: %q}, {stream: {account: TENDER, subject: %q}}]}\n",
			guestAccount(n), wire.SentBy(n.Sender(), ">"), wire.AllEvents, guestQuestions+string(n.Sender())+".>", ExportedQuestions, wire.AllNotices)
	}
	if *update {
		if err := os.WriteFile(folder+"guests.conf", []byte(want.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(folder + "guests.conf"); err != nil || string(got) != want.String() {
		t.Errorf("guests.conf is stale; run this test with -update: %v", err)
	}
	if got, err := os.ReadFile(folder + "nats.conf"); err != nil || !strings.Contains(string(got), Issuer()) {
		t.Errorf("nats.conf does not name the issuer %s: %v", Issuer(), err)
	}
}

func TestAnAccountIsGivenAgainOnlyAfterItsTokenHasEndedAndARest(t *testing.T) {
	now := time.Now()
	tokens := wire.Tokens{Items: map[contract.Sender]api.TokenSpec{
		"kept": {SHA256: "a"}, "replaced": {SHA256: "new"}, "expired": {SHA256: "c", Expires: &metav1.Time{Time: now}}, "back": {SHA256: "e"},
	}}
	guests := markEnded(wire.Guests{Items: []wire.Guest{
		{Token: "kept", SHA256: "a"},
		{Token: "replaced", SHA256: "old"},
		{Token: "expired", SHA256: "c"},
		{Token: "revoked", SHA256: "d"},
		{Token: "back", SHA256: "e", Ended: now.Add(-time.Second)},
	}}, tokens, now)
	for _, c := range []struct {
		accounts int
		after    time.Duration
		want     []wire.GuestNumber
	}{
		{5, 0, nil},
		{6, 0, []wire.GuestNumber{6}},
		{5, guestRest - time.Second, []wire.GuestNumber{5}},
		{6, guestRest, []wire.GuestNumber{6, 5, 2, 3, 4}},
	} {
		if got := vacant(guests, c.accounts, now.Add(c.after)); !slices.Equal(got, c.want) {
			t.Errorf("of %d accounts, after %s: got %v, want %v", c.accounts, c.after, got, c.want)
		}
	}
}
