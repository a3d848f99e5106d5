package embedded

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/cloudevent"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/signin"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// leastForUrgent is the free space below which a write would likely fail, and stop its stream.
const leastForUrgent = 1 << 20

// isUrgent reports whether an event may use the disk's reserve: it is an admin's, it is small, and it pauses, resumes, revokes
// or signs in. Anybody may sign out. Any other sender's would only be refused by the planner, but after it had taken room.
func isUrgent(ctx context.Context, keyring *auth.Keyring, sender contract.Sender, m *nats.Msg) bool {
	if m.Size() > limits.UrgentEventBytes {
		return false
	}
	e, err := store.Delivery{Message: bus.Message{Header: m.Header, Data: m.Data}}.Event()
	// With no data, the event could name a large body.
	if err != nil || len(m.Data) == 0 {
		return false
	}
	switch contract.Type(e.Type()) {
	case contract.TypePause, contract.TypeResume:
		return isAdmin(ctx, keyring, sender)
	case contract.TypeDelete:
		return isAdmin(ctx, keyring, sender) && onlyCredentials(cloudevent.Text(e))
	case wire.TypeSignIn:
		return sender == "" && signsAnAdminIn(ctx, keyring, e.Data())
	case wire.TypeSignOut:
		return sender == ""
	default:
		return false
	}
}

func isAdmin(ctx context.Context, keyring *auth.Keyring, sender contract.Sender) bool {
	if sender == "" {
		return true
	}
	tokens, err := keyring.Stored(ctx)
	return err == nil && tokens.Items[sender].Role == api.RoleAdmin
}

func signsAnAdminIn(ctx context.Context, keyring *auth.Keyring, data []byte) bool {
	request, unreadable := wire.Decode[wire.SignIn](data)
	tokens, err := keyring.Stored(ctx)
	if unreadable != nil || err != nil {
		return false
	}
	rule, _ := signin.RuleOf(new(tokens.Providers[request.Provider]), request.SignIn)
	return rule.Role == api.RoleAdmin
}

func onlyCredentials(deletion []byte) bool {
	docs, err := document.Read("event", deletion)
	if err != nil {
		return false
	}
	keys, err := admission.Identify(docs, "")
	return err == nil && !slices.ContainsFunc(keys, func(key api.Key) bool {
		return key.Kind != api.KindToken && key.Kind != api.KindSession && key.Kind != api.KindIdentityProvider
	})
}
