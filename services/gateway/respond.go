package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/tenderfleet/tender/pkg/contract"
)

// failure is an error that goes to the caller as it is.
type failure struct {
	status int
	contract.Failure
}

func (f *failure) Error() string { return f.Message }

func refuse(reason contract.Refusal, format string, args ...any) *failure {
	return &failure{statusOf(reason), contract.Failure{Reason: reason, Message: fmt.Sprintf(format, args...)}}
}

func (f *failure) withStatus(status int) *failure {
	f.status = status
	return f
}

var statuses = map[contract.Refusal]int{
	contract.Malformed:    http.StatusBadRequest,
	contract.Unauthorized: http.StatusUnauthorized,
	contract.Forbidden:    http.StatusForbidden,
	contract.Unknown:      http.StatusNotFound,
	contract.Taken:        http.StatusConflict,
	contract.TooLarge:     http.StatusRequestEntityTooLarge,
	contract.TooFrequent:  http.StatusTooManyRequests,
	contract.Unavailable:  http.StatusServiceUnavailable,
	contract.StoreFull:    http.StatusInsufficientStorage,
}

func statusOf(reason contract.Refusal) int {
	return cmp.Or(statuses[reason], http.StatusUnprocessableEntity)
}

// fail responds with a failure. Any other error means that some part of Tender did not answer.
func fail(w http.ResponseWriter, err error) {
	var f *failure
	if !errors.As(err, &f) {
		f = refuse(contract.Unavailable, "%v", err)
		w.Header().Set("Retry-After", "1")
	}
	respond(w, f.status, f.Failure)
}

func respond[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the caller has gone.
}

// readBody refuses a body that says it is too large before it reads any of it.
func readBody(w http.ResponseWriter, r *http.Request, largest int64) ([]byte, error) {
	tooLarge := refuse(contract.TooLarge, "the request's body is over the limit of %d bytes", largest)
	if r.ContentLength > largest {
		return nil, tooLarge
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, refuse(contract.Malformed, "the body has the Content-Encoding %q; send it as it is", encoding).withStatus(http.StatusUnsupportedMediaType)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, largest))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	}
	if err != nil {
		return nil, refuse(contract.Malformed, "the request's body cannot be read: %v", err)
	}
	// Lift the deadline, which would also end a long wait for the answer.
	return body, http.NewResponseController(w).SetReadDeadline(time.Time{})
}
