package queries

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
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// longestInMatrix is the most bytes of a cell's message.
const longestInMatrix = 120

// Matrix gives a page of clusters, with the state of each profile on each.
func Matrix(f *fold.Fleet, query contract.MatrixQuery) (contract.Matrix, error) {
	matrix := contract.Matrix{Position: f.Position, Profiles: []api.Key{}, Rows: []contract.MatrixRow{}}
	passes, errFilter := matrixFilter(f, query)
	limit, errLimit := limitOf(query.Limit)
	after, errContinue := readContinue(query.Continue)
	if err := errors.Join(errFilter, errLimit, errContinue); err != nil {
		return matrix, err
	}
	var page []*fold.Cluster
	columns := map[api.Key]int{}
	for _, c := range f.Clusters.Sorted() {
		if !passes(c) {
			continue
		}
		matrix.Total++
		switch {
		case len(page) == limit && matrix.Continue == "":
			last, _ := page[limit-1].Key.MarshalText()
			matrix.Continue = base64.RawURLEncoding.EncodeToString(last)
		case len(page) < limit && c.Key.Compare(after) > 0:
			page = append(page, c)
			for _, cell := range c.Present() {
				if query.Profile == (api.Key{}) || query.Profile == cell.Job.Profile {
					columns[cell.Job.Profile] = 0
				}
			}
		}
	}
	matrix.Profiles = slices.AppendSeq(matrix.Profiles, maps.Keys(columns))
	slices.SortFunc(matrix.Profiles, api.Key.Compare)
	for i, key := range matrix.Profiles {
		columns[key] = i
	}
	for _, c := range page {
		row := contract.MatrixRow{ClusterOverview: clusterOverview(&f.Roster, c), Cells: make([]contract.MatrixCell, len(columns))}
		for _, cell := range c.Present() {
			if column, shown := columns[cell.Job.Profile]; shown {
				row.Cells[column] = matrixCell(cell)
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
	key, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || after.UnmarshalText(key) != nil {
		return after, errBadContinue
	}
	return after, nil
}

func matrixCell(cell *fold.Cell) contract.MatrixCell {
	t := cell.Tally
	return contract.MatrixCell{
		State: cell.State, Message: cell.Reason(), NotReady: t[fold.NotReadyPairs] > 0, DryRun: cell.Job.DryRun,
		Leaving: cell.Job.IsLeaving(), AwaitsApproval: t[fold.PairsAwaitingApproval] > 0, Paused: t[fold.PausedPairs] > 0,
	}
}

func matrixFilter(f *fold.Fleet, query contract.MatrixQuery) (func(*fold.Cluster) bool, error) {
	selector, err := parseSelector(query.Selector)
	if err != nil {
		return nil, err
	}
	inState, err := stateFilter(query.State)
	if err != nil {
		return nil, err
	}
	group := f.Totals.Groups[query.Group]
	if group == nil && query.Group != (api.Key{}) {
		return nil, unknown(f, query.Group)
	}
	var profile *fold.Profile
	if query.Profile != (api.Key{}) {
		if err := knownProfile(f, query.Profile); err != nil {
			return nil, err
		}
		profile = f.Totals.Profile(query.Profile)
	}
	name := strings.ToLower(query.Name)
	return func(c *fold.Cluster) bool {
		t := &c.Work
		if profile != nil {
			cell := profile.Cell(c)
			if cell == nil {
				return false
			}
			t = cell.Tally
		}
		inGroup := group == nil || slices.Contains(c.Groups, group)
		named := name == "" || strings.Contains(c.Key.Path(), name)
		return inGroup && named && inState(c, t) && selector.Matches(labels.Set(c.Object.Labels))
	}, nil
}

// stateTest gets a cluster, and the tally of those of its pairs that are asked about.
type stateTest func(*fold.Cluster, *fold.Tally) bool

func stateFilter(word string) (stateTest, error) {
	some := func(counter fold.Counter) stateTest {
		return func(_ *fold.Cluster, t *fold.Tally) bool { return t[counter] > 0 }
	}
	in := func(phase contract.Phase) stateTest {
		return func(c *fold.Cluster, t *fold.Tally) bool { return c.Phase(t) == phase }
	}
	tests := map[string]stateTest{
		string(contract.PhaseReady):       in(contract.PhaseReady),
		string(contract.PhaseProgressing): in(contract.PhaseProgressing),
		string(contract.PhaseNotReady): func(c *fold.Cluster, t *fold.Tally) bool {
			return t[fold.NotReadyPairs] > 0 || c.Phase(t) == contract.PhaseNotReady
		},
		string(contract.FindingAwaitsApproval): some(fold.PairsAwaitingApproval),
		string(contract.FindingUnreachable):    func(c *fold.Cluster, _ *fold.Tally) bool { return c.Own.Tally[fold.UnreachableClusters] > 0 },
		string(contract.FindingPaused): func(c *fold.Cluster, t *fold.Tally) bool {
			return c.Own.Tally[fold.PausedClusters]+t[fold.PausedPairs] > 0
		},
	}
	for _, state := range fold.States {
		tests[string(state)] = some(fold.PairsIn(state))
	}
	if word == "" {
		return func(*fold.Cluster, *fold.Tally) bool { return true }, nil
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
