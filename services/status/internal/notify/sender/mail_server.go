package sender

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"strconv"
	"strings"

	"github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"github.com/tenderfleet/tender/services/status/internal/outbound"
)

// mailServer is how to connect and log in.
type mailServer struct {
	host, port     string
	user, password string
	tls            *tls.Config
	// implicitTLS begins with TLS, in place of STARTTLS.
	implicitTLS bool
	policy      mail.TLSPolicy
}

func newMailServer(s *settings, sender string) (server mailServer, err error) {
	server = mailServer{
		host: s.word("SMTP_HOST"), port: cmp.Or(s.optional("SMTP_PORT"), "587"), policy: mail.TLSOpportunistic,
		user: cmp.Or(s.optional("SMTP_USERNAME"), sender), password: s.optional("SMTP_PASSWORD"),
	}
	if strings.ContainsAny(server.host, ":/") && net.ParseIP(server.host) == nil {
		s.needs("the key SMTP_HOST, with only a host in it; the port goes into SMTP_PORT")
	}
	if port, err := strconv.ParseUint(server.port, 10, 16); err != nil || port == 0 {
		s.needs("a port's number in the key SMTP_PORT")
	}
	if server.implicitTLS, err = strconv.ParseBool(cmp.Or(s.optional("SMTP_IMPLICIT_TLS"), strconv.FormatBool(server.port == "465"))); err != nil {
		s.needs("true or false in the key SMTP_IMPLICIT_TLS")
	}
	if server.tls, err = outbound.TLSConfig(s.secret); err != nil {
		return server, err
	}
	server.tls.ServerName = server.host
	switch {
	case server.implicitTLS:
		server.policy = mail.NoTLS
	case server.tls.RootCAs != nil:
		server.policy = mail.TLSMandatory
	case server.password == "":
		// Sveltos sends such mail in the clear, so a relay with a certificate of its own making must go on working.
		server.tls.InsecureSkipVerify = true
	}
	return server, nil
}

// open greets the server and logs in. The connection ends with ctx.
func (s mailServer) open(ctx context.Context) (*smtp.Client, error) {
	dial := func(dialing context.Context, _, _ string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(dialing, "tcp", net.JoinHostPort(s.host, s.port))
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		if s.implicitTLS {
			return tls.Client(conn, s.tls), nil
		}
		return conn, nil
	}
	options := []mail.Option{mail.WithDialContextFunc(dial), mail.WithTLSPolicy(s.policy), mail.WithTLSConfig(s.tls)}
	if s.password != "" {
		// The library sends these two only over TLS, or to localhost.
		login := mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin)
		options = append(options, login, mail.WithUsername(s.user), mail.WithPassword(s.password))
	}
	client, err := mail.NewClient(s.host, options...)
	if err != nil {
		return nil, err
	}
	return client.DialToSMTPClientWithContext(ctx)
}
