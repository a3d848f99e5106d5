package agentlease

import (
	"errors"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhenACandidateMayTakeTheLease(t *testing.T) {
	lease := func(version, holder, seat, bar string) *coordinationv1.Lease {
		return &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{ResourceVersion: version, Annotations: map[string]string{seatAnnotation: seat, barAnnotation: bar}},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &holder},
		}
	}
	type look struct {
		after time.Duration
		lease *coordinationv1.Lease
		want  error
	}
	absent, held := &coordinationv1.Lease{}, lease("1", "other", "", "")
	for name, c := range map[string]struct {
		Candidate
		looks []look
	}{
		"there is none":             {looks: []look{{0, absent, nil}}},
		"it is released":            {looks: []look{{0, held, ErrHeld}, {1, lease("2", "", "", ""), nil}}},
		"it stands still":           {looks: []look{{0, held, ErrHeld}, {Duration - 1, held, ErrHeld}, {Duration, held, nil}}},
		"it is renewed":             {looks: []look{{0, held, ErrHeld}, {time.Hour, lease("2", "other", "", ""), ErrHeld}}},
		"it is deleted while held":  {looks: []look{{0, held, ErrHeld}, {1, absent, ErrHeld}, {1 + Duration, absent, nil}}},
		"the answer was lost":       {looks: []look{{0, lease("1", "self", "", ""), nil}}},
		"a dead agent had the seat": {Candidate{Seat: "pod"}, []look{{0, lease("1", "other", "pod", ""), nil}}},
		"a later one has the seat":  {Candidate{Seat: "pod", seated: true}, []look{{0, lease("1", "other", "pod", ""), ErrHeld}}},
		"it is barred":              {looks: []look{{0, lease("1", "", "", "x"), Bar("x")}, {time.Hour, lease("1", "", "", "x"), Bar("x")}}},
		"the bar is lifted":         {Candidate{Lifted: "x"}, []look{{0, lease("1", "", "", "x"), nil}}},
		"it is barred once more":    {Candidate{Lifted: "x"}, []look{{0, lease("1", "", "", "y"), Bar("y")}}},
	} {
		c.Process = "self"
		began := time.Now()
		for i, look := range c.looks {
			if got := c.mayTake(look.lease, began.Add(look.after)); !errors.Is(got, look.want) {
				t.Errorf("%s: look %d gives %v, want %v", name, i, got, look.want)
			}
		}
	}
}
