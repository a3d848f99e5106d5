package sender

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	netmail "net/mail"
	"net/textproto"
	"strings"

	"github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"github.com/tenderfleet/tender/services/status/internal/notify/message"
	"github.com/tenderfleet/tender/services/status/internal/outbound"
)

const (
	subjectLimit = 200
	// mailTextLimit is far below what any server refuses.
	mailTextLimit = 32 << 10
)

// mailer sends plain text over SMTP, with a connection for each message.
type mailer struct {
	server      mailServer
	from        *netmail.Address
	to, cc, bcc []*netmail.Address
	credentials credentials
}

func newMail(s *settings) (Sender, error) {
	m := &mailer{to: s.mailboxes("SMTP_RECIPIENTS"), cc: s.mailboxes("SMTP_CC"), bcc: s.mailboxes("SMTP_BCC")}
	if len(m.to) == 0 {
		s.needs("the key SMTP_RECIPIENTS, with mail addresses and commas between them")
	}
	var err error
	if m.from, err = netmail.ParseAddress(s.optional("SMTP_SENDER")); err != nil {
		s.needs("the key SMTP_SENDER, with one mail address in it")
		return nil, s.fault
	}
	m.server, err = newMailServer(s, m.from.Address)
	m.credentials = credentials{m.server.password}
	return m, cmp.Or(s.fault, err)
}

// mailboxes also takes a list with one address on each line, or with a comma at its end.
func (s *settings) mailboxes(key string) []*netmail.Address {
	text := strings.Trim(strings.NewReplacer("\r", ",", "\n", ",").Replace(s.optional(key)), ", ")
	if text == "" {
		return nil
	}
	list, err := netmail.ParseAddressList(text)
	if err != nil {
		s.needs("the key %s, with mail addresses and commas between them", key)
	}
	return list
}

func (*mailer) Close() {}

func (m *mailer) compose(from message.Message) *mail.Msg {
	msg := mail.NewMsg(mail.WithNoDefaultUserAgent())
	msg.FromMailAddress(m.from)
	msg.ToMailAddress(m.to...)
	msg.CcMailAddress(m.cc...)
	msg.BccMailAddress(m.bcc...)
	msg.Subject(fit("[Tender] "+from.Title+": "+from.Summary, subjectLimit))
	msg.SetDateWithValue(from.Notice.Time)
	// A mail that is sent again has the same ID, so that mailboxes drop it.
	msg.SetMessageIDWithValue(from.Notice.ID + m.from.Address[strings.LastIndex(m.from.Address, "@"):])
	// This stops out-of-office replies.
	msg.SetGenHeader("Auto-Submitted", "auto-generated")
	msg.SetBodyString(mail.TypeTextPlain, fit(from.Text(), mailTextLimit)+"\n\n"+from.Link+"\n")
	return msg
}

func (m *mailer) Send(ctx context.Context, from message.Message) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, outbound.RequestTimeout)
	defer cancel()
	session, err := m.server.open(ctx)
	if err != nil {
		return m.failed(ctx, "the connection", err)
	}
	// The server has the mail or has not, whatever it says to QUIT.
	defer func() { _ = session.Quit() }()
	return m.transfer(ctx, session, m.compose(from))
}

// transfer does not use the library's Send, which sends to nobody if one mailbox is gone.
func (m *mailer) transfer(ctx context.Context, session *smtp.Client, msg *mail.Msg) (string, error) {
	from, _ := msg.GetSender(false) // newMail has checked the addresses.
	recipients, _ := msg.GetRecipients()
	if err := session.Mail(from); err != nil {
		return m.failed(ctx, "the sender", err)
	}
	var refused []error
	for _, recipient := range recipients {
		if err := session.Rcpt(recipient); isPermanent(err) {
			refused = append(refused, fmt.Errorf("%s: %w", recipient, err))
		} else if err != nil {
			return m.failed(ctx, "a recipient", err)
		}
	}
	if len(refused) == len(recipients) {
		return m.failed(ctx, "every recipient", errors.Join(refused...))
	}
	data, err := session.Data()
	if err == nil {
		_, err = msg.WriteTo(data)
	}
	if err != nil {
		return m.failed(ctx, "the mail", err)
	}
	if err := data.Close(); err != nil {
		answer, failure := m.failed(ctx, "the mail", err)
		return answer, &Refusal{Reason: failure.Error(), Final: isPermanent(err)}
	}
	if len(refused) > 0 {
		answer, failure := m.failed(ctx, fmt.Sprintf("%d of %d recipients", len(refused), len(recipients)), errors.Join(refused...))
		return answer, &Refusal{Reason: failure.Error(), Final: true, Partial: true}
	}
	answer := "250"
	if closer, ok := data.(*smtp.DataCloser); ok {
		answer += " " + closer.ServerResponse()
	}
	return m.credentials.hide(answer), nil
}

func isPermanent(err error) bool {
	reply, answered := errors.AsType[*textproto.Error](err)
	return answered && reply.Code/100 == 5
}

// failed returns what Send does. Of a server's reply only the code goes into the error.
func (m *mailer) failed(ctx context.Context, refused string, err error) (string, error) {
	const badLogin = 535
	answer := m.credentials.hide(err.Error())
	reply, answered := errors.AsType[*textproto.Error](err)
	switch {
	case answered && reply.Code == badLogin:
		return answer, fmt.Errorf("the server refused the login with %d", reply.Code)
	case answered:
		return answer, fmt.Errorf("the server refused %s with %d", refused, reply.Code)
	// The library has no error values for these two.
	case errors.Is(err, smtp.ErrUnencrypted), strings.Contains(err.Error(), "does not support STARTTLS"):
		return answer, errors.New("the server offers no STARTTLS, which a password or a ca.crt needs")
	case errors.Is(err, mail.ErrNoSupportedAuthDiscovered), strings.Contains(err.Error(), "does not support SMTP AUTH"):
		return answer, errors.New("the server offers no way to log in with a password")
	}
	return answer, unreachable(cmp.Or(ctx.Err(), err))
}
