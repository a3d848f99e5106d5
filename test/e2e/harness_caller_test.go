package e2e

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/test/openapi"
)

// ending is how a caller's attempt has ended.
type ending string

const (
	done ending = "done"
	// denied is for want of a right, and failed for any other reason.
	denied ending = "denied"
	failed ending = "failed"
)

type attempt struct {
	ending ending
	// told is all that the caller was told.
	told string
}

// way is how a caller reaches Tender.
type way string

const (
	overHTTP way = "HTTP"
	overNATS way = "NATS"
)

// caller holds a token, which may be empty, and has no home to fall back on. Its methods are safe for concurrent use.
type caller struct {
	f     *fleet
	spec  *openapi.Contract
	token string
	way   way
	home  string
}

// denial matches what the command line says when a right is missing.
var denial = regexp.MustCompile(`only an admin|or an admin may|cannot send|no grant|outside the kinds|only the platform|only its own|needs a token|has expired|Authorization Violation|gives no access`)

func (c caller) command(stdin string, args ...string) attempt {
	ctx, cancel := context.WithTimeout(context.Background(), 2**patience)
	defer cancel()
	address := map[way]string{overHTTP: "TENDER_SERVER=" + c.f.server.HTTP, overNATS: "TENDER_NATS=" + c.f.server.NATS}[c.way]
	cmd := c.f.tender.Command(ctx, args...)
	cmd.Env = append(cmd.Env, "TENDER_HOME="+c.home, "TENDER_TOKEN="+c.token, address)
	r := execute(cmd, stdin)
	switch {
	// A plan's 1 says that something would change.
	case r.code == 0, r.code == 1 && args[0] == "plan":
		return attempt{done, r.String()}
	case denial.MatchString(r.stderr):
		return attempt{denied, r.String()}
	}
	return attempt{failed, r.String()}
}

// call checks a response under /api/v1 or /events against the OpenAPI document.
func (c caller) call(method, path, contentType, body string) attempt {
	request, err := http.NewRequestWithContext(c.f.t.Context(), method, c.f.server.HTTP+path, strings.NewReader(body))
	if err != nil {
		return attempt{failed, err.Error()}
	}
	request.Header.Set("Content-Type", contentType)
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return attempt{failed, err.Error()}
	}
	defer response.Body.Close()
	var text []byte
	if c.spec.Has(request.URL.Path) {
		text, err = c.spec.Response(response)
	} else {
		text, err = io.ReadAll(response.Body)
	}
	if err != nil {
		c.f.t.Errorf("%s %s: %v", method, path, err)
	}
	switch response.StatusCode {
	case http.StatusOK:
		return attempt{done, string(text)}
	case http.StatusUnauthorized, http.StatusForbidden:
		return attempt{denied, string(text)}
	}
	return attempt{failed, string(text)}
}

// request leaves it to NATS to refuse, which the command line would forestall.
func (c caller) request(subject, body string) attempt {
	ctx, cancel := context.WithTimeout(c.f.t.Context(), *patience)
	defer cancel()
	conn, err := nats.Connect(c.f.server.NATS, nats.Token(c.token), nats.Timeout(*patience), nats.NoReconnect(),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) { cancel() }))
	var answer *nats.Msg
	if err == nil {
		defer conn.Close()
		if answer, err = conn.RequestWithContext(ctx, subject, []byte(body)); err != nil {
			err = errors.Join(err, conn.LastError())
		}
	}
	switch {
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrPermissionViolation):
		return attempt{denied, err.Error()}
	case err != nil:
		return attempt{failed, err.Error()}
	case answer.Header.Get("ce-failure") == "":
		return attempt{done, string(answer.Data)}
	case denial.Match(answer.Data):
		return attempt{denied, string(answer.Data)}
	}
	return attempt{failed, string(answer.Data)}
}

func (c caller) ask(question, query string) attempt {
	if c.way == overHTTP {
		return c.call(http.MethodPost, "/api/v1/"+question, "application/json", query)
	}
	return c.request("tender.query."+question, query)
}

const callersSource = "/caller"

// send ends with the event's verdict.
func (c caller) send(id string, t contract.Type, data string) attempt {
	event := fmt.Sprintf(`{"specversion": "1.0", "source": %q, "id": %q, "type": %q, "data": %s}`, callersSource, id, t, data)
	if c.way == overHTTP {
		return c.call(http.MethodPost, "/events?wait=100", "application/cloudevents+json", event)
	}
	sent := c.request("tender.event.caller", event)
	if sent.ending != done {
		return sent
	}
	sent = c.ask("receipt", fmt.Sprintf(`{"source": %q, "id": %q, "until": "verdict", "wait": 100}`, callersSource, id))
	var receipt contract.Receipt
	switch err := json.Unmarshal([]byte(sent.told), &receipt); {
	case receipt.Reason == contract.Forbidden:
		sent.ending = denied
	case err != nil, receipt.State != contract.EventAccepted:
		sent.ending = failed
	}
	return sent
}

func (c caller) sendNew(t contract.Type, data string) attempt { return c.send(rand.Text(), t, data) }
