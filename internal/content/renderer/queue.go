package renderer

import (
	"slices"

	"k8s.io/utils/lru"
)

// code is what takes turns: one chart, template or script of one owner, on all clusters.
type code struct{ owner, program, name string }

// weight is how costly the last job of some code was.
type weight int

const (
	// light code keeps to the light allowance, or has not run yet.
	light weight = iota
	// outgrown code has passed that allowance, and has yet to finish.
	outgrown
	// heavy code has passed it, and finished within the limits.
	heavy
	// broken code has passed a limit.
	broken
)

// suspect is true of code that may never finish.
func (w weight) suspect() bool { return w == outgrown || w == broken }

// lane is a kind of slot. The heavy lane's slots are few, and that bounds the memory of all children together.
type lane int

const (
	noLane lane = iota
	lightLane
	heavyLane
)

// ticket is a job's place in the queue, and then its slot.
type ticket struct {
	code code
	// needsHeavy says that this job has outgrown the light lane, whatever other jobs of its code do.
	needsHeavy bool
	lane       lane
	// wake tells a waiting job that it has a slot, or that its code has become suspect.
	wake chan struct{}
}

func (t *ticket) notify() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// line is the waiting jobs of one code.
type line struct {
	code    code
	tickets []*ticket
}

// queue decides which job runs when. It does no I/O, and is not safe for concurrent use.
type queue struct {
	freeLight, freeHeavy int
	// lines is in the order of their next turns.
	lines   []*line
	inHeavy []*ticket
	// weights has the code that is not light.
	weights *lru.Cache
}

const rememberedWeights = 4096

func newQueue(lightSlots, heavySlots int) *queue {
	return &queue{freeLight: lightSlots, freeHeavy: heavySlots, weights: lru.New(rememberedWeights)}
}

func (q *queue) weightOf(c code) weight {
	found, _ := q.weights.Get(c)
	w, _ := found.(weight)
	return w
}

func (q *queue) lineOf(c code) *line {
	if at := slices.IndexFunc(q.lines, func(l *line) bool { return l.code == c }); at >= 0 {
		return q.lines[at]
	}
	return nil
}

func (q *queue) weigh(c code, w weight) {
	if w == light {
		q.weights.Remove(c)
		return
	}
	q.weights.Add(c, w)
	if l := q.lineOf(c); l != nil && w.suspect() {
		for _, t := range l.tickets {
			t.notify()
		}
	}
}

func (q *queue) join(t *ticket) {
	l := q.lineOf(t.code)
	if l == nil {
		l = &line{code: t.code}
		q.lines = append(q.lines, l)
	}
	l.tickets = append(l.tickets, t)
	q.dispatch()
}

// leave gives up a slot, or a place in the queue.
func (q *queue) leave(t *ticket) {
	switch t.lane {
	case lightLane:
		q.freeLight++
	case heavyLane:
		q.freeHeavy++
		q.inHeavy = without(q.inHeavy, t)
	case noLane:
		q.dequeue(t)
	}
	t.lane = noLane
	q.dispatch()
}

func (q *queue) dequeue(t *ticket) {
	l := q.lineOf(t.code)
	l.tickets = without(l.tickets, t)
	if len(l.tickets) == 0 {
		q.lines = without(q.lines, l)
	}
}

// outgrow moves a running job to the heavy lane, and reports false if there is no room for it there.
func (q *queue) outgrow(t *ticket) bool {
	t.needsHeavy = true
	if q.weightOf(t.code) == light {
		q.weigh(t.code, outgrown)
	}
	if t.lane == lightLane && q.admitsHeavy(t.code) {
		q.freeLight++
		q.assign(t, heavyLane)
		q.dispatch()
	}
	return t.lane == heavyLane
}

// admitsHeavy keeps bad code from filling the heavy lane. Code gets one slot until it has finished once, and all
// broken code shares one.
func (q *queue) admitsHeavy(c code) bool {
	w := q.weightOf(c)
	rival := func(t *ticket) bool { return t.code == c || w == broken && q.weightOf(t.code) == broken }
	return q.freeHeavy > 0 && (w == heavy || !slices.ContainsFunc(q.inHeavy, rival))
}

func (q *queue) assign(t *ticket, in lane) {
	t.lane = in
	if in == lightLane {
		q.freeLight--
		return
	}
	q.freeHeavy--
	q.inHeavy = append(q.inHeavy, t)
}

// dispatch hands out the free slots. A line that gets one goes to the back.
func (q *queue) dispatch() {
	for at := 0; at < len(q.lines); {
		l := q.lines[at]
		t, in := q.next(l)
		if t == nil {
			at++
			continue
		}
		q.lines = append(slices.Delete(q.lines, at, at+1), l)
		q.dequeue(t)
		q.assign(t, in)
		t.notify()
	}
}

// next returns the first job of a line for which a slot is free, or nil.
func (q *queue) next(l *line) (*ticket, lane) {
	isLight, heavyFree := q.weightOf(l.code) == light, q.admitsHeavy(l.code)
	if !heavyFree && (!isLight || q.freeLight == 0) {
		return nil, noLane
	}
	for _, t := range l.tickets {
		switch fitsLight := isLight && !t.needsHeavy; {
		case fitsLight && q.freeLight > 0:
			return t, lightLane
		case !fitsLight && heavyFree:
			return t, heavyLane
		}
	}
	return nil, noLane
}

// contested reports whether a waiting job could use a slot of the lane.
func (q *queue) contested(in lane) bool {
	return slices.ContainsFunc(q.lines, func(l *line) bool {
		isLight := q.weightOf(l.code) == light
		return slices.ContainsFunc(l.tickets, func(t *ticket) bool { return (isLight && !t.needsHeavy) == (in == lightLane) })
	})
}

func without[T comparable](all []T, one T) []T {
	return slices.DeleteFunc(all, func(each T) bool { return each == one })
}
