package observe

import (
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/internal/engine/readiness"
	"github.com/tenderfleet/tender/pkg/api"
)

var widgetKind = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}

func widgets(labelled labels.Set) Filter {
	return Filter{Kind: widgetKind, Labels: labelled.AsSelector(), Whole: true, MostObjects: 3, MostBytes: 1 << 20}
}

// subscriber takes each piece of news at once, as a query would.
type subscriber struct {
	mu    sync.Mutex
	names map[string]bool
	// answers has each complete set of names, and each failure, that differs from the one before.
	answers []string
	last    *string
	changes int
}

func subscribe(t *testing.T, m *Monitor, filter Filter) *subscriber {
	s, woken := &subscriber{names: map[string]bool{}}, make(chan struct{}, 1)
	subscription := m.Subscription([]Filter{filter}, func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	})
	m.Replace(nil, []*Subscription{subscription})
	t.Cleanup(func() { m.Replace([]*Subscription{subscription}, nil) })
	go func() {
		for {
			select {
			case <-t.Context().Done():
				return
			case <-woken:
				s.take(subscription.Take())
			}
		}
	}()
	return s
}

func (s *subscriber) take(news News) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if news.Changes[0].Reset {
		clear(s.names)
	}
	for name, item := range news.Changes[0].Items {
		s.changes++
		if s.names[name.Name] = true; item == nil {
			delete(s.names, name.Name)
		}
	}
	answer := strings.Join(slices.Sorted(maps.Keys(s.names)), " ")
	if news.Failure != "" {
		answer = strings.TrimPrefix(news.Failure, "selector 1 (Widget): ")
	}
	if (news.Complete || news.Failure != "") && (s.last == nil || *s.last != answer) {
		s.answers, s.last = append(s.answers, answer), &answer
	}
}

// expect lets all retries pass, and compares the answers since its last call. It returns how many changes have come.
func (s *subscriber) expect(t *testing.T, want ...string) (changes int) {
	t.Helper()
	time.Sleep(5 * time.Minute)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.answers, want) {
		t.Errorf("got %q, want %q", s.answers, want)
	}
	changes, s.answers, s.changes = s.changes, nil, 0
	return changes
}

func withWidgets(t *testing.T, test func(*testing.T, *server, *Monitor)) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{widgets: map[string]string{"a": "1", "b": "2"}}
		m := New(s.client(t), slog.New(slog.DiscardHandler))
		t.Cleanup(m.Wait)
		test(t, s, m)
	})
}

func TestAFailureIsNeverAnAbsence(t *testing.T) {
	const answered = "it cannot be watched: the API server answered "
	failing := func(code int, matches func(*http.Request) bool) func(*http.Request) int {
		return func(request *http.Request) int {
			if matches(request) {
				return code
			}
			return 0
		}
	}
	all := func(*http.Request) bool { return true }
	ofGroup := func(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/apis/example.com") }
	for name, c := range map[string]struct {
		fault func(*http.Request) int
		want  string
	}{
		"lost rights":                       {failing(http.StatusForbidden, ofGroup), answered + "Forbidden"},
		"an aggregated API that is down":    {failing(http.StatusServiceUnavailable, ofGroup), answered + "Service Unavailable"},
		"one that answers 404":              {failing(http.StatusNotFound, ofGroup), answered + "Not Found"},
		"a proxy that has lost its cluster": {failing(http.StatusNotFound, all), answered + "Not Found"},
		"a list that ends after a page":     {failing(http.StatusGone, func(r *http.Request) bool { return r.URL.Query().Has("continue") }), answered + "Gone"},
		"a watch that is refused":           {failing(http.StatusInternalServerError, isWatch), answered + "Internal Server Error"},
		"a watch that is cut":               {failing(-1, isWatch), "it cannot be watched: the request for a watch gets no answer"},
	} {
		t.Run(name, func(t *testing.T) {
			withWidgets(t, func(t *testing.T, s *server, m *Monitor) {
				sub := subscribe(t, m, widgets(nil))
				sub.expect(t, "a b")
				s.expire(c.fault)
				sub.expect(t, c.want)
				s.set("a", "")
				s.expire(nil)
				sub.expect(t, "b")
			})
		})
	}
}

func TestAnExpiredWatchListsAgainAndTellsOnlyWhatHasChanged(t *testing.T) {
	withWidgets(t, func(t *testing.T, s *server, m *Monitor) {
		sub := subscribe(t, m, widgets(nil))
		sub.expect(t, "a b")
		s.mu.Lock()
		s.widgets = map[string]string{"b": "2", "c": "3"}
		s.mu.Unlock()
		s.expire(nil)
		if changes := sub.expect(t, "b c"); changes != 2 {
			t.Errorf("%d changes", changes)
		}
		s.set("b", "2")
		if changes := sub.expect(t); changes != 0 {
			t.Errorf("%d changes of a resourceVersion", changes)
		}
	})
}

func TestAllUsersOfAKindShareOneWatch(t *testing.T) {
	withWidgets(t, func(t *testing.T, s *server, m *Monitor) {
		units := m.Observer(func() {})
		id := api.ObjectID{Group: widgetKind.Group, Kind: widgetKind.Kind, Name: "a"}
		units.Watch(map[api.ObjectID]Interest{id: {APIVersion: "v1", Readiness: true, Label: "value=1"}})
		ones, twos := subscribe(t, m, widgets(labels.Set{"value": "1"})), subscribe(t, m, widgets(labels.Set{"value": "2"}))
		ones.expect(t, "a")
		twos.expect(t, "b")
		if watches := s.openWatches(); watches != 1 || units.Readiness(id) != readiness.Ready {
			t.Errorf("with %d watches, the unit's object is %+v", watches, units.Readiness(id))
		}
		units.Watch(nil)
		ones.expect(t)
		twos.expect(t)
		s.set("a", "2")
		ones.expect(t, "")
		twos.expect(t, "a b")
		if watches := s.openWatches(); watches != 1 {
			t.Errorf("%d watches", watches)
		}
	})
}

func TestAKindThatIsNotServedHasNoObjects(t *testing.T) {
	withWidgets(t, func(t *testing.T, _ *server, m *Monitor) {
		for _, kind := range []schema.GroupVersionKind{widgetKind.GroupVersion().WithKind("Gadget"), {Group: "example.org", Version: "v1", Kind: "Widget"}} {
			filter := widgets(nil)
			filter.Kind = kind
			subscribe(t, m, filter).expect(t, "")
		}
	})
}

func TestPastItsLimitASelectionFailsUntilItIsWithinIt(t *testing.T) {
	withWidgets(t, func(t *testing.T, s *server, m *Monitor) {
		sub := subscribe(t, m, widgets(nil))
		sub.expect(t, "a b")
		s.set("c", "3")
		sub.expect(t, "a b c")
		s.set("d", "4")
		sub.expect(t, "it matches more than the limit of 3 objects")
		s.set("e", "5")
		s.set("a", "")
		sub.expect(t)
		s.set("b", "")
		sub.expect(t, "c d e")
		s.set("c", strings.Repeat("x", 1<<20))
		sub.expect(t, "its objects take more than the limit of 1 MiB")
	})
}
