package embedded

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/wire"
)

// logins has the server admit the root token by itself, and ask Tender's auth callout about all else.
type logins struct {
	root string
	// password is the callout's. It never leaves the process.
	password string
	stop     func()
}

func newLogins(root string) *logins { return &logins{root: root, password: rand.Text()} }

// configure is what deploy/nats/nats.conf says to an external server.
func (l *logins) configure(options *server.Options) {
	system := server.NewAccount(server.DEFAULT_SYSTEM_ACCOUNT)
	options.Accounts, options.SystemAccount = []*server.Account{system}, system.Name
	options.Users = []*server.User{
		{Username: connect.RootUser, Password: l.root},
		{Username: auth.CalloutUser, Password: l.password, Account: system},
	}
	options.AuthCallout = &server.AuthCallout{Issuer: auth.Issuer(), Account: system.Name, AuthUsers: []string{connect.RootUser, auth.CalloutUser}}
	// A loaded machine must not make a good token look like none.
	options.AuthTimeout = auth.LoginTimeout.Seconds()
	// NATS would ping a client two seconds into its login, and Go clients then give up.
	options.DisableShortFirstPing = true
}

// answer must be called before the server opens its port. The bus has the root token's rights.
func (l *logins) answer(running *server.Server, b *bus.Bus, log *slog.Logger) error {
	home := running.GlobalAccount()
	_, err := running.RegisterAccount(auth.RefusedAccount)
	err = errors.Join(err, addAgentsAccount(running),
		home.AddServiceExport(auth.ExportedEvents, nil),
		home.AddServiceExportWithResponse(auth.ExportedQuestions, server.Streamed, nil),
		home.AddStreamExport(wire.AllNotices, nil),
	)
	if err != nil {
		return err
	}
	system, err := nats.Connect("", nats.InProcessServer(running), nats.UserInfo(auth.CalloutUser, l.password), nats.Timeout(auth.LoginTimeout), nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	stop, err := auth.AnswerLogins(system, log, auth.NewAgents(b, l.root), auth.Tokens{Keyring: auth.NewKeyring(b, l.root), Home: home.Name, Accounts: &ownAccounts{nats: running}})
	if err != nil {
		system.Close()
		return err
	}
	l.stop = func() {
		stop()
		system.Close()
	}
	return nil
}

func addAgentsAccount(running *server.Server) error {
	home := running.GlobalAccount()
	agents, err := running.RegisterAccount(auth.AgentsAccount)
	if err != nil {
		return err
	}
	return errors.Join(
		agents.AddStreamExport(wire.AllAgentsUp, []*server.Account{home}), home.AddStreamImport(agents, wire.AllAgentsUp, ""),
		home.AddStreamExport(wire.AllAgentsDown, []*server.Account{agents}), agents.AddStreamImport(home, wire.AllAgentsDown, ""),
	)
}

func (l *logins) close() {
	if l.stop != nil {
		l.stop()
	}
}

// ownAccounts makes each token's account at its first login, which only a server in the same process allows.
type ownAccounts struct {
	nats *server.Server
	// mu keeps a second login out of an account that is half made.
	mu sync.Mutex
}

// Place implements auth.Accounts.
func (a *ownAccounts) Place(_ context.Context, holder auth.Holder) (_ string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	wanted := auth.AccountOf(holder.Name, holder.Role)
	account, isNew := a.nats.LookupOrRegisterAccount(wanted.Name)
	if !isNew {
		return wanted.Name, nil
	}
	for _, service := range wanted.Services {
		err = errors.Join(err, account.AddServiceImport(a.nats.GlobalAccount(), service.Local, service.Remote))
	}
	for _, subject := range wanted.Streams {
		err = errors.Join(err, account.AddStreamImport(a.nats.GlobalAccount(), subject, ""))
	}
	if err != nil {
		return "", fmt.Errorf("make the account %s: %w", wanted.Name, err)
	}
	return wanted.Name, nil
}
