package fold

import (
	"reflect"
	"slices"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/recent"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// pools lets clusters share equal values. A value need not be found again, so a pool that is full is simply emptied.
type pools struct {
	texts    pool[string, string]
	patterns pool[string, string]
	tallies  pool[Tally, *Tally]
	addons   pool[Addon, *Addon]
	origins  pool[contract.ChartOrigin, *contract.ChartOrigin]
	// outcomes has the last few that each unit had, the latest first.
	outcomes pool[contract.ProfileUnit, []*wire.Outcome]
	// commons gives what is kept of each common part of an entry.
	commons  recent.Map[*wire.Outcome, *wire.Outcome]
	jobLists wire.JobPool

	incarnations handles[types.UID]
	views        handles[api.Digest]
	causes       handles[wire.Stamp]
	scratch      scratch
}

// handles saves the lookup of a value that is the same as the last, as it mostly is within a segment.
type handles[T comparable] struct{ last unique.Handle[T] }

func (h *handles[T]) make(value T) unique.Handle[T] {
	if h.last == (unique.Handle[T]{}) || h.last.Value() != value {
		h.last = unique.Make(value)
	}
	return h.last
}

func (p *pools) stamp(s wire.Stamp) stamp {
	return stamp{s.Nanos, p.causes.make(wire.Stamp{Change: s.Change, TraceID: s.TraceID})}
}

type pool[Key comparable, Value any] map[Key]Value

func (p *pool[Key, Value]) put(key Key, value Value) Value {
	const most = 1 << 16
	if *p == nil || len(*p) >= most {
		*p = pool[Key, Value]{}
	}
	(*p)[key] = value
	return value
}

func (p *pools) text(text string) string {
	if known, found := p.texts[text]; found || text == "" {
		return known
	}
	return p.texts.put(text, text)
}

func pooled[S ~string](p *pools, text S) S { return S(p.text(string(text))) }

func (p *pools) key(key api.Key) api.Key {
	return api.Key{Kind: pooled(p, key.Kind), Namespace: p.text(key.Namespace), Name: p.text(key.Name)}
}

func (p *pools) pattern(message string, cluster api.Key) string {
	message = withoutCluster(message, cluster)
	if known, found := p.patterns[message]; found {
		return known
	}
	return p.patterns.put(message, p.text(withoutNumbers(message)))
}

func (p *pools) tally(t Tally) *Tally {
	if known := p.tallies[t]; known != nil {
		return known
	}
	return p.tallies.put(t, new(t))
}

func (p *pools) addon(a Addon) *Addon {
	if a.Failure != nil || a.Down != nil {
		return new(a)
	}
	if known := p.addons[a]; known != nil {
		return known
	}
	return p.addons.put(a, new(a))
}

// commonBudget bounds the JSON of the entries whose common parts are remembered.
const commonBudget = 1 << 20

func (p *pools) common(e Entry) *wire.Outcome {
	known, found := p.commons.Get(e.common)
	if !found {
		known = trimmed(e.common)
		if known.Release != nil {
			known.Release = p.release(known.Release)
		}
		known = p.outcome(known)
		p.commons.Budget = commonBudget
		p.commons.Put(e.common, known, len(e.Common))
	}
	return known
}

func (p *pools) outcome(o *wire.Outcome) *wire.Outcome {
	const kept = 8
	unit := contract.ProfileUnit{Profile: o.Profile, UnitID: o.Unit}
	known := p.outcomes[unit]
	for _, other := range known {
		if other.State == o.State && other.Message == o.Message && other.Inputs == o.Inputs && reflect.DeepEqual(other, o) {
			return other
		}
	}
	// An outcome that differs, as by its values, still has most of its strings in common with the others.
	o.Profile, o.Unit.Name = p.key(o.Profile), p.text(o.Unit.Name)
	o.Inputs.Unit = pooled(p, o.Inputs.Unit)
	if at := slices.IndexFunc(known, func(other *wire.Outcome) bool { return reflect.DeepEqual(other.Objects, o.Objects) }); at >= 0 {
		o.Objects = known[at].Objects
	}
	p.outcomes.put(unit, slices.Insert(known[:min(len(known), kept-1)], 0, o))
	return o
}

func (p *pools) plan(plan *wire.Plan) *wire.Plan {
	shared := *plan
	own := p.jobs
	if plan.List != "" {
		own = func(jobs []wire.Job) []wire.Job { return jobs } // They have their strings from the shared list.
	}
	shared.Jobs = p.jobLists.Share(plan.Jobs, own)
	return &shared
}

// jobs returns a copy with no spare room, which shares its strings with other clusters' jobs.
func (p *pools) jobs(jobs []wire.Job) []wire.Job {
	jobs = slices.Clone(jobs)
	for i := range jobs {
		job := &jobs[i]
		job.Profile, job.Revision, job.View, job.Trace = p.key(job.Profile), pooled(p, job.Revision), pooled(p, job.View), p.text(job.Trace)
		job.DependsOn = slices.Clone(job.DependsOn)
		for j, key := range job.DependsOn {
			job.DependsOn[j] = p.key(key)
		}
	}
	return jobs
}
