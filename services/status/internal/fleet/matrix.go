package fleet

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// longestInMatrix is the most bytes of a cell's message.
const longestInMatrix = 120

// Matrix leaves the answer's position to the caller.
func (f *Fleet) Matrix(query contract.MatrixQuery) (contract.Matrix, error) {
	matrix := contract.Matrix{Profiles: []api.Key{}, Rows: []contract.MatrixRow{}}
	passes, errFilter := f.matrixFilter(query)
	limit, errLimit := limitOf(query.Limit)
	after, errContinue := readContinue(query.Continue)
	if err := errors.Join(errFilter, errLimit, errContinue); err != nil {
		return matrix, err
	}
	var page []*member
	columns := map[api.Key]int{}
	for _, m := range f.members() {
		if !passes(m) {
			continue
		}
		matrix.Total++
		switch {
		case len(page) == limit && matrix.Continue == "":
			last, _ := page[limit-1].key.MarshalText()
			matrix.Continue = base64.RawURLEncoding.EncodeToString(last)
		case len(page) < limit && m.key.Compare(after) > 0:
			page = append(page, m)
			for _, c := range m.present() {
				if query.Profile == (api.Key{}) || query.Profile == c.job.Profile {
					columns[c.job.Profile] = 0
				}
			}
		}
	}
	matrix.Profiles = slices.AppendSeq(matrix.Profiles, maps.Keys(columns))
	slices.SortFunc(matrix.Profiles, api.Key.Compare)
	for i, key := range matrix.Profiles {
		columns[key] = i
	}
	for _, m := range page {
		row := contract.MatrixRow{ClusterOverview: f.clusterOverview(m), Cells: make([]contract.MatrixCell, len(columns))}
		for _, c := range m.present() {
			if column, shown := columns[c.job.Profile]; shown {
				row.Cells[column] = c.matrixCell()
				row.Cells[column].Message = wording.Shorten(row.Cells[column].Message, longestInMatrix)
			}
		}
		matrix.Rows = append(matrix.Rows, row)
	}
	return matrix, nil
}

func readContinue(text string) (after api.Key, err error) {
	if text == "" {
		return after, nil
	}
	if key, err := base64.RawURLEncoding.DecodeString(text); err != nil || after.UnmarshalText(key) != nil {
		return after, errors.New("continue is not that of an earlier answer")
	}
	return after, nil
}

func (c *cell) matrixCell() contract.MatrixCell {
	return contract.MatrixCell{
		State: c.state, Message: c.reason(), NotReady: c.tally[notReadyPairs] > 0, DryRun: c.job.DryRun,
		Leaving: c.job.IsLeaving(), Held: c.tally[heldPairs] > 0, Paused: c.tally[pausedPairs] > 0,
	}
}

func (f *Fleet) matrixFilter(query contract.MatrixQuery) (func(*member) bool, error) {
	selector, err := parseSelector(query.Selector)
	if err != nil {
		return nil, err
	}
	inState, err := stateFilter(query.State)
	if err != nil {
		return nil, err
	}
	g := f.groups[query.Group]
	if g == nil && query.Group != (api.Key{}) {
		return nil, f.unknown(query.Group)
	}
	var r *reach
	if query.Profile != (api.Key{}) {
		if err := f.knownProfile(query.Profile); err != nil {
			return nil, err
		}
		r = f.reachOrNone(query.Profile)
	}
	name := strings.ToLower(query.Name)
	return func(m *member) bool {
		t := &m.work
		if r != nil {
			at, has := r.positions[m]
			if !has || m.cells[at].state == api.StateRemoved {
				return false
			}
			t = m.cells[at].tally
		}
		return inState(m, t) && (g == nil || slices.Contains(m.groups, g)) &&
			(name == "" || strings.Contains(m.key.Path(), name)) && selector.Matches(labels.Set(m.object.Labels))
	}, nil
}

// stateTest gets a cluster, and the tally of those of its pairs that are in question.
type stateTest func(*member, *tally) bool

func stateFilter(word string) (stateTest, error) {
	some := func(c counter) stateTest { return func(_ *member, t *tally) bool { return t[c] > 0 } }
	in := func(phase contract.Phase) stateTest {
		return func(m *member, t *tally) bool { return m.phase(t) == phase }
	}
	tests := map[string]stateTest{
		string(contract.PhaseReady): in(contract.PhaseReady), string(contract.PhaseProgressing): in(contract.PhaseProgressing),
		string(contract.PhaseNotReady):      func(m *member, t *tally) bool { return t[notReadyPairs] > 0 || m.phase(t) == contract.PhaseNotReady },
		string(contract.FindingHeld):        some(heldPairs),
		string(contract.FindingUnreachable): func(m *member, _ *tally) bool { return m.own.tally[unreachableClusters] > 0 },
		string(contract.FindingPaused):      func(m *member, t *tally) bool { return m.own.tally[pausedClusters]+t[pausedPairs] > 0 },
	}
	for _, state := range states {
		tests[string(state)] = some(pairsIn.state(state))
	}
	if word == "" {
		return func(*member, *tally) bool { return true }, nil
	}
	if test := tests[word]; test != nil {
		return test, nil
	}
	words := slices.Sorted(maps.Keys(tests))
	if near := wording.Nearest(word, words); near != "" {
		return nil, fmt.Errorf("unknown state %q; did you mean %q?", word, near)
	}
	return nil, fmt.Errorf("unknown state %q; use one of %s", word, strings.Join(words, ", "))
}
