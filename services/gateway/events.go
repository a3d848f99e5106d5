package gateway

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"go.opentelemetry.io/otel/propagation"

	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/cloudevent"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/gateway/internal/spec"
)

// longestWait is in seconds.
const longestWait = 3600

// postEvents stores events, and answers with what became of them. An event that is refused holds up no other.
func (g *gateway) postEvents(w http.ResponseWriter, r *http.Request, holder auth.Holder) error {
	if holder.Role != api.RoleAdmin && holder.Role != api.RolePublisher && holder.Role != api.RoleTenant {
		return refuse(contract.Forbidden, "a %s's token cannot send events", holder.Role)
	}
	var patience contract.Patience
	if err := cmp.Or(spec.DecodeParams(r.URL.RawQuery, &patience), patience.Validate(longestWait)); err != nil {
		return refuse(contract.Malformed, "%v", err)
	}
	// A request costs one event before it is read, so that a flood of bad requests is cheap too.
	if allowed, retryAfter := g.rates.take(holder, 1, time.Now()); allowed == 0 {
		return tooFrequent(w, holder, retryAfter)
	}
	body := &queuedBody{ReadCloser: r.Body, turn: g.large, gone: r.Context().Done()}
	defer body.endTurn()
	r.Body = body
	events, batch, err := readEvents(w, r, holder)
	if err != nil {
		return err
	}
	allowed, retryAfter := g.rates.take(holder, max(0, len(events)-1), time.Now())
	for i := range events {
		switch p := &events[i]; {
		case p.refusal != nil:
		case isGatewaysOwn(contract.Type(p.event.Type())):
			p.refusal = refuse(contract.Forbidden, "only a gateway sends %s", p.event.Type())
		case i > allowed:
			p.refusal = tooFrequent(w, holder, retryAfter)
		default:
			adoptTrace(p.event, r.Header)
		}
	}
	receipts, err := g.deliver(r.Context(), holder, events, patience, body.endTurn)
	if err != nil {
		return err
	}
	answer(w, receipts, batch, patience.Until)
	return nil
}

func tooFrequent(w http.ResponseWriter, holder auth.Holder, retryAfter int) *failure {
	w.Header().Set("Retry-After", strconv.Itoa(retryAfter))
	return refuse(contract.TooFrequent, "the token %s may send %d events a second", holder.Name, holder.Rate())
}

// adoptTrace gives the request's trace context to an event that has none of its own.
func adoptTrace(e *event.Event, header http.Header) {
	if cloudevent.Extension(e, "traceparent") != "" {
		return
	}
	for _, field := range (propagation.TraceContext{}).Fields() {
		if value := header.Get(field); value != "" && len(value) <= limits.AttributeBytes {
			e.SetExtension(field, value)
		}
	}
}

// answer responds with the status of the first refusal, or 202 if an event has not come as far as was asked.
func answer(w http.ResponseWriter, receipts []contract.Receipt, batch bool, until contract.Stage) {
	status, whole := http.StatusOK, contract.Receipts{Items: receipts}
	i := slices.IndexFunc(receipts, func(r contract.Receipt) bool { return r.State == contract.EventRefused })
	if i >= 0 {
		status, whole.Reason = statusOf(receipts[i].Reason), receipts[i].Reason
		whole.Message = fmt.Sprintf("event %d of %d: %s", i+1, len(receipts), receipts[i].Message)
	} else if slices.ContainsFunc(receipts, func(r contract.Receipt) bool { return !reached(r, until) }) {
		status = http.StatusAccepted
	}
	if status == http.StatusTooManyRequests && w.Header().Get("Retry-After") == "" {
		w.Header().Set("Retry-After", "1")
	}
	if batch {
		respond(w, status, whole)
		return
	}
	if only := receipts[0]; only.State != contract.EventRefused {
		w.Header().Set("Location", "/api/v1/"+contract.AskReceipt.Name+"?"+url.Values{"source": {only.Source}, "id": {only.ID}}.Encode())
	}
	respond(w, status, receipts[0])
}

func reached(receipt contract.Receipt, until contract.Stage) bool {
	return receipt.State != contract.EventPending && (receipt.State != contract.EventAccepted || until != contract.StageRollout)
}
