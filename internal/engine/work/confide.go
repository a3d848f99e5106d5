package work

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/render"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
)

// longestWithheld keeps a fleet's failures small in the store.
const longestWithheld = 4000

// secrecy is what a task knows of the part that Secrets play in its unit.
type secrecy struct {
	rendering render.Secrets
	// read says that a Secret is among the unit's inputs, and deployed that one was among those of what it has deployed.
	read, deployed bool
	// record is the unit's as the work began.
	record wire.Outcome
	// troubles counts the requests that the cluster had left unanswered by then.
	troubles int64
	// decoy is made when it is first needed.
	decoy *decoy
	// withheld has the whole of each text that was shown only in part.
	withheld []string
}

// guarded reports whether a third party's text about the unit may quote a Secret.
func (s *secrecy) guarded() bool { return s.read || s.deployed }

// Confidential reports whether what the work deploys is made with a Secret's values.
func (t *Task) Confidential() bool { return t.secrets.read }

// MakesSecrets reports whether the work has rendered a Secret.
func (t *Task) MakesSecrets() bool { return t.secrets.rendering.Made }

// KeptRevision reports whether the unit's release is at the revision at which the work found it.
func (t *Task) KeptRevision(now *wire.Outcome) bool {
	before := t.secrets.record.Release
	return before != nil && now.Release != nil && before.Revision == now.Release.Revision
}

// Withheld is the whole of the texts that the work has given only in part. Only an admin may see it.
func (t *Task) Withheld() string {
	return wording.Shorten(strings.Join(t.secrets.withheld, "\n"), longestWithheld)
}

// confide does a piece of work, and is the one way by which its error leaves the package. The text of the error that it
// returns holds no secret.
func (t *Task) confide(ctx context.Context, work func(context.Context) error) error {
	if t.Books != nil {
		t.secrets.record = t.Books.Outcome()
	}
	if t.Client != nil {
		t.secrets.troubles = t.Client.Unanswered()
	}
	t.secrets.deployed = t.secrets.deployed || t.secrets.record.Confidential
	t.secrets.read = t.secrets.read || t.readsSecret(ctx)
	if t.secrets.guarded() {
		ctx = kube.HidePaths(ctx)
	}
	err := fault.Guard(func() error { return work(ctx) })
	if err == nil {
		return nil
	}
	return screened{t.public(ctx, err), err}
}

// readsSecret counts for a list of checks what the profile's other units read, since it looks at their objects.
func (t *Task) readsSecret(ctx context.Context) bool {
	reads := func(unit wire.Unit) bool { return t.store.ReadsSecret(ctx, t.Revision, &unit) }
	switch {
	case t.Spec == nil:
		return false
	case t.Spec.Checks != nil:
		return slices.ContainsFunc(t.Revision.Units, reads)
	}
	return reads(*t.Spec)
}

// screened is an error with its public text.
type screened struct {
	public string
	cause  error
}

func (s screened) Error() string  { return s.public }
func (s screened) Public() string { return s.public }
func (s screened) Unwrap() error  { return s.cause }

// Public implements the interface of package redact.
func (c Conflict) Public() string { return string(c) }

// Public implements the interface of package redact.
func (h Held) Public() string { return string(h) }

// public is an error's text as anybody may see it.
func (t *Task) public(ctx context.Context, err error) string {
	whole := err.Error()
	// A Secret that the unit makes itself, as of a random password, is quoted only where it is the subject.
	if !t.secrets.guarded() && (!t.MakesSecrets() || !strings.Contains(whole, string(api.KindSecret))) {
		return whole
	}
	if errors.As(err, new(Conflict)) || errors.As(err, new(Held)) {
		return redact.Public(err)
	}
	// With no object to hide, a text that is all Tender's own needs no rendering.
	if (redact.Known{Objects: map[api.ObjectID]bool{}}).Public(err) == whole {
		return whole
	}
	decoy := t.decoy(ctx)
	public := decoy.known.Public(err)
	if public == whole || decoy.err != nil && decoy.err.Error() == whole {
		return whole
	}
	t.secrets.withheld = append(t.secrets.withheld, whole)
	if failed, ok := errors.AsType[stepError](err); ok {
		public = failed.step + ": " + public
	}
	return public + " " + wire.MessageWithheld
}

// ownWords drops what a message goes on to quote of an object's status.
func (t *Task) ownWords(message string) string {
	if t.secrets.guarded() {
		message, _, _ = strings.Cut(message, ": ")
	}
	return message
}
