package slots

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
)

func TestTurnsGoInOrderAndBegunClustersFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := &turns{free: 10}
		if !all.try(10, false) || all.try(1, true) {
			t.Fatal("the turns do not weigh ten in all")
		}
		granted := make(chan string, 4)
		ask := func(ctx context.Context, name string, weight int, begun bool) {
			go func() {
				if all.await(ctx, nil, weight, begun) {
					granted <- name
				}
			}()
			synctest.Wait()
		}
		want := func(names ...string) {
			t.Helper()
			synctest.Wait()
			var got []string
			for len(granted) > 0 {
				got = append(got, <-granted)
			}
			if !slices.Equal(got, names) {
				t.Errorf("granted %v, want %v", got, names)
			}
		}
		leaving, leave := context.WithCancel(t.Context())
		ask(leaving, "heavy", 8, false)
		ask(t.Context(), "light", 1, false)
		ask(t.Context(), "begun", 4, true)

		all.release(6)
		want("begun")
		if all.try(1, false) || !all.contended() {
			t.Error("a newcomer passes those that wait")
		}
		leave()
		want("light")
		all.release(4 + 4 + 1)
		if all.contended() || !all.try(10, false) {
			t.Error("some weight is lost")
		}
	})
}
