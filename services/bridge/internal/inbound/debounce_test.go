package inbound

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestSettling(t *testing.T) {
	busy := map[int]urgency{}
	for ms := 0; ms < 400; ms += 5 {
		busy[ms] = edit
	}
	for name, c := range map[string]struct {
		// arrivals has the pace of the step that comes at each millisecond.
		arrivals map[int]urgency
		want     []string
	}{
		"edits wait for each other":   {map[int]urgency{0: edit, 8: edit, 30: edit}, []string{"2 at 18", "1 at 40"}},
		"a rename, the new one first": {map[int]urgency{0: edit, 5: removal}, []string{"2 at 105"}},
		"a rename, the old one first": {map[int]urgency{0: removal, 95: edit}, []string{"2 at 105"}},
		"an answer passes the queue":  {map[int]urgency{0: removal, 5: awaited}, []string{"1 at 5", "1 at 100"}},
		"a chore holds nothing up":    {map[int]urgency{0: cleanup, 5: edit, 20: cleanup}, []string{"2 at 15", "1 at 120"}},
		"endless edits get through":   {busy, []string{"80 at 400"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := debouncer{edit: 10 * time.Millisecond, removal: 100 * time.Millisecond}
			var open []step
			var sent []string
			for ms := range 1000 {
				if p, comes := c.arrivals[ms]; comes {
					open = append(open, step{key: api.Key{Name: fmt.Sprint(ms)}, urgency: p})
				}
				if ready, _ := s.due(open, time.UnixMilli(int64(ms))); len(ready) > 0 {
					sent = append(sent, fmt.Sprint(len(ready), " at ", ms))
					open = slices.DeleteFunc(slices.Clone(open), func(s step) bool { return slices.Contains(ready, s) })
				}
			}
			if !slices.Equal(sent, c.want) {
				t.Errorf("got %v, want %v", sent, c.want)
			}
		})
	}
}
