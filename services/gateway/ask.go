package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"time"

	"github.com/tenderfleet/tender/internal/auth"
	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/signin"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/gateway/internal/spec"
)

// ask passes a question on, and its answer back.
func (g *gateway) ask(question contract.Description) handler {
	return func(w http.ResponseWriter, r *http.Request, holder auth.Holder) error {
		if !question.Allows(holder.Role) {
			return refuse(contract.Forbidden, "%s", question.Forbids(holder.Role))
		}
		largest := int64(limits.QueryBytes)
		switch {
		case holder.Role == api.RoleAdmin:
			largest = largestRequest
		case question.Role == api.RoleReviewer:
			// The planner counts them too, but only after this gateway has taken their bodies into its memory.
			end, allowed := g.reviews.Begin(signin.RateKey(holder.Name, &holder.TokenSpec), time.Now())
			if !allowed {
				return tooManyReviews(w)
			}
			defer end()
			largest = limits.ReviewBytes
		}
		query := reflect.New(question.Query).Interface()
		if err := readQuery(w, r, largest, query); err != nil {
			return err
		}
		// An admin sees objects with nothing hidden.
		asked := question
		if list, ok := query.(*contract.ListQuery); ok && list.Kind.APIVersion() != "" {
			switch {
			case holder.Role == api.RoleAdmin:
				asked = contract.AskSecrets.Describe()
			case list.Kind.Confidential():
				return refuse(contract.Forbidden, "only an admin may read a %s", list.Kind)
			}
		}
		answer, err := client.Relay(r.Context(), g.client, asked, holder.Role, holder.Name, query)
		refusal, refused := errors.AsType[bus.Refusal](err)
		switch {
		case errors.Is(err, contract.ErrNotFound):
			return refuse(contract.Unknown, "%s", refusal)
		case errors.Is(err, auth.ErrTooManyReviews):
			return tooManyReviews(w)
		case refused && refusal != bus.ErrBehind:
			return refuse(contract.Invalid, "%s", refusal)
		case err != nil:
			return err
		}
		respond(w, http.StatusOK, answer)
		return nil
	}
}

func tooManyReviews(w http.ResponseWriter) error {
	w.Header().Set("Retry-After", "5")
	return refuse(contract.TooFrequent, "%v", auth.ErrTooManyReviews)
}

func readQuery(w http.ResponseWriter, r *http.Request, largest int64, query any) error {
	if r.Method == http.MethodGet {
		if err := spec.DecodeParams(r.URL.RawQuery, query); err != nil {
			return refuse(contract.Malformed, "%v", err)
		}
		return nil
	}
	if r.URL.RawQuery != "" {
		return refuse(contract.Malformed, "a POST has its whole query in the body")
	}
	body, err := readBody(w, r, largest)
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, byteOrderMark)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(query); err != nil {
		return refuse(contract.Malformed, "the query cannot be read: %v", err)
	}
	if !atEnd(decoder) {
		return refuse(contract.Malformed, "the body has more than one JSON value")
	}
	return nil
}

var byteOrderMark = []byte("\uFEFF")

func serveDocument(content json.RawMessage) handler {
	return func(w http.ResponseWriter, _ *http.Request, _ auth.Holder) error {
		respond(w, http.StatusOK, content)
		return nil
	}
}

func noSuchQuestion(_ http.ResponseWriter, r *http.Request, _ auth.Holder) error {
	return refuse(contract.Unknown, "there is nothing at %q; /api/v1/openapi.json lists the routes", r.URL.Path)
}
