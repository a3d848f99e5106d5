package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/pkg/contract"
)

type loginFlags struct {
	provider, rule, identityToken string
	noBrowser                     bool
}

func (a *app) loginCommand() *cobra.Command {
	var flags loginFlags
	cmd := &cobra.Command{
		Use:   "login --server URL",
		Short: "Sign in at an identity provider, for the commands that go to one gateway",
		Long:  "Sign in at an identity provider. The session is kept in the home, and commands with the same --server and no --token use it.",
		Example: "  export TENDER_SERVER=https://tender.example.com\n" +
			"  tender login\n" +
			"  tender login --no-browser --rule shop\n" +
			"  TENDER_IDENTITY_TOKEN=$ID_TOKEN tender login",
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.login(cmd.Context(), flags) },
	}
	cmd.Flags().StringVar(&flags.provider, "provider", "", "identity provider to sign in at, if there are several")
	cmd.Flags().StringVar(&flags.rule, "rule", "", "which of the rules that name you to use (default: the first)")
	cmd.Flags().BoolVar(&flags.noBrowser, "no-browser", false, "print an address to open on any machine, and read back what its page shows")
	cmd.Flags().StringVar(&flags.identityToken, "identity-token", "", "a CI job's identity token, to trade for a session that outlasts it")
	return cmd
}

func (a *app) logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "logout --server URL",
		Short: "End the session with a gateway",
		Args:  arguments(0, 0),
		RunE:  func(cmd *cobra.Command, _ []string) error { return a.logout(cmd.Context()) },
	}
}

// storedSession is the session that the home has for the gateway. Its token is empty if there is none.
type storedSession struct {
	gateway client.SignIn
	home    connect.Home
	token   string
}

func (a *app) findSession() (s storedSession, err error) {
	if a.connection.Server == "" {
		return s, errors.New("name the gateway with --server or TENDER_SERVER")
	}
	if s.gateway, err = client.NewSignIn(a.connection); err != nil {
		return s, err
	}
	if s.home, err = connect.FindHome(a.connection.Home); err != nil {
		return s, err
	}
	s.token, err = s.home.Session(a.connection.Server)
	return s, err
}

func (a *app) login(ctx context.Context, flags loginFlags) error {
	stored, err := a.findSession()
	if err != nil {
		return err
	}
	request := contract.SignInFinish{IdentityToken: strings.TrimSpace(flags.identityToken)}
	if request.IdentityToken == "" {
		if request, err = a.getCode(ctx, stored.gateway, flags); err != nil {
			return err
		}
	}
	request.Rule = flags.rule
	session, err := stored.gateway.Finish(ctx, request)
	if err != nil {
		return err
	}
	if err := stored.home.SetSession(a.connection.Server, session.Token); err != nil {
		return err
	}
	if stored.token != "" {
		if err := stored.gateway.End(ctx, stored.token); err != nil {
			fmt.Fprintln(a.stderr, "warning: the session before this one lasts until it expires:", err)
		}
	}
	role := string(session.Role)
	if !session.Tenant.IsZero() {
		role += " " + session.Tenant.String()
	}
	fmt.Fprintf(a.stdout, "Signed in as %s (%s, by the rule %s) until %s.\n", session.Person, role, session.Rule, localTime(session.Expires))
	if a.connection.Bearer != "" {
		fmt.Fprintln(a.stderr, "warning: commands use --token or TENDER_TOKEN in place of this session, for as long as one is set")
	}
	return nil
}

// logout keeps the token if the gateway has not ended its session, so that it can be tried again.
func (a *app) logout(ctx context.Context) error {
	stored, err := a.findSession()
	if err != nil {
		return err
	}
	if stored.token == "" {
		fmt.Fprintf(a.stdout, "You are not signed in at %s.\n", a.connection.Server)
		return nil
	}
	if err := stored.gateway.End(ctx, stored.token); err != nil {
		return fmt.Errorf("you may still be signed in: %w", err)
	}
	if err := stored.home.ForgetSession(a.connection.Server); err != nil {
		return err
	}
	fmt.Fprintln(a.stdout, "Signed out.")
	return nil
}
