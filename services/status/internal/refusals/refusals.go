// Package refusals makes few notices of many refused events. It does no I/O and reads no clock.
package refusals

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
	// Refusals are told once none has come for quiet, or when the first has waited for longestWait.
	quiet       = time.Second
	longestWait = 10 * time.Second
	// After a burst of rounds there is only one in each interval.
	burst    = 5
	interval = time.Minute

	mostProblems = 5
	longestText  = 500
)

// Heap holds the refusals that are yet to be told.
type Heap struct {
	groups      map[likeness]*group
	first, last time.Time
	rounds      *rate.Limiter
	// read is the sequence number of the last verdict, and told that of the last before those in the heap.
	read, told uint64
}

type likeness struct {
	refusal contract.Refusal
	sender  contract.Sender
}

type group struct {
	notice contract.RefusalNotice
	trace  string
}

// New returns a heap for the verdicts that come after a sequence number.
func New(after uint64) *Heap {
	return &Heap{groups: map[likeness]*group{}, rounds: rate.NewLimiter(rate.Every(interval), burst), read: after, told: after}
}

// Told is the sequence number up to which every refusal has been handed out.
func (h *Heap) Told() uint64 { return h.told }

// Waiting reports whether the heap has anything.
func (h *Heap) Waiting() bool { return len(h.groups) > 0 }

// Add takes in the next verdict, of whatever kind, with its traceparent.
func (h *Heap) Add(sequence uint64, verdict contract.Verdict, trace string, now time.Time) {
	h.read = sequence
	if verdict.Refusal == "" {
		if !h.Waiting() {
			h.told = sequence
		}
		return
	}
	h.last = now
	if !h.Waiting() {
		h.first = now
	}
	key := likeness{verdict.Refusal, verdict.Sender}
	if h.groups[key] == nil {
		h.groups[key] = &group{contract.RefusalNotice{Refusal: key.refusal, Sender: key.sender}, trace}
	}
	notice := &h.groups[key].notice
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

// Due empties the heap into letters, which have no ID yet, if the time has come.
func (h *Heap) Due(now time.Time) (letters []wire.Letter) {
	if !h.Waiting() || now.Sub(h.last) < quiet && now.Sub(h.first) < longestWait || !h.rounds.AllowN(now, 1) {
		return nil
	}
	for _, key := range slices.SortedFunc(maps.Keys(h.groups), func(a, b likeness) int {
		return cmp.Or(cmp.Compare(a.sender, b.sender), cmp.Compare(a.refusal, b.refusal))
	}) {
		g := h.groups[key]
		g.notice.Notice = contract.Notice{Summary: summary(&g.notice), Time: now}
		letters = append(letters, wire.Letter{Type: contract.TypeChangeRefused, Time: now, Trace: g.trace, Body: wire.Canonical(g.notice)})
	}
	h.groups, h.told = map[likeness]*group{}, h.read
	return letters
}

func summary(n *contract.RefusalNotice) string {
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
