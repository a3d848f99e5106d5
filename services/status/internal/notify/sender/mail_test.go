package sender

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/http/httptest"
	"net/mail"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/tenderfleet/tender/pkg/api"
)

const mailPassword = "password that must-not-show"

// postOffice is a mail server and its one session at a time. A mailbox's name says how the server treats it.
type postOffice struct {
	wantsLogin bool
	keys       keys
	ca         string

	mu         sync.Mutex
	conn       *smtp.Conn
	loggedIn   bool
	encrypted  bool
	recipients []string
	mail       []byte
}

type tlsMode int

const (
	noTLS tlsMode = iota
	startTLS
	implicitTLS
)

func newPostOffice(t *testing.T, mode tlsMode, wantsLogin bool) *postOffice {
	// httptest has a certificate for 127.0.0.1.
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	config := &tls.Config{Certificates: certified.TLS.Certificates}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	p := &postOffice{
		wantsLogin: wantsLogin, ca: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw})),
		keys: keys{"SMTP_HOST": host, "SMTP_PORT": port, "SMTP_SENDER": "Tender <tender@fleet.example>", "SMTP_RECIPIENTS": "ann@ops.example, bob@ops.example,"},
	}
	server := smtp.NewServer(smtp.BackendFunc(func(conn *smtp.Conn) (smtp.Session, error) {
		p.conn = conn
		return p, nil
	}))
	server.MaxLineLength, server.MaxMessageBytes, server.ErrorLog = 1000, 256<<10, log.New(io.Discard, "", 0)
	switch mode {
	case startTLS:
		server.TLSConfig = config
	case implicitTLS:
		listener, p.keys["SMTP_IMPLICIT_TLS"] = tls.NewListener(listener, config), "true"
	case noTLS:
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return p
}

func (p *postOffice) config(edits keys) Config {
	data := maps.Clone(p.keys)
	maps.Copy(data, edits)
	if _, trusts := data["ca.crt"]; trusts {
		data["ca.crt"] = p.ca
	}
	return configOf(api.FormatSMTP, data)
}

func (*postOffice) Reset()                   {}
func (*postOffice) Logout() error            { return nil }
func (*postOffice) AuthMechanisms() []string { return []string{sasl.Plain} }

func (p *postOffice) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if p.loggedIn = user == "tender@fleet.example" && password == mailPassword; !p.loggedIn {
			return &smtp.SMTPError{Code: 535, Message: "no user with " + password}
		}
		return nil
	}), nil
}

func (p *postOffice) Mail(string, *smtp.MailOptions) error {
	if p.wantsLogin && !p.loggedIn {
		return &smtp.SMTPError{Code: 530, Message: "log in first"}
	}
	return nil
}

func (p *postOffice) Rcpt(to string, _ *smtp.RcptOptions) error {
	if code := map[string]int{"gone@ops.example": 550, "busy@ops.example": 451}[to]; code != 0 {
		return &smtp.SMTPError{Code: code, Message: "not for " + to}
	}
	p.recipients = append(p.recipients, to)
	return nil
}

