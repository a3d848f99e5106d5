package client

import (
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/pkg/contract"
)

var (
	// ErrUnavailable says that a service did not answer. Asking again later may work.
	ErrUnavailable = errors.New("no answer")
	// ErrDenied says that nothing will work with this token, or at this address.
	ErrDenied = errors.New("denied")

	errNoStatus = fmt.Errorf("%w from the status service: start it with `tender up` or `tender run status`", ErrUnavailable)
	errQueued   = fmt.Errorf("%w from the planner: the change is queued, and is checked and carried out when a planner runs", ErrUnavailable)
)

// Each of these is a whole message, and matches one of the errors above or contract.ErrNotFound.
type (
	unavailableError string
	deniedError      string
	notFoundError    string
)

func (e unavailableError) Error() string { return string(e) }
func (unavailableError) Unwrap() error   { return ErrUnavailable }

func (e deniedError) Error() string { return string(e) }
func (deniedError) Unwrap() error   { return ErrDenied }

func (e notFoundError) Error() string   { return string(e) }
func (e notFoundError) Unwrap() []error { return []error{bus.Refusal(e), contract.ErrNotFound} }

func refusedForRoom(cause string) error { return errors.New("the change is refused: " + cause) }

func notStored(err error) error {
	if errors.As(err, new(store.NoRoom)) {
		return refusedForRoom(err.Error())
	}
	if errors.Is(err, jetstream.ErrNoStreamResponse) {
		return fmt.Errorf("%w: this NATS server holds no Tender; start one with `tender up` or `tender run planner`", ErrUnavailable)
	}
	return fmt.Errorf("%w from the store, so the change may or may not be queued: %w", ErrUnavailable, err)
}
