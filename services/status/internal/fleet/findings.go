package fleet

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const mostExamples = 5

var findingOrder = []contract.FindingKind{
	contract.FindingHeld, contract.FindingFailed, contract.FindingUnreachable, contract.FindingStuck, contract.FindingNotReady, contract.FindingPaused, contract.FindingOrphaned,
	contract.FindingTwin,
}

// findings lists the most widespread of each kind, and counts the rest. Where a profile is asked about, the examples are its.
func (f *Fleet) findings(s *sum, limit int, of api.Key) (listed []contract.Finding, more map[contract.FindingKind]int) {
	type entry struct {
		pattern string
		*finding
	}
	byKind := map[contract.FindingKind][]entry{}
	for key, found := range s.findings {
		byKind[key.kind] = append(byKind[key.kind], entry{key.pattern, found})
	}
	listed, more = []contract.Finding{}, map[contract.FindingKind]int{}
	for _, kind := range findingOrder {
		slices.SortFunc(byKind[kind], func(a, b entry) int {
			return cmp.Or(len(b.clusters)-len(a.clusters), cmp.Compare(a.pattern, b.pattern))
		})
		entries, rest := cut(byKind[kind], limit)
		if rest > 0 {
			more[kind] = rest
		}
		for _, e := range entries {
			found := contract.Finding{Kind: kind, Message: wordsOf(e.messages, e.pattern), ClusterCount: len(e.clusters), ProfileCount: len(e.profiles)}
			found.Profiles, _ = cut(slices.SortedFunc(maps.Keys(e.profiles), api.Key.Compare), mostNamed)
			for _, m := range first(f, mostExamples, e.clusters) {
				found.Examples = append(found.Examples, m.example(cause{kind, e.pattern}, of))
			}
			listed = append(listed, found)
		}
	}
	if len(more) == 0 {
		more = nil
	}
	return listed, more
}

func (m *member) example(wanted cause, of api.Key) contract.Example {
	fits := func(each mark) bool {
		return each.cause == wanted && (!of.Kind.IsProfile() || each.profile == of || each.profile == api.Key{})
	}
	marks := m.own.marks
	for i := 0; !slices.ContainsFunc(marks, fits); i++ {
		marks = m.cells[i].marks
	}
	found := marks[slices.IndexFunc(marks, fits)]
	return contract.Example{Cluster: m.key, Profile: found.profile, Unit: found.unit, Message: found.message}
}
