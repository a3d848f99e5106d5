package fleet

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// cleanupLife is how long the store keeps the last outcome of a unit that is removed.
const cleanupLife = 7 * 24 * time.Hour

// cleanup is what one piece of a unit's work has deleted and left. It outlasts the unit.
type cleanup struct {
	*wire.Cleanup
	profile     api.Key
	unit        api.UnitID
	incarnation types.UID
	// outdated says that the unit has moved on since.
	outdated bool
}

// noteCleanup keeps the last few cleanups of each unit, since notices may not have told of them yet.
func (m *member) noteCleanup(o *wire.Outcome) {
	const kept = 3
	fresh, earlier := o.Cleanup != nil && !o.Cleanup.Time.IsZero(), 0
	for i, c := range slices.Backward(m.cleanups) {
		switch {
		case o.Time.Sub(c.Time) > cleanupLife:
			m.cleanups = slices.Delete(m.cleanups, i, i+1)
		case c.profile != o.Profile || c.unit != o.Unit:
		case o.Cleanup != nil && o.Cleanup.Time.Equal(c.Time):
			fresh = false
		case earlier == kept:
			m.cleanups = slices.Delete(m.cleanups, i, i+1)
		default:
			m.cleanups[i].outdated = true
			earlier++
		}
	}
	if fresh {
		m.cleanups = append(m.cleanups, cleanup{Cleanup: o.Cleanup, profile: o.Profile, unit: o.Unit, incarnation: o.Incarnation})
		m.due.news = true
	}
}

// leftOnly is the part of a cleanup that a unit's status shows, and that like clusters can share.
func leftOnly(c *wire.Cleanup) *wire.Cleanup {
	if c == nil || len(c.Left) == 0 {
		return nil
	}
	return &wire.Cleanup{Left: c.Left}
}

// leftMarks tell of the Namespaces and CRDs that were left for what they hold.
func (f *Fleet) leftMarks(m *member) (marks []mark) {
	for _, c := range m.cleanups {
		for _, left := range c.Left {
			if left.Container && !c.outdated && c.incarnation == m.object.UID {
				marks = append(marks, f.newMark(m, contract.FindingOrphaned, c.profile, c.unit, left.String()))
			}
		}
	}
	return marks
}

// cleanupNews has the cleanups since the last that was told.
func (m *member) cleanupNews(told *wire.ToldCluster) (items []item) {
	for _, c := range m.cleanups {
		if c.incarnation == m.object.UID && c.Time.After(told.Cleaned) {
			items = append(items, item{topic: topic{kind: contract.TypeRemovalDone}, mark: mark{profile: c.profile, unit: c.unit}, cleanup: c.Cleanup})
		}
	}
	return items
}

// requestNews has the requests of a pair that wait for approval, and that no notice has told of.
func (f *Fleet) requestNews(m *member, at int, told wire.ToldPair) (items []item) {
	c := &m.cells[at]
	if c.tally[heldPairs] == 0 {
		return nil
	}
	for _, request := range m.assessor.Pair(at).HeldRequests() {
		if !slices.Contains(told.Requests, request.ID) {
			items = append(items, item{
				topic: topic{kind: contract.TypeRemovalHeld, reason: request.Reason}, mark: mark{profile: c.job.Profile}, job: c.job,
				requests: []contract.DeletionRequest{request},
			})
		}
	}
	return items
}

// toldRequests adds some requests to those that were told, and drops those that wait no more.
func toldRequests(told []api.Digest, pair *progress.Pair, more []contract.DeletionRequest) (ids []api.Digest) {
	for _, request := range pair.HeldRequests() {
		if slices.Contains(told, request.ID) || slices.ContainsFunc(more, func(r contract.DeletionRequest) bool { return r.ID == request.ID }) {
			ids = append(ids, request.ID)
		}
	}
	return ids
}

// deletions is what a notice says of objects. Each list has the first few, once each.
type deletions struct {
	deleted, left, held     []string
	deletedCount, leftCount int
}

func (d *deletions) add(it item) {
	note := func(list *[]string, text string) {
		if len(*list) < contract.MostNamed && !slices.Contains(*list, text) {
			*list = append(*list, text)
		}
	}
	for _, request := range it.requests {
		note(&d.held, progress.DescribeRequest(request, true))
	}
	if it.cleanup == nil {
		return
	}
	d.deletedCount += it.cleanup.DeletedCount
	newlyLeft := it.cleanup.Left[it.cleanup.LeftBefore:]
	d.leftCount += len(newlyLeft)
	for _, id := range it.cleanup.Deleted {
		note(&d.deleted, id.String())
	}
	for _, left := range newlyLeft {
		note(&d.left, left.String())
	}
}

func (d deletions) summary() string {
	var parts []string
	if d.deletedCount > 0 {
		parts = append(parts, "deleted "+wording.OneOrMany(d.deletedCount, d.deleted[0], "objects"))
	}
	if d.leftCount > 0 {
		parts = append(parts, "left "+wording.OneOrMany(d.leftCount, "1 object", "objects"))
	}
	return strings.Join(parts, " and ")
}

func firstOf(texts []string) string {
	if len(texts) == 0 {
		return ""
	}
	return texts[0]
}
