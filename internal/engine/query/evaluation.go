package query

import (
	"cmp"
	"context"

	"github.com/tenderfleet/tender/internal/engine/observe"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// evaluation turns the news of one query's objects into results. It starts no goroutine and reads no clock.
type evaluation struct {
	query *Query
	pool  *pool
	// alone has the verdicts of a HealthCheck whose script gets one object at a time, and is nil for any other query.
	alone *verdicts
	// witnesses are the objects that a Classifier's last finding names.
	witnesses []wire.Found

	// result is outdated if the pool has changed since it was made.
	result   schedule.Result
	outdated bool
	// again says that the script has asked, when it last got the whole pool, to be run again after a while.
	again bool
}

// newEvaluation takes up from the last finding, which may be nil.
func newEvaluation(query *Query, last *wire.Finding) *evaluation {
	e := &evaluation{query: query, outdated: true}
	e.pool = newPool(query, e.changed)
	if last != nil && query.Observer.Kind == api.KindClassifier {
		e.witnesses = last.Objects
	}
	return e
}

func (e *evaluation) changed(at place) {
	e.outdated = true
	if e.alone != nil {
		e.alone.unjudged[at] = true
	}
}

// asksAgain reports whether a script has asked to be run again after a while.
func (e *evaluation) asksAgain() bool { return e.again || e.alone != nil && len(e.alone.again) > 0 }

// timePassed has the next call of evaluate run the scripts that have asked for it.
func (e *evaluation) timePassed() {
	e.outdated = e.outdated || e.again
	if e.alone != nil {
		for at := range e.alone.again {
			e.changed(at)
		}
	}
}

// evaluate returns the present result, or nil while the objects are being listed. An error says that a script has given
// no result. Another call then takes up where this one has stopped.
func (e *evaluation) evaluate(ctx context.Context, news observe.News) (*schedule.Result, error) {
	e.pool.take(news.Changes)
	if why := cmp.Or(e.query.fault, news.Failure); why != "" {
		return new(schedule.NotKnown(why)), nil
	}
	// Sifting does not wait for the end of a listing, so that the objects which are not picked are not all held at once.
	if err := e.pool.sift(ctx); err != nil || !news.Complete {
		return nil, err
	}
	if fault := e.pool.faults.describe(e.query); fault != "" {
		return new(schedule.NotKnown(fault)), nil
	}
	if e.outdated {
		if err := e.judge(ctx); err != nil {
			return nil, err
		}
		e.outdated = false
	}
	return &e.result, nil
}

// judge brings the result up to date.
func (e *evaluation) judge(ctx context.Context) error {
	e.again = false
	if e.query.InBatches && e.query.hasScript() && len(e.pool.picked) > limits.BatchObjects {
		return e.judgeAlone(ctx)
	}
	e.alone = nil
	finding, fault, err := e.find(ctx)
	if err == nil {
		e.conclude(finding, fault)
	}
	return err
}

// judgeAlone makes a new finding only if a verdict has changed.
func (e *evaluation) judgeAlone(ctx context.Context) error {
	if e.alone == nil {
		e.alone = newVerdicts(e.pool)
	}
	if err := e.alone.update(ctx); err != nil {
		return err
	}
	if fault := e.alone.faults.describe(e.query); fault != "" {
		e.alone.differ = true
		e.conclude(nil, fault)
	} else if finding := e.alone.newFinding(); finding != nil {
		e.conclude(finding, "")
	}
	return nil
}

func (e *evaluation) conclude(finding *wire.Finding, fault string) {
	if fault == "" {
		finding.Confidential = e.pool.secrets > 0
		fault = prepare(e.query, finding)
	}
	if fault == "" {
		e.result = schedule.Found(finding)
	}
	if fault != "" || e.result.Size() > limits.FindingBytes {
		e.result = schedule.NotKnown(cmp.Or(fault, tooLarge))
	}
}

// find makes a finding of the whole pool, or says what fault of the script prevents that.
func (e *evaluation) find(ctx context.Context) (finding *wire.Finding, fault string, err error) {
	kind := e.query.Observer.Kind
	if !e.query.hasScript() {
		return e.findWithoutScript(), "", nil
	}
	places := inOrder(e.pool.picked)
	said, err := e.query.runOnAll(ctx, e.pool.encode(places))
	if err != nil || said.Fault != "" {
		return nil, said.Fault, err
	}
	e.again = said.Again
	switch kind {
	case api.KindClassifier:
		return e.classification(said.Matching), "", nil
	case api.KindManagementClassifier:
		finding = namedClusters(said.Entries)
		finding.Objects = e.pool.mentions(places, finding.Clusters)
		return finding, "", nil
	default:
	}
	objects := foundOf(said.Entries)
	hidden, err := e.pool.hideSecretNames(ctx, places, objects)
	switch {
	case err != nil:
		return nil, "", err
	case kind == api.KindHealthCheck:
		return healthFinding(e.query, objects, len(places) == 0), "", nil
	case hidden:
		return nil, secretName, nil
	}
	return &wire.Finding{Objects: objects}, "", nil
}

func (e *evaluation) findWithoutScript() *wire.Finding {
	finding := &wire.Finding{}
	switch e.query.Observer.Kind {
	case api.KindClassifier:
		return e.classification(e.pool.eachPicksSome())
	case api.KindEventSource:
		for _, at := range inOrder(e.pool.picked) {
			found := e.query.identify(at)
			found.Object = e.pool.picked[at].JSON
			finding.Objects = append(finding.Objects, found)
		}
	default:
	}
	return finding
}

func (e *evaluation) classification(matching bool) *wire.Finding {
	if !matching {
		e.witnesses = nil
		return &wire.Finding{}
	}
	e.witnesses = e.pool.witnesses(e.witnesses)
	return &wire.Finding{Matching: true, Objects: e.witnesses}
}
