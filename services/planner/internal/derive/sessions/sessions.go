// Package sessions opens the sessions of those who sign in, and ends them.
package sessions

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/signin"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
)

// Key is that of a session.
func Key(name contract.Sender) api.Key { return api.Key{Kind: api.KindSession, Name: string(name)} }

// Open puts a session in a draft, with the rights of the stored rule.
func Open(draft *change.Draft, request wire.SignIn) {
	rule, stands := ruleOf(draft, request.SignIn)
	switch {
	case !signin.IsSessionName(string(request.Session)):
		draft.Refuse(api.Key{}, "session", "is no name of a session")
		return
	case !stands:
		draft.Refuse(api.Key{}, "", "the identity provider %s has just changed; sign in again", request.Provider)
		return
	case draft.Stored().Get(Key(request.Session)) == nil && !makeRoom(draft, request.SignIn, rule.Role):
		draft.Verdict.Refusal = contract.TooFrequent
		draft.Refuse(api.Key{}, "", "Tender has %d sessions, and may have no more; an admin can delete some, or shorten sessionLifetime", limits.Sessions)
		return
	}
	session := api.New(api.KindSession).(*api.Session)
	session.Name, session.Spec = string(request.Session), rule.Rights()
	session.Spec.SHA256, session.Spec.Expires, session.Spec.SignIn = request.SHA256, new(metav1.NewTime(request.Expires)), request.SignIn
	draft.Report(Key(request.Session), draft.Put(&catalog.Entry{Object: session}))
}

// makeRoom ends the oldest session of somebody who has too many, so that nobody can crowd the others out. Many subjects
// together still can, such as a repository's branches. An admin then takes another's place, to put that right.
func makeRoom(draft *change.Draft, who api.SignIn, role api.Role) bool {
	var own, noAdmins []*api.Session
	for _, entry := range draft.Stored().All(api.KindSession) {
		session := entry.Object.(*api.Session)
		if session.Spec.SignIn.Provider == who.Provider && session.Spec.SignIn.Subject == who.Subject {
			own = append(own, session)
		}
		if session.Spec.Role != api.RoleAdmin {
			noAdmins = append(noAdmins, session)
		}
	}
	switch {
	case len(own) >= limits.SessionsOfPerson:
		return endOldest(draft, own)
	case draft.Stored().Count(api.KindSession) < limits.Sessions:
		return true
	}
	return role == api.RoleAdmin && len(noAdmins) > 0 && endOldest(draft, noAdmins)
}

func endOldest(draft *change.Draft, sessions []*api.Session) bool {
	oldest := slices.MinFunc(sessions, func(a, b *api.Session) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return draft.Remove(api.KeyOf(oldest))
}

// Close takes a session out. One that has ended already is no fault.
func Close(draft *change.Draft, request wire.SignOut) {
	if key := Key(request.Session); draft.Remove(key) {
		draft.Report(key, contract.Deleted)
	}
}

// Derive ends the sessions whose provider or rule a draft changes or deletes.
func Derive(draft *change.Draft) {
	if draft.Stored().Count(api.KindSession) == 0 {
		return
	}
	if slices.ContainsFunc(draft.Touched(), func(key api.Key) bool { return key.Kind == api.KindIdentityProvider }) {
		end(draft, func(session *api.TokenSpec) bool {
			_, stands := ruleOf(draft, session.SignIn)
			return !stands
		})
	}
}

// Collect takes out the sessions that have expired.
func Collect(draft *change.Draft) {
	end(draft, func(session *api.TokenSpec) bool { return session.CheckExpiry(draft.Time()) != nil })
}

// NextEnd is when the first of the stored sessions expires, or zero.
func NextEnd(stored *catalog.Catalog) (next time.Time) {
	for _, entry := range stored.All(api.KindSession) {
		if expires := entry.Object.(*api.Session).Spec.Expires; expires != nil {
			next = clock.Sooner(next, expires.Time)
		}
	}
	return next
}

func end(draft *change.Draft, isOver func(*api.TokenSpec) bool) {
	var over []api.Key
	for key, entry := range draft.Stored().All(api.KindSession) {
		if isOver(&entry.Object.(*api.Session).Spec) {
			over = append(over, key)
		}
	}
	slices.SortFunc(over, api.Key.Compare)
	for _, key := range over {
		draft.Remove(key)
	}
}

func ruleOf(draft *change.Draft, who api.SignIn) (rule api.SignInRule, stands bool) {
	entry := draft.Current(api.Key{Kind: api.KindIdentityProvider, Name: who.Provider})
	if entry == nil {
		return rule, false
	}
	return signin.RuleOf(&entry.Object.(*api.IdentityProvider).Spec, who)
}