func (p *postOffice) Data(r io.Reader) error {
	text, err := io.ReadAll(r)
	if slices.Contains(p.recipients, "filtered@ops.example") {
		return &smtp.SMTPError{Code: 554, Message: "looks like spam"}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mail = text
	_, p.encrypted = p.conn.TLSConnectionState()
	return err
}

func (p *postOffice) taken() (text []byte, encrypted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.mail, p.encrypted
}

func TestAMailHasOnlyTendersHeadersAndLink(t *testing.T) {
	p := newPostOffice(t, startTLS, true)
	config := p.config(keys{"SMTP_PASSWORD": mailPassword, "ca.crt": "", "SMTP_CC": "cat@ops.example\r\n\"Lee, D\" <lee@ops.example>", "SMTP_BCC": "eve@ops.example"})
	answer, err := send(t, config, failing("é =?utf-8?q?=0D=0Ax?= "+hostile+strings.Repeat("x", 5000)))
	if err != nil || !strings.HasPrefix(answer, "250 ") {
		t.Fatal(err, answer)
	}
	text, _ := p.taken()
	parsed, err := mail.ReadMessage(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	const headers = "[Auto-Submitted Cc Content-Transfer-Encoding Content-Type Date From Message-Id Mime-Version Subject To]"
	if got := fmt.Sprint(slices.Sorted(maps.Keys(parsed.Header))); got != headers {
		t.Errorf("the headers are %s", got)
	}
	if got := fmt.Sprint(p.recipients); got != "[ann@ops.example bob@ops.example cat@ops.example lee@ops.example eve@ops.example]" {
		t.Errorf("the recipients are %s", got)
	}
	subject, err := new(mime.WordDecoder).DecodeHeader(parsed.Header.Get("Subject"))
	if err != nil || !strings.HasPrefix(subject, "[Tender] Health check failing: pods fail on 300 clusters: é") || strings.ContainsAny(subject, "\r\n") {
		t.Errorf("the subject is %q, %v", subject, err)
	}
	if got := parsed.Header.Get("Message-Id"); got != "<ID1@fleet.example>" {
		t.Errorf("the ID is %s", got)
	}
	body, err := io.ReadAll(quotedprintable.NewReader(parsed.Body))
	if err != nil || bytes.Count(body, []byte("https://")) != 1 || !bytes.HasSuffix(bytes.TrimSpace(body), []byte(dashboard+"/")) {
		t.Errorf("the body is %.600s, %v", body, err)
	}
}

func TestMailServers(t *testing.T) {
	login := keys{"SMTP_PASSWORD": mailPassword, "ca.crt": ""}
	to := func(list string) keys { return keys{"SMTP_RECIPIENTS": list} }
	for name, c := range map[string]struct {
		mode       tlsMode
		wantsLogin bool
		edits      keys
		want       string
	}{
		"an open relay":                     {noTLS, false, nil, "taken"},
		"a relay with its own certificate":  {startTLS, false, nil, "taken over TLS"},
		"TLS from the start":                {implicitTLS, true, login, "taken over TLS"},
		"no password to an unknown server":  {startTLS, true, keys{"SMTP_PASSWORD": mailPassword}, "again: the server's certificate is not trusted; ca.crt in the Secret can name its CA"},
		"a CA asks for TLS":                 {noTLS, false, keys{"ca.crt": ""}, "again: the server offers no STARTTLS, which a password or a ca.crt needs"},
		"no login without TLS":              {noTLS, true, keys{"SMTP_PASSWORD": mailPassword}, "again: the server offers no way to log in with a password"},
		"a wrong user":                      {startTLS, true, keys{"SMTP_PASSWORD": mailPassword, "SMTP_USERNAME": "other", "ca.crt": ""}, "again: the server refused the login with 535"},
		"no password":                       {startTLS, true, nil, "again: the server refused the sender with 530"},
		"one mailbox is gone":               {noTLS, false, to("gone@ops.example,ann@ops.example"), "taken partly: the server refused 1 of 2 recipients with 550"},
		"the only mailbox is gone":          {noTLS, false, to("gone@ops.example"), "again: the server refused every recipient with 550"},
		"one is busy, so nobody gets twice": {noTLS, false, to("ann@ops.example,busy@ops.example"), "again: the server refused a recipient with 451"},
		"the content is refused":            {noTLS, false, to("filtered@ops.example"), "dropped: the server refused the mail with 554"},
	} {
		p := newPostOffice(t, c.mode, c.wantsLogin)
		answer, err := send(t, p.config(c.edits), failing("text"))
		var got string
		if text, encrypted := p.taken(); encrypted {
			got = "taken over TLS"
		} else if text != nil {
			got = "taken"
		}
		switch refusal, refused := errors.AsType[*Refusal](err); {
		case refused && refusal.Partial:
			got += " partly: " + err.Error()
		case refused && refusal.Final:
			got += "dropped: " + err.Error()
		case err != nil:
			got += "again: " + err.Error()
		}
		if got != c.want || strings.Contains(answer, "must-not-show") {
			t.Errorf("%s: got %q and the answer %q, want %q", name, got, answer, c.want)
		}
	}
}

// A task that is stopped must end at once, since the other sinks' tasks are started only after that.
func TestASilentMailServerDoesNotOutlastTheContext(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	s, err := New(configOf(api.FormatSMTP, keys{"SMTP_HOST": host, "SMTP_PORT": port, "SMTP_SENDER": "a@b.example", "SMTP_RECIPIENTS": "c@b.example"}))
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			stop()
			_, _ = io.Copy(io.Discard, conn)
		}
	}()
	if answer, err := s.Send(ctx, failing("")); err == nil || strings.Contains(answer, "timeout") {
		t.Errorf("got %v, %s", err, answer)
	}
}
