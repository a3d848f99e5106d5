package run

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// longestWithheld keeps a fleet's failures small in the store.
const longestWithheld = 4000

// screen keeps the values of Secrets out of what is said of one unit.
type screen struct {
	unit *unit
	// attempt is nil where the unit is only rendered or compared. No decoy is rendered then.
	attempt *attempt
	// unanswered counts the requests that the cluster had left unanswered when the work began.
	unanswered int64
	// decoy is made when it is first needed.
	decoy *decoy
	// whole has each text that was shown only in part.
	whole []string
}

func newScreen(u *unit, a *attempt) *screen {
	s := &screen{unit: u, attempt: a}
	if u.client != nil {
		s.unanswered = u.client.Unanswered()
	}
	return s
}

// guard does some work on the unit, and is the one way by which an error leaves the package. The text of the error that
// it returns holds no secret.
func (s *screen) guard(ctx context.Context, work func(context.Context) error) error {
	secrets := &s.unit.secrets
	secrets.Deployed = secrets.Deployed || s.unit.before.Confidential
	secrets.Read = secrets.Read || s.readsSecret(ctx)
	if secrets.MayBeQuoted() {
		ctx = kube.HidePaths(ctx)
	}
	if err := fault.Guard(func() error { return work(ctx) }); err != nil {
		return screened{s.public(ctx, err), err}
	}
	return nil
}

// readsSecret counts for a list of checks what the profile's other units read, since it looks at their objects.
func (s *screen) readsSecret(ctx context.Context) bool {
	u := s.unit
	reads := func(spec wire.Unit) bool { return u.content.store.ReadsSecret(ctx, u.Revision, &spec) }
	if u.isCheck() {
		return slices.ContainsFunc(u.Revision.Units, reads)
	}
	return u.Spec != nil && reads(*u.Spec)
}

// screened is an error with its public text.
type screened struct {
	public string
	cause  error
}

func (s screened) Error() string  { return s.public }
func (s screened) Public() string { return s.public }
func (s screened) Unwrap() error  { return s.cause }

// public is an error's text as anybody may see it.
func (s *screen) public(ctx context.Context, err error) string {
	if s.unit.isDenied(err) {
		return "denied to the tenant " + s.unit.Revision.Tenant.String() + ": " + s.withoutSecrets(ctx, err)
	}
	return s.withoutSecrets(ctx, err)
}

func (s *screen) withoutSecrets(ctx context.Context, err error) string {
	whole, secrets := err.Error(), &s.unit.secrets
	// A Secret that the unit makes itself, as of a random password, is quoted only in errors about a Secret.
	mayQuoteOwn := secrets.Made && strings.Contains(whole, string(api.KindSecret))
	if !secrets.MayBeQuoted() && !mayQuoteOwn {
		return whole
	}
	if errors.As(err, new(Conflict)) || errors.As(err, new(Blocked)) {
		return redact.Public(err)
	}
	// A text that is all Tender's own, and names no object, needs no decoy.
	if (redact.Known{Objects: map[api.ObjectID]bool{}}).Public(err) == whole {
		return whole
	}
	decoy := s.decoyOf(ctx)
	public := decoy.known.Public(err)
	if public == whole || decoy.err != nil && decoy.err.Error() == whole {
		return whole
	}
	s.whole = append(s.whole, whole)
	if failed, ok := errors.AsType[stepError](err); ok {
		public = failed.step + ": " + public
	}
	return public + " " + wire.MessageWithheld
}

// withheld returns the whole of the texts that were shown only in part since its last call. Only an admin may see it.
func (s *screen) withheld() string {
	whole := strings.Join(s.whole, "\n")
	s.whole = nil
	return wording.Shorten(whole, longestWithheld)
}

// withoutStatus drops what a message goes on to quote of an object's status.
func (s *screen) withoutStatus(message string) string {
	if s.unit.secrets.MayBeQuoted() {
		message, _, _ = strings.Cut(message, ": ")
	}
	return message
}

// forDiff says what a diff may show of an object.
func (s *screen) forDiff(ctx context.Context, wanted *kube.Object) apply.Screen {
	if !s.unit.involvesSecrets() {
		return apply.Screen{}
	}
	decoy := s.decoyOf(ctx).objects[kube.IDOf(wanted)]
	if decoy == nil {
		decoy = &kube.Object{}
		decoy.SetGroupVersionKind(wanted.GroupVersionKind())
	}
	return apply.Screen{Decoy: decoy, HideOld: s.unit.secrets.MayBeQuoted()}
}

// id is the identity of an item as it may be shown. The name of a new object may be made from a Secret.
func (s *screen) id(ctx context.Context, item *apply.Item) api.ObjectID {
	id := kube.IDOf(item.Wanted)
	if !s.unit.secrets.MayBeQuoted() || item.Live != nil {
		return id
	}
	return s.decoyOf(ctx).known.Name(id)
}

// hooks hides the names that are made from a Secret.
func (s *screen) hooks(ctx context.Context, hooks []contract.Hook) []contract.Hook {
	for i, hook := range hooks {
		if s.unit.secrets.MayBeQuoted() && !slices.Contains(s.decoyOf(ctx).hooks, hook) {
			hooks[i].Name = redact.Hidden
		}
	}
	return hooks
}

// valuesDiff is the diff from a release's deployed values to the wanted ones.
func (s *screen) valuesDiff(ctx context.Context, deployed, wanted map[string]any) string {
	if s.unit.secrets.MayBeQuoted() {
		deployed, wanted = redact.Conceal(deployed, wanted, s.decoyOf(ctx).values, true)
	}
	return apply.DiffYAML(deployed, wanted)
}
