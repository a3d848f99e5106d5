package host

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/connect"
)

// calloutRetry is the pause after NATS has refused the callout's user. Its configuration may be upgraded at any time.
const calloutRetry = 20 * time.Second

// answersLogins reports whether the process serves the auth callout of an external NATS. The embedded one has its own.
func (p *Process) answersLogins() bool {
	return p.Connection.URL != "" && p.Connection.Token != "" && (p.runs("planner") || p.runs("status"))
}

func (p *Process) runs(name string) bool {
	return slices.ContainsFunc(p.services, func(s service) bool { return s.name == name })
}

// answerLogins serves until ctx ends. It calls ready after its first try, since Tender also works on a NATS with no callout.
func (p *Process) answerLogins(ctx context.Context, b *bus.Bus, ready func()) error {
	guests := auth.Guests{Keyring: auth.NewKeyring(b, p.Connection.Token)}
	if err := guests.RelayQuestions(ctx); err != nil {
		return err
	}
	for level := slog.LevelWarn; ctx.Err() == nil; level = slog.LevelDebug {
		err := p.serveCallout(ctx, b, guests, ready)
		ready()
		pause := time.Second
		if errors.Is(err, nats.ErrAuthorization) {
			pause = calloutRetry
			p.Log.Log(ctx, level, "NATS has no user for Tender's auth callout, so stored tokens work only on the gateway; see docs/security.md", "user", auth.CalloutUser)
		} else if err != nil {
			p.Log.Log(ctx, level, "cannot answer the logins to NATS; trying again", "error", err)
		}
		_ = clock.Sleep(ctx, pause)
	}
	return nil
}

// serveCallout returns nil when ctx ends, or when NATS has closed the connection for good.
func (p *Process) serveCallout(ctx context.Context, b *bus.Bus, guests auth.Guests, ready func()) error {
	system, err := connect.DialAs(auth.CalloutUser, p.Connection)
	if err != nil {
		return err
	}
	defer system.Close()
	closed := system.StatusChanged(nats.CLOSED)
	home, err := connect.WhoAmI(b.Conn())
	if err != nil {
		return err
	}
	stop, err := auth.AnswerLogins(system, p.Log, auth.NewAgents(b, p.Connection.Token), auth.Tokens{Keyring: guests.Keyring, Home: home.Account, Accounts: guests})
	if err != nil {
		return err
	}
	defer stop()
	ready()
	select {
	case <-ctx.Done():
	case <-closed:
	}
	return nil
}
