package slots

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// fakeHolder has waited for its cluster since a moment, or with none it computes.
type fakeHolder struct {
	since time.Time
	lost  atomic.Bool
}

func (h *fakeHolder) evicted() { h.lost.Store(true) }

func (h *fakeHolder) silence(now time.Time) time.Duration {
	if h.since.IsZero() {
		return 0
	}
	return now.Sub(h.since)
}

// queueBehind fills a pool, and says how long one more has to wait and whether a jam ends that.
func queueBehind(t *testing.T, p *pool, holders ...*fakeHolder) (waited time.Duration, jammed bool) {
	t.Helper()
	for _, h := range holders {
		release, err := p.take(t.Context(), p.jams.last.Load(), h)
		if err != nil {
			t.Fatal(err)
		}
		defer release()
	}
	began := time.Now()
	release, err := p.take(t.Context(), p.jams.last.Load(), &fakeHolder{})
	if err == nil {
		release()
	}
	synctest.Wait()
	if !holders[0].lost.Load() {
		t.Error("the first holder was not evicted")
	}
	return time.Since(began), errors.Is(err, errJammed)
}

func silent() *fakeHolder { return &fakeHolder{since: time.Now()} }

func TestAPoolIsJammedOnlyWhenEveryHolderHasStalled(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		probe, work time.Duration
		computes    bool
		wait        time.Duration
		jammed      bool
	}{
		"near clusters":             {probe: ms, work: 2 * ms, wait: 50 * ms, jammed: true},
		"distant clusters":          {probe: 100 * ms, wait: 300 * ms, jammed: true},
		"loaded clusters":           {probe: ms, work: 40 * ms, wait: 120 * ms, jammed: true},
		"very slow clusters":        {work: time.Minute, wait: 500 * ms, jammed: true},
		"one holder makes progress": {computes: true, wait: time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, second := newPool(2, time.Second, newJams(slog.New(slog.DiscardHandler))), silent()
				p.jams.noteProbe(c.probe)
				p.jams.noteWork(c.work)
				if c.computes {
					second = &fakeHolder{}
				}
				if wait, jammed := queueBehind(t, p, silent(), second); wait != c.wait || jammed != c.jammed {
					t.Errorf("waited %s, jammed: %t", wait, jammed)
				}
			})
		})
	}
}

func TestJamsInARowSetOnlySoMuchWorkAside(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(1, time.Second, newJams(slog.New(slog.DiscardHandler)))
		for _, want := range []int64{50, 100, 200, 400, 800} {
			if wait, jammed := queueBehind(t, p, silent()); wait.Milliseconds() != want || !jammed {
				t.Fatalf("waited %s and not %d ms, jammed: %t", wait, want, jammed)
			}
		}
		if _, jammed := queueBehind(t, p, &fakeHolder{since: time.Now().Add(-time.Hour)}); jammed {
			t.Error("the streak goes on")
		}
		time.Sleep(jamMemory)
		if wait, jammed := queueBehind(t, p, silent()); wait != shortestStall || !jammed {
			t.Errorf("after a calm, waited %s, jammed: %t", wait, jammed)
		}
	})
}
