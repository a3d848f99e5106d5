package schedule

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Facts decides what the report says of the plan's queries. The caller works on each of Questions, and calls Answer
// whenever it has a result. Neither needs the schedule to be loaded.
type Facts struct {
	units      *Units
	connection *Connection
	reporter   *reporter
	// epoch counts the times that all which has been read from the cluster had to be read again.
	epoch int
}

// Question is a query that is to be answered now. One that differs from the last must be answered from a new listing.
type Question struct {
	Observer api.Key
	Query    api.Digest
	epoch    int
}

// Result is the present answer to a question, or why that is not known.
type Result struct {
	finding *wire.Finding
	digest  api.Digest
	size    int
	unknown string
}

// Found is the result of a question whose answer is known. The finding must not be edited afterwards.
func Found(finding *wire.Finding) Result {
	encoded := wire.Canonical(finding)
	return Result{finding: finding, digest: wire.DigestOfCanonical(encoded), size: len(encoded)}
}

// NotKnown is the result of any other. The reason must be free of Secrets, and not empty.
func NotKnown(why string) Result { return Result{unknown: record.Shorten(why)} }

// Size is that of the finding's JSON, or 0 if there is none.
func (r Result) Size() int { return r.size }

// Questions lists them by observer. There are none while the cluster is paused, or its connection is in doubt.
func (f *Facts) Questions() (questions []Question) {
	if len(f.units.Plan.Queries) == 0 || !f.mayAsk() {
		return nil
	}
	for observer, query := range f.units.Plan.Queries {
		questions = append(questions, Question{Observer: observer, Query: query, epoch: f.epoch})
	}
	slices.SortFunc(questions, func(a, b Question) int { return a.Observer.Compare(b.Observer) })
	return questions
}

func (f *Facts) mayAsk() bool {
	return f.connection.Verified && f.units.Plan.Paused == "" && !f.units.Plan.Gone
}

// Last returns the last finding for an observer, of this process or an earlier one, or nil.
func (f *Facts) Last(observer api.Key) *wire.Finding { return f.units.report.Facts[observer].Finding }

// Answer takes in the present result of a question, unless that is no longer asked. If it is news, Answer has the report
// stored, with no pass, and returns true.
func (f *Facts) Answer(question Question, result Result) (news bool) {
	if !f.mayAsk() || question.epoch != f.epoch || f.units.Plan.Queries[question.Observer] != question.Query {
		return false
	}
	report := &f.units.report
	fact := report.Facts[question.Observer]
	fact.Query, fact.Unknown = question.Query, result.unknown
	if result.finding != nil && result.digest != fact.Digest {
		fact.Finding, fact.Digest, fact.Since = result.finding, result.digest, f.units.Now.UTC()
	}
	if !f.put(question.Observer, fact) {
		return false
	}
	// The rest of the report is consistent only at the end of a pass, so it stays as it was then.
	if next := f.reporter.last; next.Incarnation == report.Incarnation {
		next.Facts = report.Facts
		f.reporter.queue(next)
	}
	return true
}

// put replaces the map, which stored reports share. It reports whether the fact is news.
func (f *Facts) put(observer api.Key, fact wire.Fact) bool {
	report := &f.units.report
	if sameFact(report.Facts[observer], fact) {
		return false
	}
	next := make(map[api.Key]wire.Fact, len(report.Facts)+1)
	maps.Copy(next, report.Facts)
	next[observer] = fact
	report.Facts = next
	return true
}

// sameFact costs the same however large the findings are.
func sameFact(a, b wire.Fact) bool {
	return a.Query == b.Query && a.Unknown == b.Unknown && a.Digest == b.Digest && a.Since.Equal(b.Since)
}

// review drops the facts that the plan does not ask for, and doubts the others if the cluster is not being watched.
func (f *Facts) review() {
	plan, report := f.units.Plan, &f.units.report
	if plan.Plan == nil {
		return
	}
	for observer := range report.Facts {
		if plan.Queries[observer] == "" {
			report.Facts = maps.Clone(report.Facts)
			delete(report.Facts, observer)
		}
	}
	switch connection := &report.Connection; {
	case plan.Paused != "":
		f.doubt(plan.Paused)
	case connection.Reachable, connection.Failures == 0:
	case connection.CheckFailed:
		f.doubt("the cluster is not ready")
	default:
		f.doubt("the cluster is unreachable")
	}
}

// doubt makes every answer unknown until the cluster has been read again. The last findings stay.
func (f *Facts) doubt(why string) {
	f.askAgain()
	for observer, query := range f.units.Plan.Queries {
		fact := f.units.report.Facts[observer]
		fact.Query, fact.Unknown = query, why
		f.put(observer, fact)
	}
}

// askAgain refuses all that comes of earlier readings of the cluster.
func (f *Facts) askAgain() { f.epoch++ }
