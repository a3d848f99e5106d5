package status_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
)

func TestEachRefusedCommitIsToldOnce(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	sync := fleettest.Object[*api.FleetSync](api.Key{Kind: api.KindFleetSync, Namespace: "ns", Name: "git"})
	var number api.ChangeNumber
	store := func(snapshot bool) {
		number++
		change := fleettest.ChangeOf(number, sync)
		change.Snapshot = snapshot
		write(s, wire.ChangeSubject(number), wire.TypeChange, change)
		s.mark(number)
	}
	become := func(reason string, since time.Duration) {
		sync.Status.Conditions = []metav1.Condition{{
			Type: api.ConditionReady, Reason: reason, Message: "503", ObservedGeneration: 1, LastTransitionTime: metav1.NewTime(time.Now().Add(-since)),
		}}
		store(false)
	}
	commit := func(digit string) api.Commit { return api.Commit{Revision: "main@sha1:" + strings.Repeat(digit, 40)} }
	refuse := func(digit string) {
		sync.Status.Refused = &api.RefusedCommit{Commit: commit(digit), Problems: []api.FileProblem{{File: "a.yaml", Line: 3, Message: "bad"}}}
		become(api.ReasonCommitRefused, 0)
	}
	accept := func(digit string) {
		sync.Status.Refused, sync.Status.Applied = nil, &api.AppliedCommit{Commit: commit(digit)}
		become(api.ReasonSynced, 0)
	}
	var sent []string
	want := func(news ...string) {
		t.Helper()
		for _, each := range news {
			sent = append(sent, "FleetSync ns/git "+each)
		}
		s.wantNotices(sent...)
	}

	accept("1")
	refuse("2")
	stop := s.startReplica()
	want("refused 2222222: a.yaml:3: bad")

	// Neither a brief outage nor a second verdict on the same commit is news.
	become(api.ReasonFetchFailed, 0)
	refuse("2")
	refuse("3")
	want("refused 3333333: a.yaml:3: bad")

	// What came and went with no replica is told all the same.
	stop()
	refuse("4")
	accept("5")
	accept("6")
	refuse("7")
	stop = s.startReplica()
	want("refused 4444444: a.yaml:3: bad", "is in sync again, at 5555555", "refused 7777777: a.yaml:3: bad")

	stop()
	store(true)
	s.ok(s.bus.Purge(t.Context(), bus.Desired, wire.AllChanges, s.sequenceOf(wire.ChangeSubject(number))))
	become(api.ReasonFetchFailed, time.Hour)
	stop = s.startReplica()
	want("cannot follow its repository: 503")

	stop()
	s.startReplica()
	accept("8")
	want("can fetch its repository again", "is in sync again, at 8888888")
}

func (s *testStore) sequenceOf(subject string) (sequence uint64) {
	_, err := s.bus.Load(s.Context(), bus.Reader{Stream: bus.Desired, Subjects: []string{subject}, Handle: func(m bus.Message) error {
		sequence = m.Sequence
		return nil
	}})
	s.ok(err)
	return sequence
}
