package auth

import (
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/limits"
)

func TestEachReviewerHasItsOwnOpenPlansAndRate(t *testing.T) {
	var reviews Reviews
	now := time.Now()
	var ends []func()
	for range limits.OpenReviews {
		end, allowed := reviews.Begin("ci", now)
		if !allowed {
			t.Fatalf("refused with %d open", len(ends))
		}
		ends = append(ends, end)
	}
	if _, allowed := reviews.Begin("ci", now); allowed {
		t.Error("one more than the limit is open")
	}
	if _, allowed := reviews.Begin("other", now); !allowed {
		t.Error("another token is refused")
	}
	for _, end := range ends {
		end()
	}
	made := len(ends)
	for end, allowed := reviews.Begin("ci", now); allowed; end, allowed = reviews.Begin("ci", now) {
		end()
		made++
	}
	if made != limits.ReviewsPerMinute {
		t.Errorf("%d plans at one moment", made)
	}
	if _, allowed := reviews.Begin("ci", now.Add(time.Minute)); !allowed {
		t.Error("still refused a minute later")
	}
}
