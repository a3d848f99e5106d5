package sender

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/services/status/internal/notify/message"
	"github.com/tenderfleet/tender/services/status/internal/outbound"
)

// linkLabel is the text of a message's link.
const linkLabel = "Open the dashboard"

// endpoint takes JSON.
type endpoint struct {
	address *url.URL
	header  http.Header
	// judge returns nil if the answer says that the service has taken the message.
	judge func(outbound.Answer) *Refusal

	client      *http.Client
	credentials credentials
}

// open finishes an endpoint once all its settings are read.
func (e *endpoint) open(s *settings) (err error) {
	e.credentials = s.credentials
	e.client, err = outbound.NewClient(s.secret)
	return cmp.Or(s.fault, err)
}

func (e *endpoint) Close() { e.client.CloseIdleConnections() }

func (e *endpoint) post(ctx context.Context, body []byte) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.address.String(), bytes.NewReader(body))
	if err != nil {
		return "", errInvalidURL
	}
	maps.Copy(request.Header, e.header)
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	answer, err := outbound.Exchange(e.client, request)
	if err != nil {
		return e.credentials.hide(err.Error()), unreachable(err)
	}
	text := e.credentials.hide(answer.Status() + " " + answer.Body)
	if refusal := e.judge(answer); refusal != nil {
		return text, refusal
	}
	return text, nil
}

// chat is an endpoint that takes one document for each message.
type chat struct {
	endpoint
	compose func(message.Message) []byte
}

func (c *chat) Send(ctx context.Context, m message.Message) (string, error) {
	return c.post(ctx, c.compose(m))
}

func bearer(token string) http.Header { return http.Header{"Authorization": {"Bearer " + token}} }

// refusalOf is what an answer means at any service. The reason, if there is one, must not be the service's own text.
func refusalOf(answer outbound.Answer, reason string) *Refusal {
	refusal := &Refusal{
		Reason: "answered " + answer.Status(), RetryAfter: answer.RetryAfter,
		// Receivers also answer 400 for a wrong key or channel, which can be mended.
		Final: answer.Code == http.StatusRequestEntityTooLarge || answer.Code == http.StatusUnprocessableEntity,
	}
	if reason != "" {
		refusal.Reason += ": " + reason
	}
	return refusal
}

// judgeStatus is for a service that says all in its status code.
func judgeStatus(answer outbound.Answer) *Refusal {
	if answer.OK() {
		return nil
	}
	return refusalOf(answer, "")
}

// waitAtLeast takes in a wait, in seconds, that a service has put into its answer's body.
func (r *Refusal) waitAtLeast(seconds float64) {
	seconds = min(max(seconds, 0), outbound.LongestRetryAfter.Seconds())
	r.RetryAfter = max(r.RetryAfter, time.Duration(seconds*float64(time.Second)))
}

// encode leaves <, > and & as they are. Escaped, each would take six bytes of a service's limit.
func encode[T any](document T) []byte {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(document) // It holds only strings, numbers and times.
	return buffer.Bytes()
}

// decode leaves empty what an answer lacks.
func decode[T any](answer outbound.Answer) (reply T) {
	_ = json.Unmarshal([]byte(answer.Body), &reply)
	return reply
}

// fit cuts text to so many bytes. No way of counting characters gives more than that.
func fit(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return wording.Shorten(text, max(0, limit-len("…")))
}

// fenced is the text as a Markdown code block, in which no markup, link or mention is read. The text has no backtick.
func fenced(m message.Message, limit int) string {
	const opening, closing = "```\n", "\n```\n"
	link := "[" + linkLabel + "](" + m.Link + ")"
	return opening + fit(m.Text(), limit-len(opening+closing+link)) + closing + link
}

// heading marks the tone with a symbol, for a service that has no colours.
func heading(m message.Message) string {
	symbols := map[message.Tone]string{message.Routine: "🔵", message.Fault: "🔴", message.Waiting: "🟡", message.Recovery: "🟢"}
	return symbols[m.Tone] + " " + m.Title
}
