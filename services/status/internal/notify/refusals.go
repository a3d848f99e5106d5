package notify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const (
	// Refusals are due once none has come for quiet, or when the first has waited for longestRefusalWait.
	longestRefusalWait = 10 * time.Second
	// After a burst of rounds there is only one round in each interval.
	refusalBurst    = 5
	refusalInterval = time.Minute

	mostProblems = 5
	longestText  = 500
)

// Refusals makes few notices of many refused events. It does no I/O and reads no clock.
type Refusals struct {
	groups      map[refusalKey]*refusalGroup
	first, last time.Time
	rounds      *rate.Limiter
	// read is the sequence number of the last verdict, and handled that of the last before the refusals that wait.
	read, handled uint64
}

type refusalKey struct {
	refusal contract.Refusal
	sender  contract.Sender
}

type refusalGroup struct {
	notice contract.RefusalNotice
	trace  string
}

// NewRefusals is for the verdicts that come after a sequence number.
func NewRefusals(after uint64) *Refusals {
	return &Refusals{groups: map[refusalKey]*refusalGroup{}, rounds: rate.NewLimiter(rate.Every(refusalInterval), refusalBurst), read: after, handled: after}
}

// Handled is the sequence number up to which Flush has returned every refusal.
func (r *Refusals) Handled() uint64 { return r.handled }

// Waiting reports whether any refusal waits for its notice.
func (r *Refusals) Waiting() bool { return len(r.groups) > 0 }

// Add takes in the next verdict, of whatever kind, with its traceparent.
func (r *Refusals) Add(sequence uint64, verdict contract.Verdict, trace string, now time.Time) {
	r.read = sequence
	if verdict.Refusal == "" {
		if !r.Waiting() {
			r.handled = sequence
		}
		return
	}
	r.last = now
	if !r.Waiting() {
		r.first = now
	}
	key := refusalKey{verdict.Refusal, verdict.Sender}
	if r.groups[key] == nil {
		r.groups[key] = &refusalGroup{contract.RefusalNotice{Refusal: key.refusal, Sender: key.sender}, trace}
	}
	notice := &r.groups[key].notice
	notice.EventCount++
	if notice.EventCount <= contract.MostNamed {
		notice.Events = append(notice.Events, abridged(verdict))
	}
}

func abridged(v contract.Verdict) contract.Verdict {
	v.Source, v.ID = wording.Shorten(v.Source, longestText), wording.Shorten(v.ID, longestText)
	v.Type, v.Results = contract.Type(wording.Shorten(string(v.Type), longestText)), nil
	v.Problems = slices.Clone(v.Problems[:min(len(v.Problems), mostProblems)])
	for i := range v.Problems {
		p := &v.Problems[i]
		p.Object.Kind = api.Kind(wording.Shorten(string(p.Object.Kind), longestText))
		p.Object.Namespace, p.Object.Name = wording.Shorten(p.Object.Namespace, longestText), wording.Shorten(p.Object.Name, longestText)
		p.Field, p.Message = wording.Shorten(p.Field, longestText), wording.Shorten(p.Message, longestText)
	}
	return v
}

// Flush turns all the refusals into notices, which have no ID yet, if they are due.
func (r *Refusals) Flush(now time.Time) (notices []wire.PendingNotice) {
	due := now.Sub(r.last) >= quiet || now.Sub(r.first) >= longestRefusalWait
	if !r.Waiting() || !due || !r.rounds.AllowN(now, 1) {
		return nil
	}
	for _, key := range slices.SortedFunc(maps.Keys(r.groups), func(a, b refusalKey) int {
		return cmp.Or(cmp.Compare(a.sender, b.sender), cmp.Compare(a.refusal, b.refusal))
	}) {
		g := r.groups[key]
		g.notice.Notice = contract.Notice{Summary: refusalSummary(&g.notice), Time: now}
		notices = append(notices, wire.PendingNotice{Type: contract.TypeChangeRefused, Time: now, Trace: g.trace, Body: wire.Canonical(g.notice)})
	}
	r.groups, r.handled = map[refusalKey]*refusalGroup{}, r.read
	return notices
}

func refusalSummary(n *contract.RefusalNotice) string {
	statement, reason := wording.OneOrMany(n.EventCount, "an event", "events"), ""
	if n.Sender != "" {
		statement += " from " + string(n.Sender)
	}
	if problems := n.Events[0].Problems; len(problems) > 0 {
		reason = problems[0].Message
		if problems[0].Field != "" {
			reason = problems[0].Field + ": " + reason
		}
		if problems[0].Object.Name != "" {
			reason = problems[0].Object.String() + ": " + reason
		}
	}
	return wording.Summary(fmt.Sprintf("refused %s as %s", statement, n.Refusal), reason)
}
