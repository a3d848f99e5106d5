package core

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/tenderfleet/tender/internal/cloudevent"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/derive/classifiers"
	"github.com/tenderfleet/tender/services/planner/internal/derive/sessions"
	"github.com/tenderfleet/tender/services/planner/internal/promoter"
)

// Request is an event, and who sent it where.
type Request struct {
	*event.Event
	Sender      contract.Sender
	NATSSubject string
	// Token is nil if the sender's is revoked.
	Token *api.TokenSpec
	// Preview says that the change will not be stored.
	Preview bool
	// Overdue, if set, reports that the triggers have had their time for a foreign event.
	Overdue func() bool
}

// TokenOf returns a sender's token, or nil. No sender stands for an admin.
func (c *Core) TokenOf(sender contract.Sender) *api.TokenSpec {
	if sender == "" {
		return &api.TokenSpec{Role: api.RoleAdmin}
	}
	return c.Catalog.Token(sender)
}

func (r Request) kind() contract.Type { return contract.Type(r.Type()) }

// viaListener reports whether the event came through a listener. It is stored with an admin's rights, and its sender has none.
func (r Request) viaListener() bool {
	return r.Sender == "" && strings.HasPrefix(r.NATSSubject, wire.ForeignEventPrefix)
}

// asks reports whether an admin has set a switch among the extensions. A tenant can only consent, and nobody else can set any.
func (r Request) asks(extension string) bool {
	consents := extension == contract.ExtensionApprove || extension == contract.ExtensionDeleteVolumes
	may := r.Token != nil && (r.Token.Role == api.RoleAdmin || r.Token.Role == api.RoleTenant && consents)
	return may && !r.viaListener() && cloudevent.Extension(r.Event, extension) == "true"
}

// StandsAlone reports whether all earlier changes must be stored before the request is decided. A rollback reads what
// they have stored, and after a crash an approval must not seem to cover them.
func (r Request) StandsAlone() bool {
	return r.kind() == contract.TypeRollback || r.kind() == contract.TypeApprove || r.asks(contract.ExtensionApprove)
}

// Refuse is the verdict that refuses an event for one reason.
func Refuse(refusal contract.Refusal, format string, args ...any) contract.Verdict {
	return contract.Verdict{Refusal: refusal, Problems: []contract.Problem{{Message: fmt.Sprintf(format, args...)}}}
}

// Decide returns the change that a request makes, if any, and changes nothing itself.
func (c *Core) Decide(r Request, now time.Time) (accepted *wire.Change, verdict contract.Verdict) {
	draft := change.New(c.Catalog, now)
	draft.Review, draft.Deployed = c.Review, c.deployedFor
	if r.Token == nil {
		return nil, Refuse(contract.Forbidden, "the token %s does not exist", r.Sender)
	}
	if err := r.Token.CheckExpiry(now); err != nil {
		return nil, Refuse(contract.Forbidden, "%v", err)
	}
	var problem string
	if r.Token.Role == api.RoleTenant {
		problem = draft.ActFor(r.Token.Tenant, r.kind())
	} else {
		draft.Grant, problem = change.GrantOf(r.Token, r.kind())
	}
	if problem != "" {
		return nil, Refuse(contract.Forbidden, "%s", problem)
	}
	if largest := r.kind().Largest(); len(r.Data()) > largest {
		return nil, Refuse(contract.TooLarge, "the event has %d bytes of data, and one of its type may have %d", len(r.Data()), largest)
	}
	draft.Force = r.asks(contract.ExtensionForce)
	draft.WithObjects = r.kind() == contract.TypeDelete && r.asks(contract.ExtensionWithObjects)
	draft.Preview = r.Preview
	if err := c.carryOut(r, draft); err != nil {
		draft.Refuse(api.Key{}, "data", "%v", err)
	}
	if problems := draft.Grant.Forbidden(draft); problems != nil {
		return nil, contract.Verdict{Refusal: contract.Forbidden, Problems: problems}
	}
	accepted, verdict = draft.Finish(c.derivations()...)
	if accepted != nil {
		accepted.Steering.Approves, accepted.Steering.Tenant = r.asks(contract.ExtensionApprove), draft.Tenant()
		accepted.Steering.DeletesVolumes = accepted.Steering.Approves && r.kind() == contract.TypeDelete && r.asks(contract.ExtensionDeleteVolumes)
		c.attribute(accepted, r, verdict.Results)
	} else if len(verdict.Problems) > 0 && r.kind() != contract.TypeSync && len(verdict.Results) == 0 {
		verdict.Refusal = cmp.Or(verdict.Refusal, contract.Invalid)
	}
	return accepted, verdict
}

