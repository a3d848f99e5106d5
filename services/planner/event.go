package planner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/cloudevent"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
)

// request is an event, and who sent it where.
type request struct {
	*event.Event
	sender  contract.Sender
	subject string
	// token is nil if the sender's is revoked.
	token *api.TokenSpec
}

func (t *term) tokenOf(sender contract.Sender) *api.TokenSpec {
	if sender == "" {
		return &api.TokenSpec{Role: api.RoleAdmin}
	}
	if token := catalog.Lookup[*api.Token](&t.stored, api.Key{Kind: api.KindToken, Name: string(sender)}); token != nil {
		return &token.Spec
	}
	return nil
}

func (r request) kind() contract.Type { return contract.Type(r.Type()) }

// heard reports whether the event came through a listener. It is stored with an admin's rights, and its sender has none.
func (r request) heard() bool {
	return r.sender == "" && strings.HasPrefix(r.subject, wire.ForeignEventPrefix)
}

// asks reports whether an admin has set a switch among the extensions. Nobody else can.
func (r request) asks(extension string) bool {
	return r.token != nil && r.token.Role == api.RoleAdmin && !r.heard() && cloudevent.Extension(r.Event, extension) == "true"
}

// author is how history names the sender.
func (r request) author() string {
	switch {
	case r.sender != "":
		return string(r.sender)
	case r.kind() == contract.TypeSync:
		return "bridge"
	case r.heard():
		return "listener"
	}
	return "admin"
}

func refuse(refusal contract.Refusal, format string, args ...any) contract.Verdict {
	return contract.Verdict{Refusal: refusal, Problems: []contract.Problem{{Message: fmt.Sprintf(format, args...)}}}
}

// decide returns the change that an event makes, if any, and changes nothing itself.
func (t *term) decide(ctx context.Context, r request, draft *change.Draft) (accepted *wire.Change, verdict contract.Verdict) {
	// The event would be waiting for the next planner too, and for each after that.
	defer func() {
		if recover() != nil {
			t.Log.ErrorContext(ctx, "an event has met a fault in Tender", "type", r.Type(), "stack", string(debug.Stack()))
			accepted, verdict = nil, refuse(contract.Invalid, "the event has met a fault in Tender, which the planner's log describes")
		}
	}()
	if r.token == nil {
		return nil, refuse(contract.Forbidden, "the token %s does not exist", r.sender)
	}
	var problem string
	draft.Grant, problem = change.GrantOf(r.token, r.kind())
	if problem != "" {
		return nil, refuse(contract.Forbidden, "%s", problem)
	}
	if largest := r.kind().Largest(); len(r.Data()) > largest {
		return nil, refuse(contract.TooLarge, "the event has %d bytes of data, and one of its type may have %d", len(r.Data()), largest)
	}
	draft.Force = r.asks(contract.ExtensionForce)
	if err := t.carryOut(ctx, r, draft); err != nil {
		draft.Refuse(api.Key{}, "data", "%v", err)
	}
	if problems := draft.Forbidden(); problems != nil {
		return nil, contract.Verdict{Refusal: contract.Forbidden, Problems: problems}
	}
	accepted, verdict = draft.Finish()
	if accepted != nil {
		accepted.Author, accepted.Source, accepted.Steering.Approves = r.author(), r.Source(), r.asks(contract.ExtensionApprove)
		accepted.Steering.DeletesVolumes = accepted.Steering.Approves && r.kind() == contract.TypeDelete && r.asks(contract.ExtensionDeleteVolumes)
	} else if len(verdict.Problems) > 0 && r.kind() != contract.TypeSync && len(verdict.Results) == 0 {
		verdict.Refusal = cmp.Or(verdict.Refusal, contract.Invalid)
	}
	return accepted, verdict
}

func (t *term) carryOut(ctx context.Context, r request, draft *change.Draft) error {
	switch r.kind() {
	case contract.TypeApply:
		draft.Apply(cloudevent.Text(r.Event), cloudevent.Extension(r.Event, contract.ExtensionPrune))
	case contract.TypeDelete:
		draft.Delete(cloudevent.Text(r.Event))
	case contract.TypeLabel:
		return fromUser(r, draft.Label)
	case contract.TypeAnnotate:
		return fromUser(r, func(edit contract.MetadataEdit) { draft.Annotate(edit, t.fleet.HasSummary) })
	case contract.TypeClusterLabel:
		return fromUser(r, func(labels contract.ClusterLabels) { labelCluster(draft, labels) })
	case contract.TypeClusterRegister:
		return fromUser(r, draft.Register)
	case contract.TypePause:
		return fromUser(r, func(pause contract.PauseRequest) {
			if t.known(draft, pause.Scope) {
				draft.Pause(pause, r.author())
			}
		})
	case contract.TypeResume:
		return fromUser(r, draft.Resume)
	case contract.TypeRetry:
		return fromUser(r, func(scope api.Scope) { t.retry(draft, scope) })
	case contract.TypeRedeploy:
		return fromUser(r, func(scope api.Scope) { t.redeploy(draft, scope) })
	case contract.TypeApprove:
		return fromUser(r, func(approval contract.Approval) { t.approve(draft, approval) })
	case contract.TypeRollback:
		return fromUser(r, func(request contract.RollbackRequest) { t.rollback(ctx, draft, request) })
	case contract.TypeSync:
		return fromService(r, draft.Sync)
	case contract.TypeRenew:
		return fromService(r, draft.Renew)
	default:
		if r.kind().IsTenders() {
			draft.Refuse(api.Key{}, "type", "Tender has no event of type %q", r.Type())
		} else {
			limit := time.Now().Add(limits.TriggerTime)
			draft.Overdue = func() bool { return time.Now().After(limit) }
			draft.Trigger(r.subject, r.Event)
		}
	}
	return nil
}

func labelCluster(draft *change.Draft, labels contract.ClusterLabels) {
	switch {
	case labels.Name == "":
		draft.Refuse(api.Key{}, "data.name", "is required")
	case len(labels.Set)+len(labels.Remove) == 0:
		draft.Refuse(api.Key{}, "data", "needs labels to set or to remove")
	default:
		cluster := api.Key{Kind: api.KindCluster, Namespace: cmp.Or(labels.Namespace, metav1.NamespaceDefault), Name: labels.Name}
		draft.Label(contract.MetadataEdit{Object: cluster, Set: labels.Set, Remove: labels.Remove, Overwrite: true})
	}
}

// fromUser refuses fields that it does not know, since they are slips.
func fromUser[T any](r request, use func(T)) error {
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
func fromService[T any](r request, use func(T)) error {
	var body T
	if err := json.Unmarshal(r.Data(), &body); err != nil {
		return err
	}
	use(body)
	return nil
}
