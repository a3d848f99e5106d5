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
var Matrix = Question[contract.MatrixQuery, matrixPart, contract.Matrix]{"matrix", partOfMatrix, mergeMatrix}

type matrixPart struct {
	Rows []matrixRow
	// Total counts the rows of all pages, and More says that there is a next page.
	Total int
	More  bool
}

// matrixRow has a cell for each of the cluster's own profiles. The columns depend on the other rows of the page.
type matrixRow struct {
	contract.MatrixRow
	Profiles []api.Key
}

func partOfMatrix(f fold.View, query contract.MatrixQuery) (part matrixPart, err error) {
	passes, errFilter := matrixFilter(f, query)
	limit, errLimit := limitOf(query.Limit)
	after, errContinue := readContinue(query.Continue)
	if err := errors.Join(errFilter, errLimit, errContinue); err != nil {
		return part, err
	}
	for _, c := range f.Clusters.Sorted() {
		if !passes(c) {
			continue
		}
		part.Total++
		if len(part.Rows) == limit {
			part.More = true
		} else if c.Key.Compare(after) > 0 {
			part.Rows = append(part.Rows, rowOf(f, c, query.Profile))
		}
	}
	return part, nil
}

func rowOf(f fold.View, c *fold.Cluster, only api.Key) (row matrixRow) {
	row.ClusterOverview = clusterOverview(&f.Roster, c)
	for _, cell := range c.Present() {
		if only == (api.Key{}) || only == cell.Job.Profile {
			shown := matrixCell(cell)
			shown.Message = wording.Shorten(shown.Message, longestInMatrix)
			row.Profiles, row.Cells = append(row.Profiles, cell.Job.Profile), append(row.Cells, shown)
		}
	}
	return row
}

func mergeMatrix(query contract.MatrixQuery, b basis, parts []matrixPart) contract.Matrix {
	var all matrixPart
	for _, part := range parts {
		all = matrixPart{append(all.Rows, part.Rows...), all.Total + part.Total, all.More || part.More}
	}
	slices.SortFunc(all.Rows, func(a, b matrixRow) int { return a.Cluster.Compare(b.Cluster) })
	limit, _ := limitOf(query.Limit) // The parts have checked it.
	rows, rest := cut(all.Rows, limit)
	matrix := contract.Matrix{Position: b.position, Total: all.Total, Profiles: []api.Key{}, Rows: []contract.MatrixRow{}}
	if all.More || rest > 0 {
		matrix.Continue = continueAfter(rows[limit-1].Cluster)
	}
	columns := map[api.Key]int{}
	for _, row := range rows {
		for _, key := range row.Profiles {
			columns[key] = 0
		}
	}
	matrix.Profiles = slices.AppendSeq(matrix.Profiles, maps.Keys(columns))
	slices.SortFunc(matrix.Profiles, api.Key.Compare)
	for i, key := range matrix.Profiles {
		columns[key] = i
	}
	for _, row := range rows {
		cells := make([]contract.MatrixCell, len(columns))
		for i, key := range row.Profiles {
			cells[columns[key]] = row.Cells[i]
		}
		matrix.Rows = append(matrix.Rows, contract.MatrixRow{ClusterOverview: row.ClusterOverview, Cells: cells})
	}
	return matrix
}

func continueAfter(cluster api.Key) string {
	text, _ := cluster.MarshalText() // It never fails.
	return base64.RawURLEncoding.EncodeToString(text)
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

func matrixFilter(f fold.View, query contract.MatrixQuery) (func(*fold.Cluster) bool, error) {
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
