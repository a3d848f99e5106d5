package status

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// addLastUses gives listed tokens their status. Uses are no changes, so the fold does not have them.
func addLastUses(ctx context.Context, b *bus.Bus, tokens []json.RawMessage) error {
	uses, err := auth.StoredUses(ctx, b)
	if err != nil {
		return fmt.Errorf("read when the tokens were last used: %w", err)
	}
	for i, item := range tokens {
		var token api.Token
		if err := json.Unmarshal(item, &token); err != nil {
			return err
		}
		if use := uses.Items[contract.Sender(token.Name)]; use.SHA256 == token.Spec.SHA256 {
			token.Status.LastUsed = &metav1.Time{Time: use.Time}
			tokens[i] = wire.Canonical(token)
		}
	}
	return nil
}

// observeExpiries leaves sessions out, whose end needs no action.
func observeExpiries(ctx context.Context, b *bus.Bus) {
	const help = "When a token ends, for each that does."
	context.AfterFunc(ctx, telemetry.Observe(ctx, "token_expiry_timestamp_seconds", help, []string{"token"}, func(report telemetry.Report) {
		ctx, cancel := context.WithTimeout(ctx, scrapeLimit)
		defer cancel()
		tokens, _, _ := bus.LastOf[wire.Tokens](ctx, b, bus.Desired, wire.TokensSubject) // After an error it reports nothing.
		for name, token := range tokens.Items {
			if token.Expires != nil && token.SignIn == (api.SignIn{}) {
				report(float64(token.Expires.Unix()), string(name))
			}
		}
	}))
}