func (c *Core) carryOut(r Request, draft *change.Draft) error {
	switch r.kind() {
	case contract.TypeApply:
		draft.Apply(cloudevent.Text(r.Event), cloudevent.Extension(r.Event, contract.ExtensionPrune))
	case contract.TypeDelete:
		draft.Delete(cloudevent.Text(r.Event))
	case contract.TypeLabel:
		return fromUser(r, draft.Label)
	case contract.TypeAnnotate:
		return fromUser(r, func(edit contract.MetadataEdit) { draft.Annotate(edit, c.hasSummary) })
	case contract.TypeClusterLabel:
		return fromUser(r, func(labels contract.ClusterLabels) { labelCluster(draft, labels) })
	case contract.TypeClusterRegister:
		return fromUser(r, draft.Register)
	case contract.TypePause:
		return fromUser(r, func(pause contract.PauseRequest) {
			if c.isKnown(draft, pause.Scope) {
				draft.Pause(pause, r.author())
			}
		})
	case contract.TypeResume:
		return fromUser(r, draft.Resume)
	case contract.TypeRetry:
		return fromUser(r, func(scope api.Scope) {
			c.retry(draft, scope)
			if draft.Tenant().IsZero() {
				classifiers.Retry(draft, scope)
			}
			promoter.Retry(draft, scope, r.author())
		})
	case contract.TypePromote:
		return fromUser(r, func(request contract.PromoteRequest) { promoter.Promote(draft, request, r.author()) })
	case contract.TypeAbort:
		return fromUser(r, func(request contract.AbortRequest) { promoter.Abort(draft, request, r.author()) })
	case contract.TypeRedeploy:
		return fromUser(r, func(scope api.Scope) { c.redeploy(draft, scope) })
	case contract.TypeApprove:
		return fromUser(r, func(approval contract.Approval) { c.approve(draft, approval) })
	case contract.TypeRollback:
		return fromUser(r, func(request contract.RollbackRequest) { c.rollback(draft, request) })
	case contract.TypeSync:
		return fromService(r, draft.Sync)
	case wire.TypeSignIn:
		return fromGateway(r, draft, sessions.Open)
	case wire.TypeSignOut:
		return fromGateway(r, draft, sessions.Close)
	case contract.TypeRenew:
		return fromService(r, draft.Renew)
	default:
		if r.kind().IsTenders() {
			draft.Refuse(api.Key{}, "type", "Tender has no event of type %q", r.Type())
		} else {
			draft.Receive(change.ForeignEvent{Event: r.Event, NATSSubject: r.NATSSubject, Overdue: r.Overdue})
		}
	}
	return nil
}

// Twins names, for an admin's registration that has been accepted, the other clusters of the same API server.
func (c *Core) Twins(r Request) (twins []api.Key) {
	if r.kind() != contract.TypeClusterRegister || r.Token.Role != api.RoleAdmin {
		return nil
	}
	_ = fromUser(r, func(registration contract.Registration) { // Decide has read it before.
		if registration.Server != "" {
			twins = c.Fleet.State.Register(c.Catalog, change.ClusterKey(registration.Namespace, registration.Name), registration.Server)
		}
	})
	return twins
}

func labelCluster(draft *change.Draft, labels contract.ClusterLabels) {
	switch {
	case labels.Name == "":
		draft.Refuse(api.Key{}, "data.name", "is required")
	case len(labels.Set)+len(labels.Remove) == 0:
		draft.Refuse(api.Key{}, "data", "needs labels to set or to remove")
	default:
		cluster := change.ClusterKey(labels.Namespace, labels.Name)
		draft.Label(contract.MetadataEdit{Object: cluster, Set: labels.Set, Remove: labels.Remove, Overwrite: true})
	}
}

// fromUser refuses fields that it does not know, since they are typos.
func fromUser[T any](r Request, use func(T)) error {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(cloudevent.Text(r.Event), []byte("\uFEFF"))))
	decoder.DisallowUnknownFields()
	var body T
	if err := decoder.Decode(&body); err != nil {
		return fmt.Errorf("is not the JSON of a %s: %s", r.Type(), strings.TrimPrefix(err.Error(), "json: "))
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("has more than one JSON value; send an event for each")
	}
	use(body)
	return nil
}

// fromService skips such fields, since they come from a newer release.
func fromService[T any](r Request, use func(T)) error {
	var body T
	if err := json.Unmarshal(r.Data(), &body); err != nil {
		return err
	}
	use(body)
	return nil
}
