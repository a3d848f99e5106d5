package fleet

import (
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Revisions returns a revision, or nil if it cannot be had now.
type Revisions func(api.Digest) *wire.Revision

// heldRevision is a revision with the number of cells that have it. It is nil while it is lacking.
type heldRevision struct {
	revision *wire.Revision
	cells    int
}

func (f *Fleet) revision(digest api.Digest) *wire.Revision {
	if held := f.revisions[digest]; held != nil && held.revision != nil {
		return held.revision
	}
	if f.fetch != nil {
		return f.fetch(digest)
	}
	return nil
}

// Behind reports whether any cluster is yet to be assessed.
func (f *Fleet) Behind() bool { return len(f.queue) > 0 }

// Retry has the clusters that lack a revision assessed again.
func (f *Fleet) Retry() {
	for m := range f.lacking {
		f.touch(m.key).due.all = true
	}
}

// Assess works on what messages have touched, oldest first, until it is done or has looked at about so many pairs.
func (f *Fleet) Assess(pairs int, revisions Revisions) {
	for ; pairs > 0 && len(f.queue) > 0; pairs-- {
		m := f.queue[0]
		f.queue[0], f.queue = nil, f.queue[1:]
		todo := m.due
		m.due = due{}

		if todo.groups {
			f.regroup(m)
		}
		if todo.all {
			f.assessAll(m, revisions)
		} else {
			pairs -= f.assessCells(m)
		}
		delete(f.unprobed, m)
		if m.object != nil && !m.probed() {
			f.unprobed.count(m, +1)
		}
		if own := f.ownShare(m); !own.equal(m.own) {
			f.countOwn(m, -1)
			m.own = own
			f.countOwn(m, +1)
		}
		if todo.all || todo.groups || todo.news {
			f.overhear(m)
			pairs -= len(m.cells)
		}
		if m.object == nil && m.heard.plan == nil && m.heard.report == nil && len(m.outcomes) == 0 {
			delete(f.clusters, m.key)
		}
	}
}

// assessCells looks at the cells that have new outcomes, and at those that wait for them. It returns their number.
func (f *Fleet) assessCells(m *member) int {
	pairs := m.assessor.Update(time.Time{}).Pairs
	for i := range pairs {
		f.replace(m, pairs[i].Position, f.newCell(m, &pairs[i]))
		f.overhearCell(m, pairs[i].Position)
	}
	return len(pairs)
}

func (f *Fleet) assessAll(m *member, revisions Revisions) {
	m.forget()
	f.twins.count(m, -1)
	m.plan, m.report = nil, nil
	if plan := m.heard.plan; m.object != nil && plan != nil && !plan.Gone && plan.Incarnation == m.object.UID {
		m.plan = plan
	}
	if report := m.heard.report; m.object != nil && report != nil && !report.Gone && report.Incarnation == m.object.UID {
		m.report = report
	}
	f.twins.count(m, +1)
	m.unserved = m.plan != nil && f.staff[m.plan.Shard] == 0

	m.assessor.SetPlan(m.plan)
	m.assessor.SetReport(m.report)
	m.assessor.SetUnserved(m.unserved)
	f.fetch = revisions
	changes := m.assessor.Update(time.Time{})
	pairs := changes.Pairs
	if !changes.All {
		pairs = m.assessor.Pairs()
	}
	f.fetch = nil
	delete(f.lacking, m)
	cells := make([]cell, len(pairs))
	for i := range pairs {
		pair := &pairs[i]
		cells[i] = f.newCell(m, pair)
		f.holdRevision(pair.Job.Revision, pair.Revision, +1)
		if pair.Revision == nil && pair.Job.Revision != "" {
			f.lacking.count(m, +1)
		}
	}
	for i := range m.cells {
		f.holdRevision(m.cells[i].job.Revision, nil, -1)
	}
	f.replaceAll(m, cells)
	f.findOrphans(m)
}

func (f *Fleet) holdRevision(digest api.Digest, revision *wire.Revision, sign int) {
	held := f.revisions[digest]
	if held == nil {
		held = &heldRevision{}
		f.revisions[digest] = held
	}
	if revision != nil {
		held.revision = revision
	}
	held.cells += sign
	if held.cells == 0 {
		delete(f.revisions, digest)
	}
}

// forget drops a deleted cluster's record, but not what a new one of its name has done ahead of its plan.
func (m *member) forget() {
	plan, report := m.heard.plan, m.heard.report
	if (plan == nil || plan.Gone) && report != nil && report.Gone {
		m.outcomes = slices.DeleteFunc(m.outcomes, func(o packedOutcome) bool { return o.incarnation == report.Incarnation })
		m.heard.plan, m.heard.report, m.cleanups = nil, nil, nil
	}
}

func (f *Fleet) replaceAll(m *member, cells []cell) {
	if slices.EqualFunc(m.cells, cells, func(a, b cell) bool { return a.profile == b.profile }) {
		for at := range cells {
			f.replace(m, at, cells[at])
		}
		return
	}
	former := m.cells
	for at := range former {
		f.countCell(m, at, -1)
	}
	m.cells = cells
	for at := range cells {
		f.countCell(m, at, +1)
	}
	for i := range former {
		if r := former[i].profile; len(r.positions) == 0 {
			delete(f.profiles, r.key)
		}
	}
}

func (f *Fleet) replace(m *member, at int, next cell) {
	if m.cells[at].countsAs(&next) {
		m.cells[at] = next
		return
	}
	f.countCell(m, at, -1)
	m.cells[at] = next
	f.countCell(m, at, +1)
}

// countCell puts a cell into all the totals that it belongs to or, with a negative sign, takes it out.
func (f *Fleet) countCell(m *member, at, sign int) {
	c := &m.cells[at]
	m.work.add(c.tally, sign)
	f.total.count(m, c.share, sign)
	c.profile.count(m, at, sign)
	for _, g := range m.groups {
		g.countCell(m, c, sign)
	}
}

func (f *Fleet) countOwn(m *member, sign int) {
	f.total.count(m, m.own, sign)
	if m.own.marks != nil {
		f.troubled.count(m, sign)
	}
	for _, g := range m.groups {
		g.countOwn(m, sign)
	}
}
