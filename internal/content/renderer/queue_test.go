package renderer

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func join(q *queue, name string) *ticket {
	t := &ticket{code: code{name: name}}
	q.join(t)
	return t
}

func TestCodeTakesTurns(t *testing.T) {
	q := newQueue(1, 1)
	tickets := []*ticket{join(q, "a"), join(q, "a"), join(q, "a"), join(q, "a"), join(q, "b"), join(q, "b")}
	order := ""
	for range tickets {
		running := tickets[slices.IndexFunc(tickets, func(t *ticket) bool { return t.lane != noLane })]
		order += running.code.name
		q.leave(running)
	}
	if order != "aababa" {
		t.Errorf("the order is %s", order)
	}
}

func TestWhoSharesTheHeavyLane(t *testing.T) {
	for name, c := range map[string]struct {
		a, b   weight
		second string
		want   lane
	}{
		"code that has yet to finish gets one slot": {outgrown, light, "a", noLane},
		"code that has finished gets both":          {heavy, light, "a", heavyLane},
		"other code gets the other":                 {outgrown, outgrown, "b", heavyLane},
		"all broken code shares one":                {broken, broken, "b", noLane},
		"broken code leaves the other":              {broken, outgrown, "b", heavyLane},
		"light code is not held up":                 {broken, light, "b", lightLane},
	} {
		q := newQueue(2, 2)
		q.weigh(code{name: "a"}, c.a)
		q.weigh(code{name: "b"}, c.b)
		first, second := join(q, "a"), join(q, c.second)
		if first.lane != heavyLane || second.lane != c.want {
			t.Errorf("%s: got the lanes %d and %d", name, first.lane, second.lane)
		}
	}
}

func TestSlotsAreNeverExceededAndEveryJobRuns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const slots = 2
		q := newQueue(slots, slots)
		var tickets []*ticket
		in := func(l lane) []*ticket {
			return slices.DeleteFunc(slices.Clone(tickets), func(t *ticket) bool { return t.lane != l })
		}
		pick := func(t *rapid.T, from []*ticket) *ticket {
			if len(from) == 0 {
				t.Skip()
			}
			return from[rapid.IntRange(0, len(from)-1).Draw(t, "ticket")]
		}
		end := func(ticket *ticket) {
			q.leave(ticket)
			tickets = without(tickets, ticket)
		}
		t.Repeat(map[string]func(*rapid.T){
			"join": func(t *rapid.T) {
				tickets = append(tickets, join(q, rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "code")))
			},
			"cancel": func(t *rapid.T) { end(pick(t, tickets)) },
			"finish": func(t *rapid.T) {
				ticket := pick(t, slices.Concat(in(lightLane), in(heavyLane)))
				q.weigh(ticket.code, rapid.SampledFrom([]weight{light, heavy, broken}).Draw(t, "weight"))
				end(ticket)
			},
			"outgrow": func(t *rapid.T) {
				if ticket := pick(t, in(lightLane)); !q.outgrow(ticket) {
					q.leave(ticket)
					q.join(ticket)
				}
			},
			"": func(t *rapid.T) {
				inLight, inHeavy := len(in(lightLane)), len(in(heavyLane))
				if inLight > slots || inHeavy > slots || q.freeLight != slots-inLight || q.freeHeavy != slots-inHeavy {
					t.Fatalf("%d light and %d heavy jobs run, with %d and %d slots free", inLight, inHeavy, q.freeLight, q.freeHeavy)
				}
				if inLight < slots && q.contested(lightLane) {
					t.Fatal("a light job waits beside a free slot")
				}
			},
		})
		for len(tickets) > 0 {
			running := slices.Concat(in(lightLane), in(heavyLane))
			if len(running) == 0 {
				t.Fatalf("%d jobs wait, and none runs", len(tickets))
			}
			end(running[0])
		}
	})
}
