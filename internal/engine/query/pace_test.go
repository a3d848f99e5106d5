package query

import (
	"testing"
	"time"
)

func TestABusyQueryIsReportedAtABoundedRate(t *testing.T) {
	for _, c := range []struct{ bytes, least, most int }{{0, 69, 72}, {1 << 20, 13, 15}} {
		var p pace
		start, reports := time.Now(), 0
		now := start
		for ; now.Sub(start) < time.Minute; now = now.Add(p.rest(now, 0)) {
			p.reported(now, c.bytes)
			reports++
		}
		if reports < c.least || reports > c.most {
			t.Errorf("%d reports of %d bytes in a minute", reports, c.bytes)
		}
		now = now.Add(time.Minute)
		p.reported(now, c.bytes)
		if p.rest(now, 0) != shortestRest {
			t.Errorf("after a quiet minute, it rests for %s", p.rest(now, 0))
		}
	}
}
