package inbound

import (
	"maps"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// Refusal says why the planner refused one object.
type Refusal struct {
	// Object is the version that was refused, or nil for one that is gone.
	Object   *management.Object
	Problems []contract.Problem

	step fingerprint
	// at is the store's last change at the time. After a later change the step is tried again: that change may have
	// ended a cycle, or deleted the command line's object of the same name.
	at api.ChangeNumber
}

// Message joins the problems.
func (r Refusal) Message() string {
	parts := make([]string, len(r.Problems))
	for i, problem := range r.Problems {
		parts[i] = strings.TrimPrefix(problem.Field+": "+problem.Message, ": ")
	}
	return strings.Join(parts, "; ")
}

// Refusals has the refusals that still hold. It is read-only.
type Refusals map[api.Key]Refusal

// filter drops the steps that would be refused again, and the refusals whose steps are no longer wanted.
func (r Refusals) filter(steps []step, now api.ChangeNumber) (open []step, holding Refusals) {
	holding = Refusals{}
	for _, s := range steps {
		if refusal, refused := r[s.key]; refused && refusal.step == s.fingerprint() {
			holding[s.key] = refusal
			s.urgency = cleanup
			if refusal.at >= now {
				continue
			}
		}
		open = append(open, s)
	}
	return open, holding
}

// after returns the refusals that hold after the verdict on some steps.
func (r Refusals) after(steps []step, problems []contract.Problem, at api.ChangeNumber) Refusals {
	next := Refusals{}
	maps.Copy(next, r)
	about := map[api.Key][]contract.Problem{}
	for _, problem := range problems {
		about[problem.Object] = append(about[problem.Object], problem)
	}
	for _, s := range steps {
		delete(next, s.key)
		if about[s.key] != nil {
			next[s.key] = Refusal{Object: s.object, Problems: about[s.key], step: s.fingerprint(), at: at}
		}
	}
	return next
}

// withIgnored gives a problem to each step of a sync that changed nothing, so that the step is not sent again and again.
func withIgnored(problems []contract.Problem, steps []step) []contract.Problem {
	message := "the planner took no notice of it"
	named := map[api.Key]bool{}
	for _, problem := range problems {
		named[problem.Object] = true
		if problem.Object == (api.Key{}) {
			message = problem.Message
		}
	}
	for _, s := range steps {
		if !named[s.key] {
			problems = append(problems, contract.Problem{Object: s.key, Message: message})
		}
	}
	return problems
}

func (r Refusals) problems() (all []contract.Problem) {
	for _, key := range slices.SortedFunc(maps.Keys(r), api.Key.Compare) {
		all = append(all, r[key].Problems...)
	}
	return all
}
