package schedule_test

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

var observer = api.Key{Kind: api.KindEventSource, Name: "services"}

// observed is a schedule with one query, and the report that the store has of it.
type observed struct {
	*schedule.Cluster
	plan   wire.Plan
	stored *wire.Report
	writes int
}

func naming(name string) schedule.Result {
	return schedule.Found(&wire.Finding{Objects: []wire.Found{{Name: name}}})
}

// newObserved has answered its query with the object "a".
func newObserved() *observed {
	o := &observed{plan: wire.Plan{Incarnation: "one", Version: 1, Probed: true, Queries: map[api.Key]api.Digest{observer: "first"}}}
	o.restart()
	o.answer(naming("a"))
	o.writes = 0
	return o
}

func (o *observed) restart() {
	var report *wire.Report
	if o.stored != nil {
		report, _ = wire.Decode[wire.Report](wire.Canonical(o.stored))
	}
	o.Cluster = schedule.New(api.Key{}, schedule.Settings{}, report)
	o.Now = time.Now()
	o.Load(nil, progress.Outcomes{})
	o.adopt(func(*wire.Plan) {})
	o.probe("same")
}

func (o *observed) adopt(edit func(*wire.Plan)) {
	edit(&o.plan)
	o.Adopt(schedule.Plan{Plan: new(o.plan)})
	o.pass()
}

func (o *observed) probe(identity string) {
	o.Connection.Answered(schedule.Answer{Version: "v1.34.0", Identity: types.UID(identity)})
	o.pass()
}

func (o *observed) pass() {
	o.EndPass(o.BeginPass(false))
	o.store()
}

func (o *observed) store() {
	if report := o.TakeEffects().Report; report != nil {
		o.stored = report
		o.writes++
	}
}

func (o *observed) answer(result schedule.Result) {
	o.Facts.Answer(o.Facts.Questions()[0], result)
	o.store()
}

func TestNotKnowingKeepsTheLastFindingUntilTheClusterIsReadAgain(t *testing.T) {
	for name, c := range map[string]struct {
		upset, mend func(*observed)
		why         string
	}{
		"a failed watch": {upset: func(o *observed) { o.answer(schedule.NotKnown("forbidden")) }, why: "forbidden"},
		"an unreachable cluster": {
			upset: func(o *observed) { o.Connection.Failed(schedule.Failure{Message: "refused"}); o.pass() },
			mend:  func(o *observed) { o.probe("same") }, why: "the cluster is unreachable",
		},
		"a pause": {
			upset: func(o *observed) { o.adopt(func(p *wire.Plan) { p.Paused = "it is paused" }) },
			mend:  func(o *observed) { o.adopt(func(p *wire.Plan) { p.Paused = "" }) }, why: "it is paused",
		},
		"a rebuilt cluster": {upset: func(o *observed) { o.probe("other") }, why: "the cluster has been rebuilt, and not been read since"},
		"a restore":         {upset: func(o *observed) { o.plan.Restored = 7; o.restart() }, why: "the cluster has not been read since the restore"},
	} {
		t.Run(name, func(t *testing.T) {
			o := newObserved()
			before := o.stored.Facts[observer]
			c.upset(o)
			if c.mend != nil {
				if questions := o.Facts.Questions(); len(questions) > 0 {
					t.Errorf("it still asks %v", questions)
				}
				c.mend(o)
			}
			fact := o.stored.Facts[observer]
			if o.stored.Known(observer, "first") != nil || fact.Unknown != c.why || fact.Finding.Objects[0].Name != "a" {
				t.Fatalf("the fact is %+v", fact)
			}
			o.Now = o.Now.Add(time.Hour)
			o.answer(naming("a"))
			if known := o.stored.Known(observer, "first"); known == nil || known.Digest != before.Digest || !known.Since.Equal(before.Since) {
				t.Errorf("the fact was %+v, and is %+v", before, known)
			}
		})
	}
}

func TestAResultOfAnEarlierReadingIsRefused(t *testing.T) {
	for name, upset := range map[string]func(*observed){
		"a probe has failed in between": func(o *observed) { o.Connection.Failed(schedule.Failure{}); o.probe("same") },
		"another kubeconfig": func(o *observed) {
			o.adopt(func(p *wire.Plan) { p.Access.Kubeconfig = "new" })
			o.probe("same")
		},
		"a rebuilt cluster": func(o *observed) { o.probe("other") },
		"a retry":           func(o *observed) { o.adopt(func(p *wire.Plan) { p.Retry = 3 }) },
		"an edited query": func(o *observed) {
			o.adopt(func(p *wire.Plan) { p.Queries = map[api.Key]api.Digest{observer: "second"} })
		},
	} {
		o := newObserved()
		earlier := o.Facts.Questions()[0]
		upset(o)
		if o.Facts.Answer(earlier, naming("late")) || o.Facts.Questions()[0] == earlier {
			t.Errorf("%s: the earlier question stands", name)
		}
	}
}

func TestOnlyAnotherAnswerIsStored(t *testing.T) {
	o := newObserved()
	first := o.stored
	o.restart()
	o.answer(naming("a"))
	o.pass()
	if o.writes != 0 {
		t.Errorf("a restart and the same answer have caused %d reports", o.writes)
	}
	o.Unload()
	o.answer(naming("b"))
	if o.writes != 1 || o.stored.Facts[observer].Finding.Objects[0].Name != "b" {
		t.Errorf("asleep, another answer has caused %d reports, and the fact is %+v", o.writes, o.stored.Facts[observer])
	}
	if first.Facts[observer].Finding.Objects[0].Name != "a" {
		t.Error("a report that the store has taken has been edited")
	}
}

func TestAnAnswerBetweenAPlanAndItsPassDoesNotReportThePlan(t *testing.T) {
	o := newObserved()
	o.plan.Version = 2
	o.Adopt(schedule.Plan{Plan: new(o.plan)})
	o.answer(naming("b"))
	if o.writes != 1 || o.stored.Plan != 1 {
		t.Errorf("after %d reports the plan is %d", o.writes, o.stored.Plan)
	}
}

func TestAFactGoesWithItsQuery(t *testing.T) {
	o := newObserved()
	o.adopt(func(p *wire.Plan) { p.Queries = nil })
	if len(o.stored.Facts) > 0 {
		t.Errorf("the report has %v", o.stored.Facts)
	}
}
